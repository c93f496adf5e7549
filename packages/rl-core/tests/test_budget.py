import math

import numpy as np
import pytest
import torch

from rl_core.budget import clearing_price, net_rewards, ramped_price, steered_price
from rl_core.schedules import linear_schedule


def test_price_and_ramp_by_hand():
    assert net_rewards(torch.tensor([1.0, 1.0]), torch.tensor([0.0, 1.0]), 0.25).tolist() == [1, 0.75]
    assert [ramped_price(2.0, progress) for progress in (0, 0.25, 0.5, 1)] == [0, 1, 2, 2]
    assert [linear_schedule(p, 4, 0, until=0.75, after=0.25) for p in (0, 0.25, 0.5, 1)] == [4, 4, 2, 0]


@pytest.mark.parametrize("scale", [0.01, 100])
def test_the_controller_finds_the_price_of_a_known_demand(scale):
    # Demand 1 / (1 + λ/scale) is 0.1 at λ = 9·scale.
    price = 1.0
    for _ in range(300):
        price = steered_price(price, 1 / (1 + price / scale), 0.1, (1e-6, 1e6))
    assert price == pytest.approx(9 * scale, rel=1e-3)


def test_an_unreachable_target_does_not_wind_the_price_up():
    price = 1.0
    for _ in range(1000):
        price = steered_price(price, 0.9, 0.1, (0.1, 5.0))
    assert price == 5
    assert steered_price(price, 0.0, 0.1, (0.1, 5.0), gain=0.5) == pytest.approx(5 / math.sqrt(math.e))


@pytest.mark.parametrize(("share", "price"), [(0.1, 3), (0.5, 2), (0.6, -1), (1, -1)])
def test_the_clearing_price_is_the_rate_of_the_offer_that_reaches_the_share(share, price):
    # The rates are 2, -1 and 3. From the best down, the costs add up to 20%, 50% and 100%.
    assert clearing_price(np.array([6.0, -5, 6]), np.array([3, 5, 2]), share) == pytest.approx(price)
