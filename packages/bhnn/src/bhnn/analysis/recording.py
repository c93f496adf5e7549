"""Running an agent over a file of recorded observations."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from bhnn.agent import BHNN
from bhnn.sensing.called import one_row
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
            step = _decide(agent, observation)
        yield {"line": number, **step}


def _decide(agent: BHNN, observation: Any) -> dict[str, Any]:
    # Checked even when the agent does not look, so that no malformed line passes.
    row, free_parts = one_row(agent.task.parts, observation)[0], agent.network.free_parts
    free = None
    if free_parts:
        free = observation if free_parts[0].path else row[agent.network.free_columns]
    looks = agent.looks
    action = agent.act(lambda: observation, free)
    return {"action": np.asarray(action).tolist(), "looked": agent.looks > looks}
