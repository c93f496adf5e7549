import csv
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import rdt_recoc


@pytest.fixture(scope="module")
def trained(blobs, run_tool, tmp_path_factory):
    X, y, *_ = blobs(5, 40, features=2, noise=0.05)
    folder = tmp_path_factory.mktemp("cli")
    names = np.array(["$a$", "$\\b$", "<c>", "007", "NA"])[y]
    frame = pd.DataFrame({"row": [f"r{n}" for n in range(200)], "u": X[:, 0], "v": X[:, 1], "kind": names})
    frame.to_csv(folder / "rows.csv", index=False)
    (folder / "settings.toml").write_text('depth = 4\nleaf = "constant"\n')
    flags = "--label", "kind", "--id", "row", "--config", folder / "settings.toml", "--epochs", 30
    run_tool("rdt-recoc", "train", folder / "rows.csv", "--out", folder / "model", *flags)
    return folder / "model", folder / "rows.csv", frame


def test_predict_and_evaluate(run_tool, trained):
    model, rows, frame = trained
    assert rdt_recoc.load(model).get_params()["depth"] == 4
    assert (
        run_tool("rdt-recoc", "predict", model, "-", stdin=rows.read_text()).stdout.split()
        == frame["kind"].tolist()
    )
    output = run_tool("rdt-recoc", "predict", model, rows, "--top-k", 2, "--scores", "--id", "row").stdout
    header, first, *_ = csv.reader(output.splitlines())
    assert (header, first[:2]) == (["row", "label_1", "score_1", "label_2", "score_2"], ["r0", "$a$"])
    results = json.loads(run_tool("rdt-recoc", "evaluate", model, rows, "--json").stdout)
    assert (results["accuracy"], results["rows"]) == (1, 200)
    assert 2 <= results["operations_per_row"] <= 4


def test_a_closed_pipe_ends_quietly(trained, tmp_path):
    model, _, frame = trained
    pd.concat([frame] * 300).to_csv(tmp_path / "long.csv", index=False)
    command = [
        sys.executable,
        "-c",
        "from rdt_recoc.cli import main; main()",
        "predict",
        model,
        tmp_path / "long.csv",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


@pytest.mark.parametrize("picture", ["regions", "hierarchy", "tradeoff"])
def test_pictures(run_tool, trained, tmp_path, picture):
    model, rows, _ = trained
    run_tool(
        "rdt-recoc",
        "plot",
        picture,
        *((rows, model) if picture == "tradeoff" else (model, rows)),
        "--out",
        tmp_path / "p.svg",
    )
    assert ElementTree.parse(tmp_path / "p.svg").getroot().tag.endswith("svg")
    words = {"regions": "5 classes", "hierarchy": "$\\b$ 100%", "tradeoff": "dot products per row"}[picture]
    assert words in (tmp_path / "p.svg").read_text()


def test_codes_and_their_flags(run_tool, trained, tmp_path):
    _, rows, _ = trained
    command = (
        "rdt-recoc",
        "train",
        rows,
        "--out",
        tmp_path / "codes",
        "--label",
        "kind",
        "--id",
        "row",
        "--bits",
        9,
    )
    assert "n_bits is not a setting of RDTClassifier" in run_tool(*command, status=2).stderr
    run_tool(*command, "--model", "recoc")
    codes = f"rdt_recoc.load({str(tmp_path / 'codes')!r}).transform([[0, 0]])"
    check = f"import sys, rdt_recoc; print({codes}.shape, 'torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", check], text=True).strip() == "(1, 9) False"


def test_letter(shared_data):
    letter = shared_data / "classification" / "letter"
    model = rdt_recoc.fit_file(rdt_recoc.RDTClassifier(epochs=30, random_state=0), letter / "train.csv.gz")
    assert rdt_recoc.evaluate_file(model, letter / "test.csv.gz")["accuracy"] > 0.9


def test_predict_answers_a_row_before_the_next_is_sent(trained):
    model, _, frame = trained
    command = [sys.executable, "-c", "from rdt_recoc.cli import main; main()", "predict", model, "-"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with (
        subprocess.Popen([*command, "--json", "--threads", "2"], **pipes) as process,
        ThreadPoolExecutor(1) as pool,
        process.stdin,
    ):
        process.stdin.write("v,u\n")
        for row in frame.iloc[::50].itertuples():
            process.stdin.write(f"{row.v},{row.u}\n")
            assert json.loads(pool.submit(process.stdout.readline).result(timeout=120)) == {"label": row.kind}


def test_predicting_from_a_table_imports_neither_torch_nor_scikit_learn(trained):
    model, rows, _ = trained
    report = "atexit.register(lambda: print({'torch', 'sklearn'} & set(sys.modules)))"
    script = f"import atexit, sys; {report}; from rdt_recoc.cli import main; main()"
    output = subprocess.check_output([sys.executable, "-c", script, "predict", model, rows], text=True)
    assert output.splitlines()[200:] == ["set()"]


def test_a_picture_may_not_replace_an_input_and_names_any_file(run_tool, trained, tmp_path):
    model, rows, _ = trained
    renamed = tmp_path / os.fsdecode(b"caf\xe9.svg")
    renamed.write_bytes(model.read_bytes())
    command = ("rdt-recoc", "plot", "tradeoff", rows, renamed, "--out")
    assert "is also an input" in run_tool(*command, renamed, status=2).stderr
    run_tool(*command, tmp_path / "curve.svg")
    assert "caf\\xe9.svg" in (tmp_path / "curve.svg").read_text()
