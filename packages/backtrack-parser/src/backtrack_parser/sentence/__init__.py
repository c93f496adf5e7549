"""A sentence and its analysis: as columns, as words in a tree, and in other formats."""

from backtrack_parser.sentence.analysis import MAX_WORDS, word_error
from backtrack_parser.sentence.origins import (
    DEPREL,
    FEATS,
    FORM,
    HEAD,
    ID,
    LEMMA,
    MISC,
    N_COLUMNS,
    NO_SPACE,
    UPOS,
    XPOS,
    Multiword,
    Placement,
    Source,
)
from backtrack_parser.sentence.sentence import Sentence
from backtrack_parser.sentence.words import Phrase, Word

__all__ = [
    "DEPREL",
    "FEATS",
    "FORM",
    "HEAD",
    "ID",
    "LEMMA",
    "MAX_WORDS",
    "MISC",
    "NO_SPACE",
    "N_COLUMNS",
    "UPOS",
    "XPOS",
    "Multiword",
    "Phrase",
    "Placement",
    "Sentence",
    "Source",
    "Word",
    "word_error",
]
