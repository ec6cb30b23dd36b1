"""Semirings that the user defines."""

import contextlib
import ctypes
import sys
import threading
from collections.abc import Iterator
from typing import Any, NoReturn, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from xishu._arrays import Array, as_element, library_type

# A name; or the addresses of add and multiply, and an array that holds the identity.
Description: TypeAlias = str | tuple[int, int, Array]


class Semiring:
    """A custom semiring, of two C functions `void f(T *out, const T *x, const T *y)`.

    Each is a ctypes function, a Numba `cfunc` or an address, and T is `dtype`, to which the
    operands are converted. A sum starts from `identity` and takes its terms by rising inner index.
    Several threads call the functions at once, and they must not call Xishu's operators. If one
    raises an exception, so does the product, which leaves `out` as it was. It cannot be pickled.

    >>> import ctypes
    >>> binary = ctypes.CFUNCTYPE(None, *[ctypes.POINTER(ctypes.c_double)] * 3)
    >>> @binary
    ... def least(out, x, y):
    ...     out[0] = min(x[0], y[0])
    >>> @binary
    ... def most(out, x, y):
    ...     out[0] = max(x[0], y[0])
    >>> min_max = xishu.Semiring(add=least, multiply=most, identity=np.inf, dtype=np.float64)
    >>> A = xishu.Matrix([[1.0, 5.0], [2.0, 3.0]])
    >>> xishu.spgemm(A, A, min_max).to_dense()
    array([[1., 5.],
           [2., 3.]])
    """

    __module__ = "xishu"

    def __init__(self, add: Any, multiply: Any, identity: complex, dtype: DTypeLike) -> None:
        self.dtype = library_type(np.dtype(dtype), "a semiring")
        self._functions = add, multiply  # Their code lives only as long as they do.
        addresses = _address(add, "add"), _address(multiply, "multiply")
        start = as_element(identity, self.dtype, "identity").astype(self.dtype)
        self._description: Description = (*addresses, start)

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Semiring cannot be pickled: its addresses hold in this process alone")


def describe(semiring: str | Semiring) -> Description:
    if isinstance(semiring, Semiring):
        return semiring._description
    if not isinstance(semiring, str):
        raise TypeError(f"semiring must be a name or a xishu.Semiring, not {semiring!r}")
    return semiring


class _CallbackErrors:
    """An exception cannot pass through C, so ctypes and Numba give it to sys.unraisablehook."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._by_caller: dict[int, list[BaseException]] = {}
        self._next_hook = sys.unraisablehook

    def __call__(self, report: Any) -> None:
        source = report.object if isinstance(report.object, str) else report.err_msg or ""
        callers = self._by_caller.copy()
        if not callers or not ("ctypes callback" in source or "numba" in source):
            self._next_hook(report)
            return
        own = callers.get(threading.get_ident())
        for errors in callers.values() if own is None else [own]:  # A worker may serve any caller.
            errors[:] = errors or [report.exc_value]

    @contextlib.contextmanager
    def raised(self) -> Iterator[None]:
        with self._lock:
            if not self._by_caller and sys.unraisablehook is not self:
                self._next_hook, sys.unraisablehook = sys.unraisablehook, self
            errors = self._by_caller[threading.get_ident()] = []
        try:
            yield
        finally:
            with self._lock:
                del self._by_caller[threading.get_ident()]
                if not self._by_caller and sys.unraisablehook is self:
                    sys.unraisablehook = self._next_hook
        if errors:
            raise errors[0]


_callback_errors = _CallbackErrors()


def raising_errors(semiring: str | Semiring) -> contextlib.AbstractContextManager[None]:
    """Around a product: raises the first exception of the semiring's functions."""
    return _callback_errors.raised() if isinstance(semiring, Semiring) else contextlib.nullcontext()


def _address(function: Any, name: str) -> int:
    if isinstance(function, ctypes._CFuncPtr):  # type: ignore[attr-defined]
        function = ctypes.cast(function, ctypes.c_void_p).value
    address = getattr(function, "address", function)
    if not isinstance(address, int) or isinstance(address, bool) or not 0 < address < 2**64:
        raise TypeError(
            f"{name} must be a ctypes function, a Numba cfunc or an address, not {function!r}"
        )
    return address
