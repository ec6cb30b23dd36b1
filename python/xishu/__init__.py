"""Sparse and dense matrix operators for CPUs, on NumPy, SciPy and PyTorch operands.

>>> A = xishu.Matrix([[1.0, 2.0], [0.0, 3.0]])
>>> A @ np.array([[1.0, 2.0], [3.0, 4.0]])
array([[ 7., 10.],
       [ 9., 12.]])

Wherever a sparse matrix is taken, one of SciPy or PyTorch works too, in place. A dense result is of
the dense operand's kind, and a sparse one of A's kind. Tensors carry gradients.
"""

from typing import TYPE_CHECKING

from xishu import _core
from xishu._attention import attention, graph_attention
from xishu._dense_operators import addmm, axpby, gather, mm, scatter, spvv
from xishu._files import read, write
from xishu._matrix import FormatEstimate, Matrix
from xishu._operators import linear, sddmm, softmax, spmm
from xishu._semiring import Semiring
from xishu._semiring_operators import spgemm, spmspv, spmv
from xishu._settings import (
    get_gemm_schedule,
    get_isa,
    get_num_threads,
    release_memory,
    set_gemm_schedule,
    set_num_threads,
)

__version__ = _core.version()
__all__ = [
    "FormatEstimate",
    "Matrix",
    "Semiring",
    "addmm",
    "attention",
    "axpby",
    "gather",
    "get_gemm_schedule",
    "get_isa",
    "get_num_threads",
    "graph_attention",
    "linear",
    "mm",
    "read",
    "release_memory",
    "scatter",
    "sddmm",
    "set_gemm_schedule",
    "set_num_threads",
    "softmax",
    "spgemm",
    "spmm",
    "spmspv",
    "spmv",
    "spvv",
    "write",
]

if TYPE_CHECKING:
    from xishu import dask as dask
    from xishu import nn as nn
    from xishu import pyg as pyg
    from xishu._scipy_arrays import csc_array as csc_array
    from xishu._scipy_arrays import csr_array as csr_array
else:

    def __getattr__(name: str) -> object:
        """These import SciPy, Dask and PyTorch, and so wait until they are asked for."""
        if name in ("csr_array", "csc_array"):
            from xishu import _scipy_arrays

            return getattr(_scipy_arrays, name)
        if name in ("dask", "nn", "pyg"):
            from importlib import import_module

            return import_module(f"xishu.{name}")
        raise AttributeError(f"module 'xishu' has no attribute {name!r}")


del TYPE_CHECKING
