"""What the decoder did at each word of a sentence."""

from collections.abc import Sequence
from dataclasses import dataclass

from backtrack_parser.transitions import BACK, FIRST_TAG, LEFT, RIGHT

# The fields of a trajectory's steps that `count_steps` takes, in its order.
STEP_FIELDS = ["position", "top", "front", "target", "action"]


@dataclass(slots=True)
class WordCounts:
    """The actions at one of the parser's words, and its first and last analysis. 0 stands for none.

    Attributes:
        attached_at: The position at which the word was given its present head.
    """

    first_pass_actions: int = 0
    total_actions: int = 0
    backs_launched: int = 0
    backs_received: int = 0
    first_tag: int = 0
    tag: int = 0
    first_head: int = 0
    head: int = 0
    attached_at: int = 0


def count_steps(steps: Sequence[tuple[int, int, int, int, int]], length: int) -> list[WordCounts]:
    """Return the counts of each word. The last word also has the actions of the end of the sentence."""
    # Words count from 1, and the position after the last is the end of the sentence.
    words = [WordCounts() for _ in range(length + 2)]
    last_left = 0  # Up to this word, the first pass is over.
    for position, top, front, target, action in steps:
        current = words[position]
        current.total_actions += 1
        if position > last_left:
            current.first_pass_actions += 1
            last_left = position if action == BACK else position - 1
        if action == BACK:
            current.backs_launched += 1
            words[target].backs_received += 1
            for word in words:
                if word.attached_at >= target:
                    word.head = 0
        elif action >= FIRST_TAG:
            word = words[front]
            word.tag = action - FIRST_TAG + 1
            word.first_tag = word.first_tag or word.tag
        elif action in (LEFT, RIGHT):
            word = words[top if action == LEFT else front]
            word.head = front if action == LEFT else top
            word.first_head = word.first_head or word.head
            word.attached_at = position

    end = words.pop()
    words[-1].first_pass_actions += end.first_pass_actions
    words[-1].total_actions += end.total_actions
    words[-1].backs_launched += end.backs_launched
    return words[1:]
