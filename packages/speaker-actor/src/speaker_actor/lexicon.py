"""A first guess at which word names which thing, from how often they occur together."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from speaker_actor.observation import HERE, TOUCHING, VISIBLE

# In nats: the log-likelihood ratio of a link against chance.
_MIN_SURPRISE = 5.0
_PRIOR_ABSENCES = 2.0


def salient_things(relations: NDArray[np.float32]) -> NDArray[np.bool_]:
    """Return the things that a route meets or ends up facing, from its relations ``[poses, things, R]``."""
    return relations[:, :, [HERE, TOUCHING]].any((0, 2)) | (relations[-1, :, VISIBLE] > 0)


def link_strengths(
    sentences: Sequence[Sequence[int]],
    salient: NDArray[np.bool_],
    maps: Sequence[str],
    n_words: int,
) -> NDArray[np.float64]:
    """Return ``[words, things]``: near 1 if the thing is there whenever the word is, 0 at chance.

    A word is linked to one thing at most, the one whose presence it explains best: things that stand
    together would all be linked otherwise. The strength is 1 − absences / absences expected on the
    same maps, shrunk so that a rare word's coincidences count for little.

    Args:
        salient: From ``salient_things``, one row for each sentence.
        maps: The name of each sentence's map.
    """
    names = np.array(maps)
    usual = {name: salient[names == name].mean(0) for name in set(maps)}
    present, expected = np.zeros((2, n_words, salient.shape[1]))
    counts = np.zeros((n_words, 1))
    for words, row, name in zip(sentences, salient, maps, strict=True):
        distinct = list(set(words))
        present[distinct] += row
        expected[distinct] += usual[name]
        counts[distinct] += 1
    absent, expected_absent = counts - present, counts - expected
    surprise = _count_log_ratio(present, expected) + _count_log_ratio(absent, expected_absent)
    surprise[present <= expected] = 0
    is_best = (surprise == surprise.max(1, keepdims=True, initial=0)) & (surprise > _MIN_SURPRISE)
    return is_best * (1 - (absent + _PRIOR_ABSENCES) / (expected_absent + _PRIOR_ABSENCES))


def _count_log_ratio(observed: NDArray[np.float64], expected: NDArray[np.float64]) -> NDArray[np.float64]:
    return observed * np.log((observed + 1e-9) / (expected + 1e-9))
