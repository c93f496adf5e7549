"""Bringing models and checkpoints from formats 1 and 2 to today's. No other code knows of those."""

import numpy as np

from rl_core.nn.logistic import sigmoid
from rl_core.runtime.files.model_file import ModelFile
from speaker_actor.nn.grounding import LONGEST_COUNT


def migrate(file: ModelFile) -> None:
    """Migrate a file in place. Format 2 already has today's shape, and format 1 had no checkpoints."""
    if file.format_version == 1 and file.kind != "checkpoint":
        _migrate_format_1(file)


def _migrate_format_1(file: ModelFile) -> None:
    """Format 1 held one greedy actor, which did not count steps, and had the lexicon as logits."""
    for name in list(file.arrays):
        file.arrays[f"actors.0.{name}"] = file.arrays.pop(name)
    file.arrays["links"] = sigmoid(file.arrays.pop("actors.0.lexicon.weight"))
    hidden = file.arrays["actors.0.embedding.weight"].shape[1]
    file.arrays["actors.0.counter.weight"] = np.zeros((LONGEST_COUNT + 1, hidden), np.float32)
    file.metadata["settings"] |= {"actors": 1, "speakers": 0, "beam": 1}
    file.metadata["tuned"] = 0
