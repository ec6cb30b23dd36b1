"""Adagrad for tables, in one pass over the rows touched."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor

from csr_block_ops._embedding import BlockSparseEmbedding
from csr_block_ops._rows import aligned
from xishu._torch.tensors import to_array


class FusedAdagrad(torch.optim.Optimizer):
    """`torch.optim.Adagrad` for the tables of a module. A step also clears their gradients.

    With `fused=True` tables, the rows' gradient is never written out. `rowwise` keeps one sum for
    each dense row, of the mean of its squared gradient. Sums are float32 for half types, whose rows
    round at random so that small changes are not lost.

    >>> from csr_block_ops import BlockSparseEmbedding, FusedAdagrad
    >>> table = BlockSparseEmbedding.empty((2**40, 1), fused=True, grow=True)
    >>> optimizer = FusedAdagrad(table, lr=0.5)
    >>> table([7, 7]).sum().backward()
    >>> optimizer.step()
    >>> table([7]).tolist()
    [[-0.5]]
    """

    __module__ = "csr_block_ops"  # Pickles name the class by this.

    def __init__(
        self,
        tables: torch.nn.Module | Iterable[torch.nn.Module],
        lr: float = 0.01,
        *,
        eps: float = 1e-10,
        initial_accumulator_value: float = 0,
        rowwise: bool = False,
    ) -> None:
        defaults = {"lr": lr, "eps": eps, "initial_accumulator_value": initial_accumulator_value}
        for name, x in defaults.items():
            if not x >= 0:
                raise ValueError(f"{name} is {x}; it must be 0 or more")
        self._tables = _tables_in(tables)
        groups = [{"params": table.data} for table in self._tables]
        super().__init__(groups, {**defaults, "rowwise": bool(rowwise)})
        for table in self._tables:
            for values in table.data:
                shape = (len(values), 1) if rowwise and values.ndim == 2 else values.shape
                sums = aligned(shape, _sum_type(values)).fill_(initial_accumulator_value)
                self.state[values] = {"step": 0, "sum": sums}
            table._editor.follow(self)

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        if len(self.param_groups) == len(self._tables):
            raise ValueError("FusedAdagrad steps only the tables that it was made with")
        super().add_param_group(param_group)

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Steps the rows that have a gradient, and clears it."""
        loss = None
        if closure is not None:
            with torch.enable_grad():
                loss = closure()
        for table, group in zip(self._tables, self.param_groups, strict=True):
            if any(p is not x for p, x in zip(group["params"], table.data, strict=True)):
                raise RuntimeError("a table's parameters were replaced; make the optimiser again")
            table._editor.follow(self)
            states = [self.state[values] for values in table.data]
            for state in states:  # The table may have been cast since.
                state["sum"] = state["sum"].to(_sum_type(table.dense))
            rule = "rowwise_adagrad" if group["rowwise"] else "adagrad"
            sums = (to_array(state["sum"]) for state in states)
            table._step(rule, float(group["lr"]), group["eps"], *sums, states[0]["step"])
            for state in states:
                state["step"] += 1
        return loss

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        # The base would round the sums to the table's type.
        steps = {number: {"step": state["step"]} for number, state in state_dict["state"].items()}
        super().load_state_dict({**state_dict, "state": steps})
        for group, saved in zip(self.param_groups, state_dict["param_groups"], strict=True):
            for values, number in zip(group["params"], saved["params"], strict=True):
                sums = state_dict["state"][number]["sum"]
                self.state[values]["sum"] = aligned(sums.shape, _sum_type(values)).copy_(sums)

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_tables": self._tables}


def _tables_in(given: Any) -> list[BlockSparseEmbedding]:
    modules = [given] if isinstance(given, torch.nn.Module) else list(given)
    if not all(isinstance(module, torch.nn.Module) for module in modules):
        raise TypeError("tables must be modules, not their parameters: a step needs the index too")
    found = torch.nn.ModuleList(modules).modules()
    tables = [module for module in found if isinstance(module, BlockSparseEmbedding)]
    if not tables:
        raise ValueError("tables holds no BlockSparseEmbedding")
    if not all(table.sparse for table in tables):
        raise ValueError("FusedAdagrad takes sparse gradients; for sparse=False, use torch.optim")
    return tables


def _sum_type(values: Tensor) -> torch.dtype:
    return torch.promote_types(values.dtype, torch.float32)
