"""Makes a `torch.library` operator of a function on NumPy arrays."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from xishu._sparse import Layout, Pattern
from xishu._torch.tensors import NUMPY_TYPES, require_dense, to_array, to_tensor

_LIBRARY = torch.library.Library("xishu", "FRAGMENT")
_PATTERN = "Tensor {0}_outer, Tensor {0}_inner, Tensor {0}_masks, SymInt[] {0}_layout, "
_PATTERN_FIELDS = len(Pattern._fields)


class Operator:
    """`torch.ops.xishu.<name>`, whose arguments are some Patterns and then those of `signature`.

    compute(*patterns, *arguments)
        The work, on NumPy's arrays and dtypes. Its results are new and contiguous. It takes `out=`
        if its callers do.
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
        compute: Callable[..., Any],
        trace: Callable[..., Any],
        save: Callable[..., Sequence[Any]] = lambda *_: (),
        differentiate: Callable[..., Sequence[Tensor | None]] | None = None,
    ) -> None:
        self._name, self._compute = name, compute
        self._save, self._differentiate = save, differentiate
        self._first_argument = _PATTERN_FIELDS * len(patterns)

        fields = "".join(_PATTERN.format(pattern) for pattern in patterns)
        schema = f"{name}({fields}{signature.removeprefix('(')}"
        _LIBRARY.define(schema, tags=[torch.Tag.pt2_compliant_tag])
        _LIBRARY.impl(name, self._run, "CPU")
        self.op = getattr(torch.ops.xishu, name).default
        torch.library.register_fake(self.op, lambda *flat: trace(*self._group(flat)), lib=_LIBRARY)
        torch.library.register_autograd(
            self.op, self._backward, setup_context=self._set_up, lib=_LIBRARY
        )
        methods = {"forward": staticmethod(self._forward), "backward": staticmethod(self._backward)}
        self._function: Any = type(f"xishu_{name}", (torch.autograd.Function,), methods)

    def __call__(self, *arguments: Any, out: Any = None) -> Tensor:
        """For an operator with one result. Others are called through `op`."""
        flat = flatten(arguments)
        if out is None:
            result: Tensor = self._route(flat)(*flat)
            return result
        target = check_out(out, flat)
        is_traced = torch.compiler.is_compiling() or torch.jit.is_tracing()
        if is_traced or not _takes_result(target, flat):
            return deliver(self.op(*flat), target)
        # One array for a tensor that is both input and output tells `compute` to work in place.
        array = to_array(target)
        arrays = [array if x is target else _to_numpy(x) for x in flat]
        _apply_thread_setting()
        self._compute(*self._group(arrays), out=array)
        torch.autograd.graph.increment_version(target)
        return target

    def _route(self, flat: Sequence[Any]) -> Any:
        """The dispatcher takes longer than a small product, so plain eager calls go around it."""
        if torch.compiler.is_compiling():
            return self.op
        tensors = [x for x in flat if isinstance(x, Tensor)]
        if _is_intercepted(tensors):
            return self.op
        if torch.is_grad_enabled() and any(x.requires_grad for x in tensors):
            return self._function.apply
        return self._run

    def _group(self, flat: Sequence[Any]) -> list[Any]:
        starts = range(0, self._first_argument, _PATTERN_FIELDS)
        patterns = [
            Pattern(flat[i], flat[i + 1], flat[i + 2], Layout(*flat[i + 3])) for i in starts
        ]
        return [*patterns, *flat[self._first_argument :]]

    def _run(self, *flat: Any) -> Tensor | tuple[Tensor, ...]:
        _apply_thread_setting()
        results = self._compute(*self._group([_to_numpy(x) for x in flat]))
        return tuple(map(to_tensor, results)) if isinstance(results, tuple) else to_tensor(results)

    def _forward(self, ctx: Any, *flat: Any) -> Tensor | tuple[Tensor, ...]:
        output = self._run(*flat)
        self._set_up(ctx, flat, output)
        return output

    def _set_up(self, ctx: Any, inputs: Sequence[Any], output: Any) -> None:
        first = self._first_argument
        kept = [*inputs[:first], *self._save(ctx.needs_input_grad[first:], output, *inputs[first:])]
        ctx.save_for_backward(*(x if isinstance(x, Tensor) else None for x in kept))
        ctx.others = [None if isinstance(x, Tensor) else x for x in kept]

    def _backward(self, ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        if self._differentiate is None:
            raise NotImplementedError(f"xishu::{self._name} has no derivative")
        kept = [x if t is None else t for t, x in zip(ctx.saved_tensors, ctx.others, strict=True)]
        needs = ctx.needs_input_grad[self._first_argument :]
        found = self._differentiate(needs, grads if grads[1:] else grads[0], *self._group(kept))
        return (*[None] * self._first_argument, *found, *[None] * (len(needs) - len(found)))


def flatten(arguments: Sequence[Any]) -> list[Any]:
    """The arguments as `Operator.op` takes them."""
    flat = []
    for x in arguments:
        flat += [x.outer, x.inner, x.masks, list(x.layout)] if isinstance(x, Pattern) else [x]
    return flat


def check_out(out: Any, inputs: Sequence[Any]) -> Tensor:
    if not isinstance(out, Tensor):
        raise TypeError(f"out must be a tensor like the operands, not {type(out).__name__}")
    tensors = [x for x in (out, *inputs) if isinstance(x, Tensor)]
    if torch.is_grad_enabled() and any(x.requires_grad for x in tensors):
        raise ValueError("out= cannot carry gradients; leave it out, or use torch.no_grad()")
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
    return target.copy_(result)


def _is_intercepted(tensors: Sequence[Tensor]) -> bool:
    """Whether a tracer, mode, transform, profiler or subclass must see the operator."""
    return (
        torch._C._is_tracing()
        or torch._C._are_functorch_transforms_active()
        or torch.autograd._profiler_enabled()
        or torch.overrides.has_torch_function(tensors)
        or any(map(torch._C._dispatch_isTensorSubclassLike, tensors))
    )


def _takes_result(out: Tensor, inputs: Sequence[Any]) -> bool:
    """Whether NumPy can write to it: not through a lazy sign, and no rounding to bfloat16."""
    if out.is_conj() or out.is_neg():
        return False
    floats = [x.dtype for x in (out, *inputs) if isinstance(x, Tensor) and _rank(x)]
    return torch.bfloat16 not in floats or set(floats) == {torch.bfloat16} == {out.dtype}


def _rank(x: Tensor) -> int:
    return 2 if x.is_complex() else 1 if x.is_floating_point() else 0


def _to_numpy(x: Any) -> Any:
    if isinstance(x, Tensor):
        return to_array(x)
    return NUMPY_TYPES[x] if isinstance(x, torch.dtype) else x


def _apply_thread_setting() -> None:
    """PyTorch hands its setting to OpenMP when each thread first asks for it."""
    torch.get_num_threads()
