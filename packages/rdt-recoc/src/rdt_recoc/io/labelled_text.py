"""Files of ``label<TAB>text`` lines or, where labels are not needed, of bare texts."""

from collections.abc import Iterator
from itertools import chain, islice

from rdt_recoc.io.source import CHUNK_ROWS, LABEL_NAMES, Chunk
from rl_core import InputError
from rl_core.runtime.errors import StrPath

_SAMPLE = 50


def _unquoted(cell: str) -> str:
    """Undo a spreadsheet's quoting. A quote elsewhere is text, so this is not read as CSV."""
    cell = cell.strip()
    return cell[1:-1].replace('""', '"') if len(cell) > 1 and cell[0] == cell[-1] == '"' else cell


def read_labelled_text(lines: Iterator[str], path: StrPath, labelled: bool) -> Iterator[Chunk]:
    """Yield chunks of texts. A header may put the label second."""
    records = (
        (number, [*map(_unquoted, line.split("\t", 1))])
        for number, line in enumerate(lines, 1)
        if line.strip()
    )
    sample, label_side = list(islice(records, _SAMPLE)), 0
    has_labels = labelled or (len(sample) > 0 and len(sample[0][1]) == 2)
    for position, (_, cells) in enumerate(sample[:5] if has_labels else ()):
        sides = [side for side, cell in enumerate(cells) if cell.casefold() in LABEL_NAMES]
        if sides and [len(cell.split()) for cell in cells] == [1, 1]:
            sample, label_side = sample[position + 1 :], sides[0]
            break
    words = [[len(cell.split()) for cell in cells] for _, cells in sample if len(cells) == 2]
    if labelled and words and all(row[1 - label_side] == 1 < row[label_side] for row in words):
        raise InputError(
            "the texts seem to come before the labels; swap them, or add a header 'text<TAB>label'", path
        )
    rest = chain(sample, records)
    while batch := list(islice(rest, CHUNK_ROWS)):
        for number, cells in batch if has_labels else ():
            if len(cells) < 2 or (labelled and not all(cells)):
                raise InputError("expected a label, a tab and a text", path, number)
        texts = [cells[1 - label_side] if has_labels else " ".join(cells) for _, cells in batch]
        labels = [cells[label_side] for _, cells in batch] if labelled else None
        yield Chunk(texts, labels, None, [number for number, _ in batch])
