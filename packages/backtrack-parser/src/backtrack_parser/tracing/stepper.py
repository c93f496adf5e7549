"""The greedy decoder, one action at a time."""

from collections.abc import Iterable
from itertools import islice

from backtrack_parser.arrays import Integers
from backtrack_parser.decoding.greedy import Choice, choose
from backtrack_parser.decoding.policy import TEMPERATURE, Policy, new_workspace, reset_sums
from backtrack_parser.model import Layout, Model
from backtrack_parser.model.inference import parse_batch, prepare
from backtrack_parser.sentence import Sentence
from backtrack_parser.tracing.steps import PartialAnalysis, Step, Trace
from backtrack_parser.transitions import BACK, DONE, LEFT, RIGHT, apply, is_legal, new_state, start
from rl_core.runtime.errors import InputError

# Each step keeps the whole analysis, so a trace grows with the square of a sentence's length.
MAX_TRACED_WORDS = 200
MAX_TRACED_TOTAL = 2000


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
        choice = stepper.choose()
        q_values = stepper.q_values() if choice.decided else {}
        stepper.take(choice)
        name = model.layout.action_names[choice.action]
        if choice.action in (LEFT, RIGHT):
            name += f" {model.layout.inventory.label_names[choice.label]}"
        steps.append(Step(position, name, q_values, stepper.analysis(sentence.words)))
    [parsed] = parse_batch(model, [sentence])
    return Trace(parsed, steps)
