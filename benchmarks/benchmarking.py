"""What the packages' benchmarks share: their command line, clock and tables."""

import argparse
import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from rl_core.runtime.files.output import writing
from rl_core.runtime.parallel.jobs import in_order, run_jobs

Result = TypeVar("Result")
_SPREAD: dict[str, Any] = {}
# A child's peak memory starts from its parent's, so commands are started by a small process.
_LAUNCHER = """import os, sys, time
start = time.monotonic()
_, status, usage = os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)
print("\\0", status, usage.ru_utime + usage.ru_stime, time.monotonic() - start, usage.ru_maxrss)"""


def run_sections(*sections: Callable[[Path], None]) -> None:
    """Call the functions named on the command line, or all of them, with the data folder."""
    by_name = {section.__name__: section for section in sections}
    parser = argparse.ArgumentParser()
    parser.add_argument("--data", type=Path, required=True, help="the folder of real data sets")
    parser.add_argument("sections", nargs="*", help=f"any of: {', '.join(by_name)}")
    parser.add_argument(
        "--jobs", type=int, default=1, help="processes for independent runs; times get noisier"
    )
    parser.add_argument("--ray", help="the address of a Ray cluster that shares this checkout")
    arguments = parser.parse_args()
    _SPREAD.update(workers=arguments.jobs, ray=arguments.ray)
    if unknown := set(arguments.sections) - by_name.keys():
        parser.error(f"no section is named {min(unknown)}")
    for name in arguments.sections or by_name:
        print(f"\n## {name}\n", flush=True)
        by_name[name](arguments.data)


def each(function: Callable[[Any], Result], items: Iterable[Any]) -> Iterator[Result]:
    """Do as ``map``, on the processes or the cluster that the command line gave."""
    jobs = {f"run {number}": partial(function, item) for number, item in enumerate(items, 1)}
    return in_order(jobs, run_jobs(jobs, **_SPREAD))


def timed(function: Callable[..., Result], *arguments: Any, **keywords: Any) -> tuple[Result, float]:
    """Return a call's result and its CPU seconds."""
    start = time.process_time()
    result = function(*arguments, **keywords)
    return result, time.process_time() - start


class Usage(NamedTuple):
    """A whole command's CPU and wall seconds, its peak memory, and what it printed."""

    cpu: float
    wall: float
    megabytes: float
    output: str


def measure(tool: object, *arguments: object) -> Usage:
    """Run an installed command, or any program by its full path."""
    command = [sys.executable, "-S", "-c", _LAUNCHER, Path(sys.executable).parent / str(tool), *arguments]
    output, _, usage = subprocess.check_output(list(map(str, command)), encoding="utf-8").rpartition("\0")
    status, cpu, wall, kilobytes = map(float, usage.split())
    if status:
        raise RuntimeError(f"{tool} failed")
    return Usage(cpu, wall, kilobytes / 1024, output)


def run_json(tool: str, *arguments: object) -> tuple[Any, float]:
    """Run an installed command with ``--json``, and return its results and its whole CPU time."""
    used = measure(tool, *arguments, "--json")
    return json.loads(used.output), used.cpu


def kept(path: Path, compute: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """Return the JSON in a file, computing it first if it is not there."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        result = compute()
        with writing(path) as file:
            json.dump(result, file)
    return json.loads(path.read_text())


def spread(
    values: Iterable[float], digits: int = 1, centre: Callable[[list[float]], float] = statistics.median
) -> str:
    """Return ``centre (lowest to highest)``, or the one value that there is."""
    figures = sorted(values)
    middle, low, high = (f"{figure:,.{digits}f}" for figure in (centre(figures), figures[0], figures[-1]))
    return middle if low == high else f"{middle} ({low} to {high})"


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, each row as soon as it has been measured."""
    print(f"| {' | '.join(header)} |\n{'|---' * len(header)}|", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
    print()
