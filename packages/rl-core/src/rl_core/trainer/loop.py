"""The training loop of the on-policy algorithms."""

from typing import Any

from rl_core import ranks
from rl_core.envs.task import Task
from rl_core.nn.optimizer import Optimizer
from rl_core.policy.interface import Policy
from rl_core.policy.rollout import running
from rl_core.runtime.training import refuse_ranks
from rl_core.settings import OnPolicySettings
from rl_core.trainer.distributed import RankLearner, train_with_workers
from rl_core.trainer.learner import Learner
from rl_core.trainer.monitor import Monitor
from rl_core.trainer.resuming import Checkpointer
from rl_core.trainer.rounds import Rounds


def train(
    policy: Policy[Any],
    optimizer: Optimizer,
    task: Task,
    settings: OnPolicySettings,
    seed: int,
    monitor: Monitor,
    checkpointer: Checkpointer | None = None,
) -> None:
    """Improve ``policy``, on whichever device it is, until the monitor says stop."""
    # A resumed run that cannot rebuild its episodes gets new ones, and not its first ones again.
    seed += monitor.steps
    if settings.algorithm == "a3c":
        refuse_ranks("a3c, which has its own workers,")
        train_with_workers(policy, optimizer, task, settings, seed, monitor)
        return
    is_alone = ranks.count() == 1
    seed += ranks.number()
    with running(policy, task, settings.copies, seed) as runner:
        learner = (Learner if is_alone else RankLearner)(policy, optimizer, settings, runner.generator)
        rounds = Rounds(learner, runner, seed)
        # A checkpoint has room for one rank's episodes only.
        if checkpointer is not None and is_alone:
            checkpointer.follow(rounds)
        going_on = True
        while going_on:
            going_on = monitor.report(rounds.play(monitor.fraction))
