"""The transition system: arc-eager moves, one action a tag, and BACK.

Words count from 1. Index 0 stands for "no word" and its record stays blank, so a feature of a missing
word needs no test. The position after the last word is the end of the sentence. There, words that still
have no head are taken off the stack one by one and attached (Nivre and Fernández-González, 2014), and
the last one left is the root. Tags and labels also count from 1, with 0 for "none".
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from backtrack_parser.kernel import integer, kernel

SHIFT, REDUCE, LEFT, RIGHT, BACK, NO_BACK, FIRST_TAG = range(7)
MOVE_NAMES = ("SHIFT", "REDUCE", "LEFT", "RIGHT", "BACK", "NO_BACK")
CHOOSING, TAGGING, ATTACHING, DONE = range(4)
# Rows of the word table that stand for no word, a word not yet seen, and the end of the sentence.
NO_WORD, UNSEEN, END, N_MARKERS = range(4)
WINDOW = 3


class Rules(NamedTuple):
    """Which machine this is, and how it may look ahead and go back.

    Attributes:
        waits: BACK goes to the first doubtful word within ``reach``, and is offered only when that word is
            about to leave it or the sentence ends. Otherwise it goes to the least certain, at any word.
        trust: A decision more certain than this is not doubted, and a second reading simply repeats it.
        back_bias: Added to the score of BACK.
    """

    tagging: bool
    parsing: bool
    lookahead: int
    backs: int
    reach: int
    waits: bool
    trust: float
    back_bias: float


def _record(integers: str, floats: str = "") -> np.dtype:
    fields = [(name, "i4") for name in integers.split()] + [(name, "f4") for name in floats.split()]
    return np.dtype(fields, align=True)


# position: the word being read; front: the word being attached, which differs only at the end.
# target: where BACK would go, or 0. echo: the next undone step of this word, or -1.
_NOW = _record("length phase position front top depth orphans steps seen furthest target echo")
# below: the next word down the stack. left, right: the outermost children; sibling: the next one inwards.
# base: the nearest word without a head, at or below this one on the stack.
ANALYSIS_FIELDS = "tag head label lift stacked left right sibling lefts rights"
_WORD = _record(
    f"{ANALYSIS_FIELDS} token below base first_step doubted launched received "
    "draft_tag draft_head draft_label draft_left",
    "certainty",
)
_STEP = _record("action top front label lift", "certainty label_certainty")


class State(NamedTuple):
    """A configuration: its registers ``now[0]``, a record a word, the actions in force and those undone."""

    now: NDArray[Any]
    words: NDArray[Any]
    log: NDArray[Any]
    undone: NDArray[Any]


def new_state(longest: int, copies: int = 1) -> State:
    """Allocate room for a sentence of up to ``longest`` words, or for several side by side."""
    words, steps = copies * (longest + WINDOW + 2), copies * (5 * longest + 2)
    return State(np.zeros(copies, _NOW), np.zeros(words, _WORD), *np.zeros((2, steps), _STEP))


@kernel
def start(state: State, rules: Rules, tokens: NDArray[np.int32], tags: NDArray[np.int32]) -> None:
    """Begin a sentence, given its rows of the word table and, for a machine that does not tag, its tags."""
    now, words, length = state.now[0], state.words, len(tokens)
    now.length, now.position, now.top, now.depth, now.orphans = length, 1, 0, 0, 0
    now.steps = now.seen = now.furthest = 0
    for index in range(1, length + WINDOW + 2):
        word = words[index]
        words[index] = words[0]
        word.token = tokens[index - 1] if index <= length else END
        if index <= length and not rules.tagging:
            word.tag = word.draft_tag = tags[index - 1]
    _arrive(state, rules)


@kernel
def is_legal(state: State, action: int) -> bool:
    now = state.now[0]
    if now.phase == CHOOSING:
        return action == NO_BACK or (action == BACK and now.target > 0)
    if now.phase == TAGGING:
        return action >= FIRST_TAG
    if now.phase == DONE or action > RIGHT:
        return False
    if action == SHIFT:
        return now.position <= now.length
    if action == RIGHT or now.top == 0:
        return now.top > 0
    return (state.words[now.top].head == 0) == (action == LEFT)


@kernel
def apply(
    state: State, rules: Rules, action: int, label: int, lift: int, certainty: float, label_certainty: float
) -> None:
    """Take a legal action. The certainties are the probabilities that the policy gave it and its label."""
    now = state.now[0]
    if action == BACK:
        _go_back(state, rules)
        _arrive(state, rules)
        return
    _log(state, action, label, lift, certainty, label_certainty)
    if action <= RIGHT:
        _move(state, action, label, lift)
    elif action >= FIRST_TAG:
        state.words[now.front].tag = action - FIRST_TAG + 1

    pushed = _pushes(action)
    if now.position > now.length:
        _close(state, rules, pushed or action == NO_BACK)
    elif pushed or (action >= FIRST_TAG and not rules.parsing):
        now.position += 1
        _arrive(state, rules)
    else:
        now.phase = TAGGING if action == NO_BACK and rules.tagging else ATTACHING


@kernel
def _pushes(action: int) -> bool:
    return (action == SHIFT) | (action == RIGHT)


@kernel
def _log(state: State, action: int, label: int, lift: int, certainty: float, label_certainty: float) -> None:
    now = state.now[0]
    step, word = state.log[now.steps], state.words[now.position]
    now.echo = now.echo + 1 if has_echo(state) and state.undone[now.echo].action == action else -1
    step.action, step.top, step.front, step.label, step.lift = action, now.top, now.front, label, lift
    step.certainty, step.label_certainty = certainty, label_certainty
    now.steps += 1
    if action != NO_BACK and certainty * label_certainty <= word.certainty:
        word.certainty, word.doubted = certainty * label_certainty, min(action, FIRST_TAG)


@kernel
def has_echo(state: State) -> bool:
    """Say whether ``undone[echo]`` is what an earlier reading did with the two words now at hand."""
    now = state.now[0]
    step = state.undone[now.echo]
    return (
        now.echo >= 0
        and step.top == now.top
        and step.front == now.front
        and is_legal(state, integer(step.action))
    )


@kernel
def _arrive(state: State, rules: Rules) -> None:
    """Begin the word at ``position``."""
    now = state.now[0]
    word = state.words[now.position]
    now.front, now.target = now.position, 0
    now.echo = word.first_step if now.position < now.furthest else -1
    now.furthest = max(now.furthest, now.position)
    now.seen = now.furthest + rules.lookahead
    word.first_step, word.certainty, word.doubted = now.steps, 1.0, 0
    if rules.backs:
        now.phase = CHOOSING
        if word.launched < rules.backs:
            now.target = _find_target(state, rules)
    elif now.position > now.length:
        _close(state, rules, now.position > now.length)
    else:
        now.phase = TAGGING if rules.tagging else ATTACHING


@kernel
def _find_target(state: State, rules: Rules) -> int:
    now, words = state.now[0], state.words
    first, last, target = now.position - rules.reach, now.position - 1, 0
    if rules.waits and now.position <= now.length:
        last = first if now.position == now.furthest else 0
    for index in range(max(first, 1), last + 1):
        word = words[index]
        if word.certainty <= rules.trust and word.received < rules.backs:
            if rules.waits:
                return index
            if target == 0 or word.certainty <= words[target].certainty:
                target = index
    return target


@kernel
def _close(state: State, rules: Rules, needs_front: bool) -> None:
    """At the end of the sentence, bring the next word without a head to the front, or finish."""
    now = state.now[0]
    if needs_front and rules.parsing:
        now.front = state.words[now.top].base
        while state.words[now.front].stacked:
            _pop(state)
    now.phase = ATTACHING if now.top else DONE


@kernel
def _move(state: State, action: int, label: int, lift: int) -> None:
    now = state.now[0]
    top_index = now.top
    top, front = state.words[top_index], state.words[now.front]
    if action == LEFT:
        _pop(state)
        top.head, top.label, top.lift, top.sibling = now.front, label, lift, front.left
        front.left = top_index
        front.lefts += 1
    elif action == REDUCE:
        _pop(state)
    else:
        if action == RIGHT:
            front.head, front.label, front.lift, front.sibling = top_index, label, lift, top.right
            top.right = now.front
            top.rights += 1
        front.below, front.base = top_index, top.base if action == RIGHT else now.front
        _push(state, now.front)


@kernel
def _push(state: State, index: int) -> None:
    now, word = state.now[0], state.words[index]
    now.top, word.stacked = index, 1
    now.depth += 1
    now.orphans += word.head == 0


@kernel
def _pop(state: State) -> None:
    now = state.now[0]
    word = state.words[now.top]
    now.top, word.stacked = word.below, 0
    now.depth -= 1
    now.orphans -= word.head == 0


@kernel
def _go_back(state: State, rules: Rules) -> None:
    """Undo every action since ``target`` was begun, and remember the analysis as a draft."""
    now, words = state.now[0], state.words
    words[now.position].launched += 1
    for index in range(now.target, now.position):
        word = words[index]
        word.draft_tag, word.draft_head, word.draft_label = word.tag, word.head, word.label
        word.draft_left = words[word.left].label
        word.received += rules.waits or index == now.target
    while now.steps > words[now.target].first_step:
        now.steps -= 1
        state.undone[now.steps] = state.log[now.steps]
        _undo(state, now.steps)
    now.position = now.target


@kernel
def _undo(state: State, index: int) -> None:
    step = state.log[index]
    top, front = state.words[step.top], state.words[step.front]
    if step.action >= FIRST_TAG:
        front.tag = 0
    if _pushes(step.action):
        _pop(state)
    if step.action == RIGHT:
        top.right = front.sibling
        top.rights -= 1
        front.head = front.label = front.lift = front.sibling = 0
    if step.action == LEFT:
        front.left = top.sibling
        front.lefts -= 1
        top.draft_head, top.draft_label = top.head, top.label
        top.head = top.label = top.lift = top.sibling = 0
    if REDUCE <= step.action <= LEFT:
        _push(state, step.top)
