"""The sentences to train on, and those that judge the training."""

import numpy as np

from backtrack_parser.io.annotations import Sentences, is_complete, read_annotated, read_partial
from backtrack_parser.sentence import Sentence
from rl_core.runtime.errors import InputError

_SENTENCES_PER_HELD_OUT = 20
_MAX_HELD_OUT = 500
# So few sentences say less about a model than its own training did.
_LEAST_HELD_OUT_IN_FINE_TUNING = 20


def read_splits(
    treebank: Sentences, dev: Sentences | None, trees: bool, fine_tuning: bool, encoding: str | None
) -> tuple[list[Sentence], list[Sentence]]:
    """Return the training sentences, which may be partly annotated, and the dev set, which may be empty."""
    sentences = read_partial(treebank, trees, encoding)
    if dev is not None:
        return sentences, read_annotated(dev, tags=True, trees=trees, encoding=encoding)
    if len(sentences) < 2 and not fine_tuning:
        raise InputError("training needs at least two sentences, or a dev set")
    # The same sentences are held out whatever the seed, so that dev scores can be compared.
    order = np.random.default_rng(0).permutation(len(sentences)).tolist()
    complete = [index for index in order if is_complete(sentences[index], trees)]
    n_held_out = min(_MAX_HELD_OUT, len(complete) // _SENTENCES_PER_HELD_OUT)
    if fine_tuning and n_held_out < _LEAST_HELD_OUT_IN_FINE_TUNING:
        return sentences, []
    held_out = complete[: max(n_held_out, len(complete) > 1)]
    kept = sorted(set(order).difference(held_out))
    return [sentences[index] for index in kept], [sentences[index] for index in held_out]
