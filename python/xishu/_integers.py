"""The extension's operators for every type: integers get exact results from its float64 ones."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from xishu import _core
from xishu._arrays import FLOAT64, INT8, INT64, Array, DType, check_fits, deliver, is_integer
from xishu._sparse import Pattern

_EXACT_BITS = 53


def compute(name: str, *arguments: Any, out: Any = None) -> Any:
    """The operator of this name, on operands that have one type."""
    for x in arguments:
        if type(x) is np.ndarray:
            break
    if is_integer(x.dtype) and name in _EXACT:
        return deliver(_EXACT[name](*arguments), out)
    operator = getattr(_core, name)
    return operator(*arguments) if out is None else deliver(operator(*arguments, out), out)


def _spmm(a: Pattern, values: Array | None, b: Array, reduce: str) -> Array:
    if b.dtype == INT8 and reduce == "sum" and b.ndim <= 2:
        return _core.spmm(a, values, b, reduce)
    values = _core.unpad(a, a.storage.arrays[3]) if values is None else values
    if reduce != "sum" and not _fits_float64(values, b, 1):
        raise ValueError(f"the {reduce} of integer products is offered only below 2^53")
    terms = len(values) if reduce == "sum" else 1
    return _exact(lambda p, q: _core.spmm(a, p, q, reduce), values, b, terms)


def _linear(a: Pattern, values: Array | None, x: Array, bias: Array | None) -> Array:
    values = _core.unpad(a, a.storage.arrays[3]) if values is None else values
    zeros = None if bias is None else np.zeros(bias.shape)  # So that its shape is checked.
    product = _exact(lambda p, q: _core.linear(a, p, q, zeros), values, x, len(values))
    return product if bias is None else product + bias


def _spmm_fused(
    a: Pattern, values: Array | None, b: Array, bias: Array | None, reduce: str, activation: str
) -> Array:
    product = _spmm(a, values, b, reduce)
    if bias is not None:
        product += np.broadcast_to(bias, product.shape)
    return _activated(product, activation)


def _activated(x: Array, activation: str | None) -> Array:
    """GELU never comes here, as it gives floats."""
    return np.maximum(x, x.dtype.type(0)) if activation else x


def _sddmm_add(a: Pattern, x: Array, y: Array) -> Array:
    _core.sddmm_add(a, np.zeros(x.shape), np.zeros(y.shape))  # Likewise.
    rows, cols = _core.coords(a)
    return np.asarray(x[rows] + y[cols])


def _addmm(addend: Array | None, a: Array, b: Array, beta: complex, alpha: complex) -> Array:
    zeros = None if addend is None else np.zeros(addend.shape)
    product = _exact(lambda p, q: _core.addmm(zeros, p, q, 0, 1), a, b, _last(a))
    scales = _as_scales([beta, alpha], product.dtype)
    return np.asarray(scales[1] * product + (scales[0] * addend if addend is not None else False))


def _axpby(y: Array, values: Array, indices: Array, alpha: complex, beta: complex) -> Array:
    zeros, ones = np.zeros(y.shape), np.ones_like(values)
    sums = _exact(
        lambda p, q: _core.axpby(zeros, np.asarray(p * q), indices, 1, 0), values, ones, values.size
    )
    scales = _as_scales([alpha, beta], y.dtype)
    return np.asarray(scales[0] * sums.astype(y.dtype) + scales[1] * y)


_EXACT: dict[str, Callable[..., Array]] = {
    "spmm": _spmm,
    "spmm_fused": _spmm_fused,
    "linear": _linear,
    "linear_fused": lambda a, values, x, bias, word: _activated(_linear(a, values, x, bias), word),
    "sddmm": lambda a, x, y: _exact(lambda p, q: _core.sddmm(a, p, q), x, y, _last(x)),
    "sddmm_add": _sddmm_add,
    "addmm": _addmm,
    "axpby": _axpby,
    "spvv": lambda y, values, at: _exact(lambda p, q: _core.spvv(p, q, at), y, values, at.size),
}


def _last(x: Array) -> int:
    return x.shape[-1] if x.ndim else 0


def _as_scales(numbers: Sequence[complex], dtype: DType) -> Array:
    """Factors such as alpha and beta. A negative one serves unsigned types too, as they wrap."""
    for number in numbers:
        check_fits(abs(number) if dtype.kind == "u" else number, dtype)
    return np.array(numbers).astype(dtype)


def _fits_float64(x: Array, y: Array, terms: int) -> bool:
    """Whether any sum of `terms` products of an x and a y is exact in float64."""
    return (_magnitude(x) * _magnitude(y) * terms).bit_length() <= _EXACT_BITS


def _exact(product: Callable[[Array, Array], Array], x: Array, y: Array, terms: int) -> Array:
    """product(x, y), which is bilinear and sums up to `terms` terms, wrapping as NumPy does."""
    dtype = _core.result_type(y.dtype)
    if _fits_float64(x, y, terms):
        return product(x.astype(FLOAT64), y.astype(FLOAT64)).astype(INT64).astype(dtype, copy=False)

    # Long multiplication, modulo 2^64, in digits that are short enough for every sum to be exact.
    bits = (_EXACT_BITS - terms.bit_length()) // 2
    x_digits, y_digits = _digits(x, bits), _digits(y, bits)
    parts = (
        product(x_digit, y_digit).astype(np.uint64) << np.uint64((i + j) * bits)
        for i, x_digit in enumerate(x_digits)
        for j, y_digit in enumerate(y_digits[: len(x_digits) - i])
    )
    total = np.array(next(parts))
    for part in parts:
        total += part
    return total.astype(dtype)


def _magnitude(x: Array) -> int:
    return max(-int(x.min()), int(x.max())) if x.size else 0


def _digits(x: Array, bits: int) -> list[Array]:
    unsigned, mask = x.astype(np.uint64), np.uint64((1 << bits) - 1)
    return [np.asarray(unsigned >> np.uint64(low) & mask, FLOAT64) for low in range(0, 64, bits)]
