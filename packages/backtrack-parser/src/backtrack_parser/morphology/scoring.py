"""LEMMA, XPOS and FEATS, judged as the CoNLL 2018 scorer judges them on gold words."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from backtrack_parser.arrays import Flags
from backtrack_parser.morphology.model import Column, Morphology
from backtrack_parser.morphology.words import column_of
from backtrack_parser.sentence import Sentence

_MEASURES: dict[Column, str] = {"lemmas": "lemmas", "xpos": "xpos", "feats": "ufeats"}
_UNIVERSAL_FEATURES = frozenset(
    {"PronType", "NumType", "Poss", "Reflex", "Foreign", "Abbr", "Gender", "Animacy", "Number", "Case"}
    | {"Definite", "Degree", "VerbForm", "Mood", "Tense", "Aspect", "Voice", "Evident", "Polarity"}
    | {"Person", "Polite"}
)


def correct_morphology(
    morphology: Morphology | None, parsed: Sequence[Sentence], gold: Sequence[Sentence]
) -> dict[str, Flags]:
    """Say which words are right, for each column that was predicted and that the gold sentences have."""
    correct = {}
    for column in morphology.columns if morphology else ():
        answers = column_of(gold, column)
        if set(answers) != {"_"}:
            pairs = zip(column_of(parsed, column), answers, strict=True)
            correct[_MEASURES[column]] = np.array([_agree(column, ours, answer) for ours, answer in pairs])
    return correct


def score_morphology(
    morphology: Morphology | None, parsed: Sequence[Sentence], gold: Sequence[Sentence]
) -> dict[str, float]:
    """Return the percentages ``lemmas``, ``xpos`` and ``ufeats``, as far as `correct_morphology` has them."""
    correct = correct_morphology(morphology, parsed, gold)
    return {measure: 100 * float(right.mean()) for measure, right in correct.items()}


def _agree(column: Column, ours: str, answer: str) -> bool:
    if column == "feats":
        return _universal(ours) == _universal(answer)
    return ours == answer or (column == "lemmas" and answer == "_")


@lru_cache(maxsize=4096)
def _universal(feats: str) -> list[str]:
    return sorted(feature for feature in feats.split("|") if feature.partition("=")[0] in _UNIVERSAL_FEATURES)
