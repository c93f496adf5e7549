"""A GPU must compute what the CPU does. The comparisons skip without one."""

import numpy as np
import pytest
import torch

from backtrack_parser import Sentence, Settings, evaluate, load, read_conllu, train
from backtrack_parser.encoders.hashing import FORM, part_keys
from backtrack_parser.io.vectors import Vectors
from backtrack_parser.model import lay_out
from backtrack_parser.model.second_reader import SecondReader
from backtrack_parser.rereading.decoder import SecondDecoder, choice_numbers
from backtrack_parser.settings import resolve
from backtrack_parser.training.corpus import encode_corpus
from backtrack_parser.training.learner import Learner
from backtrack_parser.training.second_learner import SecondLearner
from rl_core import InputError

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.fixture(scope="module")
def annotated(treebank, tmp_path_factory):
    """Sentences with FEATS and a crossing arc, so that every loss has something to learn."""
    crossing = Sentence(list("abcd"), ["NOUN"] * 4, [3, 0, 2, 1], ["obj", "root", "obl", "nmod"])
    text = "".join(sentence.to_conllu() for sentence in [*treebank[:20], crossing])
    path = tmp_path_factory.mktemp("devices") / "train.conllu"
    path.write_text(text.replace("NOUN\t_\t_", "NOUN\t_\tNumber=Sing"))
    return list(read_conllu(path))


def gradients_on(device, sentences, **settings):
    """Return the loss of one batch, without noise, and all its gradients."""
    resolved = resolve(Settings(hidden=16, embedding=8, **settings), training_words=1000)
    layout = lay_out(resolved, sentences)
    corpus = encode_corpus(sentences, layout)
    vectors = Vectors(part_keys(["the", "man"])[:, FORM].copy(), np.eye(2, dtype=np.float32))
    learner = Learner(corpus, layout, resolved, vectors=vectors, device=device)
    # Embeddings start at zero, which would leave the words out of every gradient.
    learner.embeddings.table[:] = np.random.default_rng(0).normal(0, 0.3, learner.embeddings.table.shape)
    # No draw is 0, so no action depends on the rounding of a score.
    exploration = np.random.default_rng(0).integers(1, 1000, 5000, dtype=np.int32)
    found = learner.gradients(
        corpus.minibatch(np.arange(len(sentences))), exploration, may_go_back=True, noise=None
    )
    assert {gradient.device.type for gradient in found.dense} == {device}
    return found.loss, [found.sums, *(gradient.cpu().numpy() for gradient in found.dense)]


def test_without_noise_a_batch_always_gives_the_same_gradients_and_none_is_zero(annotated):
    loss, gradients = gradients_on("cpu", annotated)
    noisier_loss, noisier_gradients = gradients_on("cpu", annotated, dropout=0.9)
    assert loss == noisier_loss
    for ours, theirs in zip(gradients, noisier_gradients, strict=True):
        assert np.abs(ours).max() > 0
        np.testing.assert_array_equal(ours, theirs)


@needs_gpu
@pytest.mark.parametrize("settings", [{}, {"preset": "paper"}, {"machine": "parser", "regime": "rl"}])
def test_a_gpu_gives_the_gradients_of_the_cpu(annotated, settings):
    cpu_loss, cpu_gradients = gradients_on("cpu", annotated, **settings)
    gpu_loss, gpu_gradients = gradients_on("cuda", annotated, **settings)
    assert gpu_loss == pytest.approx(cpu_loss, rel=1e-5)
    for ours, theirs in zip(gpu_gradients, cpu_gradients, strict=True):
        # The two ways of summing rows alone differ by up to 1e-5 of the largest entry.
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=5e-5 * np.abs(theirs).max())


@needs_gpu
def test_a_model_is_trained_and_fine_tuned_on_a_gpu(treebank, unseen, small, tmp_path):
    train(treebank, settings=small(lookahead=2), device="cuda").save(tmp_path / "model")
    assert evaluate(load(tmp_path / "model"), unseen)["las"] > 90
    tuned = train(treebank[:100], settings=Settings(epochs=2), init=tmp_path / "model", device="cuda")
    assert evaluate(tuned, unseen)["las"] > 90


def test_an_absent_gpu_is_a_clear_error(treebank, small, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(InputError, match="cuda is not available"):
        train(treebank[:20], settings=small(), device="cuda")


@needs_gpu
def test_a_second_reader_learns_on_a_gpu_and_reads_there_as_on_the_cpu(parser, treebank):
    inventory = parser.model.layout.inventory
    labels = ("root", *inventory.labels)
    gold = choice_numbers(treebank, inventory.tags, labels, "root")
    vectors = np.eye(len(inventory.tags), dtype=np.float16)[gold[0]]
    learner = SecondLearner(vectors.shape[1], inventory.tags, labels, 0, torch.device("cuda"))
    for epoch in range(6):
        learner.run_epoch(vectors, gold, np.array([len(one.words) for one in treebank]), epoch, 6)
    reader = SecondReader(None, inventory.tags, labels, learner.weights())
    on_gpu, on_cpu = (
        SecondDecoder(reader, inventory, torch.device(name)).decode(treebank, vectors)
        for name in ("cuda", "cpu")
    )
    assert np.mean([ours == theirs for ours, theirs in zip(on_gpu, on_cpu, strict=True)]) > 0.99
    assert np.mean([ours == theirs for ours, theirs in zip(on_gpu, treebank, strict=True)]) > 0.7
