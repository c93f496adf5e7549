"""Running an agent over a file of recorded observations."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from bhnn.agent import BHNN
from bhnn.sensing.layout import one_row
from rl_core import InputError
from rl_core.runtime.errors import StrPath, at_line
from rl_core.runtime.files.text import Lines, read_json_lines


def replay(agent: BHNN, path: StrPath, encoding: str | None = None) -> Iterator[dict[str, Any]]:
    """Yield the agent's decision for each line of JSON. A blank line starts a new episode."""
    if agent.task.sensor_parts:
        raise InputError("this agent has a sensor, whose readings a recording of observations lacks")
    agent.reset()
    for number, observation in read_json_lines(Lines(path, encoding)):
        if observation is None:
            agent.reset()
            continue
        with at_line(path, number):
            # A line is one observation, and predict would take a list of them for a batch.
            one_row(agent.task.parts, observation)
            action = agent.predict(observation)
        looked = agent.looked
        step = {"line": number, "action": np.asarray(action).tolist(), "looked": bool(looked)}
        yield step | {"sensors": looked} if agent.settings.prices else step
