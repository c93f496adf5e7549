"""Lists of abbreviations, whose full stops belong to them and seldom end a sentence."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from backtrack_parser.arrays import Flags, Hashes, Indices
from backtrack_parser.text.characters import describe
from backtrack_parser.text.lexicon import Lexicon, tag_number
from backtrack_parser.text.spans import (
    AFTER,
    FINAL,
    FORM,
    GAP,
    KIND,
    NO_GAP,
    ONE_CAPITAL,
    PARAGRAPH_END,
    find_atoms,
    span_attributes,
)
from rl_core.runtime.errors import InputError, StrPath
from rl_core.runtime.files.text import read_text

MAX_LENGTH = 40
# After an entry, this says that it is an abbreviation only before a number.
_BEFORE_NUMBER = " #"
_ENTRY = re.compile(r"[^\W_][^,;\"#]*")
_COMMENT = re.compile(r"(^|\s)#\s*\S.*|^\s*#")
_NUMBER = re.compile(r"\s*[(\[]?\d")
_NEXT_WORDS = re.compile(r"\s+(?:[^\w\s]\s?)?(?P<word>\w+)(?P<sign>['’.]?)\s*(?P<then>\w?)")
_SPACES_TO_BLANKS = str.maketrans("\n\t\xa0\u202f", "    ")
# A function word has a capital only where it begins a sentence, or a name such as "Le Pen".
_IN_NAMES = {tag_number(tag) for tag in ("DET", "ADP")}
_FUNCTION_TAGS = _IN_NAMES | {tag_number(tag) for tag in ("PRON", "CCONJ", "SCONJ", "ADV")}


def read_abbreviations(path: StrPath, encoding: str | None = None) -> list[str]:
    """Return the entries of a file that has one on each line. A ``#`` with text after it begins a comment."""
    entries = []
    for number, line in enumerate(read_text(path, encoding).split("\n"), 1):
        written = _COMMENT.sub("", line)
        if not written.strip():
            continue
        try:
            entries.append(check_entry(written))
        except InputError as error:
            raise InputError(str(error), path, number) from error
    return entries


def is_entry(form: str) -> bool:
    """Say whether a form may stand in a list."""
    return len(form.removesuffix(".")) <= MAX_LENGTH and _ENTRY.fullmatch(form) is not None


def check_entry(written: str) -> str:
    """Return an entry composed, with single spaces, and with its final stop."""
    if not isinstance(written, str):
        raise InputError(f"an abbreviation must be a string, not {written!r}")
    entry = unicodedata.normalize("NFC", " ".join(written.split()))
    form = entry.removesuffix(_BEFORE_NUMBER)
    if not is_entry(form) or "\t" in written.strip():
        raise InputError(
            f"{written[: 2 * MAX_LENGTH]!r} is not one abbreviation, such as 'approx.': each starts with a "
            f"letter or a digit, has at most {MAX_LENGTH} characters, and holds no comma, semicolon or tab"
        )
    return form.removesuffix(".") + "." + entry.removeprefix(form)


class Occurrence(NamedTuple):
    """An abbreviation in a text, from its ``first`` atom to its final ``stop``.

    A stop that is its own first atom belongs to no abbreviation, as in "vitamin C. It helps".
    """

    first: int
    stop: int
    ends_sentence: bool


class AbbreviationFinder:
    """Finds the entries of a list in a text."""

    def __init__(self, entries: Iterable[str], is_unspaced: Flags) -> None:
        self._needs_number: dict[str, bool] = {}
        for entry in entries:
            for form in _spellings(entry.removesuffix(_BEFORE_NUMBER)):
                self._needs_number[form] = self._needs_number.get(form, True) and entry.endswith(
                    _BEFORE_NUMBER
                )
        self._lengths = sorted({len(form) for form in self._needs_number}, reverse=True)
        # Most stops are ruled out at once, because the atom before them is in no entry.
        characters = describe(" ".join(self._needs_number))
        self._atoms = np.unique(span_attributes(characters, *find_atoms(characters, is_unspaced))[:, FORM])

    def find(self, text: str, starts: Indices, attributes: Hashes, lexicon: Lexicon) -> list[Occurrence]:
        """Return the abbreviations among a text's atoms, and the letters that only look like initials."""
        stops = np.flatnonzero(attributes[1:, FINAL] == ord(".")) + 1
        is_letter = (attributes[stops - 1, KIND] == ONE_CAPITAL) & (attributes[stops - 1, GAP] == NO_GAP)
        is_letter &= (stops > 1) & (attributes[stops - 2, GAP] != NO_GAP)
        may_be_listed = np.isin(attributes[stops - 1, FORM], self._atoms)
        found = []
        for index in np.flatnonzero(may_be_listed | is_letter).tolist():
            stop = int(stops[index])
            end = int(starts[stop]) + 1
            first = self._first_atom(text, starts, end) if may_be_listed[index] else None
            if first is not None or is_letter[index]:
                found.append((first, stop, _NEXT_WORDS.match(text, end)))
        begin_sentences = _begin_sentences([following for _, _, following in found], lexicon)
        occurrences = []
        for (first, stop, _), begins in zip(found, begin_sentences, strict=True):
            if first is not None:
                occurrences.append(
                    Occurrence(first, stop, begins or attributes[stop, AFTER] == PARAGRAPH_END)
                )
            elif begins:
                occurrences.append(Occurrence(stop, stop, ends_sentence=True))
        return occurrences

    def _first_atom(self, text: str, starts: Indices, end: int) -> int | None:
        """Return where the longest entry that stops at ``end`` begins."""
        before = text[max(end - self._lengths[0], 0) : end].translate(_SPACES_TO_BLANKS)
        # In "data.no.gz" the stop is within a name, but in "p.12" and "Mr.Li" it is an abbreviation's.
        if text[end : end + 1].islower():
            return None
        for length in self._lengths:
            needs_number = self._needs_number.get(before[-length:]) if length <= end else None
            if needs_number is None or (needs_number and not _NUMBER.match(text, end)):
                continue
            start = end - length
            first = int(starts.searchsorted(start))
            # One letter after a sign or a digit is the end of a word, as in "it's." or "3d.".
            is_word_end = (
                length == 2 and start > 0 and not (text[start - 1].isspace() or text[start - 1] in "([")
            )
            if starts[first] == start and not is_word_end:
                return first
        return None


def _spellings(form: str) -> Iterator[str]:
    """Yield a form as it is, as it begins a sentence, and in capitals; each also decomposed."""
    cased = [form]
    # Capitals alone would make an initial of "p.", and a common acronym of "Ms.".
    if len(form) > 2:
        cased.append(form[0].upper() + form[1:])
    if len(form) > 3:
        cased.append(form.upper())
    for spelling in cased:
        yield spelling
        yield unicodedata.normalize("NFD", spelling)


def _begin_sentences(matches: Sequence[re.Match[str] | None], lexicon: Lexicon) -> Iterator[bool]:
    """Say whether the words after each abbreviation begin a new sentence."""
    words = [match["word"] if match else "" for match in matches]
    tags = lexicon.tags_of(words)
    elided_tags = lexicon.tags_of([word + "'" for word in words])
    for match, tag, elided_tag in zip(matches, tags, elided_tags, strict=True):
        if not match or not match["word"].istitle() or match["sign"] == ".":
            yield False
            continue
        if match["sign"] and elided_tag in _FUNCTION_TAGS:
            tag = elided_tag
        yield tag in _FUNCTION_TAGS and not (tag in _IN_NAMES and match["then"].isupper())
