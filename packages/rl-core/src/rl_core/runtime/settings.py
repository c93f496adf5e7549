"""Range and choice checks for the frozen dataclasses that hold settings."""

import math
from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, Literal, get_args, get_origin, get_type_hints

from rl_core.runtime.errors import InputError


def check_settings(settings: Any, **ranges: tuple[float, float]) -> None:
    """Refuse a ``Literal`` field outside its choices, or a named number outside its closed range.

    ``None`` passes wherever the field's type allows it.
    """
    for name, hint in get_type_hints(type(settings)).items():
        value, options = getattr(settings, name), (hint, *get_args(hint))
        if value is None and type(None) in options:
            continue
        choices = [
            choice for option in options if get_origin(option) is Literal for choice in get_args(option)
        ]
        if name in ranges and value not in choices:
            check_number(name, value, *ranges[name], whole=float not in options)
        elif choices and value not in choices:
            raise InputError(f"{name} must be one of {', '.join(map(str, choices))}, not {value!r}")


def check_number(name: str, value: Any, low: float, high: float = math.inf, *, whole: bool = False) -> None:
    """Refuse anything but a finite number in ``[low, high]``."""
    number: Any = value if isinstance(value, Integral if whole else Real) else math.nan
    if not (low <= number <= high and math.isfinite(number)):
        span = f"of at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
        raise InputError(f"{name} must be {'a whole' if whole else 'a'} number {span}, not {value!r}")


def check_seed(seed: Any) -> None:
    check_number("seed", seed, 0, 2**63 - 1, whole=True)


def with_defaults(settings: Any, defaults: Mapping[str, Any]) -> Any:
    """Return a copy in which the fields left at ``None`` have these values."""
    return replace(settings, **{name: v for name, v in defaults.items() if getattr(settings, name) is None})
