"""Values that change as training goes on."""


def linear_schedule(
    progress: float, start: float, end: float, until: float = 1.0, after: float = 0.0
) -> float:
    """Hold ``start`` up to ``after``, move in a straight line to ``end`` at ``until``, and stay there."""
    if progress >= until:
        return end
    return start + (end - start) * max(progress - after, 0.0) / (until - after)
