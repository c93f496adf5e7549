"""A training run's figures, written as it goes."""

import csv
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from rl_core.runtime.errors import InputError, StrPath


@contextmanager
def run_log(
    csv_path: StrPath | None, tensorboard_folder: StrPath | None = None
) -> Iterator[Callable[[int, Mapping[str, float]], None]]:
    """Yield ``write(step, figures)``. An existing CSV log is added to, never overwritten."""
    with ExitStack() as stack:
        board = file = None
        if tensorboard_folder is not None:
            try:
                from torch.utils.tensorboard import SummaryWriter
            except ImportError as error:
                raise InputError("TensorBoard logs need the tensorboard package: install it") from error
            board = stack.enter_context(closing(SummaryWriter(str(tensorboard_folder))))
        if csv_path is not None:
            file = stack.enter_context(Path(csv_path).open("a", buffering=1, encoding="utf-8", newline=""))

        def write(step: int, figures: Mapping[str, float]) -> None:
            if file is not None:
                rows = csv.writer(file)
                if file.tell() == 0:
                    rows.writerow(["steps", *figures])
                rows.writerow([step, *figures.values()])
            if board is not None:
                for name, value in figures.items():
                    board.add_scalar(name, value, step)

        yield write
