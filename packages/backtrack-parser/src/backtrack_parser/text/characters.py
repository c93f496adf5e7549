"""What Unicode says of each character, whatever the language. Saved models depend on these classes."""

import sys
import unicodedata
import zlib

import numpy as np
import regex

from backtrack_parser.arrays import Hashes, Integers

# A MARK belongs to the character before it, and a JOINER also holds on to the emoji after it.
# A FLAG is a regional letter, two of which make a flag.
SPACE, BREAK, LOWER, UPPER, DIGIT, MARK, JOINER, FLAG, SYMBOL = range(1, 10)
# The kinds of signs. A STOP is ".", which also ends abbreviations, and a TERMINAL is any other sign that ends
# sentences. A COMMA ends a clause, as ";" and ":" also do. A QUOTE does not show which way it faces.
OTHER_SIGN, STOP, TERMINAL, ELLIPSIS, COMMA, DASH, OPENING, CLOSING, QUOTE = range(1, 10)
# A character's description has, from the lowest bits up: its class; the folded character, which is the same
# without case or accents, and with 0 for any digit; its kind, if it is a sign; and a hash of its accents.
CLASS_BITS = 4
CLASS_MASK = (1 << CLASS_BITS) - 1
FOLDED_BITS = 21
FOLDED_MASK = (1 << FOLDED_BITS) - 1
SIGN_SHIFT = CLASS_BITS + FOLDED_BITS
ACCENTS_SHIFT = SIGN_SHIFT + CLASS_BITS
# Code points that differ only in this many of their lowest bits count as one script.
BLOCK_BITS = 7
N_CODE_POINTS = sys.maxunicode + 1
# Typographic signs, and what a treebank may have in their place.
PLAIN_SIGNS = {
    **dict.fromkeys("“”„«»", '"'),
    **dict.fromkeys("‘’ʼ‚‹›", "'"),
    **dict.fromkeys("‐‑", "-"),
}
_PLAIN = str.maketrans(PLAIN_SIGNS)
# A sign has the first kind that fits it. The standard library knows none of these properties.
_SIGN_KINDS = {
    STOP: r"\.",
    ELLIPSIS: "…",
    TERMINAL: r"\p{Sentence_Terminal}",
    COMMA: r"\p{Terminal_Punctuation}",
    DASH: r"\p{Dash_Punctuation}",
    OPENING: r"[\p{Open_Punctuation}\p{Initial_Punctuation}¿¡]",
    CLOSING: r"[\p{Close_Punctuation}\p{Final_Punctuation}]",
    QUOTE: r"\p{Quotation_Mark}",
}
# Each character is described when it is first met.
_descriptions = np.zeros(N_CODE_POINTS, np.int64)


def code_points(text: str) -> Integers:
    """Return the number of each character."""
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.int32)


def describe(text: str) -> Hashes:
    """Return the description of each character."""
    codes = code_points(text)
    characters = _descriptions.take(codes)
    if characters.all():
        return characters
    for code in np.unique(codes[characters == 0]).tolist():
        _descriptions[code] = _describe(chr(code))
    return _descriptions.take(codes)


def folded(characters: Hashes) -> Hashes:
    """Return the code point that each description has without case or accents."""
    return characters >> CLASS_BITS & FOLDED_MASK


def sign_kind(character: str) -> int:
    """Return the kind of a sign, or 0 for any other character."""
    if _class_of(character) < FLAG:
        return 0
    return next(
        (kind for kind, pattern in _SIGN_KINDS.items() if regex.match(pattern, character)), OTHER_SIGN
    )


def normalise(form: str) -> str:
    """Return a token composed, in lower case, and with plain signs."""
    if form.isascii():
        return form.lower()
    return unicodedata.normalize("NFC", form).translate(_PLAIN).lower()


def _describe(written: str) -> int:
    character = PLAIN_SIGNS.get(written, written)
    decomposed = unicodedata.normalize("NFD", character)
    if all(unicodedata.combining(accent) for accent in decomposed[1:]):
        character = decomposed[0]
    kind = _class_of(character)
    plain = "0" if kind == DIGIT else character.lower()[0]
    # A sum is the same whether the accents are composed with their letter or follow it.
    accents = sum(
        zlib.crc32(mark.encode()) >> 8 for mark in decomposed if unicodedata.category(mark)[0] == "M"
    )
    return accents << ACCENTS_SHIFT | sign_kind(written) << SIGN_SHIFT | ord(plain) << CLASS_BITS | kind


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
