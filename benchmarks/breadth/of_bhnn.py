"""BHNN on MountainCar, for which no default was chosen, beside Stable-Baselines3's PPO."""

import json
import os
from functools import partial

import gymnasium as gym
import numpy as np
import stable_baselines3 as sb3
from harness import PLAIN_PLOT, Case, as_png, plain_plot, script
from of_rl_core import ENV, peer, step_alone
from sklearn.manifold import TSNE
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy

import bhnn
from benchmarking import measure
from bhnn import plots

os.environ["SDL_VIDEODRIVER"] = "dummy"
STEPS = 4096, 40_960
SB3 = f"""import json, sys, numpy, stable_baselines3 as sb3
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
verb, model, size = sys.argv[1:]
if verb == "train":
    sb3.PPO("MlpPolicy", "{ENV}").learn(int(size)).save(model)
elif verb == "evaluate":
    print(evaluate_policy(sb3.PPO.load(model), make_vec_env("{ENV}", min(256, int(size))), int(size)))
else:
    model = sb3.PPO.load(model)
    for line in open(size):
        print(model.predict(numpy.array(json.loads(line)), deterministic=True)[0])"""
ONE_LAYER = """import torch
torch.onnx.export(torch.nn.Linear(2, 2).eval(), (torch.zeros(2),), dynamo=True, verbose=False)"""


def learn(steps):
    return bhnn.BHNN(ENV, budget=0.2).learn(steps)


def cases(_, folder):
    agent, other, model, theirs = learn(STEPS[0]), peer("PPO"), folder / "agent", folder / "theirs.zip"
    agent.save(model), other.save(theirs)
    rows = np.zeros(2, np.float32), np.zeros((100_000, 2), np.float32)
    predict = partial(other.predict, deterministic=True)
    yield Case("`learn`", learn, "SB3", lambda steps: peer("PPO").learn(steps), STEPS)
    yield Case("`reset`, `act`", lambda x: agent.act(lambda: x), "SB3", predict, rows[:1])
    yield Case("`predict`", agent.predict, "SB3", predict, rows)
    yield Case(
        "`evaluate`",
        agent.evaluate,
        "SB3",
        lambda n: evaluate_policy(other, make_vec_env(ENV, n), n),
        (1, 200),
    )
    yield Case("`save`", lambda _: agent.save(model), "SB3", lambda _: other.save(theirs))
    yield Case("`load`", lambda _: bhnn.load(model), "SB3", lambda _: sb3.PPO.load(theirs))
    yield from environments()
    yield from pictures(agent, folder)
    yield from commands(model, theirs, folder)


def environments():
    def steps(make, copies):
        env = make(copies)
        env.reset(seed=0)
        actions = env.action_space.sample()
        for _ in range(200):
            env.step(actions)

    for name in ("Rooms", "OracleMaze"):
        yield Case(
            f"Stepping `bhnn/{name}-v0`",
            partial(steps, partial(gym.make_vec, f"bhnn/{name}-v0")),
            "Floor: Gymnasium's vector CartPole",
            lambda copies: step_alone("CartPole-v1", 200 * copies, copies),
            (1, 4096),
        )
    yield Case(
        "`Slip`, `VectorSlip`",
        partial(steps, lambda copies: bhnn.VectorSlip(gym.make_vec(ENV, copies), 0.1)),
        "Floor: stepping without",
        lambda copies: step_alone(ENV, 200 * copies, copies),
        (1, 64),
    )


def pictures(agent, folder):
    def embed(episodes):
        TSNE(init="random").fit_transform(np.random.default_rng(0).normal(size=(40 * episodes, 32)))

    def render(_):
        env = gym.make(ENV, render_mode="rgb_array")
        env.reset()
        for _ in range(200):
            env.step(0), env.render()

    run = {"agent": "bhnn", "return": 1, "return_std": 1, "episodes": 1}
    rows = [run | {"observation_rate": rate} for rate in (0.03, 0.3)]
    plain = "Floor: as many plain plots"
    yield Case(
        "`plot_trajectories`", lambda n: as_png(plots.plot_trajectories(agent, n)), plain, plain_plot, (1, 6)
    )
    yield Case("`plot_tradeoff`", lambda _: as_png(plots.plot_tradeoff(rows)), plain, lambda _: plain_plot())
    yield Case(
        "`plot_options`", lambda n: as_png(plots.plot_options(agent, n)), "Floor: t-SNE", embed, (2, 20)
    )
    yield Case("`save_gif`", lambda _: plots.save_gif(agent, folder / "out.gif"), "Floor: rendering", render)


def commands(model, theirs, folder):
    def recording(steps):
        observations = np.random.default_rng(0).uniform(-0.07, 0.07, (steps, 2)).tolist()
        (path := folder / f"{steps}.jsonl").write_text(
            "".join(json.dumps(row) + "\n" for row in observations)
        )
        return path

    yield Case(
        "`bhnn train`",
        lambda steps: measure(
            "bhnn", "train", ENV, "--budget", 0.2, "--steps", steps, "--out", folder / "out"
        ),
        "SB3",
        lambda steps: script(SB3, "train", folder / "out.zip", steps),
        STEPS,
    )
    yield Case(
        "`bhnn evaluate`",
        lambda episodes: measure("bhnn", "evaluate", model, "--episodes", episodes),
        "SB3",
        lambda episodes: script(SB3, "evaluate", theirs, episodes),
        (1, 1000),
    )
    yield Case(
        "`bhnn predict`",
        lambda file: measure("bhnn", "predict", model, file),
        "SB3",
        lambda file: script(SB3, "predict", theirs, file),
        (recording(1), recording(20_000)),
    )
    yield Case(
        "`bhnn export`, `export`",
        lambda _: measure("bhnn", "export", model, "--out", folder / "out.onnx"),
        "Floor: exporting one layer",
        lambda _: script(ONE_LAYER),
    )
    yield Case(
        "`bhnn sweep`, `sweep`",
        lambda steps: measure("bhnn", "sweep", ENV, "--budgets", 0.2, 0.4, "--steps", steps),
        "Floor: its runs by the API",
        lambda steps: [learn(steps).evaluate(200) for _ in range(2)],
        STEPS,
    )
    yield Case(
        "`bhnn plot`",
        lambda n: measure(
            "bhnn", "plot", "trajectories", model, "--episodes", n, "--out", folder / "out.png"
        ),
        "Floor: `import torch`, and a plain plot",
        lambda _: script(f"import torch\n{PLAIN_PLOT}"),
        (1, 6),
    )
