"""A sentence and its analysis."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from rl_core.runtime.errors import InputError, StrPath

if TYPE_CHECKING:
    from conllu import TokenList

MAX_WORDS = 20_000
ID, FORM, UPOS, FEATS, HEAD, DEPREL, N_COLUMNS = 0, 1, 3, 5, 6, 7, 10
_SEPARATORS = str.maketrans("\t\r\n", "   ")


@dataclass(frozen=True, slots=True)
class Source:
    """The CoNLL-U lines that a sentence came from.

    Attributes:
        first_line: The number of the first of them in the file.
        word_lines: Which of them are words, and not comments, multiword tokens or empty nodes.
        columns: Each word's ten columns.
    """

    path: StrPath | None
    first_line: int
    lines: list[str]
    word_lines: list[int]
    columns: list[list[str]]


@dataclass(slots=True)
class Sentence:
    """Words with their tags and tree. What was neither given nor predicted is ``None``.

    Attributes:
        heads: Each word's head, counting from 1; 0 marks the root.
        upos_confidence: For each word, the estimated probability that its tag is right.
        arc_confidence: The same for its head and relation together.
        actions: How many actions the analysis took.
        backs: How many of those were BACKs.
    """

    words: list[str]
    upos: list[str] | None = None
    heads: list[int] | None = None
    deprels: list[str] | None = None
    upos_confidence: list[float] | None = field(default=None, repr=False, compare=False)
    arc_confidence: list[float] | None = field(default=None, repr=False, compare=False)
    actions: int = field(default=0, repr=False, compare=False)
    backs: int = field(default=0, repr=False, compare=False)
    _source: Source | None = field(default=None, repr=False, compare=False)

    def to_conllu(self, *, confidence: bool = False) -> str:
        """Return CoNLL-U, ending in a blank line. All else that the input held is kept as it was.

        Args:
            confidence: Also write ``UposConfidence`` and ``ArcConfidence`` in the MISC column.
        """
        source = self._source
        if source:
            rows = [columns.copy() for columns in source.columns]
        else:
            rows = [
                [str(n), word.translate(_SEPARATORS) or "_", *"________"]
                for n, word in enumerate(self.words, 1)
            ]
        for column, values in ((UPOS, self.upos), (HEAD, self.heads), (DEPREL, self.deprels)):
            if values is not None:
                for row, value in zip(rows, map(str, values), strict=True):
                    row[column] = value
        if confidence:
            _write_misc(rows, "UposConfidence", self.upos_confidence)
            _write_misc(rows, "ArcConfidence", self.arc_confidence)
        lines = list(map("\t".join, rows))
        if source and len(source.lines) > len(lines):
            words, lines = lines, source.lines.copy()
            for index, line in zip(source.word_lines, words, strict=True):
                lines[index] = line
        return "\n".join(lines) + "\n\n" if lines else ""

    def to_tokenlist(self) -> "TokenList":
        """Return the sentence as the ``conllu`` library holds it."""
        import conllu

        return conllu.parse(self.to_conllu())[0] if self.words else conllu.TokenList([])


def _write_misc(rows: list[list[str]], name: str, values: list[float] | None) -> None:
    for row, value in zip(rows, values or (), strict=False):
        others = [item for item in row[-1].split("|") if item != "_" and not item.startswith(name + "=")]
        row[-1] = "|".join([*others, f"{name}={value:.3f}"])


def word_error(sentence: Sentence, index: int, cause: str) -> InputError:
    """Return an error about the word at ``index``, with its file and line where they are known."""
    source = sentence._source
    if source and source.path is not None:
        return InputError(cause, source.path, source.first_line + source.word_lines[index])
    return InputError(f"word {index + 1} of the sentence {' '.join(sentence.words[:8])!r}: {cause}")
