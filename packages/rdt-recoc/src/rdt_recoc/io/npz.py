"""Arrays X and y in an .npz file, a chunk of rows at a time."""

import io
import math
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack
from typing import IO

import numpy as np
from numpy.typing import NDArray

from rdt_recoc.arrays import LabelArray
from rdt_recoc.data.label_lists import as_object_array
from rdt_recoc.data.labels import ONE_LABEL_ONLY
from rdt_recoc.data.table import Table
from rdt_recoc.io.chunk import Chunk, LabelKind
from rdt_recoc.io.source import CHUNK_ROWS
from rl_core import InputError
from rl_core.runtime.errors import StrPath
from rl_core.runtime.files.text import check_expansion, read_bytes


class _ArrayReader:
    """An array in the archive, read from its first row on."""

    def __init__(self, file: IO[bytes], n_bytes: int) -> None:
        if np.lib.format.read_magic(file) == (1, 0):
            self.shape, is_by_column, self.dtype = np.lib.format.read_array_header_1_0(file)
        else:
            self.shape, is_by_column, self.dtype = np.lib.format.read_array_header_2_0(file)
        if self.dtype.hasobject or file.tell() + math.prod(self.shape) * self.dtype.itemsize != n_bytes:
            raise ValueError("its header does not describe its contents")
        self.file = file
        if is_by_column:
            whole = np.frombuffer(file.read(), self.dtype).reshape(self.shape, order="F")
            self.file = io.BytesIO(whole.tobytes())

    def take(self, count: int) -> NDArray[np.generic]:
        """Return the next rows, each flattened."""
        width = math.prod(self.shape[1:])
        content = self.file.read(count * width * self.dtype.itemsize)
        return np.frombuffer(content, self.dtype).reshape(-1, width)


def read_npz(path: StrPath, label_kind: LabelKind) -> Iterator[Chunk]:
    try:
        yield from _chunks(path, label_kind)
    except (InputError, MemoryError):
        raise
    # A damaged archive raises errors of a dozen types, from zipfile, zlib and numpy's header parser.
    except Exception as error:
        wanted = "plain arrays X and y" if label_kind else "a plain array X"
        raise InputError(f"is not an .npz file with {wanted}", path) from error


def _chunks(path: StrPath, label_kind: LabelKind) -> Iterator[Chunk]:
    with ExitStack() as stack:
        is_plain_file = str(path).endswith(".npz") and zipfile.is_zipfile(path)
        archive = stack.enter_context(
            zipfile.ZipFile(path if is_plain_file else io.BytesIO(read_bytes(path)))
        )
        names = ["X.npy", "y.npy"] if label_kind else ["X.npy"]
        check_expansion(sum(archive.getinfo(name).file_size for name in names), path)

        def open_array(name: str) -> _ArrayReader:
            return _ArrayReader(stack.enter_context(archive.open(name)), archive.getinfo(name).file_size)

        X = open_array("X.npy")
        y = open_array("y.npy") if label_kind else None
        _check_shapes(X, y, label_kind, path)
        for first in range(0, X.shape[0], CHUNK_ROWS):
            rows = X.take(CHUNK_ROWS).astype(np.promote_types(X.dtype, np.float32))
            is_finite = np.isfinite(rows).all(1)
            if not is_finite.all():
                raise InputError(f"row {first + is_finite.argmin()} of X holds NaN or an infinity", path)
            if y is None:
                yield Chunk(Table(rows))
            elif label_kind == "lists":
                yield Chunk(Table(rows), _marked_columns(y.take(CHUNK_ROWS), path))
            else:
                label_type = str if y.dtype.kind == "S" else y.dtype
                yield Chunk(Table(rows), y.take(CHUNK_ROWS).ravel().astype(label_type))


def _check_shapes(X: _ArrayReader, y: _ArrayReader | None, label_kind: LabelKind, path: StrPath) -> None:
    if len(X.shape) < 2 or 0 in X.shape or X.dtype.kind not in "biuf":
        raise InputError(f"X must be a matrix of numbers, not {X.dtype} {X.shape}", path)
    n_rows = X.shape[0]
    if y is not None and label_kind == "lists":
        if len(y.shape) != 2 or y.shape[0] != n_rows or not y.shape[1]:
            raise InputError(f"y has shape {y.shape}, not ({n_rows}, labels)", path)
    elif y is not None and y.shape not in ((n_rows,), (n_rows, 1)):
        raise InputError(f"y has shape {y.shape}; {ONE_LABEL_ONLY}", path)


def _marked_columns(marks: NDArray[np.generic], path: StrPath) -> LabelArray:
    if marks.dtype.kind not in "biuf" or not np.isin(marks, (0, 1)).all():
        raise InputError("for several labels a row, y must hold only 0 and 1", path)
    return as_object_array([np.flatnonzero(row).tolist() for row in marks])
