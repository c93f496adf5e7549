"""Keeping a training run on disk as it goes, so that it can be resumed."""

import os
import sys
import time
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from rl_core import ranks
from rl_core.runtime.errors import InputError, StrPath
from rl_core.runtime.files.model_file import Migration, ModelFile, as_json, open_model, save_model
from rl_core.runtime.files.paths import check_replaceable
from rl_core.runtime.files.records import first_difference

if TYPE_CHECKING:
    import torch
    from _typeshed import DataclassInstance

SECONDS_APART = float(os.environ.get("RL_CORE_CHECKPOINT_SECONDS", 30))
# A large run waits longer, so that saving takes no more than this share of its time.
_SAVING_SHARE = 0.05
_KIND = "checkpoint"
_NOTE_PREFIX = "note/"

# What training changes in place, by name. Tensors may be on any device.
State: TypeAlias = Mapping[str, "NDArray[Any] | np.random.Generator | torch.Tensor | torch.Generator"]


def fingerprint(*data: object) -> int:
    """Return a checksum of arrays and JSON values, by which a resumed run knows its training data."""
    checksum = 0
    for item in data:
        content: Any = np.ascontiguousarray(item) if isinstance(item, np.ndarray) else as_json(item).encode()
        checksum = zlib.crc32(content, checksum)
    return checksum


@dataclass
class _Rounds:
    rounds: int = 0


class Checkpoint:
    """A run's state in a file, or nowhere if there is no ``path``.

    A run has a ``State`` of fixed sizes, and perhaps *notes*: mutable dataclasses whose fields, all of
    different names, hold JSON values or arrays of any size. Resuming fills both in place.

    Args:
        identity: JSON values that a resumed run must share with the saved one.
        resume: Go on from the file, if there is one. Otherwise it must not exist.
        migrate: As for ``open_model``.
    """

    def __init__(
        self,
        path: StrPath | None,
        package: str,
        identity: Mapping[str, object],
        resume: bool = False,
        migrate: Migration | None = None,
    ) -> None:
        self.path = path
        self._package = package
        self._identity = dict(identity)
        self._migrate = migrate
        self._saved: ModelFile | None = None
        self._due = time.monotonic() + SECONDS_APART
        if path is None:
            if resume:
                raise InputError("resume needs a checkpoint")
            return
        check_replaceable(path)
        exists = ranks.gathered(Path(path).exists())[0]
        if exists and not resume:
            raise InputError("holds an unfinished run: resume it (--resume), or delete the file", path)
        if exists:
            self._saved = self._read(path)
        elif resume and ranks.number() == 0:
            print(f"{path} does not exist, so training starts from the beginning", file=sys.stderr)

    def _read(self, path: StrPath) -> ModelFile:
        with open_model(path, self._package, _KIND, migrate=self._migrate) as file:
            difference = first_difference(file.metadata["run"], self._identity)
        if difference is not None:
            cause = f"is from a run that differs in {difference}; resume with the same, or delete the file"
            raise InputError(cause, path)
        return file

    def reopened(self) -> "Checkpoint":
        """Return the run as it was last saved."""
        path = self.path if self.path is not None and Path(self.path).exists() else None
        return Checkpoint(path, self._package, self._identity, path is not None, self._migrate)

    @property
    def is_resumed(self) -> bool:
        return self._saved is not None

    @property
    def rounds_done(self) -> int:
        """How many rounds of ``count`` the resumed run had done."""
        progress = _Rounds()
        self.restore({}, progress)
        return progress.rounds

    def restore(self, state: State, *notes: "DataclassInstance") -> None:
        """Fill ``state`` and ``notes`` as they were saved, if this run is resumed."""
        if self._saved is None or self.path is None:
            return
        with self._saved.blamed(self.path) as file:
            for name, own in state.items():
                _restore(own, name, file)
            for note in notes:
                for field in fields(note):
                    if _NOTE_PREFIX + field.name in file.arrays:
                        setattr(note, field.name, file.arrays[_NOTE_PREFIX + field.name].copy())
                    elif field.name in file.metadata["notes"]:
                        setattr(note, field.name, file.metadata["notes"][field.name])

    @property
    def is_due(self) -> bool:
        return self.path is not None and ranks.number() == 0 and time.monotonic() >= self._due

    def save(self, state: State, *notes: "DataclassInstance") -> None:
        assert self.path is not None
        started = time.monotonic()
        self._saved = None
        arrays, generators, values = {}, {}, {}
        for name, own in state.items():
            if isinstance(own, np.random.Generator):
                generators[name] = own.bit_generator.state
            else:
                arrays[name] = _as_array(own)
        for note in notes:
            for field in fields(note):
                value = getattr(note, field.name)
                if isinstance(value, np.ndarray):
                    arrays[_NOTE_PREFIX + field.name] = value
                else:
                    values[field.name] = value
        metadata = {"run": self._identity, "generators": generators, "notes": values}
        save_model(self.path, self._package, _KIND, arrays, metadata, checksum=True)
        if SECONDS_APART > 0:
            now = time.monotonic()
            self._due = now + max(SECONDS_APART, (now - started) / _SAVING_SHARE)

    def count(self, rounds: int, state: State, *notes: "DataclassInstance") -> Iterator[int]:
        """Restore the run, and yield the numbers of the rounds still to do. It is saved between them."""
        self.restore(state, *notes)
        for number in range(self.rounds_done, rounds):
            yield number
            if number + 1 < rounds and self.is_due:
                self.save(state, *notes, _Rounds(number + 1))


def _as_array(own: "NDArray[Any] | torch.Tensor | torch.Generator") -> NDArray[Any]:
    if isinstance(own, np.ndarray):
        return own
    tensor = own.get_state() if hasattr(own, "get_state") else own
    return tensor.detach().cpu().numpy()


def _restore(own: Any, name: str, file: ModelFile) -> None:
    if isinstance(own, np.random.Generator):
        own.bit_generator.state = file.metadata["generators"][name]
        return
    present = _as_array(own)
    # A run that began in single precision may go on in double.
    saved = file.array(name, file.arrays[name].dtype, present.shape).astype(present.dtype, casting="safe")
    if isinstance(own, np.ndarray):
        own[...] = saved
        return
    # Trees keep checkpoints too, and must not import torch.
    tensor = sys.modules["torch"].tensor(saved)
    if hasattr(own, "set_state"):
        own.set_state(tensor)
    else:
        own.detach().copy_(tensor)
