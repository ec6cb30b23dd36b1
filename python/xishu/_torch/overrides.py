"""PyTorch's own functions, where one operand is a Matrix."""

import operator
from collections.abc import Sequence
from typing import Any

import torch

_NEVER_SWAPPED = (torch.matmul, torch.mm, operator.matmul)


def matmul_operands(function: Any, args: Sequence[Any]) -> Sequence[Any] | None:
    """The left and the right one, or None if this is no matrix product."""
    name = getattr(function, "__name__", "")
    if name not in ("matmul", "mm", "__matmul__", "__rmatmul__") or len(args) != 2:
        return None

    # A trace hands over the operands of `A @ x` in the order of `x @ A`, unless that is seen to.
    if torch.compiler.is_dynamo_compiling() and not any(function is f for f in _NEVER_SWAPPED):
        from xishu._torch.dynamo import keeps_operand_order

        if not keeps_operand_order():
            # PyTorch then runs the caller uncompiled, and only fullgraph=True shows this.
            raise NotImplementedError("this PyTorch cannot compile @; use xishu.spmm or linear")
    return (args[1], args[0]) if name == "__rmatmul__" else args
