"""Where tokens and sentences end, and which tokens stand for several words."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from backtrack_parser.arrays import Flags, Floats, Hashes, Indices
from backtrack_parser.text.abbreviations import MAX_LENGTH, AbbreviationFinder, Occurrence, check_entry
from backtrack_parser.text.characters import (
    BLOCK_BITS,
    CLASS_MASK,
    COMMA,
    DIGIT,
    FLAG,
    N_CODE_POINTS,
    SPACE,
    code_points,
    describe,
    folded,
)
from backtrack_parser.text.classifier import parse_templates, score_spans
from backtrack_parser.text.lexicon import LATTICE_COLUMNS, Lexicon
from backtrack_parser.text.multiwords import Multiwords
from backtrack_parser.text.sentence_ends import (
    ALWAYS,
    NEVER,
    UNDECIDED,
    find_sentence_ends,
    typographic_verdicts,
)
from backtrack_parser.text.spans import (
    GAP,
    INITIAL,
    KIND,
    NO_GAP,
    NUMBER,
    SMALL,
    cut_out,
    find_atoms,
    span_attributes,
)
from backtrack_parser.text.wrapping import as_it_is, unwrap
from rl_core.runtime.errors import InputError

# A list of templates only grows at its end, as a feature's number is in its hash.
TOKEN_END = parse_templates(0, LATTICE_COLUMNS, """
    gap0, gap0 form0, gap0 form1, gap0 form0 form1, gap0 shape0 shape1, gap0 form-1 form0,
    gap0 form1 form2, form-1 form0 form1, form0 form1 form2, gap0 chunk0, gap0 shape0 length1,
    gap0 length0 shape1, shape-1 shape0 shape1, shape0 shape1 shape2, gap0 gap1 shape1,
    gap-1 gap0 shape0, shape0 form1 length2, length-1 form0 shape1, suffix-1 form0 shape1,
    suffix0 form1 gap1, form1 gap1 first2, form0 form1 first2, form-1 form0 shape1, shape-1 form0 form1,
    shape0 form1 form2, form0 form1 shape2, chunk0 length0 length1, chunk0 chunk1 length1,
    gap0 form0 suffix1, form1 form2 form3, form-2 form-1 form0, length0 form1 first2
""", """
    gap0 kind0 kind1, kind-1 kind0 kind1 gap0, kind0 kind1 after1 kind2, kind0 form1 after1 tag2,
    tag0 form1 after1, count0 length0 form1 kind2, tag0 kind1 gap1 tag2, kind0 gap-1 tag1 count1,
    tag-1 kind0 tag1, gap0 tag0 tag1, gap0 count0 count1 kind1, gap0 spelling0, gap0 spelling1,
    gap0 spelling0 spelling1, spelling-1 spelling0, spelling1 spelling2, spelling-1 spelling0 spelling1,
    spelling0 spelling1 spelling2, spelling-2 spelling-1 spelling0, spelling1 spelling2 spelling3,
    spelling0 tag1, tag0 spelling1, margin0 gap0, margin0 crossing0, ending0 starting1 crossing0,
    margin-1 margin0 margin1, margin0 ending0 starting1, left0 crossing0, right1 crossing0, left0 right1,
    lefttag0 righttag1 margin0, left0 righttag1, lefttag0 right1, crossing-1 crossing0 crossing1,
    ending0 spelling1, spelling0 starting1, margin0 kind0 kind1 gap0, kind0 kind1 form2 form3
""")  # fmt: skip
# A URL or an e-mail address.
_ADDRESS = re.compile(
    r"""(?<![\w.+-])(?:(?:[a-z]{3,8}://|www\.)(?:\([^\s()]*\)|[^\s<>"“”«»()\[\]])*(?:\([^\s()]*\)|[\w/=#])"""
    r"|[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+)",
    re.IGNORECASE,
)
_ADDRESS_SIGNS = [re.compile(sign) for sign in ("://", "@", r"www\.")]
_MAX_BEFORE_SIGN = 64
_BLANK_LINE = re.compile(r"\n[^\S\n]*\n")
_PARAGRAPH_SEPARATOR = 0x2029
_SPACE = re.compile(r"\s")


class Segmentation(NamedTuple):
    """The tokens of a text.

    Attributes:
        starts: Each token's first character.
        ends: The character after its last.
        expansions: The words of each token that stands for several, by the token's index.
    """

    starts: Indices
    ends: Indices
    forms: list[str]
    ends_sentence: Flags
    ends_paragraph: Flags
    expansions: dict[int, list[str]]


class Atoms(NamedTuple):
    """The smallest pieces that a token can be.

    Attributes:
        open_gaps: The atoms after which a token may or may not end.
    """

    starts: Indices
    ends: Indices
    attributes: Hashes
    open_gaps: Indices


@dataclass(frozen=True)
class Segmenter:
    """Splits running text into sentences, tokens and words.

    Attributes:
        weights: Three logistic regressions, hashed into one table.
        signs: The signs that a longer token may hold. Any other is a token of its own.
        never_leading: Signs that, between two words, never go with the second alone, as in "dit" "-il".
        never_trailing: The same for the first, as in "l'" "eau".
        unspaced: The blocks of Unicode in which a token may end between two letters.
        spaced: Whether any token may hold a space.
        spaced_numbers: Whether a token may hold a space between two digits.
        needs_cue: Whether a sentence's end must be shown by a sign or a capital.
        threshold: The score above which a sentence ends.
    """

    weights: Floats
    signs: str = ""
    never_leading: str = ""
    never_trailing: str = ""
    unspaced: tuple[int, ...] = ()
    spaced: bool = False
    spaced_numbers: bool = False
    needs_cue: bool = False
    threshold: float = 0.0
    multiwords: Multiwords = field(default_factory=Multiwords)
    lexicon: Lexicon = field(default_factory=Lexicon)
    abbreviations: tuple[str, ...] = ()

    def with_abbreviations(self, abbreviations: Iterable[str]) -> "Segmenter":
        """Return a segmenter that also knows these abbreviations, such as ``["approx.", "Fig. #"]``."""
        if isinstance(abbreviations, str):
            raise InputError(f"give the abbreviations as a list, such as [{abbreviations[:MAX_LENGTH]!r}]")
        entries = {*self.abbreviations, *map(check_entry, abbreviations)}
        return replace(self, abbreviations=tuple(sorted(entries)))

    def segment(self, text: str, by_line: bool = False) -> Segmentation:
        """Segment a text. A blank line ends a sentence; with ``by_line``, every line and nothing else."""
        may_be_wrapped = not by_line and (self.unspaced or self.spaced or self.spaced_numbers)
        unwrapped = unwrap(text, self.is_unspaced) if may_be_wrapped else as_it_is(text)
        tokens = self._segment(unwrapped.text, by_line)
        return tokens._replace(
            starts=unwrapped.original(tokens.starts), ends=unwrapped.original(tokens.ends - 1) + 1
        )

    def ends_in_abbreviation(self, text: str) -> bool:
        """Say whether a text's last sign is the stop of a listed abbreviation."""
        tail = text.rstrip()[-2 * MAX_LENGTH :]
        atoms = self.find_atoms(describe(tail))
        return any(found.stop == len(atoms.starts) - 1 for found in self._find_abbreviations(tail, atoms))

    def find_atoms(self, characters: Hashes) -> Atoms:
        """Return the atoms of a text, with all that the classifier of tokens reads of them."""
        starts, ends = find_atoms(characters, self.is_unspaced)
        attributes = self.attributes_of(characters, starts, ends)
        may_join = self._may_join(characters, starts, ends)
        # A comma between a word and a space is always a token, and needs no classifier.
        kinds = attributes[:, KIND].copy()
        may_join[:-1] &= (kinds[:-1] < SMALL) | (kinds[1:] != COMMA) | (attributes[1:, GAP] == NO_GAP)
        self.lexicon.annotate_atoms(characters, starts, ends, may_join, attributes)
        return Atoms(starts, ends, attributes, np.flatnonzero(may_join))

    def attributes_of(self, characters: Hashes, starts: Indices, ends: Indices) -> Hashes:
        """Return the attributes of spans, with what the lexicon knows of them."""
        return self.lexicon.annotate(span_attributes(characters, starts, ends))

    @cached_property
    def is_unspaced(self) -> Flags:
        """For each block of Unicode, whether it is among the ``unspaced``."""
        return np.isin(np.arange(N_CODE_POINTS >> BLOCK_BITS), self.unspaced)

    @cached_property
    def _finder(self) -> AbbreviationFinder:
        return AbbreviationFinder(self.abbreviations, self.is_unspaced)

    def _find_abbreviations(self, text: str, atoms: Atoms) -> list[Occurrence]:
        return self._finder.find(text, atoms.starts, atoms.attributes, self.lexicon)

    def _segment(self, text: str, by_line: bool) -> Segmentation:
        characters = describe(text)
        atoms = self.find_atoms(characters)
        abbreviations = self._find_abbreviations(text, atoms)
        starts, ends = self._find_tokens(text, atoms, abbreviations)
        forms = cut_out(text, starts, ends)
        attributes = self.attributes_of(characters, starts, ends)

        ends_paragraph = _mark_tokens_before(_blank_lines(text), starts)
        if by_line:
            ends_sentence = _mark_tokens_before(np.flatnonzero(code_points(text) == ord("\n")), starts)
        else:
            verdicts = typographic_verdicts(attributes, self.needs_cue)
            _judge_abbreviations(abbreviations, starts.searchsorted(atoms.starts, "right") - 1, verdicts)
            verdicts[ends_paragraph] = ALWAYS
            ends_sentence = find_sentence_ends(attributes, verdicts, self.weights, self.threshold)
        ends_sentence[-1:] = True
        expansions = self.multiwords.expand(forms, attributes, self.lexicon, self.weights)
        return Segmentation(starts, ends, forms, ends_sentence, ends_paragraph, expansions)

    def _may_join(self, characters: Hashes, starts: Indices, ends: Indices) -> Flags:
        """Mark the atoms that may be in one token with the next."""
        firsts = characters[starts]
        classes = firsts & CLASS_MASK
        is_known = (classes < FLAG) | np.isin(folded(firsts), code_points(self.signs))
        gaps = starts[1:] - ends[:-1]
        may_join = gaps == 0
        if self.spaced or self.spaced_numbers:
            is_one_space = (gaps == 1) & (characters[ends[:-1]] & CLASS_MASK == SPACE)
            may_join |= is_one_space & (self.spaced | ((classes[:-1] == DIGIT) & (classes[1:] == DIGIT)))
        return np.append(may_join & is_known[:-1] & is_known[1:], False)[: len(starts)]

    def _classify_gaps(self, atoms: Atoms) -> Flags:
        """Mark the atoms after which the classifier ends a token."""
        scores = np.full(len(atoms.starts), np.inf, np.float32)
        scores[atoms.open_gaps] = score_spans(atoms.attributes, atoms.open_gaps, TOKEN_END, self.weights)
        # Where the two sides of a sign disagree in a way that the treebank lacks, the surer one decides both.
        links = find_links(atoms.attributes)
        signs = atoms.attributes[links, INITIAL]
        cut_before, cut_after = scores[links - 1] >= 0, scores[links] >= 0
        is_wrong = cut_before & ~cut_after & np.isin(signs, code_points(self.never_leading))
        is_wrong |= cut_after & ~cut_before & np.isin(signs, code_points(self.never_trailing))
        wrong = links[is_wrong]
        scores[wrong - 1] = scores[wrong] = scores[wrong - 1] + scores[wrong]
        return scores >= 0

    def _find_tokens(
        self, text: str, atoms: Atoms, abbreviations: list[Occurrence]
    ) -> tuple[Indices, Indices]:
        ends_token = self._classify_gaps(atoms)
        for first, stop, ends_sentence in abbreviations:
            ends_token[stop - 1] |= first == stop
            # Treebanks differ on whether a stop that also ends the sentence is a token, so that is learned.
            joined = slice(first, stop - 1 if ends_sentence else stop)
            ends_token[joined] = atoms.attributes[joined, GAP] != NO_GAP
        for address in _addresses(text):
            first = int(atoms.ends.searchsorted(address.start(), "right"))
            last = int(atoms.ends.searchsorted(address.end()))
            ends_token[first:last] = False
            ends_token[[first - 1, last]] = True
        ends_token[-1:] = True
        begins_token = np.roll(ends_token, 1)
        return atoms.starts[begins_token], atoms.ends[ends_token]


def find_links(attributes: Hashes) -> Indices:
    """Return the atoms that are a sign between two words, with no space on either side."""
    kinds = attributes[:, KIND].copy()
    is_word = (kinds >= SMALL) & (kinds != NUMBER)
    is_tight = attributes[:, GAP] == NO_GAP
    is_sign = kinds < SMALL
    return np.flatnonzero(is_word[:-2] & is_tight[:-2] & is_sign[1:-1] & is_tight[1:-1] & is_word[2:]) + 1


def _addresses(text: str) -> Iterable[re.Match[str]]:
    """Yield a text's URLs and e-mail addresses. The search is slow, so it is made only near their signs."""
    searched = 0
    for sign in sorted(found.start() for pattern in _ADDRESS_SIGNS for found in pattern.finditer(text)):
        if sign >= searched:
            start = max(searched, sign - _MAX_BEFORE_SIGN)
            space = _SPACE.search(text, sign)
            searched = space.start() if space else len(text)
            yield from _ADDRESS.finditer(text, start, searched)


def _blank_lines(text: str) -> Indices:
    found = [match.start() for match in _BLANK_LINE.finditer(text)]
    return np.append(np.array(found, np.int64), np.flatnonzero(code_points(text) == _PARAGRAPH_SEPARATOR))


def _judge_abbreviations(abbreviations: list[Occurrence], token_of_atom: Indices, verdicts: Hashes) -> None:
    """Settle, in place, whether a sentence ends within each abbreviation and after it."""
    for first, stop, ends_sentence in abbreviations:
        last_token = token_of_atom[stop]
        verdicts[token_of_atom[first] : last_token] = NEVER
        verdicts[last_token] = ALWAYS if ends_sentence and verdicts[last_token] == UNDECIDED else NEVER


def _mark_tokens_before(offsets: Indices, starts: Indices) -> Flags:
    """Mark the last token that starts before each offset."""
    tokens = starts.searchsorted(offsets) - 1
    marked = np.zeros(len(starts), bool)
    marked[tokens[tokens >= 0]] = True
    return marked
