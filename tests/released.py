"""How the files in format-2 were made, and what is asked of each.

Run with a release's own Python, ``released.py FOLDER`` writes that release's files and answers.
It uses only what the manual shows, so that the tests can ask today's code the same.
"""

import json
import os
import runpy
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np

import backtrack_parser
import bhnn
import rdt_recoc
import rl_core
import speaker_actor

PACKAGES = Path(__file__).parent.parent / "packages"
STATES = np.sin(np.arange(48.0) ** 2).reshape(12, 4) / 8
ROWS = np.sin(np.arange(36.0) ** 2).reshape(12, 3) * 2
COMMANDS = ["turn left", "turn right and walk two steps", "go to the desk", "go to the end of the hall"]
FEW = {"copies": 4, "rollout_steps": 16}
TINY_SIDES = {"actors": 1, "speakers": 1, "epochs": 40, "hidden": 12}


class Brightness(gym.Env):
    """One grey picture, whose brightness is the right action."""

    observation_space = gym.spaces.Box(0, 255, (16, 16), np.uint8)
    action_space = gym.spaces.Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.level = int(self.np_random.integers(256))
        return np.full((16, 16), self.level, np.uint8), {}

    def step(self, action):
        return np.zeros((16, 16), np.uint8), -abs(float(action[0]) - self.level / 255), True, False, {}


def write_data(folder):
    X = np.random.default_rng(0).normal(size=(200, 3)).round(2)
    rows = np.c_[X, (X[:, :2] > 0) @ [1, 2]]
    np.savetxt(folder / "table.csv", rows, "%g", ",", header="a,b,c,label", comments="")
    topics = {"card": "card lost stolen new", "balance": "balance money left what", "pin": "pin blocked code"}
    lines = [
        f"{label}\tmy {first} is {second}\n"
        for label, words in topics.items()
        for first in words.split()
        for second in words.split()
    ]
    (folder / "texts.tsv").write_text("".join(lines))
    generate = runpy.run_path(str(PACKAGES / "backtrack-parser/tests/grammar.py"))["generate"]
    (folder / "trees.conllu").write_text("".join(sentence.to_conllu() for sentence in generate(30, 0)))
    (folder / "office.jsonl").write_text((PACKAGES / "speaker-actor/examples/office.jsonl").read_text())


def agent(kind, env, steps=3000, **settings):
    return lambda folder, **run: kind(env, **settings).learn(steps, **run)


def estimator(kind, file="table.csv", **settings):
    def train(folder, **run):
        return rdt_recoc.fit_file(kind(random_state=0, **settings), folder / file, **run)

    return train


def sides(kind, **settings):
    return lambda folder, **run: kind(speaker_actor.load_corpus(folder / "office.jsonl"), **settings, **run)


def parser(**changes):
    def train(folder, **run):
        settings = backtrack_parser.Settings(epochs=40, hidden=8, embedding=8, **changes)
        return backtrack_parser.train(folder / "trees.conllu", None, settings, **run)

    return train


# Each file's package, and its training.
MODELS = {
    "reinforce": (rl_core, agent(rl_core.Reinforce, "CartPole-v1", hidden=8)),
    "a2c": (rl_core, agent(rl_core.A2C, "CartPole-v1", hidden=8)),
    "a3c": (rl_core, agent(rl_core.A3C, "CartPole-v1", hidden=8, workers=1)),
    "ppo": (rl_core, agent(rl_core.PPO, "CartPole-v1", hidden=8, recurrent=True, **FEW)),
    "dqn": (rl_core, agent(rl_core.DQN, "CartPole-v1", hidden=8)),
    "tabular": (rl_core, agent(rl_core.TabularQ, "FrozenLake-v1", 20_000)),
    "images": (rl_core, agent(rl_core.PPO, Brightness, 500, hidden=4, **FEW)),
    "bhnn": (bhnn, agent(bhnn.BHNN, "CartPole-v1", 150_000, budget=0.4, hidden=8, copies=32)),
    "bhnn-free": (
        bhnn,
        agent(
            bhnn.BHNN, "CartPole-v1", 150_000, cost=0.1, free=[1], option_memory="gru", hidden=8, copies=32
        ),
    ),
    "bhnn-discrete": (
        bhnn,
        agent(bhnn.BHNN, "CartPole-v1", 150_000, cost=0.1, agent="discrete", hidden=8, copies=32),
    ),
    "bhnn-figar": (bhnn, agent(bhnn.BHNN, "CartPole-v1", 150_000, agent="figar", hidden=8, copies=32)),
    "bhnn-periodic": (
        bhnn,
        agent(bhnn.BHNN, "CartPole-v1", 150_000, budget=0.4, agent="periodic", hidden=8, copies=32),
    ),
    "rdt": (rdt_recoc, estimator(rdt_recoc.RDTClassifier, epochs=6, depth=2)),
    "rdt-text": (rdt_recoc, estimator(rdt_recoc.RDTClassifier, "texts.tsv")),
    "rdt-regressor": (rdt_recoc, estimator(rdt_recoc.RDTRegressor, epochs=6, depth=2)),
    "recoc": (rdt_recoc, estimator(rdt_recoc.RECOCClassifier, epochs=6, n_bits=8, hidden=8)),
    "recoc-linear": (rdt_recoc, estimator(rdt_recoc.RECOCClassifier, epochs=6, n_bits=40, hidden=8)),
    "actor": (speaker_actor, sides(speaker_actor.train_actor, **TINY_SIDES)),
    "speaker": (speaker_actor, sides(speaker_actor.train_joint, joint_steps=2, **TINY_SIDES)),
    "parser": (backtrack_parser, parser()),
    "parser-tagger": (backtrack_parser, parser(machine="tagger")),
}
# These also keep the checkpoint from before their last round.
CHECKPOINTS = ["ppo", "dqn", "bhnn", "rdt", "rdt-text", "recoc", "actor", "parser"]


def answers(name, model, folder):
    """Return what a model says of fixed inputs, as JSON values."""
    package = MODELS[name][0]
    if package is backtrack_parser:
        sentences = model.parse("The old dog sees a cat. Don't go.")
        return [[sentence.words, sentence.upos, sentence.heads, sentence.deprels] for sentence in sentences]
    if package is speaker_actor:
        world = speaker_actor.random_map(0)
        routes = [model.follow(text, world, (2, 2, 90)).poses for text in COMMANDS]
        described = model.describe([(2, 2, 90), (2, 2, 0)], world)
        return [*(list(map(list, poses)) for poses in routes), described]
    if package is bhnn:
        model.reset()
        steps = [(state, state[1:2] if name == "bhnn-free" else None) for state in STATES]
        return [[model.act(lambda state=state: state, free), model.looks] for state, free in steps]
    if name == "images":
        return [float(model.predict(np.full((16, 16), level, np.uint8))[0]) for level in (0, 90, 250)]
    if package is rl_core:
        observations = range(16) if name == "tabular" else STATES
        return [model.predict(seen, episode_start=step == 0) for step, seen in enumerate(observations)]
    if name == "rdt-text":
        return list(rdt_recoc.predict_file(model, folder / "texts.tsv"))
    return model.predict(ROWS).tolist()


def main(folder):
    folder.mkdir()
    write_data(folder)
    expected = {}
    for name, (package, train) in MODELS.items():
        run = {"checkpoint": folder / f"{name}.checkpoint"} if name in CHECKPOINTS else {}
        train(folder, **run).save(folder / f"{name}.safetensors")
        expected[name] = answers(name, package.load(folder / f"{name}.safetensors"), folder)
    lines = [f"{json.dumps(name)}: {json.dumps(given)}" for name, given in expected.items()]
    (folder / "expected.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    assert os.environ.get("RL_CORE_CHECKPOINT_SECONDS") == "0", "set RL_CORE_CHECKPOINT_SECONDS=0"
    main(Path(sys.argv[1]))
