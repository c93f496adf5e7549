"""Keeping a training run on disk as it goes, so that it can be resumed."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from rl_core.monitor import Monitor, Progress
from rl_core.runtime.errors import InputError, StrPath
from rl_core.runtime.model_file import open_model, save_model
from rl_core.runtime.output import check_output

_KIND = "checkpoint"
SECONDS_APART = 30.0


class Checkpoint:
    """A listener that saves ``tensors``, which training must change in place.

    Args:
        identity: JSON values that a resumed run must share with the saved one.
    """

    def __init__(
        self, path: StrPath, package: str, tensors: Mapping[str, Tensor], identity: Mapping[str, Any]
    ) -> None:
        check_output(path)
        self.path, self.package, self.tensors = Path(path), package, tensors
        self.identity, self.saved_at = json.loads(json.dumps(identity)), 0.0

    def begin(self, monitor: Monitor, resume: bool) -> None:
        """Restore the tensors and the monitor, or make sure that no earlier run will be overwritten."""
        if not resume:
            if self.path.exists():
                raise InputError(
                    "holds an unfinished run: resume it (--resume), or delete the file", self.path
                )
            return
        if not self.path.exists():
            raise InputError("there is no checkpoint to resume", self.path)
        with open_model(self.path, self.package, _KIND) as file:
            changed = [name for name, value in self.identity.items() if file.metadata["run"][name] != value]
            if not changed:
                for name, own in self.tensors.items():
                    own.copy_(torch.tensor(file.array(name, own.numpy().dtype, tuple(own.shape))))
                self.saved_at = float(file.metadata["seconds"])
                monitor.resume(int(file.metadata["steps"]), self.saved_at)
        if changed:
            raise InputError(f"is from a run with another {changed[0]}; resume with the same one", self.path)

    def __call__(self, progress: Progress) -> None:
        if progress.seconds >= self.saved_at + SECONDS_APART:
            metadata = {"run": self.identity, "steps": progress.steps, "seconds": progress.seconds}
            arrays = {name: tensor.numpy() for name, tensor in self.tensors.items()}
            save_model(self.path, self.package, _KIND, arrays, metadata)
            self.saved_at = progress.seconds
