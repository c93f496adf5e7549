"""Keeping a training run on disk as it goes, so that it can be resumed."""

import json
import os
import sys
import time
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from rl_core import ranks
from rl_core.runtime.errors import InputError, StrPath
from rl_core.runtime.files.model_file import FORMAT_VERSION, ModelFile, as_json, open_model, save_model
from rl_core.runtime.files.paths import check_replaceable

_KIND, _NOTE = "checkpoint", "note/"
SECONDS_APART = float(os.environ.get("RL_CORE_CHECKPOINT_SECONDS", 30))
# A large run waits longer, so that saving takes no more than this share of its time.
_SAVING_SHARE = 0.05

# Arrays, tensors and random generators, which training changes in place.
Live = Mapping[str, Any]


def fingerprint(*data: Any) -> int:
    """Return a checksum of arrays and JSON values, by which a resumed run knows its training data."""
    checksum = 0
    for item in data:
        content: Any = np.ascontiguousarray(item) if isinstance(item, np.ndarray) else as_json(item).encode()
        checksum = zlib.crc32(content, checksum)
    return checksum


class Checkpoint:
    """A run's state in a file, or nowhere if there is no ``path``.

    Args:
        identity: JSON values that a resumed run must share with the saved one.
        resume: Go on from the file, if there is one. Otherwise it must not exist.

    Attributes:
        notes: What the resumed run saved beside its live state.
    """

    def __init__(
        self, path: StrPath | None, package: str, identity: Mapping[str, Any], resume: bool = False
    ) -> None:
        self.path, self.package, self.identity = path, package, json.loads(as_json(identity))
        self.notes: dict[str, Any] = {}
        self.format_version = FORMAT_VERSION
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
            self._read(path)
        elif resume and ranks.number() == 0:
            print(f"{path} does not exist, so training starts from the beginning", file=sys.stderr)

    def _read(self, path: StrPath) -> None:
        with open_model(path, self.package, _KIND) as file:
            stored, self._saved = file.metadata, file
            self.format_version = stored["format_version"]
            changed = [
                name for name, value in self.identity.items() if stored["run"].get(name, value) != value
            ]
            # Format 1 kept its two notes among the metadata.
            self.notes = {name: stored[name] for name in ("steps", "seconds") if name in stored}
            self.notes |= stored.get("notes", {})
            self.notes |= {n.removeprefix(_NOTE): a for n, a in file.arrays.items() if n.startswith(_NOTE)}
        if changed:
            cause = f"is from a run that differs in {changed[0]}; resume with the same, or delete the file"
            raise InputError(cause, path)

    def reopened(self) -> "Checkpoint":
        """Return the run as it was last saved."""
        path = self.path if self.path is not None and Path(self.path).exists() else None
        return Checkpoint(path, self.package, self.identity, resume=path is not None)

    def restore(self, live: Live) -> None:
        """Fill ``live`` as it was saved, if this run is resumed."""
        if self._saved is None or self.path is None:
            return
        with self._saved.blamed(self.path) as file:
            for name, own in live.items():
                if isinstance(own, np.random.Generator):
                    own.bit_generator.state = file.metadata["generators"][name]
                elif name in file.arrays or self.format_version > 1:
                    view = _view(own)
                    view[...] = file.array(name, view.dtype, view.shape)
                    if hasattr(own, "set_state"):
                        own.set_state(sys.modules["torch"].from_numpy(view))

    @property
    def is_due(self) -> bool:
        return self.path is not None and ranks.number() == 0 and time.monotonic() >= self._due

    def save(self, live: Live, notes: Mapping[str, Any]) -> None:
        """Write the state, and ``notes``: arrays and JSON values whose sizes need not be known in advance."""
        assert self.path is not None
        started, self._saved = time.monotonic(), None
        generators = {
            n: own.bit_generator.state for n, own in live.items() if isinstance(own, np.random.Generator)
        }
        arrays = {name: _view(own) for name, own in live.items() if name not in generators}
        arrays |= {_NOTE + name: note for name, note in notes.items() if isinstance(note, np.ndarray)}
        values = {name: note for name, note in notes.items() if not isinstance(note, np.ndarray)}
        metadata = {"run": self.identity, "generators": generators, "notes": values}
        save_model(self.path, self.package, _KIND, arrays, metadata, checksum=True)
        spent = time.monotonic() - started
        self._due = time.monotonic() + (SECONDS_APART and max(SECONDS_APART, spent / _SAVING_SHARE))

    def count(self, rounds: int, live: Live) -> Iterator[int]:
        """Restore ``live``, and yield the rounds still to do. It and ``notes`` are kept between them."""
        self.restore(live)
        for done in range(self.notes.get("rounds", 0), rounds):
            yield done
            if done + 1 < rounds and self.is_due:
                self.save(live, self.notes | {"rounds": done + 1})


def _view(live: Any) -> Any:
    if isinstance(live, np.ndarray):
        return live
    return (live.get_state() if hasattr(live, "get_state") else live.detach()).numpy()
