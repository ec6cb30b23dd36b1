"""Makes a `torch.library` operator of a function on NumPy arrays."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd import forward_ad
from torch.jit import is_tracing
from torch.overrides import has_torch_function_unary

from xishu import _core, _integers
from xishu._arrays import check_range
from xishu._sparse import Layout, Pattern, Storage, find_matrix
from xishu._torch.internals import (
    dispatcher_may_be_watched,
    is_transforming,
    tensors_may_have_tangents,
)
from xishu._torch.tensors import (
    NUMPY_TYPES,
    borrow,
    for_backward,
    is_compiling,
    needs_gradient,
    require_dense,
)

_LIBRARY = torch.library.Library("xishu", "FRAGMENT")
_PATTERN = (
    "Tensor {0}_outer, Tensor {0}_inner, Tensor {0}_masks, Tensor? {0}_own, Tensor? {0}_handle, "
    "SymInt[] {0}_layout, "
)
_PATTERN_FIELDS = _PATTERN.count(",")


class Operator:
    """`torch.ops.xishu.<name>`, whose arguments are some Patterns and then those of `signature`.

    compute(*patterns, *arguments)
        The work, on NumPy's arrays and dtypes. Its results are new and contiguous. It takes `out=`
        if its callers do. By default it is the extension's operator of the same name.
    trace(*patterns, *arguments)
        Empty tensors of the results' shapes and types.
    save(needs, results, *arguments)
        What `differentiate` will want. `needs` tells which arguments need a gradient.
    differentiate(needs, grads, *patterns, *saved)
        A gradient or None for each of the leading arguments. `grads` is like `results`.
    """

    def __init__(
        self,
        name: str,
        signature: str,
        *,
        patterns: Sequence[str] = (),
        compute: Callable[..., Any] | None = None,
        trace: Callable[..., Any],
        save: Callable[..., Sequence[Any]] = lambda *_: (),
        differentiate: Callable[..., Sequence[Tensor | None]] | None = None,
    ) -> None:
        self._name, self._compute = name, compute or partial(_integers.compute, name)
        self._save, self._differentiate = save, differentiate
        self._patterns = len(patterns)
        self._first_argument = _PATTERN_FIELDS * len(patterns)

        fields = "".join(_PATTERN.format(pattern) for pattern in patterns)
        schema = f"{name}({fields}{signature.removeprefix('(')}"
        _LIBRARY.define(schema, tags=[torch.Tag.pt2_compliant_tag])
        _LIBRARY.impl(name, lambda *flat: self._run(self._group(flat)), "CPU")
        self.op = getattr(torch.ops.xishu, name).default
        torch.library.register_fake(self.op, lambda *flat: trace(*self._group(flat)), lib=_LIBRARY)
        torch.library.register_autograd(
            self.op, self._backward, setup_context=self._set_up, lib=_LIBRARY
        )

    def __call__(self, *arguments: Any, out: Any = None) -> Tensor:
        """For an operator with one result. NumPy arrays may stand for constant tensors."""
        if out is None:
            result: Tensor = self.call(*arguments)
            return result
        target = check_out(out, arguments)
        if is_observed((*arguments, target)) or not _takes_result(target, arguments):
            return deliver(self.call(*arguments), target)
        # One array for a tensor that is both input and output tells `compute` to work in place.
        array = _core.view(target)
        with _core.on_pytorch_threads:
            self._compute(*(array if x is target else _to_numpy(x) for x in arguments), out=array)
        torch.autograd.graph.increment_version(target)
        return target

    def call(self, *arguments: Any) -> Any:
        """For any number of results.

        The dispatcher's round trips to Python take longer than a product on a small graph, so plain
        eager calls go around it, to the same functions.
        """
        if is_observed(arguments):
            if not is_compiling() and tensors_may_have_tangents():
                _refuse_tangents(arguments)
            if not is_compiling() and is_transforming() and needs_gradient(*arguments):
                return _Transformed.apply(self, *flatten(arguments))
            return self.op(*flatten(arguments))
        return (
            _Eager.apply(self, *arguments) if needs_gradient(*arguments) else self._run(arguments)
        )

    def _group(self, flat: Sequence[Any]) -> list[Any]:
        """The reverse of `flatten`."""
        starts = range(0, self._first_argument, _PATTERN_FIELDS)
        patterns = [Pattern(Storage(*flat[i : i + 5]), Layout(*flat[i + 5])) for i in starts]
        return [*patterns, *flat[self._first_argument :]]

    def _run(self, arguments: Sequence[Any]) -> Tensor | tuple[Tensor, ...]:
        with _core.on_pytorch_threads:
            results = self._compute(*map(_to_numpy, arguments))
        if type(results) is tuple:
            return tuple(map(_core.as_tensor, results))
        return _core.as_tensor(results)

    def _keep(self, ctx: Any, leading: Sequence[Any], inputs: Sequence[Any], output: Any) -> None:
        """`ctx.first` is the place of `inputs` among the arguments that autograd knows."""
        kept = [*leading, *self._save(ctx.needs_input_grad[ctx.first :], output, *inputs)]
        ctx.save_for_backward(*[for_backward(x) if isinstance(x, Tensor) else None for x in kept])
        ctx.others = [None if isinstance(x, Tensor) else _unshared(x) for x in kept]

    def _gradients(self, ctx: Any, grads: Sequence[Tensor], kept: Sequence[Any]) -> tuple[Any, ...]:
        if self._differentiate is None:
            raise NotImplementedError(f"xishu::{self._name} has no derivative")
        needs = ctx.needs_input_grad[ctx.first :]
        found = self._differentiate(needs, grads if len(grads) > 1 else grads[0], *kept)
        return (*[None] * ctx.first, *found, *[None] * (len(needs) - len(found)))

    def _set_up(self, ctx: Any, inputs: Sequence[Any], output: Any, skipped: int = 0) -> None:
        first = self._first_argument
        ctx.first = skipped + first
        self._keep(ctx, inputs[:first], inputs[first:], output)

    def _backward(self, ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        return self._gradients(ctx, grads, self._group(_kept(ctx)))


class _Eager(torch.autograd.Function):
    """An Operator with its gradients, without the dispatcher. Patterns stay whole."""

    @staticmethod
    def forward(ctx: Any, operator: Operator, *arguments: Any) -> Any:
        results, first = operator._run(arguments), operator._patterns
        ctx.operator, ctx.first = operator, 1 + first
        operator._keep(ctx, arguments[:first], arguments[first:], results)
        return results

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> Any:
        return ctx.operator._gradients(ctx, grads, _kept(ctx))


class _Transformed(torch.autograd.Function):
    """Likewise under torch.func, which refuses the gradients that torch.library registers."""

    generate_vmap_rule = True

    @staticmethod
    def forward(operator: Operator, *flat: Any) -> Any:
        return operator.op(*flat)

    @staticmethod
    def setup_context(ctx: Any, inputs: Sequence[Any], output: Any) -> None:
        ctx.operator = inputs[0]
        ctx.operator._set_up(ctx, inputs[1:], output, skipped=1)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> Any:
        return ctx.operator._backward(ctx, *grads)


def _unshared(x: Any) -> Any:
    """With copies of the NumPy arrays that no matrix owns, as the caller may yet change them."""
    if type(x) is Pattern and x.storage.matrix is None:
        return Pattern(Storage(*map(_unshared, x.storage.traced)), x.layout)
    return x.copy() if isinstance(x, np.ndarray) else x


def _kept(ctx: Any) -> list[Any]:
    return [x if t is None else t for t, x in zip(ctx.saved_tensors, ctx.others, strict=True)]


_PLAIN_TENSORS = (Tensor, torch.nn.Parameter)


def is_observed(arguments: Sequence[Any]) -> bool:
    """Whether a trace, a mode, a transform, the profiler or a subclass has to see the call."""
    if is_compiling():
        return True
    for x in arguments:
        if type(x) not in _PLAIN_TENSORS and isinstance(x, Tensor):
            return True
    return (
        has_torch_function_unary(None)  # Only a function mode can claim None.
        or is_tracing()
        or dispatcher_may_be_watched()
        or tensors_may_have_tangents()
    )


def _is_unwatched() -> bool:
    """Whether a call on plain tensors needs nothing of PyTorch: see native/direct.cpp."""
    return not (is_observed(()) or torch.is_autocast_enabled("cpu"))


_core.allow_tensors(_is_unwatched)


def _refuse_tangents(arguments: Sequence[Any]) -> None:
    """PyTorch would silently drop them."""
    for x in arguments:
        if isinstance(x, Tensor) and forward_ad.unpack_dual(x).tangent is not None:
            raise NotImplementedError("Xishu's operators have no forward-mode derivatives")


def flatten(arguments: Sequence[Any]) -> list[Any]:
    """The arguments as `Operator.op` takes them."""
    flat = []
    for x in arguments:
        flat += [*x.storage.traced, list(x.layout)] if isinstance(x, Pattern) else [x]
    return [borrow(x) if isinstance(x, np.ndarray) else x for x in flat]


def check_out(out: Any, inputs: Sequence[Any]) -> Tensor:
    if needs_gradient(out, *inputs):
        raise ValueError("out= cannot carry gradients; leave it out, or use torch.no_grad()")
    if not isinstance(out, Tensor):
        raise TypeError(f"out must be a tensor like the operands, not {type(out).__name__}")
    return require_dense(out, "out")


def deliver(result: Tensor, out: Any) -> Tensor:
    """Gives a finished result to the caller, in `out` if there is one."""
    if out is None:
        return result
    target = check_out(out, [result])
    if target.shape != result.shape:
        shapes = tuple(target.shape), tuple(result.shape)
        raise ValueError(f"out has shape {shapes[0]}, but the result has shape {shapes[1]}")
    if _rank(target) < _rank(result):
        raise TypeError(f"out has dtype {target.dtype}, which cannot take {result.dtype}")
    if not is_observed([result]):  # `copy_` would wrap a value beyond the range, or make it inf.
        check_range(_core.view(result), NUMPY_TYPES[target.dtype])
    return target.copy_(result)


def _takes_result(out: Tensor, inputs: Sequence[Any]) -> bool:
    """Whether NumPy can write to it: not through a lazy sign, and no rounding to bfloat16."""
    if out.is_conj() or out.is_neg():
        return False
    floats = [x.dtype for x in (out, *inputs) if isinstance(x, Tensor) and _rank(x)]
    return torch.bfloat16 not in floats or set(floats) == {torch.bfloat16} == {out.dtype}


def _rank(x: Tensor) -> int:
    return 2 if x.is_complex() else 1 if x.is_floating_point() else 0


def _to_numpy(x: Any) -> Any:
    kind = type(x)
    if kind is Pattern:
        find_matrix(x.storage)
        return x
    if kind is torch.dtype:
        return NUMPY_TYPES[x]
    if not isinstance(x, Tensor):
        return x
    return _core.view(x.to_dense() if x.is_sparse else x)  # A gradient may come in sparse.
