import unicodedata
from dataclasses import replace

import numpy as np
import pytest

from backtrack_parser import Parser, evaluate, train
from backtrack_parser.encoders import Encoding, WordPartEncoder
from backtrack_parser.encoders.hashing import FORM, KeyIndex, part_keys
from rl_core import InputError


def test_word_parts_ignore_what_they_should():
    forms = [
        "Élève",
        unicodedata.normalize("NFD", "élève"),
        "eleve",
        "relève",
        "l’an",
        "l'an",
        "1984",
        "2027",
    ]
    capital, decomposed, bare, other, curly, straight, year, another = part_keys(forms)
    assert (capital != decomposed).sum() == 1  # The shape.
    assert np.flatnonzero(decomposed != bare).tolist() == np.flatnonzero(year != another).tolist() == [FORM]
    assert (bare == other).sum() == 6  # The shape and five suffixes.
    assert (curly == straight).all()


def test_the_key_index_equals_a_dictionary():
    keys = np.unique(np.random.default_rng(0).integers(-(2**62), 2**62, 3_000))
    known = keys[::2].copy()
    rows = {key: row for row, key in enumerate(known.tolist())}
    assert KeyIndex(known).find(keys).tolist() == [rows.get(key, -1) for key in keys.tolist()]


def test_a_vector_is_the_sum_of_the_known_parts():
    # "walked" has twelve parts. "talked" shares its shape and its five suffixes, and "Go" shares nothing.
    [keys] = part_keys(["walked"])
    embeddings = np.zeros((12, 2), np.float32)
    embeddings[:, 0] = 1
    embeddings[FORM, 1] = 10
    encoding = WordPartEncoder(keys, embeddings).encode([["walked", "talked"], [], ["Go", "walked"]])
    assert encoding.vectors.tolist() == [[12, 10], [6, 0], [0, 0]]
    assert encoding.rows.tolist() == [0, 1, 2, 0]


def test_only_a_sign_without_an_embedding_is_read_as_the_plain_one():
    keys = part_keys(['"', "«"])[:, FORM].copy()
    embeddings = np.array([[1], [2]], np.float32)
    signs = [['"', "«", "“"]]
    assert WordPartEncoder(keys, embeddings).encode(signs).vectors.tolist() == [[1], [2], [1]]
    assert WordPartEncoder(keys, embeddings, plain_signs=False).encode(signs).vectors.tolist() == [
        [1],
        [2],
        [0],
    ]


class Contextual:
    """An encoder with a row for each word, to which the next word adds a share of its own vector."""

    def __init__(self, word_parts, share):
        self.word_parts = word_parts
        self.share = share

    def encode(self, sentences):
        encoding = self.word_parts.encode(sentences)
        vectors = encoding.vectors[encoding.rows]
        vectors[:-1] += self.share * vectors[1:]
        return Encoding(vectors, np.arange(len(vectors), dtype=np.int32))


def test_another_encoder_plugs_into_parsing_tracing_and_scoring(parser, unseen):
    def with_context(share):
        return Parser(replace(parser.model, encoder=Contextual(parser.model.encoder, share)))

    alike = with_context(0)
    assert alike.parse(unseen) == parser.parse(unseen)
    assert alike.parse(unseen, beam=3) == parser.parse(unseen, beam=3)
    assert alike.trace(unseen[:1])[0].steps[-1].after == parser.trace(unseen[:1])[0].steps[-1].after
    assert evaluate(with_context(3), unseen)["upos"] < evaluate(alike, unseen)["upos"] - 20
    with pytest.raises(InputError, match="can be fine-tuned"):
        train(unseen, init=alike)
