"""Users' own maps, sentences and requests, one JSON object a line. See docs/speaker-actor.md."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeAlias

from rl_core import InputError
from rl_core.runtime.errors import StrPath, at_line
from rl_core.runtime.files.text import Lines, read_json_lines
from speaker_actor.data.corpus import Corpus, checked_example
from speaker_actor.data.json_records import (
    GoalRecord,
    HallRecord,
    JsonObject,
    MapRecord,
    PathRecord,
    PlaceRecord,
    SentenceRecord,
    StartRecord,
    StreetRequestRecord,
    TextRecord,
    as_integers,
    as_text,
    check_spelling,
    map_named_by,
    read_part,
    read_record,
)
from speaker_actor.worlds.floor_plan import Hall, Place
from speaker_actor.worlds.grid import World
from speaker_actor.worlds.routes import Pose

if TYPE_CHECKING:
    from speaker_actor.worlds.streets import Streets

Map: TypeAlias = "World | Streets"
Verb = Literal["follow", "describe"]
_REQUEST_KEYS = ("map", "text", "path", "start", "goal", "paragraph", "nodes", "heading")


class Request(NamedTuple):
    """A text to follow from the first pose of ``path``, or a path to describe, whose text is empty."""

    line: int
    world: Map
    path: list[Pose]
    text: str
    has_heading: bool


class _Line(NamedTuple):
    """A line's number, the map that it defines or is on, and its object unless it defines that map."""

    number: int
    world: Map
    content: JsonObject | None


def read_map(path: StrPath, encoding: str | None = None) -> World:
    """Read a file's one map, and pass over its sentences."""
    worlds = [line.world for line in _read_lines(Lines(path, encoding)) if line.content is None]
    if len(worlds) != 1 or not isinstance(worlds[0], World):
        raise InputError(f"it must define one map, not {len(worlds)}", path)
    return worlds[0]


def read_corpus(path: StrPath, encoding: str | None = None) -> Corpus:
    """Read a file's maps and sentences, checking every path on its map."""
    examples = []
    for line in _read_lines(Lines(path, encoding)):
        if line.content is None:
            continue
        with at_line(path, line.number):
            sentence = read_record(line.content, SentenceRecord, "a sentence")
            poses = [as_integers(pose) for pose in sentence.path]
            # A sentence without a paragraph is one by itself, under a name that no user's can equal.
            paragraph = as_text(sentence.paragraph) or f"\n{line.number}"
            examples.append(checked_example(as_text(sentence.text), line.world, poses, paragraph))
    if not examples:
        raise InputError("there is no sentence in it", path)
    return Corpus(examples)


def read_requests(lines: Lines, verb: Verb, default: Map) -> Iterator[Request | None]:
    """Yield each line's request. A corpus's lines will do.

    A line that defines a map gives ``None``, so that a batch can end there if the input pauses.
    """
    for line in _read_lines(lines, default):
        if line.content is None:
            yield None
            continue
        with at_line(lines.path, line.number):
            check_spelling(line.content, _REQUEST_KEYS, "a request")
            path = _requested_path(line.content, verb, line.world)
            text = ""
            if verb == "follow":
                given = read_part(line.content, TextRecord, "a request").text
                text = checked_example(as_text(given), line.world, path, paragraph="").text
        yield Request(
            line.number,
            line.world,
            path,
            text,
            isinstance(line.world, World) or line.content.get("heading") is not None,
        )


def _requested_path(request: JsonObject, verb: Verb, world: Map) -> list[Pose]:
    if not isinstance(world, World):
        return _path_in_streets(read_part(request, StreetRequestRecord, "a request"), verb, world)
    if "path" in request:
        path = read_part(request, PathRecord, "a request").path
        return world.trace([as_integers(pose) for pose in path]).poses
    start = as_integers(read_part(request, StartRecord, "a request without a path").start)
    if verb == "follow":
        return world.trace([start]).poses
    goal = as_integers(read_part(request, GoalRecord, "a request without a path").goal)
    return world.shortest_route(start, goal).poses


def _path_in_streets(request: StreetRequestRecord, verb: Verb, world: "Streets") -> list[Pose]:
    if request.start is None and request.nodes:
        return world.route_through(request.nodes, request.heading).poses
    if request.start is None:
        raise InputError("a request without nodes needs the key 'start'")
    if verb == "follow":
        return [world.pose_at(request.start, request.heading or 0.0)]
    if request.goal is None:
        raise InputError("a request to describe from a start needs the key 'goal'")
    return world.shortest_route(request.start, request.goal, request.heading).poses


def _read_lines(lines: Lines, default: "Map | None" = None) -> Iterator[_Line]:
    """Yield the lines that are not blank. Each is on the map that it names, or else on the latest one."""
    maps = _Maps(default)
    for number, value in read_json_lines(lines):
        if value is None:
            continue
        with at_line(lines.path, number):
            if not isinstance(value, dict):
                raise InputError(f"each line must be a JSON object, not {value!r:.40}")
            if "places" in value or "halls" in value:
                line = _Line(number, maps.define(value), None)
            else:
                line = _Line(number, maps.find(map_named_by(value)), value)
        yield line


class _Maps:
    """The maps that a file has defined so far, by their names in any letter case."""

    def __init__(self, default: "Map | None") -> None:
        self._default = default
        self._latest = default
        self._by_name = {} if default is None else {default.name.casefold(): default}

    def define(self, line: JsonObject) -> World:
        name = map_named_by(line)
        earlier = self._by_name.get(name.casefold())
        if earlier is not None and earlier is not self._default:
            raise InputError(f"an earlier line also defines the map {name!r}")
        world = _world_of(read_record(line, MapRecord, "a map"))
        self._by_name[name.casefold()] = world
        self._latest = world
        return world

    def find(self, name: str) -> Map:
        if not name:
            if self._latest is None:
                raise InputError("no earlier line defines a map")
            return self._latest
        if name.casefold() not in self._by_name:
            raise InputError(f"no earlier line defines the map {name!r}")
        return self._by_name[name.casefold()]


def _world_of(record: MapRecord) -> World:
    objects: dict[Place, str] = {}
    for value in record.places:
        entry = read_record(value, PlaceRecord, "a place")
        place = _as_place(entry.at)
        name = as_text(entry.object)
        if objects.setdefault(place, name) != name:
            raise InputError(f"the place {place} is listed twice, with different objects")
    halls: dict[frozenset[Place], Hall] = {}
    for value in record.halls:
        given = read_record(value, HallRecord, "a hall")
        ends = frozenset((_as_place(given.start), _as_place(given.end)))
        hall = Hall(as_text(given.floor), as_text(given.picture))
        if halls.setdefault(ends, hall) != hall:
            raise InputError(f"the hall {sorted(ends)} is listed twice, with different floors or pictures")
    return World(as_text(record.map), objects, halls)


def _as_place(numbers: tuple[float, float]) -> Place:
    x, y = numbers
    return int(x), int(y)
