"""What a trace evaluates once instead of recording. Importing this loads PyTorch's compiler."""

import torch

from xishu._torch import internals


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def keeps_operand_order() -> bool:
    return internals.reflects_matmul()
