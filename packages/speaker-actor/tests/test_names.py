"""Finding a map's own names in a text, with no network."""

import numpy as np
import pytest

import speaker_actor as sa
from speaker_actor.data.reading import Reader
from speaker_actor.data.vocabulary import UNKNOWN, Vocabulary

PLAIN = "go to the turn left around at next room 2 and stop steps couch"
NAMES = [
    "Drinks Machine",
    "hatrack",
    "St. Anne's Café",
    "room 101",
    "steps",
    "a round",
    "Bed & Bath",
    "bench",
]


@pytest.fixture(scope="module")
def read():
    world = sa.World("names", {(x, 0): name for x, name in enumerate(NAMES)}, {})
    vocabulary = Vocabulary([*PLAIN.split(), "bench"])
    links = np.zeros((len(vocabulary), 1), np.float32)
    links[[vocabulary.numbers["couch"], vocabulary.numbers["bench"]]] = 1
    reader = Reader(vocabulary, ["object:sofa"], links, own_names=True)
    return lambda text: reader.read(text, world, (0, 0, 0))


@pytest.mark.parametrize(
    ("words", "name"),
    [
        ("drinks machine", "Drinks Machine"),
        ("DRINKS-MACHINES", "Drinks Machine"),
        ("machine", "Drinks Machine"),
        ("drinks machnie", "Drinks Machine"),
        ("hat rack", "hatrack"),
        ("St. Anne's Café", "St. Anne's Café"),
        ("st annes cafe", "St. Anne's Café"),
        ("room 101", "room 101"),
        ("bed and bath", "Bed & Bath"),
        # The lexicon takes this word for a sofa, but the map has its own.
        ("bench", "bench"),
    ],
)
def test_a_name_is_one_word_with_a_link(read, words, name):
    [sentence] = read(f"go to the {words} and stop")
    assert sentence.names() == {3: [f"object:{name}"]}
    assert (len(sentence.words), sentence.words[3], sentence.unknown) == (6, UNKNOWN, [])


@pytest.mark.parametrize(
    "text", ["go to the coffee machine", "go to room 102", "go to room 2", "turn around"]
)
def test_another_name_is_not_taken_for_it(read, text):
    assert read(text)[0].links == ()


def test_a_plain_word_that_is_also_a_name_stays_a_word(read):
    [sentence] = read("go 2 steps")
    assert sentence.names() == {2: ["object:steps"]}
    assert UNKNOWN not in sentence.words


def test_the_lexicon_serves_for_other_words(read):
    first, second = read("Turn left. Go to the couch.")
    assert (first.names(), second.names()) == ({}, {3: ["object:sofa"]})
