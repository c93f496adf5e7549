"""Data-parallel training: the processes that ``torchrun`` started, and what they tell one another.

Outside ``joined`` there is one rank, and each function here is trivial and imports no torch.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from torch import Tensor

Value = TypeVar("Value")
_number = 0
_count = 1


@contextmanager
def joined() -> Iterator[None]:
    """Under ``torchrun``, make the training inside the block one run across all its processes."""
    global _number, _count
    if "RANK" not in os.environ or int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield
        return
    from torch import distributed

    # gloo sums tensors of either device, and needs no GPU of its own for each rank.
    distributed.init_process_group("gloo")
    _number, _count = distributed.get_rank(), distributed.get_world_size()
    try:
        yield
    finally:
        _number, _count = 0, 1
        distributed.destroy_process_group()


def number() -> int:
    """Return this process's rank, from 0."""
    return _number


def count() -> int:
    """Return how many ranks there are."""
    return _count


def own_part(length: int) -> slice:
    """Return this rank's part of a batch that all ranks hold."""
    return slice(length * _number // _count, length * (_number + 1) // _count)


def gathered(value: Value) -> list[Value]:
    """Return every rank's value, in their order."""
    if _count == 1:
        return [value]
    from torch import distributed

    values: list[Any] = [None] * _count
    distributed.all_gather_object(values, value)
    return values


def all_rows(rows: "Tensor") -> "Tensor":
    """Return every rank's tensor, end to end."""
    if _count == 1:
        return rows
    import torch

    return torch.cat(gathered(rows.cpu().contiguous())).to(rows.device)


def summed(tensor: "Tensor") -> "Tensor":
    """Replace a tensor by the sum of every rank's, and return it."""
    if _count > 1:
        from torch import distributed

        distributed.all_reduce(tensor)
    return tensor


def joined_batch(rows: "Tensor", length: int) -> "Tensor":
    """Return a whole batch from each rank's ``own_part``. Every rank's gradient flows back to each row."""
    if _count == 1:
        return rows
    whole = all_rows(rows.detach())
    whole[own_part(length)] = rows
    whole.register_hook(lambda gradient: summed(gradient.contiguous().clone()))
    return whole
