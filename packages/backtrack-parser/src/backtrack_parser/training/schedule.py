"""How the learning rate, and the share of labelled prose, change over a run."""

from rl_core.schedules import linear_schedule

# Labelled prose has the second reader's errors, so the last epochs have the treebank alone.
_SHARE_WITH_PROSE = 0.8
_PASSES_OVER_PROSE = 4


def rate_factor(progress: float) -> float:
    """Return the share of the highest learning rate: it rises briefly, stays, and then falls."""
    warm_up = linear_schedule(progress, 0.1, 1, until=0.02)
    decay = linear_schedule(progress, 1, 0.01, after=0.3)
    return min(warm_up, decay)


def prose_share(epoch: int, epochs: int) -> float:
    """Return the share of the labelled prose that this epoch reads beside the treebank."""
    epochs_with_prose = max(1, int(_SHARE_WITH_PROSE * epochs))
    return min(1, _PASSES_OVER_PROSE / epochs_with_prose) if epoch < epochs_with_prose else 0
