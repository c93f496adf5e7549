"""Rows that come down a pipe one at a time are answered one at a time, and read as a file's would be."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from rdt_recoc import Source
from rdt_recoc.data.columns import NumberColumns, TableColumns, fit_columns
from rdt_recoc.data.fields.numbers import NumberFields
from rdt_recoc.data.frames import table_of_texts
from rdt_recoc.data.schema import Conventions, Schema
from rdt_recoc.data.table import Column
from rdt_recoc.io.reading import read_chunks
from rl_core import InputError

NAMED = Schema(
    TableColumns([Column("number", "a"), Column("number", "b")], NumberFields([0, 0], []), [], []),
    Conventions("kind"),
)
UNNAMED = Schema(NumberColumns(2))
SVMLIGHT = Schema(NumberColumns(2), Conventions(index_base=1))
TEXT = Schema(fit_columns(table_of_texts(["red"]), np.ones(1)))


def converse(schema, lines):
    """Send each (line, is a row) pair, and return the rows, each read before the next line is sent."""
    reading, writing = os.pipe()
    chunks = read_chunks(Source(f"/dev/fd/{reading}"), schema)
    rows = []
    with ThreadPoolExecutor(1) as pool, os.fdopen(reading), os.fdopen(writing, "w", buffering=1) as pipe:
        waiting = None
        for line, is_row in lines:
            pipe.write(line + "\n")
            waiting = waiting or pool.submit(next, chunks)
            if is_row:
                table = waiting.result(timeout=30).table
                X = table.numbers.toarray() if hasattr(table.numbers, "toarray") else table.numbers
                rows += [text.strip() for text in table.strings[0]] if table.strings else X.tolist()
                waiting = None
            else:
                with pytest.raises(TimeoutError):
                    waiting.result(timeout=0.3)
    return rows


@pytest.mark.parametrize(
    ("schema", "before", "lines", "expected"),
    [
        (NAMED, ["b,kind,a"], ["2,x,1", "4,y,3.5"], [[1, 2], [3.5, 4]]),
        (NAMED, [], ["1,2", "3.5,4"], [[1, 2], [3.5, 4]]),
        (NAMED, ["a;b"], ["1;2", "3,5;4"], [[1, 2], [3.5, 4]]),
        (UNNAMED, ["u\tv"], ["1\t2", "3.5\t4"], [[1, 2], [3.5, 4]]),
        (UNNAMED, [], [f"{n},1" for n in range(60)], [[n, 1] for n in range(60)]),
        (SVMLIGHT, ["# a comment"], ["0 1:1 2:2", "0 2:4"], [[1, 2], [0, 4]]),
        (TEXT, [], ["red", "", '"blue, yes'], ["red", "", '"blue, yes']),
        (TEXT, [], ['x\t"5 inch', "y\tblue"], ['"5 inch', "blue"]),
        (TEXT, ["id,text"], ['1,"a, b"', "2,c"], ["a, b", "c"]),
        (TEXT, ["text\tlabel"], ["red\tblue", "blue\tred"], ["red", "blue"]),
    ],
)
def test_each_row_is_read_before_the_next_is_sent(schema, before, lines, expected):
    assert converse(schema, [(line, False) for line in before] + [(line, True) for line in lines]) == expected


@pytest.mark.parametrize(
    ("schema", "lines", "cause"),
    [
        (UNNAMED, ["1.234;2", "3,5;4"], "line 2: column 1 holds '3,5'"),
        (TEXT, ["My notes\t", "text\tlabel"], "line 2: a header came after"),
    ],
)
def test_a_line_that_changes_the_meaning_of_an_answered_one_is_refused(schema, lines, cause):
    with pytest.raises(InputError, match=cause):
        converse(schema, [(line, True) for line in lines])
