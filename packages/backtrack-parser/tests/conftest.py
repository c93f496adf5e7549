import runpy
from pathlib import Path

import numpy as np
import pytest

from backtrack_parser import Settings, train
from backtrack_parser.trees.projective import lift

generate = runpy.run_path(str(Path(__file__).with_name("grammar.py")))["generate"]


@pytest.fixture(scope="session")
def small():
    """Settings that learn the generated language in a second."""
    return lambda **changes: Settings(
        **{"epochs": 8, "hidden": 32, "embedding": 16, "lookahead": 0} | changes
    )


@pytest.fixture(scope="session")
def treebank():
    return generate(700, seed=1)


@pytest.fixture(scope="session")
def unseen():
    return generate(200, seed=2)


@pytest.fixture(scope="session")
def parser(treebank, small):
    return train(treebank, settings=small())


@pytest.fixture(scope="session")
def incremental(treebank, small):
    """A model of reading: it sees no word ahead, and may go back at any word."""
    return train(treebank, settings=small(back_to="least-certain"))


@pytest.fixture(scope="session")
def random_tree():
    def make(rng, length, projective=True):
        order, heads = rng.permutation(length), np.zeros(length, int)
        for rank in range(1, length):
            heads[order[rank]] = order[rng.integers(rank)] + 1
        return lift(heads).tolist() if projective else heads.tolist()

    return make


@pytest.fixture(scope="session")
def is_tree():
    def check(heads):
        reached = {0}
        for _ in heads:
            reached |= {word for word, head in enumerate(heads, 1) if head in reached}
        return heads.count(0) == 1 and len(reached) == len(heads) + 1

    return check
