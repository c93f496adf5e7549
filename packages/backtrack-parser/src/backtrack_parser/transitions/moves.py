"""Which actions are legal, and what each one does to a configuration.

At the end of the sentence, words that still have no head are taken off the stack one by one and attached
(Nivre and Fernández-González, 2014), and the last one left is the root.
"""

from backtrack_parser.arrays import Integers
from backtrack_parser.kernel import int64, kernel, subroutine
from backtrack_parser.transitions.state import (
    ATTACHING,
    BACK,
    CHOOSING,
    DONE,
    END,
    FIRST_TAG,
    LEFT,
    NO_BACK,
    REDUCE,
    RIGHT,
    SHIFT,
    TAGGING,
    WINDOW,
    Rules,
    State,
)


@kernel
def start(state: State, rules: Rules, tokens: Integers, tags: Integers) -> None:
    """Begin a sentence, given its tokens and, for a machine that does not tag, its tags."""
    now = state.registers[0]
    length = len(tokens)
    now.length = length
    now.position = 1
    now.top = now.depth = now.headless = 0
    now.steps = now.seen = now.furthest = 0
    for index in range(1, length + WINDOW + 2):
        state.words[index] = state.words[0]  # That record is always blank.
        word = state.words[index]
        word.token = tokens[index - 1] if index <= length else END
        if index <= length and not rules.tagging:
            word.tag = word.draft_tag = tags[index - 1]
    _begin_word(state, rules)


@kernel
def is_legal(state: State, action: int) -> bool:
    """Say whether an action may be taken now."""
    now = state.registers[0]
    if now.phase == CHOOSING:
        return action == NO_BACK or (action == BACK and now.target > 0)
    if now.phase == TAGGING:
        return action >= FIRST_TAG
    if now.phase == DONE or action > RIGHT:
        return False
    if action == SHIFT:
        return now.position <= now.length
    if now.top == 0:
        return False
    if action == LEFT:
        return state.words[now.top].head == 0
    if action == REDUCE:
        return state.words[now.top].head != 0
    return True


@kernel
def apply(
    state: State,
    rules: Rules,
    action: int,
    label: int,
    lift: int,
    probability: float,
    label_probability: float,
) -> None:
    """Take a legal action, given the probabilities that the policy gave to it and to its label."""
    now = state.registers[0]
    if action == BACK:
        _go_back(state, rules)
        _begin_word(state, rules)
        return
    _add_to_history(state, action, label, lift, probability, label_probability)
    if action <= RIGHT:
        _move(state, action, label, lift)
    elif action >= FIRST_TAG:
        state.words[now.front].tag = action - FIRST_TAG + 1

    pushed = _pushes(action)
    if now.position > now.length:
        _continue_at_end(state, rules, pushed or action == NO_BACK)
    elif pushed or (action >= FIRST_TAG and not rules.parsing):
        now.position += 1
        _begin_word(state, rules)
    elif action == NO_BACK and rules.tagging:
        now.phase = TAGGING
    else:
        now.phase = ATTACHING


@kernel
def can_replay(state: State) -> bool:
    """Say whether ``undone[replay]`` is what an earlier reading did with the two words now at hand."""
    now = state.registers[0]
    step = state.undone[now.replay]
    return (
        now.replay >= 0
        and step.top == now.top
        and step.front == now.front
        and is_legal(state, int64(step.action))
    )


@subroutine
def _pushes(action: int) -> bool:
    return (action == SHIFT) | (action == RIGHT)


@subroutine
def _add_to_history(
    state: State, action: int, label: int, lift: int, probability: float, label_probability: float
) -> None:
    now = state.registers[0]
    if can_replay(state) and state.undone[now.replay].action == action:
        now.replay += 1
    else:
        now.replay = -1

    step = state.history[now.steps]
    step.action = action
    step.top = now.top
    step.front = now.front
    step.label = label
    step.lift = lift
    step.probability = probability
    step.label_probability = label_probability
    now.steps += 1

    word = state.words[now.position]
    certainty = probability * label_probability
    if action != NO_BACK and certainty <= word.certainty:
        word.certainty = certainty
        word.least_certain_action = min(action, FIRST_TAG)


@subroutine
def _begin_word(state: State, rules: Rules) -> None:
    """Begin the word at ``position``, on a first or a later reading."""
    now = state.registers[0]
    word = state.words[now.position]
    now.front = now.position
    now.target = 0
    now.replay = word.first_step if now.position < now.furthest else -1
    now.furthest = max(now.furthest, now.position)
    now.seen = now.furthest + rules.lookahead
    word.first_step = now.steps
    word.certainty = 1.0
    word.least_certain_action = 0

    # A literal True in place of this flag would compile `_continue_at_end` a second time.
    at_end = now.position > now.length
    if rules.backs:
        now.phase = CHOOSING
        if word.backs_launched < rules.backs:
            now.target = _find_target(state, rules)
    elif at_end:
        _continue_at_end(state, rules, at_end)
    else:
        now.phase = TAGGING if rules.tagging else ATTACHING


@subroutine
def _find_target(state: State, rules: Rules) -> int:
    """Return the word to which BACK would go, or 0 if it is not offered."""
    now = state.registers[0]
    first = now.position - rules.reach
    last = now.position - 1
    if rules.waits and now.position <= now.length:
        # Within the sentence, the only target is the word that is about to leave the reach.
        if now.position < now.furthest:
            return 0
        last = first
    target = 0
    for index in range(max(first, 1), last + 1):
        word = state.words[index]
        if word.certainty <= rules.trust and word.backs_received < rules.backs:
            if rules.waits:
                return index
            if target == 0 or word.certainty <= state.words[target].certainty:
                target = index
    return target


@subroutine
def _continue_at_end(state: State, rules: Rules, needs_front: bool) -> None:
    """At the end of the sentence, bring the next word without a head to the front, or finish."""
    now = state.registers[0]
    if needs_front and rules.parsing:
        now.front = state.words[now.top].base
        while state.words[now.front].on_stack:
            _pop(state)
    now.phase = ATTACHING if now.top else DONE


@subroutine
def _move(state: State, action: int, label: int, lift: int) -> None:
    """Take one of the four arc-eager moves."""
    now = state.registers[0]
    top_index = now.top
    top = state.words[top_index]
    front = state.words[now.front]
    if action == SHIFT:
        front.base = now.front
    elif action == REDUCE:
        _pop(state)
    elif action == LEFT:
        _pop(state)
        top.head = now.front
        top.label = label
        top.lift = lift
        top.sibling = front.left
        front.left = top_index
        front.n_left += 1
    else:
        front.head = top_index
        front.label = label
        front.lift = lift
        front.sibling = top.right
        front.base = top.base
        top.right = now.front
        top.n_right += 1
    if _pushes(action):
        front.below = top_index
        _push(state, now.front)


@subroutine
def _push(state: State, index: int) -> None:
    now = state.registers[0]
    word = state.words[index]
    word.on_stack = 1
    now.top = index
    now.depth += 1
    if word.head == 0:
        now.headless += 1


@subroutine
def _pop(state: State) -> None:
    now = state.registers[0]
    word = state.words[now.top]
    word.on_stack = 0
    now.top = word.below
    now.depth -= 1
    if word.head == 0:
        now.headless -= 1


@subroutine
def _go_back(state: State, rules: Rules) -> None:
    """Undo every action since ``target`` was begun, and remember the analysis as a draft."""
    now = state.registers[0]
    words = state.words
    words[now.position].backs_launched += 1
    for index in range(now.target, now.position):
        word = words[index]
        word.draft_tag = word.tag
        word.draft_head = word.head
        word.draft_label = word.label
        word.draft_left_label = words[word.left].label
        if rules.waits or index == now.target:
            word.backs_received += 1
    while now.steps > words[now.target].first_step:
        now.steps -= 1
        state.undone[now.steps] = state.history[now.steps]
        _undo(state, now.steps)
    now.position = now.target


@subroutine
def _undo(state: State, index: int) -> None:
    """Reverse the action at this index of the history, which is the last one in force."""
    step = state.history[index]
    top = state.words[step.top]
    front = state.words[step.front]
    if step.action == SHIFT:
        _pop(state)
    elif step.action == REDUCE:
        _push(state, step.top)
    elif step.action == LEFT:
        front.left = top.sibling
        front.n_left -= 1
        top.draft_head = top.head
        top.draft_label = top.label
        top.head = top.label = top.lift = top.sibling = 0
        _push(state, step.top)
    elif step.action == RIGHT:
        _pop(state)
        top.right = front.sibling
        top.n_right -= 1
        front.head = front.label = front.lift = front.sibling = 0
    elif step.action >= FIRST_TAG:
        front.tag = 0
