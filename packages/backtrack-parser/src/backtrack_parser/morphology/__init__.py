"""LEMMA, XPOS and FEATS, which are predicted after the tags and the tree. Nothing here imports torch."""

from backtrack_parser.morphology.learning import learn_morphology
from backtrack_parser.morphology.model import Morphology

__all__ = ["Morphology", "learn_morphology"]
