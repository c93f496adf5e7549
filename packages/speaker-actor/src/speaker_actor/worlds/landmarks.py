"""Landmarks in streets, and what OpenStreetMap's tags say of them."""

from collections.abc import Mapping
from typing import NamedTuple

LIGHTS = "signal:light"
# The value of each of these tags is a kind of landmark. ``kind`` is for maps that are not from OpenStreetMap.
KIND_TAGS = ("kind", "amenity", "shop", "tourism", "leisure", "historic")
# Of these tags, only some values are.
KIND_VALUES = {
    "highway": ("bus_stop", "traffic_signals"),
    "railway": ("station", "subway_entrance", "tram_stop"),
    "landuse": ("cemetery",),
}
# These are too small or too many to find one's way by.
_UNREMARKABLE = {
    "yes",
    "no",
    "vacant",
    "bench",
    "waste basket",
    "bicycle parking",
    "parking space",
    "vending machine",
}
# What people call the kinds whose tag is not an everyday word. The list is model-written.
EVERYDAY_NAMES = {
    "alcohol": ("liquor store", "wine shop", "off licence"),
    "attraction": ("attraction", "tourist attraction"),
    "beauty": ("beauty salon", "salon", "spa"),
    "bicycle": ("bike shop", "bicycle shop"),
    "bicycle rental": ("bike rental", "bicycle rental", "bike rack", "bike share", "bike station"),
    "books": ("bookshop", "bookstore", "book store"),
    "bus stop": ("bus stop", "bus station"),
    "cafe": ("cafe", "coffee shop"),
    "cemetery": ("cemetery", "graveyard"),
    "cinema": ("cinema", "movie theater"),
    "clothes": ("clothes shop", "clothing store"),
    "convenience": ("convenience store", "corner shop"),
    "doctors": ("doctor's surgery", "doctor"),
    "drinking water": ("drinking fountain", "water fountain"),
    "dry cleaning": ("dry cleaner", "cleaners"),
    "electronics": ("electronics shop", "electronics store"),
    "fast food": ("fast food restaurant", "fast food", "takeaway"),
    "fuel": ("petrol station", "gas station"),
    "garden": ("garden", "green space"),
    "gift": ("gift shop",),
    "hairdresser": ("hairdresser", "hair salon", "barber"),
    "jewelry": ("jeweller", "jewelry store"),
    "memorial": ("memorial", "monument", "statue"),
    "mobile phone": ("phone shop", "phone store"),
    "park": ("park", "green space", "green area"),
    "parking": ("car park", "parking lot", "parking garage", "parking"),
    "pharmacy": ("pharmacy", "chemist", "drugstore"),
    "pitch": ("sports ground", "basketball court", "sports field", "court"),
    "place of worship": ("place of worship", "church", "temple", "synagogue", "mosque", "chapel"),
    "police": ("police station", "police"),
    "post box": ("post box", "mailbox"),
    "shoes": ("shoe shop", "shoe store"),
    "station": ("station", "train station", "subway station"),
    "subway entrance": ("subway entrance", "subway station", "subway", "metro"),
    "supermarket": ("supermarket", "grocery store"),
    "theatre": ("theatre", "theater"),
}


class Landmark(NamedTuple):
    """A place with a name, which may be empty, and kinds such as ``cafe`` or ``traffic signals``."""

    latitude: float
    longitude: float
    name: str
    kinds: tuple[str, ...] = ()

    def things(self) -> list[str]:
        """Return the things that it is: ``name:Joe's`` and ``kind:cafe``, say."""
        if "traffic signals" in self.kinds:
            return [LIGHTS]
        named = [f"name:{self.name}"] if self.name else []
        return named + [f"kind:{kind}" for kind in self.kinds]


def name_in(tags: Mapping[str, object]) -> str:
    name = tags.get("name")
    return " ".join(str(name).split()) if isinstance(name, str | int) else ""


def is_landmark(tags: Mapping[str, object]) -> bool:
    """Say whether a point or an area has a kind, or the name of something that one can walk past."""
    is_region = any(tag in tags for tag in ("place", "boundary", "highway", "landuse", "public_transport"))
    return bool(kinds_in(tags) or (name_in(tags) and not is_region))


def kinds_in(tags: Mapping[str, object]) -> tuple[str, ...]:
    """Return the kinds of landmark that some tags describe."""
    values = [tags.get(tag) for tag in KIND_TAGS]
    values += [tags[tag] for tag, allowed in KIND_VALUES.items() if tags.get(tag) in allowed]
    parts = [part for value in values if isinstance(value, str) for part in value.split(";")]
    kinds = [" ".join(part.replace("_", " ").lower().split()) for part in parts]
    return tuple(dict.fromkeys(kind for kind in kinds if kind and kind not in _UNREMARKABLE))
