"""Timing our work and its reference in turn, on a small and a large input. Memory is read from Linux."""

import ctypes
import gc
import io
import os
import re
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from benchmarking import Usage, measure, print_table

BUILD = Path(__file__).resolve().parents[2] / "build" / "breadth"
ROUNDS, ENOUGH_SECONDS, LEAST_SECONDS = 5, 3.0, 0.02


class Case(NamedTuple):
    """``ours`` and ``theirs`` take an input. A command returns its ``Usage``.

    Attributes:
        beside: A floor's description starts with "Floor"; any other is a peer.
        inputs: The small one and the large one; or only one, which ``is_large`` or not.
    """

    name: str
    ours: Callable[[Any], Any]
    beside: str
    theirs: Callable[[Any], Any]
    inputs: tuple[Any, ...] = (None,)
    is_large: bool = False


def script(code, *arguments):
    return measure("python", "-W", "ignore", "-c", code, *arguments)


def kept(path, make):
    """Return ``path``, after ``make(path)`` if it is not there."""
    if not path.exists():
        make(path)
    return path


def durable_write(path, content):
    with path.open("wb") as file:
        file.write(content)
        os.fsync(file.fileno())


def as_png(figure):
    figure.savefig(io.BytesIO(), format="png", dpi=110)


def plain_plot(panels=1):
    from matplotlib.figure import Figure

    figure = Figure((7, 6), layout="constrained")
    for axes in figure.subplots(panels, squeeze=False).flat:
        axes.plot([0, 1])
    as_png(figure)


PLAIN_PLOT = """from matplotlib.figure import Figure
import io
figure = Figure((7, 6), layout="constrained")
figure.subplots().plot([0, 1])
figure.savefig(io.BytesIO(), format="png", dpi=110)"""


def _megabytes(field):
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def _sample(work, given, calls):
    """Return the CPU seconds of a call, and a command's peak memory or what a call adds to this process's."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before, start = _megabytes("VmRSS"), time.process_time()
    for _ in range(calls):
        result = work(given)
    if isinstance(result, Usage):
        return result.cpu, result.megabytes
    return (time.process_time() - start) / calls, max(0, _megabytes("VmHWM") - before)


def _compared(case, given):
    """Return both sides' median seconds, and our peak memory."""
    samples, calls, start = ([], []), [1, 1], time.monotonic()
    while not samples[0] or (len(samples[0]) < ROUNDS and time.monotonic() - start < ENOUGH_SECONDS):
        for side, work in enumerate((case.ours, case.theirs)):
            samples[side].append(_sample(work, given, calls[side]))
            calls[side] = max(1, round(LEAST_SECONDS / samples[side][-1][0]))
    return *(statistics.median(seconds for seconds, _ in own) for own in samples), samples[0][0][1]


def _duration(seconds):
    unit, scale = ("s", 1) if seconds >= 0.9995 else ("ms", 1e3) if seconds >= 0.9995e-3 else ("µs", 1e6)
    return f"{seconds * scale:.3g} {unit}"


def _row(case):
    # Loads the kernels and the libraries.
    case.ours(case.inputs[0]), case.theirs(case.inputs[0])
    cells, limit = [], 2 if case.beside.startswith("Floor") else 1
    for ours, theirs, megabytes in (_compared(case, given) for given in case.inputs):  # noqa: B007
        ratio = f"{ours / theirs:.2g}x" if ours < 10 * theirs else f"{ours / theirs:,.0f}x"
        cells.append(f"{_duration(ours)}, {f'**{ratio}**' if ours > limit * theirs else ratio}")
    cells = ["", *cells] if case.is_large else [*cells, ""]
    return case.name, case.beside, *cells[:2], f"{megabytes:.0f}"


def report(cases):
    chosen = [case for case in cases if re.search(os.environ.get("ONLY", ""), case.name)]
    print_table(["Work", "Beside", "Small", "Large", "MB"], map(_row, chosen))
