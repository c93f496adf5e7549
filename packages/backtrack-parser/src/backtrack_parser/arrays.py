"""The types of the arrays that modules pass to one another. Kernels are compiled for exactly these."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Integers = NDArray[np.int32]
# Positions in a text or a corpus, as numpy's own searches return them.
Indices = NDArray[np.int64]
Hashes = NDArray[np.int64]
Flags = NDArray[np.bool_]
# Rows with named fields. A kernel reads a field as ``row.name``, and Python as ``row["name"]``.
Records = NDArray[np.void]
