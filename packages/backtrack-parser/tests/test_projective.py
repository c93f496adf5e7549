from itertools import combinations

import numpy as np

from backtrack_parser import Sentence, evaluate, train
from backtrack_parser.decoding import ANALYSIS
from backtrack_parser.trees.constraints import Constraints
from backtrack_parser.trees.projective import lift, lower


def crosses(heads):
    arcs = [sorted(arc) for arc in enumerate(heads, 1)]
    return any(a < c < b < d or c < a < d < b for (a, b), (c, d) in combinations(arcs, 2))


def test_lifting_changes_exactly_the_trees_with_crossing_arcs(random_tree, is_tree):
    rng = np.random.default_rng(0)
    for length in rng.integers(1, 10, 300):
        heads = random_tree(rng, length, projective=False)
        lifted = lift(heads).tolist()
        assert is_tree(lifted)
        assert not crosses(lifted)
        assert (lifted != heads) == crosses(heads)


def test_lowering_keeps_a_tree_whatever_the_marks(random_tree, is_tree):
    rng, moved = np.random.default_rng(0), 0
    for length in rng.integers(1, 12, 300):
        words = np.zeros(length, ANALYSIS)
        words["head"] = heads = random_tree(rng, length)
        words["label"], words["lift"] = rng.integers(1, 3, length), rng.integers(0, 3, length)
        tables = Constraints().tables(["_"], ["root", "a", "b"])
        lower(words, np.array([0, length], np.int32), np.arange(3, dtype=np.int32), tables)
        assert is_tree(words["head"].tolist())
        moved += words["head"].tolist() != heads
    assert moved > 50


def test_a_crossing_arc_and_a_subtype_are_learned_and_produced(small):
    words, tags = (
        ["a", "hearing", "is", "scheduled", "on", "it", "today"],
        ["DET", "NOUN", "AUX", "VERB", "ADP", "PRON", "NOUN"],
    )
    labels = ["det", "nsubj:pass", "aux", "root", "case", "nmod", "obl:tmod"]
    sentence = Sentence(words, tags, [2, 4, 4, 0, 6, 2, 4], labels)
    assert crosses(sentence.heads)
    parser = train([sentence] * 600, settings=small())
    assert parser.parse([words]) == [sentence]
    assert evaluate(parser, [sentence])["las_with_subtypes"] == 100
