"""Exact nearest neighbours among binary codes, by multi-index hashing (Norouzi et al., 2014).

A code is cut into m substrings, each the key of a table. Two codes within distance m·r + j differ by at
most r bits in one of the first j + 1 substrings, or by fewer in another: so probing the tables in turn, at
growing radii, finds neighbours in order.

A *match* is one integer, distance × 2³² + the code's number, so that matches sort by both.
"""

import math
from typing import Literal, NamedTuple

import numpy as np

from rdt_recoc.arrays import BoolArray, Int32Array, Int64Array, IntArray, UInt64Array
from rdt_recoc.compiled import inlined, inner_kernel, kernel

# Costs, in scanned words: of a probe or a candidate, which jumps around in memory; and of a scanned code.
_RANDOM_ACCESS_COST = 80.0
_SCANNED_CODE_OVERHEAD = 3.0
_MAX_KEY_BITS = 18
NO_MATCH = 1 << 62


def pack(bits: BoolArray) -> UInt64Array:
    """Return ``[N, C]`` bits as ``[N, ⌈C / 64⌉]`` words, with bit 0 lowest."""
    packed = np.packbits(bits, axis=1, bitorder="little")
    n_bytes = packed.shape[1]
    padded = np.zeros((len(bits), 8 * math.ceil(n_bytes / 8)), np.uint8)
    padded[:, :n_bytes] = packed
    return padded.view("<u8")


class Neighbours(NamedTuple):
    """Each query's nearest codes' ``numbers`` and ``distances``, and how many codes it was compared with."""

    numbers: IntArray
    distances: IntArray
    comparisons: IntArray

    @classmethod
    def of(cls, matches: Int64Array, comparisons: Int64Array) -> "Neighbours":
        return cls(matches & 0xFFFFFFFF, matches >> 32, comparisons)


class Tables(NamedTuple):
    """The codes, and their m hash tables.

    Attributes:
        cuts: Where each substring starts, in bits, and where the last ends.
        starts: Each key's first place in ``members``, ``[m, keys + 1]``.
        members: The codes' numbers, sorted by key, ``[m, N]``.
        flips: All keys, sorted by how many bits they have set.
        radius_starts: For each r, the first of ``flips`` that has r bits set.
    """

    codes: UInt64Array
    cuts: Int64Array
    starts: Int32Array
    members: Int32Array
    flips: Int32Array
    radius_starts: Int64Array


class CodeIndex:
    """Packed codes ``[N, words]`` of ``n_bits`` bits."""

    def __init__(self, codes: UInt64Array, n_bits: int) -> None:
        if not len(codes) or codes.shape[1] != math.ceil(n_bits / 64):
            raise ValueError(f"expected at least one packed code of {n_bits} bits")
        # Keys of about log N bits leave about one code in a bucket.
        n_tables = math.ceil(n_bits / min(_MAX_KEY_BITS, math.log2(len(codes)) + 2))
        cuts = np.arange(n_tables + 1) * n_bits // n_tables
        n_keys = 1 << int(np.diff(cuts).max())
        starts = np.zeros((n_tables, n_keys + 1), np.int32)
        members = np.empty((n_tables, len(codes)), np.int32)
        for table in range(n_tables):
            keys = _substrings(codes, cuts[table], cuts[table + 1])
            starts[table, 1:] = np.bincount(keys, minlength=n_keys).cumsum()
            members[table] = np.argsort(keys, kind="stable")
        bits_set = np.bitwise_count(np.arange(n_keys))
        flips = np.argsort(bits_set, kind="stable").astype(np.int32)
        radius_starts = np.r_[0, np.bincount(bits_set).cumsum()]
        self.tables = Tables(codes, cuts, starts, members, flips, radius_starts)

    def nearest(
        self, queries: UInt64Array, k: int, method: Literal["auto", "index", "scan"] = "auto"
    ) -> Neighbours:
        """Return each query's k nearest codes. Ties go to the lower number, so all methods agree.

        ``index`` and ``scan`` force a method. ``auto`` leaves the index once it has cost as much as a scan.
        """
        codes = self.tables.codes
        if queries.shape[1:] != codes.shape[1:]:
            raise ValueError("the queries and the stored codes differ in length")
        scan_cost = codes.size + _SCANNED_CODE_OVERHEAD * len(codes)
        budgets = {"auto": scan_cost / _RANDOM_ACCESS_COST, "index": math.inf, "scan": 0.0}
        matches = np.full((len(queries), min(k, len(codes))), NO_MATCH)
        comparisons = np.empty(len(queries), np.int64)
        _nearest(self.tables, queries, budgets[method], matches, comparisons)
        return Neighbours.of(matches, comparisons)


@inlined
def _popcount(word: np.uint64) -> np.int64:
    # LLVM recognises this sequence, and emits the processor's own instruction.
    word -= (word >> np.uint64(1)) & np.uint64(0x5555555555555555)
    word = (word & np.uint64(0x3333333333333333)) + ((word >> np.uint64(2)) & np.uint64(0x3333333333333333))
    word = (word + (word >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return np.int64((word * np.uint64(0x0101010101010101)) >> np.uint64(56))


@inlined
def substring(code: UInt64Array, start: int, end: int) -> np.int64:
    word = start >> 6
    shift = start & 63
    bits = code[word] >> np.uint64(shift)
    if shift + end - start > 64:
        bits |= code[word + 1] << np.uint64(64 - shift)
    return np.int64(bits) & ((1 << (end - start)) - 1)


@kernel
def _substrings(codes: UInt64Array, start: int, end: int) -> Int64Array:
    return np.array([substring(code, start, end) for code in codes])


@inlined
def hamming_distance(codes: UInt64Array, number: int, query: UInt64Array) -> int:
    distance = _popcount(codes[number, 0] ^ query[0])
    for word in range(1, len(query)):
        distance += _popcount(codes[number, word] ^ query[word])
    return distance


@inlined
def insert(matches: Int64Array, match: int) -> None:
    """Put a match into the sorted best ones, unless it is there already or is too far."""
    place = len(matches)
    while place > 0 and matches[place - 1] > match:
        place -= 1
    is_known = place > 0 and matches[place - 1] == match
    if place < len(matches) and not is_known:
        for later in range(len(matches) - 1, place, -1):
            matches[later] = matches[later - 1]
        matches[place] = match


@inner_kernel
def scan(codes: UInt64Array, query: UInt64Array, matches: Int64Array) -> None:
    worst = matches[-1] >> 32
    for number in range(len(codes)):
        distance = hamming_distance(codes, number, query)
        if distance <= worst:
            insert(matches, (distance << 32) | number)
            worst = matches[-1] >> 32


@inner_kernel
def _probe(tables: Tables, query: UInt64Array, matches: Int64Array, budget: float) -> tuple[int, bool]:
    """Return the comparisons made, and whether the answer came within ``budget`` of those and probes."""
    n_tables = len(tables.starts)
    probes = 0
    comparisons = 0
    for radius in range(len(tables.radius_starts) - 1):
        flips = tables.flips[tables.radius_starts[radius] : tables.radius_starts[radius + 1]]
        for table in range(n_tables):
            if probes + comparisons + len(flips) > budget:
                return comparisons, False
            own_key = substring(query, tables.cuts[table], tables.cuts[table + 1])
            probes += len(flips)
            for flip in flips:
                key = own_key ^ flip
                for place in range(tables.starts[table, key], tables.starts[table, key + 1]):
                    number = tables.members[table, place]
                    insert(matches, (hamming_distance(tables.codes, number, query) << 32) | number)
                    comparisons += 1
            if (matches[-1] >> 32) <= n_tables * radius + table:
                return comparisons, True
    return comparisons, False


@inner_kernel
def _nearest(
    tables: Tables, queries: UInt64Array, budget: float, matches: Int64Array, comparisons: Int64Array
) -> None:
    for row in range(len(queries)):
        comparisons[row], is_exact = _probe(tables, queries[row], matches[row], budget)
        if not is_exact:
            scan(tables.codes, queries[row], matches[row])
            comparisons[row] += len(tables.codes)
