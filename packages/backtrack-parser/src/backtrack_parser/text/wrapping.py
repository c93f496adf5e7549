"""Undoing the line breaks of hard-wrapped text, which may fall within a word."""

import re
from typing import NamedTuple

import numpy as np

from backtrack_parser.arrays import Flags, Indices
from backtrack_parser.text.characters import BLOCK_BITS

_LINE_BREAK = re.compile(r"\n\s*")


class Unwrapped(NamedTuple):
    """A text without its single line breaks.

    Attributes:
        joints: The first character of each line that was joined to the one before it.
        shifts: How many characters the original has more: before the first joint, and from each one on.
    """

    text: str
    joints: Indices
    shifts: Indices

    def original(self, offsets: Indices) -> Indices:
        """Return where these characters stand in the original text."""
        return offsets + self.shifts[self.joints.searchsorted(offsets, "right")]


def as_it_is(text: str) -> Unwrapped:
    """Return a text whose line breaks stay."""
    return Unwrapped(text, np.zeros(0, np.int64), np.zeros(1, np.int64))


def unwrap(text: str, is_unspaced: Flags) -> Unwrapped:
    """Join the lines of each paragraph with a space, or with nothing beside a script that has no spaces."""
    pieces = []
    joints = []
    shifts = [0]
    copied = 0
    for line_break in _LINE_BREAK.finditer(text):
        start, end = line_break.span()
        if end == len(text) or line_break[0].count("\n") > 1:
            continue
        line = text[copied:start].rstrip(" \t\r")
        if not line or line[-1].isspace() or "\u2029" in line_break[0]:
            continue
        if not (is_unspaced[ord(line[-1]) >> BLOCK_BITS] or is_unspaced[ord(text[end]) >> BLOCK_BITS]):
            line += " "
        pieces.append(line)
        shifts.append(shifts[-1] + end - copied - len(line))
        joints.append(end - shifts[-1])
        copied = end
    return Unwrapped(
        "".join([*pieces, text[copied:]]), np.array(joints, np.int64), np.array(shifts, np.int64)
    )
