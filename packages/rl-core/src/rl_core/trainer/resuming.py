"""Saving an agent's run as it goes, and taking it up again."""

from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from rl_core.runtime.checkpoint import Checkpoint, State
from rl_core.trainer.monitor import Progress

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Notes = TypeVar("Notes", bound="DataclassInstance")


class Resumable(Protocol[Notes]):
    """A part of a run that can say where it is, and go on from there."""

    def notes(self) -> Notes: ...

    def resume(self, notes: Notes) -> None: ...


class Checkpointer:
    """A listener that saves ``state`` and the parts that it follows. Making it restores the state."""

    def __init__(self, checkpoint: Checkpoint, state: State) -> None:
        self._checkpoint = checkpoint
        self._state = state
        self._parts: list[Resumable[Any]] = []
        checkpoint.restore(state)

    def follow(self, part: Resumable[Any]) -> None:
        """Bring a part to where the saved run was, and save it from now on."""
        self._parts.append(part)
        if self._checkpoint.is_resumed:
            notes = part.notes()
            self._checkpoint.restore({}, notes)
            part.resume(notes)

    def __call__(self, progress: Progress) -> None:
        if progress.fraction < 1 and self._checkpoint.is_due:
            self._checkpoint.save(self._state, *(part.notes() for part in self._parts))
