"""A decorator for the small functions that kernels call."""

from numba.extending import register_jitable

inlined = register_jitable(forceinline=True, no_cfunc_wrapper=True, error_model="numpy", _nrt=False)
"""LLVM does the inlining, since numba's own takes several times as long to compile.

Such a function allocates nothing, so it needs no reference counts, which would slow each call.
"""
