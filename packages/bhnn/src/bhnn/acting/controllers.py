"""The controllers. Each returns the step's action, and notes it in the episode."""

from typing import Any, Protocol

import numpy as np

from bhnn.acting.episode import Episode
from bhnn.acting.layers import Linear, Row, Standardiser
from bhnn.budget.rules import FORECAST_STEP
from bhnn.sensing.layout import Layout
from bhnn.sensing.task import SensingTask
from bhnn.sensing.users_controller import Estimates, RunningController, as_context, checked_actions
from rl_core.envs.actions import Actions
from rl_core.envs.observations import Numbers
from rl_core.runtime.files.model_file import ModelFile


class Controller(Protocol):
    def choose(self, episode: Episode, before: Row, free: Numbers) -> Any:
        """Return the action. The episode has this step's readings, but the last step's ages and action."""


class LearnedController:
    def __init__(self, file: ModelFile, actions: Actions, hidden: int) -> None:
        self.actions = actions
        self.actor = Linear(file, "controller.actor.0", hidden, actions.size)

    def choose(self, episode: Episode, before: Row, free: Numbers) -> Any:
        outputs = self.actor(episode.hidden)
        if self.actions.discrete:
            return self._take(episode, int(outputs.argmax()))
        np.minimum(np.maximum(outputs, -1), 1, out=episode.action)
        return self.actions.to_single(outputs[None])

    def _take(self, episode: Episode, index: int) -> int:
        episode.action.fill(0)
        episode.action[index] = 1
        return self.actions.start + index


class RepeatingController(LearnedController):
    def choose(self, episode: Episode, before: Row, free: Numbers) -> Any:
        looks = any(reading is not None for reading in episode.readings)
        outputs = self.actor(episode.hidden) if looks else episode.action
        if self.actions.discrete:
            return self._take(episode, int(outputs.argmax()))
        episode.action[:] = outputs
        return self.actions.to_single(outputs[None])


class ForecastingController:
    def __init__(self, file: ModelFile, task: SensingTask, layout: Layout, inputs: int) -> None:
        self.task = task
        self.estimates = Estimates(layout, task.parts, task.sensor_parts)
        width = len(layout.is_costly)
        is_double = any(part.is_double for part in layout.paid_parts)
        self.moments = Standardiser(file, "controller.moments", width, is_double)
        self.forecaster = Linear(file, "controller.forecaster.0", inputs + width, width)
        self.scale = FORECAST_STEP * self.moments.std * np.array(layout.is_costly)
        ends = np.cumsum([channel.width for channel in layout.channels]).tolist()
        self.columns = [
            slice(end - channel.width, end) for end, channel in zip(ends, layout.channels, strict=True)
        ]

    def choose(self, episode: Episode, before: Row, free: Numbers) -> Any:
        last = self.moments.mean if episode.estimate is None else episode.estimate
        changes = self.forecaster(np.concatenate([before, episode.context, self.moments(last)]))
        episode.estimate = estimate = last + self.scale * changes
        for columns, reading, age in zip(self.columns, episode.readings, episode.ages, strict=True):
            if reading is not None:
                estimate[columns] = reading
            elif age == 0:
                estimate[columns] = self.moments.mean[columns]
        if episode.controller is None:
            episode.controller = RunningController(self.task.given_controller())
        chosen = episode.controller.choose(self.estimates.observations(estimate, free), episode.is_starting)
        actions = self.task.actions
        taken = checked_actions(actions, chosen, rows=1)
        episode.action[:] = as_context(actions, taken)[0]
        return int(taken[0]) if actions.discrete else taken[0]
