"""One small training run of each tool, on data made here."""

import runpy
from pathlib import Path

import numpy as np
import pytest

PACKAGES = Path(__file__).parent.parent / "packages"


@pytest.fixture(scope="session")
def samples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    X = np.random.default_rng(0).normal(size=(3000, 5))
    rows = np.c_[X, (X[:, :3] > 0) @ [1, 2, 4]]
    np.savetxt(folder / "table.csv", rows, "%.3g", ",", header="a,b,c,d,e,label", comments="")
    generate = runpy.run_path(str(PACKAGES / "backtrack-parser/tests/grammar.py"))["generate"]
    (folder / "trees.conllu").write_text("".join(sentence.to_conllu() for sentence in generate(200, 0)))
    return folder


@pytest.fixture(scope="session")
def trainings(samples):
    """The commands, less ``--out``. Each takes a second or two, in many rounds."""
    office = PACKAGES / "speaker-actor/examples/office.jsonl"
    commands = {
        "rdt": ["rdt-recoc", "train", samples / "table.csv", "--epochs 400 --depth 5"],
        "recoc": [
            "rdt-recoc",
            "train",
            samples / "table.csv",
            "--model recoc --epochs 30 --hidden 16 --bits 8",
        ],
        "bhnn": [
            "bhnn",
            "train",
            "bhnn/Rooms-v0",
            "--cost 1 --slip 0.1 --copies 8 --rollout-steps 16 --steps 6000 --max-episode-steps 20",
        ],
        "actor": ["speaker-actor", "train actor", office, "--actors 1 --speakers 1 --epochs 20 --hidden 8"],
        "parser": [
            "backtrack-parser",
            "train",
            samples / "trees.conllu",
            "--epochs 35 --hidden 16 --embedding 8",
        ],
    }
    return {
        name: [tool, *verb.split(), str(data), *flags.split()]
        for name, (tool, verb, data, flags) in commands.items()
    }
