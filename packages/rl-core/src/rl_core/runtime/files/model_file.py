"""The one model format: a safetensors file of arrays, with JSON metadata. See docs/model-format.md."""

import json
import os
import re
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import resources
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np
import safetensors.numpy
from numpy.typing import DTypeLike, NDArray
from safetensors import SafetensorError

from rl_core.runtime.errors import Diverged, InputError, StrPath
from rl_core.runtime.files.output import replacing
from rl_core.runtime.files.text import read_blocks, read_bytes

FORMAT_VERSION = 3
_METADATA_KEY = "model"
_CHECKSUM_KEY = "checksum"
# safetensors refuses a longer header. Metadata that might not fit there is stored as this array of bytes.
_MAX_HEADER_BYTES = 100_000_000
_MAX_INLINE_METADATA = 2**24
_LONG_METADATA = "model.json"

Schema = TypeVar("Schema")


def save_model(
    path: StrPath,
    package: str,
    kind: str,
    arrays: Mapping[str, NDArray[Any]],
    metadata: Mapping[str, Any],
    checksum: bool = False,
) -> None:
    """Write a model; an existing file is replaced only by a complete one.

    Args:
        package: The pip package that reads it.
        kind: Which of that package's models it is.
        metadata: JSON values: by convention ``settings``, ``trained_on``, and any vocabulary.
        checksum: Let the reader notice any change to the contents, for arrays that it cannot check itself.
    """
    # The numpy writer reads raw memory, so it would scramble a non-contiguous array.
    stored = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    if any(array.dtype.kind == "f" and not np.isfinite(array).all() for array in stored.values()):
        raise Diverged("a weight is not finite, so nothing was written; lower learning_rate", path)
    origin = {
        "package": package,
        "kind": kind,
        "format_version": FORMAT_VERSION,
        "package_version": version(package),
    }
    text = as_json({**metadata, **origin})
    if len(text) > _MAX_INLINE_METADATA:
        stored[_LONG_METADATA] = np.frombuffer(text.encode(), np.uint8)
        text = as_json(origin)
    entries = {_METADATA_KEY: text}
    if checksum:
        entries[_CHECKSUM_KEY] = _checksum(text, stored)
    content = safetensors.numpy.save(stored, entries)
    with replacing(path) as file:
        file.write(content)


def _checksum(header: str, arrays: Mapping[str, NDArray[Any]]) -> str:
    checksum = zlib.crc32(header.encode())
    for name in sorted(arrays):
        checksum = zlib.crc32(arrays[name].reshape(-1).data, checksum)
    return str(checksum)


def as_json(value: Any) -> str:
    """Return JSON, with numpy's numbers and arrays as plain ones."""
    return json.dumps(value, default=_plain)


def _plain(value: object) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    raise TypeError(f"{type(value).__name__} cannot be stored in a model's metadata")


@dataclass(frozen=True)
class ModelFile:
    """A model's contents, whose arrays are checked as they are taken."""

    metadata: dict[str, Any]
    arrays: dict[str, NDArray[Any]]

    @property
    def kind(self) -> str:
        return self.metadata["kind"]

    @property
    def format_version(self) -> int:
        """The format that the file was written in. Only a migration needs to know it."""
        return self.metadata["format_version"]

    def checked(self, schema: type[Schema]) -> Schema:
        """Return the metadata as a dataclass or ``msgspec.Struct``, whose annotations it must satisfy."""
        return msgspec.convert(self.metadata, schema)

    def array(
        self,
        name: str,
        dtype: DTypeLike,
        shape: tuple[int | None, ...],
        within: tuple[int, int] | None = None,
    ) -> NDArray[Any]:
        """Return an array of this type and shape (``None``: any length), with values in ``[low, high)``."""
        array = self.arrays[name]
        fits = array.ndim == len(shape) and all(
            n in (None, m) for n, m in zip(shape, array.shape, strict=True)
        )
        if array.dtype != dtype or not fits:
            raise ValueError(f"{name} is {array.dtype} {array.shape}, not {np.dtype(dtype)} {shape}")
        if array.dtype.kind == "f" and not np.isfinite(array).all():
            raise ValueError(f"{name} holds a value that is not finite")
        if within and array.size and not within[0] <= array.min() <= array.max() < within[1]:
            raise ValueError(f"{name} holds a value outside [{within[0]}, {within[1]})")
        return array

    @property
    def size(self) -> int:
        """How many numbers it holds."""
        return sum(array.size for array in self.arrays.values())

    @contextmanager
    def blamed(self, path: StrPath) -> Iterator["ModelFile"]:
        """Report a missing key, wrong type or failed check in the block as damage to the file."""
        try:
            yield self
        except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RuntimeError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).partition("\n")[0]
            raise InputError(f"the model is damaged: {cause}", path) from error


# Brings the contents of a file of an older format to today's shape, in place.
Migration = Callable[[ModelFile], None]


def find_model(name: StrPath, package: str) -> StrPath:
    """Return the file of a model that ships with the package, unless ``name`` is a file itself."""
    if Path(name).is_file() or not re.fullmatch(r"\w+", os.fspath(name)):
        return name
    bundled = Path(str(resources.files(package.replace("-", "_")))) / "models" / f"{name}.safetensors"
    return bundled if bundled.is_file() else name


@contextmanager
def open_model(
    path: StrPath, package: str, *kinds: str, migrate: Migration | None = None
) -> Iterator[ModelFile]:
    """Read a model of this package (and of one of these kinds, if any are given).

    Build the model inside the ``with`` block: a missing key, wrong type or failed check there is
    reported as damage to the file.

    Args:
        migrate: Is given the contents first, if the file is of an older format.
    """
    if Path(path).is_dir():
        raise InputError("is a folder, not a model file", path)
    if not Path(path).is_file():
        raise InputError("no such model file", path)
    try:
        entries = _read_header(path)
        metadata = json.loads(entries[_METADATA_KEY])
        _check_header(metadata, path, package, kinds)
        model = ModelFile(metadata, safetensors.numpy.load(read_bytes(path)))
    except InputError:
        raise
    except (SafetensorError, KeyError, TypeError, ValueError, RecursionError) as error:
        raise InputError(f"is not a {package} model file, or is cut short", path) from error
    with model.blamed(path):
        checksum = entries.get(_CHECKSUM_KEY)
        if checksum is not None and checksum != _checksum(entries[_METADATA_KEY], model.arrays):
            raise ValueError("its contents have changed since it was written")
        if _LONG_METADATA in model.arrays:
            model.metadata.update(json.loads(model.arrays.pop(_LONG_METADATA).tobytes()))
        if migrate is not None and model.format_version < FORMAT_VERSION:
            migrate(model)
        yield model


def _read_header(path: StrPath) -> dict[str, str]:
    """Return a safetensors file's metadata, which the library gives only for a plain file with a UTF-8 name.

    The file begins with its header's length, in eight bytes, and then that header, as JSON.
    """
    start = bytearray()
    for block in read_blocks(path):
        start += block
        length = int.from_bytes(start[:8], "little")
        if len(start) >= 8 + length or length > _MAX_HEADER_BYTES:
            return json.loads(start[8 : 8 + length])["__metadata__"]
    raise ValueError("the header is cut short")


def _check_header(header: dict[str, Any], path: StrPath, package: str, kinds: tuple[str, ...]) -> None:
    if header["package"] != package:
        raise InputError(f"is a {header['package']} model, not a {package} one", path)
    if header["format_version"] > FORMAT_VERSION:
        raise InputError(f"has the newer model format {header['format_version']}; upgrade {package}", path)
    if kinds and header["kind"] not in kinds:
        raise InputError(f"holds a model of kind {header['kind']}, not {' or '.join(kinds)}", path)


def describe_model(path: StrPath, package: str) -> dict[str, Any]:
    """Return what ``info`` prints: the metadata with long lists counted, and the model's size."""
    path = find_model(path, package)
    with open_model(path, package) as model:
        summary = {
            key: f"{len(value):,} entries" if isinstance(value, list) and len(value) > 30 else value
            for key, value in model.metadata.items()
        }
    return {**summary, "stored_numbers": model.size, "file_bytes": Path(path).stat().st_size}
