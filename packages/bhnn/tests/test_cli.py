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
    recording = f"{observation}\n\n{observation}\n[1, 2]\n"
    done = run_tool("bhnn", "predict", model, "-", "--budget", 1, stdin=recording, status=2)
    steps = [json.loads(line) for line in done.stdout.splitlines()]
    assert steps == [{"line": line, "action": expected, "looked": True} for line in (1, 3)]
    assert "standard input, line 4: the observation has shape (2,)" in done.stderr


def test_predict_writes_a_file_but_not_over_its_input(run_tool, model, tmp_path):
    (steps := tmp_path / "steps").write_text("[0, 0, 0, 0]\n")
    run_tool("bhnn", "predict", model, steps, "--out", tmp_path / "out")
    assert (tmp_path / "out").read_text() == run_tool("bhnn", "predict", model, steps).stdout != ""
    assert "also an input" in run_tool("bhnn", "predict", model, steps, "--out", steps, status=2).stderr


def test_init_trains_an_agent_further(run_tool, model, tmp_path):
    command = "bhnn", "train", "CartPole-v1", "--init", model, "--out", tmp_path / "more", "--steps", 100
    run_tool(*command, "--slip", 0.1)
    before, after = bhnn.load(model), bhnn.load(tmp_path / "more")
    assert (after.settings, after.task.slip, after.steps > before.steps) == (before.settings, 0.1, True)
    assert "keeps its budget" in run_tool(*command, "--budget", 0.1, status=2).stderr


def test_train_needs_a_budget_or_a_cost(run_tool, tmp_path):
    assert (
        "either a budget"
        in run_tool("bhnn", "train", "CartPole-v1", "--out", tmp_path / "a", status=2).stderr
    )


def test_sweep_scores_saves_and_draws_each_run(run_tool, tmp_path):
    flags = "--budgets 0.3 0.6 --agents periodic rpg --steps 3000 --max-episode-steps 20 --json"
    outputs = "--out", tmp_path / "curve.png", "--models", tmp_path / "models"
    runs = json.loads(run_tool("bhnn", "sweep", "bhnn/Rooms-v0", *flags.split(), *outputs).stdout)["runs"]
    assert [run["observation_rate"] for run in runs] == pytest.approx([0.3, 0.6, 1], abs=0.051)
    assert (tmp_path / "curve.png").read_bytes().startswith(b"\x89PNG")
    assert bhnn.load(tmp_path / "models" / "periodic-0.6.safetensors").settings.budget == 0.6


def test_trajectories_off_the_grids(run_tool, model, tmp_path):
    run_tool("bhnn", "plot", "trajectories", model, "--out", tmp_path / "steps.svg", "--episodes", 1)
    assert "steps observed" in (tmp_path / "steps.svg").read_text()


def test_a_module_in_the_working_folder_with_a_sensor(run_tool, tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(
        "import gymnasium as gym\n"
        "from gymnasium.envs.classic_control import CartPoleEnv\n"
        "class Mine(CartPoleEnv):\n"
        "    def scan(self):\n"
        "        return {'pole': self.state[2:]}\n"
        "gym.register('Mine-v0', Mine, max_episode_steps=20)\n"
    )
    monkeypatch.chdir(tmp_path)
    run_tool("bhnn", "train", "mine:Mine-v0", "--out", "a", "--cost", 1, "--steps", 100, "--sensor", "scan")
    assert "--sensor" in run_tool("bhnn", "evaluate", "a", "--env", "mine:Mine-v0", status=2).stderr
    assert bhnn.load("a").task.sensor_parts[0].shape == [2]


def test_one_model_gives_a_whole_curve(run_tool, tmp_path):
    flags = "--budgets 0.05 0.2 0.45 --agents periodic --one-model --steps 20000 --episodes 20 --json"
    runs = json.loads(run_tool("bhnn", "sweep", "bhnn/Tank-v0", *flags.split(), "--models", tmp_path).stdout)[
        "runs"
    ]
    assert [run["observation_rate"] for run in runs] == pytest.approx([0.05, 0.2, 0.45], abs=0.003)
    [model] = tmp_path.glob("*.safetensors")
    assert bhnn.load(model).budget == pytest.approx(0.15)


def test_a_controller_with_priced_sensors_from_training_to_a_recording(run_tool, tmp_path):
    model, controller = tmp_path / "agent", ["--controller", "bhnn.envs.escort:pursue"]
    flags = "--budget 0.2 --prices.gps 1 --prices.camera 3 --steps 100 --max-episode-steps 20"
    run_tool("bhnn", "train", "bhnn/Escort-v0", "--out", model, *controller, *flags.split())
    assert "--controller" in run_tool("bhnn", "evaluate", model, status=2).stderr
    line = '{"gps": [0, 0], "camera": [0.1, -1], "jolt": [0], "call": [0]}\n'
    steps = run_tool("bhnn", "predict", model, "-", *controller, "--budget", 0.01, stdin=2 * line).stdout
    first, second = map(json.loads, steps.splitlines())
    assert (first["action"], first["sensors"]) == (pytest.approx([0.5, -1]), ["gps", "camera"])
    assert (second["looked"], second["sensors"]) == (False, [])
