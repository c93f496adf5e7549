"""The trade-off between return and observations: an agent for each budget, or one for all."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any

from bhnn.agent import BHNN
from bhnn.settings import Kind, steps_to_train
from rl_core.envs.making import EnvSource
from rl_core.runtime.errors import StrPath
from rl_core.runtime.parallel.jobs import in_order
from rl_core.runtime.parallel.trainings import Scores, Training, run_trainings
from rl_core.runtime.settings import check_number


def sweep(
    env: EnvSource,
    budgets: Sequence[float],
    agents: Sequence[Kind] = ("bhnn",),
    *,
    one_model: bool = False,
    steps: int | None = None,
    minutes: float | None = None,
    episodes: int = 200,
    models: StrPath | None = None,
    threads: int = 1,
    device: str = "cpu",
    jobs: int = 1,
    ray: str | None = None,
    **settings: Any,
) -> Iterator[Scores]:
    """Train each kind of agent at each budget, and yield its scores on fresh episodes.

    If some runs fail, the others are yielded before ``JobsFailed`` is raised.

    Args:
        one_model: Train each kind once, for the whole range of budgets, and score that one agent at each.
        steps: For each run, like ``minutes``. With neither, 3 million, or 300,000 with a controller.
        models: A folder that gets each agent, as ``AGENT-BUDGET.safetensors``, and its scores. A run that
            is already there, on the same id with the same settings, is not repeated. One with other settings
            moves to ``earlier/``, and a folder of another environment's agents is refused.
        jobs: How many processes share the runs.
        ray: The address of a Ray cluster to run on instead.
        settings: Other keywords of ``BHNN``.
    """
    check_number("episodes", episodes, 1, 10**7, whole=True)
    has_controller = settings.get("controller") is not None
    limits = {"steps": steps_to_train(steps, minutes, has_controller), "minutes": minutes}
    learning = limits | {"threads": threads, "device": device, "show_progress": jobs == 1}
    runs = {}
    # All are made first, so that a wrong budget is refused before any training.
    for kind in agents:
        for served in _groups(kind, budgets, one_model):
            agent = BHNN(env, agent=kind, **_covering(served) | settings)
            for budget in served:
                replace(agent.settings, budget=budget)
            name = "-".join([kind, *(f"{budget:g}" for budget in served)])
            identity = [asdict(agent.settings), agent.task.to_metadata(), agent.seed, limits, episodes]
            # A function cannot be compared with the one that an earlier sweep had.
            is_named = (
                isinstance(env, str) and isinstance(agent.task.sensor, str | None) and not has_controller
            )
            run = partial(_run, agent, served, episodes, learning)
            runs[name] = Training(run, [*identity, agent.task.sensor] if is_named else None)
    for scores in in_order(runs, run_trainings(runs, models, jobs, ray, subject=_environment_of)):
        yield from scores.get("curve", [scores])


def _groups(kind: Kind, budgets: Sequence[float], one_model: bool) -> list[Sequence[float]]:
    """Return the budgets that each of a kind's agents serves."""
    if kind == "rpg":
        return [[1.0]]
    return [budgets] if one_model and budgets else [[budget] for budget in budgets]


def _covering(budgets: Sequence[float]) -> dict[str, Any]:
    """Return the settings with which one training covers these budgets."""
    if len(budgets) == 1:
        return {"budget": budgets[0]}
    for budget in budgets:
        check_number("budget", budget, 1e-4, 1)
    spread = math.sqrt(max(budgets) / min(budgets))
    # Few copies are at the ends of the spread, so it reaches past the budgets that will be scored.
    return {"budget": min(budgets) * spread, "budget_spread": min(2 * spread, 100.0)}


def _environment_of(identity: list[Any]) -> str:
    _, task, *_ = identity
    return task["env"]


def _run(
    agent: BHNN, budgets: Sequence[float], episodes: int, learning: dict[str, Any]
) -> tuple[BHNN, Scores]:
    agent.learn(**learning)
    if len(budgets) == 1:
        return agent, _scores(agent, episodes)
    trained_for = agent.settings
    curve = []
    for budget in budgets:
        agent.budget = budget
        curve.append(_scores(agent, episodes))
    agent.budget = trained_for.budget or 1.0
    return agent, {"curve": curve}


def _scores(agent: BHNN, episodes: int) -> Scores:
    return {"agent": agent.settings.agent, "budget": agent.budget, **agent.evaluate(episodes)}
