"""The decorators that compile this package's kernels."""

import numba

from rl_core.runtime.kernels import compiler

# Sums may be reordered, which is what lets them use vector instructions; NaN keeps its meaning.
# No kernel is called through a C pointer, and such wrappers take time to compile.
_OPTIONS = {"fastmath": {"reassoc", "contract"}, "error_model": "numpy", "no_cfunc_wrapper": True}

kernel = compiler(numba, **_OPTIONS)
# For inner loops, which cannot allocate: counting references to each array passed would dominate them.
inner_kernel = compiler(numba, **_OPTIONS, _nrt=False)
# For the small steps of an inner loop, which must cost no call.
inlined = compiler(numba, **_OPTIONS, _nrt=False, forceinline=True)
