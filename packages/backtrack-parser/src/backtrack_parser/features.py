"""What a decision may look at.

A model file names its features, so their meanings are fixed: add new ones, and never change one.
``b0`` is the front word, ``b1`` the next and ``p1`` the previous one; ``s0`` is the top of the stack;
``l`` and ``r`` are a word's outermost left and right children, and ``l2`` and ``r2`` the next ones.
Tags and labels to the right of the front word are those that an undone reading left, or tags that were given.
"""

from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from backtrack_parser.kernel import integer, kernel
from backtrack_parser.transitions import FIRST_TAG, NO_WORD, UNSEEN, Rules, State, has_echo

_CERTAINTY_EDGES = (0.3, 0.55, 0.65, 0.75, 0.85, 0.92, 0.97, 0.99, 0.998)
_CERTAINTIES = len(_CERTAINTY_EDGES) + 1
_DISTANCE_EDGES = (1, 2, 3, 4, 5, 6, 8, 11, 16, 25)
_DISTANCES = len(_DISTANCE_EDGES) + 1
_DISTANCE_BUCKETS = np.searchsorted(_DISTANCE_EDGES, np.arange(_DISTANCE_EDGES[-1] + 1), side="right")
_COUNTS = 6
_KINDS = FIRST_TAG + 1
_PLACES = 5
_PHRASE_PARTS: dict[str, str | int] = {
    ".tag": "tag",
    ".label": "label",
    ".l.label": "label",
    ".place": _PLACES * _DISTANCES,
}

# Each feature's values: "word", "tag", "label" or their number. In the order that `extract` writes them.
_WINDOW: dict[str, str | int] = {
    **dict.fromkeys(("b0", "b1", "b2", "b3", "p1"), "word"),
    **dict.fromkeys(("b0.tag", "p1.tag", "p2.tag", "b1.tag", "b2.tag", "b3.tag"), "tag"),
}
_STACK: dict[str, str | int] = {
    **dict.fromkeys(("s0", "s1", "s0.l", "s0.r", "b0.l", "b0.l2", "base"), "word"),
    **dict.fromkeys(("s0.tag", "s1.tag", "s2.tag", "s3.tag", "s0.r.tag", "b0.l.tag", "base.tag"), "tag"),
    **dict.fromkeys(("s0.label", "s1.label", "s2.label", "s0.l.label", "s0.l2.label"), "label"),
    **dict.fromkeys(("s0.r.label", "s0.r2.label", "b0.l.label", "b0.l2.label", "s1.l.label"), "label"),
    **dict.fromkeys(("s0.distance", "s1.distance", "depth"), _DISTANCES),
    **dict.fromkeys(("s0.lefts", "s0.rights", "b0.lefts", "orphans"), _COUNTS),
    "last_action": _KINDS + 1,
}
_BACK: dict[str, str | int] = {
    "target": "word",
    "furthest": "word",
    "target.tag": "tag",
    "target.doubt": _KINDS * _CERTAINTIES + 1,
    "target.distance": _DISTANCES,
    "span.doubt": _DISTANCES,
    "rereading": 2 * _DISTANCES,
}
# What the undone analysis made of the words to the right. `phrase` heads the largest phrase that begins
# with the next word, and `phrase2` the one after it: structure that no amount of look-ahead shows.
_AHEAD: dict[str, str | int] = {
    "phrase": "word",
    **dict.fromkeys(("b1.label", "b2.label"), "label"),
    **{f"{phrase}{part}": kind for phrase in ("phrase", "phrase2") for part, kind in _PHRASE_PARTS.items()},
}
# What it made of the very words at hand.
_UNDONE: dict[str, str | int] = {
    "b0.draft_tag": "tag",
    **dict.fromkeys(("b0.draft_label", "s0.draft_label"), "label"),
    "draft_arcs": _PLACES * _PLACES,
    "undone_action": _KINDS * _CERTAINTIES + 1,
}
FEATURES = {**_WINDOW, **_STACK, **_BACK, **_AHEAD, **_UNDONE}
N_FEATURES = len(FEATURES)
_STACK_AT, _BACK_AT, _AHEAD_AT, _UNDONE_AT = accumulate(map(len, (_WINDOW, _STACK, _BACK, _AHEAD)))


def choose_features(rules: Rules, drafts: str) -> list[str]:
    """Return the features that can tell this machine something."""
    drafts = drafts if rules.backs else "none"
    names = [*_WINDOW, *(_STACK if rules.parsing else ()), *(_BACK if rules.backs else ())]
    names += [*(_AHEAD if drafts != "none" and rules.parsing else ()), *(_UNDONE if drafts == "all" else ())]
    visible = rules.lookahead + (rules.reach + 1 if rules.backs else 0)
    useless = {f"b{ahead}{part}" for ahead in range(visible + 1, 4) for part in ("", ".tag")}
    if rules.tagging and drafts == "none":
        useless |= {"b1.tag", "b2.tag", "b3.tag"}
    if rules.waits:
        useless |= {"target", "furthest", "target.tag"}
    return [name for name in names if name not in useless]


def count_values(name: str, n_tags: int, n_labels: int) -> int:
    """Return how many values a feature that is not a word can take."""
    kind = FEATURES[name]
    return kind if isinstance(kind, int) else {"tag": n_tags + 1, "label": n_labels + 1}[kind]


@kernel
def _distance(words_apart: int) -> int:
    return _DISTANCE_BUCKETS[max(0, min(words_apart, len(_DISTANCE_BUCKETS) - 1))]


@kernel
def _doubt(action: int, certainty: float) -> int:
    bucket = 0
    for edge in _CERTAINTY_EDGES:
        bucket += certainty >= edge
    return 1 + min(action, FIRST_TAG) * _CERTAINTIES + bucket


@kernel
def extract(state: State, rules: Rules, values: NDArray[np.int32]) -> None:
    """Write the value of every feature that this machine can have."""
    _extract_window(state, values)
    if rules.parsing:
        _extract_stack(state, values[_STACK_AT:])
    if rules.backs:
        _extract_back(state, values[_BACK_AT:])
        _extract_ahead(state, values[_AHEAD_AT:])
        _extract_undone(state, values[_UNDONE_AT:])


@kernel
def _extract_window(state: State, out: NDArray[np.int32]) -> None:
    now, words = state.now[0], state.words
    b0, p1, p2 = words[now.front], words[now.front - 1], words[max(now.front - 2, 0)]
    out[0], out[4] = b0.token, p1.token
    out[5], out[6], out[7] = b0.tag, p1.tag, p2.tag
    for ahead in range(1, 4):
        word, seen = words[now.position + ahead], now.position + ahead <= now.seen
        out[ahead] = word.token if seen else UNSEEN
        out[7 + ahead] = word.draft_tag if seen else 0


@kernel
def _extract_stack(state: State, out: NDArray[np.int32]) -> None:
    now, words = state.now[0], state.words
    b0, s0 = words[now.front], words[now.top]
    s1, base = words[s0.below], words[s0.base]
    s2, s0_l, s0_r, b0_l = words[s1.below], words[s0.left], words[s0.right], words[b0.left]
    b0_l2 = words[b0_l.sibling]
    out[0], out[1], out[2] = s0.token, s1.token, s0_l.token
    out[3], out[4], out[5], out[6] = s0_r.token, b0_l.token, b0_l2.token, base.token
    out[7], out[8], out[9], out[10] = s0.tag, s1.tag, s2.tag, words[s2.below].tag
    out[11], out[12], out[13] = s0_r.tag, b0_l.tag, base.tag
    out[14], out[15], out[16], out[17] = s0.label, s1.label, s2.label, s0_l.label
    out[18], out[19], out[20] = words[s0_l.sibling].label, s0_r.label, words[s0_r.sibling].label
    out[21], out[22], out[23] = b0_l.label, b0_l2.label, words[s1.left].label
    out[24] = _distance(now.front - now.top) if now.top else 0
    out[25] = _distance(now.top - s0.below) if s0.below else 0
    out[26] = _distance(integer(now.depth))
    out[27], out[28] = min(s0.lefts, _COUNTS - 1), min(s0.rights, _COUNTS - 1)
    out[29], out[30] = min(b0.lefts, _COUNTS - 1), min(now.orphans, _COUNTS - 1)
    out[31] = 1 + min(state.log[now.steps - 1].action, FIRST_TAG) if now.steps else 0


@kernel
def _extract_back(state: State, out: NDArray[np.int32]) -> None:
    now, words = state.now[0], state.words
    target, word = words[now.target], words[now.position]
    out[0] = target.token
    out[1] = words[now.furthest].token if now.furthest > now.position else NO_WORD
    out[2] = target.tag
    out[3] = _doubt(target.doubted, target.certainty) if now.target else 0
    out[4] = _distance(now.position - now.target) if now.target else 0
    expected_errors = 0.0
    for index in range(now.target or now.position, now.position):
        expected_errors += 1 - words[index].certainty
    out[5] = _distance(int(10 * expected_errors))
    out[6] = 2 * _distance(now.furthest - now.position) + (word.received > 0)


@kernel
def _extract_ahead(state: State, out: NDArray[np.int32]) -> None:
    now, words = state.now[0], state.words
    out[1], out[2] = words[now.position + 1].draft_label, words[now.position + 2].draft_label
    index = now.position
    for at in (3, 7):
        index += 1
        while index < words[index].draft_head:
            index = words[index].draft_head
        known = index < now.furthest
        head = words[index * known]
        if at == 3:
            out[0] = head.token
        out[at], out[at + 1], out[at + 2] = head.draft_tag, head.draft_label, head.draft_left
        out[at + 3] = known * (_PLACES * _distance(index - now.position) + _place(state, head.draft_head))


@kernel
def _extract_undone(state: State, out: NDArray[np.int32]) -> None:
    now, words = state.now[0], state.words
    b0, s0, step = words[now.front], words[now.top], state.undone[now.echo]
    out[0], out[1] = b0.draft_tag, b0.draft_label
    out[2] = out[3] = out[4] = 0
    if now.furthest > now.position:
        out[2] = s0.draft_label
        out[3] = _PLACES * _place(state, s0.draft_head) + _place(state, b0.draft_head)
        out[4] = _doubt(step.action, step.certainty) if has_echo(state) else 0


@kernel
def _place(state: State, head: int) -> int:
    """Say where a head lies: nowhere, before the top of the stack, on it, on the front word, or after."""
    top, front = state.now[0].top, state.now[0].front
    return (head > 0) * (1 + (head >= top) + (head >= front) + (head > front))
