"""Checks on settings and arguments. A setting's range is in its annotation, as a ``msgspec.Meta``."""

import math
from collections.abc import Mapping
from dataclasses import fields, replace
from functools import cache
from numbers import Integral, Real
from typing import TYPE_CHECKING, Annotated, Any, TypeVar, get_type_hints

import msgspec
from msgspec import Meta

from rl_core.runtime.errors import InputError

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Settings = TypeVar("Settings", bound="DataclassInstance")

Count = Annotated[int, Meta(ge=1)]
Share = Annotated[float, Meta(ge=0, le=1)]


def check_settings(settings: "DataclassInstance") -> None:
    """Refuse a dataclass with a field that does not satisfy its annotation."""
    annotations = _annotations_of(type(settings))
    for field in fields(settings):
        value = getattr(settings, field.name)
        if not _satisfies(value, annotations[field.name]):
            raise InputError(f"{field.name} must be {_described(annotations[field.name])}, not {value!r}")


@cache
def _annotations_of(settings_type: type) -> dict[str, Any]:
    return get_type_hints(settings_type, include_extras=True)


def _satisfies(value: Any, annotation: Any) -> bool:
    # A search over settings often draws them from numpy.
    plain = value.tolist() if hasattr(value, "tolist") else value
    try:
        msgspec.convert(plain, annotation)
    except msgspec.ValidationError:
        return False
    return not isinstance(plain, float) or math.isfinite(plain)


def _described(annotation: Any) -> str:
    """Say what an annotation allows. msgspec's own messages give only the one bound that was broken."""
    from msgspec import inspect

    whole = inspect.type_info(annotation)
    descriptions = []
    for option in whole.types if isinstance(whole, inspect.UnionType) else [whole]:
        if isinstance(option, inspect.IntType | inspect.FloatType):
            descriptions.append(_numbers(option.ge, option.le, whole=isinstance(option, inspect.IntType)))
        elif isinstance(option, inspect.LiteralType):
            descriptions.append(f"one of {', '.join(map(str, option.values))}")
        elif isinstance(option, inspect.CollectionType):
            descriptions.append("a list of such")
        elif not isinstance(option, inspect.NoneType):
            descriptions.append(f"a {type(option).__name__.removesuffix('Type').lower()}")
    return " or ".join(descriptions)


def _numbers(low: float | None, high: float | None, whole: bool) -> str:
    kind = "a whole number" if whole else "a number"
    if low is None:
        return kind
    if high is None or high == math.inf:
        return f"{kind} of at least {low:g}"
    return f"{kind} from {low:g} to {high:g}"


def check_number(name: str, value: Any, low: float, high: float = math.inf, *, whole: bool = False) -> None:
    """Refuse an argument that is not a finite number in ``[low, high]``."""
    number: Any = value if isinstance(value, Integral if whole else Real) else math.nan
    if not (low <= number <= high and math.isfinite(number)):
        raise InputError(f"{name} must be {_numbers(low, high, whole)}, not {value!r}")


def check_seed(seed: object) -> None:
    check_number("seed", seed, 0, 2**63 - 1, whole=True)


def with_defaults(settings: Settings, defaults: Mapping[str, object]) -> Settings:
    """Return a copy in which the fields left at ``None`` have these values."""
    chosen = {name: value for name, value in defaults.items() if getattr(settings, name) is None}
    return replace(settings, **chosen)
