"""RECOC on a GPU, against the CPU."""

import numpy as np
import pytest
import torch

from rdt_recoc import RECOCClassifier, load
from rdt_recoc.codes.config import choose_config
from rdt_recoc.codes.training import CodeTrainer
from rdt_recoc.data.dataset import Dataset
from rdt_recoc.settings import CodeSettings
from rl_core import InputError
from rl_core.nn.weights import seeded

needs_a_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
VARIANTS = {
    "dense": {"hidden": 16},
    "sparse": {},
    "regularised": {"hidden": 0, "regulariser": 0.5},
    "paper": {"preset": "paper"},
    "reinforce": {"gradient": "reinforce"},
    "table": {"gradient": "reinforce", "decoder": "table"},
}


@pytest.fixture(params=VARIANTS)
def problem(request, blobs, topics):
    rows = topics(10, 40) if request.param == "sparse" else blobs(10, 40)
    return rows, {"n_bits": 10, **VARIANTS[request.param]}


def loss_and_gradients(problem, device, monkeypatch):
    """Return one batch's, without noise, and with the same sampled bits on any device."""
    (X, y, _, _), settings = problem
    draws = torch.Generator().manual_seed(0)

    def sample_on_the_cpu(logits, _):
        return torch.rand(logits.shape, generator=draws).to(logits.device) < logits.sigmoid()

    monkeypatch.setattr("rdt_recoc.codes.training.sample_bernoulli", sample_on_the_cpu)
    data = Dataset.from_rows(X, y, np.ones(len(y)))
    config = choose_config(CodeSettings(noise=0.0, **settings), data, 10)
    with seeded(0):
        trainer = CodeTrainer(data, config, np.random.default_rng(0), torch.device(device))
    # The first batch gives the table decoder its counts.
    trainer.batch_loss(torch.arange(64, 400, device=device), progress=0.3)
    loss = trainer.batch_loss(torch.arange(64, device=device), progress=0.3)
    gradients = torch.autograd.grad(loss, list(trainer.networks.parameters()))
    assert {gradient.device.type for gradient in gradients} == {device}
    return loss.item(), torch.cat([gradient.flatten() for gradient in gradients]).cpu()


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_a_gpu)])
def test_a_batch_has_the_same_gradient_on_any_device(problem, device, monkeypatch):
    expected_loss, expected = loss_and_gradients(problem, "cpu", monkeypatch)
    loss, gradient = loss_and_gradients(problem, device, monkeypatch)
    assert expected.norm() > 0.01
    assert loss == pytest.approx(expected_loss, rel=1e-4)
    assert (gradient - expected).norm() < 1e-4 * expected.norm()


@needs_a_gpu
def test_a_model_learns_on_a_gpu_and_is_saved(problem, tmp_path):
    (X, y, X_test, y_test), settings = problem
    RECOCClassifier(random_state=0, device="cuda", **settings).fit(X, y).save(tmp_path / "model")
    assert load(tmp_path / "model").score(X_test, y_test) > 0.85


@needs_a_gpu
@pytest.mark.parametrize(("first", "second"), [("cpu", "cuda"), ("cuda", "cpu")])
def test_a_run_resumes_on_another_device(blobs, tmp_path, monkeypatch, first, second):
    monkeypatch.setattr("rl_core.runtime.checkpoint.SECONDS_APART", 0)
    X, y, X_test, y_test = blobs(10, 40)
    model = RECOCClassifier(epochs=10, random_state=0, device=first).fit(X, y, checkpoint=tmp_path / "run")
    model.set_params(device=second).fit(X, y, checkpoint=tmp_path / "run", resume=True)
    assert model.score(X_test, y_test) > 0.9


def test_an_absent_gpu_is_a_clear_error(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(InputError, match="cuda is not available"):
        RECOCClassifier(device="cuda").fit(np.eye(4), [0, 1, 0, 1])
