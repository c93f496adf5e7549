"""What a column is for, from its name and its cells. Files and data frames are judged alike."""

import re
from collections.abc import Sequence

import numpy as np

from rdt_recoc.arrays import FloatArray
from rdt_recoc.data.fields.dates import fitting_orders
from rdt_recoc.data.table import GAP_MARKS, Role, name_key

# What pandas and R call the row numbers that they write, and the plainest name for an id.
ROW_NAMES = ("", "id", "unnamed: 0")
TEXT_NAMES = ("text", "message", "sentence", "utterance", "query", "description", "body", "content")
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uid|uuid|guid|index|idx|rowid|no|nr|#)\.?$|^id[\W_])|[a-z](Id|ID)$")
# A category's name is short, and it recurs.
_MAX_CATEGORY_CHARACTERS = 40
_MAX_CATEGORY_WORDS = 4
_MIN_ROWS_PER_CATEGORY = 3
_MAX_ALWAYS_CATEGORIES = 8
# In fewer rows, values may all differ, or rise, by chance.
_MIN_ROWS_TO_TELL_IDS = 20
_SAMPLE = 1000
_MIN_DATE_SHARE = 0.9


def role_of_strings(cells: Sequence[str], is_only_column: bool = False) -> Role:
    """Say whether a column that is not one of numbers holds dates, categories or text."""
    filled = [cell for cell in cells if cell not in GAP_MARKS]
    distinct = sorted(set(filled))
    if not distinct:
        return "category"
    sample = distinct[:: 1 + len(distinct) // _SAMPLE]
    # A few mistyped dates are reported later, with their lines.
    dates = sample[:: 1 + len(sample) // 50]
    if sum(bool(fitting_orders([cell])) for cell in dates) >= _MIN_DATE_SHARE * len(dates):
        return "date"
    is_short = (
        np.mean([len(cell) for cell in sample]) <= _MAX_CATEGORY_CHARACTERS
        and np.mean([len(cell.split()) for cell in sample]) <= _MAX_CATEGORY_WORDS
    )
    are_few_words = len(distinct) <= _MAX_ALWAYS_CATEGORIES and not any(" " in cell for cell in distinct)
    recurs = len(filled) >= _MIN_ROWS_PER_CATEGORY * len(distinct)
    return "category" if is_short and (recurs or are_few_words) and not is_only_column else "text"


def is_id(name: str | None, cells: Sequence[str] | FloatArray) -> bool:
    """Say whether a column only names the rows: by its own name, or as codes that all differ."""
    if name is not None and name_key(name) in ROW_NAMES:
        return True
    has_id_name = name is not None and _ID_NAME.search(name) is not None
    if isinstance(cells, np.ndarray):
        return has_id_name and bool((cells % 1 == 0).all()) and len(np.unique(cells)) == len(cells)
    if len(set(cells)) < len(cells):
        return False
    if has_id_name:
        return True
    sample = cells[:_SAMPLE]
    are_codes = all(cell.isascii() and " " not in cell and any(map(str.isdigit, cell)) for cell in sample)
    return len(cells) >= _MIN_ROWS_TO_TELL_IDS and are_codes and not fitting_orders(sample)


def counts_rows(values: FloatArray) -> bool:
    """Say whether a column could be the rows' serial numbers: whole, rising, and with few left out."""
    if len(values) < _MIN_ROWS_TO_TELL_IDS or values[1] - values[0] < 1:
        return False
    steps = np.diff(values)
    return bool((steps >= 1).all() and (values % 1 == 0).all() and np.median(steps) == 1)
