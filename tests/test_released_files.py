"""What release 0.3.0 wrote still opens: its models keep their answers, and its checkpoints resume.

The files in format-2 were written by released.py at commit 629396f, and are never remade.
"""

import json
import runpy
import shutil
from pathlib import Path

import numpy as np
import pytest
from safetensors import safe_open

import bhnn
import rl_core
from bhnn.migration import migrate as bhnn_migration
from rl_core.runtime.files.model_file import open_model

HERE = Path(__file__).parent
FOLDER = HERE / "format-2"
RELEASED = runpy.run_path(str(HERE / "released.py"))
EXPECTED = json.loads((FOLDER / "expected.json").read_text())


def assert_same_answers(name, model):
    expected = EXPECTED[name]
    if isinstance(expected[0], float):
        expected = pytest.approx(expected, abs=1e-4)
    assert RELEASED["answers"](name, model, FOLDER) == expected


def test_there_is_a_file_of_every_kind():
    kinds = set()
    for path in [*FOLDER.glob("*.safetensors"), *FOLDER.glob("*.checkpoint")]:
        with safe_open(path, "numpy") as file:
            metadata = json.loads(file.metadata()["model"])
        assert metadata["format_version"] == 2
        kinds.add(metadata["kind"])
    agents = {"reinforce", "a2c", "a3c", "ppo", "dqn", "tabular", "bhnn"}
    assert kinds >= {*agents, "rdt", "rdt-regressor", "recoc", "actor", "speaker", "checkpoint"}


@pytest.mark.parametrize("name", EXPECTED)
def test_a_model_keeps_its_answers_also_when_saved_again(name, tmp_path):
    package, _ = RELEASED["MODELS"][name]
    model = package.load(FOLDER / f"{name}.safetensors")
    assert_same_answers(name, model)
    model.save(tmp_path / "again")
    assert_same_answers(name, package.load(tmp_path / "again"))


@pytest.mark.parametrize("name", ["rdt", "rdt-text", "recoc", "actor"])
def test_a_checkpoint_needs_only_its_last_round(name, tmp_path, monkeypatch):
    # Any round before the last would save the checkpoint again.
    monkeypatch.setattr("rl_core.runtime.checkpoint.SECONDS_APART", 0)
    saved = FOLDER / f"{name}.checkpoint"
    copy = Path(shutil.copy(saved, tmp_path))
    _, train = RELEASED["MODELS"][name]
    assert_same_answers(name, train(FOLDER, checkpoint=copy, resume=True))
    assert copy.read_bytes() == saved.read_bytes()


def test_a_parsers_checkpoint_needs_only_its_last_round(tmp_path, monkeypatch):
    """The segmenter is learned afresh, so it is the network that must match the released model's."""
    monkeypatch.setattr("rl_core.runtime.checkpoint.SECONDS_APART", 0)
    saved = FOLDER / "parser.checkpoint"
    copy = Path(shutil.copy(saved, tmp_path))
    package, train = RELEASED["MODELS"]["parser"]
    resumed = train(FOLDER, checkpoint=copy, resume=True).model
    released = package.load(FOLDER / "parser.safetensors").model
    for ours, theirs in zip(resumed.weights, released.weights, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=0.002)
    np.testing.assert_allclose(resumed.encoder.embeddings, released.encoder.embeddings, atol=0.01)
    assert copy.read_bytes() == saved.read_bytes()


def weights_after_resuming(saved, train, tmp_path):
    """Return an agent's updates in this run, and how far its weights moved from the checkpoint's."""
    updates = []
    agent = train(checkpoint=shutil.copy(saved, tmp_path), resume=True, callback=updates.append)
    package, migrate = (
        ("bhnn", bhnn_migration) if isinstance(agent, bhnn.BHNN) else ("rl-core", agent.migrate)
    )
    with open_model(saved, package, migrate=migrate) as file:
        moved = [
            np.abs(own.detach().numpy() - file.arrays[name]).max()
            for name, own in agent.network.named_parameters()
        ]
    return updates, max(moved)


@pytest.mark.parametrize("name", ["ppo", "dqn", "bhnn"])
def test_an_agent_goes_on_from_its_checkpoint(name, tmp_path):
    _, train = RELEASED["MODELS"][name]
    saved = FOLDER / f"{name}.checkpoint"
    updates, moved = weights_after_resuming(saved, lambda **run: train(FOLDER, **run), tmp_path)
    # The run was one update from its end, where the step size is nearly 0.
    assert len(updates) <= 2 < updates[0].updates
    assert 0 < moved < 0.01


@pytest.mark.parametrize("kind", [rl_core.PPO, rl_core.DQN])
def test_an_agent_goes_on_from_a_checkpoint_of_format_1(kind, tmp_path):
    """Release 0.1.0 stopped these half way through 3,000 steps."""
    agent = kind("CartPole-v1", hidden=8, seed=0)
    saved = HERE / "format-1" / f"{agent.kind}.checkpoint"
    updates, moved = weights_after_resuming(saved, lambda **run: agent.learn(3000, **run), tmp_path)
    assert updates[0].steps > 1500
    assert 0 < moved < 0.2
