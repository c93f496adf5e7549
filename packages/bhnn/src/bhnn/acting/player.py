"""The whole network, for one step of one episode."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from bhnn.acting.controllers import Controller, ForecastingController, LearnedController, RepeatingController
from bhnn.acting.episode import Episode
from bhnn.acting.gates import Bucket, NoLimit, make_gate
from bhnn.acting.layers import GRUCell, Linear, ObservationEncoder, Row
from bhnn.acting.options import make_options
from bhnn.budget.rules import LOG_AGE_SCALE, ROUNDING, UNCERTAINTY_SPEED
from bhnn.sensing.layout import Channel, Layout
from bhnn.sensing.task import SensingTask
from bhnn.settings import Settings
from rl_core.envs.observations import Numbers
from rl_core.runtime.files.model_file import ModelFile


class Uncertainty:
    """Its weights are laid out for an episode's row, with those on the ages apart."""

    def __init__(self, file: ModelFile, inputs: int, sensors: int) -> None:
        layer = Linear(file, "uncertainty.layer", inputs + sensors, sensors)
        weight = UNCERTAINTY_SPEED * layer.weight
        bias = UNCERTAINTY_SPEED * layer.bias - file.array("uncertainty.usual", np.float32, (sensors,))
        self.of_row = np.column_stack([weight[:, :inputs], bias])
        self.of_log_ages = (weight[:, inputs:] / LOG_AGE_SCALE).tolist()

    def __call__(self, row: Row, ages: list[int]) -> list[float]:
        predictions = self.of_row.dot(row).tolist()
        for number, weights in enumerate(self.of_log_ages):
            for weight, age in zip(weights, ages, strict=True):
                predictions[number] += weight * math.log(age or 1)
        return predictions


class Player:
    """Holds the weights, and checks each one's shape. Threads may share it, each with its own ``Episode``."""

    def __init__(self, file: ModelFile, task: SensingTask, layout: Layout, settings: Settings) -> None:
        if settings.hidden is None:
            raise ValueError("its settings give no size")
        self.layout = layout
        self.has_dither = settings.dither > 0
        self.channels = layout.channels
        self.option_size = settings.hidden
        self.hidden = settings.hidden * len(self.channels)
        self.action_size = task.actions.size
        self.free_encoder = ObservationEncoder(file, "free_encoder", layout.free_parts)
        context = self.action_size + self.free_encoder.size
        self.cell = GRUCell(file, "cell", context, self.hidden)
        self.encoders = []
        self.options = []
        self.gates = []
        for number, channel in enumerate(self.channels):
            encoder = ObservationEncoder(file, f"encoders.{number}", channel.parts)
            inputs = context + encoder.size
            self.encoders.append(encoder)
            self.options.append(make_options(file, f"options.{number}", settings, inputs, self.option_size))
            self.gates.append(make_gate(file, number, settings, self.hidden))
        self.uncertainty = None
        if settings.uncertainty:
            self.uncertainty = Uncertainty(file, self.hidden + context, len(self.channels))
        self.wallet: Bucket | NoLimit = NoLimit()
        if settings.has_bucket and settings.budget is not None:
            self.wallet = Bucket(file, settings.budget, settings.burst)
        self.controller: Controller
        if task.has_controller:
            self.controller = ForecastingController(file, task, layout, self.hidden + context)
        else:
            kind = RepeatingController if settings.agent == "figar" else LearnedController
            self.controller = kind(file, task.actions, self.hidden)

    def begin(self, last: Episode | None, seed: int) -> Episode:
        """Return a new episode, which has the tokens that the last one left."""
        tokens = self.wallet.first_tokens if last is None else last.tokens
        memories = [model.memory_size for model in self.options]
        episode = Episode.of(self.hidden, self.action_size, self.free_encoder.size, memories, tokens)
        if self.has_dither:
            episode.random = np.random.RandomState(seed % 2**32) if last is None else last.random
        return episode

    def step(self, episode: Episode, free: Numbers, read: Callable[[Channel], Numbers]) -> Any:
        """Return the action. ``read`` gives the flat reading of a sensor that has been paid for."""
        if len(free):
            episode.free[:] = self.free_encoder(free)
        before = self.cell(episode.row)
        episode.hidden[:] = before
        ages = episode.ages
        uncertainty = self.uncertainty(episode.row, ages) if self.uncertainty else [0.0] * len(ages)
        funds = self.wallet.funds(episode.tokens)
        readings: list[Numbers | None] = [None] * len(ages)
        episode.readings = readings
        for number, gate in enumerate(self.gates):
            wants = gate.wants(episode, before, uncertainty[number], funds) or ages[number] == 0
            is_affordable = episode.tokens >= self.channels[number].cost - ROUNDING
            if wants and is_affordable and episode.looks != episode.max_looks:
                readings[number] = self._look(episode, number, read)
        action = self.controller.choose(episode, before, free)
        for number, gate in enumerate(self.gates):
            looks = readings[number] is not None
            gate.settle(episode, funds, looks)
            if looks:
                ages[number] = 1
            elif ages[number] > 0:
                ages[number] += 1
        episode.tokens = self.wallet.refilled(episode.tokens)
        episode.is_starting = False
        return action

    def _look(self, episode: Episode, number: int, read: Callable[[Channel], Numbers]) -> Numbers:
        """Buy a sensor's reading, and put its option in the actor's state."""
        channel = self.channels[number]
        reading = read(channel)
        episode.tokens -= channel.cost
        episode.looks += 1
        inputs = np.concatenate([episode.context, self.encoders[number](reading)])
        option, episode.option_memories[number] = self.options[number].choose(
            inputs, episode.option_memories[number]
        )
        episode.hidden[number * self.option_size : (number + 1) * self.option_size] = option
        return reading
