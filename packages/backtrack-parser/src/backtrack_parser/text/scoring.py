"""How well a segmenter finds the tokens, words and sentences of a treebank."""

from collections.abc import Hashable, Sequence, Set

import numpy as np

from backtrack_parser.sentence import Sentence
from backtrack_parser.text.characters import normalise
from backtrack_parser.text.gold import raw_text
from backtrack_parser.text.segmenter import Segmentation, Segmenter

_Span = tuple[int, int]


def score_segmenter(segmenter: Segmenter, sentences: Sequence[Sentence]) -> dict[str, float]:
    """Return the F1 of ``tokens``, ``words`` and ``sentences`` on the running text of annotated sentences.

    A word is right if its token lies in the right place and gives the right words.
    """
    text, gold = raw_text(sentences)
    found = segmenter.segment(text)
    return {
        "tokens": _f1(set(_token_spans(found)), set(_token_spans(gold))),
        "words": _f1(_words(found), _words(gold)),
        "sentences": _f1(_sentence_spans(found), _sentence_spans(gold)),
    }


def score_sentence_ends(found: Segmentation, gold: Segmentation) -> float:
    """Return the F1 of the places where sentences end."""
    return _f1(set(found.ends[found.ends_sentence].tolist()), set(gold.ends[gold.ends_sentence].tolist()))


def _f1(found: Set[Hashable], gold: Set[Hashable]) -> float:
    """Return F1 as a percentage."""
    return 200 * len(found & gold) / (len(found) + len(gold))


def _token_spans(segmentation: Segmentation) -> list[_Span]:
    return list(zip(segmentation.starts.tolist(), segmentation.ends.tolist(), strict=True))


def _words(segmentation: Segmentation) -> set[tuple[_Span, int, str]]:
    """Identify each word by its token and, within a multiword token, by its rank and its form."""
    words = set()
    for token, span in enumerate(_token_spans(segmentation)):
        for rank, word in enumerate(segmentation.expansions.get(token, [""])):
            words.add((span, rank, normalise(word)))
    return words


def _sentence_spans(segmentation: Segmentation) -> set[_Span]:
    begins_sentence = np.roll(segmentation.ends_sentence, 1)
    starts = segmentation.starts[begins_sentence].tolist()
    ends = segmentation.ends[segmentation.ends_sentence].tolist()
    return set(zip(starts, ends, strict=True))
