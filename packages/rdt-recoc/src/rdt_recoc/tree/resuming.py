"""Keeping a tree's training in a checkpoint, and going on from one."""

from collections.abc import Iterator
from dataclasses import dataclass

from rdt_recoc.arrays import Float32Array, Int32Array
from rdt_recoc.data.class_counts import ClassCounts
from rdt_recoc.tree.training import TreeTrainer
from rl_core.runtime.checkpoint import Checkpoint, State


@dataclass
class _LeafNotes:
    """The arrays that training replaces as the tree grows. It changes all others in place."""

    leaf_classes: Int32Array
    classes: Int32Array
    counts: Float32Array
    totals: Float32Array


def rounds(trainer: TreeTrainer, checkpoint: Checkpoint) -> Iterator[int]:
    """Restore the trainer, and yield the rounds still to do. Its state is kept between them."""
    notes = _restore_leaves(trainer, checkpoint)
    for number in checkpoint.count(trainer.n_rounds, _state(trainer), notes):
        yield number
        notes.leaf_classes = trainer.leaf_classes
        notes.classes, notes.counts, notes.totals = trainer.counts


def roll_back(trainer: TreeTrainer, checkpoint: Checkpoint) -> bool:
    """Return to the last checkpoint if it holds a tree with all its levels, and say whether it did."""
    saved = checkpoint.reopened()
    if saved.rounds_done <= trainer.n_growth_rounds:
        return False
    saved.restore(_state(trainer))
    _restore_leaves(trainer, saved)
    return True


def _state(trainer: TreeTrainer) -> State:
    arrays = {}
    for owner, units in (("nodes", trainer.nodes), ("leaves", trainer.leaves)):
        for name, value in units._asdict().items():
            if name != "n_features":
                arrays[f"{owner}/{name}"] = value
    return {**arrays, "homes": trainer.rows.homes, "generator": trainer.generator}


def _restore_leaves(trainer: TreeTrainer, checkpoint: Checkpoint) -> _LeafNotes:
    notes = _LeafNotes(trainer.leaf_classes, *trainer.counts)
    checkpoint.restore({}, notes)
    trainer.leaf_classes = notes.leaf_classes
    trainer.counts = ClassCounts(notes.classes, notes.counts, notes.totals)
    return notes
