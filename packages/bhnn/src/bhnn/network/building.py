"""Choosing a network's parts for a task and its settings."""

from torch import nn

from bhnn.budget.bucket import Bucket, NoLimit, Wallet
from bhnn.budget.rules import feedback_of
from bhnn.gates import make_gate
from bhnn.network.controllers import Controller, ForecastingController, LearnedController, RepeatingController
from bhnn.network.critics import Critic, StateCritic
from bhnn.network.network import Network
from bhnn.network.uncertainty import Uncertainty
from bhnn.options import make_options
from bhnn.sensing.layout import Layout
from bhnn.sensing.sensors import CalledSensor, ObservedSensor
from bhnn.sensing.task import SensingTask
from bhnn.settings import Settings
from rl_core.nn.encoders import ObservationEncoder


def build_network(task: SensingTask, layout: Layout, settings: Settings) -> Network:
    """Return an untrained network. The settings have been resolved."""
    assert settings.hidden is not None
    assert settings.prediction is not None
    hidden = settings.hidden * len(layout.channels)
    encoders = [ObservationEncoder(channel.parts) for channel in layout.channels]
    free_encoder = ObservationEncoder(layout.free_parts) if layout.free_parts else None
    context = task.actions.size + (free_encoder.size if free_encoder else 0)
    options = [make_options(settings, context + encoder.size, settings.hidden) for encoder in encoders]
    cell = nn.GRUCell(context, hidden)
    if settings.agent == "discrete" or task.has_images:
        # Starting with a GRU that holds its state lets an option last until the next look.
        cell.bias_hh.data[hidden : 2 * hidden] += 3
    sensor_type = CalledSensor if task.sensor_parts else ObservedSensor
    critic_type = StateCritic if settings.critic == "state" else Critic
    # A user's controller has a forecast of its own to learn.
    prediction = 0.0 if task.has_controller else settings.prediction
    sizes = [encoder.size for encoder in encoders]
    # But for images, a reading has one feature for each of its columns.
    is_costly = [True] * sum(sizes) if task.has_images else layout.is_costly
    uncertainty = None
    if settings.uncertainty:
        uncertainty = Uncertainty(hidden + context, len(layout.channels), settings.uncertainty)
    return Network(
        sensors=[sensor_type(channel) for channel in layout.channels],
        free_columns=layout.free_columns,
        encoders=encoders,
        free_encoder=free_encoder,
        options=options,
        cell=cell,
        gates=[make_gate(settings, hidden) for _ in layout.channels],
        controller=_make_controller(task, layout, settings, hidden, context),
        critic=critic_type(hidden, sizes, is_costly, prediction),
        uncertainty=uncertainty,
        wallet=_make_wallet(settings),
    )


def _make_controller(
    task: SensingTask, layout: Layout, settings: Settings, hidden: int, context: int
) -> Controller:
    if task.has_controller:
        return ForecastingController(task.actions, layout, hidden + context, settings.prediction or 0.0)
    if settings.agent == "figar":
        return RepeatingController(task.actions, hidden, gain=0.01)
    # Discrete options must act differently from the start, or the choice among them learns nothing.
    return LearnedController(task.actions, hidden, gain=2.5 if settings.agent == "discrete" else 0.01)


def _make_wallet(settings: Settings) -> Wallet:
    if not settings.has_bucket:
        return NoLimit()
    assert settings.budget is not None
    assert settings.budget_spread is not None
    return Bucket(settings.budget, settings.burst, settings.budget_spread, feedback_of(settings.agent))
