"""The greedy decoder, one action at a time."""

from collections.abc import Iterable
from itertools import islice

import numpy as np

from backtrack_parser.arrays import Floats, Integers, Records
from backtrack_parser.decoding.greedy import Choice, choose
from backtrack_parser.decoding.policy import TEMPERATURE, Policy, Workspace, new_workspace, reset_sums
from backtrack_parser.kernel import int64, kernel
from backtrack_parser.model import Layout, Model
from backtrack_parser.model.inference import parse_batch, prepare
from backtrack_parser.sentence import Sentence
from backtrack_parser.tracing.steps import PartialAnalysis, Step
from backtrack_parser.tracing.trace import Trace
from backtrack_parser.transitions import (
    BACK,
    DONE,
    LEFT,
    RIGHT,
    Rules,
    State,
    apply,
    is_legal,
    new_state,
    start,
)
from rl_core.runtime.errors import InputError

# Each step keeps the whole analysis, so a trace grows with the square of a sentence's length.
MAX_TRACED_WORDS = 200
MAX_TRACED_TOTAL = 2000
# An action, and the registers as they were when it was chosen.
_DECISION = np.dtype([(name, "i4") for name in ("position", "top", "front", "target", "action")])
_DECISIONS_AT_ONCE = 256


class Stepper:
    """One sentence in the middle of its analysis. Call `choose` and `take` in turn."""

    def __init__(self, layout: Layout, policy: Policy, tokens: Integers, tags: Integers) -> None:
        self._layout = layout
        self._policy = policy
        self._state = new_state(len(tokens))
        self._registers = self._state.registers[0]
        self._work = new_workspace(policy)
        self._n_actions = 0
        self._n_backs = 0
        start(self._state, layout.rules, tokens, tags)
        reset_sums(policy, self._work)

    @property
    def is_done(self) -> bool:
        """Whether the analysis is complete."""
        return bool(self._registers["phase"] == DONE)

    @property
    def position(self) -> int:
        """The word being read."""
        return int(self._registers["position"])

    @property
    def front(self) -> int:
        """The word that the next action acts on."""
        return int(self._registers["front"])

    @property
    def seen(self) -> int:
        """The last word that the next decision may look at."""
        return int(self._registers["seen"])

    def choose(self) -> Choice:
        """Return the next action, without taking it."""
        return choose(self._state, self._layout.rules, self._policy, self._work, 0)

    def q_values(self) -> dict[str, float]:
        """Return the Q-values, less the best one's, of the choice that the network has just made."""
        names = self._layout.action_names
        scores = self._work.scores.tolist()
        legal = [action for action in range(len(names)) if is_legal(self._state, action)]
        legal = [action for action in legal if scores[action] > -np.inf]
        legal.sort(key=lambda action: -scores[action])
        best_score = scores[legal[0]]
        return {names[action]: TEMPERATURE * (scores[action] - best_score) for action in legal}

    def take(self, choice: Choice) -> None:
        """Apply the action that was chosen."""
        action, label, lift, probability, label_probability, _ = choice
        apply(self._state, self._layout.rules, action, label, lift, probability, label_probability)
        self._n_actions += 1
        if action == BACK:
            self._n_backs += 1

    def run(self) -> tuple[Records, Floats]:
        """Take all the remaining actions at the decoder's own speed.

        Returns:
            Each action with its ``position``, ``top``, ``front`` and ``target``; and the scores among which
            it was chosen, ``[steps, actions]``, with minus infinity for an action that was not considered.
        """
        all_decisions = [np.empty(0, _DECISION)]
        all_scores = [np.empty((0, self._policy.n_actions), np.float32)]
        while not self.is_done:
            decisions = np.empty(_DECISIONS_AT_ONCE, _DECISION)
            scores = np.full((_DECISIONS_AT_ONCE, self._policy.n_actions), -np.inf, np.float32)
            count = _run(self._state, self._layout.rules, self._policy, self._work, decisions, scores)
            self._n_actions += count
            self._n_backs += int(np.count_nonzero(decisions["action"][:count] == BACK))
            all_decisions.append(decisions[:count])
            all_scores.append(scores[:count])
        return np.concatenate(all_decisions), np.concatenate(all_scores)

    def analysis(self, words: list[str]) -> PartialAnalysis:
        """Return what has been decided about these words, with which the sentence begins."""
        inventory = self._layout.inventory
        records = self._state.words[1 : len(words) + 1]
        tags = [inventory.tag_names[tag] if tag else None for tag in records["tag"].tolist()]
        heads = [head or None for head in records["head"].tolist()]
        labels = inventory.label_names[records["label"]]
        deprels = [label if head else None for head, label in zip(heads, labels, strict=True)]
        return PartialAnalysis(
            words=words,
            upos=tags,
            heads=heads,
            deprels=deprels,
            stack=self._stack(),
            position=self.position,
            seen=min(self.seen, len(words)),
            actions=self._n_actions,
            backs=self._n_backs,
        )

    def _stack(self) -> list[int]:
        below = self._state.words["below"]
        stack = []
        word = int(self._registers["top"])
        while word:
            stack.append(word)
            word = int(below[word])
        return stack[::-1]


@kernel
def _run(
    state: State, rules: Rules, policy: Policy, work: Workspace, decisions: Records, scores: Floats
) -> int:
    """Act until the sentence ends or ``decisions`` is full, and return the number of actions."""
    now = state.registers[0]
    count = 0
    while now.phase != DONE and count < len(decisions):
        action, label, lift, probability, label_probability, decided = choose(
            state, rules, policy, work, int64(0)
        )
        decision = decisions[count]
        decision.position = now.position
        decision.top = now.top
        decision.front = now.front
        decision.target = now.target
        decision.action = action
        scores[count, action] = 0
        for other in range(policy.n_actions):
            if decided and is_legal(state, other):
                scores[count, other] = work.scores[other]
        apply(state, rules, action, label, lift, probability, label_probability)
        count += 1
    return count


def trace_sentences(model: Model, given: Iterable[Sentence]) -> list[Trace]:
    """Return the trace of each sentence that has words."""
    sentences = list(islice(given, MAX_TRACED_TOTAL + 1))
    lengths = [len(sentence.words) for sentence in sentences]
    if not any(lengths):
        raise InputError("there are no words to trace")
    if max(lengths) > MAX_TRACED_WORDS or sum(lengths) > MAX_TRACED_TOTAL:
        raise InputError(
            f"a trace takes {MAX_TRACED_WORDS} words a sentence, and {MAX_TRACED_TOTAL:,} in all"
        )
    return [_trace_sentence(model, sentence) for sentence in sentences if sentence.words]


def _trace_sentence(model: Model, sentence: Sentence) -> Trace:
    batch, policy = prepare(model, [sentence])
    stepper = Stepper(model.layout, policy, batch.tokens, batch.tags)
    steps = []
    while not stepper.is_done:
        position = stepper.position
        front = stepper.front
        choice = stepper.choose()
        q_values = stepper.q_values() if choice.decided else {}
        stepper.take(choice)
        name = model.layout.action_names[choice.action]
        if choice.action in (LEFT, RIGHT):
            name += f" {model.layout.inventory.label_names[choice.label]}"
        steps.append(Step(position, name, q_values, stepper.analysis(sentence.words), front))
    [parsed] = parse_batch(model, [sentence])
    return Trace(parsed, steps)
