"""A guard against broadcasting, which hides mistakes in RL maths."""

from typing import Any


def check_same_shape(**arrays: Any) -> None:
    """Raise unless the named arrays or tensors, ``None`` aside, have one shape."""
    shapes = {name: tuple(array.shape) for name, array in arrays.items() if array is not None}
    if len(set(shapes.values())) > 1:
        raise ValueError(f"shapes must be equal: {shapes}")
