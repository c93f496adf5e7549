"""Base noun phrases, found from the universal tags and relations alone."""

from collections.abc import Sequence
from typing import NamedTuple

_NOMINAL_TAGS = frozenset({"NOUN", "PROPN", "PRON"})
# How a word is attached to the noun whose phrase it is in, or to another word of that phrase.
_MODIFIERS = frozenset({"det", "amod", "nummod", "compound", "flat", "fixed", "goeswith", "clf", "punct"})
# These come with the noun only if they stand before it, as in "my sister's dog" and "Dr. Watson".
_PREMODIFIERS = frozenset({"nmod:poss", "nmod:desc"})
# These belong to the phrase only under a modifier, as in "un chat très vieux et gras".
_UNDER_MODIFIERS = frozenset({"advmod", "conj", "cc"})


class Extent(NamedTuple):
    """The indices of a phrase's first word, of its noun, and of the word after its last."""

    begin: int
    head: int
    end: int


def noun_phrase_extents(
    tags: Sequence[str], heads: Sequence[int | None], labels: Sequence[str]
) -> list[Extent]:
    """Return the noun phrases that hold no other but a possessor or a compound. They do not overlap.

    Args:
        heads: Counting from 1, with 0 or ``None`` for a word that has none.
    """
    nouns = _noun_of_each_word(tags, heads, labels)
    extents = []
    for noun, owner in enumerate(nouns):
        if owner != noun:
            continue
        begin = noun
        while begin > 0 and nouns[begin - 1] == noun:
            begin -= 1
        last = noun
        while last + 1 < len(nouns) and nouns[last + 1] == noun:
            last += 1
        while begin < noun and tags[begin] == "PUNCT":
            begin += 1
        while last > noun and tags[last] in ("PUNCT", "CCONJ"):
            last -= 1
        extents.append(Extent(begin, noun, last + 1))
    return extents


def _noun_of_each_word(
    tags: Sequence[str], heads: Sequence[int | None], labels: Sequence[str]
) -> list[int | None]:
    """Return the index of the noun whose phrase each word would be in, or ``None``."""
    children: list[list[int]] = [[] for _ in range(len(tags) + 1)]
    for word, head in enumerate(heads):
        children[head or 0].append(word)
    nouns: list[int | None] = [None] * len(tags)
    # Heads come before their dependents, since the list grows as it is read.
    order = children[0]
    for word in order:
        head = (heads[word] or 0) - 1
        noun = nouns[head] if head >= 0 else None
        if noun is not None and _is_in_phrase(word, head, noun, tags[word], labels[word]):
            nouns[word] = noun
        elif tags[word] in _NOMINAL_TAGS and not labels[word].startswith("expl"):
            nouns[word] = word
        order += children[word + 1]
    return nouns


def _is_in_phrase(word: int, head: int, noun: int, tag: str, label: str) -> bool:
    """Say whether a word belongs to the phrase of the noun that its head belongs to."""
    relation = label.partition(":")[0]
    if relation in _MODIFIERS:
        return True
    if head == noun:
        return word < noun and label in _PREMODIFIERS
    # A modifier before the noun brings all its own words, but one after it leaves out any further noun.
    return head < noun or (relation in _UNDER_MODIFIERS and tag not in _NOMINAL_TAGS)
