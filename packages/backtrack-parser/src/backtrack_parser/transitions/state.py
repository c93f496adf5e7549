"""A configuration of the parser, as flat arrays that kernels can change in place.

Words count from 1. Index 0 stands for "no word" and its record stays blank, so a feature of a missing
word needs no test. The position after the last word is the end of the sentence. Tags and labels also
count from 1, with 0 for "none".
"""

from typing import NamedTuple

import numpy as np

from backtrack_parser.arrays import Records

# The actions. Tag number t is the action FIRST_TAG + t - 1.
SHIFT, REDUCE, LEFT, RIGHT, BACK, NO_BACK, FIRST_TAG = range(7)
MOVE_NAMES = ("SHIFT", "REDUCE", "LEFT", "RIGHT", "BACK", "NO_BACK")
# The phases of a word: BACK or NO_BACK, then a tag, then moves until the word is on the stack.
CHOOSING, TAGGING, ATTACHING, DONE = range(4)
# The first tokens are markers, which stand for no word, a word not yet seen, and the end of the sentence.
NO_WORD, UNSEEN, END, N_MARKERS = range(4)
# How far to the right of the current word a feature may look.
WINDOW = 3


class Rules(NamedTuple):
    """Which machine this is, and how it may look ahead and go back.

    Attributes:
        lookahead: How many words to the right are visible on a first reading.
        backs: How many BACKs a word may launch, and may receive.
        reach: How many words a BACK can undo.
        waits: BACK goes to the first doubtful word within ``reach``, and is offered only when that word is
            about to leave it or the sentence ends. Otherwise it goes to the least certain, at any word.
        trust: A decision more probable than this is not doubted, and a second reading simply repeats it.
        back_bias: This is added to the score of BACK.
    """

    tagging: bool
    parsing: bool
    lookahead: int
    backs: int
    reach: int
    waits: bool
    trust: float
    back_bias: float


def make_rules(
    machine: str,
    lookahead: int,
    backs: int,
    reach: int,
    waits: bool = False,
    trust: float = 1,
    back_bias: float = 0,
) -> Rules:
    """Return rules whose fields have exactly the types that the kernels are compiled for."""
    return Rules(
        tagging=machine != "parser",
        parsing=machine != "tagger",
        lookahead=int(lookahead),
        backs=int(backs),
        reach=int(reach),
        waits=bool(waits),
        trust=float(trust),
        back_bias=float(back_bias),
    )


_REGISTERS = np.dtype(
    [
        ("length", "i4"),  # The number of words in the sentence.
        ("phase", "i4"),
        ("position", "i4"),  # The word being read.
        ("front", "i4"),  # The word being attached, which differs only at the end of the sentence.
        ("top", "i4"),  # The top of the stack.
        ("depth", "i4"),  # The number of words on the stack.
        ("headless", "i4"),  # How many of those have no head.
        ("steps", "i4"),  # The number of actions in force.
        ("seen", "i4"),  # The last word that is visible.
        ("furthest", "i4"),  # The last word that reading has reached.
        ("target", "i4"),  # The word to which BACK would go, or 0.
        ("replay", "i4"),  # The next undone step of this word, or -1.
    ],
    align=True,
)
_WORD = np.dtype(
    [
        ("tag", "i4"),
        ("head", "i4"),
        ("label", "i4"),
        ("lift", "i4"),  # The relation of the real head, if the arc stands for a crossing one.
        ("on_stack", "i4"),
        ("left", "i4"),  # The outermost left child.
        ("right", "i4"),  # The outermost right child.
        ("sibling", "i4"),  # The next child of this word's head, going inwards.
        ("n_left", "i4"),
        ("n_right", "i4"),
        ("token", "i4"),  # Which vector the word has.
        ("below", "i4"),  # The next word down the stack.
        ("base", "i4"),  # The nearest word without a head, at or below this one on the stack.
        ("first_step", "i4"),  # Where the word's actions begin in the history.
        ("least_certain_action", "i4"),  # All tags count as FIRST_TAG here.
        ("backs_launched", "i4"),
        ("backs_received", "i4"),
        # The draft is what an undone reading made of the word.
        ("draft_tag", "i4"),
        ("draft_head", "i4"),
        ("draft_label", "i4"),
        ("draft_left_label", "i4"),
        ("certainty", "f4"),  # The probability of the least certain action.
    ],
    align=True,
)
_STEP = np.dtype(
    [
        ("action", "i4"),
        ("top", "i4"),
        ("front", "i4"),
        ("label", "i4"),
        ("lift", "i4"),
        ("probability", "f4"),
        ("label_probability", "f4"),
    ],
    align=True,
)


class State(NamedTuple):
    """A configuration.

    Attributes:
        registers: One record, which says where the parser is.
        words: A record for each word. The stack and the tree are links between these.
        history: The actions in force.
        undone: The actions that BACK undid, each at the index that it had in ``history``.
    """

    registers: Records
    words: Records
    history: Records
    undone: Records


def new_state(longest: int, copies: int = 1) -> State:
    """Allocate room for a sentence of up to ``longest`` words, or for several side by side."""
    # Beside the words, there are "no word", the end of the sentence, and the window past the end.
    n_words = longest + WINDOW + 2
    # A word takes NO_BACK, a tag, a push and a pop, and may be pushed again at the end of the sentence.
    n_steps = 5 * longest + 2
    return State(
        registers=np.zeros(copies, _REGISTERS),
        words=np.zeros(copies * n_words, _WORD),
        history=np.zeros(copies * n_steps, _STEP),
        undone=np.zeros(copies * n_steps, _STEP),
    )
