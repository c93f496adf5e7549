"""Near codes at a cost that does not grow with their number, by multi-probe hashing (Lv et al., 2007).

The tables are those of ``index``. A query looks in its own bucket of each, and then in the buckets that it
would have had if some of its least sure bits were flipped. It may miss the nearest code.
"""

import numpy as np

from rdt_recoc.arrays import Float32Array, Int64Array, UInt64Array
from rdt_recoc.codes.index import (
    NO_MATCH,
    CodeIndex,
    Neighbours,
    Tables,
    hamming_distance,
    insert,
    scan,
    substring,
)
from rdt_recoc.compiled import inlined, inner_kernel

# In each table, any of this many bits may be flipped.
_UNSURE_BITS = 8
# A bucket holds its heaviest codes first, and no more than this many are compared.
_MAX_BUCKET_CODES = 64
# A code that differs in no more than this share of its bits ends the search.
_NEAR_SHARE = 0.1


def probe(
    index: CodeIndex, queries: UInt64Array, logits: Float32Array, k: int, max_comparisons: int
) -> Neighbours:
    """Return k codes near each query, whose bits had these ``logits``. Missing ones are very far."""
    tables = index.tables
    matches = np.full((len(queries), min(k, len(tables.codes))), NO_MATCH)
    comparisons = np.empty(len(queries), np.int64)
    # The first substring is the shortest.
    n_unsure = min(_UNSURE_BITS, int(tables.cuts[1]))
    unsure = np.empty((len(tables.starts), n_unsure), np.int64)
    _probe_rows(tables, queries, abs(logits), max_comparisons, unsure, matches, comparisons)
    return Neighbours.of(matches, comparisons)


@inlined
def _find_unsure_bits(sureness: Float32Array, masks: Int64Array) -> None:
    """Write the masks of a substring's least sure bits, the least first. This spoils ``sureness``."""
    for rank in range(len(masks)):
        bit = sureness.argmin()
        masks[rank] = 1 << bit
        sureness[bit] = np.inf


@inner_kernel
def _probe_row(
    tables: Tables,
    query: UInt64Array,
    sureness: Float32Array,
    limit: int,
    unsure: Int64Array,
    matches: Int64Array,
) -> int:
    """Fill a query's matches, and return how many codes it was compared with."""
    n_tables, n_unsure = unsure.shape
    comparisons = 0
    # The bits of this number say which of the unsure bits are flipped.
    for flipped in range(1 << n_unsure):
        for table in range(n_tables):
            first_bit = tables.cuts[table]
            end_bit = tables.cuts[table + 1]
            if flipped == 1:
                _find_unsure_bits(sureness[first_bit:end_bit], unsure[table])
            key = substring(query, first_bit, end_bit)
            for rank in range(n_unsure):
                key ^= unsure[table, rank] * ((flipped >> rank) & 1)
            first = tables.starts[table, key]
            count = min(tables.starts[table, key + 1] - first, _MAX_BUCKET_CODES, limit - comparisons)
            for number in tables.members[table, first : first + count]:
                insert(matches, (hamming_distance(tables.codes, number, query) << 32) | number)
            comparisons += count
        if comparisons == limit or (matches[0] >> 32) <= _NEAR_SHARE * len(sureness):
            break
    if comparisons == 0:
        # Every row needs an answer, so it takes the nearest of the heaviest codes.
        comparisons = min(limit, _MAX_BUCKET_CODES, len(tables.codes))
        scan(tables.codes[:comparisons], query, matches)
    return comparisons


@inner_kernel
def _probe_rows(
    tables: Tables,
    queries: UInt64Array,
    sureness: Float32Array,
    limit: int,
    unsure: Int64Array,
    matches: Int64Array,
    comparisons: Int64Array,
) -> None:
    for row in range(len(queries)):
        comparisons[row] = _probe_row(tables, queries[row], sureness[row], limit, unsure, matches[row])
