"""Bringing agents and their checkpoints from formats 1 and 2 to today's. No other code knows of those."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rl_core.runtime.files.model_file import ModelFile


def migrate(file: ModelFile) -> None:
    """Migrate one of rl-core's own agents. An agent with other encoders calls the steps itself."""
    if file.format_version == 1:
        fix_pixel_scale(file, "encoder", stored_task(file)["observations"])
    settings = file.metadata["run" if file.kind == "checkpoint" else "settings"]
    if "algorithm" in settings:
        settings.update(activation="tanh", held_noise=0.0, log_std_speed=1.0)
    migrate_agent(file)


def stored_task(file: ModelFile) -> dict[str, Any]:
    """Return the description of the environment, from a model or a checkpoint."""
    return file.metadata["run" if file.kind == "checkpoint" else "trained_on"]


def migrate_agent(file: ModelFile) -> None:
    """Migrate what all agents have."""
    # A checkpoint's episodes were seeded in another way, so their notes go unread, and new ones are played.
    if file.kind != "checkpoint":
        _scale_actions_as_before(stored_task(file)["actions"])
    elif file.format_version == 1:
        file.metadata["notes"] = {name: file.metadata[name] for name in ("steps", "seconds")}
        if "double_q" in file.metadata["run"]:
            _start_optimizer(file)


def fix_pixel_scale(file: ModelFile, encoder: str, parts: Sequence[Mapping[str, Any]]) -> None:
    """Format 1 divided pixels by 255. Give its image encoders those moments, too old ever to change."""
    for number, part in enumerate(parts):
        if part["kind"] == "image":
            prefix = f"{encoder}.encoders.{number}"
            # The linear layer's size bounds the picture's, whatever the metadata claims.
            pixels = math.prod(part["shape"])
            if pixels > 16 * 16 * file.arrays[f"{prefix}.layers.9.weight"].size:
                raise ValueError("its settings describe a larger network than its arrays hold")
            file.arrays[f"{prefix}.pixels.count"] = np.array(1e18)
            file.arrays[f"{prefix}.pixels.mean"] = np.zeros(pixels, np.float32)
            file.arrays[f"{prefix}.pixels.std"] = np.full(pixels, 255, np.float32)


def _scale_actions_as_before(actions: dict[str, Any]) -> None:
    """Choices of ±1 were scaled to any two finite bounds, and otherwise taken as they were."""
    actions["centre"] = []
    actions["scale"] = []
    for low, high in zip(actions["low"], actions["high"], strict=True):
        is_bounded = low is not None and high is not None
        actions["centre"].append((low + high) / 2 if is_bounded else 0.0)
        actions["scale"].append((high - low) / 2 if is_bounded else 1.0)


def _start_optimizer(file: ModelFile) -> None:
    """Format 1 did not keep DQN's optimiser, so it starts again."""

    def place_in_network(name: str) -> tuple[object, ...]:
        return name.startswith("layers"), list(map(int, re.findall(r"\d+", name))), name.endswith("bias")

    names = sorted(
        (name for name in file.arrays if name.endswith((".weight", ".bias"))), key=place_in_network
    )
    moments = [np.zeros_like(file.arrays[name]) for name in names]
    steps = [np.zeros((), np.float32) for _ in names]
    for index, array in enumerate([*moments, *moments, *steps]):
        file.arrays[f"optimizer/{index}"] = array
