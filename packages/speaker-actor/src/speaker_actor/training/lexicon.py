"""Learning which word names which thing, from the routes that sentences describe.

People name the things that play certain parts in a route: the object where it ends, the floor that it
sets off on. So a word names a thing if that thing is far more *salient* when the word is said than it
usually is, all the more if it stands between the same words as other names. The links, and what makes a
thing salient, are fitted in turn.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rl_core.nn.logistic import fit_logistic, sigmoid
from speaker_actor.worlds.grid_view import FACED_AT_THE_END, PASSED, TOUCHED, WALKED_ON

Array = NDArray[Any]
_ROUNDS, _NEWTON_STEPS = 4, 7
# The share of a name's uses that the route does not explain.
_STRAY = 0.05
# In nats, how much better than chance a thing must explain a word's routes: in all, and for each use.
_LEAST_GAIN, _GAIN_PER_USE = 4.0, 0.28
# The same for a second thing of the same kind, which takes this share of the word's uses.
_LEAST_SECOND_GAIN, _SECOND_PER_USE, _SECOND_SHARE = 4.0, 0.1, 0.35
# The weight of keeping a name's company, in all and for each use, and its smoothing in uses.
_COMPANY_WEIGHT, _COMPANY_PER_USE, _COMPANY_PRIOR = 2.2, 0.12, 5.0


def learn_links(sentences: Sequence[Sequence[int]], roles: Array, kinds: Array, n_words: int) -> Array:
    """Return ``[words, things]``: the share of a word's uses that name each thing.

    Args:
        roles: Each thing's part in each sentence's route, ``[sentences, things, ROLE_SIZE]``.
        kinds: ``[things, kinds]``, one-hot.
    """
    if not len(kinds):
        return np.zeros((n_words, 0), np.float32)
    rows, words = np.array([(row, word) for row, said in enumerate(sentences) for word in set(said)]).T
    salience = 0.02 + roles[..., [PASSED, TOUCHED, FACED_AT_THE_END]].max(-1)
    seen = roles.any(-1, keepdims=True)
    moves = np.broadcast_to(roles[..., [WALKED_ON]].max(1, keepdims=True), seen.shape)
    features = np.concatenate([roles, seen, ~seen, moves], -1)
    company = np.zeros((n_words, kinds.shape[1]))
    for _ in range(_ROUNDS - 1):
        links = _best_links(salience, kinds, rows, words, company)
        company, explained = _company(sentences, links @ kinds), links[words] * _over_usual(salience)[rows]
        mentions = np.zeros_like(salience)
        np.maximum.at(mentions, rows, explained / (explained.sum(1, keepdims=True) + _STRAY))
        for members in kinds.T > 0:
            if (named := members & mentions.any(0)).any():
                inputs, prior = features[:, named], np.zeros(features.shape[-1], np.float32)
                weights = fit_logistic(
                    inputs.reshape(-1, len(prior)), mentions[:, named].ravel(), prior, _NEWTON_STEPS
                )
                salience[:, members] = sigmoid(features[:, members] @ weights)
    return _best_links(salience, kinds, rows, words, company)


def _over_usual(salience: Array) -> Array:
    return salience / salience.mean(0).clip(min=1e-6)


def _best_links(salience: Array, kinds: Array, rows: Array, words: Array, company: Array) -> Array:
    """Link each word to the one or two things that explain its uses, ``rows`` and ``words``, if any do."""
    n_words = len(company)

    def fit(ratios: Array) -> Array:
        """Return each word's log-likelihood ratio, ``[words, causes]``, from each use's ratio."""
        terms = np.log(_STRAY + (1 - _STRAY) * ratios)
        return np.stack([np.bincount(words, column, n_words) for column in terms.T], 1)

    uses, ratios = np.bincount(words, minlength=n_words), _over_usual(salience)[rows]
    # A word such as "to" goes with any object, and "along" with any floor, without naming one.
    chance = fit(_over_usual(salience @ kinds)[rows]).max(1).clip(min=0)
    alone, bonus = fit(ratios), company @ kinds.T * (_COMPANY_WEIGHT + _COMPANY_PER_USE * uses)[:, None]
    first = (alone + bonus).argmax(1)
    best, bonus = (scores[np.arange(n_words), first] for scores in (alone, bonus))
    firsts = np.take_along_axis(ratios, first[words, None], 1)
    paired = np.where(kinds[first] @ kinds.T, fit(firsts + _SECOND_SHARE * (ratios - firsts)), -np.inf)
    has_second = paired.max(1) - best > _LEAST_SECOND_GAIN + _SECOND_PER_USE * uses
    gain = np.where(has_second, paired.max(1) - _LEAST_SECOND_GAIN, best) - chance
    gain = np.where(gain > 0, gain + bonus, 0)
    is_name, links = gain > _LEAST_GAIN + _GAIN_PER_USE * uses, np.zeros(alone.shape, np.float32)
    links[np.arange(n_words), paired.argmax(1)] = is_name * has_second * _SECOND_SHARE
    links[np.arange(n_words), first] = is_name - links.sum(1)
    return links


def _company(sentences: Sequence[Sequence[int]], kinds_named: Array) -> Array:
    """Return ``[words, kinds]``: how far a word stands between the same words as each kind's names."""
    n_words = len(kinds_named)
    classes = np.c_[kinds_named, 1 - kinds_named.sum(1)].clip(min=0)
    before, words, after = np.array(
        [use for said in sentences for use in zip([n_words, *said], said, [*said[1:], n_words], strict=False)]
    ).T
    usual = (classes[words].sum(0) + 1) / len(words)
    evidence = np.zeros((len(words), classes.shape[1]))
    for neighbours in (before, after):
        counts = np.stack([np.bincount(neighbours, column, n_words + 1) for column in classes[words].T], 1)
        _, pair, repeats = np.unique(neighbours * n_words + words, return_inverse=True, return_counts=True)
        others = (counts[neighbours] - repeats[pair, None] * classes[words]).clip(
            min=0
        ) + _COMPANY_PRIOR * usual
        evidence += np.log(others / others.sum(1, keepdims=True) / usual)
    odds = (evidence[:, :-1] - evidence[:, -1:]).clip(-3, 3)
    return np.stack([np.bincount(words, column, n_words) for column in odds.T], 1) / (
        np.bincount(words, minlength=n_words)[:, None] + 1
    )
