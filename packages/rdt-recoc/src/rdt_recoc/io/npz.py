"""Arrays X and y in an .npz file, a chunk of rows at a time."""

import io
import math
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack
from typing import IO

import numpy as np
from numpy.typing import NDArray

from rdt_recoc.io.chunk import Chunk
from rdt_recoc.io.source import CHUNK_ROWS
from rl_core import InputError
from rl_core.runtime.errors import StrPath
from rl_core.runtime.files.text import check_expansion, read_bytes


class _Rows:
    """An array in the archive, read from its first row on."""

    def __init__(self, file: IO[bytes], size: int) -> None:
        is_old = np.lib.format.read_magic(file) == (1, 0)
        read_header = np.lib.format.read_array_header_1_0 if is_old else np.lib.format.read_array_header_2_0
        self.shape, by_column, self.dtype = read_header(file)
        if self.dtype.hasobject or file.tell() + math.prod(self.shape) * self.dtype.itemsize != size:
            raise ValueError("its header does not describe its contents")
        self.file = file
        if by_column:
            self.file = io.BytesIO(
                np.frombuffer(file.read(), self.dtype).reshape(self.shape, order="F").tobytes()
            )

    def take(self, count: int) -> NDArray[np.generic]:
        width = math.prod(self.shape[1:])
        return np.frombuffer(self.file.read(count * width * self.dtype.itemsize), self.dtype).reshape(
            -1, width
        )


def read_npz(path: StrPath, labelled: bool) -> Iterator[Chunk]:
    try:
        yield from _chunks(path, labelled)
    except (InputError, MemoryError):
        raise
    # A damaged archive raises errors of a dozen types, from zipfile, zlib and numpy's header parser.
    except Exception as error:
        raise InputError(f"is not an .npz file with plain arrays X{' and y' * labelled}", path) from error


def _chunks(path: StrPath, labelled: bool) -> Iterator[Chunk]:
    with ExitStack() as stack:
        is_plain = str(path).endswith(".npz") and zipfile.is_zipfile(path)
        archive = stack.enter_context(zipfile.ZipFile(path if is_plain else io.BytesIO(read_bytes(path))))
        members = [archive.getinfo(f"{name}.npy") for name in "Xy"[: 1 + labelled]]
        check_expansion(sum(member.file_size for member in members), path)
        X, *labels = (
            _Rows(stack.enter_context(archive.open(member)), member.file_size) for member in members
        )
        if len(X.shape) < 2 or not math.prod(X.shape) or X.dtype.kind not in "biuf":
            raise InputError(f"X must be a matrix of numbers, not {X.dtype} {X.shape}", path)
        if labels and labels[0].shape not in (X.shape[:1], (X.shape[0], 1)):
            cause = "each row needs one label, and multi-label files are not supported"
            raise InputError(f"y has shape {labels[0].shape}: {cause}", path)
        for first in range(0, X.shape[0], CHUNK_ROWS):
            rows = X.take(CHUNK_ROWS).astype(np.promote_types(X.dtype, np.float32))
            if not (finite := np.isfinite(rows).all(1)).all():
                raise InputError(f"row {first + finite.argmin()} of X holds NaN or an infinity", path)
            y = labels[0].take(CHUNK_ROWS).ravel() if labels else None
            yield Chunk(rows) if y is None else Chunk(rows, y.astype(str if y.dtype.kind == "S" else y.dtype))
