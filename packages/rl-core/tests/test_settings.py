import math
from dataclasses import dataclass
from typing import Literal

import pytest

from rl_core import InputError
from rl_core.runtime.settings import check_settings


@dataclass(frozen=True)
class Settings:
    depth: int | None = None
    rate: float = 0.5
    leaf: Literal["constant", "linear"] | None = "linear"

    def __post_init__(self):
        check_settings(self, depth=(1, math.inf), rate=(0, 1))


def test_valid_values_pass():
    assert Settings(depth=3, rate=1, leaf=None).depth == 3


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        ({"depth": 2.5}, "depth must be a whole number of at least 1, not 2.5"),
        ({"rate": math.nan}, "rate must be a number from 0 to 1"),
        ({"rate": None}, "rate must be a number"),
        ({"leaf": "oak"}, "leaf must be one of constant, linear, not 'oak'"),
    ],
)
def test_wrong_values_are_named(wrong, cause):
    with pytest.raises(InputError, match=cause):
        Settings(**wrong)
