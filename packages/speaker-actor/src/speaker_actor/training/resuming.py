"""What a checkpoint keeps of a trainer, so that a run can go on from between any two rounds."""

from dataclasses import asdict
from functools import partial

import numpy as np
import torch

from rl_core.nn.weights import weights_of
from rl_core.runtime.checkpoint import Checkpoint, State, fingerprint
from rl_core.runtime.errors import StrPath
from speaker_actor.migration import migrate_checkpoint
from speaker_actor.model import PACKAGE
from speaker_actor.nn.noise import default_generator
from speaker_actor.settings import Kind
from speaker_actor.training.trainer import Trainer


def open_checkpoint(path: StrPath | None, resume: bool, kind: Kind, trainer: Trainer) -> Checkpoint:
    """Return the checkpoint of a run that has not begun. It resumes only a run with the same start."""
    identity = {"seed": trainer.seed, "model": kind, **asdict(trainer.settings)}
    if path is not None:
        dataset = trainer.dataset
        initial_weights = weights_of(trainer.model.networks).values()
        examples = [[example.text, example.path] for example in dataset.corpus.examples]
        data = fingerprint(examples, [world.contents() for world in dataset.corpus.worlds], *initial_weights)
        identity["data"] = fingerprint(data, trainer.model.links)
    return Checkpoint(path, PACKAGE, identity, resume, partial(migrate_checkpoint, identity.get("data")))


def state_of(trainer: Trainer) -> State:
    """Return all that the rounds change in place."""
    optimizer_state = {}
    for number, optimizer in enumerate(trainer.optimizers.values()):
        for name, tensor in optimizer.tensors().items():
            optimizer_state[f"{number}/{name}"] = tensor
    generators: State = {"numpy": trainer.generator, "torch": torch.default_generator}
    parts = {"training": trainer.dataset.training, "held_out": trainer.dataset.held_out}
    ends = {f"{name}/ends": texts.ends for name, texts in parts.items() if texts.passages}
    return {**trainer.model.networks.state_dict(), **optimizer_state, **generators, **ends}


def seed_gpu_for_round(device: torch.device, seed: int, round_number: int) -> None:
    """Give each round a stream of its own on a GPU, so that a checkpoint need hold nothing of the device."""
    if device.type == "cuda":
        round_seed = np.random.default_rng([seed, round_number]).integers(2**63)
        default_generator(device).manual_seed(int(round_seed))
