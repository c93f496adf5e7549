"""A training run's figures, written as it goes."""

import csv
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from rl_core.runtime.errors import InputError, StrPath
from rl_core.runtime.files.output import appending
from rl_core.runtime.files.paths import is_stream
from rl_core.runtime.files.text import read_blocks


@contextmanager
def run_log(
    names: Sequence[str], csv_path: StrPath | None, tensorboard_folder: StrPath | None = None
) -> Iterator[Callable[[int, Mapping[str, float]], None]]:
    """Yield ``write(step, figures)``, for figures of these names. An existing CSV log is added to."""
    with ExitStack() as stack:
        board = None
        file = None
        if tensorboard_folder is not None:
            try:
                from torch.utils.tensorboard import SummaryWriter
            except ImportError as error:
                raise InputError("TensorBoard logs need the tensorboard package: install it") from error
            board = stack.enter_context(closing(SummaryWriter(str(tensorboard_folder))))
        if csv_path is not None:
            header = ["steps", *names]
            is_begun = _holds_a_log(csv_path, header)
            file = stack.enter_context(appending(csv_path))
            if not is_begun:
                csv.writer(file).writerow(header)

        def write(step: int, figures: Mapping[str, float]) -> None:
            if file is not None:
                csv.writer(file).writerow([step, *(figures[name] for name in names)])
                file.flush()
            if board is not None:
                for name in names:
                    board.add_scalar(name, figures[name], step)

        yield write


def _holds_a_log(path: StrPath, header: list[str]) -> bool:
    """Return whether the file has this header already. Refuse to add rows to any other contents."""
    if is_stream(path) or not Path(path).exists() or Path(path).stat().st_size == 0:
        return False
    first_line = next(read_blocks(path), b"").partition(b"\n")[0]
    if first_line.rstrip() != ",".join(header).encode():
        raise InputError("holds something other than a log of such a run; choose another name", path)
    return True
