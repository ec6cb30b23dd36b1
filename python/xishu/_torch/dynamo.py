"""Makes torch.compile tell `A @ x` from `x @ A`. It is imported only during a trace.

Dynamo hands `A @ x` to __torch_function__ with the operands swapped, as the reflected method that
it finds in a table. The table has every operator but `@`, so that arrives as `x @ A`.
"""

import operator
import sys

import torch
from torch._dynamo.exc import RestartAnalysis

_HOMES = ("torch._dynamo.variables.builtin", "torch._dynamo.variables.torch_function")


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def keeps_operand_order() -> bool:
    """Completes the table, and has the trace begin again if that was needed."""
    for home in _HOMES:
        table = getattr(sys.modules.get(home), "BUILTIN_TO_TENSOR_RFN_MAP", None)
        if table is not None:
            if operator.matmul in table:
                return True
            table[operator.matmul] = torch.Tensor.__rmatmul__
            raise RestartAnalysis(restart_reason="xishu added the reflection of @")
    return False
