"""Training that is stopped, by a signal, a full disk or a loss that is not a number, loses nothing."""

import math
import os
import random
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

import backtrack_parser
import rdt_recoc
from backtrack_parser.training import learner
from rdt_recoc.tree import training as tree_training
from rl_core import Diverged, InputError
from rl_core.runtime.checkpoint import Checkpoint
from rl_core.runtime.training import train_to

KINDS = ["rdt", "recoc", "bhnn", "actor", "parser"]


def start(command, out, **options):
    arguments = [Path(sys.executable).parent / command[0], *command[1:], "--out", out, "--resume"]
    environment = os.environ | {"RL_CORE_CHECKPOINT_SECONDS": "0"}
    return subprocess.Popen(
        arguments, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, **options
    )


def same_weights(first, second):
    ours, theirs = load_file(first), load_file(second)
    return ours.keys() == theirs.keys() and all(np.array_equal(ours[name], theirs[name]) for name in ours)


@pytest.mark.release
@pytest.mark.parametrize("kind", KINDS)
def test_killed_runs_resume_to_the_same_weights(trainings, run_tool, tmp_path, kind):
    command, out, checkpoint, draw = (
        trainings[kind],
        tmp_path / "model",
        tmp_path / "model.checkpoint",
        random.Random(kind),
    )
    run_tool(*command, "--out", tmp_path / "unbroken")
    out.write_text("an earlier model")

    def stamp():
        return checkpoint.stat().st_mtime_ns if checkpoint.exists() else None

    for number, status in ((signal.SIGKILL, -9), (signal.SIGINT, 130), (signal.SIGTERM, 143)):
        # A test runner may have been started with Ctrl-C ignored, which its children would inherit.
        process = start(command, out, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
        for _ in range(draw.randint(1, 3)):
            before = stamp()
            while stamp() == before and process.poll() is None:
                time.sleep(0.001)
        time.sleep(draw.uniform(0, 0.02))
        process.send_signal(number)
        errors = process.communicate()[1]
        assert (process.returncode, "Traceback" in errors, out.read_text()) == (
            status,
            False,
            "an earlier model",
        )
    kept = checkpoint.read_bytes()
    full = start(command, out, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)))
    assert "model.checkpoint: File too large" in full.communicate()[1]
    assert (full.returncode, checkpoint.read_bytes(), out.read_text()) == (2, kept, "an earlier model")
    assert "from the beginning" not in start(command, out).communicate()[1]
    assert same_weights(out, tmp_path / "unbroken")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model", "unbroken"]


@pytest.mark.parametrize("kind", ["rdt", "bhnn", "actor", "parser"])
def test_an_unwritable_output_is_refused_before_training(trainings, run_tool, tmp_path, kind):
    assert "does not exist" in run_tool(*trainings[kind], "--out", tmp_path / "no" / "model", status=2).stderr


def fit(estimator):
    X = np.random.default_rng(0).normal(size=(300, 4))
    return lambda **options: estimator().fit(X, (X[:, :3] > 0) @ [1, 2, 4], **options)


@pytest.fixture
def learners(samples):
    small = backtrack_parser.Settings(epochs=14, hidden=8, embedding=8)
    codes = {"n_bits": 6, "hidden": 8, "epochs": 4, "random_state": 0}
    return {
        "tree": fit(lambda: rdt_recoc.RDTClassifier(epochs=4, depth=3, leaf="linear", random_state=0)),
        "paper tree": fit(lambda: rdt_recoc.RDTClassifier(epochs=4, preset="paper", random_state=0)),
        "codes": fit(lambda: rdt_recoc.RECOCClassifier(**codes, regulariser=0.1)),
        "table": fit(
            lambda: rdt_recoc.RECOCClassifier(**codes, preset="paper", gradient="reinforce", decoder="table")
        ),
        "parser": lambda **options: backtrack_parser.train(
            list(backtrack_parser.read_conllu(samples / "trees.conllu"))[:40], None, small, **options
        ),
    }


@pytest.mark.parametrize("name", ["tree", "paper tree", "codes", "table", "parser"])
def test_a_run_can_be_resumed_after_every_round(learners, tmp_path, monkeypatch, name):
    monkeypatch.setattr("rl_core.runtime.checkpoint.SECONDS_APART", 0)
    learners[name]().save(tmp_path / "unbroken")
    save, stops = Checkpoint.save, []

    def save_and_stop(*arguments):
        stops.append(save(*arguments))
        raise KeyboardInterrupt

    monkeypatch.setattr(Checkpoint, "save", save_and_stop)
    while not (tmp_path / "model").exists():
        try:
            train_to(
                tmp_path / "model", [], lambda checkpoint: learners[name](checkpoint=checkpoint, resume=True)
            )
        except KeyboardInterrupt:
            assert len(stops) < 20
    assert len(stops) >= 3
    assert same_weights(tmp_path / "model", tmp_path / "unbroken")


def test_a_run_is_not_resumed_on_other_data(tmp_path, monkeypatch):
    monkeypatch.setattr("rl_core.runtime.checkpoint.SECONDS_APART", 0)
    tree, X = rdt_recoc.RDTClassifier(epochs=2, random_state=0), np.eye(4)
    tree.fit(X, [0, 0, 1, 1], checkpoint=tmp_path / "run")
    with pytest.raises(InputError, match="differs in data"):
        tree.fit(X, [0, 1, 1, 1], checkpoint=tmp_path / "run", resume=True)


@pytest.mark.parametrize(
    ("name", "package", "module", "function", "calls"),
    [
        ("tree", rdt_recoc, tree_training, "run_epoch", 6),
        ("parser", backtrack_parser, learner, "feats_loss", 5),
    ],
)
def test_a_diverged_run_leaves_its_last_good_model(
    learners, tmp_path, monkeypatch, name, package, module, function, calls
):
    monkeypatch.setattr("rl_core.runtime.checkpoint.SECONDS_APART", 0)
    real, factors = getattr(module, function), iter([1] * calls + [math.nan])
    monkeypatch.setattr(module, function, lambda *arguments: real(*arguments) * next(factors, 1))
    (out := tmp_path / "model").write_text("an earlier model")
    with pytest.raises(InputError, match=r"not finite.* is in .*model.last-good") as stop:
        train_to(out, [], lambda checkpoint: learners[name](checkpoint=checkpoint))
    assert isinstance(stop.value.__cause__, Diverged)
    assert (out.read_text(), package.load(tmp_path / "model.last-good") is not None) == (
        "an earlier model",
        True,
    )
