"""Readers for the SAIL corpus's XML: maps, and sentences with their paths."""

import re
from contextlib import AbstractContextManager
from itertools import pairwise
from pathlib import Path
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from rl_core import InputError
from rl_core.runtime.errors import StrPath, at_line
from rl_core.runtime.files.text import read_lines, read_text
from speaker_actor.data.corpus import Corpus, Example, checked_example
from speaker_actor.data.vocabulary import tokenize
from speaker_actor.worlds.floor_plan import STEPS, Hall, Place, check_hall, neighbour
from speaker_actor.worlds.grid import World
from speaker_actor.worlds.routes import Pose

_NUMBER = r"\s*(-?\d{1,9})\s*"
_POSE = re.compile(rf"\({_NUMBER},{_NUMBER},{_NUMBER}\)")
_TARGET_FOUND = re.compile(r"\btargetFound=\((\d+\.?\d*),")


class _Document:
    """An XML file whose elements remember their line."""

    def __init__(self, path: StrPath, root_tag: str, encoding: str | None) -> None:
        self.path = path
        self.lines: dict[Element, int] = {}
        builder = TreeBuilder()
        parser = expat.ParserCreate()

        def start(tag: str, attributes: dict[str, str]) -> None:
            element = builder.start(tag, attributes)
            self.lines[element] = parser.CurrentLineNumber

        def refuse_entity(*_: object) -> None:
            raise InputError("entity declarations are not supported", path, parser.CurrentLineNumber)

        parser.StartElementHandler = start
        parser.EndElementHandler = builder.end
        parser.CharacterDataHandler = builder.data
        parser.EntityDeclHandler = refuse_entity
        try:
            parser.Parse(read_text(path, encoding), True)
        except expat.ExpatError as error:
            raise InputError(f"malformed XML: {expat.ErrorString(error.code)}", path, error.lineno) from error
        self.root = builder.close()
        if self.root.tag != root_tag:
            raise InputError(f"expected <{root_tag}>, found <{self.root.tag}>", path, self.lines[self.root])

    def at(self, element: Element) -> AbstractContextManager[None]:
        """Report a mistake made inside the block at this element's line."""
        return at_line(self.path, self.lines[element])


def _attribute(element: Element, name: str) -> str:
    if name not in element.attrib:
        raise InputError(f"<{element.tag}> has no {name} attribute")
    return element.attrib[name].strip()


def _place(text: str) -> Place:
    match = re.fullmatch(f"{_NUMBER},{_NUMBER}", text)
    if match is None:
        raise InputError(f"a place is two whole numbers, x and y, not {text!r}")
    return int(match[1]), int(match[2])


def _path(text: str) -> list[Pose]:
    poses: list[Pose] = [(int(x), int(y), int(degrees)) for x, y, degrees in _POSE.findall(text)]
    if not poses or re.search(r"[^\s\[\],]", _POSE.sub("", text)):
        raise InputError(
            f"a path is a list of poses like [(3, 5, 90), (4, 5, 90)], not {text.strip()[:60]!r}"
        )
    return poses


def _without_sidesteps(path: list[Pose]) -> list[Pose]:
    """Turn for a step sideways, and turn back after it. One of SAIL's paragraphs has such a step."""
    mended = path[:1]
    for (x, y, degrees), pose in pairwise(path):
        if degrees in STEPS and pose[2] == degrees:
            for side in ((degrees + 90) % 360, (degrees + 270) % 360):
                if neighbour((x, y), side) == pose[:2]:
                    mended += [(x, y, side), (pose[0], pose[1], side)]
        mended.append(pose)
    return mended


def _follower_results(folder: Path) -> dict[str, bool]:
    """Return, by a paragraph's file name, whether anyone who tried it found the goal."""
    results = {}
    for file in sorted(folder.glob("*.ccgsettrc")):
        for name, line in pairwise(read_lines(file)):
            share_found = _TARGET_FOUND.search(line)
            if share_found is not None:
                results[name.strip()] = float(share_found[1]) > 0
    return results


def read_map(path: StrPath, encoding: str | None = None) -> World:
    """Read a ``<map>`` of ``<node x y item>`` and ``<edge node1 node2 floor wall>`` elements."""
    document = _Document(path, "map", encoding)
    objects: dict[Place, str] = {}
    halls: dict[frozenset[Place], Hall] = {}
    for node in document.root.iter("node"):
        with document.at(node):
            place = _place(f"{_attribute(node, 'x')},{_attribute(node, 'y')}")
            item = node.get("item", "").strip()
            if objects.setdefault(place, item) != item:
                raise InputError(f"the place {place} is listed twice, with different items")
    for edge in document.root.iter("edge"):
        with document.at(edge):
            ends = frozenset(_place(_attribute(edge, end)) for end in ("node1", "node2"))
            check_hall(ends, objects)
            hall = Hall(edge.get("floor", "").strip(), edge.get("wall", "").strip())
            if halls.setdefault(ends, hall) != hall:
                raise InputError(f"the hall {sorted(ends)} is listed twice, with different floors or walls")
    with document.at(document.root):
        return World(_attribute(document.root, "name"), objects, halls)


def read_corpus(folder: StrPath, sentences: str, encoding: str | None = None) -> Corpus:
    """Read a folder's ``map-*.xml`` files and its file of sentences, checking every path on its map."""
    document = _Document(Path(folder) / sentences, "examples", encoding)
    worlds: dict[str, World] = {}
    for file in sorted(Path(folder).glob("map-*.xml")):
        world = read_map(file, encoding)
        if worlds.setdefault(world.name.casefold(), world) is not world:
            raise InputError(f"another map in this folder is also named {world.name}", file)
    results = _follower_results(Path(folder) / "navi")
    examples = []
    for element in document.root.iter("example"):
        with document.at(element):
            examples.append(_example(element, worlds, results))
    if not examples:
        raise InputError("there is no <example> in it", document.path)
    return Corpus(examples)


def _example(element: Element, worlds: dict[str, World], follower_results: dict[str, bool]) -> Example:
    map_name = _attribute(element, "map")
    world = worlds.get(map_name.casefold())
    if world is None:
        raise InputError(f"no map-*.xml file in this folder holds the map {map_name!r}")
    instruction = element.find("instruction")
    text = "" if instruction is None else "".join(instruction.itertext())
    if instruction is None or not tokenize(text):
        raise InputError("the example has no <instruction> with words in it")
    path = _without_sidesteps(_path(element.findtext("path", "")))
    paragraph = _attribute(element, "id").rsplit("-", 1)[0]
    source = instruction.get("filename", "").removeprefix("Cleaned-").removesuffix(".txt")
    return checked_example(text, world, path, paragraph, follower_results.get(source))
