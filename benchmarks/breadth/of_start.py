"""What each command costs before it has any input."""

import os
import tempfile
from functools import partial
from unittest.mock import patch

import numpy as np
from harness import Case, script

from benchmarking import measure

TOOLS = ["rdt-recoc", "bhnn", "speaker-actor", "backtrack-parser"]
HELP = "import cyclopts; cyclopts.App()(['--help'])"
ONE_KERNEL = "import numba; numba.njit(lambda x: x + 1)(1)"
HEADER = "import sys, safetensors.numpy; safetensors.numpy.load_file(sys.argv[1])"


def first_run(*command):
    with tempfile.TemporaryDirectory() as empty, patch.dict(os.environ, NUMBA_CACHE_DIR=empty):
        return measure(*command)


def cases(_, folder):
    from rl_core.runtime.files.model_file import find_model

    X = np.random.default_rng(1).normal(size=(500, 2))
    table, text, model = folder / "rows.csv", folder / "one.txt", folder / "tree"
    np.savetxt(table, np.c_[X, X[:, 0] > 0], "%.3g", ",", header="a,b,label", comments="")
    text.write_text("It rains.")
    measure("backtrack-parser", "parse", "en", text, "--out", trees := folder / "trees.conllu")
    trees.write_text(trees.read_text() * 20)
    train = ["rdt-recoc", "train", table, "--leaf", "linear", "--out", model]
    measure(*train)
    for tool in TOOLS:
        yield Case(
            f"`{tool} --help`",
            lambda verb, tool=tool: measure(tool, *verb, "--help"),
            "Floor: an empty cyclopts app",
            lambda _: script(HELP),
            ([], ["train"]),
        )
    yield Case(
        "`info`",
        lambda given: measure(given[0], "info", given[1]),
        "Floor: reading the arrays",
        lambda given: script(HEADER, given[1]),
        (("rdt-recoc", model), ("backtrack-parser", find_model("en", "backtrack-parser"))),
    )
    firsts = {
        "backtrack-parser parse": ["backtrack-parser", "parse", "en", text],
        "backtrack-parser train": [
            "backtrack-parser",
            "train",
            trees,
            "--epochs",
            1,
            "--out",
            folder / "out",
        ],
        "rdt-recoc train": train,
        "rdt-recoc predict": ["rdt-recoc", "predict", model, table],
        "rdt-recoc demo": ["rdt-recoc", "demo"],
    }
    for name, command in firsts.items():
        run = partial(lambda command, _: first_run(*command), command)
        yield Case(
            f"`{name}`, first run ever", run, "Floor: compiling one line", lambda _: script(ONE_KERNEL)
        )
    needs = ["sklearn.tree", "torch, gymnasium", "torch", "numba"]
    for tool, modules in zip(TOOLS, needs, strict=True):
        yield Case(
            f"`{tool} demo`",
            lambda _, tool=tool: measure(tool, "demo"),
            f"Floor: `import {modules}`",
            lambda _, modules=modules: script(f"import {modules}"),
        )
