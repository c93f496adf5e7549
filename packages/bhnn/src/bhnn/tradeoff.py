"""The trade-off between return and observations: one agent for each budget."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from bhnn.agent import BHNN
from bhnn.settings import Kind, steps_to_train
from rl_core.runtime.errors import StrPath
from rl_core.runtime.output import check_output
from rl_core.runtime.settings import check_number
from rl_core.task import EnvSource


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
    **settings: Any,
) -> Iterator[dict[str, Any]]:
    """Train each kind of agent at each budget, and yield its scores on fresh episodes.

    Args:
        steps: For each run, like ``minutes``. With neither, 3 million.
        models: A folder that gets each agent, as ``AGENT-BUDGET.safetensors``.
        settings: Other keywords of ``BHNN``.
    """
    check_number("episodes", episodes, 1, 10**7, whole=True)
    # All are made first, so that a wrong budget is refused before any training.
    runs = {
        (kind, budget): BHNN(env, **settings, agent=kind, budget=budget)
        for kind in agents
        for budget in ([1.0] if kind == "rpg" else budgets)
    }
    if models is not None:
        Path(models).mkdir(parents=True, exist_ok=True)
        check_output(Path(models) / "agent.safetensors")
    for (kind, budget), agent in runs.items():
        agent.learn(steps_to_train(steps, minutes), minutes=minutes, threads=threads)
        if models is not None:
            agent.save(Path(models) / f"{kind}-{budget:g}.safetensors")
        yield {"agent": kind, "budget": budget, **agent.evaluate(episodes)}
