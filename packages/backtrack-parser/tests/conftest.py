import runpy
from pathlib import Path

import numpy as np
import pytest

from backtrack_parser import Settings, load, train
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


@pytest.fixture(scope="session")
def breaches():
    """Counts second subjects, second objects, and the children of punctuation."""

    def count(sentence):
        relations = [label.partition(":")[0] for label in sentence.deprels if not label.endswith(":outer")]
        heads = [
            head
            for head, label in zip(sentence.heads, sentence.deprels, strict=True)
            if not label.endswith(":outer")
        ]
        roles = [{"csubj": "nsubj"}.get(relation, relation) for relation in relations]
        arguments = [arc for arc in zip(heads, roles, strict=True) if arc[1] in ("nsubj", "obj")]
        repeated = len(arguments) - len(set(arguments))
        if set(sentence.upos) == {"PUNCT"}:
            return repeated
        is_sign = [
            tag == "PUNCT" or label == "punct"
            for tag, label in zip(sentence.upos, sentence.deprels, strict=True)
        ]
        return repeated + sum(is_sign[head - 1] for head in sentence.heads if head)

    return count


@pytest.fixture(scope="session")
def english():
    return load("en")


@pytest.fixture(scope="session")
def french():
    return load("fr")
