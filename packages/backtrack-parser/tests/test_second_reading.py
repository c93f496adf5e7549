"""The second reader's own parts, with made-up vectors in place of a pretrained encoder's."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn

from backtrack_parser import Parser, Sentence, load
from backtrack_parser.encoders.int8 import Int8Linear
from backtrack_parser.encoders.quantising import dequantise, eight_bit_precision, quantise
from backtrack_parser.encoders.source import EncoderSource
from backtrack_parser.evaluation.scores import accuracies
from backtrack_parser.model.second_reader import SecondReader
from backtrack_parser.rereading.choice import Budget
from backtrack_parser.rereading.decoder import SecondDecoder, choice_numbers
from backtrack_parser.training.cropping import plain_sentences
from backtrack_parser.training.going_back import fit_to_first, learn_gains
from backtrack_parser.training.second_learner import SecondLearner
from backtrack_parser.training.unlabelled import sample_prose
from rl_core import InputError
from rl_core.nn.devices import CPU

WIDTH = 24


def encode(sentences):
    words = [word for sentence in sentences for word in sentence.words]
    vectors = {word: np.random.default_rng(list(word.encode())).normal(size=WIDTH) for word in set(words)}
    return np.array([vectors[word] for word in words], np.float16)


@pytest.fixture(scope="module")
def reader(parser, treebank):
    inventory = parser.model.layout.inventory
    labels = ("root", *inventory.labels)
    learner = SecondLearner(WIDTH, inventory.tags, labels, 0, CPU)
    gold = choice_numbers(treebank, inventory.tags, labels, "root")
    lengths = np.array([len(sentence.words) for sentence in treebank])
    for epoch in range(3):
        learner.run_epoch(encode(treebank), gold, lengths, epoch, 3)
    return SecondReader(EncoderSource("made/up", "0" * 40, 1), inventory.tags, labels, learner.weights())


@pytest.fixture(scope="module")
def decoder(parser, reader):
    return SecondDecoder(reader, parser.model.layout.inventory)


def test_it_learns_and_a_sentence_is_read_alike_alone_and_among_others(decoder, unseen):
    together = decoder.decode(unseen, encode(unseen))
    assert accuracies(together, unseen)["las"] > 80
    for sentence, expected in zip(unseen[:10], together, strict=False):
        [alone] = decoder.decode([sentence], encode([sentence]))
        assert alone == expected
        assert alone.arc_confidence == pytest.approx(expected.arc_confidence, abs=1e-4)


def test_any_words_get_one_tree_within_the_constraints(decoder, is_tree, breaches):
    rng = np.random.default_rng(0)
    salad = [Sentence(rng.choice(["the", "man", ".", "that", "see"], n).tolist()) for n in range(1, 40)]
    for sentence in decoder.decode(salad, encode(salad)):
        assert is_tree(sentence.heads)
        assert not breaches(sentence)
        assert [label == "root" for label in sentence.deprels] == [head == 0 for head in sentence.heads]


def test_it_keeps_given_arcs(decoder, unseen, random_tree):
    rng = np.random.default_rng(0)
    given = [Sentence(one.words, heads=random_tree(rng, len(one.words), False)) for one in unseen[:20]]
    assert [one.heads for one in decoder.decode(given, encode(given), keep=True)] == [
        one.heads for one in given
    ]


def test_a_second_reader_that_is_worse_leaves_the_first_reading_alone(parser, reader, unseen):
    useless = np.zeros_like(encode(unseen))
    fitted, scores = fit_to_first(reader, parser.model, unseen, useless)
    assert fitted.first_weight > 2
    assert scores["las"] >= accuracies(parser.parse(unseen), unseen)["las"] - 0.5


def test_it_is_saved_exactly_in_eight_bits(parser, reader, tmp_path):
    fitted = replace(reader, first_weight=2.0, gains=np.ones(3, np.float32))
    Parser(replace(parser.model, second_reader=fitted)).save(tmp_path / "model")
    opened = load(tmp_path / "model").model.second_reader
    assert (opened.source, opened.labels, opened.first_weight) == (reader.source, reader.labels, 2.0)
    assert all(np.array_equal(opened.weights[name], weight) for name, weight in reader.weights.items())
    parser.save(tmp_path / "first")
    added = (tmp_path / "model").stat().st_size - (tmp_path / "first").stat().st_size
    assert added < 1.1 * sum(weight.size for weight in reader.weights.values())


def test_q_learning_finds_what_is_mended_beside_the_doubt():
    rng = np.random.default_rng(0)
    doubt = rng.random(20_000)
    is_hopeless = rng.random(20_000) < 0.5
    features = np.stack([doubt, doubt * is_hopeless], axis=1).astype(np.float32)
    mended = (rng.random(20_000) < 0.8 * doubt * ~is_hopeless).astype(np.float32)
    # The prior keeps a tenth of the way back towards the plain rule, (0.4, 0).
    assert learn_gains(features, mended) == pytest.approx([0.8, -0.8], abs=0.12)


def test_a_budget_goes_to_the_highest_gains_for_each_word():
    lengths = np.array([10, 10, 20, 10, 0, 50])
    gains = np.array([1.0, 3.0, 4.0, -1.0, 0.0, 2.0])  # For each word: 0.1, 0.3, 0.2, -0.1, none and 0.04.
    chosen, advantages = Budget(0.35).choose(gains, lengths)
    assert np.flatnonzero(chosen).tolist() == [1, 2]
    # The first sentence is the one that no longer fits, so it sets the price, 0.1.
    assert advantages == pytest.approx([0, 2, 2, -2, 0, -3], abs=1e-6)
    assert Budget(1).choose(gains, lengths)[0].tolist() == (lengths > 0).tolist()


@pytest.mark.parametrize("share", [0.05, 0.3, 0.9, 1])
@pytest.mark.parametrize("at_once", [1, 7])
def test_a_stream_never_passes_its_budget_and_spends_most_of_it_well(share, at_once):
    rng = np.random.default_rng(0)
    lengths = rng.integers(1, 40, 1_400)
    rates = rng.random(len(lengths))
    budget = Budget(share)
    batches = np.arange(len(lengths)).reshape(-1, at_once)
    chosen = np.concatenate([budget.choose((rates * lengths)[batch], lengths[batch])[0] for batch in batches])
    spent = np.cumsum(chosen * lengths)[batches[:, -1]]
    assert (spent <= share * np.cumsum(lengths)[batches[:, -1]] + 1e-6).all()
    assert spent[-1] > 0.8 * share * lengths.sum()
    # The best possible choice has a mean of 1 - share / 2.
    assert rates[chosen].mean() > 1 - share / 2 - 0.05


def test_eight_bits_keep_a_row_to_a_part_in_254():
    matrix = np.random.default_rng(0).normal(size=(50, 70)).astype(np.float32) * np.float32(3)
    matrix[0] = 0
    error = np.abs(dequantise(*quantise(matrix)) - matrix).max(1)
    assert (error <= np.abs(matrix).max(1) / 253).all()
    rounded = eight_bit_precision(matrix)
    assert np.array_equal(dequantise(*quantise(rounded)), rounded)


@torch.no_grad()
def test_an_integer_layer_equals_the_float_one_despite_a_huge_unit():
    torch.manual_seed(0)
    layer = nn.Linear(64, 32)
    inputs = torch.randn(2, 100, 64)
    inputs[..., 5] += 500
    error = Int8Linear(layer, examples=inputs[0])(inputs[1:]) - layer(inputs[1:])
    assert error.abs().max() < 0.05


def test_prose_is_sampled_without_repeats_or_dev_sentences(parser, unseen, tmp_path):
    (tmp_path / "prose.txt").write_text("\n\n".join(" ".join(one.words).capitalize() for one in unseen * 2))
    found = list(parser.segment((tmp_path / "prose.txt").read_text()))
    prose = sample_prose([tmp_path / "prose.txt"], None, parser.model.segmenter, 600, found[:100], seed=0)
    sampled = [tuple(sentence.words) for sentence in prose.sentences]
    assert len(set(sampled)) == len(sampled)
    assert set(sampled) <= {tuple(one.words) for one in found} - {tuple(one.words) for one in found[:100]}
    assert 560 < sum(map(len, sampled)) <= 600
    assert prose.counts["."] == 400


def test_a_budget_needs_a_second_reader_and_lies_between_0_and_1(parser):
    with pytest.raises(InputError, match="--encoder"):
        parser.parse([["the", "man"]], budget=0.3)
    with pytest.raises(InputError, match="budget"):
        parser.parse([["the", "man"]], budget=30)


def test_a_verb_that_is_mostly_a_noun_is_put_into_plain_sentences():
    clause = Sentence(["Cats", "see", "mice"], ["NOUN", "VERB", "NOUN"], [2, 0, 2], ["nsubj", "root", "obj"])
    rare = Sentence(["We", "fish"], ["PRON", "VERB"], [2, 0], ["nsubj", "root"])
    noun = Sentence(["fish"], ["NOUN"], [0], ["root"])
    changed = replace(clause, words=["Cats", "fish", "mice"])
    assert changed in plain_sentences([clause, rare, noun, noun], seed=0)
    assert changed not in plain_sentences([clause, rare], seed=0)


def test_plain_sentences_are_cut_out_of_each_clause():
    words = ["Yesterday", "the", "dog", "that", "barked", "bit", "a", "man", "because", "he", "ran", "."]
    tags = ["NOUN", "DET", "NOUN", "PRON", "VERB", "VERB", "DET", "NOUN", "SCONJ", "PRON", "VERB", "PUNCT"]
    labels = [
        "obl",
        "det",
        "nsubj",
        "nsubj",
        "acl:relcl",
        "root",
        "det",
        "obj",
        "mark",
        "nsubj",
        "advcl",
        "punct",
    ]
    sentence = Sentence(words, tags, [6, 3, 6, 5, 3, 0, 8, 6, 11, 11, 6, 6], labels)
    plain = {" ".join(one.words): one for one in plain_sentences([sentence] * 50, seed=0)}
    assert set(plain) == {"The dog bit a man .", "The dog bit a man", "He ran .", "He ran"}
    assert plain["The dog bit a man ."].heads == [2, 3, 0, 5, 3, 3]
    assert (plain["He ran ."].heads, plain["He ran ."].deprels) == ([2, 0, 2], ["nsubj", "root", "punct"])
