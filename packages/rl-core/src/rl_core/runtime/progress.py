"""A progress bar on stderr, drawn only on a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rl_core import ranks


@contextmanager
def progress_bar(title: str, total: float, *, show: bool = True) -> Iterator[Callable[..., None]]:
    """Yield ``update(completed, **figures)``, which moves the bar and shows the figures beside it."""
    if not (show and sys.stderr.isatty() and ranks.number() == 0):
        yield lambda completed, **figures: None
        return

    from rich.console import Console
    from rich.progress import Progress, TextColumn

    columns = (*Progress.get_default_columns(), TextColumn("{task.fields[figures]}", markup=False))
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(title, total=total, figures="")

        def update(completed: float, **figures: float) -> None:
            text = "  ".join(f"{name.replace('_', ' ')} {value:.4g}" for name, value in figures.items())
            bar.update(task, completed=completed, figures=text)

        yield update
