"""What the packages' benchmarks share: their command line, clock and tables."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, TypeVar

Result = TypeVar("Result")


def run_sections(*sections: Callable[[Path], None]) -> None:
    """Call the functions named on the command line, or all of them, with the data folder."""
    by_name = {section.__name__: section for section in sections}
    parser = argparse.ArgumentParser()
    parser.add_argument("--data", type=Path, required=True, help="the folder of real data sets")
    parser.add_argument("sections", nargs="*", help=f"any of: {', '.join(by_name)}")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - by_name.keys():
        parser.error(f"no section is named {min(unknown)}")
    for name in arguments.sections or by_name:
        print(f"\n## {name}\n", flush=True)
        by_name[name](arguments.data)


def timed(function: Callable[..., Result], *arguments: Any, **keywords: Any) -> tuple[Result, float]:
    """Return a call's result and its CPU seconds."""
    start = time.process_time()
    result = function(*arguments, **keywords)
    return result, time.process_time() - start


def run_json(tool: str, *arguments: object) -> tuple[Any, float]:
    """Run an installed command with ``--json``, and return its results and its whole CPU time."""
    command, before = [str(Path(sys.executable).parent / tool), *map(str, arguments), "--json"], os.times()
    output, after = subprocess.check_output(command), os.times()
    return json.loads(
        output
    ), after.children_user + after.children_system - before.children_user - before.children_system


def kept(path: Path, compute: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """Return the JSON in a file, computing it first if it is not there."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(compute()))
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
