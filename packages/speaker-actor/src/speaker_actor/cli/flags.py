"""The groups of flags that several commands share.

What imports numpy or torch is imported where it is used, so that help is instant.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from rl_core import InputError
from rl_core.runtime.cli import Encoding, OutputFile, claim_files
from rl_core.runtime.errors import StrPath
from rl_core.runtime.files.output import check_picture, save_picture, write_json_lines
from rl_core.runtime.settings import check_number

if TYPE_CHECKING:
    from speaker_actor.data.corpus import Corpus
    from speaker_actor.data.json_lines import Map, Verb
    from speaker_actor.model import Model
    from speaker_actor.worlds.routes import Pose, Route
    from speaker_actor.worlds.streets import Location

# This gives the first generated map that has every object, and a sofa in sight of its first place.
_DEFAULT_MAP_SEED = 95


@dataclass(frozen=True)
class CorpusFlags:
    sentences: str | None = None
    """The folder's file of them: SingleSentence.xml or, for streets, train to train on and test to score."""
    followed: bool = False
    """Keep only the paragraphs that someone is known to have followed."""
    relative_start: bool = False
    """Mei et al.'s rule for unknown headings. It leaks the first action: use it only to compare with them."""
    encoding: Encoding = None

    def files(self, data: Path) -> list[Path]:
        from speaker_actor.data.files import files_in

        return files_in(data) + ([data / self.sentences] if self.sentences and data.is_dir() else [])

    def load_corpus(self, data: Path) -> "Corpus":
        from speaker_actor.data.files import load_corpus

        corpus = load_corpus(data, self.sentences, self.encoding)
        if self.followed:
            corpus = corpus.followed()
        if self.relative_start:
            corpus = corpus.with_relative_starts()
        return corpus

    def load_synonyms(self, path: Path | None) -> dict[str, list[str]] | None:
        from speaker_actor.data.files import load_synonyms

        return None if path is None else load_synonyms(path, self.encoding)

    @property
    def caveat(self) -> dict[str, str]:
        """What must be printed beside scores on this corpus."""
        return {"start": "relative, which leaks the first action"} if self.relative_start else {}


@dataclass(frozen=True)
class DecodingFlags:
    beam: int | None = None
    """Another width than the model's. With 1, decoding is greedy and nothing is reranked."""
    pragmatics: float | None = None
    """Another weight for the other side's opinion."""
    members: int | None = None
    """Use only this many networks of each side."""
    min_confidence: float | None = None
    """Another confidence below which a text is not understood. With 0, the best guess is always given."""

    def load(self, model: Path) -> "Model":
        from speaker_actor.loading import load

        return load(model).decoding(
            beam=self.beam,
            pragmatics=self.pragmatics,
            members=self.members,
            min_confidence=self.min_confidence,
        )


@dataclass(frozen=True)
class RequestFlags:
    map_file: Annotated[Path | None, Parameter(name="--map")] = None
    """A grid in SAIL's XML or JSON Lines, or streets: .osm, .pbf, .geojson or a folder. Else generated."""
    start: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None
    """On a grid X,Y,DEGREES (0° is north, towards smaller y); in streets LAT,LON or a node."""
    heading: Annotated[float | None, Parameter(allow_leading_hyphen=True)] = None
    """In streets, degrees clockwise from north. Else follow starts north, and describe says which way."""
    file: Path | None = None
    """Answer each JSON line of this file instead, with a JSON line."""
    out: OutputFile | None = None
    """Write the answers to --file here, once all are known, instead of to standard output."""
    picture: OutputFile | None = None
    """Draw the map and the route, as PNG, SVG or PDF."""
    geojson: OutputFile | None = None
    """Write a route in streets, and the landmarks that were named, as GeoJSON."""
    encoding: Encoding = None

    def claim(self, model: Path, attention: Path | None = None) -> None:
        """Refuse flags that do not go together, and claim the command's files."""
        if self.out and not self.file:
            raise InputError("--out takes the answers to --file; for a picture, use --picture")
        pictures = [path for path in (self.picture, attention) if path is not None]
        if (pictures or self.geojson) and self.file:
            raise InputError("a picture or GeoJSON shows one route, so it cannot go with --file")
        for picture in pictures:
            check_picture(picture)
        from speaker_actor.data.files import files_in

        maps = files_in(self.map_file) if self.map_file else []
        claim_files(
            reads=[model_file(model), *maps, self.file], writes=pictures, streams=[self.out, self.geojson]
        )

    def load(self, model: Path, decoding: DecodingFlags) -> tuple["Model", "Map"]:
        """Return the model and the map. The map is read first, since its mistakes are quick to find."""
        from speaker_actor.data.files import load_map

        world = None if self.map_file is None else load_map(self.map_file, self.encoding)
        loaded = decoding.load(model)
        world = world or _generated_map(loaded)
        loaded.check_world(world)
        if world.layout.name == "grid" and (self.geojson or self.heading is not None):
            raise InputError("--geojson and --heading are for streets; on a grid, give --start X,Y,DEGREES")
        if self.heading is not None:
            check_number("--heading", self.heading, -360, 360)
        return loaded, world

    def start_in(self, world: "Map") -> "Pose":
        from speaker_actor.worlds.grid import World

        if not isinstance(world, World):
            return world.pose_at(self._location(world.nodes[0]), self.heading or 0.0)
        if self.start is None:
            return *world.places[0], 0
        return parse_numbers(self.start, "--start takes X,Y,DEGREES", counts=(3,))

    def _location(self, default: "Location") -> "Location":
        return default if self.start is None else parse_location(self.start, "--start")

    def route_to(self, goal: str, world: "Map") -> "Route":
        from speaker_actor.worlds.grid import World

        if not isinstance(world, World):
            return world.shortest_route(
                self._location(world.nodes[0]), parse_location(goal, "--goal"), self.heading
            )
        numbers = parse_numbers(goal, "--goal takes X,Y or X,Y,DEGREES", counts=(2, 3))
        return world.shortest_route(self.start_in(world), numbers)

    def answer_file(self, model: "Model", verb: "Verb", world: "Map") -> None:
        from speaker_actor.cli.answering import answer_file

        assert self.file is not None
        write_json_lines(answer_file(model, verb, self.file, world, self.encoding), self.out)

    def write_route(self, world: "Map", route: "Route", text: str, landmarks: list[str]) -> None:
        """Write the picture and the GeoJSON that were asked for."""
        from speaker_actor.worlds.grid import World

        if self.picture:
            from speaker_actor.pictures import plot_route

            save_picture(plot_route(world, route, text, landmarks), self.picture)
        if self.geojson and not isinstance(world, World):
            from speaker_actor.data.geojson import route_as_geojson

            write_json_lines([route_as_geojson(world, route, landmarks, text=text)], self.geojson)


def _generated_map(model: "Model") -> "Map":
    if model.layout.name == "streets":
        from speaker_actor.worlds.towns import random_town

        return random_town()
    from speaker_actor.worlds.generator import random_map

    return random_map(_DEFAULT_MAP_SEED)


def parse_location(text: str, flag: str) -> "Location":
    """Return a node's id, or a latitude and a longitude."""
    if "," not in text:
        return text.strip()
    try:
        latitude, longitude = map(float, text.split(","))
    except ValueError as error:
        raise InputError(f"{flag} takes LAT,LON in decimal degrees, or a node, not {text!r}") from error
    return latitude, longitude


def model_file(name: Path | None) -> StrPath | None:
    """Return the file that a model's name stands for, which may be that of the included one."""
    from rl_core.runtime.files.model_file import find_model

    return None if name is None else find_model(name, "speaker-actor")


def parse_numbers(text: str, usage: str, counts: tuple[int, ...]) -> tuple[int, ...]:
    """Return whole numbers that commas part. There must be as many as one of ``counts``."""
    try:
        numbers = tuple(map(int, text.split(",")))
    except ValueError:
        numbers = ()
    if len(numbers) not in counts:
        raise InputError(f"{usage}, in whole numbers, not {text!r}")
    return numbers


def check_utf8(text: str) -> None:
    """Refuse an argument with bytes that are not text, which Python passes on as lone surrogates."""
    try:
        text.encode()
    except UnicodeEncodeError as error:
        cause = (
            "the text is not valid UTF-8; set the terminal to that, or give it in a --file with --encoding"
        )
        raise InputError(cause) from error
