"""The second reading with a real encoder, which is fetched from the Hugging Face hub."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from backtrack_parser import Parser, Settings, evaluate, load, train
from backtrack_parser.encoders.source import fetch, locate
from rl_core import InputError

pytestmark = pytest.mark.release
ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
SETTINGS = Settings(epochs=4, encoder_epochs=4, hidden=32, embedding=16, lookahead=0, regime="sl")


def command(*arguments, text="", **environment):
    program = Path(sys.executable).with_name("backtrack-parser")
    return subprocess.run(
        [program, *map(str, arguments)],
        input=text,
        capture_output=True,
        text=True,
        env=os.environ | environment,
    )


@pytest.fixture(scope="module")
def folder():
    try:
        return fetch(*locate(ENCODER))
    except InputError as error:
        pytest.skip(f"the hub cannot be reached: {error}")


@pytest.fixture(scope="module")
def files(tmp_path_factory, treebank):
    files = tmp_path_factory.mktemp("second")
    (files / "prose.txt").write_text("\n\n".join(" ".join(one.words) for one in treebank[400:]))
    return files


@pytest.fixture(scope="module")
def both(folder, files, treebank):
    parser = train(
        treebank[:300], treebank[300:400], SETTINGS, encoder=ENCODER, unlabelled=files / "prose.txt"
    )
    parser.save(files / "model")
    return load(files / "model")


def test_each_budget_is_a_ceiling_and_buys_accuracy(both, unseen):
    results = [evaluate(both, unseen, budget=budget) for budget in (0, 0.3, 1)]
    assert results[0]["las"] + 1 < results[1]["las"] < results[2]["las"]
    assert 0.25 < results[1]["reread"] <= 0.3
    assert results[2]["reread"] == 1
    assert both.info["trained_on"]["labelled_words"] > 2_000
    assert len(both.model.second_reader.source.revision) == 40


def test_eight_bits_give_the_vectors_of_the_float_pass(folder, monkeypatch):
    from backtrack_parser.encoders import int8
    from backtrack_parser.encoders.transformer import TransformerEncoder

    sentences = [["The", "dog", "didn't", "bite", "."], [], ["", "\ud800", "x" * 5_000], ["again"] * 700]
    vectors = []
    for is_fast in (True, False):
        monkeypatch.setattr(int8, "is_fast", lambda is_fast=is_fast: is_fast)
        vectors.append(TransformerEncoder(folder).encode(sentences).vectors)
    assert vectors[0].shape == (708, 386)
    assert 0 < np.abs(vectors[0] - vectors[1]).mean() < 0.1


def test_a_trace_shows_the_costly_back(both, unseen):
    [trace] = both.trace(unseen[:1], budget=1)
    assert [step.action for step in trace.steps[-2:]] == ["BACK", "REREAD"]
    assert [trace.sentence] == both.parse(unseen[:1], budget=1)


def test_fine_tuning_keeps_the_second_reader_and_can_teach_it_a_label(both, treebank, unseen):
    def renamed(sentences):
        return [replace(one, deprels=[x.replace("amod", "adj") for x in one.deprels]) for one in sentences]

    assert train(treebank[:10], init=both).model.second_reader is both.model.second_reader
    tuned = train(renamed(treebank[:200]), init=both, encoder=ENCODER)
    assert (
        evaluate(tuned, renamed(unseen), budget=1)["las"] > evaluate(both, renamed(unseen), budget=1)["las"]
    )


def test_a_stopped_run_resumes_to_the_same_model(both, files, treebank, tmp_path, monkeypatch):
    from backtrack_parser.training.second_stage import SecondStage

    def run():
        options = {"unlabelled": files / "prose.txt", "checkpoint": tmp_path / "run", "resume": True}
        return train(treebank[:300], treebank[300:400], SETTINGS, encoder=ENCODER, **options)

    monkeypatch.setattr("rl_core.runtime.checkpoint.SECONDS_APART", 0)
    with monkeypatch.context() as patch:
        patch.setattr(SecondStage, "_label", None)
        with pytest.raises(TypeError):
            run()
    monkeypatch.setattr("backtrack_parser.training.second_learner.SecondLearner.run_epoch", None)
    assert np.array_equal(run().model.weights.output, both.model.weights.output)
    assert not (tmp_path / "run.second").exists()


def test_offline_it_says_so_and_takes_a_folder(both, files, folder, tmp_path):
    offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path)}
    arguments = ["parse", files / "model", "-", "--input", "words", "--json", "--budget", 1]
    refused = command(*arguments, text="the man see a ship .", **offline)
    assert refused.returncode == 2
    assert "--encoder FOLDER" in refused.stderr
    answered = command(*arguments, "--encoder", folder, text="the man see a ship .", **offline)
    assert json.loads(answered.stdout)["reread"]


def test_another_encoder_or_one_without_safetensors_is_refused(both, folder, tmp_path):
    reader = both.model.second_reader
    other = replace(reader, source=replace(reader.source, checksum=0))
    with pytest.raises(InputError, match="not the encoder that this model was trained with"):
        Parser(replace(both.model, second_reader=other)).parse([["a"]], budget=1)
    shutil.copytree(folder, tmp_path / "copy")
    (tmp_path / "copy" / "model.safetensors").rename(tmp_path / "copy" / "pytorch_model.bin")
    with pytest.raises(InputError, match="safetensors"):
        Parser(both.model, encoder=tmp_path / "copy").parse([["a"]], budget=1)


def test_evaluate_draws_accuracy_against_time(both, files, unseen):
    (files / "test.conllu").write_text("".join(one.to_conllu() for one in unseen[:50]))
    done = command(
        "evaluate", files / "model", files / "test.conllu", "--plot", files / "curve.svg", "--json"
    )
    budgets = json.loads(done.stdout)["budgets"]
    assert [point["reread"] <= float(budget) for budget, point in budgets.items()] == [True] * 5
    assert "<svg" in (files / "curve.svg").read_text()
