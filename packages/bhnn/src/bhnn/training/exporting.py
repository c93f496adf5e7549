"""One step of an agent as an ONNX graph, for a device without Python. See docs/bhnn.md."""

import copy
import logging
import warnings
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from bhnn.budget.bucket import Bucket
from bhnn.sensing.layout import reading_columns
from bhnn.training.trainer import Trainer
from rl_core import InputError
from rl_core.envs.observations import Part
from rl_core.runtime.errors import StrPath
from rl_core.runtime.files.output import replacing


def export(trainer: Trainer, path: StrPath) -> None:
    try:
        import onnxscript  # noqa: F401
    except ImportError as error:
        raise InputError("exporting needs bhnn's extra onnx: pip install onnxscript onnxruntime") from error
    step = _Step(trainer).eval()
    inputs = step.example_inputs()
    muted = logging.root.manager.disable
    # The exporter's libraries report on their own internals, about which a user can do nothing.
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            program = torch.onnx.export(
                step,
                tuple(inputs.values()),
                input_names=list(inputs),
                output_names=step.output_names(),
                dynamo=True,
                verbose=False,
            )
    finally:
        logging.disable(muted)
    assert program is not None
    graph = program.model_proto
    # These hold stack traces, with the paths of the machine that exported.
    for node in graph.graph.node:
        del node.metadata_props[:]
    with replacing(path) as file:
        file.write(graph.SerializeToString())


def _name(prefix: str, part: Part) -> str:
    return "/".join([prefix, *map(str, part.path)])


def _dtype(part: Part) -> torch.dtype:
    if part.kind == "numbers":
        return torch.float64 if part.is_double else torch.float32
    return torch.uint8 if part.kind == "image" else torch.int64


class _Step(nn.Module):
    """Has no branch: it works out a look from any readings, and keeps the result only if it looks."""

    def __init__(self, trainer: Trainer) -> None:
        super().__init__()
        self.network = copy.deepcopy(trainer.network).cpu()
        # A graph draws no random numbers.
        for gate in self.network.gates:
            gate.dither = 0.0
        self.task = trainer.task
        self.layout = trainer.layout
        # With sensor functions, only the free parts of the environment's observation are read.
        self.observed = self.layout.free_parts if self.task.sensor_parts else self.task.parts
        self.costly = self.task.sensor_parts or self.task.parts
        is_double = any(part.is_double for part in (*self.observed, *self.costly))
        self.dtype = torch.float64 if is_double else torch.float32

    def example_inputs(self) -> dict[str, Tensor]:
        is_double = self.task.has_controller and any(part.is_double for part in self.layout.paid_parts)
        inputs = {"state": torch.zeros(self.network.state_size, dtype=torch.float64 if is_double else None)}
        if isinstance(self.network.wallet, Bucket):
            inputs["budget"] = torch.tensor(0.5)
        if self.task.has_controller:
            actions = self.task.actions
            inputs["last_action"] = torch.zeros(
                actions.shape, dtype=torch.int64 if actions.discrete else None
            )
        for prefix, parts in (("observation", self.observed), ("sensor", self.task.sensor_parts)):
            inputs |= {_name(prefix, part): torch.zeros(part.shape, dtype=_dtype(part)) for part in parts}
        return inputs

    def output_names(self) -> list[str]:
        estimates = [_name("estimate", part) for part in self.costly]
        return ["looks", "next_state", *(estimates if self.task.has_controller else ["action"])]

    def forward(self, state: Tensor, *given: Tensor) -> tuple[Tensor, ...]:
        network = self.network
        inputs = list(given)
        if isinstance(network.wallet, Bucket):
            network.wallet.budget = inputs.pop(0)
        memory = network.unpack(state[None])
        last_action = (
            self._context(inputs.pop(0), memory.hidden) if self.task.has_controller else memory.control
        )
        observed = self._flat(self.observed, inputs[: len(self.observed)])
        if self.task.sensor_parts:
            free = observed
            costly = self._flat(self.costly, inputs[len(self.observed) :])
        else:
            free = observed[:, self.layout.free_columns]
            costly = observed
        readings = torch.cat([costly[:, channel.columns] for channel in self.layout.channels], -1)
        generator = torch.default_generator
        plan = network.plan(last_action, free, memory, generator, greedy=True)
        rows = [torch.zeros(1, dtype=torch.int64)] * len(self.layout.channels)
        choices, after = network.conclude(plan, rows, readings, generator, greedy=True)
        results = self._estimates(choices, costly) if self.task.has_controller else [self._action(choices)]
        return plan.looks[0], after.packed()[0], *results

    def _flat(self, parts: Sequence[Part], values: Sequence[Tensor]) -> Tensor:
        blocks = []
        for part, value in zip(parts, values, strict=True):
            value = value.reshape(-1)
            if part.kind == "categories":
                entries = [entry for entry, size in enumerate(part.sizes) for _ in range(size)]
                categories = [
                    start + n
                    for start, size in zip(part.starts, part.sizes, strict=True)
                    for n in range(size)
                ]
                value = value[entries] == torch.tensor(categories)
            blocks.append(value.to(self.dtype))
        return torch.cat(blocks)[None] if blocks else torch.zeros(1, 0)

    def _context(self, action: Tensor, hidden: Tensor) -> Tensor:
        """Return the controller's last action as the network reads it: zeros at an episode's start."""
        actions = self.task.actions
        if actions.discrete:
            context = (action == actions.start + torch.arange(actions.size)).float()
        else:
            scale = torch.tensor([value or 1.0 for value in actions.scale])
            context = ((action.reshape(-1) - torch.tensor(actions.centre)) / scale).clamp(-1, 1)
        return context[None] * (hidden.abs().sum() > 0).float()

    def _action(self, choices: Tensor) -> Tensor:
        actions = self.task.actions
        if actions.discrete:
            return choices[0] + actions.start
        low = torch.tensor([-np.inf if bound is None else bound for bound in actions.low])
        high = torch.tensor([np.inf if bound is None else bound for bound in actions.high])
        scaled = torch.tensor(actions.centre) + torch.tensor(actions.scale) * choices[0]
        return scaled.maximum(low).minimum(high).reshape(actions.shape)

    def _estimates(self, choices: Tensor, costly: Tensor) -> list[Tensor]:
        """Return the observation for the user's controller: the estimate, with the true free parts."""
        columns = reading_columns(self.layout, costly.shape[1])
        is_costly = np.array(self.layout.is_costly)
        estimated = choices[0, np.flatnonzero(is_costly).tolist()].to(costly.dtype)
        whole = costly[0].index_copy(0, torch.tensor(columns[is_costly].tolist()), estimated)
        results = []
        for part, values in zip(self.costly, whole.split([part.width for part in self.costly]), strict=True):
            if part.kind == "categories":
                values = torch.stack([block.argmax() for block in values.split(part.sizes)]) + torch.tensor(
                    part.starts
                )
            results.append(values.reshape(part.shape).to(_dtype(part)))
        return results
