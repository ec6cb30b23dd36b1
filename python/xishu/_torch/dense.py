"""Dense times dense."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from xishu._numpy import dense
from xishu._torch import tensors
from xishu._torch.library import Operator


def addmm(addend: Any, a: Any, b: Any, beta: complex, alpha: complex, out: Any) -> Tensor:
    addend = tensors.as_tensor(addend, "input")
    a, b = tensors.as_tensor(a, "mat1"), tensors.as_tensor(b, "mat2")
    dtype = tensors.scaled_type(tensors.promote_for_product(addend, a, b), beta, alpha)
    addend, a, b = tensors.cast(addend, dtype), tensors.cast(a, dtype), tensors.cast(b, dtype)
    return _addmm(addend, a, b, beta, alpha, out=out)


def mm(a: Any, b: Any, out: Any) -> Tensor:
    a, b = tensors.as_tensor(a, "mat1"), tensors.as_tensor(b, "mat2")
    dtype = tensors.promote_for_product(a, b)
    return _addmm(None, tensors.cast(a, dtype), tensors.cast(b, dtype), 0, 1, out=out)


def _shape(addend: Tensor | None) -> Sequence[int]:
    return () if addend is None else addend.shape


def _gradients(
    needs: Sequence[bool],
    grad: Tensor,
    shape: list[int],
    a: Tensor,
    b: Tensor,
    beta: complex,
    alpha: complex,
) -> tuple[Tensor | None, ...]:
    alpha = tensors.conjugate(alpha)
    return (
        grad.sum_to_size(shape) * tensors.conjugate(beta) if needs[0] else None,
        _addmm(None, grad, b.mH, 0, alpha) if needs[1] else None,
        _addmm(None, a.mH, grad, 0, alpha) if needs[2] else None,
    )


_addmm = Operator(
    "addmm",
    "(Tensor? addend, Tensor a, Tensor b, Scalar beta, Scalar alpha) -> Tensor",
    compute=dense.addmm,
    trace=lambda addend, a, b, *_: a.new_empty(
        dense.addmm_shape(_shape(addend), a.shape, b.shape), dtype=tensors.product_type(a.dtype)
    ),
    save=lambda needs, _, addend, a, b, *scalars: (
        (_shape(addend), a if needs[2] else None, b if needs[1] else None, *scalars)
    ),
    differentiate=_gradients,
)
