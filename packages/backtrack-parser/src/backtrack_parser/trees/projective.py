"""Pseudo-projective parsing (Nivre and Nilsson, 2005).

Before training, a word whose arc crosses another is lifted to its grandparent, and marked with the
relation of its real head. After parsing, a marked word is lowered onto the nearest word with that relation.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from backtrack_parser.kernel import kernel

# Bounds the search for a real head, which keeps lowering linear in the length of the sentence.
_FARTHEST = 100


def lift(heads: Sequence[int]) -> NDArray[np.int32]:
    """Return the heads of a tree made projective, by lifting the shortest offending arc each time."""
    lifted = np.array([0, *heads], np.int32)
    _lift(lifted, np.zeros(len(lifted), np.bool_))
    return lifted[1:]


@kernel
def _lift(heads: NDArray[np.int32], inside: NDArray[np.bool_]) -> None:
    while True:
        shortest, chosen = len(heads), 0
        for word in range(1, len(heads)):
            span = abs(heads[word] - word)
            if heads[word] and span < shortest and _spans_a_stranger(heads, word, inside):
                shortest, chosen = span, word
        if not chosen:
            return
        heads[chosen] = heads[heads[chosen]]


@kernel
def _spans_a_stranger(heads: NDArray[np.int32], word: int, inside: NDArray[np.bool_]) -> bool:
    """Say whether a word under this word's arc does not descend from its head."""
    head = heads[word]
    low, high = min(word, head), max(word, head)
    for between in range(low + 1, high):
        inside[between] = False
    for between in range(low + 1, high):
        ancestor = heads[between]
        while ancestor and ancestor != head and not (low < ancestor < high and inside[ancestor]):
            ancestor = heads[ancestor]
        if not ancestor:
            return True
        inside[between] = True
    return False


@kernel
def lower(analysis: NDArray[Any], bounds: NDArray[np.int32], lift_of_label: NDArray[np.int32]) -> None:
    """Lower each marked word, in place, onto the shallowest fitting descendant of its head.

    Of equally deep ones the nearest wins. The word's own subtree is left out, so a tree stays a tree.
    """
    for sentence in range(len(bounds) - 1):
        words = analysis[bounds[sentence] : bounds[sentence + 1]]
        for index in range(1, len(words) + 1):
            word = words[index - 1]
            if not word.lift:
                continue
            best, best_rank = word.head, np.inf
            for candidate in range(max(1, index - _FARTHEST), min(len(words), index + _FARTHEST) + 1):
                if lift_of_label[words[candidate - 1].label] != word.lift:
                    continue
                ancestor, depth = candidate, 0
                while ancestor and ancestor != word.head and ancestor != index and depth < _FARTHEST:
                    ancestor, depth = words[ancestor - 1].head, depth + 1
                rank = depth * len(words) + abs(candidate - index)
                if ancestor == word.head and depth and rank < best_rank:
                    best, best_rank = candidate, rank
            word.head = best
