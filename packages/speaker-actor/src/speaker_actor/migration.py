"""Bringing older models and checkpoints to today's shape. No other code knows of those."""

from pathlib import Path

import numpy as np

from rl_core.nn.logistic import sigmoid
from rl_core.runtime.errors import StrPath
from rl_core.runtime.files.model_file import ModelFile, open_model
from speaker_actor.decoding.confidence import UNCALIBRATED
from speaker_actor.nn.grounding import LONGEST_COUNT

# Under these settings, a model answers as it did before they existed.
_OLD_SETTINGS = {
    "generated": 0,
    "bearings": False,
    "own_names": False,
    "min_confidence": 0.0,
    "landmark_bonus": 0.0,
}


def migrate(file: ModelFile) -> None:
    """Migrate a model in place. One of today's shape is left as it is."""
    if file.format_version == 1:
        _migrate_format_1(file)
    if "world" not in file.metadata:
        file.metadata["world"] = "grid"
        file.metadata["settings"] |= _OLD_SETTINGS
        file.arrays["calibration"] = UNCALIBRATED


def _migrate_format_1(file: ModelFile) -> None:
    """Format 1 held one greedy actor, which did not count steps, and had the lexicon as logits."""
    for name in list(file.arrays):
        file.arrays[f"actors.0.{name}"] = file.arrays.pop(name)
    file.arrays["links"] = sigmoid(file.arrays.pop("actors.0.lexicon.weight"))
    hidden = file.arrays["actors.0.embedding.weight"].shape[1]
    file.arrays["actors.0.counter.weight"] = np.zeros((LONGEST_COUNT + 1, hidden), np.float32)
    file.metadata["settings"] |= {"actors": 1, "speakers": 0, "beam": 1}
    file.metadata["tuned"] = 0


def settings_of_old_run(checkpoint: StrPath | None, package: str) -> dict[str, object]:
    """Return the settings that a run must keep to go on from its checkpoint, if that is of format 2."""
    if checkpoint is None or not Path(checkpoint).is_file():
        return {}
    with open_model(checkpoint, package, "checkpoint") as file:
        return dict(_OLD_SETTINGS) if file.format_version < 3 else {}


def migrate_checkpoint(data: object, file: ModelFile) -> None:
    """Migrate a checkpoint of format 2. Its checksum of the data was over tables that are no longer made."""
    file.metadata["run"] |= _OLD_SETTINGS | {"data": data}
    file.arrays["calibration"] = UNCALIBRATED
