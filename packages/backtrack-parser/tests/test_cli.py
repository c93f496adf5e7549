import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from backtrack_parser import compare, evaluate, load
from rl_core.runtime.files.model_file import save_model

TOOL = "backtrack-parser"


@pytest.fixture(scope="module")
def files(tmp_path_factory, parser, treebank, unseen):
    folder = tmp_path_factory.mktemp("files")
    parser.save(folder / "model")
    for name, sentences in (("train", treebank), ("test", unseen)):
        (folder / name).write_text("".join(sentence.to_conllu() for sentence in sentences))
    (folder / "broken").write_text("# a comment\n1\tword\n")
    save_model(folder / "foreign", "rl-core", "dqn", {"weights": np.zeros(1)}, {})
    return folder


def test_train_parse_and_evaluate(files, run_tool, unseen, tmp_path):
    (config := tmp_path / "settings.toml").write_text("hidden = 32\nembedding = 16\nepochs = 8\n")
    run_tool(
        TOOL, "train", files / "train", "--out", (out := tmp_path / "m"), "--lookahead", 1, "--config", config
    )
    parser = load(out)
    assert (parser.info["settings"]["hidden"], parser.info["settings"]["lookahead"]) == (32, 1)
    output = run_tool(TOOL, "parse", out, "-", stdin=(files / "test").read_text()).stdout
    assert output == "".join(sentence.to_conllu() for sentence in parser.parse(unseen))
    scores = json.loads(
        run_tool(TOOL, "evaluate", out, files / "test", "--against", files / "model", "--json").stdout
    )
    assert scores["las"] == evaluate(parser, unseen)["las"] > 90
    assert scores["against"] == compare(parser, load(files / "model"), unseen)


def test_trace_decodes_its_input_and_can_write_a_picture_to_standard_output(files):
    command = [Path(sys.executable).with_name(TOOL), "trace", files / "model", "-", "--svg", "-"]
    text = "the привет".encode("koi8-r")
    done = subprocess.run([*command, "--encoding", "koi8-r"], input=text, capture_output=True, check=True)
    assert "привет" in [node.text for node in ElementTree.fromstring(done.stdout).iter()]


def test_the_demo_gets_its_sentences_right(run_tool):
    results = json.loads(run_tool(TOOL, "demo", "--json").stdout)
    assert results["en"]["4 think"] == "VERB  root"
    assert results["en"]["7 plan"] == "NOUN  nsubj of work"
    assert results["fr"]["2 chat"] == "NOUN  nsubj of aime"
    assert results["fr"]["10 pluie"] == "NOUN  obj of aime"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("parse model missing", "missing: No such file"),
        ("parse model broken --out test", "broken, line 2: a CoNLL-U line has 10 columns"),
        ("parse test test", "test: is not a backtrack-parser model"),
        ("evaluate foreign test", "foreign: is a rl-core model"),
        ("train train --out train", "train: is also an input"),
        ("train train --init model --out model", "model: is also an input"),
        ("read model test --out model", "model: is also an input"),
        ("trace model man --html page --svg page", "two outputs"),
        ("trace model caf\udce9 --html page", "not valid UTF-8"),
    ],
)
def test_mistakes_exit_2_and_lose_nothing(files, run_tool, monkeypatch, arguments, message):
    monkeypatch.chdir(files)
    before = {path: path.read_bytes() for path in files.iterdir()}
    assert message in run_tool(TOOL, *arguments.split(), status=2).stderr
    assert {path: path.read_bytes() for path in files.iterdir()} == before


@pytest.mark.parametrize(
    ("arguments", "absent"), [("train --help", {"torch", "numba"}), ("parse model test", {"torch"})]
)
def test_commands_import_only_what_they_need(files, arguments, absent):
    script = "import sys; from backtrack_parser.cli import main; main(); print(*sys.modules, file=sys.stderr)"
    command = [sys.executable, "-c", script, *arguments.split()]
    modules = subprocess.run(command, cwd=files, capture_output=True, text=True, check=True).stderr.split()
    assert "backtrack_parser.cli" in modules
    assert not absent & set(modules)
