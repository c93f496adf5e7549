"""The ``bhnn`` command."""

import json
import time
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from bhnn.settings import DEFAULT_STEPS, Settings
from rl_core.runtime.cli import (
    FLAGS,
    Encoding,
    InputPath,
    JsonFlag,
    make_app,
    print_results,
    run_app,
    thread_count,
)
from rl_core.runtime.output import check_output

app = make_app("bhnn", "Train and run agents that learn when to pay for an observation.")


@app.command
def train(
    env: str,
    /,
    *,
    out: Path,
    settings: Annotated[Settings | None, FLAGS] = None,
    steps: int = DEFAULT_STEPS,
    minutes: float | None = None,
    max_episode_steps: int | None = None,
    seed: int = 0,
    log: Path | None = None,
    as_json: JsonFlag = False,
) -> None:
    """Train an agent, given --budget or --cost, and score it on 100 fresh episodes.

    Args:
        env: A Gymnasium id, or module:Env-v0 for your own.
        out: The model file to write.
        steps: Environment steps to train for.
        minutes: Stop sooner, after this much wall time.
        max_episode_steps: A time limit on episodes.
        seed: Covers the weights, the environments and every random choice.
        log: A CSV file that gets a row for each update.
    """
    chosen = asdict(settings or Settings())
    check_output(out, log)
    from bhnn.agent import BHNN

    start = time.process_time()
    agent = BHNN(env, seed=seed, max_episode_steps=max_episode_steps, **chosen)
    agent.learn(steps, minutes=minutes, log=log, threads=thread_count()).save(out)
    spent = {"training_steps": agent.steps, "training_cpu_seconds": time.process_time() - start}
    print_results(agent.evaluate() | spent, as_json)


@app.command
def evaluate(
    model: Path, /, *, episodes: int = 1000, env: str | None = None, seed: int = 0, as_json: JsonFlag = False
) -> None:
    """Report the return, without costs, and the share of steps observed.

    Args:
        episodes: How many to play.
        env: The environment, if the model cannot name it or to try another with the same spaces.
        seed: Chooses the episodes.
    """
    from bhnn.agent import load

    print_results(load(model, env).evaluate(episodes, seed=seed), as_json)


@app.command
def predict(model: Path, file: InputPath, /, *, encoding: Encoding = None) -> None:
    """Replay recorded observations, and print each step's action and whether the agent looked.

    Args:
        file: One JSON observation a line, with a blank line between episodes.
    """
    from bhnn.agent import load
    from bhnn.recording import replay

    for step in replay(load(model), file, encoding):
        print(json.dumps(step))


@app.command
def demo(*, seed: int = 0, as_json: JsonFlag = False) -> None:
    """Learn to balance CartPole for 200 steps while seeing a tenth of them."""
    from bhnn.agent import BHNN

    start = time.process_time()
    agent = BHNN("CartPole-v1", budget=0.1, max_episode_steps=200, seed=seed).learn(DEFAULT_STEPS)
    spent = {"training_cpu_seconds": time.process_time() - start}
    print_results({"task": "CartPole-v1, 200 steps, budget 0.1"} | agent.evaluate(1000) | spent, as_json)


def main() -> None:
    run_app(app)
