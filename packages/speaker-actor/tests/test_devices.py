"""Training on a GPU. Without one, only the refusal and the placing of new tensors are tested."""

import copy

import numpy as np
import pytest
import torch

import speaker_actor as sa
from rl_core import InputError
from rl_core.nn.devices import CPU, choose_device, device_of
from rl_core.nn.optimizer import Optimizer
from rl_core.runtime.checkpoint import Checkpoint
from speaker_actor import losses
from speaker_actor.evaluation.scores import evaluate_actor
from speaker_actor.training.dataset import Dataset

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
SHORT = {"actors": 1, "speakers": 1, "epochs": 2, "hidden": 16, "joint_steps": 30}


@pytest.fixture(scope="module")
def corpus():
    return sa.random_corpus(maps=2, paragraphs=25)


@pytest.fixture(autouse=True)
def quick_and_exact(monkeypatch):
    monkeypatch.setattr("speaker_actor.training.dataset._GENERATED_MAPS", 1)
    # cuDNN would round to ten bits.
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)


def table_and_batch(model, corpus):
    dataset = Dataset(corpus, model.reader, model.pose_table(corpus.worlds[0]))
    return dataset.table, [variants[0] for variants in dataset.training.variants[:24]]


def loss_and_gradients(network, table, batch, device):
    """The network is in evaluation mode, and the draws and rewards are fixed, so nothing is random."""
    network = copy.deepcopy(network).to(device)
    rewards = np.linspace(0, 1, len(batch))
    loss = losses.supervised_loss(network, table, batch)
    loss = loss + losses.reinforce_loss(network, table, [example.pair for example in batch], rewards)
    gradients = torch.autograd.grad(loss, list(network.parameters()), materialize_grads=True)
    assert loss.device == device
    return loss.item(), [gradient.cpu() for gradient in gradients]


@needs_gpu
@pytest.mark.parametrize(
    "settings", [{}, {"memory": "both"}, {"observation": "bag"}, {"observation": "none"}]
)
def test_a_gpu_gives_the_cpus_gradients(corpus, settings):
    model = sa.train_actor(corpus, **SHORT, **settings)
    table, batch = table_and_batch(model, corpus)
    for network in (model.actors[0], model.speakers[0]):
        expected_loss, expected = loss_and_gradients(network, table, batch, CPU)
        loss, gradients = loss_and_gradients(network, table, batch, choose_device("cuda"))
        assert loss == pytest.approx(expected_loss, rel=1e-4)
        whole = torch.cat([gradient.ravel() for gradient in expected]).norm()
        assert whole > 0
        for ours, theirs in zip(gradients, expected, strict=True):
            # A gradient that is nearly 0 is only rounding error.
            assert (ours - theirs).norm() <= 1e-4 * theirs.norm() + 1e-6 * whole


@needs_gpu
@pytest.mark.parametrize(
    "settings",
    [{"synthetic": "reinforce", "memory": "both"}, {"synthetic": "supervised", "reward": "likelihood"}],
)
def test_training_stays_on_the_gpu(corpus, settings, monkeypatch, tmp_path):
    devices = set()
    minimise = Optimizer.minimise

    def watch(optimizer, loss, network, learning_rate):
        tensors = [loss, *network.parameters(), *optimizer.tensors().values()]
        devices.update(tensor.device.type for tensor in tensors)
        minimise(optimizer, loss, network, learning_rate)

    monkeypatch.setattr(Optimizer, "minimise", watch)
    model = sa.train_joint(corpus, device="cuda", **SHORT | {"epochs": 10}, learning_rate=0.02, **settings)
    assert (devices, device_of(model.networks)) == ({"cuda"}, CPU)
    model.save(tmp_path / "model")
    loaded = sa.load(tmp_path / "model")
    # Staying put would score 0.11, and runs on a CPU score from 0.7 to 0.85.
    assert evaluate_actor(loaded, corpus)["sentence_accuracy"] > 0.5


@needs_gpu
@pytest.mark.parametrize("second", ["cuda", "cpu"])
def test_a_run_on_a_gpu_resumes_on_either_device(corpus, second, monkeypatch, tmp_path):
    monkeypatch.setattr("rl_core.runtime.checkpoint.SECONDS_APART", 0)
    # A finished run leaves the checkpoint from before its last round.
    run = {"checkpoint": tmp_path / "run", **SHORT}
    unbroken = sa.train_actor(corpus, device="cuda", **run)
    monkeypatch.setattr(Checkpoint, "save", lambda *_: pytest.fail("an earlier round was repeated"))
    resumed = sa.train_actor(corpus, device=second, resume=True, **run)
    # The last round is the actor's, so the speaker comes from the checkpoint as it is.
    torch.testing.assert_close(
        resumed.speakers[0].state_dict(), unbroken.speakers[0].state_dict(), rtol=0, atol=0
    )
    if second == "cuda":
        # The weights end in half precision, whose last bit may differ.
        torch.testing.assert_close(
            resumed.actors[0].state_dict(), unbroken.actors[0].state_dict(), rtol=2e-3, atol=1e-4
        )


def test_every_tensor_is_made_on_the_networks_device(corpus):
    """The meta device holds no numbers, but refuses to mix its tensors with the CPU's, as a GPU does."""
    model = sa.train_actor(corpus, **SHORT | {"epochs": 1}, memory="both")
    table, batch = table_and_batch(model, corpus)
    pairs = [example.pair for example in batch]
    for network in (model.actors[0], model.speakers[0]):
        elsewhere = copy.deepcopy(network).to("meta").train()
        assert losses.supervised_loss(elsewhere, table, batch).is_meta
        assert losses.reinforce_loss(elsewhere, table, pairs, np.ones(len(pairs))).is_meta

    # A search needs numbers, so here it is the tensors made without a device that go astray.
    def rewarded_losses():
        torch.manual_seed(0)
        of_actor = losses.actor_reward_loss(model.actors[0], table, pairs)
        of_speaker = losses.speaker_reward_loss(
            model.speakers[0], model.actors, model.reader, table, pairs, "likelihood"
        )
        return of_actor.item(), of_speaker.item()

    expected = rewarded_losses()
    with torch.device("meta"):
        assert rewarded_losses() == expected


def test_lstms_keep_the_mode_that_cudnn_needs_for_gradients():
    networks = sa.load("sail").networks.eval()
    del networks["cutter"]  # It takes gradients only in training mode.
    in_training = [module for module in networks.modules() if module.training]
    assert in_training == [module for module in networks.modules() if isinstance(module, torch.nn.LSTM)]
    assert {module.dropout for module in in_training} == {0}


def test_an_absent_gpu_is_a_clear_error(corpus, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(InputError, match="cuda is not available"):
        sa.train_actor(corpus, device="cuda")
