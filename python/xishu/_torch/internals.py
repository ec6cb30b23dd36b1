"""What calls and traces ask of PyTorch's private interfaces, for want of public ones.

Each is only a way to go faster. Whatever is missing gives the answer that sends a call the long way
round: through the dispatcher, outside the compiled graph, or with every copy and comparison made.
"""

import operator
import sys
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad


def _always() -> bool:
    return True


def _question(owner: object, name: str) -> Callable[[], object]:
    return getattr(owner, name, _always)


_count_dispatch_modes = _question(torch._C, "_len_torch_dispatch_stack")
is_transforming = _question(torch._C, "_are_functorch_transforms_active")
_is_profiling = _question(torch.autograd, "_profiler_enabled")


def dispatcher_may_be_watched() -> bool:
    """By a dispatch mode, a transform such as vmap, or the profiler."""
    return bool(_count_dispatch_modes() or is_transforming() or _is_profiling())


def tensors_may_have_tangents() -> bool:
    return getattr(forward_ad, "_current_level", 0) >= 0


def calls_may_be_recorded() -> bool:
    """Or transformed, so that a call may neither look at a tensor's contents nor keep them."""
    return bool(
        _count_dispatch_modes()
        or is_transforming()
        or torch.jit.is_tracing()
        or tensors_may_have_tangents()
    )


def is_transformed(*operands: Any) -> bool:
    if is_transforming is _always:
        return any(torch.func.debug_unwrap(x) is not x for x in operands if isinstance(x, Tensor))
    return bool(is_transforming())


def may_alias(first: Tensor, second: Tensor) -> bool:
    return bool(getattr(torch._C, "_is_alias_of", lambda *_: True)(first, second))


def shell_of(kind: type, shape: tuple[int, ...], dtype: torch.dtype) -> Any:
    """A tensor without memory, whose __torch_dispatch__ serves it and names its device.

    Underneath it is on the meta device, or `x.data = shell` would leave `x` a null pointer.
    """
    make: Any = Tensor._make_wrapper_subclass
    return make(kind, shape, dtype=dtype, device="meta", dispatch_device=True)


def hooks_of(x: Tensor) -> list[object]:
    """Those that await its gradient."""
    names = "_backward_hooks", "_post_accumulate_grad_hooks"
    return [hook for name in names for hook in (getattr(x, name, {0: _always}) or {}).values()]


def version_of(x: Tensor) -> int:
    return getattr(x, "_version", 0)


def gradients_may_wait() -> bool:
    """False in `autograd.grad` and `backward(inputs=...)`, which choose where gradients go."""
    return hasattr(Tensor, "_version") and getattr(torch.autograd, "_is_checkpoint_valid", bool)()


def after_backward(action: Callable[[], None]) -> None:
    """Queued twice, to follow DistributedDataParallel's callback, which sets every gradient."""
    engine = getattr(torch.autograd.Variable, "_execution_engine", None)
    queue = getattr(engine, "queue_callback", lambda callback: callback())
    queue(lambda: queue(action))


def forget_history(optimizer: torch.optim.Optimizer) -> None:
    """L-BFGS models the curvature of all its parameters as one vector, whose length has changed."""
    if isinstance(optimizer, torch.optim.LBFGS):
        optimizer.state.clear()
        optimizer._numel_cache = None


_data_address: Any = getattr(torch._C, "_data_address", None)


def witness_of(x: Tensor) -> Tensor | None:
    """A copy that shares the memory until somebody asks to write to `x`, or for its address.

    Nobody may hold that address already. Memory that NumPy, a file or a process shares has none.
    """
    if _data_address is None or not hasattr(torch, "_lazy_clone") or not x.is_cpu:
        return None
    storage = x.untyped_storage()
    return torch._lazy_clone(x) if storage.resizable() and not storage.is_shared() else None


def is_unchanged(x: Tensor, witness: Tensor) -> bool:
    """In constant time. Version counters would miss a write through `.data` or NumPy."""
    return _place(x) == _place(witness)


def _place(x: Tensor) -> tuple[object, ...]:
    return (
        _data_address(x),
        x.storage_offset(),
        x.shape,
        x.stride(),
        x.dtype,
        x.is_conj(),
        x.is_neg(),
    )


_COMPILER = "torch._dynamo"
_CAN_SEE_COMPILER = find_spec(_COMPILER) is not None


def compiler_may_run() -> bool:
    """Without loading it, which takes seconds."""
    return _COMPILER in sys.modules or not _CAN_SEE_COMPILER


_TABLE = "BUILTIN_TO_TENSOR_RFN_MAP"
_TABLE_HOMES = (f"{_COMPILER}.variables.builtin", f"{_COMPILER}.variables.torch_function")
_MATMULS = (operator.matmul, operator.imatmul)
_lent: list[tuple[dict[object, object], object]] = []


def reflects_matmul() -> bool:
    """During a trace, whether `A @ x` reaches __torch_function__ as `x.__rmatmul__(A)`.

    Dynamo swaps the operands, and then looks for the reflected method in a table that lacks `@`. So
    `A @ x` looks just like `x @ A`. This lends the table that entry and has the trace begin again.
    The entry is taken back when this one compilation ends.
    """
    tables = [getattr(sys.modules.get(home), _TABLE, None) for home in _TABLE_HOMES]
    table = next((found for found in tables if found), None)
    if table is None:
        return False
    missing = [key for key in _MATMULS if key not in table]
    if not missing:
        return True
    try:
        restart = torch._dynamo.exc.RestartAnalysis(restart_reason="xishu needs @ reflected")
        if _take_back not in torch._dynamo.callback_handler.end_callbacks:
            torch._dynamo.on_compile_end(_take_back)
    except (AttributeError, TypeError):
        return False
    for key in missing:
        table[key] = torch.Tensor.__rmatmul__
        _lent.append((table, key))
    raise restart


def _take_back(*_: object) -> None:
    while _lent:
        table, key = _lent.pop()
        del table[key]
