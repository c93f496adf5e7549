"""How this package's kernels are compiled."""

from typing import Any

import numba

from rl_core.runtime.kernels import compiler

# Sums may be reordered, which is what lets them use vector instructions; NaN keeps its meaning.
_OPTIONS: dict[str, Any] = {
    "fastmath": {"reassoc", "contract"},
    "error_model": "numpy",
}

kernel: Any = compiler(numba, **_OPTIONS)
# For inner loops, which cannot allocate: counting references to each array passed would dominate them.
inner_kernel: Any = compiler(numba, **_OPTIONS, _nrt=False)
inlined: Any = compiler(numba, **_OPTIONS, _nrt=False, forceinline=True)
