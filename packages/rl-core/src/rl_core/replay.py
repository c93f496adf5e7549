"""A memory of recent transitions to learn from again."""

import torch
from torch import Tensor


class Replay:
    """A ring of rows with named columns. Memory is touched only as it fills."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self._columns: dict[str, Tensor] = {}
        self._added = 0

    def __len__(self) -> int:
        return min(self._added, self.capacity)

    def add(self, **columns: Tensor) -> None:
        """Store N rows, each column ``[N, ...]``, over the oldest ones."""
        count = min(len(next(iter(columns.values()))), self.capacity)
        places = torch.arange(self._added, self._added + count) % self.capacity
        for name, rows in columns.items():
            if name not in self._columns:
                self._columns[name] = rows.new_empty((self.capacity, *rows.shape[1:]))
            self._columns[name][places] = rows[len(rows) - count :]
        self._added += count

    def move_to(self, device: torch.device) -> None:
        self._columns = {name: rows.to(device) for name, rows in self._columns.items()}

    def sample(self, size: int, generator: torch.Generator) -> dict[str, Tensor]:
        """Draw rows uniformly, with replacement."""
        places = torch.randint(len(self), (size,), generator=generator, device=generator.device)
        return {name: rows.index_select(0, places) for name, rows in self._columns.items()}
