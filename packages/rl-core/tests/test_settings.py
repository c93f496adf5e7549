import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pytest

from rl_core import InputError
from rl_core.runtime.settings import Count, Share, check_settings


@dataclass(frozen=True)
class Settings:
    depth: Count | None = None
    rate: Share = 0.5
    leaf: Literal["constant", "linear"] | None = "linear"

    def __post_init__(self):
        check_settings(self)


def test_valid_values_pass():
    assert Settings(depth=np.int64(3), rate=1, leaf=None).depth == 3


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
