"""The trade-off between return and observations: one agent for each budget."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from functools import partial
from typing import Any

from bhnn.agent import BHNN
from bhnn.settings import Kind, steps_to_train
from rl_core.envs.making import EnvSource
from rl_core.runtime.errors import StrPath
from rl_core.runtime.parallel.jobs import in_order
from rl_core.runtime.parallel.trainings import Training, run_trainings
from rl_core.runtime.settings import check_number


def sweep(
    env: EnvSource,
    budgets: Sequence[float],
    agents: Sequence[Kind] = ("bhnn",),
    *,
    steps: int | None = None,
    minutes: float | None = None,
    episodes: int = 200,
    models: StrPath | None = None,
    threads: int = 1,
    device: str = "cpu",
    jobs: int = 1,
    ray: str | None = None,
    **settings: Any,
) -> Iterator[dict[str, Any]]:
    """Train each kind of agent at each budget, and yield its scores on fresh episodes.

    If some runs fail, the others are yielded before ``JobsFailed`` is raised.

    Args:
        steps: For each run, like ``minutes``. With neither, 3 million.
        models: A folder that gets each agent, as ``AGENT-BUDGET.safetensors``, and its scores. A run that
            is already there, on the same id with the same settings, is not repeated. One with other settings
            moves to ``earlier/``, and a folder of another environment's agents is refused.
        jobs: How many processes share the runs.
        ray: The address of a Ray cluster to run on instead.
        settings: Other keywords of ``BHNN``.
    """
    check_number("episodes", episodes, 1, 10**7, whole=True)
    limits = {"steps": steps_to_train(steps, minutes), "minutes": minutes}
    runs = {}
    # All are made first, so that a wrong budget is refused before any training.
    for kind in agents:
        for budget in [1.0] if kind == "rpg" else budgets:
            agent = BHNN(env, **settings, agent=kind, budget=budget)
            # A function cannot be compared with the one that an earlier sweep had.
            named = isinstance(env, str) and not callable(agent.task.sensor)
            identity = [asdict(agent.settings), agent.task.to_metadata(), agent.seed, limits, episodes]
            run = partial(
                _run, agent, episodes, **limits, threads=threads, device=device, show_progress=jobs == 1
            )
            runs[f"{kind}-{budget:g}"] = Training(run, [*identity, agent.task.sensor] if named else None)
    yield from in_order(runs, run_trainings(runs, models, jobs, ray, subject=_environment_of))


def _environment_of(identity: list[Any]) -> str:
    _, task, *_ = identity
    return task["env"]


def _run(agent: BHNN, episodes: int, **limits: Any) -> tuple[BHNN, dict[str, Any]]:
    scores = agent.learn(**limits).evaluate(episodes)
    return agent, {"agent": agent.settings.agent, "budget": agent.settings.budget, **scores}
