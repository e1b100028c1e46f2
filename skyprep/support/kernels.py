"""Numba's settings for kernels that allocate nothing.

Without the private `_nrt=False`, the cloud ray marcher takes 25% longer; the resampler is the same.
Inlining by Numba instead of LLVM doubles the time to compile.
"""

from functools import partial

from numba import njit

_lean = partial(njit, fastmath={"contract"}, error_model="numpy", _nrt=False)
kernel = partial(_lean, cache=True, nogil=True)
inlined = partial(_lean, forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True)
outlined = partial(_lean, no_cpython_wrapper=True, no_cfunc_wrapper=True)
"""For a large function that several kernels call: it is compiled once."""
