"""Learning which word names which thing, from the routes that sentences describe.

People name the things that play certain roles in a route: the object where it ends, the floor that it
sets off on. So a word names a thing if that thing is far more *salient* when the word is said than it
usually is, all the more if it stands between the same words as other names. The links, and what makes a
thing salient, are fitted in turn.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rl_core.nn.logistic import fit_logistic, sigmoid
from speaker_actor.worlds.features import FACED_AT_THE_END, PASSED, TOUCHED, WALKED_ON

Floats = NDArray[np.floating]
Indices = NDArray[np.int64]

_ROUNDS = 4
_NEWTON_STEPS = 7
# The share of a name's uses that the route does not explain.
_UNEXPLAINED = 0.05
# In nats, how much better than chance a thing must explain a word's routes: in all, and for each use.
_LEAST_GAIN = 4.0
_LEAST_GAIN_PER_USE = 0.28
# The same for a second thing of the same kind, which takes this share of the word's uses.
_LEAST_SECOND_GAIN = 4.0
_LEAST_SECOND_GAIN_PER_USE = 0.1
_SECOND_SHARE = 0.35
# The weight of standing where other names do, in all and for each use, and its smoothing in uses.
_CONTEXT_WEIGHT = 2.2
_CONTEXT_WEIGHT_PER_USE = 0.12
_CONTEXT_PRIOR = 5.0


class _Uses(NamedTuple):
    """Each use of a word by a sentence, as the numbers of both. A sentence uses a word once at most."""

    sentences: Indices
    words: Indices


def learn_links(
    sentences: Sequence[Sequence[int]], roles: Floats, kinds: Floats, n_words: int
) -> NDArray[np.float32]:
    """Return ``[words, things]``: the share of a word's uses that name each thing.

    Args:
        roles: Each thing's role in each sentence's route, ``[sentences, things, ROLE_SIZE]``.
        kinds: ``[things, kinds]``, one-hot. There must be a thing.
    """
    used = np.array([(row, word) for row, sentence in enumerate(sentences) for word in set(sentence)])
    uses = _Uses(sentences=used[:, 0], words=used[:, 1])
    is_seen = roles.any(-1, keepdims=True)
    route_moves = np.broadcast_to(roles[..., [WALKED_ON]].max(1, keepdims=True), is_seen.shape)
    features = np.concatenate([roles, is_seen, ~is_seen, route_moves], -1, dtype=np.float32)

    # At first, a thing is salient if the route meets it or ends facing it.
    salience = 0.02 + roles[..., [PASSED, TOUCHED, FACED_AT_THE_END]].max(-1)
    context_odds: Floats = np.zeros((n_words, kinds.shape[1]))
    for _ in range(_ROUNDS - 1):
        links = _best_links(salience, kinds, uses, context_odds)
        context_odds = _context_odds(sentences, links @ kinds)
        _refit_salience(salience, features, kinds, _mentions(salience, links, uses))
    return _best_links(salience, kinds, uses, context_odds)


def _lift(salience: Floats) -> Floats:
    """Return each sentence's salience over the mean of all sentences."""
    return salience / salience.mean(0).clip(min=1e-6)


def _mentions(salience: Floats, links: Floats, uses: _Uses) -> Floats:
    """Return how likely each sentence is to mention each thing, ``[sentences, things]``."""
    explained = links[uses.words] * _lift(salience)[uses.sentences]
    mentions = np.zeros_like(salience)
    np.maximum.at(mentions, uses.sentences, explained / (explained.sum(1, keepdims=True) + _UNEXPLAINED))
    return mentions


def _refit_salience(salience: Floats, features: Floats, kinds: Floats, mentions: Floats) -> None:
    """Predict the mentions from the things' roles, by a logistic regression for each kind, in place."""
    n_features = features.shape[-1]
    for is_of_kind in kinds.T > 0:
        is_named = is_of_kind & mentions.any(0)
        if is_named.any():
            inputs = features[:, is_named].reshape(-1, n_features)
            prior = np.zeros(n_features, np.float32)
            weights = fit_logistic(inputs, mentions[:, is_named].ravel(), prior, _NEWTON_STEPS)
            salience[:, is_of_kind] = sigmoid(features[:, is_of_kind] @ weights)


def _best_links(salience: Floats, kinds: Floats, uses: _Uses, context_odds: Floats) -> NDArray[np.float32]:
    """Link each word to the one or two things that explain its uses, if any do."""
    n_words = len(context_odds)
    all_words = np.arange(n_words)
    n_uses = np.bincount(uses.words, minlength=n_words)

    def log_likelihood_ratios(lifts: Floats) -> Floats:
        """Return how well each cause explains each word, ``[words, causes]``, from its lift at each use."""
        return _sum_by(uses.words, np.log(_UNEXPLAINED + (1 - _UNEXPLAINED) * lifts), n_words)

    # A word such as "to" goes with any object, and "along" with any floor, without naming one.
    chance = log_likelihood_ratios(_lift(salience @ kinds)[uses.sentences]).max(1).clip(min=0)

    lifts = _lift(salience)[uses.sentences]
    single_scores = log_likelihood_ratios(lifts)
    context_weights = _CONTEXT_WEIGHT + _CONTEXT_WEIGHT_PER_USE * n_uses
    context_bonus = context_odds @ kinds.T * context_weights[:, None]
    first = (single_scores + context_bonus).argmax(1)
    first_score = single_scores[all_words, first]

    first_lifts = np.take_along_axis(lifts, first[uses.words, None], 1)
    pair_scores = log_likelihood_ratios(first_lifts + _SECOND_SHARE * (lifts - first_lifts))
    pair_scores = np.where(kinds[first] @ kinds.T > 0, pair_scores, -np.inf)
    second = pair_scores.argmax(1)
    pair_score = pair_scores[all_words, second]
    has_second = pair_score - first_score > _LEAST_SECOND_GAIN + _LEAST_SECOND_GAIN_PER_USE * n_uses

    gain = np.where(has_second, pair_score - _LEAST_SECOND_GAIN, first_score) - chance
    gain = np.where(gain > 0, gain + context_bonus[all_words, first], 0)
    is_name = gain > _LEAST_GAIN + _LEAST_GAIN_PER_USE * n_uses

    links = np.zeros(single_scores.shape, np.float32)
    names_two = is_name & has_second
    links[names_two, second[names_two]] = _SECOND_SHARE
    links[is_name, first[is_name]] = 1 - links[is_name].sum(1)
    return links


def _context_odds(sentences: Sequence[Sequence[int]], kinds_named: Floats) -> Floats:
    """Return ``[words, kinds]``: the log-odds that a word is a name of each kind, from its neighbours."""
    n_words = len(kinds_named)
    # The last class is that of the words which name nothing.
    classes = np.column_stack([kinds_named, 1 - kinds_named.sum(1)]).clip(min=0)
    boundary = n_words
    words = np.array([word for sentence in sentences for word in sentence])
    before = np.array([word for sentence in sentences for word in [boundary, *sentence[:-1]]])
    after = np.array([word for sentence in sentences for word in [*sentence[1:], boundary]])

    class_shares = (classes[words].sum(0) + 1) / len(words)
    evidence = np.zeros((len(words), classes.shape[1]))
    for neighbours in (before, after):
        class_counts = _sum_by(neighbours, classes[words], n_words + 1)
        # A word's own uses beside this neighbour are no evidence about it.
        bigrams = neighbours * n_words + words
        _, bigram_numbers, bigram_counts = np.unique(bigrams, return_inverse=True, return_counts=True)
        own_counts = bigram_counts[bigram_numbers, None] * classes[words]
        others = (class_counts[neighbours] - own_counts).clip(min=0) + _CONTEXT_PRIOR * class_shares
        evidence += np.log(others / others.sum(1, keepdims=True) / class_shares)
    odds = (evidence[:, :-1] - evidence[:, -1:]).clip(-3, 3)
    return _sum_by(words, odds, n_words) / (np.bincount(words, minlength=n_words)[:, None] + 1)


def _sum_by(groups: Indices, values: Floats, n_groups: int) -> Floats:
    """Sum the rows of ``values`` within each group."""
    return np.stack([np.bincount(groups, column, n_groups) for column in values.T], 1)
