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
from speaker_actor.settings import SENTENCE_FILE

if TYPE_CHECKING:
    from speaker_actor.data.corpus import Corpus
    from speaker_actor.data.json_lines import Verb
    from speaker_actor.model import Model
    from speaker_actor.worlds.grid import World
    from speaker_actor.worlds.routes import Pose, Route

# This gives the first generated map that has every object, and a sofa in sight of its first place.
_DEFAULT_MAP_SEED = 95


@dataclass(frozen=True)
class CorpusFlags:
    sentences: str = SENTENCE_FILE
    """The name of the file of sentences in the folder."""
    followed: bool = False
    """Keep only the paragraphs that someone is known to have followed."""
    relative_start: bool = False
    """Mei et al.'s rule for unknown headings. It leaks the first action: use it only to compare with them."""
    encoding: Encoding = None

    def files(self, data: Path) -> list[Path]:
        from speaker_actor.data.files import corpus_files

        return corpus_files(data, self.sentences)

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

    def load(self, model: Path) -> "Model":
        from speaker_actor.loading import load

        return load(model).decoding(beam=self.beam, pragmatics=self.pragmatics, members=self.members)


@dataclass(frozen=True)
class RequestFlags:
    map_file: Annotated[Path | None, Parameter(name="--map")] = None
    """A map in SAIL's XML or in JSON Lines; by default a generated one."""
    start: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None
    """X,Y,DEGREES (0° is towards smaller y, 90° larger x); by default the first place, at 0°."""
    file: Path | None = None
    """Answer each JSON line of this file instead, with a JSON line."""
    out: OutputFile | None = None
    """Write the answers to --file here, once all are known, instead of to standard output."""
    picture: OutputFile | None = None
    """Draw the map and the route, as PNG, SVG or PDF."""
    encoding: Encoding = None

    def claim(self, model: Path, attention: Path | None = None) -> None:
        """Refuse flags that do not go together, and claim the command's files."""
        if self.out and not self.file:
            raise InputError("--out takes the answers to --file; for a picture, use --picture")
        pictures = [path for path in (self.picture, attention) if path is not None]
        if pictures and self.file:
            raise InputError("a picture shows one route, so it cannot go with --file")
        for picture in pictures:
            check_picture(picture)
        claim_files(reads=[model_file(model), self.map_file, self.file], writes=pictures, streams=[self.out])

    def load_world(self) -> "World":
        from speaker_actor.data.files import load_map
        from speaker_actor.worlds.generator import random_map

        if self.map_file is None:
            return random_map(_DEFAULT_MAP_SEED)
        return load_map(self.map_file, self.encoding)

    def start_in(self, world: "World") -> "Pose":
        if self.start is None:
            return *world.places[0], 0
        return parse_numbers(self.start, "--start takes X,Y,DEGREES", counts=(3,))

    def answer_file(self, model: "Model", verb: "Verb", world: "World") -> None:
        from speaker_actor.cli.answering import answer_file

        assert self.file is not None
        write_json_lines(answer_file(model, verb, self.file, world, self.encoding), self.out)

    def draw(self, world: "World", route: "Route", text: str) -> None:
        if self.picture:
            from speaker_actor.pictures import plot_route

            save_picture(plot_route(world, route, text), self.picture)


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
