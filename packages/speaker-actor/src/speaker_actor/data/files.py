"""Opening a corpus, a map or synonyms, in whichever format they are."""

from pathlib import Path
from typing import TYPE_CHECKING

from rl_core import InputError
from rl_core.runtime.errors import StrPath
from rl_core.runtime.files.text import read_toml
from speaker_actor.data import json_lines, sail
from speaker_actor.data.corpus import Corpus
from speaker_actor.settings import SENTENCE_FILE
from speaker_actor.worlds.grid import World

if TYPE_CHECKING:
    from speaker_actor.worlds.streets import Streets


def is_street_folder(folder: StrPath) -> bool:
    return any(Path(folder).glob("nodes.csv*"))


def load_corpus(folder: StrPath, sentences: str | None = None, encoding: str | None = None) -> Corpus:
    """Read a folder in SAIL's XML, a folder of streets, or a JSON Lines file, checking every path on its map.

    Args:
        sentences: The folder's file of them: ``SingleSentence.xml``, or for streets ``train``, unless given.
    """
    path = Path(folder)
    if is_street_folder(folder):
        from speaker_actor.data import street_files

        return street_files.read_directions(folder, sentences or "train", encoding)
    is_one_file = str(folder) == "-" or path.is_file() or ".jsonl" in path.suffixes
    if not is_one_file:
        return sail.read_corpus(folder, sentences or SENTENCE_FILE, encoding)
    if path.suffix.lower() == ".xml" or is_street_folder(path.parent):
        raise InputError("give the folder that holds it and its maps, and name it with --sentences", folder)
    return json_lines.read_corpus(folder, encoding)


def files_in(folder: Path) -> list[Path]:
    """Return the files that ``load_corpus`` or ``load_map`` may read, whichever holds the sentences."""
    if not folder.is_dir():
        return [folder]
    patterns = ["*.xml*", "navi/*"]
    if is_street_folder(folder):
        patterns = [
            "nodes.csv*",
            "links.csv*",
            "landmarks.geojson*",
            "train.jsonl*",
            "dev.jsonl*",
            "test.jsonl*",
        ]
    return [path for pattern in patterns for path in folder.glob(pattern)]


def load_map(path: StrPath, encoding: str | None = None) -> "World | Streets":
    """Read a folder of streets, or a file by its name: .osm, .pbf, .geojson, .json(l), else SAIL's XML."""
    suffixes = {suffix.lower() for suffix in Path(path).suffixes}
    # The readers of streets are imported where they are used, since they bring scipy.
    if Path(path).is_dir():
        from speaker_actor.data import street_files

        return street_files.read_streets(path, encoding)
    if suffixes & {".osm", ".pbf"}:
        from speaker_actor.data import osm

        return osm.read_streets(path)
    if ".geojson" in suffixes:
        from speaker_actor.data import geojson

        return geojson.read_streets(path, encoding)
    if suffixes & {".json", ".jsonl"}:
        return json_lines.read_map(path, encoding)
    return sail.read_map(path, encoding)


def load_synonyms(path: StrPath, encoding: str | None = None) -> dict[str, list[str]]:
    """Read a TOML file of lines like ``sofa = ["couch", "bench"]``."""
    synonyms = read_toml(path, encoding)
    for thing, names in synonyms.items():
        if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
            raise InputError(f'{thing} needs a list of words, like ["couch", "bench"]', path)
    return synonyms
