"""Where tokens and sentences end, and which tokens stand for several words."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from backtrack_parser.decoding.policy import Floats, Integers
from backtrack_parser.text import spans
from backtrack_parser.text.characters import CLASS_BITS, FLAG, PLAIN_SIGNS, SPACE, code_points, describe
from backtrack_parser.text.spans import BLOCK_BITS, TABLE_SIZE, Keys, attributes, feature_rows, templates
from rl_core.runtime.model_file import ModelFile

Flags = NDArray[np.bool_]
# Running text is cut, where that is likeliest, so that no sentence has more tokens.
MAX_TOKENS = 1000
# Each list only ever grows at its end: a feature's number is part of its hash.
TOKEN_END = templates(0, """
    gap0, gap0 form0, gap0 form1, gap0 form0 form1, gap0 shape0 shape1, gap0 form-1 form0,
    gap0 form1 form2, form-1 form0 form1, form0 form1 form2, gap0 chunk0, gap0 shape0 length1,
    gap0 length0 shape1, shape-1 shape0 shape1, shape0 shape1 shape2, gap0 gap1 shape1,
    gap-1 gap0 shape0, shape0 form1 length2, length-1 form0 shape1, suffix-1 form0 shape1,
    suffix0 form1 gap1, form1 gap1 first2, form0 form1 first2, form-1 form0 shape1, shape-1 form0 form1,
    shape0 form1 form2, form0 form1 shape2, chunk0 length0 length1, chunk0 chunk1 length1,
    gap0 form0 suffix1, form1 form2 form3, form-2 form-1 form0, length0 form1 first2
""")  # fmt: skip
SENTENCE_END = templates(1, """
    gap0, gap0 form0, gap0 form1, form0 first1 gap0, shape0 shape1, form1 shape1, form0 form1,
    form-1 form0, shape-1 form0 first1, length-1 form0 first1, form1 shape1 shape0, form1 first1 first2,
    form1 form2, shape0 shape1 shape2, shape-1 shape0 shape1, suffix0 first1, suffix1 shape1,
    form0 form1 first2, form-1 form0 first1, gap-1 form0 gap0, form1 gap0 gap1, first1 form2,
    shape-2 shape-1 form0, first1 first2 first3, form-1 first0 first1, prefix1 shape1,
    form-2 first0 first1, shape1 suffix2, shape1 form3, form0 shape1 length1
""")  # fmt: skip
EXPANDS = templates(2, """
    rule0, form0, rule0 shape0, rule0 form-1, rule0 suffix-1, rule0 shape-1, rule0 form1, rule0 suffix1,
    rule0 form-2, rule0 form-2 form-1, form-1, suffix-1, form-2, suffix-2, rule0 length-1 length-2,
    prefix-1, rule0 form-3, rule0 length0, rule0 suffix0, rule0 form2, rule0 first1
""")  # fmt: skip
_ADDRESS = re.compile(
    r"""(?<![\w.+-])(?:(?:[a-z]{3,8}://|www\.)(?:\([^\s()]*\)|[^\s<>"“”«»()\[\]])*(?:\([^\s()]*\)|[\w/=#])"""
    r"|[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+)",
    re.IGNORECASE,
)
_BLANK_LINE = re.compile(r"\n[^\S\n]*\n|\u2029")
_PLAIN = str.maketrans(PLAIN_SIGNS)


class Cut(NamedTuple):
    """A text's tokens, with those that end a sentence or a paragraph, and the words of those that expand."""

    starts: Keys
    ends: Keys
    forms: list[str]
    ends_sentence: Flags
    ends_paragraph: Flags
    expansions: dict[int, list[str]]


def plain(form: str) -> str:
    """Return a token as the rules of expansion know it."""
    return form.lower() if form.isascii() else unicodedata.normalize("NFC", form).translate(_PLAIN).lower()


@dataclass(frozen=True)
class Segmenter:
    """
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
    signs: str
    unspaced: tuple[int, ...]
    spaced: bool
    multiwords: dict[str, list[str]]
    endings: tuple[str, ...]
    threshold: float = 0.0

    @cached_property
    def _unspaced(self) -> Flags:
        return np.isin(np.arange(0x110000 >> BLOCK_BITS), self.unspaced)

    def atoms(self, characters: Integers) -> tuple[Keys, Keys]:
        starts, ends = np.empty((2, len(characters)), np.int64)
        count = spans.find_atoms(characters, self._unspaced, starts, ends)
        return starts[:count], ends[:count]

    def open_gaps(self, characters: Integers, starts: Keys, ends: Keys) -> Keys:
        """Return the atoms after which a token may or may not end."""
        firsts, kinds = characters[starts] >> CLASS_BITS, characters & ((1 << CLASS_BITS) - 1)
        is_known = (kinds[starts] < FLAG) | np.isin(firsts, code_points(self.signs))
        gaps = starts[1:] - ends[:-1]
        may_join = (gaps == 0) | (self.spaced & (gaps == 1) & (kinds[ends[:-1]] == SPACE))
        return np.flatnonzero(may_join & is_known[:-1] & is_known[1:])

    def rule_for(self, form: str) -> int:
        """Return a number for the way in which a token may expand, or 0 if it cannot."""
        known = plain(form)
        if known.endswith(self.endings):
            for number, ending in enumerate(self.endings, 2):
                if known.endswith(ending) and len(known) > len(ending):
                    return number
        return int(known in self.multiwords)

    def _scores(self, keys: Keys, positions: Keys, features: Integers) -> Floats:
        return self.weights.take(feature_rows(keys, positions, features)).sum(1)

    def cut(self, text: str, by_line: bool = False) -> Cut:
        """Segment a text. A blank line ends a sentence; with ``by_line``, every line and nothing else."""
        characters = describe(codes := code_points(text))
        starts, ends = self._tokens(text, characters)
        keys, forms = (
            attributes(characters, starts, ends),
            list(map(text.__getitem__, map(slice, starts.tolist(), ends.tolist()))),
        )
        ends_paragraph = _before(starts, [match.start() for match in _BLANK_LINE.finditer(text)])
        if by_line:
            ends_sentence = _before(starts, np.flatnonzero(codes == ord("\n")))
        else:
            scores = self._scores(keys, np.arange(len(starts)), SENTENCE_END)
            ends_sentence = _shortened(ends_paragraph | (scores > self.threshold), scores)
        ends_sentence[-1:] = True
        return Cut(starts, ends, forms, ends_sentence, ends_paragraph, self._expansions(keys, forms))

    def _tokens(self, text: str, characters: Integers) -> tuple[Keys, Keys]:
        starts, ends = self.atoms(characters)
        is_end, gaps = np.ones(len(starts), bool), self.open_gaps(characters, starts, ends)
        is_end[gaps] = self._scores(attributes(characters, starts, ends), gaps, TOKEN_END) >= 0
        for address in _ADDRESS.finditer(text) if any(sign in text for sign in ("://", "@", "www.")) else ():
            first, last = ends.searchsorted(address.start(), "right"), ends.searchsorted(address.end())
            is_end[first:last], is_end[[first - 1, last]] = False, True
        is_end[-1:] = True
        return starts[np.roll(is_end, 1)], ends[is_end]

    def candidates(self, keys: Keys, forms: list[str]) -> Keys:
        """Return the tokens that may expand, and write their rules among the attributes."""
        rules = {form: self.rule_for(form) for form in set(forms)}
        keys[:, spans.RULE] = np.fromiter(map(rules.__getitem__, forms), np.int64, len(forms))
        found = np.flatnonzero(keys[:, spans.RULE])
        # A token that is listed whole is its own rule.
        listed = found[keys[found, spans.RULE] == 1]
        keys[listed, spans.RULE] = keys[listed, spans.FORM]
        return found

    def _expansions(self, keys: Keys, forms: list[str]) -> dict[int, list[str]]:
        found = self.candidates(keys, forms)
        chosen = found[self._scores(keys, found, EXPANDS) > 0].tolist()
        words = {form: self._words_of(form) for form in {forms[token] for token in chosen}}
        return {token: words[forms[token]] for token in chosen}

    def _words_of(self, form: str) -> list[str]:
        known, written = plain(form), unicodedata.normalize("NFC", form)
        if (words := self.multiwords.get(known)) is None:
            ending = self.endings[self.rule_for(form) - 2]
            words = [known.removesuffix(ending), ending]
        if "".join(words) == known and len(known) == len(written):
            bounds = np.cumsum([0, *map(len, words)]).tolist()
            words = [written[bounds[number] : bounds[number + 1]] for number in range(len(words))]
        elif form[0].isupper():
            words = (
                [word.upper() for word in words] if form.isupper() else [words[0].capitalize(), *words[1:]]
            )
        return [word.strip() or "_" for word in words]

    def to_metadata(self) -> dict[str, Any]:
        return {
            name: getattr(self, name)
            for name in ("signs", "unspaced", "spaced", "multiwords", "endings", "threshold")
        }

    @classmethod
    def from_file(cls, file: ModelFile) -> "Segmenter":
        stored = file.metadata["segmenter"]
        multiwords, endings = dict(stored["multiwords"]), tuple(stored["endings"])
        words = [word for own in multiwords.values() for word in own]
        if not all(isinstance(text, str) and text and text == text.strip() for text in (*words, *endings)):
            raise ValueError("a multiword token's word is not text")
        if not all(isinstance(own, list) and len(own) > 1 for own in multiwords.values()):
            raise ValueError("a multiword token has under two words")
        weights = file.array("segmenter", np.float16, (TABLE_SIZE,)).astype(np.float32)
        return cls(
            weights,
            str(stored["signs"]),
            tuple(map(int, stored["unspaced"])),
            bool(stored["spaced"]),
            multiwords,
            endings,
            float(stored["threshold"]),
        )


def _before(starts: Keys, offsets: Any) -> Flags:
    """Mark the last token before each offset."""
    marked, tokens = np.zeros(len(starts), bool), starts.searchsorted(offsets) - 1
    marked[tokens[tokens >= 0]] = True
    return marked


def _shortened(ends_sentence: Flags, scores: Floats) -> Flags:
    bounds = np.r_[0, np.flatnonzero(ends_sentence) + 1, len(scores)]
    for number in np.flatnonzero(np.diff(bounds) > MAX_TOKENS):
        first, last = bounds[number : number + 2]
        while last - first > MAX_TOKENS:
            first += MAX_TOKENS // 2 + scores[first + MAX_TOKENS // 2 : first + MAX_TOKENS].argmax() + 1
            ends_sentence[first - 1] = True
    return ends_sentence
