"""The decoder one action at a time: to watch it, or to feed it words as they come."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from backtrack_parser.decoding import choose
from backtrack_parser.decoding.policy import TEMPERATURE, Policy, forget, new_workspace
from backtrack_parser.sentence import Sentence
from backtrack_parser.transitions import (
    BACK,
    DONE,
    LEFT,
    MOVE_NAMES,
    N_MARKERS,
    RIGHT,
    apply,
    is_legal,
    new_state,
    start,
)
from rl_core.runtime.errors import InputError

if TYPE_CHECKING:
    from backtrack_parser.parser import Parser

# Each step keeps the whole analysis, so a trace grows with the square of a sentence's length.
MAX_TRACED_WORDS, MAX_TRACED_TOTAL, MAX_FED_WORDS = 200, 2000, 1000


class Partial(NamedTuple):
    """An analysis in progress. Words count from 1, and what is not decided yet is ``None``.

    Attributes:
        position: The word being read; one more than the last for the end of the sentence.
        seen: How many words have been visible.
    """

    words: list[str]
    upos: list[str | None]
    heads: list[int | None]
    deprels: list[str | None]
    stack: list[int]
    position: int
    seen: int
    actions: int
    backs: int


class Step(NamedTuple):
    """One action, taken at the word ``position``.

    Attributes:
        action: A move with any label, such as ``LEFT det``, or a tag.
        q_values: Each legal action's, less the best one's. Empty if the action was forced or a repeat.
    """

    position: int
    action: str
    q_values: dict[str, float]
    after: Partial


@dataclass(frozen=True)
class Trace:
    """A sentence's final analysis, and the steps to it. Lowering a crossing arc is not a step."""

    sentence: Sentence
    steps: list[Step]


class _Machine:
    def __init__(self, parser: "Parser", policy: Policy, tokens: Any, tags: Any) -> None:
        self.parser, self.policy, self.rules = parser, policy, parser._model.layout.rules
        self.state, self.work = new_state(len(tokens)), new_workspace(policy)
        self.now, self.actions, self.backs = self.state.now[0], 0, 0
        self.names = [*MOVE_NAMES, *parser._model.layout.inventory.tags][: policy.n_actions]
        start(self.state, self.rules, tokens, tags)
        forget(policy, self.work)

    def step(self, with_values: bool) -> tuple[str, dict[str, float]]:
        choice = choose(self.state, self.rules, self.policy, self.work, 0)
        scores, values = self.work.scores.tolist(), {}
        if choice.decided and with_values:
            legal = sorted(
                (a for a in range(len(self.names)) if is_legal(self.state, a)), key=lambda a: -scores[a]
            )
            values = {self.names[a]: TEMPERATURE * (scores[a] - scores[legal[0]]) for a in legal}
        apply(self.state, self.rules, *choice[:5])
        self.actions, self.backs = self.actions + 1, self.backs + (choice.action == BACK)
        label = f" {self.parser._label_names[choice.label]}" if LEFT <= choice.action <= RIGHT else ""
        return self.names[choice.action] + label, values

    def partial(self, words: list[str]) -> Partial:
        own, stack = self.state.words[1 : len(words) + 1], [int(self.now["top"])]
        while stack[-1]:
            stack.append(int(own["below"][stack[-1] - 1]))
        heads = [head or None for head in own["head"].tolist()]
        labels = self.parser._label_names[own["label"]]
        return Partial(
            words,
            [self.parser._tag_names[tag] if tag else None for tag in own["tag"].tolist()],
            heads,
            [label if head else None for head, label in zip(heads, labels, strict=True)],
            stack[-2::-1],
            int(self.now["position"]),
            min(int(self.now["seen"]), len(words)),
            self.actions,
            self.backs,
        )


def trace(parser: "Parser", given: Iterable[Sentence]) -> list[Trace]:
    sentences = list(islice(given, MAX_TRACED_TOTAL + 1))
    lengths = [len(sentence.words) for sentence in sentences]
    if not any(lengths):
        raise InputError("there are no words to trace")
    if max(lengths) > MAX_TRACED_WORDS or sum(lengths) > MAX_TRACED_TOTAL:
        raise InputError(
            f"a trace takes {MAX_TRACED_WORDS} words a sentence, and {MAX_TRACED_TOTAL:,} in all"
        )
    traces = []
    for sentence in (sentence for sentence in sentences if sentence.words):
        batch, policy = parser._prepare([sentence])
        machine, steps = _Machine(parser, policy, batch.tokens, batch.tags), []
        while machine.now["phase"] != DONE:
            position = int(machine.now["position"])
            steps.append(Step(position, *machine.step(with_values=True), machine.partial(sentence.words)))
        traces.append(Trace(parser.parse([sentence])[0], steps))
    return traces


class Reader:
    """One sentence, fed a word at a time. No decision is taken before the words that it may see have come."""

    def __init__(self, parser: "Parser") -> None:
        if parser.machine == "parser":
            raise InputError("this model needs tags, so it cannot be fed words alone")
        self._parser, self._words = parser, list[str]()
        _, policy = parser._prepare([Sentence([""])])
        # Rows for the words to come. Until one is fed, no feature reads them.
        table = np.zeros(((N_MARKERS + MAX_FED_WORDS + 1) * policy.slots, policy.words.shape[1]), np.float32)
        table[: len(policy.words)] = policy.words
        tokens = np.arange(N_MARKERS, N_MARKERS + MAX_FED_WORDS + 1, dtype=np.int32)
        self._machine = _Machine(parser, policy._replace(words=table), tokens, tokens)

    def feed(self, word: str) -> Partial:
        """Take the next word, as the treebank splits them, and return the analysis so far."""
        if len(self._words) == MAX_FED_WORDS:
            raise InputError(f"a sentence may be fed {MAX_FED_WORDS:,} words at most")
        machine, (_, policy) = self._machine, self._parser._prepare([Sentence([word])])
        first = (N_MARKERS + len(self._words)) * policy.slots
        machine.policy.words[first : first + policy.slots] = policy.words[-policy.slots :]
        self._words.append(word)
        while machine.now["seen"] <= len(self._words):
            machine.step(with_values=False)
        return machine.partial(self._words.copy())

    def finish(self) -> Sentence:
        """End the sentence, and return what ``parse`` gives for its words."""
        return self._parser.parse([self._words])[0]
