"""The ``bhnn`` command."""

import sys
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import App, Parameter

from bhnn.settings import Kind, Settings, steps_to_train
from rl_core.runtime.cli import (
    FLAGS,
    Device,
    Encoding,
    Jobs,
    JsonFlag,
    OutputFile,
    Ray,
    Resume,
    claim_files,
    make_app,
    print_results,
    run_app,
    thread_count,
)
from rl_core.runtime.errors import InputError
from rl_core.runtime.files.output import check_picture, save_picture, write_json_lines
from rl_core.runtime.settings import check_seed
from rl_core.runtime.training import train_to

app = make_app("bhnn", "Train and run agents that learn when to pay for an observation.")
plot = App(name="plot", help="Draw a trained agent's episodes or options.")
app.command(plot)

_DEMO_STEPS = 1_000_000
_SEVERAL = Parameter(consume_multiple=True)


@dataclass(frozen=True)
class _World:
    max_episode_steps: int | None = None
    """A time limit on episodes."""
    slip: float | None = None
    """The probability that a random action replaces the chosen one; 0 by default."""
    sensor: str | None = None
    """A method of the environment that returns the costly observation. It is called only when paid for."""
    seed: int = 0
    """Covers the weights, the environments and every random choice."""

    def keywords(self) -> dict[str, Any]:
        return asdict(self) | {"slip": self.slip or 0.0}


@dataclass(frozen=True)
class _Trial:
    env: str | None = None
    """The environment, if the model cannot name it or to try another with the same spaces."""
    sensor: str | None = None
    """The sensor's method, if the agent was trained with one."""
    slip: float | None = None
    """Another slip than training had."""


World = Annotated[_World, FLAGS]
Trial = Annotated[_Trial, FLAGS]
_PLAIN, _AS_TRAINED = _World(), _Trial()


def _load(model: Path, trial: _Trial) -> Any:
    from bhnn.agent import load

    _find_local_module(trial.env)
    return load(model, **asdict(trial))


def _find_local_module(env: str | None) -> None:
    # Unlike `python`, an installed command does not look for modules in the working folder.
    if env and ":" in env:
        sys.path.append(str(Path.cwd()))


@app.command
def train(
    env: str,
    /,
    *,
    out: OutputFile,
    init: Path | None = None,
    settings: Annotated[Settings | None, FLAGS] = None,
    world: World = _PLAIN,
    steps: int | None = None,
    minutes: float | None = None,
    resume: Resume = False,
    device: Device = "cpu",
    log: OutputFile | None = None,
    as_json: JsonFlag = False,
) -> None:
    """Train an agent, given --budget or --cost, and score it on fresh episodes.

    Args:
        env: A Gymnasium id, or module:Env-v0 for your own.
        out: The model file to write.
        init: An agent to train further. It keeps its settings and time limit, and by default its slip.
        steps: Environment steps to train for; 3 million unless --minutes is given.
        minutes: Wall time to train for.
        log: A CSV file that gets a row for each update.
    """
    check_seed(world.seed)
    if init and (settings or world.max_episode_steps):
        raise InputError(
            "with --init, the agent keeps its budget or cost, its time limit and its other settings"
        )
    chosen, start = {} if init else asdict(settings or Settings()), time.process_time()
    _find_local_module(env)

    def learn(checkpoint: Path) -> Any:
        from bhnn.agent import BHNN

        running: Any = {"resume": resume, "threads": thread_count(), "device": device}
        if init:
            agent = _load(init, _Trial(env, world.sensor, world.slip))
            agent.seed = world.seed
        else:
            agent = BHNN(env, **world.keywords(), **chosen)
        return agent.learn(
            steps_to_train(steps, minutes), minutes=minutes, log=log, checkpoint=checkpoint, **running
        )

    claim_files(streams=[log])
    if agent := train_to(out, [init], learn):
        spent = {"training_steps": agent.steps, "training_cpu_seconds": time.process_time() - start}
        print_results(agent.evaluate(16 if agent.task.has_images else 100) | spent, as_json)


@app.command
def evaluate(
    model: Path,
    /,
    *,
    episodes: int = 1000,
    trial: Trial = _AS_TRAINED,
    seed: int = 0,
    as_json: JsonFlag = False,
) -> None:
    """Report the return, without costs, and the share of steps observed.

    Args:
        episodes: How many to play.
        seed: Chooses the episodes.
    """
    claim_files(reads=[model])
    print_results(_load(model, trial).evaluate(episodes, seed=seed), as_json)


@app.command
def predict(model: Path, file: Path, /, *, out: OutputFile | None = None, encoding: Encoding = None) -> None:
    """Replay recorded observations, and print each step's action and whether the agent looked.

    Args:
        file: One JSON observation a line, with a blank line between episodes.
        out: Write here, once all is replayed, instead of to standard output.
    """
    claim_files(reads=[model, file], streams=[out])
    from bhnn.analysis.recording import replay

    write_json_lines(replay(_load(model, _AS_TRAINED), file, encoding), out)


@app.command
def sweep(
    env: str,
    /,
    *,
    budgets: Annotated[list[float], _SEVERAL],
    agents: Annotated[list[Kind] | None, _SEVERAL] = None,
    out: OutputFile | None = None,
    models: Path | None = None,
    free: list[str] | None = None,
    critic: str | None = None,
    world: World = _PLAIN,
    steps: int | None = None,
    minutes: float | None = None,
    episodes: int = 200,
    jobs: Jobs = 1,
    ray: Ray = None,
    device: Device = "cpu",
    as_json: JsonFlag = False,
) -> None:
    """Train an agent at each budget, and show what observations buy.

    Args:
        agents: The kinds to compare; bhnn by default.
        out: A picture of return against observations.
        models: A folder that gets each agent and its scores. A run that is already there is not repeated.
        free: The Dict keys, or vector indices, that cost nothing.
        critic: What training sees: paid or state.
        steps: For each run; 3 million unless --minutes is given.
        minutes: Wall time for each run.
        episodes: How many score each agent.
    """
    if out is not None:
        check_picture(out)
    claim_files(writes=[out])
    _find_local_module(env)
    from bhnn import plots
    from bhnn.analysis import tradeoff

    limits = {"steps": steps, "minutes": minutes, "episodes": episodes, "threads": thread_count()}
    options: Any = {**world.keywords(), **limits, "models": models, "free": free, "critic": critic}
    options |= {"jobs": jobs, "ray": ray, "device": device}
    rows: list[dict[str, Any]] = []
    try:
        for row in tradeoff.sweep(env, budgets, agents or ["bhnn"], **options):
            if not as_json:
                if not rows:
                    print(f"{'agent':<10}{'budget':>8}{'observed':>10}{'return':>11}")
                figures = f"{row['budget']:>8.1%}{row['observation_rate']:>10.1%}{row['return']:>11.2f}"
                print(f"{row['agent']:<10}{figures}", flush=True)
            rows.append(row)
    finally:
        # The runs that finished are shown even if others did not.
        if as_json and rows:
            print_results({"runs": rows}, as_json)
        if out is not None and rows:
            save_picture(plots.plot_tradeoff(rows), out)


@plot.command
def trajectories(
    model: Path, /, *, out: OutputFile, episodes: int = 6, trial: Trial = _AS_TRAINED, seed: int = 0
) -> None:
    """Draw episodes, with the places where the agent looked and any discrete options."""
    check_picture(out)
    claim_files(reads=[model], writes=[out])
    from bhnn.plots import plot_trajectories

    save_picture(plot_trajectories(_load(model, trial), episodes, seed), out)


@plot.command
def options(
    model: Path, /, *, out: OutputFile, episodes: int = 300, trial: Trial = _AS_TRAINED, seed: int = 0
) -> None:
    """Draw the options by t-SNE, coloured by the goal in sight or else by their first action."""
    check_picture(out)
    claim_files(reads=[model], writes=[out])
    from bhnn.plots import plot_options

    save_picture(plot_options(_load(model, trial), episodes, seed), out)


@plot.command
def episode(model: Path, /, *, out: OutputFile, trial: Trial = _AS_TRAINED, seed: int = 0) -> None:
    """Write one episode as a GIF, with a red frame round each step that was observed."""
    claim_files(reads=[model], writes=[out])
    if out.suffix.lower() != ".gif":
        raise InputError("an episode's name must end in .gif", out)
    from bhnn.plots import save_gif

    save_gif(_load(model, trial), out, seed)


@app.command
def demo(*, seed: int = 0, as_json: JsonFlag = False) -> None:
    """Learn to balance CartPole for 200 steps while seeing a tenth of them."""
    from bhnn.agent import BHNN

    start = time.process_time()
    agent = BHNN("CartPole-v1", budget=0.1, max_episode_steps=200, seed=seed).learn(_DEMO_STEPS)
    spent = {"training_cpu_seconds": time.process_time() - start}
    print_results({"task": "CartPole-v1, 200 steps, budget 0.1"} | agent.evaluate(1000) | spent, as_json)


def main() -> None:
    run_app(app)
