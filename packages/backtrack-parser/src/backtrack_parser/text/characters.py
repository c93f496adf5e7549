"""What Unicode says of each character, whatever the language. Saved models depend on these classes."""

import unicodedata

import numpy as np
from numpy.typing import NDArray

# A MARK belongs to the character before it, and a JOINER also holds on to the emoji after it.
SPACE, BREAK, LOWER, UPPER, DIGIT, MARK, JOINER, FLAG, SYMBOL = range(1, 10)
CLASS_BITS = 4
# Typographic signs, and what a treebank may have in their place.
PLAIN_SIGNS = {
    **dict.fromkeys("“”„«»", '"'),
    **dict.fromkeys("‘’ʼ‚‹›", "'"),
    **dict.fromkeys("‐‑", "-"),
}
_described = np.zeros(0x110000, np.int32)


def code_points(text: str) -> NDArray[np.int32]:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.int32)


def describe(codes: NDArray[np.int32]) -> NDArray[np.int32]:
    """Return each character's class, and above its ``CLASS_BITS`` the character without case or accents."""
    for code in np.unique(codes[_described[codes] == 0]).tolist():
        _described[code] = _describe(chr(code))
    return _described[codes]


def _describe(character: str) -> int:
    character = PLAIN_SIGNS.get(character, character)
    base, *accents = list(unicodedata.normalize("NFD", character))
    character = base if all(map(unicodedata.combining, accents)) else character
    kind = _class_of(character)
    return ord("0" if kind == DIGIT else character.lower()[0]) << CLASS_BITS | kind


def _class_of(character: str) -> int:
    category = unicodedata.category(character)
    if character.isspace():
        return SPACE if category == "Zs" else BREAK
    if character == "\u200d":
        return JOINER
    if category[0] == "M" or category == "Cf" or "\U0001f3fb" <= character <= "\U0001f3ff":
        return MARK
    if "\U0001f1e6" <= character <= "\U0001f1ff":
        return FLAG
    if category[0] == "L":
        return UPPER if category in ("Lu", "Lt") else LOWER
    return DIGIT if category == "Nd" else SYMBOL
