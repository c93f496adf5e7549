"""Which column of a training table is the label. Where that is in doubt, the user is asked."""

from typing import NamedTuple

from rdt_recoc.data.roles import TEXT_NAMES, role_of_strings
from rdt_recoc.data.table import name_key
from rdt_recoc.io.chunk import LabelKind
from rdt_recoc.io.source import LABEL_LIST_NAMES, LABEL_NAMES
from rdt_recoc.io.table import TableFile
from rl_core import InputError

_MAX_CLASS_WORDS = 3
# Among more columns of numbers than this, one that follows from the classes is just a good feature.
_MAX_NUMBERS_BESIDE_A_CODE = 2


class Sample(NamedTuple):
    """Each column's ``cells`` in some of the rows, and whether it holds numbers."""

    cells: list[list[str]]
    are_numbers: list[bool]


def find_label(file: TableFile, sample: Sample, candidates: list[int], label_kind: LabelKind) -> int:
    source = file.source
    if source.options.label is not None:
        return file.header.find(source.options.label, source)
    label_names = LABEL_NAMES + (LABEL_LIST_NAMES if label_kind == "lists" else ())
    rivals = [name for name in file.header.names if name_key(name) in label_names]
    if len(rivals) > 1:
        cause = f"both {rivals[0]} and {rivals[1]} could be the label; choose with --label"
        raise InputError(cause, source.path)
    label = file.header.first_named(label_names)
    if label is None and len(candidates) == 2:
        label = _beside_a_text(file, sample, *candidates)
    if label is None and label_kind == "classes":
        label = _only_column_of_classes(sample, candidates)
    if label is None:
        cause = "it is not clear which column is the label; give its name or number with --label"
        raise InputError(f"{cause}; {file.header.description}", source.path)
    return label


def _beside_a_text(file: TableFile, sample: Sample, first: int, second: int) -> int | None:
    """Of two columns, return the one not named as a text or, in TSV without a header, the first."""
    if file.header.names:
        text = file.header.first_named(TEXT_NAMES)
        return None if text not in (first, second) else first + second - text
    if file.cells.delimiter != "\t" or sample.are_numbers[second]:
        return None
    pairs = zip(sample.cells[first], sample.cells[second], strict=True)
    if all(len(right.split()) == 1 < len(left.split()) for left, right in pairs if left):
        cause = "the texts seem to come before the labels; say which column is the label with --label"
        raise InputError(cause, file.source.path)
    return first


def _only_column_of_classes(sample: Sample, candidates: list[int]) -> int | None:
    """Return the first or last column, if it alone could hold classes."""
    numbers = [column for column in candidates if sample.are_numbers[column]]
    strings = [column for column in candidates if column not in numbers and any(sample.cells[column])]
    roles = {column: role_of_strings(sample.cells[column]) for column in strings}
    possible = [column for column in strings if roles[column] == "category"]
    if not strings:
        possible = [column for column in numbers if _holds_truths(sample.cells[column])]
    elif list(roles.values()) == ["text"] and len(numbers) > 1:
        # With many classes, a sample shows few of them twice.
        possible = [column for column in strings if _holds_names(sample.cells[column])]
    if len(possible) != 1 or possible[0] not in (candidates[0], candidates[-1]):
        return None
    [label] = possible
    others = [column for column in numbers if column != label]
    has_code = len(others) <= _MAX_NUMBERS_BESIDE_A_CODE and any(
        _is_code_of(sample.cells[column], sample.cells[label]) for column in others
    )
    ends_in_an_outcome = candidates[-1] in others and set(sample.cells[candidates[-1]]) == {"0", "1"}
    return None if has_code or ends_in_an_outcome else label


def _holds_truths(cells: list[str]) -> bool:
    return set(map(str.lower, cells)) - {""} == {"true", "false"}


def _holds_names(cells: list[str]) -> bool:
    return all(len(cell.split()) <= _MAX_CLASS_WORDS for cell in cells)


def _is_code_of(codes: list[str], names: list[str]) -> bool:
    """Say whether cells are whole numbers that recur, and that follow from the names beside them."""
    distinct = set(codes)
    are_whole = all(code.isdecimal() for code in distinct if code)
    follow = len(set(zip(names, codes, strict=True))) == len(set(names))
    return are_whole and follow and 1 < len(distinct) < len(codes)
