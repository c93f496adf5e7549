"""Where a sentence came from: some lines of CoNLL-U, or a place in a text."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from backtrack_parser.arrays import Indices
from rl_core.runtime.errors import StrPath

# The columns of CoNLL-U.
ID, FORM, LEMMA, UPOS, XPOS, FEATS, HEAD, DEPREL, DEPS, MISC, N_COLUMNS = range(11)
NO_SPACE = "SpaceAfter=No"
_TEXT_COMMENT = re.compile(r"#\s*text\s*=\s*(.*\S)")
_MULTIWORD_ID = re.compile(r"([0-9]+)-([0-9]+)\t")


class Multiword(NamedTuple):
    """A token that stands for ``length`` words, from the one at index ``first``."""

    first: int
    length: int
    form: str
    spacing: str


@dataclass(frozen=True, slots=True)
class Source:
    """The CoNLL-U lines that a sentence came from.

    Attributes:
        first_line: The number of the first of them in the file.
        word_lines: Which of them are words, and not comments, multiword tokens or empty nodes.
        cells: The ten columns of the first word, then those of the second, and so on.
    """

    path: StrPath | None
    first_line: int
    lines: list[str]
    word_lines: list[int]
    cells: list[str]

    def column(self, index: int) -> list[str]:
        """Return one column of every word."""
        return self.cells[index::N_COLUMNS]

    @property
    def text(self) -> str | None:
        """What the comment ``# text`` says, if there is one."""
        return next((found[1] for found in map(_TEXT_COMMENT.match, self.lines) if found), None)

    @property
    def spacing(self) -> list[str]:
        """Each word's MISC column, which says whether a space follows it."""
        return self.column(MISC)

    @property
    def multiwords(self) -> list[Multiword]:
        """Its multiword tokens, without any whose range is not among the words."""
        tokens = []
        for line in self.lines:
            found = _MULTIWORD_ID.match(line)
            if found and 1 <= int(found[1]) <= int(found[2]) <= len(self.word_lines):
                row = line.rstrip("\t ").split("\t")
                first = int(found[1]) - 1
                tokens.append(Multiword(first, int(found[2]) - first, row[FORM], row[MISC]))
        return tokens


class Placement(NamedTuple):
    """Where a sentence stood in a text.

    Attributes:
        number: Its rank in the text, from 1.
        tokens: Each token's first character and the one after its last, ``[tokens, 2]``.
        spacing: For each word, what its MISC column says of the white space around it.
    """

    number: int
    begins_paragraph: bool
    text: str
    tokens: Indices
    spacing: list[str]
    multiwords: list[Multiword]
