"""The types of this package's arrays.

Shapes in docstrings use N for rows, D for features and C for a code's bits.
"""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

BoolArray: TypeAlias = NDArray[np.bool_]
FloatArray: TypeAlias = NDArray[np.floating]
Float32Array: TypeAlias = NDArray[np.float32]
Float64Array: TypeAlias = NDArray[np.float64]
IntArray: TypeAlias = NDArray[np.integer]
Int8Array: TypeAlias = NDArray[np.int8]
Int32Array: TypeAlias = NDArray[np.int32]
Int64Array: TypeAlias = NDArray[np.int64]
UInt32Array: TypeAlias = NDArray[np.uint32]
UInt64Array: TypeAlias = NDArray[np.uint64]

# Class numbers, or the values of a regression.
NumberArray: TypeAlias = NDArray[np.number]
# Labels as the user wrote them: text, numbers or booleans.
LabelArray: TypeAlias = NDArray[np.generic]
# Rows of features ``[N, D]``, dense or sparse.
Matrix: TypeAlias = FloatArray | sparse.csr_array
# Arrays by their names in a model file.
StoredArrays: TypeAlias = dict[str, NDArray[np.generic]]
