"""Rows of weights in half the memory, since the decoder mostly waits for them to be fetched.

A hidden unit's gate and input share 32 bits. Each keeps the upper half of its float, which is a bfloat16.
"""

import numpy as np
from numpy.typing import NDArray

from backtrack_parser.arrays import Floats, Integers
from backtrack_parser.kernel import subroutine, vector_kernel

Packed = NDArray[np.uint32]
_HALF = np.uint32(16)
_UPPER_HALF = np.uint32(0xFFFF0000)
_ROUNDING = np.uint32(0x8000)


def pack(rows: Floats, out: Packed | None = None) -> Packed:
    """Return ``[rows, H]`` for rows of H gates and then H inputs."""
    if out is None:
        out = np.empty((len(rows), rows.shape[1] // 2), np.uint32)
    _pack(rows.view(np.uint32), out)
    return out


@vector_kernel
def _pack(bits: Packed, packed: Packed) -> None:
    n_units = packed.shape[1]
    for row in range(len(packed)):
        gates = bits[row, :n_units]
        inputs = bits[row, n_units:]
        for unit in range(n_units):
            upper = np.uint32(gates[unit] + _ROUNDING) & _UPPER_HALF
            packed[row, unit] = upper | (np.uint32(inputs[unit] + _ROUNDING) >> _HALF)


@subroutine
def _gate(pair: np.uint32) -> np.float32:
    return np.uint32(pair & _UPPER_HALF).view(np.float32)


@subroutine
def _input(pair: np.uint32) -> np.float32:
    return np.uint32(pair << _HALF).view(np.float32)


@vector_kernel
def add_row(row: Packed, times: np.float32, gates: Floats, inputs: Floats) -> None:
    """Add a row so many times to the sums."""
    for unit in range(len(gates)):
        gates[unit] += times * _gate(row[unit])
        inputs[unit] += times * _input(row[unit])


@vector_kernel
def swap_rows(table: Packed, swaps: Integers, gates: Floats, inputs: Floats) -> None:
    """Add one row and take away another, for each pair. Two at a time lets their cache misses overlap."""
    for at in range(0, len(swaps), 2):
        new_a = table[swaps[at, 0]]
        old_a = table[swaps[at, 1]]
        # The last of an odd number goes with a swap that changes nothing.
        has_second = at + 1 < len(swaps)
        new_b = table[swaps[at + 1, 0]] if has_second else new_a
        old_b = table[swaps[at + 1, 1]] if has_second else new_a
        for unit in range(len(gates)):
            gates[unit] += _gate(new_a[unit]) - _gate(old_a[unit]) + _gate(new_b[unit]) - _gate(old_b[unit])
            inputs[unit] += (
                _input(new_a[unit]) - _input(old_a[unit]) + _input(new_b[unit]) - _input(old_b[unit])
            )
