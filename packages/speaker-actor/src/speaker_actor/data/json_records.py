"""The objects that a line of JSON may hold, and messages for those that are wrong."""

import re
from collections.abc import Collection, Iterable
from difflib import get_close_matches
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Struct, field

from rl_core import InputError

JsonObject = dict[str, Any]
# Some tools write 3.0 for 3, and a name may be a number.
_Whole = Annotated[float, Meta(gt=-(10**9), lt=10**9, multiple_of=1)]
_Pose = tuple[_Whole, _Whole, _Whole]
_Place = tuple[_Whole, _Whole]
_Name = str | int | None
_Degrees = Annotated[float, Meta(ge=-360, le=360)]
_Location = int | str | tuple[float, float]

# What each key's value must be, if it is not text.
_EXPECTED = {
    "places": "a list",
    "halls": "a list",
    "path": "a list",
    "at": "2 whole numbers",
    "from": "2 whole numbers",
    "to": "2 whole numbers",
    "start": "3 whole numbers",
    "goal": "2 or 3 whole numbers",
    "nodes": "a list of nodes' ids",
    "heading": "degrees clockwise from north",
}
# msgspec ends a message with where the mistake is, as in `$.path[2][0]`.
_LOCATION = re.compile(r"`\$\.(?P<key>\w+)(\[(?P<index>\d+)\])?")
_SURROGATE = re.compile("[\ud800-\udfff]")
_SIMILAR_ENOUGH = 0.7


class MapRecord(Struct):
    map: _Name
    places: list[object]
    halls: list[object]


class PlaceRecord(Struct):
    at: _Place
    object: _Name = None


class HallRecord(Struct):
    start: _Place = field(name="from")
    end: _Place = field(name="to")
    floor: _Name = None
    picture: _Name = None


class SentenceRecord(Struct):
    text: _Name
    path: list[_Pose]
    map: _Name = None
    paragraph: _Name = None


# A request is read in parts, since it may also hold keys that only the other command uses.
class TextRecord(Struct):
    text: _Name


class PathRecord(Struct):
    path: list[_Pose]


class StartRecord(Struct):
    start: _Pose


class GoalRecord(Struct):
    goal: Annotated[list[_Whole], Meta(min_length=2, max_length=3)]


class DirectionsRecord(Struct):
    text: _Name
    nodes: list[int | str]
    heading: _Degrees | None = None


class StreetRequestRecord(Struct):
    start: _Location | None = None
    goal: _Location | None = None
    nodes: list[int | str] | None = None
    heading: _Degrees | None = None


Record = TypeVar("Record", bound=Struct)


def read_record(value: object, schema: type[Record], what: str) -> Record:
    """Return a JSON value as a record. ``what`` names it in messages, as in "a hall"."""
    if not isinstance(value, dict):
        raise InputError(f"{what} must be a JSON object, not {value!r:.40}")
    check_spelling(value, schema.__struct_encode_fields__, what)
    return read_part(value, schema, what)


def check_spelling(value: JsonObject, keys: Collection[str], what: str) -> None:
    """Refuse a key that looks like one of ``keys`` misspelt. Any other key is the user's own."""
    for key in sorted(value.keys() - keys):
        absent = [known for known in keys if known not in value]
        meant = get_close_matches(key.lower(), absent, 1, _SIMILAR_ENOUGH)
        if meant:
            raise InputError(f"{what} has no key {key!r}; is it {meant[0]!r}?")


def read_part(value: JsonObject, schema: type[Record], what: str) -> Record:
    """Return the keys of an object that ``schema`` has, and pass over the others."""
    part = {key: value[key] for key in schema.__struct_encode_fields__ if key in value}
    for key, item in part.items():
        if isinstance(item, str):
            _check_characters(item, key)
    try:
        return msgspec.convert(part, schema)
    except msgspec.ValidationError as error:
        raise InputError(_explained(error, part, schema, what)) from error


def _check_characters(text: str, key: str) -> None:
    if _SURROGATE.search(text):
        raise InputError(f"{key} holds half of an escaped character")


def _explained(error: msgspec.ValidationError, value: JsonObject, schema: type[Struct], what: str) -> str:
    """Say what is wrong in the terms of the docs, where msgspec speaks of types."""
    location = _LOCATION.search(str(error))
    if location is None:
        # A record's required keys come before its optional ones.
        missing = [key for key in schema.__struct_encode_fields__ if key not in value]
        return f"{what} needs the key {missing[0]!r}"
    key = location["key"]
    if key == "path" and location["index"] is not None:
        pose = value[key][int(location["index"])]
        return f"a pose of the path must be 3 whole numbers, not {pose!r:.40}"
    if schema is StreetRequestRecord and key in ("start", "goal"):
        return f"{key} must be a node's id, or [latitude, longitude], not {value[key]!r:.40}"
    return f"{key} must be {_EXPECTED.get(key, 'text')}, not {value[key]!r:.40}"


class _MapName(Struct):
    map: _Name = None


def map_named_by(line: JsonObject) -> str:
    """Return the name of the map that any line defines or is on, or an empty string."""
    return as_text(read_part(line, _MapName, "a line").map)


def as_text(name: _Name) -> str:
    return "" if name is None else str(name).strip()


def as_integers(numbers: Iterable[float]) -> tuple[int, ...]:
    return tuple(map(int, numbers))
