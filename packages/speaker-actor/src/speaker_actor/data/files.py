"""Opening a corpus, a map or synonyms, in whichever format they are."""

from pathlib import Path

from rl_core import InputError
from rl_core.runtime.errors import StrPath
from rl_core.runtime.files.text import read_toml
from speaker_actor.data import json_lines, sail
from speaker_actor.data.corpus import Corpus
from speaker_actor.settings import SENTENCE_FILE
from speaker_actor.worlds.grid import World


def load_corpus(folder: StrPath, sentences: str = SENTENCE_FILE, encoding: str | None = None) -> Corpus:
    """Read a folder in SAIL's XML, or a JSON Lines file, checking every path on its map."""
    path = Path(folder)
    is_one_file = str(folder) == "-" or path.is_file() or ".jsonl" in path.suffixes
    if not is_one_file:
        return sail.read_corpus(folder, sentences, encoding)
    if path.suffix.lower() == ".xml":
        raise InputError("give the folder that holds it and its maps, and name it with --sentences", folder)
    return json_lines.read_corpus(folder, encoding)


def corpus_files(folder: Path, sentences: str) -> list[Path]:
    """Return the files that ``load_corpus`` may read."""
    if not folder.is_dir():
        return [folder]
    return [folder / sentences, *folder.glob("*.xml*"), *folder.glob("navi/*")]


def load_map(path: StrPath, encoding: str | None = None) -> World:
    """Read a map in SAIL's XML or, if the file is named .json or .jsonl, in JSON Lines."""
    suffixes = [suffix.lower() for suffix in Path(path).suffixes]
    if ".json" in suffixes or ".jsonl" in suffixes:
        return json_lines.read_map(path, encoding)
    return sail.read_map(path, encoding)


def load_synonyms(path: StrPath, encoding: str | None = None) -> dict[str, list[str]]:
    """Read a TOML file of lines like ``sofa = ["couch", "bench"]``."""
    synonyms = read_toml(path, encoding)
    for thing, names in synonyms.items():
        if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
            raise InputError(f'{thing} needs a list of words, like ["couch", "bench"]', path)
    return synonyms
