"""Keeping RECOC's training in a checkpoint, and going on from one."""

from collections.abc import Iterator

import torch

from rdt_recoc.codes.networks import TableDecoder
from rdt_recoc.codes.training import CodeTrainer
from rl_core.runtime.checkpoint import Checkpoint, State


def epochs(trainer: CodeTrainer, checkpoint: Checkpoint) -> Iterator[int]:
    """Restore the trainer, and yield the epochs still to do. Its state is kept between them."""
    table = trainer.decoder.table._asdict() if isinstance(trainer.decoder, TableDecoder) else {}
    state: State = {
        **trainer.networks.state_dict(),
        **trainer.optimizer.tensors(),
        **table,
        "numpy": trainer.generator,
        "torch": torch.default_generator,
    }
    return checkpoint.count(trainer.config.epochs, state, trainer.adaptation)
