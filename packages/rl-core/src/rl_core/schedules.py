"""Values that change as training goes on."""


def linear_schedule(
    progress: float, start: float, end: float, until: float = 1.0, after: float = 0.0
) -> float:
    """Hold ``start`` up to ``after``, move in a straight line to ``end`` at ``until``, and stay there."""
    if progress >= until:
        return end
    return start + (end - start) * max(progress - after, 0.0) / (until - after)


def warm_then_anneal(progress: float, warm_up: float) -> float:
    """Rise from 0 to 1 at ``warm_up``, and fall back to 0 at the end."""
    return min(progress / warm_up, linear_schedule(progress, 1.0, 0.0, after=warm_up))
