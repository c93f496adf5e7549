"""Reading a text on a map: its sentences as numbers, and the things that their words name."""

import re
from collections.abc import Container, Sequence
from itertools import accumulate, chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from speaker_actor.data.names import Mention, names_in
from speaker_actor.data.vocabulary import UNKNOWN, Vocabulary, split_sentences, written_words
from speaker_actor.worlds.protocol import Navigable
from speaker_actor.worlds.routes import Pose

# A word counts as a thing's name if its link to the thing is above this.
NAME_THRESHOLD = 0.25
# Part of a name is looked for within this many steps, and one more for each word of the text.
_LEAST_REACH = 20
# Words that would fit more things than this name none of them.
_MOST_REFERENTS = 4
_COMMA = re.compile(r"[,;.\n]| [-–—] ")


class Link(NamedTuple):
    """How far the word at a position names a thing."""

    position: int
    thing: str
    weight: float


class Sentence(NamedTuple):
    """Words' numbers, and what they name. An own name of any length is one ``UNKNOWN`` word with a link.

    Attributes:
        tokens: What each number stands for, if the sentence was read from a text.
        after_commas: The positions of the words that follow a comma or the like.
    """

    words: tuple[int, ...] = ()
    links: tuple[Link, ...] = ()
    tokens: tuple[str, ...] = ()
    after_commas: tuple[int, ...] = ()

    @property
    def unknown(self) -> list[str]:
        """The words that are neither in the vocabulary nor part of a name."""
        linked = {link.position for link in self.links}
        return [
            token for at, token in enumerate(self.tokens) if self.words[at] == UNKNOWN and at not in linked
        ]

    def part(self, first: int, last: int) -> "Sentence":
        links = [
            link._replace(position=link.position - first)
            for link in self.links
            if first <= link.position < last
        ]
        return Sentence(self.words[first:last], tuple(links), self.tokens[first:last])

    def names(self) -> dict[int, list[str]]:
        """Return, for the position of each name, the things that it may stand for."""
        things: dict[int, list[str]] = {}
        for link in self.links:
            if link.weight > NAME_THRESHOLD:
                things.setdefault(link.position, []).append(link.thing)
        return things

    def landmarks(self) -> list[list[str]]:
        """Return what each name may stand for. A plain word is none for being a shop's name somewhere."""
        return [
            things
            for position, things in self.names().items()
            if self.words[position] == UNKNOWN or not things[0].startswith(("name:", "street:"))
        ]


def sentences_of(text: str, world: Navigable) -> list[str]:
    """Split a text into sentences, but not within a name such as "St. Mary's"."""
    first, *others = split_sentences(text)
    sentences = [first]
    for sentence in others:
        around_stop = (written_words(sentences[-1])[-1].casefold(), written_words(sentence)[0].casefold())
        if around_stop in names_in(world).abbreviations:
            sentences[-1] += f" {sentence}"
        else:
            sentences.append(sentence)
    return sentences


class Reader:
    """Reads with a vocabulary and a lexicon, ``links``, which is ``[words, things]``.

    Args:
        own_names: Also find the names that the map gives its things.
    """

    def __init__(
        self, vocabulary: Vocabulary, things: Sequence[str], links: NDArray[np.float32], own_names: bool
    ) -> None:
        self.vocabulary = vocabulary
        self.own_names = own_names
        self._lexicon: dict[int, dict[str, float]] = {}
        for word, column in np.argwhere(links).tolist():
            self._lexicon.setdefault(word, {})[things[column]] = float(links[word, column])

    def read(self, text: str, world: Navigable, start: Pose) -> list[Sentence]:
        """Return the sentences of a text that is to be followed from a pose."""
        sentences = [list(map(written_words, _COMMA.split(own))) for own in sentences_of(text, world)]
        n_words = sum(len(phrase) for phrases in sentences for phrase in phrases)
        around = _Around(world, start, _LEAST_REACH + n_words)
        return [self._read_sentence(phrases, world, around) for phrases in sentences]

    def sentence_of(self, symbols: Sequence[int | str]) -> Sentence:
        """Return the sentence that a speaker means: words' numbers, and things for their own names."""
        links = []
        for position, symbol in enumerate(symbols):
            weights = {symbol: 1.0} if isinstance(symbol, str) else self._lexicon.get(symbol, {})
            links += [Link(position, thing, weight) for thing, weight in weights.items()]
        return Sentence(tuple(UNKNOWN if isinstance(own, str) else own for own in symbols), tuple(links))

    def meanings(self, world: Navigable) -> dict[int, set[str]]:
        """Return all that each word of the lexicon may be taken for. An own name means only its thing.

        A word of two links has often one that is false, such as "green" for a yellow floor.
        """
        index = names_in(world)
        return {
            word: set(index.things_named([self.vocabulary.words[word - 1]]) or things)
            for word, things in self._lexicon.items()
            if self.own_names
        }

    def _read_sentence(self, phrases: list[list[str]], world: Navigable, around: Container[str]) -> Sentence:
        words = list(chain.from_iterable(phrases))
        phrase_starts = set(accumulate(map(len, phrases)))
        mentions = {mention.first: mention for mention in self._mentions(words, world, around)}
        numbers: list[int] = []
        links: list[Link] = []
        tokens: list[str] = []
        after_commas = []
        at = 0
        while at < len(words):
            mention = mentions.get(at, Mention(at, at + 1, [], False))
            if at in phrase_starts:
                after_commas.append(len(numbers))
            for token, number, weights in self._tokens(words[at : mention.last], mention):
                links += [Link(len(numbers), thing, weight) for thing, weight in weights.items()]
                numbers.append(number)
                tokens.append(token)
            at = mention.last
        return Sentence(tuple(numbers), tuple(links), tuple(tokens), tuple(after_commas))

    def _tokens(self, words: list[str], mention: Mention) -> list[tuple[str, int, dict[str, float]]]:
        """Return the tokens for a name or a plain word, each with its number and its links."""
        tokens = [word.casefold() for word in words]
        numbers = [self.vocabulary.numbers.get(token, UNKNOWN) for token in tokens]
        learned = self._lexicon.get(numbers[0], {}) if len(words) == 1 else {}
        if not mention.things or any(learned.get(thing, 0) > NAME_THRESHOLD for thing in mention.things):
            return [(tokens[0], numbers[0], learned)]
        own = dict.fromkeys(mention.things, 1.0)
        # The map's own name for a thing overrides what the word has named elsewhere.
        if mention.is_certain or max(learned.values(), default=0) > NAME_THRESHOLD:
            return [(" ".join(tokens), UNKNOWN, own)]
        return [(token, number, own) for token, number in zip(tokens, numbers, strict=True)]

    def _mentions(self, words: list[str], world: Navigable, around: Container[str]) -> list[Mention]:
        if not self.own_names:
            return []
        index = names_in(world)
        plain = self.vocabulary.numbers
        wholes = list(index.whole_names(words, plain))
        taken = {at for mention in wholes for at in range(mention.first, mention.last)}
        parts = index.partial_names(words, taken, plain, around)
        return wholes + [mention for mention in parts if len(mention.things) <= _MOST_REFERENTS]


class _Around:
    """The things within so many steps of a pose. Few texts need them, so they are found on demand."""

    def __init__(self, world: Navigable, pose: Pose, steps: int) -> None:
        self._find = lambda: world.things_around(pose, steps)
        self._things: Container[str] | None = None

    def __contains__(self, thing: object) -> bool:
        if self._things is None:
            self._things = self._find()
        return thing in self._things
