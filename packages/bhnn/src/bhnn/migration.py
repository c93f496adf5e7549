"""Bringing agents and their checkpoints from formats 1 and 2 to today's. No other code knows of those.

Their agents had one sensor, and no bucket: a bias on the gate (*eagerness*) and a threshold (*patience*)
brought the rate to the budget. They keep both, and gain a full bucket that they cannot see.
"""

from typing import Any

import numpy as np

from bhnn.budget.rules import FIRST_RATE
from bhnn.settings import Settings
from rl_core.agents.migration import fix_pixel_scale, migrate_agent, stored_task
from rl_core.runtime.files.model_file import ModelFile

PACKAGE = "bhnn"
_RENAMED = {
    "encoder": "encoders.0",
    "options": "options.0",
    "gate": "gates.0",
    "actor": "controller.actor",
    "head": "controller.head",
    "critic": "critic.layers",
    "predictor": "critic.predictor",
}


def migrate(file: ModelFile) -> None:
    settings = file.metadata["run" if file.kind == "checkpoint" else "settings"]
    if file.format_version == 1:
        _fix_pixel_scales(file, settings)
    migrate_agent(file)
    settings.update(prices={}, uncertainty=0.0, minibatches=2, budget_spread=3.0)
    stored_task(file)["has_controller"] = False
    for name in list(file.arrays):
        module, _, rest = name.partition(".")
        if module in _RENAMED:
            file.arrays[f"{_RENAMED[module]}.{rest}"] = file.arrays.pop(name)
    _add_inputs_from_the_bucket(file, settings)
    logit_bias = _fold_eagerness(file, settings)
    if settings["budget"] is not None and settings["agent"] != "rpg":
        _add_bucket(file, settings["budget"], logit_bias)


def _fix_pixel_scales(file: ModelFile, settings: dict[str, Any]) -> None:
    task = stored_task(file)
    free_names = [str(name) for name in settings["free"]]
    free_parts = [
        part for part in task["observations"] if part["path"] and str(part["path"][0]) in free_names
    ]
    fix_pixel_scale(file, "encoder", task["sensor"] or task["observations"])
    fix_pixel_scale(file, "free_encoder", free_parts)


def _add_inputs_from_the_bucket(file: ModelFile, settings: dict[str, Any]) -> None:
    """Give the critic two more inputs and a learned gate one, with weights of zero."""
    # A checkpoint has two moments and a step count for each parameter. Those from the gate on come last.
    parameters = sum(name.startswith("optimizer/") for name in file.arrays) // 3
    of_critic = sum(name.startswith("critic.") for name in file.arrays)
    of_controller = sum(name.startswith("controller.") for name in file.arrays)
    widened = [("critic.layers.0.weight", parameters - of_critic, 2)]
    if settings["agent"] in ("bhnn", "discrete"):
        widened.append(("gates.0.layer.weight", parameters - of_critic - of_controller - 2, 1))
    for name, index, columns in widened:
        moments = [f"optimizer/{index}", f"optimizer/{parameters + index}"] if parameters else []
        for array in (name, *moments):
            file.arrays[array] = np.pad(file.arrays[array], ((0, 0), (0, columns)))


def _fold_eagerness(file: ModelFile, settings: dict[str, Any]) -> float:
    """Move the eagerness into the gate's own layer. Return what is left for the bucket's bias."""
    eagerness = file.array("gates.0.eagerness", np.float32, ())
    file.arrays["gates.0.threshold"] = file.arrays.pop("gates.0.patience")
    settings["dither"] = round(float(file.arrays.pop("gates.0.dither")), 6)
    del file.arrays["gates.0.eagerness"]
    if settings["agent"] == "periodic":
        log_rate = -np.logaddexp(0, -eagerness)
        return float(log_rate - np.log(FIRST_RATE))
    if settings["agent"] != "rpg":
        bias = file.array("gates.0.layer.bias", np.float32, (None,))
        log_repeats = np.log(np.arange(1, len(bias) + 1, dtype=np.float32))
        shift = -eagerness * log_repeats if settings["agent"] == "figar" else eagerness
        file.arrays["gates.0.layer.bias"] = bias + shift
    return 0.0


def _add_bucket(file: ModelFile, budget: float, logit_bias: float) -> None:
    # A run that was interrupted may have been on its way down to the budget.
    rate = max(float(file.arrays["allowance"]), budget) if file.kind == "checkpoint" else budget
    buffers = {
        "training_rate": rate,
        "reference_rate": rate,
        "first_tokens": Settings.burst,
        "feedback": 0.0,
        "logit_bias": logit_bias,
        "mean_fill": 0.0,
    }
    file.arrays.update({f"wallet.{name}": np.array(value, np.float32) for name, value in buffers.items()})
