"""Matrices as 8-bit integers, with a scale for each row."""

import numpy as np
from numpy.typing import NDArray

from backtrack_parser.arrays import Floats, Integers
from backtrack_parser.kernel import vector_kernel
from rl_core.runtime.files.model_file import ModelFile

Codes = NDArray[np.int8]
_SCALES = "scales/"
_LARGEST_CODE = 127
_ALL_BUT_SIGN = 0x7FFFFFFF


def quantise(matrix: Floats) -> tuple[Codes, Floats]:
    """Return codes from -127 to 127, and the scale by which each row's codes give back its values."""
    codes = np.empty(matrix.shape, np.int8)
    largest = np.empty(len(matrix), np.float32)
    _find_largest(matrix.view(np.int32), largest.view(np.int32))
    scales = largest / np.float32(_LARGEST_CODE)
    _encode(matrix, scales, codes)
    return codes, scales


def dequantise(codes: Codes, scales: Floats) -> Floats:
    """Return the values that these codes stand for."""
    return codes * scales[:, None]


def eight_bit_precision(matrix: Floats) -> Floats:
    """Return a copy that `quantise` keeps exactly."""
    codes, scales = quantise(matrix)
    # With only 11 bits in a scale, its products with the codes are exact.
    return dequantise(codes, scales.astype(np.float16).astype(np.float32))


def stored_matrix(name: str, matrix: Floats) -> dict[str, NDArray[np.generic]]:
    """Return a matrix's arrays in a model file: in 8 bits if that loses nothing, and else in 16."""
    codes, scales = quantise(matrix)
    if np.array_equal(dequantise(codes, scales), matrix):
        return {name: codes, _SCALES + name: scales}
    return {name: matrix.astype(np.float16)}


def read_matrix(file: ModelFile, name: str, shape: tuple[int, ...]) -> Floats:
    """Return a matrix of this shape, as `stored_matrix` left it."""
    if _SCALES + name in file.arrays:
        return dequantise(file.array(name, np.int8, shape), file.array(_SCALES + name, np.float32, shape[:1]))
    return file.array(name, np.float16, shape).astype(np.float32)


@vector_kernel
def _find_largest(bits: Integers, largest: Integers) -> None:
    """Find each row's largest size. Positive floats sort as their bits do, and integers compare faster."""
    for row in range(len(bits)):
        best = np.int32(0)
        for unit in range(bits.shape[1]):
            best = max(best, np.int32(bits[row, unit] & _ALL_BUT_SIGN))
        largest[row] = best


@vector_kernel
def _encode(matrix: Floats, scales: Floats, codes: Codes) -> None:
    for row in range(len(matrix)):
        factor = np.float32(1) / max(scales[row], np.float32(1e-30))
        for unit in range(matrix.shape[1]):
            codes[row, unit] = np.int8(np.int32(np.rint(matrix[row, unit] * factor)))
