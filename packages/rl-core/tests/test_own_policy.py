"""A user's own network on the trainer, as the manual shows it."""

import re
from pathlib import Path


def test_the_manuals_policy_learns():
    page = (Path(__file__).parents[3] / "docs/rl-core.md").read_text("utf-8")
    [example] = [block for block in re.findall(r"```python\n(.*?)```", page, re.S) if "class " in block]
    names = {}
    exec(example, names)
    # At random, the pole falls after about 22 steps.
    assert names["played"].returns.mean() > 150
