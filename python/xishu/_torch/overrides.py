"""PyTorch's own functions, where one operand is a Matrix."""

import operator
from collections.abc import Sequence
from typing import Any

import torch

from xishu import _operators
from xishu._operands import Operand

_NEVER_SWAPPED = (torch.matmul, torch.mm, operator.matmul)


def dispatch(function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    name = getattr(function, "__name__", "")
    if name == "linear":
        return _linear(*args, **kwargs)
    if name not in ("matmul", "mm", "__matmul__", "__rmatmul__") or len(args) != 2 or kwargs:
        return NotImplemented

    # A trace hands over the operands of `A @ x` in the order of `x @ A`, unless that is seen to.
    if torch.compiler.is_dynamo_compiling() and not any(function is f for f in _NEVER_SWAPPED):
        from xishu._torch.dynamo import keeps_operand_order

        if not keeps_operand_order():
            # PyTorch then runs the caller uncompiled, and only fullgraph=True shows this.
            raise NotImplementedError("this PyTorch cannot compile @; use xishu.spmm or linear")
    left, right = (args[1], args[0]) if name == "__rmatmul__" else args
    return left.__matmul__(right) if isinstance(left, Operand) else right.__rmatmul__(left)


def _linear(input: Any, weight: Any, bias: Any = None) -> Any:
    """Under the names of PyTorch's arguments."""
    return _operators.linear(input, weight, bias)
