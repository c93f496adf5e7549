"""Exact nearest neighbours among binary codes, by multi-index hashing (Norouzi et al., 2014).

A code is cut into m pieces, each the key of a table. Two codes within distance m·r + j differ by at
most r bits in one of the first j + 1 pieces, or by fewer in another: so probing the tables in turn, at
growing radii, finds neighbours in order.
"""

import math
from typing import NamedTuple

import numpy as np

from rdt_recoc.compiled import Array, Scalar, inlined, inner_kernel, kernel

# In scanned words: a probe or a candidate, which jumps around in memory; and a scanned code's overhead.
_JUMP_COST, _CODE_COST = 80.0, 3.0
_MOST_KEY_BITS = 18


def pack(bits: Array) -> Array:
    """Return ``[N, C]`` bits as ``[N, ⌈C / 64⌉]`` words, with bit 0 lowest."""
    packed = np.packbits(bits, axis=1, bitorder="little")
    words = np.zeros((len(bits), -(-packed.shape[1] // 8) * 8), np.uint8)
    words[:, : packed.shape[1]] = packed
    return words.view("<u8")


class Tables(NamedTuple):
    """
    Attributes:
        cuts: Where each piece starts, in bits, and where the last ends.
        starts: Each key's first place in ``members``, ``[m, keys + 1]``.
        members: The codes' numbers, sorted by key, ``[m, N]``.
        flips: All keys, sorted by how many bits they have set; ``shells[r]`` is the first with r.
    """

    codes: Array
    cuts: Array
    starts: Array
    members: Array
    flips: Array
    shells: Array


@inlined
def _popcount(word: Scalar) -> Scalar:
    # LLVM recognises this sequence, and emits the processor's own instruction.
    word -= (word >> np.uint64(1)) & np.uint64(0x5555555555555555)
    word = (word & np.uint64(0x3333333333333333)) + ((word >> np.uint64(2)) & np.uint64(0x3333333333333333))
    word = (word + (word >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return np.int64((word * np.uint64(0x0101010101010101)) >> np.uint64(56))


@inlined
def _piece(code: Array, start: int, end: int) -> Scalar:
    word, shift = start >> 6, start & 63
    bits = code[word] >> np.uint64(shift)
    if shift + end - start > 64:
        bits |= code[word + 1] << np.uint64(64 - shift)
    return np.int64(bits) & ((1 << (end - start)) - 1)


@kernel
def _keys(codes: Array, start: int, end: int) -> Array:
    return np.array([_piece(code, start, end) for code in codes])


@inlined
def _distance(codes: Array, number: int, query: Array) -> int:
    distance = _popcount(codes[number, 0] ^ query[0])
    for word in range(1, len(query)):
        distance += _popcount(codes[number, word] ^ query[word])
    return distance


@inlined
def _offer(best: Array, entry: int) -> None:
    """Put distance × 2³² + number into a sorted list of the best, unless it is there or too far."""
    place = len(best)
    while place and best[place - 1] > entry:
        place -= 1
    if place < len(best) and not (place and best[place - 1] == entry):
        for later in range(len(best) - 1, place, -1):
            best[later] = best[later - 1]
        best[place] = entry


@inner_kernel
def _scan(codes: Array, query: Array, best: Array) -> None:
    worst = best[-1] >> 32
    for number in range(len(codes)):
        distance = _distance(codes, number, query)
        if distance <= worst:
            _offer(best, distance << 32 | number)
            worst = best[-1] >> 32


@inner_kernel
def _probe(tables: Tables, query: Array, best: Array, budget: float) -> tuple[int, int, bool]:
    """Return the probes made, the codes compared, and whether the answer came within ``budget`` of both."""
    pieces, probes, compared = len(tables.starts), 0, 0
    for radius in range(len(tables.shells) - 1):
        flips = tables.flips[tables.shells[radius] : tables.shells[radius + 1]]
        for piece in range(pieces):
            if probes + compared + len(flips) > budget:
                return probes, compared, False
            key = _piece(query, tables.cuts[piece], tables.cuts[piece + 1])
            probes += len(flips)
            for flip in flips:
                for place in range(tables.starts[piece, key ^ flip], tables.starts[piece, (key ^ flip) + 1]):
                    number = tables.members[piece, place]
                    _offer(best, _distance(tables.codes, number, query) << 32 | number)
                    compared += 1
            if best[-1] >> 32 <= pieces * radius + piece:
                return probes, compared, True
    return probes, compared, False


@inner_kernel
def _nearest(tables: Tables, queries: Array, budget: float, best: Array, compared: Array) -> None:
    for row in range(len(queries)):
        _, compared[row], found = _probe(tables, queries[row], best[row], budget)
        if not found:
            _scan(tables.codes, queries[row], best[row])
            compared[row] += len(tables.codes)


class CodeIndex:
    """Packed codes ``[N, words]`` of ``n_bits`` bits."""

    def __init__(self, codes: Array, n_bits: int) -> None:
        if not len(codes) or codes.shape[1] != -(-n_bits // 64):
            raise ValueError(f"expected at least one packed code of {n_bits} bits")
        # Keys of about log N bits leave about one code in a bucket.
        pieces = math.ceil(n_bits / min(_MOST_KEY_BITS, math.log2(len(codes)) + 2))
        cuts = np.arange(pieces + 1) * n_bits // pieces
        n_keys = 1 << int(np.diff(cuts).max())
        keys = [_keys(codes, cuts[piece], cuts[piece + 1]) for piece in range(pieces)]
        starts = np.array([np.r_[0, np.bincount(key, minlength=n_keys).cumsum()] for key in keys], np.int32)
        members = np.array([np.argsort(key, kind="stable") for key in keys], np.int32)
        set_bits = np.bitwise_count(np.arange(n_keys))
        flips, shells = (
            np.argsort(set_bits, kind="stable").astype(np.int32),
            np.r_[0, np.bincount(set_bits).cumsum()],
        )
        self.tables = Tables(codes, cuts, starts, members, flips, shells)

    def nearest(self, queries: Array, k: int, method: str = "auto") -> tuple[Array, Array, Array]:
        """Return each query's k nearest codes and their distances, and how many codes it was compared with.

        Ties go to the lower number, so all methods agree. ``index`` and ``scan`` force one; ``auto``
        leaves the index for a scan once it has cost as much as one.
        """
        codes = self.tables.codes
        if queries.shape[1:] != codes.shape[1:]:
            raise ValueError("the queries and the stored codes differ in length")
        budget = {
            "auto": (codes.size + _CODE_COST * len(codes)) / _JUMP_COST,
            "index": math.inf,
            "scan": 0.0,
        }[method]
        best, compared = (
            np.full((len(queries), min(k, len(codes))), 1 << 62),
            np.empty(len(queries), np.int64),
        )
        _nearest(self.tables, queries, budget, best, compared)
        return best & 0xFFFFFFFF, best >> 32, compared
