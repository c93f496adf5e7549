"""What a decision may look at.

A model file names its features, so their meanings are fixed: add new ones, and never change one.
``b0`` is the front word, ``b1`` the next and ``p1`` the previous one; ``s0`` is the top of the stack;
``l`` and ``r`` are a word's outermost left and right children, and ``l2`` and ``r2`` the next ones.
Tags and labels to the right of the front word are those that an undone reading left, or tags that were given.
"""

from typing import Literal

import numpy as np

from backtrack_parser.arrays import Records
from backtrack_parser.kernel import int64, kernel, subroutine
from backtrack_parser.transitions import FIRST_TAG, NO_WORD, UNSEEN, WINDOW, Rules, State, can_replay

# What a feature's values are: words, tags, labels, or this many numbers from 0.
Values = Literal["word", "tag", "label"] | int

# Probabilities and distances are put in buckets, each of which begins at one of these edges.
_PROBABILITY_EDGES = (0.3, 0.55, 0.65, 0.75, 0.85, 0.92, 0.97, 0.99, 0.998)
_N_PROBABILITIES = len(_PROBABILITY_EDGES) + 1
_DISTANCE_EDGES = (1, 2, 3, 4, 5, 6, 8, 11, 16, 25)
_N_DISTANCES = len(_DISTANCE_EDGES) + 1
_DISTANCE_BUCKETS = np.searchsorted(_DISTANCE_EDGES, np.arange(_DISTANCE_EDGES[-1] + 1), side="right")
_N_COUNTS = 6
# All tags count as one kind of action.
_N_ACTION_KINDS = FIRST_TAG + 1
_N_DOUBTS = 1 + _N_ACTION_KINDS * _N_PROBABILITIES
# Where a head lies, seen from the two words at hand.
_NOWHERE, _BEFORE_TOP, _FROM_TOP, _ON_FRONT, _AFTER_FRONT, _N_PLACES = range(6)

_WINDOW: dict[str, Values] = {
    **dict.fromkeys(("b0", "b1", "b2", "b3", "p1"), "word"),
    **dict.fromkeys(("b0.tag", "p1.tag", "p2.tag", "b1.tag", "b2.tag", "b3.tag"), "tag"),
}
# `base` is the topmost word of the stack that has no head, and `orphans` counts such words.
_STACK: dict[str, Values] = {
    **dict.fromkeys(("s0", "s1", "s0.l", "s0.r", "b0.l", "b0.l2", "base"), "word"),
    **dict.fromkeys(("s0.tag", "s1.tag", "s2.tag", "s3.tag", "s0.r.tag", "b0.l.tag", "base.tag"), "tag"),
    **dict.fromkeys(("s0.label", "s1.label", "s2.label", "s0.l.label", "s0.l2.label"), "label"),
    **dict.fromkeys(("s0.r.label", "s0.r2.label", "b0.l.label", "b0.l2.label", "s1.l.label"), "label"),
    **dict.fromkeys(("s0.distance", "s1.distance", "depth"), _N_DISTANCES),
    **dict.fromkeys(("s0.lefts", "s0.rights", "b0.lefts", "orphans"), _N_COUNTS),
    "last_action": 1 + _N_ACTION_KINDS,
}
# `target` is the word to which BACK would go, and `span` all that it would undo.
_BACK: dict[str, Values] = {
    "target": "word",
    "furthest": "word",
    "target.tag": "tag",
    "target.doubt": _N_DOUBTS,
    "target.distance": _N_DISTANCES,
    "span.doubt": _N_DISTANCES,
    "rereading": 2 * _N_DISTANCES,
}
# What the undone analysis made of the words to the right. `phrase` heads the largest phrase that begins
# with the next word, and `phrase2` the one after it: structure that no amount of look-ahead shows.
_AHEAD: dict[str, Values] = {
    "phrase": "word",
    "b1.label": "label",
    "b2.label": "label",
    "phrase.tag": "tag",
    "phrase.label": "label",
    "phrase.l.label": "label",
    "phrase.place": _N_PLACES * _N_DISTANCES,
    "phrase2.tag": "tag",
    "phrase2.label": "label",
    "phrase2.l.label": "label",
    "phrase2.place": _N_PLACES * _N_DISTANCES,
}
# What it made of the very words at hand.
_UNDONE: dict[str, Values] = {
    "b0.draft_tag": "tag",
    "b0.draft_label": "label",
    "s0.draft_label": "label",
    "draft_arcs": _N_PLACES * _N_PLACES,
    "undone_action": _N_DOUBTS,
}
FEATURES = _WINDOW | _STACK | _BACK | _AHEAD | _UNDONE
# Seen as 32-bit integers, such a record holds each feature's value in its column.
FEATURE_VALUES = np.dtype([(name, "i4") for name in FEATURES], align=True)
FEATURE_COLUMNS = {name: column for column, name in enumerate(FEATURES)}


def choose_features(rules: Rules, drafts: str) -> list[str]:
    """Return the features that can tell this machine something."""
    sees_drafts = rules.backs > 0 and drafts != "none"
    names = list(_WINDOW)
    if rules.parsing:
        names += _STACK
    if rules.backs:
        names += _BACK
    if sees_drafts and rules.parsing:
        names += _AHEAD
    if sees_drafts and drafts == "all":
        names += _UNDONE

    visible = rules.lookahead
    if rules.backs:
        visible += rules.reach + 1
    useless = set()
    for ahead in range(visible + 1, WINDOW + 1):
        useless |= {f"b{ahead}", f"b{ahead}.tag"}
    if rules.tagging and not sees_drafts:
        useless |= {"b1.tag", "b2.tag", "b3.tag"}
    if rules.waits:
        useless |= {"target", "furthest", "target.tag"}
    return [name for name in names if name not in useless]


def count_values(name: str, n_tags: int, n_labels: int) -> int:
    """Return how many values a feature that is not a word can take."""
    values = FEATURES[name]
    if isinstance(values, int):
        return values
    return {"tag": n_tags + 1, "label": n_labels + 1}[values]


@kernel
def extract(state: State, rules: Rules, values: Records) -> None:
    """Write every feature that this machine can have into ``values[0]``, a `FEATURE_VALUES` record."""
    _extract_window(state, values)
    if rules.parsing:
        _extract_stack(state, values)
        _extract_children(state, values)
    if rules.backs:
        _extract_back(state, values)
        _extract_ahead(state, values)
        _extract_undone(state, values)


@subroutine
def _extract_window(state: State, values: Records) -> None:
    out = values[0]
    now = state.registers[0]
    b0 = state.words[now.front]
    p1 = state.words[now.front - 1]
    out["b0"] = b0.token
    out["p1"] = p1.token
    out["b0.tag"] = b0.tag
    out["p1.tag"] = p1.tag
    out["p2.tag"] = state.words[max(now.front - 2, 0)].tag

    out["b1"] = out["b2"] = out["b3"] = UNSEEN
    out["b1.tag"] = out["b2.tag"] = out["b3.tag"] = 0
    visible = now.seen - now.position
    if visible >= 1:
        b1 = state.words[now.position + 1]
        out["b1"] = b1.token
        out["b1.tag"] = b1.draft_tag
    if visible >= 2:
        b2 = state.words[now.position + 2]
        out["b2"] = b2.token
        out["b2.tag"] = b2.draft_tag
    if visible >= 3:
        b3 = state.words[now.position + 3]
        out["b3"] = b3.token
        out["b3.tag"] = b3.draft_tag


@subroutine
def _extract_stack(state: State, values: Records) -> None:
    out = values[0]
    now = state.registers[0]
    words = state.words
    s0 = words[now.top]
    s1 = words[s0.below]
    s2 = words[s1.below]
    base = words[s0.base]
    out["s0"] = s0.token
    out["s1"] = s1.token
    out["base"] = base.token
    out["s0.tag"] = s0.tag
    out["s1.tag"] = s1.tag
    out["s2.tag"] = s2.tag
    out["s3.tag"] = words[s2.below].tag
    out["base.tag"] = base.tag
    out["s0.label"] = s0.label
    out["s1.label"] = s1.label
    out["s2.label"] = s2.label
    out["s0.distance"] = _distance_bucket(now.front - now.top) if now.top else 0
    out["s1.distance"] = _distance_bucket(now.top - s0.below) if s0.below else 0
    out["depth"] = _distance_bucket(int64(now.depth))
    out["orphans"] = min(now.headless, _N_COUNTS - 1)
    out["last_action"] = 1 + min(state.history[now.steps - 1].action, FIRST_TAG) if now.steps else 0


@subroutine
def _extract_children(state: State, values: Records) -> None:
    out = values[0]
    now = state.registers[0]
    words = state.words
    s0 = words[now.top]
    s0_l = words[s0.left]
    s0_r = words[s0.right]
    out["s0.l"] = s0_l.token
    out["s0.r"] = s0_r.token
    out["s0.r.tag"] = s0_r.tag
    out["s0.l.label"] = s0_l.label
    out["s0.r.label"] = s0_r.label
    out["s0.l2.label"] = words[s0_l.sibling].label
    out["s0.r2.label"] = words[s0_r.sibling].label
    out["s0.lefts"] = min(s0.n_left, _N_COUNTS - 1)
    out["s0.rights"] = min(s0.n_right, _N_COUNTS - 1)
    out["s1.l.label"] = words[words[s0.below].left].label

    b0 = words[now.front]
    b0_l = words[b0.left]
    b0_l2 = words[b0_l.sibling]
    out["b0.l"] = b0_l.token
    out["b0.l2"] = b0_l2.token
    out["b0.l.tag"] = b0_l.tag
    out["b0.l.label"] = b0_l.label
    out["b0.l2.label"] = b0_l2.label
    out["b0.lefts"] = min(b0.n_left, _N_COUNTS - 1)


@subroutine
def _extract_back(state: State, values: Records) -> None:
    out = values[0]
    now = state.registers[0]
    words = state.words
    target = words[now.target]
    out["target"] = target.token
    out["target.tag"] = target.tag
    out["target.doubt"] = out["target.distance"] = out["span.doubt"] = 0
    if now.target:
        out["target.doubt"] = _doubt(target.least_certain_action, target.certainty)
        out["target.distance"] = _distance_bucket(now.position - now.target)
        expected_errors = 0.0
        for index in range(now.target, now.position):
            expected_errors += 1 - words[index].certainty
        out["span.doubt"] = _distance_bucket(int(10 * expected_errors))

    out["furthest"] = words[now.furthest].token if now.furthest > now.position else NO_WORD
    has_received_back = min(words[now.position].backs_received, 1)
    out["rereading"] = 2 * _distance_bucket(now.furthest - now.position) + has_received_back


@subroutine
def _extract_ahead(state: State, values: Records) -> None:
    out = values[0]
    now = state.registers[0]
    out["b1.label"] = state.words[now.position + 1].draft_label
    out["b2.label"] = state.words[now.position + 2].draft_label

    index, place = _next_phrase(state, int64(now.position))
    phrase = state.words[index]
    out["phrase"] = phrase.token
    out["phrase.tag"] = phrase.draft_tag
    out["phrase.label"] = phrase.draft_label
    out["phrase.l.label"] = phrase.draft_left_label
    out["phrase.place"] = place

    if index:
        index, place = _next_phrase(state, index)
    phrase2 = state.words[index]
    out["phrase2.tag"] = phrase2.draft_tag
    out["phrase2.label"] = phrase2.draft_label
    out["phrase2.l.label"] = phrase2.draft_left_label
    out["phrase2.place"] = place


@subroutine
def _next_phrase(state: State, previous: int) -> tuple[int, int]:
    """Find the largest phrase of the draft that begins after the word ``previous``.

    Returns:
        The word that heads it, and one number for how far away that is and where it is attached.
        Both are 0 if the draft does not go so far.
    """
    now = state.registers[0]
    index = previous + 1
    while state.words[index].draft_head > index:
        index = state.words[index].draft_head
    if index >= now.furthest:
        return 0, 0
    distance = _distance_bucket(index - now.position)
    return index, _N_PLACES * distance + _place(state, state.words[index].draft_head)


@subroutine
def _extract_undone(state: State, values: Records) -> None:
    out = values[0]
    now = state.registers[0]
    b0 = state.words[now.front]
    out["b0.draft_tag"] = b0.draft_tag
    out["b0.draft_label"] = b0.draft_label
    out["s0.draft_label"] = out["draft_arcs"] = out["undone_action"] = 0
    if now.furthest > now.position:
        s0 = state.words[now.top]
        out["s0.draft_label"] = s0.draft_label
        out["draft_arcs"] = _N_PLACES * _place(state, s0.draft_head) + _place(state, b0.draft_head)
        if can_replay(state):
            step = state.undone[now.replay]
            out["undone_action"] = _doubt(step.action, step.probability)


@subroutine
def _distance_bucket(distance: int) -> int:
    return _DISTANCE_BUCKETS[max(0, min(distance, len(_DISTANCE_BUCKETS) - 1))]


@subroutine
def _doubt(action: int, probability: float) -> int:
    """Return one number, from 1, for the kind of an action and the bucket of its probability."""
    bucket = 0
    for edge in _PROBABILITY_EDGES:
        bucket += probability >= edge
    return 1 + min(action, FIRST_TAG) * _N_PROBABILITIES + bucket


@subroutine
def _place(state: State, head: int) -> int:
    """Say where a head lies, seen from the two words at hand."""
    now = state.registers[0]
    if head == 0:
        return _NOWHERE
    if head < now.top:
        return _BEFORE_TOP
    if head < now.front:
        return _FROM_TOP
    return _ON_FRONT if head == now.front else _AFTER_FRONT
