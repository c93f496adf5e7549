"""Every table of docs/bhnn-results.md, through the installed command. Finished runs are kept under build/."""

import csv
import time
from dataclasses import dataclass
from pathlib import Path

import gymnasium as gym
import numpy as np

import bhnn
from benchmarking import each, kept, print_table, run_json, run_sections, spread, timed

BUILD = Path(__file__).resolve().parents[3] / "build" / "bhnn"
SEEDS = range(3)
PONG_STEPS = 7_000_000
SLIP = "--slip 0.25"
# The agent sees one room, so earlier looks matter. The thesis too gives its options a memory there.
MEMORY = "--option-memory gru"
CARTPOLE = "CartPole-v1 --max-episode-steps 200"


@dataclass(frozen=True)
class Case:
    """A row of the thesis's table 4.1. Steps are in millions; ``printed`` is R-PG, FiGAR, FiGAR with cost."""

    name: str
    task: str
    budget: float
    steps: float
    baseline_steps: float = 0
    printed: tuple[str, ...] = ()
    figar_cost: float = 1
    max_repeats: int = 10
    episodes: int = 1000
    flags: str = ""

    @property
    def on_budget(self):
        return f"--budget {self.budget} {self.flags}"


CASES = [
    Case("CartPole", CARTPOLE, 0.03, 4, 1, ("200", "200.0 at 38%", "199.3 at 23%")),
    Case("CartPole, slip", f"{CARTPOLE} {SLIP}", 0.22, 12, 2, ("196.0", "185.3 at 44%", "184.2 at 31%")),
    Case(
        "LunarLander",
        "LunarLander-v3",
        0.06,
        1,
        0.6,
        ("227.3", "227.5 at 33%", "220.6 at 20%"),
        0.5,
        episodes=200,
    ),
    Case(
        "LunarLander, slip",
        f"LunarLander-v3 {SLIP}",
        0.07,
        1,
        1.2,
        ("109.3", "119.6 at 31%", "108.9 at 14%"),
        0.5,
        episodes=200,
    ),
    Case(
        "Rooms",
        "bhnn/Rooms-v0",
        0.25,
        6,
        3,
        ("−3.3", "−5.0 at 68%", "−6.9 at 44%"),
        max_repeats=5,
        flags=MEMORY,
    ),
    Case(
        "Rooms, slip",
        f"bhnn/Rooms-v0 {SLIP}",
        0.45,
        10,
        6,
        ("−14.9", "−15.4 at 98%", "−22.1 at 52%"),
        max_repeats=5,
        flags=MEMORY,
    ),
    Case("Rooms, slip, position free", f"bhnn/RoomsSplit-v0 {SLIP}", 0.2, 8, flags=MEMORY),
    Case("Oracle maze", "bhnn/OracleMaze-v0", 0.3, 2),
]


def run(case, flags, steps, seed=0):
    """Train with these flags, and return the scores on fresh episodes and the whole command's CPU time."""
    words = f"{case.task} {flags} --steps {round(steps * 1e6)} --seed {seed}".split()
    model = BUILD / ("_".join(words).replace("/", "-").replace("--", "") + ".safetensors")

    def train_and_score():
        _, seconds = run_json("bhnn", "train", *words, "--out", model)
        return run_json("bhnn", "evaluate", model, "--episodes", case.episodes)[0] | {"seconds": seconds}

    return kept(model.with_suffix(".json"), train_and_score)


def cell(result):
    error = result["return_std"] / result["episodes"] ** 0.5
    return f"{result['return']:.1f} ± {error:.1f} at {result['observation_rate']:.1%}"


def targets(_):
    def row(case):
        runs = [run(case, case.on_budget, case.steps, seed) for seed in SEEDS]
        columns = (
            ("return", 1, 1),
            ("observation_rate", 100, 1),
            ("terminated", 100, 1),
            ("seconds", 1 / 60, 1),
        )
        cells = (spread((scale * result[key] for result in runs), digits) for key, scale, digits in columns)
        return case.name, f"{case.budget:.0%}", f"{case.steps}M", *cells

    header = [
        "Task",
        "Budget",
        "Steps",
        "Return",
        "Observed (%)",
        "Ended before the limit (%)",
        "CPU minutes",
    ]
    print_table(header, each(row, CASES))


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


def variants(_):
    cartpole, rooms, slippery_rooms = CASES[0], CASES[4], CASES[5]
    runs = [
        (cartpole, "--budget 0.03 --critic paid", 4),
        (cartpole, "--budget 0.06 --algorithm a3c", 2),
        (cartpole, "--cost 0.5 --preset paper", 4),
        (rooms, "--budget 0.25 --critic paid", 6),
        (rooms, "--budget 0.5 --agent discrete", 6),
        (slippery_rooms, "--budget 0.45", 10),
    ]
    rows = (
        (case.name, f"`{flags}`", f"{steps}M", cell(run(case, flags, steps))) for case, flags, steps in runs
    )
    print_table(["Task", "Flags", "Steps", "Return"], rows)


def first_run(_):
    """The README's command."""
    runs = [run(CASES[0], "--budget 0.1", 1, seed) for seed in SEEDS]
    columns = (("return", 1), ("observation_rate", 100), ("seconds", 1))
    cells = [spread(scale * result[key] for result in runs) for key, scale in columns]
    print_table(["Return", "Observed (%)", "CPU s"], [cells])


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
    run_sections(first_run, targets, periodic, baselines, variants, speed, pong)
