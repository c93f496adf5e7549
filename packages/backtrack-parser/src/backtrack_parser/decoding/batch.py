"""What goes into a search for analyses, and what comes out."""

from typing import NamedTuple

import numpy as np

from backtrack_parser.arrays import Integers, Records
from backtrack_parser.decoding.policy import Policy, Workspace, reset_sums
from backtrack_parser.kernel import kernel
from backtrack_parser.oracle import GOLD, NO_GOLD
from backtrack_parser.transitions import FIRST_TAG, LEFT, RIGHT, Rules, State, start

ANALYSIS = np.dtype([*GOLD.descr, ("tag_probability", "f4"), ("arc_probability", "f4")], align=True)


class Batch(NamedTuple):
    """Sentences end to end.

    Attributes:
        bounds: Where each sentence starts, and the last one ends.
        tokens: Which vector each word has.
        tags: Each word's given tag. A machine that tags does not read them.
        given: The `GOLD` rows of what the analyses must keep, or none.
    """

    bounds: Integers
    tokens: Integers
    tags: Integers
    given: Records = NO_GOLD

    def longest(self) -> int:
        """Return the number of words in the longest sentence."""
        return int((self.bounds[1:] - self.bounds[:-1]).max())

    def n_given(self) -> int:
        """Return how many words' given annotations a workspace needs room for."""
        return self.longest() if len(self.given) else 0


class Result(NamedTuple):
    """An `ANALYSIS` row for each word, and the number of actions and of BACKs in each sentence."""

    analysis: Records
    actions: Integers
    backs: Integers


def new_result(batch: Batch) -> Result:
    """Allocate the result of a batch."""
    n_sentences = len(batch.bounds) - 1
    return Result(
        analysis=np.zeros(len(batch.tokens), ANALYSIS),
        actions=np.zeros(n_sentences, np.int32),
        backs=np.zeros(n_sentences, np.int32),
    )


@kernel
def begin_sentence(
    batch: Batch, sentence: int, state: State, rules: Rules, policy: Policy, work: Workspace
) -> None:
    """Make a configuration and a workspace ready for one sentence of a batch."""
    begin = batch.bounds[sentence]
    end = batch.bounds[sentence + 1]
    start(state, rules, batch.tokens[begin:end], batch.tags[begin:end])
    reset_sums(policy, work)
    given = batch.given[begin:end]
    for index in range(len(given)):
        work.given[index] = given[index]


@kernel
def write_analysis(state: State, analysis: Records) -> None:
    """Copy out a finished sentence.

    An arc's probability is the product of those of its label and of every move that was made while its
    word was at hand and had no head.
    """
    for index in range(len(analysis)):
        word = state.words[index + 1]
        row = analysis[index]
        row.tag = word.tag
        row.head = word.head
        row.label = word.label
        row.lift = word.lift
        row.tag_probability = row.arc_probability = 1
    for index in range(state.registers[0].steps):
        step = state.history[index]
        if step.action >= FIRST_TAG:
            analysis[step.front - 1].tag_probability = step.probability
        elif step.action <= RIGHT and step.top:
            front = analysis[step.front - 1]
            with_label = np.float64(step.probability) * step.label_probability
            front.arc_probability *= with_label if step.action == RIGHT else step.probability
            top = analysis[step.top - 1]
            top_had_no_head = top.head == 0 or top.head > step.top
            if top_had_no_head:
                top.arc_probability *= with_label if step.action == LEFT else step.probability
