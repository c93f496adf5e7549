"""Users' own maps, sentences and requests, one JSON object a line. See docs/speaker-actor.md."""

import re
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from typing import Any

from rl_core import InputError
from rl_core.runtime.errors import StrPath, at_line
from rl_core.runtime.files.text import Lines, read_json_lines
from speaker_actor.data.corpus import Corpus, Example, checked_example
from speaker_actor.worlds.grid import Hall, Place, World


def _fields(record: Any, what: str, required: str, optional: str = "") -> Mapping[str, Any]:
    if not isinstance(record, dict):
        raise InputError(f"{what} must be a JSON object, not {record!r:.40}")
    # Users' own keys are passed over, unless one looks like ours misspelt.
    keys = [*required.split(), *optional.split()]
    for key in sorted(record.keys() - keys):
        if meant := get_close_matches(key.lower(), [own for own in keys if own not in record], 1, 0.7):
            raise InputError(f"{what} has no key {key!r}; is it {meant[0]!r}?")
    if missing := [key for key in required.split() if key not in record]:
        raise InputError(f"{what} needs the key {missing[0]!r}")
    return record


def _name(value: Any, key: str) -> str:
    if value is not None and (isinstance(value, bool) or not isinstance(value, str | int)):
        raise InputError(f"{key} must be text, not {value!r:.40}")
    if isinstance(value, str) and re.search("[\ud800-\udfff]", value):
        raise InputError(f"{key} holds half of an escaped character")
    return "" if value is None else str(value).strip()


def _list(value: Any, key: str) -> list[Any]:
    if not isinstance(value, list):
        raise InputError(f"{key} must be a list, not {value!r:.40}")
    return value


def whole_numbers(value: Any, key: str, *lengths: int) -> Any:
    """Return a place or a pose. Tools that write 3.0 for 3 are forgiven."""
    numbers = _list(value, key)
    if len(numbers) not in lengths or not all(
        type(n) in (int, float) and abs(n) < 10**9 and n % 1 == 0 for n in numbers
    ):
        raise InputError(f"{key} must be {' or '.join(map(str, lengths))} whole numbers, not {value!r:.40}")
    return tuple(map(int, numbers))


def _world(record: Mapping[str, Any]) -> World:
    objects: dict[Place, str] = {}
    halls: dict[frozenset[Place], Hall] = {}
    for item in _list(_fields(record, "a map", "map places halls")["places"], "places"):
        place = _fields(item, "a place", "at", "object")
        at, name = whole_numbers(place["at"], "at", 2), _name(place.get("object"), "object")
        if objects.setdefault(at, name) != name:
            raise InputError(f"the place {at} is listed twice, with different objects")
    for item in _list(record["halls"], "halls"):
        given = _fields(item, "a hall", "from to", "floor picture")
        ends = frozenset(whole_numbers(given[end], end, 2) for end in ("from", "to"))
        hall = Hall(*(_name(given.get(key), key) for key in ("floor", "picture")))
        if halls.setdefault(ends, hall) != hall:
            raise InputError(f"the hall {sorted(ends)} is listed twice, with different floors or pictures")
    return World(_name(record["map"], "map"), objects, halls)


def read_records(
    lines: Lines, default: World | None = None
) -> Iterator[tuple[int, World, dict[str, Any] | None]]:
    """Yield each line's number, its map and, unless it defines that map, its object."""
    worlds = {} if default is None else {default.name.casefold(): default}
    defined: set[str] = set()
    for line, record in read_json_lines(lines):
        if record is None:
            continue
        with at_line(lines.path, line):
            if not isinstance(record, dict):
                raise InputError(f"each line must be a JSON object, not {record!r:.40}")
            name, is_map = _name(record.get("map"), "map").casefold(), "places" in record or "halls" in record
            if is_map and name in defined:
                raise InputError(f"an earlier line also defines the map {record['map']!r}")
            if is_map:
                worlds[name] = default = _world(record)
                defined.add(name)
            if (world := worlds.get(name) if name else default) is None:
                raise InputError(f"no earlier line defines {f'the map {name!r}' if name else 'a map'}")
        yield line, world, None if is_map else record


def read_map(path: StrPath, encoding: str | None = None) -> World:
    worlds = [world for _, world, record in read_records(Lines(path, encoding)) if record is None]
    if len(worlds) != 1:
        raise InputError(f"it must define one map, not {len(worlds)}", path)
    return worlds[0]


def read_path(value: Any) -> list[Any]:
    return [whole_numbers(pose, "a pose of the path", 3) for pose in _list(value, "path")]


def read_corpus(path: StrPath, encoding: str | None = None) -> Corpus:
    examples: list[Example] = []
    for line, world, record in read_records(Lines(path, encoding)):
        if record is not None:
            with at_line(path, line):
                _fields(record, "a sentence", "text path", "map paragraph")
                paragraph = _name(record.get("paragraph"), "paragraph") or f"\n{line}"
                examples.append(
                    checked_example(
                        _name(record["text"], "text"), world, read_path(record["path"]), paragraph
                    )
                )
    if not examples:
        raise InputError("there is no sentence in it", path)
    return Corpus(examples)


def read_requests(lines: Lines, verb: str, default: World) -> Iterator[tuple[int, World, Any] | None]:
    """Yield a text and a start to ``follow``, or a path to ``describe``. A corpus's lines will do.

    A line that defines a map gives ``None``, so that a batch can end there if the input pauses.
    """
    for line, world, record in read_records(lines, default):
        if record is None:
            yield None
            continue
        with at_line(lines.path, line):
            _fields(record, "a request", "text" * (verb == "follow"), "map text path start goal paragraph")
            if "path" in record:
                poses = read_path(record["path"])
            elif verb == "follow":
                poses = [whole_numbers(record.get("start"), "start", 3)]
            else:
                ends = (
                    whole_numbers(record.get("start"), "start", 3),
                    whole_numbers(record.get("goal"), "goal", 2, 3),
                )
                poses = world.shortest_route(*ends).poses
            poses = world.trace(poses).poses
            request = (
                (checked_example(_name(record["text"], "text"), world, poses, "").text, poses[0])
                if verb == "follow"
                else poses
            )
        yield line, world, request
