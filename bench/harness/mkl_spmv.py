"""MKL's float32 SpMV from Python, through ctypes with its arguments made beforehand."""

import ctypes
import os
from collections.abc import Callable
from ctypes import byref, c_float, c_int, c_void_p
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

# Where scripts/setup puts it.
LIBRARIES = Path(os.environ.get("MKLROOT", Path(__file__).parents[2] / ".cache" / "venv")) / "lib"
NOT_TRANSPOSED, GENERAL = 10, 20


class Description(ctypes.Structure):
    _fields_ = (("type", c_int), ("mode", c_int), ("diagonal", c_int))


@cache
def _library() -> ctypes.CDLL:
    os.environ["MKL_THREADING_LAYER"] = "GNU"
    return ctypes.CDLL(str(next(LIBRARIES.glob("libmkl_rt.so*"))))


def product(a: Any, x: Any, *, optimized: bool) -> Callable[[], Any]:
    """A call that gives a @ x in an array of its own. `a` is CSR with int32 indices."""
    mkl, handle, general = _library(), c_void_p(), Description(GENERAL, 0, 0)
    y = np.empty(a.shape[0], np.float32)
    arrays = [c_void_p(v.ctypes.data) for v in (a.indptr, a.indptr[1:], a.indices, a.data)]
    statuses = [mkl.mkl_sparse_s_create_csr(byref(handle), 0, *a.shape, *arrays)]
    if optimized:
        statuses.append(mkl.mkl_sparse_set_mv_hint(handle, NOT_TRANSPOSED, general, 10**6))
        statuses.append(mkl.mkl_sparse_optimize(handle))
    source, target = c_void_p(x.ctypes.data), c_void_p(y.ctypes.data)
    multiply = partial(
        mkl.mkl_sparse_s_mv, NOT_TRANSPOSED, c_float(1), handle, general, source, c_float(0), target
    )
    if any(statuses) or multiply() or "libmkl_def" in Path("/proc/self/maps").read_text():
        raise RuntimeError("MKL refused the matrix, or runs generic code")

    def call() -> Any:
        multiply()
        return y

    return call
