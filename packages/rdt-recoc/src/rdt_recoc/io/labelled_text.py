"""Files of ``label<TAB>text`` lines or, where labels are not needed, of bare texts."""

from collections.abc import Iterator
from itertools import chain, islice

from rdt_recoc.io.chunk import TextChunk
from rdt_recoc.io.source import CHUNK_ROWS, LABEL_NAMES
from rl_core import InputError
from rl_core.runtime.files.text import Lines

Record = tuple[int, list[str]]
_SAMPLE = 50
# A header may follow a title, among this many lines.
_HEADER_RECORDS = 5


def _unquoted(cell: str) -> str:
    """Undo a spreadsheet's quoting. A quote elsewhere is text, so this is not read as CSV."""
    cell = cell.strip()
    return cell[1:-1].replace('""', '"') if len(cell) > 1 and cell[0] == cell[-1] == '"' else cell


def _label_side_in_header(cells: list[str]) -> int | None:
    """Return which of two cells names the label, or ``None`` if they are not a header."""
    if [len(cell.split()) for cell in cells] != [1, 1]:
        return None
    return next((side for side, cell in enumerate(cells) if cell.casefold() in LABEL_NAMES), None)


def _records(lines: Lines) -> Iterator[Record]:
    for number, line in enumerate(lines, 1):
        if line.strip():
            yield number, [_unquoted(cell) for cell in line.split("\t", 1)]


def read_labelled_text(lines: Lines, labelled: bool) -> Iterator[TextChunk]:
    """Yield chunks of texts. A header may put the label second."""
    records = _records(lines)
    # Rows to predict are answered as they come, so their sample ends at a pause.
    sample = list(islice(records, _SAMPLE)) if labelled else next(lines.batches(records, _SAMPLE), [])
    has_labels = labelled or (len(sample) > 0 and len(sample[0][1]) == 2)
    label_side = 0
    for position, (_, cells) in enumerate(sample[:_HEADER_RECORDS] if has_labels else ()):
        side = _label_side_in_header(cells)
        if side is not None:
            sample = sample[position + 1 :]
            label_side = side
            break
    else:
        if has_labels:
            records = _refusing_a_header(records, _HEADER_RECORDS - len(sample), lines)
    words = [[len(cell.split()) for cell in cells] for _, cells in sample if len(cells) == 2]
    if labelled and words and all(row[1 - label_side] == 1 < row[label_side] for row in words):
        cause = "the texts seem to come before the labels; swap them, or add a header 'text<TAB>label'"
        raise InputError(cause, lines.path)
    for batch in chain([sample] if sample else [], lines.batches(records, CHUNK_ROWS)):
        for number, cells in batch if has_labels else ():
            if len(cells) < 2 or (labelled and not all(cells)):
                raise InputError("expected a label, a tab and a text", lines.path, number)
        texts = [cells[1 - label_side] if has_labels else " ".join(cells) for _, cells in batch]
        labels = [cells[label_side] for _, cells in batch] if labelled else []
        yield TextChunk(texts, labels, [number for number, _ in batch])


def _refusing_a_header(records: Iterator[Record], count: int, lines: Lines) -> Iterator[Record]:
    """Refuse a header among the next ``count`` records: the title above it has been answered as a text."""
    for number, cells in islice(records, max(count, 0)):
        if _label_side_in_header(cells) is not None:
            raise InputError(
                "a header came after lines that were answered; send it first", lines.path, number
            )
        yield number, cells
    yield from records
