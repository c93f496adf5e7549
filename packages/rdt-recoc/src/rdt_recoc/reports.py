"""What ``train`` and ``evaluate`` print beside their plain figures."""

import sys
from collections import defaultdict

from rdt_recoc.io.chunk import TrainingFile
from rdt_recoc.prediction.metrics import Results
from rl_core import ranks
from rl_core.runtime.cli import print_results

_MAX_LISTED_COLUMNS = 12


def report_file(results: Results | None, read: TrainingFile) -> None:
    """Say what each column was taken for: among ``results`` for JSON, or else at once, on standard error."""
    by_role: dict[str, list[str]] = defaultdict(list)
    for column in read.rows.table.columns or ():
        if column.name or column.position:
            by_role[column.role].append(str(column))
    for name, reason in read.left_out.items():
        by_role[reason].append(name)
    facts = {
        "label": read.conventions.label,
        "columns": dict(by_role) or None,
        "separator": read.conventions.separator,
        "index_base": read.conventions.index_base,
        "rows_without_label": read.rows.n_unlabelled or None,
    }
    if results is not None:
        results.update({name: fact for name, fact in facts.items() if fact is not None})
    elif ranks.number() == 0:
        for line in _sentences(read, by_role):
            print(line, file=sys.stderr)


def _sentences(read: TrainingFile, by_role: dict[str, list[str]]) -> list[str]:
    lines = [] if read.conventions.label is None else [f"label: {read.conventions.label}"]
    for role, names in by_role.items():
        more = f", and {len(names) - _MAX_LISTED_COLUMNS} more" if len(names) > _MAX_LISTED_COLUMNS else ""
        heading = f"left out ({role})" if role in read.left_out.values() else role
        lines.append(f"{heading}: {', '.join(names[:_MAX_LISTED_COLUMNS])}{more}")
    if read.conventions.separator is not None:
        lines.append(f"labels are separated by '{read.conventions.separator}'; see --separator")
    if read.conventions.index_base is not None:
        lines.append(f"indices start at {read.conventions.index_base}; see --index-base")
    if read.rows.n_unlabelled:
        lines.append(f"rows left out because they have no label: {read.rows.n_unlabelled:,}")
    return lines


def print_evaluation(results: Results, as_json: bool) -> None:
    """Print the figures, and then each list of them as a table."""
    tables = {} if as_json else {name: rows for name, rows in results.items() if isinstance(rows, list)}
    print_results({name: value for name, value in results.items() if name not in tables}, as_json)
    for name, rows in tables.items():
        print(f"\n{name.replace('_', ' ')}{'' if rows else ': none'}")
        if rows:
            _print_table(
                [[key.replace("_", " ") for key in rows[0]], *([*map(_shown, row.values())] for row in rows)]
            )


def _print_table(lines: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for cells in lines:
        print("  " + "  ".join(map(str.ljust, cells, widths)).rstrip())


def _shown(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.3f}"
    return "-" if value is None else " ".join(str(value).split())[:60]
