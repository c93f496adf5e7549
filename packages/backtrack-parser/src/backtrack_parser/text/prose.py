"""What unlabelled prose teaches: abbreviations, the likely tags of new words, and how quotations go on."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from backtrack_parser.arrays import Doubles, Hashes, Indices
from backtrack_parser.text.characters import COMMA, describe
from backtrack_parser.text.classifier import Examples, feature_rows, yes_or_no
from backtrack_parser.text.lexicon import Lexicon
from backtrack_parser.text.segmenter import Segmenter
from backtrack_parser.text.sentence_ends import (
    SENTENCE_END,
    end_examples,
    has_final_sign,
    replay_sentence_ends,
)
from backtrack_parser.text.spans import (
    FINAL,
    KIND,
    NUMBER,
    SMALL,
    SPELLING,
    SUFFIX,
    TAG,
    find_atoms,
)

# Only this much of the prose is read, in even steps through it.
MAX_CHARACTERS = 30_000_000
# Anything longer is a file without blank lines, whose paragraphs are its lines.
_MAX_PARAGRAPH = 20_000
_PARAGRAPHS_AT_ONCE = 2000

_WORD_AND_STOP = re.compile(r"(?<![\w.'’-])((?:[^\W\d_]{1,3}\.-?)*[^\W\d_]+)(\.(?!\.))?(?![\w'’-])")
# An abbreviation is short, is met often enough, nearly always has its stop, and seldom ends a paragraph.
_MAX_LETTERS = 6
_MIN_STOPS = 5
_MIN_STOP_SHARE = 0.9
_MAX_FINAL_SHARE = 0.1

_HYPHENATED = re.compile(r"(?<!\w)(\w+)-([^\W\d_]{1,5})(?![\w-])")
_MIN_HOSTS = 20

_MIN_OCCURRENCES = 3
_MAX_OCCURRENCES = 12

_QUOTATION_END = re.compile(r"""(?<=\w)[,.](?=["'”’»] \w)""")
_MAX_QUOTING_PARAGRAPHS = 6000
_PUNCTUATED_CHARACTERS = 1_000_000


def sample_paragraphs(paragraphs: Sequence[str], n_characters: int = MAX_CHARACTERS) -> Sequence[str]:
    """Return paragraphs, in even steps, that have about this many characters at most."""
    pieces = []
    for paragraph in filter(None, map(str.strip, paragraphs)):
        pieces += paragraph.splitlines() if len(paragraph) > _MAX_PARAGRAPH else [paragraph]
    return pieces[:: sum(map(len, pieces)) // n_characters + 1]


def find_clitics(paragraphs: Sequence[str]) -> list[str]:
    """Return the short words that a hyphen joins to a great many others."""
    chunks = {
        chunk for paragraph in paragraphs if "-" in paragraph for chunk in paragraph.split() if "-" in chunk
    }
    pairs = {pair for chunk in chunks for pair in _HYPHENATED.findall(chunk.lower())}
    n_hosts = Counter(word for _, word in pairs)
    return sorted(word for word, count in n_hosts.items() if count >= _MIN_HOSTS)


def find_abbreviations(paragraphs: Sequence[str]) -> list[str]:
    """Return the words that are bound to a full stop, after Kiss and Strunk's Punkt (2006)."""
    chunks: Counter[str] = Counter()
    for paragraph in paragraphs:
        chunks.update(paragraph.split())
    last_chunks = Counter(paragraph.rsplit(None, 1)[-1] for paragraph in paragraphs if paragraph.strip())
    with_stop: Counter[str] = Counter()
    without_stop: Counter[str] = Counter()
    final: Counter[str] = Counter()
    for chunk, count in chunks.items():
        for word, stop in _WORD_AND_STOP.findall(chunk):
            if stop:
                with_stop[word] += count
                final[word] += last_chunks[chunk]
            else:
                without_stop[word.lower()] += count
    return [
        word + "."
        for word, count in with_stop.items()
        # One letter is an initial in some places and a word in others, so the classifiers judge it.
        if 1 < len(word.replace(".", "")) <= _MAX_LETTERS
        and count >= max(_MIN_STOPS, _MIN_STOP_SHARE * (count + without_stop[word.lower()]))
        and final[word] <= _MAX_FINAL_SHARE * count
    ]


def guess_tags(paragraphs: Sequence[str], segmenter: Segmenter) -> Lexicon:
    """Return the frequent words of the prose that the segmenter's lexicon lacks, each with its likeliest tag.

    The words that it has show which tags go with which neighbours and endings. By naive Bayes, each
    occurrence of a new word then votes for its tag.
    """
    keys, tags, *cues = np.concatenate(list(_words_and_cues(paragraphs, segmenter)), axis=1)
    _, words, counts = np.unique(keys, return_inverse=True, return_counts=True)
    # A few occurrences of each word suffice, and so rare words, which new ones resemble, count for more.
    is_kept = np.random.default_rng(0).random(len(keys)) * counts[words] < _MAX_OCCURRENCES
    known = np.flatnonzero(is_kept & (tags != 0))
    new = np.flatnonzero(is_kept & (tags == 0) & (counts[words] >= _MIN_OCCURRENCES))
    if not (len(known) and len(new)):
        return Lexicon()
    tag_numbers, known_tags = np.unique(tags[known], return_inverse=True)
    prior = np.bincount(known_tags) / len(known)
    votes = np.tile(prior, (len(new), 1))
    for cue in cues:
        votes *= _tags_given_cue(cue[known], known_tags, cue[new], prior) / prior
    new_keys, new_words = np.unique(keys[new], return_inverse=True)
    totals = np.zeros((len(new_keys), len(prior)))
    np.add.at(totals, new_words, votes / votes.sum(1, keepdims=True))
    return Lexicon(
        new_keys, tag_numbers[totals.argmax(1)].astype(np.int32), np.zeros(len(new_keys), np.int32)
    )


def _words_and_cues(paragraphs: Sequence[str], segmenter: Segmenter) -> Iterator[Hashes]:
    """Yield ``[5, words]``: each word's key and tag, its neighbours' keys, and its ending and case."""
    for first in range(0, len(paragraphs), _PARAGRAPHS_AT_ONCE):
        characters = describe("\n\n".join(paragraphs[first : first + _PARAGRAPHS_AT_ONCE]))
        atoms = segmenter.attributes_of(characters, *find_atoms(characters, segmenter.is_unspaced))
        keys = atoms[:, SPELLING]
        columns = [
            keys,
            atoms[:, TAG],
            np.roll(keys, 1),
            np.roll(keys, -1),
            atoms[:, SUFFIX] ^ atoms[:, KIND] << 58,
        ]
        yield np.stack(columns)[:, (atoms[:, KIND] >= SMALL) & (atoms[:, KIND] != NUMBER)]


def _tags_given_cue(cues: Hashes, tags: Indices, asked: Hashes, prior: Doubles) -> Doubles:
    """Return the probability of each tag beside each of the ``asked`` cues, smoothed towards ``prior``."""
    values, rows = np.unique(np.append(cues, asked), return_inverse=True)
    counts = np.tile(prior, (len(values), 1))
    np.add.at(counts, (rows[: len(cues)], tags), 1)
    return (counts / counts.sum(1, keepdims=True))[rows[len(cues) :]]


def sentence_examples(
    paragraphs: Sequence[str], segmenter: Segmenter, random: np.random.Generator
) -> list[Examples]:
    """Return examples of where sentences end, whose answers the prose's own punctuation gives."""
    return [_punctuated_examples(paragraphs, segmenter), _quotation_examples(paragraphs, segmenter, random)]


def _punctuated_examples(paragraphs: Sequence[str], segmenter: Segmenter) -> Examples:
    """In edited prose, a sentence goes on until a sign ends it. A treebank's headings suggest otherwise."""
    text = "\n\n".join(sample_paragraphs(paragraphs, _PUNCTUATED_CHARACTERS))
    tokens = segmenter.segment(text)
    attributes = segmenter.attributes_of(describe(text), tokens.starts, tokens.ends)
    ends_sentence = tokens.ends_paragraph | (tokens.ends_sentence & has_final_sign(attributes))
    # Whether a capital after a colon or a semicolon begins a sentence is for the treebank to say.
    kinds = attributes[:, KIND]
    is_convention = (kinds == COMMA) & (attributes[:, FINAL] != ord(",")) & (np.roll(kinds, -1) > SMALL)
    return end_examples(attributes, ends_sentence, tokens.ends_paragraph | is_convention, segmenter.needs_cue)


def _quotation_examples(
    paragraphs: Iterable[str], segmenter: Segmenter, random: np.random.Generator
) -> Examples:
    """Return examples of whether a sentence ends with a quoted question, or goes on to say who asked.

    A quotation that ends in a comma goes on, and one that ends in a full stop does not. With "?" or "!" in
    place of that sign, the words that follow are all that tells which it was.
    """
    quoting = [paragraph for paragraph in paragraphs if _QUOTATION_END.search(paragraph)]
    text = "\n\n".join(quoting[:: len(quoting) // _MAX_QUOTING_PARAGRAPHS + 1])
    tokens = segmenter.segment(text)
    signs = np.array([match.start() for match in _QUOTATION_END.finditer(text)], np.int64)
    signs = signs[np.isin(signs, tokens.starts) & np.isin(signs + 1, tokens.starts)]
    quotes = tokens.starts.searchsorted(signs + 1)
    ends_sentence = tokens.ends_sentence.copy()
    ends_sentence[quotes] = [text[sign] == "." for sign in signs.tolist()]

    characters = describe(text)
    characters[signs] = random.choice(describe("?!"), len(signs))
    attributes = segmenter.attributes_of(characters, tokens.starts, tokens.ends)
    replay_sentence_ends(attributes, ends_sentence)
    return yes_or_no(feature_rows(attributes, quotes, SENTENCE_END), ends_sentence[quotes])
