"""What Unicode says of each character, whatever the language. Saved models depend on these classes."""

import sys
import unicodedata

import numpy as np

from backtrack_parser.arrays import Integers

# A MARK belongs to the character before it, and a JOINER also holds on to the emoji after it.
# A FLAG is a regional letter, two of which make a flag.
SPACE, BREAK, LOWER, UPPER, DIGIT, MARK, JOINER, FLAG, SYMBOL = range(1, 10)
# A character's description has its class in the lowest bits. Above them is the folded character: the same
# without case or accents, and with 0 for any digit.
CLASS_BITS = 4
CLASS_MASK = (1 << CLASS_BITS) - 1
N_CODE_POINTS = sys.maxunicode + 1
# Typographic signs, and what a treebank may have in their place.
PLAIN_SIGNS = {
    **dict.fromkeys("“”„«»", '"'),
    **dict.fromkeys("‘’ʼ‚‹›", "'"),
    **dict.fromkeys("‐‑", "-"),
}
# Each character is described when it is first met.
_descriptions = np.zeros(N_CODE_POINTS, np.int32)


def code_points(text: str) -> Integers:
    """Return the number of each character."""
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.int32)


def describe(codes: Integers) -> Integers:
    """Return the description of each code point: its class and its folded character, in one number."""
    new_codes = np.unique(codes[_descriptions[codes] == 0])
    for code in new_codes.tolist():
        _descriptions[code] = _describe(chr(code))
    return _descriptions[codes]


def _describe(character: str) -> int:
    character = PLAIN_SIGNS.get(character, character)
    decomposed = unicodedata.normalize("NFD", character)
    if all(unicodedata.combining(accent) for accent in decomposed[1:]):
        character = decomposed[0]
    kind = _class_of(character)
    folded = "0" if kind == DIGIT else character.lower()[0]
    return ord(folded) << CLASS_BITS | kind


def _class_of(character: str) -> int:
    category = unicodedata.category(character)
    if character.isspace():
        return SPACE if category == "Zs" else BREAK
    if character == "\N{ZERO WIDTH JOINER}":
        return JOINER
    is_skin_tone = "\U0001f3fb" <= character <= "\U0001f3ff"
    if category[0] == "M" or category == "Cf" or is_skin_tone:
        return MARK
    if "\U0001f1e6" <= character <= "\U0001f1ff":
        return FLAG
    if category[0] == "L":
        return UPPER if category in ("Lu", "Lt") else LOWER
    return DIGIT if category == "Nd" else SYMBOL
