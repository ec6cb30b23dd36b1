"""What a table needs in order to live inside PyTorch's wrappers and optimisers."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.parallel import DistributedDataParallel

from csr_block_ops._arguments import Data
from xishu._torch.tensors import PassesForTensor


class MetaBuffer(Tensor, metaclass=PassesForTensor):
    """`meta` as a buffer, which travels with the values but is never averaged with them.

    `AveragedModel` writes `buffer.detach().copy_(average)`, and the average of two equal bytes may
    fall just short of them, and be truncated.
    """

    __torch_function__: Any = torch._C._disabled_torch_function_impl

    def detach(self) -> Tensor:
        return super().detach().as_subclass(MetaBuffer)

    data: Any = property(detach, vars(torch._C.TensorBase)["data"].__set__)

    def plain(self) -> Tensor:
        """With its own version, so that a broadcast of buffers spoils no pending backward pass."""
        return super().data

    def copy_(self, other: Tensor, non_blocking: bool = False) -> Tensor:
        if not other.is_floating_point():
            return super().copy_(other, non_blocking)
        if other.shape != self.shape or ((other - self).abs() > 1e-4).any():
            raise ValueError("tables that store different rows cannot be averaged")
        return self

    def __deepcopy__(self, memo: dict[int, Any]) -> Tensor:
        return self.clone()

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self.plain().__reduce_ex__(protocol)


def is_distributed() -> bool:
    return torch.distributed.is_available() and torch.distributed.is_initialized()


def check_distributed_sizes() -> bool:
    """Whether DistributedDataParallel is calling. It would ignore a parameter that was resized."""
    wrapper = DistributedDataParallel._get_active_ddp_module()
    if wrapper is None:
        return False
    reduced = sum(p.nbytes for p in wrapper._module_parameters if p.requires_grad)
    if reduced != wrapper._get_ddp_logging_data()["total_parameter_size_bytes"]:
        raise RuntimeError(
            "the table's rows changed after DistributedDataParallel wrapped it; "
            "make the same change on every rank, and wrap the model again"
        )
    return True


# `torch.compiler.assume_constant_result`, without its slow import. New sizes make a new trace.
vars(check_distributed_sizes)["_dynamo_marked_constant"] = True


def hide_unused_gradient(data: Data) -> None:
    """Leaves `.grad` None if a table uses only its other array, as most do.

    Adafactor divides by a parameter's size, and no maximum norm exists for an empty one. The
    backward pass must still reach it, or `autograd.grad` and DistributedDataParallel would object.
    """
    for values, other in data, data[::-1]:
        if values.numel() or not other.numel() or values.is_inference():
            continue
        values.grad = None
        if _drop_later not in (values._post_accumulate_grad_hooks or {}).values():
            trains = values.requires_grad
            values.requires_grad_().register_post_accumulate_grad_hook(_drop_later)
            values.requires_grad_(trains)


def _drop_later(values: Tensor) -> None:
    if not values.numel():
        # Queued twice, to follow DistributedDataParallel's callback, which sets every gradient.
        queue = torch.autograd.Variable._execution_engine.queue_callback
        queue(lambda: queue(lambda: setattr(values, "grad", None)))
