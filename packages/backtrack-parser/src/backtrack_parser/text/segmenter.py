"""Where tokens and sentences end, and which tokens stand for several words."""

import re
import unicodedata
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from backtrack_parser.arrays import Flags, Floats, Hashes, Indices, Integers
from backtrack_parser.text.characters import (
    CLASS_BITS,
    CLASS_MASK,
    FLAG,
    N_CODE_POINTS,
    PLAIN_SIGNS,
    SPACE,
    code_points,
    describe,
)
from backtrack_parser.text.spans import (
    BLOCK_BITS,
    FORM,
    RULE,
    feature_rows,
    find_atoms,
    parse_templates,
    span_attributes,
)

# Running text is cut, where that is likeliest, so that no sentence has more tokens.
MAX_TOKENS = 1000
# The features of the three classifiers. A list only grows at its end, as a feature's number is in its hash.
TOKEN_END = parse_templates(0, """
    gap0, gap0 form0, gap0 form1, gap0 form0 form1, gap0 shape0 shape1, gap0 form-1 form0,
    gap0 form1 form2, form-1 form0 form1, form0 form1 form2, gap0 chunk0, gap0 shape0 length1,
    gap0 length0 shape1, shape-1 shape0 shape1, shape0 shape1 shape2, gap0 gap1 shape1,
    gap-1 gap0 shape0, shape0 form1 length2, length-1 form0 shape1, suffix-1 form0 shape1,
    suffix0 form1 gap1, form1 gap1 first2, form0 form1 first2, form-1 form0 shape1, shape-1 form0 form1,
    shape0 form1 form2, form0 form1 shape2, chunk0 length0 length1, chunk0 chunk1 length1,
    gap0 form0 suffix1, form1 form2 form3, form-2 form-1 form0, length0 form1 first2
""")  # fmt: skip
SENTENCE_END = parse_templates(1, """
    gap0, gap0 form0, gap0 form1, form0 first1 gap0, shape0 shape1, form1 shape1, form0 form1,
    form-1 form0, shape-1 form0 first1, length-1 form0 first1, form1 shape1 shape0, form1 first1 first2,
    form1 form2, shape0 shape1 shape2, shape-1 shape0 shape1, suffix0 first1, suffix1 shape1,
    form0 form1 first2, form-1 form0 first1, gap-1 form0 gap0, form1 gap0 gap1, first1 form2,
    shape-2 shape-1 form0, first1 first2 first3, form-1 first0 first1, prefix1 shape1,
    form-2 first0 first1, shape1 suffix2, shape1 form3, form0 shape1 length1
""")  # fmt: skip
EXPANDS = parse_templates(2, """
    rule0, form0, rule0 shape0, rule0 form-1, rule0 suffix-1, rule0 shape-1, rule0 form1, rule0 suffix1,
    rule0 form-2, rule0 form-2 form-1, form-1, suffix-1, form-2, suffix-2, rule0 length-1 length-2,
    prefix-1, rule0 form-3, rule0 length0, rule0 suffix0, rule0 form2, rule0 first1
""")  # fmt: skip
# How many of the following tokens have a say in whether a sentence ends.
SENTENCE_LOOKAHEAD = int(SENTENCE_END[:, 2::2].max())
# A token does not expand, or is a known multiword token, or has one of the known endings.
_NO_RULE, _LISTED, _FIRST_ENDING = range(3)
# A URL or an e-mail address.
_ADDRESS = re.compile(
    r"""(?<![\w.+-])(?:(?:[a-z]{3,8}://|www\.)(?:\([^\s()]*\)|[^\s<>"“”«»()\[\]])*(?:\([^\s()]*\)|[\w/=#])"""
    r"|[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+)",
    re.IGNORECASE,
)
_ADDRESS_SIGNS = ("://", "@", "www.")
_BLANK_LINE = re.compile(r"\n[^\S\n]*\n|\u2029")
_PLAIN = str.maketrans(PLAIN_SIGNS)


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


def normalise(form: str) -> str:
    """Return a token as the rules of expansion know it: composed, in lower case, and with plain signs."""
    if form.isascii():
        return form.lower()
    return unicodedata.normalize("NFC", form).translate(_PLAIN).lower()


@dataclass(frozen=True)
class Segmenter:
    """Splits running text into sentences, tokens and words.

    Attributes:
        weights: Three logistic regressions, hashed into one table.
        signs: The signs that training met. Any other is a token of its own.
        unspaced: The blocks of Unicode in which a token may end between two letters.
        spaced: Whether a token may hold a space.
        multiwords: The words that a token may stand for.
        endings: Words that may be written at the end of another.
        threshold: The score above which a sentence ends.
    """

    weights: Floats
    signs: str = ""
    unspaced: tuple[int, ...] = ()
    spaced: bool = False
    multiwords: dict[str, list[str]] = field(default_factory=dict)
    endings: tuple[str, ...] = ()
    threshold: float = 0.0

    def segment(self, text: str, by_line: bool = False) -> Segmentation:
        """Segment a text. A blank line ends a sentence; with ``by_line``, every line and nothing else."""
        codes = code_points(text)
        characters = describe(codes)
        starts, ends = self._find_tokens(text, characters)
        forms = [text[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]
        attributes = span_attributes(characters, starts, ends)

        blank_lines = np.array([match.start() for match in _BLANK_LINE.finditer(text)], np.int64)
        ends_paragraph = _mark_tokens_before(blank_lines, starts)
        if by_line:
            ends_sentence = _mark_tokens_before(np.flatnonzero(codes == ord("\n")), starts)
        else:
            scores = self._scores(attributes, np.arange(len(starts)), SENTENCE_END)
            ends_sentence = ends_paragraph | (scores > self.threshold)
            _split_long_sentences(ends_sentence, scores)
        ends_sentence[-1:] = True
        expansions = self._expand_tokens(attributes, forms)
        return Segmentation(starts, ends, forms, ends_sentence, ends_paragraph, expansions)

    def find_atoms(self, characters: Integers) -> tuple[Indices, Indices]:
        """Return the starts and the ends of the smallest pieces that a token can be."""
        return find_atoms(characters, self._is_unspaced)

    def open_gaps(self, characters: Integers, starts: Indices, ends: Indices) -> Indices:
        """Return the atoms after which a token may or may not end."""
        kinds = characters & CLASS_MASK
        is_sign = kinds[starts] >= FLAG
        is_known = ~is_sign | np.isin(characters[starts] >> CLASS_BITS, code_points(self.signs))
        gaps = starts[1:] - ends[:-1]
        may_join = gaps == 0
        if self.spaced:
            may_join |= (gaps == 1) & (kinds[ends[:-1]] == SPACE)
        return np.flatnonzero(may_join & is_known[:-1] & is_known[1:])

    def mark_expandable(self, attributes: Hashes, forms: list[str]) -> Indices:
        """Write each token's ``rule`` among its attributes, and return the tokens that have one."""
        rules = {form: self._rule_for(form) for form in set(forms)}
        attributes[:, RULE] = np.fromiter(map(rules.__getitem__, forms), np.int64, len(forms))
        expandable = np.flatnonzero(attributes[:, RULE])
        # A token that is listed whole is its own rule.
        listed = expandable[attributes[expandable, RULE] == _LISTED]
        attributes[listed, RULE] = attributes[listed, FORM]
        return expandable

    @cached_property
    def _is_unspaced(self) -> Flags:
        return np.isin(np.arange(N_CODE_POINTS >> BLOCK_BITS), self.unspaced)

    def _scores(self, attributes: Hashes, spans: Indices, templates: Integers) -> Floats:
        return self.weights.take(feature_rows(attributes, spans, templates)).sum(1)

    def _find_tokens(self, text: str, characters: Integers) -> tuple[Indices, Indices]:
        starts, ends = self.find_atoms(characters)
        gaps = self.open_gaps(characters, starts, ends)
        ends_token = np.ones(len(starts), bool)
        ends_token[gaps] = self._scores(span_attributes(characters, starts, ends), gaps, TOKEN_END) >= 0
        # The search for addresses is slow, and most texts have none.
        if any(sign in text for sign in _ADDRESS_SIGNS):
            for address in _ADDRESS.finditer(text):
                first = ends.searchsorted(address.start(), "right")
                last = ends.searchsorted(address.end())
                ends_token[first:last] = False
                ends_token[[first - 1, last]] = True
        ends_token[-1:] = True
        begins_token = np.roll(ends_token, 1)
        return starts[begins_token], ends[ends_token]

    def _rule_for(self, form: str) -> int:
        """Return a number for the way in which a token may expand."""
        normal = normalise(form)
        if normal.endswith(self.endings):
            for rule, ending in enumerate(self.endings, _FIRST_ENDING):
                if normal.endswith(ending) and len(normal) > len(ending):
                    return rule
        return _LISTED if normal in self.multiwords else _NO_RULE

    def _expand_tokens(self, attributes: Hashes, forms: list[str]) -> dict[int, list[str]]:
        expandable = self.mark_expandable(attributes, forms)
        chosen = expandable[self._scores(attributes, expandable, EXPANDS) > 0].tolist()
        distinct_forms = {forms[token] for token in chosen}
        words = {form: self._words_of(form) for form in distinct_forms}
        return {token: words[forms[token]] for token in chosen}

    def _words_of(self, form: str) -> list[str]:
        """Return the words that a token stands for, written in its own way as far as can be."""
        normal = normalise(form)
        words = self.multiwords.get(normal)
        if words is None:
            ending = self.endings[self._rule_for(form) - _FIRST_ENDING]
            words = [normal.removesuffix(ending), ending]
        written = unicodedata.normalize("NFC", form)
        if "".join(words) == normal and len(normal) == len(written):
            bounds = accumulate(map(len, words), initial=0)
            words = [written[start:end] for start, end in pairwise(bounds)]
        elif form[0].isupper() and form.isupper():
            words = [word.upper() for word in words]
        elif form[0].isupper():
            words = [words[0].capitalize(), *words[1:]]
        return [word.strip() or "_" for word in words]


def _mark_tokens_before(offsets: Indices, starts: Indices) -> Flags:
    """Mark the last token that starts before each offset."""
    tokens = starts.searchsorted(offsets) - 1
    marked = np.zeros(len(starts), bool)
    marked[tokens[tokens >= 0]] = True
    return marked


def _split_long_sentences(ends_sentence: Flags, scores: Floats) -> None:
    """Add ends, in place, until no sentence is too long. Each has the best score of its stretch."""
    bounds = np.concatenate([[0], np.flatnonzero(ends_sentence) + 1, [len(scores)]])
    for sentence in np.flatnonzero(np.diff(bounds) > MAX_TOKENS):
        first = bounds[sentence]
        while bounds[sentence + 1] - first > MAX_TOKENS:
            earliest = first + MAX_TOKENS // 2
            last = earliest + scores[earliest : first + MAX_TOKENS].argmax()
            ends_sentence[last] = True
            first = last + 1
