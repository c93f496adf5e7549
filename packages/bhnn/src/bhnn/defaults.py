"""Choosing the settings that a user has left open, for a task."""

from collections.abc import Mapping

from bhnn.sensing.layout import Layout
from bhnn.sensing.task import SensingTask
from bhnn.settings import Settings
from rl_core import InputError
from rl_core.runtime.settings import with_defaults


def layout_of(task: SensingTask, settings: Settings) -> Layout:
    return Layout.of(task.parts, task.sensor_parts, settings.free or [], settings.prices)


def resolved(settings: Settings, task: SensingTask) -> Settings:
    """Return the settings with a choice in place of each ``None`` but the budget and the cost."""
    if task.has_controller and (task.has_images or settings.agent in ("figar", "discrete")):
        raise InputError(
            "a controller needs a forecast, which images, figar and discrete options do not give"
        )
    is_paper = settings.preset == "paper"
    algorithm = settings.algorithm or _default_algorithm(is_paper, task)
    settings = with_defaults(settings, {"free": task.offered_free, "prices": _default_prices(settings, task)})
    widest = max(channel.width for channel in layout_of(task, settings).channels)
    sees_only_paid = task.has_images or is_paper or task.sensor_parts
    prediction = _default_prediction(is_paper, task) if settings.prediction is None else settings.prediction
    has_learned_gate = settings.agent in ("bhnn", "discrete")
    defaults = {
        "algorithm": algorithm,
        "critic": "paid" if sees_only_paid else "state",
        "option_memory": _default_option_memory(settings, task),
        "hidden": _default_hidden(widest, task),
        "prediction": prediction,
        "uncertainty": _default_uncertainty(task) if prediction and has_learned_gate else 0.0,
        # A forecast serves every budget, but a policy learned from scratch must be shared among them.
        "budget_spread": 8.0 if task.has_controller else 3.0,
        "entropy_weight": 0.01,
        "minibatches": 2,
    }
    return with_defaults(settings, defaults | _training_defaults(algorithm, task))


def _default_algorithm(is_paper: bool, task: SensingTask) -> str:
    if not is_paper:
        return "ppo"
    return "a3c" if task.has_images else "reinforce"


def _default_prices(settings: Settings, task: SensingTask) -> dict[str, float]:
    if isinstance(task.sensor, Mapping):
        return dict.fromkeys(task.sensor, 1.0)
    # The environment's prices go with its own idea of what is free.
    if task.sensor_parts or settings.free is not None:
        return {}
    return task.offered_prices or {}


def _default_option_memory(settings: Settings, task: SensingTask) -> str:
    if settings.agent == "discrete":
        return "none"
    if task.has_images:
        return "lstm"
    # The thesis's options remember only where y is not the whole state, which a space does not tell.
    return "none" if settings.preset == "paper" and settings.agent != "rpg" else "gru"


def _default_hidden(widest_reading: int, task: SensingTask) -> int:
    if task.has_images:
        return 256
    return 32 if widest_reading <= 4 else 64


def _default_prediction(is_paper: bool, task: SensingTask) -> float:
    if task.has_controller:
        return 1.0
    return 0.0 if task.has_images or is_paper else 3.0


def _default_uncertainty(task: SensingTask) -> float:
    return 0.1 if task.has_controller else 0.2


def _training_defaults(algorithm: str, task: SensingTask) -> dict[str, float]:
    if task.has_images:
        return {
            "copies": 16,
            "rollout_steps": 64 if algorithm == "ppo" else 20,
            "epochs": 3,
            "learning_rate": 8e-4,
        }
    if algorithm == "reinforce":
        return {"copies": 64, "rollout_steps": 10_000, "epochs": 1, "learning_rate": 5e-3}
    if algorithm == "a3c":
        return {"copies": 64, "rollout_steps": 32, "epochs": 1, "learning_rate": 2e-3}
    if task.has_controller:
        return {"copies": 64, "rollout_steps": 32, "epochs": 4, "learning_rate": 5e-3}
    if task.is_batched:
        return {"copies": 128, "rollout_steps": 32, "epochs": 2, "minibatches": 4, "learning_rate": 5e-3}
    # Steps that are taken one environment at a time are dear, so each is learned from more often.
    return {"copies": 64, "rollout_steps": 64, "epochs": 4, "minibatches": 4, "learning_rate": 3e-3}
