"""Tokens that stand for several words: the ways in which each can be read, and the choice among them."""

import unicodedata
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from functools import cached_property, lru_cache
from itertools import accumulate, compress, pairwise
from typing import NamedTuple

import numpy as np

from backtrack_parser.arrays import Floats, Hashes, Indices, Integers
from backtrack_parser.text.characters import normalise
from backtrack_parser.text.classifier import (
    NO_ROW,
    Examples,
    feature_rows,
    in_first_part,
    parse_templates,
    score_rows,
)
from backtrack_parser.text.lexicon import Lexicon
from backtrack_parser.text.spans import FORM, N_SHARED, word_attributes

# A reading has the attributes of its stem, and these.
_COLUMNS = (
    "rule",  # The suffix; or the stem's form, if that is a listed multiword token.
    "before",  # The prefix.
    "nearest",  # The last of the prefix's words.
    "listed",  # Whether the treebank read this very token in this way.
    "head",  # The stem's first two characters.
    "tail",  # Its last two.
)
_RULE = N_SHARED
# A list of templates only grows at its end, as a feature's number is in its hash.
_READING = parse_templates(2, _COLUMNS, """
    rule, form0, rule shape0, rule form-1, rule suffix-1, rule shape-1, rule form1, rule suffix1,
    rule form-2, rule form-2 form-1, form-1, suffix-1, form-2, suffix-2, rule length-1 length-2,
    prefix-1, rule form-3, rule length0, rule suffix0, rule form2, rule first1
""", """
    before rule, listed count0, listed before rule, count length, spelling, before rule spelling,
    before rule count count0, nearest rule tag, before rule tag0, nearest rule length count, head, prefix,
    initial length, head length, initial final length, initial tail length, nearest initial, nearest head,
    nearest rule tail, nearest rule final, rule suffix, nearest kind, before rule tag-1, before rule tag1,
    before rule tag-2 tag-1, before rule tag-1 tag1, before rule tag-1 final-1, before form-1,
    nearest initial1, nearest initial-1, nearest final-1, nearest tag tag-1, nearest form1,
    before rule kind-1, listed tag-1, listed tag-2 tag-1, listed tag-3 tag-2 tag-1, listed form-2 tag-1,
    listed tag-2 suffix-1, listed spelling-1
""")  # fmt: skip
_NO_RULE, _LISTED, _FIRST_SUFFIX = range(3)
# An affix is tried on new tokens if this many known ones expand by it, and this share of those that have it.
_MIN_STEMS = 3
_MIN_SHARE = 0.1
_MAX_REMEMBERED = 200_000


class Affix(NamedTuple):
    """Letters at one end of a token that stand for words.

    Attributes:
        restored: What a stem gets back when a suffix is taken off it.
    """

    written: str
    words: tuple[str, ...]
    restored: str = ""


_NO_AFFIX = Affix("", ())


class _Reading(NamedTuple):
    words: tuple[str, ...]
    stem: str
    own_attributes: tuple[int, ...]


class _Options(NamedTuple):
    """The readings of those ``tokens`` that have several, ``sizes`` for each, and their features."""

    tokens: Indices
    sizes: Indices
    readings: list[_Reading]
    rows: Integers


@dataclass(frozen=True)
class Multiwords:
    """The ways in which a token may stand for several words. All forms here are normalised.

    Attributes:
        listed: The words of each multiword token that the treebank has.
        prefixes: Words that may be written at the start of any other.
        suffixes: The same for its end.
    """

    listed: Mapping[str, Sequence[str]] = field(default_factory=dict)
    prefixes: tuple[Affix, ...] = ()
    suffixes: tuple[Affix, ...] = ()

    def expand(
        self, forms: list[str], attributes: Hashes, lexicon: Lexicon, weights: Floats
    ) -> dict[int, list[str]]:
        """Return the words of each token that stands for several, by the token's index."""
        options = self._options(forms, attributes, lexicon)
        scores = score_rows(options.rows, weights)
        firsts = options.sizes.cumsum() - options.sizes
        best = np.lexsort((-scores, options.tokens.repeat(options.sizes)))[firsts]
        expands = best != firsts
        chosen = zip(options.tokens[expands].tolist(), best[expands].tolist(), strict=True)
        return {token: _as_written(forms[token], options.readings[option].words) for token, option in chosen}

    def examples(
        self, forms: list[str], attributes: Hashes, lexicon: Lexicon, gold: Mapping[int, Sequence[str]]
    ) -> Examples:
        """Return the choices among readings. Where none is right, the target is the nearest."""
        options = self._options(forms, attributes, lexicon)
        targets = np.zeros(len(options.readings), bool)
        bounds = pairwise(accumulate(options.sizes.tolist(), initial=0))
        for token, (first, end) in zip(options.tokens.tolist(), bounds, strict=True):
            right = {normalise(word) for word in gold.get(token, [forms[token]])}
            readings = options.readings[first:end]
            overlaps = [
                len(right.intersection(words)) / (len(right) + len(words)) for words, _, _ in readings
            ]
            targets[first + overlaps.index(max(overlaps))] = True
        return Examples(options.rows, targets, options.sizes)

    def _options(self, forms: list[str], attributes: Hashes, lexicon: Lexicon) -> _Options:
        of_tokens = list(map(self._remembered.__getitem__, forms))
        tokens = np.fromiter(compress(range(len(forms)), of_tokens), np.int64)
        groups = list(filter(None, of_tokens))
        sizes = np.fromiter(map(len, groups), np.int64)
        readings = [reading for group in groups for reading in group]
        own = np.array([reading.own_attributes for reading in readings], np.int64).reshape(-1, len(_COLUMNS))
        stems = lexicon.annotate(word_attributes([reading.stem for reading in readings]))
        stems[:, N_SHARED : N_SHARED + len(_COLUMNS)] = own
        stems[:, _RULE] = np.where(stems[:, _RULE] == _LISTED, stems[:, FORM], stems[:, _RULE])
        rows = feature_rows(attributes, tokens.repeat(sizes), _READING, stems)
        # The features of the table's first part say how much likelier a token is to expand than not.
        rows[np.ix_(sizes.cumsum() - sizes, in_first_part(_READING))] = NO_ROW
        return _Options(tokens, sizes, readings, rows)

    @cached_property
    def _remembered(self) -> "_Remembered":
        return _Remembered(self.listed, self.prefixes, self.suffixes)


class _Remembered(dict[str, tuple[_Reading, ...]]):
    """Each form's readings, of which the first leaves it whole; or none, if it has only that one."""

    def __init__(
        self, listed: Mapping[str, Sequence[str]], prefixes: Sequence[Affix], suffixes: Sequence[Affix]
    ) -> None:
        self._listed = listed
        self._prefixes = prefixes
        self._suffixes = suffixes
        self._beginnings = tuple(prefix.written for prefix in prefixes)
        self._endings = tuple(suffix.written for suffix in suffixes)

    def __missing__(self, form: str) -> tuple[_Reading, ...]:
        normal = normalise(form)
        readings: dict[tuple[str, ...], _Reading] = {}
        if normal in self._listed or normal.startswith(self._beginnings) or normal.endswith(self._endings):
            for reading in self._readings(normal):
                readings.setdefault(reading.words, reading)
        if len(self) > _MAX_REMEMBERED:
            self.clear()
        self[form] = found = tuple(readings.values()) if len(readings) > 1 else ()
        return found

    def _readings(self, form: str) -> Iterator[_Reading]:
        listed = tuple(self._listed.get(form, ()))
        for prefix in (_NO_AFFIX, *self._prefixes):
            if not form.startswith(prefix.written) or form == prefix.written:
                continue
            before = _number(" ".join(prefix.words))
            nearest = _number("".join(prefix.words[-1:]))
            for rest, stem, rule in self._endings_of(form.removeprefix(prefix.written)):
                words = prefix.words + rest
                own = (rule, before, nearest, words == listed, _number(stem[:2]), _number(stem[-2:]))
                yield _Reading(words, stem, own)

    def _endings_of(self, form: str) -> Iterator[tuple[tuple[str, ...], str, int]]:
        """Yield the words, the stem and the rule of each reading that takes off no prefix."""
        yield (form,), form, _NO_RULE
        if form[1:].endswith(self._endings):
            longest = max(filter(form[1:].endswith, self._endings), key=len)
            for rule, suffix in enumerate(self._suffixes, _FIRST_SUFFIX):
                if suffix.written == longest:
                    stem = form.removesuffix(longest) + suffix.restored
                    yield (stem, *suffix.words), stem, rule
        if form in self._listed:
            yield tuple(self._listed[form]), form, _LISTED


def _number(text: str) -> int:
    return zlib.crc32(text.encode(errors="surrogatepass"))


@lru_cache(maxsize=4096)
def _as_written(form: str, words: Sequence[str]) -> list[str]:
    """Return the words that a token stands for, written in its own way as far as can be."""
    written = unicodedata.normalize("NFC", form)
    normal = normalise(form)
    if "".join(words) == normal and len(normal) == len(written):
        bounds = accumulate(map(len, words), initial=0)
        words = [written[start:end] for start, end in pairwise(bounds)]
    elif form[0].isupper() and form.isupper():
        words = [word.upper() for word in words]
    elif form[0].isupper():
        words = [words[0].capitalize(), *words[1:]]
    return [word.strip() or "_" for word in words]


def find_affixes(listed: Mapping[str, Sequence[str]], forms: set[str]) -> tuple[list[Affix], list[Affix]]:
    """Return the prefixes and the suffixes by which many of the ``listed`` tokens expand.

    Args:
        forms: All the distinct tokens of the treebank, normalised.
    """
    prefixes: Counter[Affix] = Counter()
    suffixes: Counter[Affix] = Counter()
    for form, words in listed.items():
        prefix, suffix = _affixes_of(form, words)
        prefixes[prefix] += 1
        suffixes[suffix] += 1
    return _productive(prefixes, forms, at_end=False), _productive(suffixes, forms, at_end=True)


def _affixes_of(form: str, words: Sequence[str]) -> tuple[Affix, Affix]:
    """Return what surrounds the stem, which is the word that shares the longest run with the token."""
    runs = [SequenceMatcher(None, form, word).find_longest_match() for word in words]
    stem = max(range(len(words)), key=lambda index: runs[index].size)
    start, start_in_stem, size = runs[stem]
    if start_in_stem:
        return _NO_AFFIX, _NO_AFFIX
    prefix = Affix(form[:start], tuple(words[:stem]))
    return prefix, Affix(form[start + size :], tuple(words[stem + 1 :]), words[stem][size:])


def _productive(n_stems: Counter[Affix], forms: set[str], at_end: bool) -> list[Affix]:
    has = str.endswith if at_end else str.startswith
    outermost = -1 if at_end else 0
    productive = []
    for affix, count in n_stems.most_common():
        if count < _MIN_STEMS or not (affix.written.strip() and affix.words):
            continue
        # Affixes stack, and a longer one that holds this one also counts for its share.
        holders = (other for other in n_stems if other.words and has(other.written, affix.written))
        n_expanding = sum(
            n_stems[other] for other in holders if other.words[outermost] == affix.words[outermost]
        )
        if n_expanding >= _MIN_SHARE * sum(has(form, affix.written) for form in forms):
            productive.append(affix)
    return productive
