"""How this package's kernels are compiled."""

from collections.abc import Callable
from typing import Any, cast

import numba
import numpy as np
from numba.extending import register_jitable

from rl_core.runtime.kernels import compiler

# Callers allocate everything, so kernels do without reference counts (_nrt), which would cost
# more than a transition does.
_OPTIONS: dict[str, Any] = {
    "_nrt": False,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "forceinline": True,
}

kernel = compiler(numba, **_OPTIONS)
# For a private function that only the kernels of its own module call. It is compiled sooner, because it
# needs no entry from Python and no cache of its own.
subroutine = register_jitable(**_OPTIONS)
# For sums of floats, which become vector instructions only if they may be reordered.
vector_kernel = compiler(numba, fastmath={"reassoc", "contract", "nsz"}, **_OPTIONS)
# numba compiles a kernel again for each literal and each width of integer that it is passed, so
# callers widen such arguments with this.
int64 = cast(Callable[[int], int], np.int64)
