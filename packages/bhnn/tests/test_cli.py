import json

import pytest

import bhnn


@pytest.fixture(scope="module")
def model(run_tool, tmp_path_factory):
    path = tmp_path_factory.mktemp("bhnn") / "agent.safetensors"
    flags = "--budget 0.3 --max-episode-steps 30 --steps 30000 --copies 64 --free 0 --json"
    results = json.loads(run_tool("bhnn", "train", "CartPole-v1", "--out", path, *flags.split()).stdout)
    assert results["training_steps"] >= 30_000
    return path


def test_evaluate_agrees_with_python(run_tool, model):
    results = json.loads(run_tool("bhnn", "evaluate", model, "--episodes", 50, "--json").stdout)
    assert results == bhnn.load(model).evaluate(50)
    assert 25 < results["return"] <= 30


def test_predict_replays_episodes_and_names_a_bad_line(run_tool, model):
    agent, observation = bhnn.load(model), [0.0, 0.1, 0.15, 0.5]
    expected = agent.act(lambda: observation, free=observation[:1])
    done = run_tool(
        "bhnn", "predict", model, "-", stdin=f"{observation}\n\n{observation}\n[1, 2]\n", status=2
    )
    steps = [json.loads(line) for line in done.stdout.splitlines()]
    assert steps == [{"line": line, "action": expected, "looked": True} for line in (1, 3)]
    assert "standard input, line 4: the observation has shape (2,)" in done.stderr


def test_train_needs_a_budget_or_a_cost(run_tool, tmp_path):
    assert (
        "either a budget"
        in run_tool("bhnn", "train", "CartPole-v1", "--out", tmp_path / "a", status=2).stderr
    )
