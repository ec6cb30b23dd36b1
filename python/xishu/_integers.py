"""Exact integer products from the library's float64 ones."""

from collections.abc import Callable

import numpy as np

from xishu._arrays import FLOAT64, INT64, Array, DType

_EXACT_BITS = 53


def fits_float64(x: Array, y: Array, terms: int) -> bool:
    """Whether any sum of `terms` products of an x and a y is exact in float64."""
    return (_magnitude(x) * _magnitude(y) * terms).bit_length() <= _EXACT_BITS


def exact_product(
    product: Callable[[Array, Array], Array], x: Array, y: Array, terms: int, dtype: DType
) -> Array:
    """product(x, y), which is bilinear and sums up to `terms` terms, wrapping as NumPy does."""
    if fits_float64(x, y, terms):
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
    return [(unsigned >> np.uint64(low) & mask).astype(FLOAT64) for low in range(0, 64, bits)]
