"""The one model format: a safetensors file of arrays, with JSON metadata. See docs/model-format.md."""

import json
import os
import re
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import resources
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import DTypeLike, NDArray
from safetensors import SafetensorError, safe_open

from rl_core.runtime.errors import Diverged, InputError, StrPath
from rl_core.runtime.output import replacing

FORMAT_VERSION = 2
_HEADER_KEY, _CHECKSUM_KEY = "model", "checksum"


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
    header = {
        **metadata,
        "package": package,
        "kind": kind,
        "format_version": FORMAT_VERSION,
        "package_version": version(package),
    }
    # The numpy writer reads raw memory, so it would scramble a non-contiguous array.
    contiguous = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    if any(array.dtype.kind == "f" and not np.isfinite(array).all() for array in contiguous.values()):
        raise Diverged("a weight is not finite, so nothing was written; lower learning_rate", path)
    entries = {_HEADER_KEY: as_json(header)}
    if checksum:
        entries[_CHECKSUM_KEY] = _checksum(entries[_HEADER_KEY], contiguous)
    content = safetensors.numpy.save(contiguous, entries)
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


def find_model(name: StrPath, package: str) -> StrPath:
    """Return the file of a model that ships with the package, unless ``name`` is a file itself."""
    if Path(name).is_file() or not re.fullmatch(r"\w+", os.fspath(name)):
        return name
    bundled = Path(str(resources.files(package.replace("-", "_")))) / "models" / f"{name}.safetensors"
    return bundled if bundled.is_file() else name


@contextmanager
def open_model(path: StrPath, package: str, *kinds: str) -> Iterator[ModelFile]:
    """Read a model of this package (and of one of these kinds, if any are given).

    Build the model inside the ``with`` block: a missing key, wrong type or failed check there is
    reported as damage to the file.
    """
    if not Path(path).is_file():
        raise InputError(
            "is a folder, not a model file" if Path(path).is_dir() else "no such model file", path
        )
    try:
        with safe_open(path, "numpy") as file:
            entries = file.metadata() or {}
            header = json.loads(entries[_HEADER_KEY])
            _check_header(header, path, package, kinds)
            model = ModelFile(header, {name: file.get_tensor(name) for name in file.keys()})  # noqa: SIM118
    except (
        SafetensorError,
        KeyError,
        TypeError,
        AttributeError,
        RecursionError,
        json.JSONDecodeError,
    ) as error:
        raise InputError(f"is not a {package} model file, or is cut short", path) from error
    with model.blamed(path):
        if _CHECKSUM_KEY in entries and entries[_CHECKSUM_KEY] != _checksum(
            entries[_HEADER_KEY], model.arrays
        ):
            raise ValueError("its contents have changed since it was written")
        yield model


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
