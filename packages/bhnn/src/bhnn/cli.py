"""The ``bhnn`` command."""

import pkgutil
import sys
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import App, Parameter

from bhnn.settings import Kind, Settings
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

if TYPE_CHECKING:
    from bhnn.agent import BHNN

app = make_app("bhnn", "Train and run agents that learn when to pay for an observation.")
plot = App(name="plot", help="Draw a trained agent's episodes or options.")
app.command(plot)

_DEMO_STEPS = 1_000_000
_SEVERAL = Parameter(consume_multiple=True)


@dataclass(frozen=True)
class _Code:
    """The user's own code, which a model file cannot hold."""

    sensor: str | None = None
    """A method of the environment that returns the costly observation; for several, NAME=METHOD,…"""
    controller: str | None = None
    """What chooses the actions, if bhnn does not: module:function, or a model file of rl-core."""

    def keywords(self) -> dict[str, Any]:
        return {
            "sensor": self._sensors(),
            "controller": self.controller and _find_controller(self.controller),
        }

    def _sensors(self) -> str | dict[str, str] | None:
        if self.sensor is None or "=" not in self.sensor:
            return self.sensor
        pairs = (item.partition("=") for item in self.sensor.split(","))
        return {name.strip(): method.strip() for name, _, method in pairs}


@dataclass(frozen=True)
class _World(_Code):
    max_episode_steps: int | None = None
    """A time limit on episodes."""
    slip: float | None = None
    """The probability that a random action replaces the chosen one; 0 by default."""
    seed: int = 0
    """Covers the weights, the environments and every random choice."""

    def keywords(self) -> dict[str, Any]:
        own = {"max_episode_steps": self.max_episode_steps, "slip": self.slip or 0.0, "seed": self.seed}
        return super().keywords() | own


@dataclass(frozen=True)
class _Trial(_Code):
    env: str | None = None
    """The environment, if the model cannot name it or to try another with the same spaces."""
    slip: float | None = None
    """Another slip than training had."""
    budget: float | None = None
    """Another budget than training had."""


World = Annotated[_World, FLAGS]
Trial = Annotated[_Trial, FLAGS]
_PLAIN = _World()
_AS_TRAINED = _Trial()


def _load(model: Path, trial: _Trial) -> "BHNN":
    from bhnn.agent import load

    _find_local_module(trial.env)
    agent = load(model, trial.env, slip=trial.slip, **trial.keywords())
    if trial.budget is not None:
        agent.budget = trial.budget
    return agent


def _find_local_module(name: str | None) -> None:
    # Unlike `python`, an installed command does not look for modules in the working folder.
    if name and ":" in name:
        sys.path.append(str(Path.cwd()))


def _find_controller(name: str) -> Any:
    if ":" not in name or Path(name).is_file():
        from rl_core import load

        claim_files(reads=[name])
        return load(name)
    _find_local_module(name)
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"cannot find the controller {name}: {error}") from error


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
        steps: Environment steps to train for. Without --minutes, 3 million, or 300,000 with a controller.
        minutes: Wall time to train for.
        log: A CSV file that gets a row for each update.
    """
    check_seed(world.seed)
    if init and (settings or world.max_episode_steps):
        raise InputError(
            "with --init, the agent keeps its budget or cost, its time limit and its other settings"
        )
    chosen = {} if init else asdict(settings or Settings())
    start = time.process_time()
    _find_local_module(env)

    def learn(checkpoint: Path) -> "BHNN":
        from bhnn.agent import BHNN

        if init:
            agent = _load(init, _Trial(world.sensor, world.controller, env, world.slip))
            agent.seed = world.seed
        else:
            agent = BHNN(env, **world.keywords(), **chosen)
        return agent.learn(
            steps,
            minutes=minutes,
            log=log,
            checkpoint=checkpoint,
            resume=resume,
            threads=thread_count(),
            device=device,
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
def predict(
    model: Path,
    file: Path,
    /,
    *,
    out: OutputFile | None = None,
    budget: float | None = None,
    controller: str | None = None,
    encoding: Encoding = None,
) -> None:
    """Replay recorded observations, and print each step's action and whether the agent looked.

    Args:
        file: One JSON observation a line, with a blank line between episodes.
        out: Write here, once all is replayed, instead of to standard output.
        budget: Another budget than training had.
        controller: The one that the agent was trained with, as for train.
    """
    claim_files(reads=[model, file], streams=[out])
    from bhnn.analysis.recording import replay

    write_json_lines(replay(_load(model, _Trial(controller=controller, budget=budget)), file, encoding), out)


@app.command
def export(model: Path, /, *, out: OutputFile) -> None:
    """Write one step of an agent as an ONNX graph, to run on a device.

    Args:
        out: The file to write, such as agent.onnx.
    """
    claim_files(reads=[model], writes=[out])
    _load(model, _AS_TRAINED).export(out)


@app.command
def sweep(
    env: str,
    /,
    *,
    budgets: Annotated[list[float], _SEVERAL],
    agents: Annotated[list[Kind] | None, _SEVERAL] = None,
    one_model: bool = False,
    out: OutputFile | None = None,
    models: Path | None = None,
    free: list[str] | None = None,
    prices: dict[str, float] | None = None,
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
        one_model: Train each kind once, for the whole range of budgets.
        out: A picture of return against observations.
        models: A folder that gets each agent and its scores. A run that is already there is not repeated.
        free: The Dict keys, or vector indices, that cost nothing.
        prices: Each sensor's, as in --prices.gps 1 --prices.camera 8.
        critic: What training sees: paid or state.
        steps: For each run; 3 million, or 300,000 with a controller, unless --minutes is given.
        minutes: Wall time for each run.
        episodes: How many score each agent.
    """
    if out is not None:
        check_picture(out)
    claim_files(writes=[out])
    _find_local_module(env)
    from bhnn import plots
    from bhnn.analysis import tradeoff

    results = tradeoff.sweep(
        env,
        budgets,
        agents or ["bhnn"],
        one_model=one_model,
        steps=steps,
        minutes=minutes,
        episodes=episodes,
        models=models,
        threads=thread_count(),
        device=device,
        jobs=jobs,
        ray=ray,
        free=free,
        prices=prices,
        critic=critic,
        **world.keywords(),
    )
    rows: list[dict[str, Any]] = []
    try:
        for row in results:
            rows.append(row)
            if not as_json:
                _print_run(row, with_header=len(rows) == 1)
    finally:
        # The runs that finished are shown even if others did not.
        if as_json and rows:
            print_results({"runs": rows}, as_json)
        if out is not None and rows:
            save_picture(plots.plot_tradeoff(rows), out)


def _print_run(row: dict[str, Any], with_header: bool) -> None:
    if with_header:
        print(f"{'agent':<10}{'budget':>8}{'observed':>10}{'return':>11}")
    figures = f"{row['budget']:>8.1%}{row['observation_rate']:>10.1%}{row['return']:>11.2f}"
    print(f"{row['agent']:<10}{figures}", flush=True)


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
