"""Every table of docs/bhnn-results.md, through the installed command. Finished runs are kept under build/."""

import csv
import statistics
import time
from dataclasses import dataclass
from pathlib import Path

import by_hand
import gymnasium as gym
import numpy as np

import bhnn
from benchmarking import each, kept, print_table, run_json, run_sections, spread, timed
from bhnn import plots
from bhnn.envs.tank import regulate

BUILD = Path(__file__).resolve().parents[3] / "build" / "bhnn"
SEEDS = range(3)
PONG_STEPS = 7_000_000
SLIP = "--slip 0.25"
CARTPOLE = "CartPole-v1 --max-episode-steps 200"


@dataclass(frozen=True)
class Case:
    """A task. Steps are in millions; ``printed`` is the thesis's R-PG, FiGAR, and FiGAR with cost."""

    name: str
    task: str
    budget: float
    steps: float
    baseline_steps: float = 0
    printed: tuple[str, ...] = ()
    figar_cost: float = 1
    max_repeats: int = 10
    episodes: int = 1000
    controller: str = ""

    @property
    def on_budget(self):
        return f"--budget {self.budget}"


LANDER = {"figar_cost": 0.5, "episodes": 200}
# The rooms' returns spread widely, and their episodes are short.
ROOMS = {"max_repeats": 5, "episodes": 10_000}
CASES = [
    Case("CartPole", CARTPOLE, 0.03, 2, 1, ("200", "200.0 at 38%", "199.3 at 23%")),
    Case("CartPole, slip", f"{CARTPOLE} {SLIP}", 0.22, 6, 2, ("196.0", "185.3 at 44%", "184.2 at 31%")),
    Case("LunarLander", "LunarLander-v3", 0.06, 1, 0.6, ("227.3", "227.5 at 33%", "220.6 at 20%"), **LANDER),
    Case(
        "LunarLander, slip",
        f"LunarLander-v3 {SLIP}",
        0.07,
        1,
        1.2,
        ("109.3", "119.6 at 31%", "108.9 at 14%"),
        **LANDER,
    ),
    Case("Rooms", "bhnn/Rooms-v0", 0.25, 5, 3, ("−3.3", "−5.0 at 68%", "−6.9 at 44%"), **ROOMS),
    Case(
        "Rooms, slip", f"bhnn/Rooms-v0 {SLIP}", 0.45, 6, 6, ("−14.9", "−15.4 at 98%", "−22.1 at 52%"), **ROOMS
    ),
    Case("Oracle maze", "bhnn/OracleMaze-v0", 0.3, 0.5),
]
HINTED = [
    Case("Tank", "bhnn/Tank-v0", 0.03, 1, controller="--controller bhnn.envs.tank:regulate"),
    Case("Escort", "bhnn/Escort-v0", 0.03, 1, controller="--controller bhnn.envs.escort:pursue"),
]
CONTROLLED_STEPS = 0.3


def run(case, flags, steps, seed=0, controller="", budget=None):
    """Train with these flags, and return the scores on fresh episodes, and the training's whole CPU time.

    Args:
        budget: Is set after training.
    """
    words = f"{case.task} {flags} {controller} --steps {round(steps * 1e6)} --seed {seed}".split()
    stem = "_".join(words).translate(str.maketrans("/:", "--")).replace("--", "")
    model = BUILD / f"{stem}.safetensors"
    trial = [*controller.split(), "--episodes", case.episodes, *(["--budget", budget] if budget else [])]
    training = kept(
        BUILD / f"{stem}.json", lambda: {"seconds": run_json("bhnn", "train", *words, "--out", model)[1]}
    )
    return training | kept(
        BUILD / f"{stem}_at_{budget}.json", lambda: run_json("bhnn", "evaluate", model, *trial)[0]
    )


def runs(case, flags, steps, **options):
    return [run(case, flags, steps, seed, **options) for seed in SEEDS]


def controlled(case, flags, budget=None):
    return runs(case, flags, CONTROLLED_STEPS, controller=case.controller, budget=budget)


def cell(result):
    error = result["return_std"] / result["episodes"] ** 0.5
    return f"{result['return']:.1f} ± {error:.1f} at {result['observation_rate']:.1%}"


def over_seeds(results):
    rate = statistics.median(result["observation_rate"] for result in results)
    return f"{spread(result['return'] for result in results)} at {rate:.1%}"


def by_rule(case, budget, **options):
    total, rate = by_hand.tuned(case.name, budget, **options)
    return f"{total:.1f} at {rate:.1%}"


def hints(_):
    """The learned gate beside its controls, on the tasks with a free hint."""

    def written(case, **options):
        return by_rule(case, case.budget, **options)

    rows = {
        "Never looking": lambda case: f"{by_hand.never_looking(case.name):.1f}",
        "Always looking": lambda case: f"{by_hand.always_looking(case.name):.1f}",
        "Fixed period, holding the last observation": lambda case: written(
            case, listens=False, reckons=False
        ),
        "Fixed period, with the task's equations": lambda case: written(case, listens=False, reckons=True),
        "Threshold on the hint, holding the last observation": lambda case: written(
            case, listens=True, reckons=False
        ),
        "Threshold on the hint, with the task's equations": lambda case: written(
            case, listens=True, reckons=True
        ),
        "Fixed period, with bhnn's forecast": lambda case: over_seeds(
            controlled(case, f"{case.on_budget} --agent periodic")
        ),
        "Learned gate, with `--uncertainty 0`": lambda case: over_seeds(
            controlled(case, f"{case.on_budget} --uncertainty 0")
        ),
        "**Learned gate**": lambda case: over_seeds(controlled(case, case.on_budget)),
        "**Learned gate, from scratch**": lambda case: over_seeds(runs(case, case.on_budget, case.steps)),
    }
    print_table(
        ["", *(case.name for case in HINTED)], ((name, *map(row, HINTED)) for name, row in rows.items())
    )


def looks_needed(_):
    """The fixed period gets four times the gate's budget, or one and a half times where there is no hint."""

    def rows():
        for case in HINTED:
            for budget in (0.03, 0.05):
                gate = controlled(case, f"--budget {budget}")
                period = controlled(case, f"--budget {4 * budget:g} --agent periodic")
                exact = by_rule(case, 4 * budget, listens=False, reckons=True)
                yield case.name, over_seeds(gate), over_seeds(period), exact
        for case in (CASES[1], CASES[3]):
            period = runs(case, f"--budget {1.5 * case.budget:g} --agent periodic", case.steps)
            yield case.name, over_seeds(runs(case, case.on_budget, case.steps)), over_seeds(period), ""

    print_table(["Task", "Learned gate", "Fixed period", "Fixed period, with the task's equations"], rows())


def one_model(_):
    """An agent that was trained for 5%, at other budgets."""

    def rows():
        for case in HINTED:
            for budget in (0.02, 0.03):
                trained = controlled(case, f"--budget {budget}")
                yield (
                    case.name,
                    f"{budget:.0%}",
                    over_seeds(controlled(case, "--budget 0.05", budget)),
                    over_seeds(trained),
                )
            yield case.name, "15%", over_seeds(controlled(case, "--budget 0.05", 0.15)), ""

    print_table(["Task", "Budget", "Set after training", "Trained for it"], rows())


def curve(_):
    """The README's picture."""
    budgets = [0.015, 0.02, 0.03, 0.05, 0.08, 0.12, 0.2]
    results = bhnn.sweep(
        "bhnn/Tank-v0", budgets, ["bhnn", "periodic"], one_model=True, controller=regulate, episodes=1000
    )
    plots.plot_tradeoff(results).savefig(BUILD / "bhnn-tank.png", dpi=110)


def targets(_):
    def row(case):
        results = runs(case, case.on_budget, case.steps)
        minutes = spread(result["seconds"] / 60 for result in results)
        return case.name, f"{case.budget:.0%}", f"{case.steps}M", over_seeds(results), minutes

    print_table(["Task", "Budget", "Steps", "Return", "CPU minutes"], each(row, CASES))


def periodic(_):
    def row(case):
        flags = case.on_budget
        return case.name, *(cell(run(case, own, case.steps)) for own in (flags, f"{flags} --agent periodic"))

    print_table(["Task", "Learned gate", "Fixed period"], each(row, CASES))


def baselines(_):
    def row(case):
        figar = f"figar --max-repeats {case.max_repeats} --cost"
        agents = ("rpg", f"{figar} 0", f"{figar} {case.figar_cost}")
        reruns = (cell(run(case, f"--agent {agent}", case.baseline_steps)) for agent in agents)
        return case.name, f"{case.baseline_steps}M", *map(" / ".join, zip(case.printed, reruns, strict=True))

    header = ["Task (printed / rerun)", "Steps", "R-PG", "FiGAR", "FiGAR with cost"]
    print_table(header, each(row, (case for case in CASES if case.printed)))


def acting(_):
    def microseconds(env, looks, **settings):
        observation, _ = gym.make(env).reset(seed=0)
        agent = bhnn.BHNN(env, budget=1, **settings)
        for gate in agent.network.gates:
            gate.layer.bias.data.fill_(50 if looks else -50)
        free = {key: observation[key] for key in agent.settings.free} or None
        agent.act(lambda: observation, free)
        _, seconds = timed(lambda: [agent.act(lambda: observation, free) for _ in range(10_000)])
        return 100 * seconds

    cases = {
        "CartPole": ("CartPole-v1", {}),
        "Rooms": ("bhnn/Rooms-v0", {}),
        "Tank": ("bhnn/Tank-v0", {}),
        "Tank, with its controller": ("bhnn/Tank-v0", {"controller": regulate}),
        "Escort, which has two sensors": ("bhnn/Escort-v0", {}),
    }
    rows = (
        (name, *(spread(microseconds(env, looks, **settings) for _ in range(5)) for looks in (False, True)))
        for name, (env, settings) in cases.items()
    )
    print_table(["One `act`", "Blind, µs", "With a look at every sensor, µs"], rows)


def speed(_):
    def stepping(name, copies):
        vector, actions = gym.make_vec(name, copies), np.random.default_rng(0).integers(4, size=(500, copies))
        vector.reset(seed=0)
        start = time.process_time()
        for step in actions:
            vector.step(step)
        return actions.size / (time.process_time() - start)

    def training():
        agent = bhnn.BHNN("CartPole-v1", cost=0.5, max_episode_steps=200)
        _, seconds = timed(agent.learn, 1_000_000)
        return agent.steps / seconds

    rows = [
        (f"Stepping {name}, {copies:,} copies", spread((stepping(name, copies) for _ in range(3)), 0))
        for name in ("bhnn/Rooms-v0", "bhnn/OracleMaze-v0")
        for copies in (256, 4096)
    ]
    rows.append(("Training on blind CartPole", spread((training() for _ in range(3)), 0)))
    print_table(["Work", "Steps a CPU second"], rows)


def pong(_):
    """Two workers, on the thesis's 2% of frames: 8% of steps. An interrupted run is resumed."""
    model, log = BUILD / "pong.safetensors", BUILD / "pong.csv"

    def train():
        flags = ["--algorithm", "a3c", "--budget", 0.08, "--steps", PONG_STEPS, "--log", log]
        flags += ["--resume"] * Path(f"{model}.checkpoint").exists()
        results, seconds = run_json("bhnn", "train", "ALE/Pong-v5", "--out", model, *flags)
        return results | {"seconds": seconds}

    result = kept(model.with_suffix(".json"), train)
    with log.open() as file:
        parts = np.array_split(list(csv.DictReader(file)), 10)
    curve = (
        (
            f"{int(part[-1]['steps']):,}",
            f"{float(part[-1]['mean_return']):.1f}",
            f"{np.mean([float(update['cost_rate']) for update in part]) / 4:.1%}",
        )
        for part in parts
    )
    print_table(["Steps", "Mean of the last 100 training games", "Frames observed"], curve)
    print(f"After {result['seconds'] / 60:.0f} CPU minutes, greedy: {cell(result)} of steps")


if __name__ == "__main__":
    run_sections(hints, looks_needed, one_model, curve, targets, periodic, baselines, acting, speed, pong)
