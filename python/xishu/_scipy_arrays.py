"""SciPy's compressed arrays, with Xishu's products.

They keep no plan: each product reads and checks the arrays as they are, so every edit is seen.
"""

import functools
from typing import Any

import numpy as np
import scipy.sparse

from xishu._matrix import Matrix
from xishu._operators import spmm
from xishu._semiring_operators import spgemm

# The types in which Xishu's results are SciPy's. SciPy does the rest, as it adds up narrow integers
# without widening them, and has long doubles.
_TYPES = frozenset(map(np.dtype, ("f4", "f8", "c8", "c16", "i4", "i8")))
_DENSE = (np.ndarray, np.memmap)  # Other subclasses, such as np.matrix, have rules of their own.


@functools.cache  # A small product takes less time than asking NumPy.
def _promoted(a: np.dtype[Any], b: np.dtype[Any]) -> np.dtype[Any] | None:
    if not all(x.kind in "biufc" and x.isnative for x in (a, b)):
        return None
    dtype = np.promote_types(a, b)
    return dtype if dtype in _TYPES else None


def _product_type(a: Any, b: Any) -> np.dtype[Any] | None:
    """That of a @ b, if Xishu is to compute it. Whatever is wrong is left for SciPy to report."""
    left, right = a.shape, b.shape
    if len(left) != 2 or len(right) not in (1, 2) or left[1] != right[0]:
        return None
    return _promoted(a.dtype, b.dtype)


def _as_dense(x: Any) -> Any:
    """An array, or None."""
    x = np.asarray(x) if type(x) in (list, tuple) else x
    return x if type(x) in _DENSE else None


class _Products:
    format: str
    shape: tuple[int, ...]
    T: Any

    def __init__(self, arg1: Any, *args: Any, **kwargs: Any) -> None:
        source = arg1.to_scipy() if isinstance(arg1, Matrix) else arg1
        super().__init__(source, *args, **kwargs)  # type: ignore[call-arg]

    def __matmul__(self, other: Any) -> Any:
        dense = _as_dense(other)
        if dense is not None and (dtype := _product_type(self, dense)) is not None:
            return spmm(self, dense.astype(dtype, copy=False))
        if (
            scipy.sparse.issparse(other)
            and other.ndim == 2
            and _product_type(self, other) is not None
        ):
            return self._times_sparse(other)
        return super().__matmul__(other)  # type: ignore[misc]

    def __rmatmul__(self, other: Any) -> Any:
        dense = _as_dense(other)
        if dense is not None and dense.ndim <= 2 and len(self.shape) == 2:
            flipped = self.T
            if _product_type(flipped, dense.T) is not None:
                return (flipped @ dense.T).T
        if scipy.sparse.issparse(other) and other.format == self.format:
            return type(self)(other) @ self
        return super().__rmatmul__(other)  # type: ignore[misc]

    def _times_sparse(self, other: Any) -> Any:
        other = other.asformat(self.format)
        if self.format == "csr":
            product = csr_array(spgemm(self, other))
        else:
            product = csr_array(spgemm(other.T, self.T)).T
        if not product.data.all():
            product.eliminate_zeros()  # SciPy stores no sum that cancels.
        return product

    # What SciPy makes transposes and conversions with.
    @property
    def _csr_container(self) -> type:
        return csr_array

    @property
    def _csc_container(self) -> type:
        return csc_array


class csr_array(_Products, scipy.sparse.csr_array):  # type: ignore[misc]
    """SciPy's `csr_array`, whose `@` is Xishu's. It shares the arrays of the one that it is given.

    It takes whatever SciPy's takes, and also a `Matrix`, which it copies.

    >>> import scipy.sparse
    >>> A = xishu.csr_array(scipy.sparse.csr_array([[1.0, 2.0], [0.0, 3.0]]))
    >>> (2 * A[:1]) @ np.ones(2)
    array([6.])
    """

    __module__ = "xishu"


class csc_array(_Products, scipy.sparse.csc_array):  # type: ignore[misc]
    """SciPy's `csc_array`, whose `@` is Xishu's, as for `csr_array`."""

    __module__ = "xishu"
