"""Dense times dense."""

from collections.abc import Sequence

import numpy as np

from xishu import _core
from xishu._arrays import Array, as_scales, deliver, destination, is_integer, product_type
from xishu._integers import exact_product


def addmm_shape(addend: Sequence[int], a: Sequence[int], b: Sequence[int]) -> tuple[int, int]:
    if len(a) != 2 or len(b) != 2 or a[1] != b[0]:
        raise ValueError(
            f"mat1 and mat2 must have shapes (m, k) and (k, n), not {tuple(a)} and {tuple(b)}"
        )
    shape = (a[0], b[1])
    pairs = zip(reversed(addend), reversed(shape), strict=False)
    if len(addend) > 2 or any(have != 1 and have != want for have, want in pairs):
        raise ValueError(f"input has shape {tuple(addend)}, which does not broadcast to {shape}")
    return shape


def addmm(
    addend: Array | None,
    a: Array,
    b: Array,
    beta: complex,
    alpha: complex,
    out: Array | None = None,
) -> Array:
    shape = addmm_shape(() if addend is None else addend.shape, a.shape, b.shape)
    if is_integer(a.dtype):
        dtype = product_type(a.dtype)
        product = exact_product(lambda p, q: addmm(None, p, q, 0, 1), a, b, len(b), dtype)
        scales = as_scales([beta, alpha], dtype)
        scaled = scales[1] * product
        return deliver(scaled if addend is None else scales[0] * addend + scaled, out)

    inputs = [a, b]
    if addend is not None:
        if not (isinstance(out, np.ndarray) and _is_same_view(addend, out)):
            inputs.append(addend)
        addend = np.atleast_2d(addend)
    c = destination(shape, a.dtype, out, inputs)
    _core.addmm(addend, a, b, beta, alpha, c)
    return deliver(c, out)


def _is_same_view(x: Array, y: Array) -> bool:
    return (_core.address_of(x), x.shape, x.strides) == (_core.address_of(y), y.shape, y.strides)
