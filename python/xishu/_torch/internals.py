"""What calls and traces ask of PyTorch's private interfaces, for want of public ones.

Each is only a way to go faster. Whatever is missing gives the answer that sends a call the long way
round: through the dispatcher, or outside the compiled graph.
"""

import operator
import sys
from collections.abc import Callable
from importlib.util import find_spec

import torch
from torch.autograd import forward_ad


def _always() -> bool:
    return True


def _question(owner: object, name: str) -> Callable[[], object]:
    return getattr(owner, name, _always)


_count_dispatch_modes = _question(torch._C, "_len_torch_dispatch_stack")
_is_transforming = _question(torch._C, "_are_functorch_transforms_active")
_is_profiling = _question(torch.autograd, "_profiler_enabled")


def dispatcher_may_be_watched() -> bool:
    """By a dispatch mode, a transform such as vmap, or the profiler."""
    return bool(_count_dispatch_modes() or _is_transforming() or _is_profiling())


def tensors_may_have_tangents() -> bool:
    return getattr(forward_ad, "_current_level", 0) >= 0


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
