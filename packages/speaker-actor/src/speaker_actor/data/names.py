"""Finding things' own names in a text, by their spelling. No training is needed for that."""

import unicodedata
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Container, Iterator, Sequence
from difflib import get_close_matches
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import NamedTuple
from weakref import WeakKeyDictionary

from speaker_actor.data.vocabulary import SENTENCE_END, written_words
from speaker_actor.worlds.protocol import Navigable

# A word of this many letters may be a misspelling of one that is this similar.
_LEAST_MISSPELT = 5
_SIMILAR_ENOUGH = 0.84


class Mention(NamedTuple):
    """The words from ``first`` to before ``last``, and the things that they name.

    Attributes:
        is_certain: They are a name and nothing else. "next" may be a shop's name, or just a word.
    """

    first: int
    last: int
    things: list[str]
    is_certain: bool


def _folded(word: str) -> str:
    """Return a word without its case and accents."""
    return "".join(
        sign for sign in unicodedata.normalize("NFD", word.casefold()) if not "\u0300" <= sign <= "\u036f"
    )


@lru_cache(2**16)
def _key(*words: str) -> str:
    """Return what the spellings of a name share: "Hat Rack", "hatrack" and "hat-racks" have one key."""
    key = "".join(_folded(word) for word in words if word.casefold() != "and")
    if len(key) > 4 and key.endswith("ies"):
        return key[:-3] + "y"
    return key.removesuffix("s") if len(key) > 3 else key


class NameIndex:
    """The own names of one world's things."""

    def __init__(self, world: Navigable) -> None:
        self._spellings: dict[str, list[list[str]]] = {}
        self._wholes: dict[str, list[str]] = defaultdict(list)
        # These are the words on either side of a full stop within a name, as in "St. Mary".
        self.abbreviations: set[tuple[str, str]] = set()
        for thing in sorted(world.things()):
            self._spellings[thing] = []
            for name in world.names_of(thing):
                self._add(thing, name)
        self._keys = sorted(self._wholes)

    def _add(self, thing: str, name: str) -> None:
        words = written_words(name)
        self._spellings[thing].append(words)
        if key := _key(*words):
            self._wholes[key].append(thing)
        for before, after in pairwise(filter(None, map(written_words, SENTENCE_END.split(name)))):
            self.abbreviations.add((before[-1].casefold(), after[0].casefold()))

    @cached_property
    def _by_word(self) -> dict[str, list[str]]:
        """The things whose first name has each word. Kinds are left out: a "bike" is no bike rental."""
        things = defaultdict(list)
        for thing, spellings in self._spellings.items():
            if not thing.startswith("kind:"):
                for key in {_key(word) for word in spellings[0]}:
                    things[key].append(thing)
        return dict(things)

    def things_named(self, words: Sequence[str]) -> list[str]:
        """Return the things whose whole name these words are."""
        return self._wholes.get(_key(*words), [])

    def whole_names(self, words: Sequence[str], plain: Container[str]) -> Iterator[Mention]:
        """Yield the whole names in a sentence, taking the longest wherever several start at one word."""
        first = 0
        while first < len(words):
            lasts = range(self._farthest_end(words, first), first, -1)
            mention = next(
                filter(None, (self._whole_name(words, first, last, plain) for last in lasts)), None
            )
            if mention is not None:
                yield mention
            first = first + 1 if mention is None else mention.last

    def _farthest_end(self, words: Sequence[str], first: int) -> int:
        """Return where a name that starts at a word must end at the latest."""
        for last in range(first + 1, len(words)):
            start = _key(*words[first:last]).removesuffix("y")
            row = bisect_left(self._keys, start)
            if row == len(self._keys) or not self._keys[row].startswith(start):
                return last
        return len(words)

    def _whole_name(
        self, words: Sequence[str], first: int, last: int, plain: Container[str]
    ) -> Mention | None:
        span = words[first:last]
        things = self.things_named(span)
        if not things or "and" in (span[0].casefold(), span[-1].casefold()):
            return None
        if _stands_out(words, first, last, plain):
            return Mention(first, last, things, True)
        # Plain words are a name only if they are cut as it is: "a round" is not "around".
        spellings = [own for thing in things for own in self._spellings[thing] if len(own) == len(span)]
        if not spellings and (len(span) == 1 or things[0].startswith(("name:", "street:"))):
            return None
        is_certain = len(span) > 1 and (list(span) in spellings or not things[0].startswith("name:"))
        return Mention(first, last, things, is_certain)

    def partial_names(
        self, words: Sequence[str], taken: Collection[int], plain: Container[str], around: Container[str]
    ) -> Iterator[Mention]:
        """Yield the runs of words, outside ``taken``, that are part of a name, or that misspell one.

        A run beside an odd word that the name lacks is another name: a coffee machine is no vending machine.
        """
        first = 0
        while first < len(words):
            last, things = self._run_from(words, first, taken, plain, around)
            edges = [at for at in (first - 1, last) if 0 <= at < len(words) and at not in taken]
            is_alone = not any(words[at].casefold() not in plain or words[at].isdigit() for at in edges)
            if things and is_alone and _stands_out(words, first, last, plain):
                yield Mention(first, last, things, True)
                first = last
            else:
                first += 1

    def _run_from(
        self,
        words: Sequence[str],
        first: int,
        taken: Container[int],
        plain: Container[str],
        around: Container[str],
    ) -> tuple[int, list[str]]:
        """Return the end of the longest run of words that one name has, and the things with such a name."""
        things: list[str] = []
        last = first
        while last < len(words) and last not in taken:
            having = self._things_with(words[last], plain, around)
            having = having if last == first else [thing for thing in things if thing in having]
            if not having:
                break
            things = having
            last += 1
        return last, things

    def _things_with(self, word: str, plain: Container[str], around: Container[str]) -> list[str]:
        key = _key(word)
        may_be_misspelt = len(key) >= _LEAST_MISSPELT and key.isalpha() and word.casefold() not in plain
        keys = [key]
        if may_be_misspelt and key not in self._by_word:
            keys = get_close_matches(key, self._by_start.get(key[:2], []), 3, _SIMILAR_ENOUGH)
        things = [thing for key in keys for thing in self._by_word.get(key, [])]
        return [thing for thing in things if thing in around]

    @cached_property
    def _by_start(self) -> dict[str, list[str]]:
        """The words of names, by their first two letters, which people seldom get wrong."""
        words = defaultdict(list)
        for key in self._by_word:
            words[key[:2]].append(key)
        return dict(words)


def _stands_out(words: Sequence[str], first: int, last: int, plain: Container[str]) -> bool:
    """Say whether any of these words is not a plain one, or has a capital that a sentence does not need."""
    has_capital = any(words[at][0].isupper() for at in range(max(first, 1), last))
    # Capitals tell nothing where every word has one.
    capitals_tell = any(word.islower() for word in words)
    return (has_capital and capitals_tell) or any(word.casefold() not in plain for word in words[first:last])


_indexes: WeakKeyDictionary[Navigable, NameIndex] = WeakKeyDictionary()


def names_in(world: Navigable) -> NameIndex:
    """Return a world's index, which is made once."""
    if world not in _indexes:
        _indexes[world] = NameIndex(world)
    return _indexes[world]
