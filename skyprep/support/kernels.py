"""Numba's settings for kernels that allocate nothing.

The private `_nrt=False` leaves out reference counting, which inner loops would otherwise pay for.
Inlining by Numba instead of LLVM doubles the time to compile.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])
_lean = partial(njit, fastmath={"contract"}, error_model="numpy", _nrt=False)
_private = partial(_lean, no_cpython_wrapper=True, no_cfunc_wrapper=True)
kernel = partial(_lean, cache=True, nogil=True)


def inlined(function: Function) -> Function:
    """For a helper that only kernels call."""
    return cast(Function, _private(forceinline=True)(function))


def outlined(function: Function) -> Function:
    """The same for a large one, which is compiled once for all its callers."""
    return cast(Function, _private()(function))
