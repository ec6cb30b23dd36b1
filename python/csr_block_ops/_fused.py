"""Gradients that are written out only if somebody reads them.

A backward pass just notes the gradient of each lookup's result, which for bags is far smaller than
the table's. `step` adds the notes straight to the rows. Any use of `.grad` turns them into the
ordinary sparse gradient first, so optimisers, clipping and `zero_grad` need know nothing of this.
"""

from typing import Any, NamedTuple, cast

import numpy as np
import torch
from torch import Tensor
from torch.nn import Parameter

from csr_block_ops import _operators
from csr_block_ops._arguments import Data, as_arrays
from csr_block_ops._lookups import NO_PADDING
from xishu import _core
from xishu._arrays import INT64, Array
from xishu._torch.internals import hooks_of, version_of
from xishu._torch.library import is_observed
from xishu._torch.tensors import to_array, torch_type

_plain_grad = cast(Any, Tensor.grad).__get__  # Which leaves the notes alone.


class Note(NamedTuple):
    """A lookup of bags, and the gradient of its result.

    Version 1 pickles name this class, if they were made between a backward pass and its step.
    """

    indices: Array
    weights: Array | None
    offsets: Array
    is_mean: bool
    grad: Array
    padding: int = NO_PADDING

    @property
    def lookup(self) -> tuple[Array, Array | None, None, Array, str, float, bool, int]:
        """What follows the table among a lookup's arguments."""
        kind = "mean" if self.is_mean else "sum"
        return self.indices, self.weights, None, self.offsets, kind, 1.0, False, self.padding


class _Ledger(NamedTuple):
    """The notes that a table's two parameters share."""

    data: Data
    meta: Tensor
    notes: list[Note]

    def close(self) -> None:
        for values in self.data:
            del vars(values)["ledger"]
            values.__class__ = Parameter

    def write_out(self) -> None:
        with torch.inference_mode(False), torch.no_grad():
            gradients = _gradients_of(self.data, self.meta, _joined(self.notes))
            self.close()
            for values, gradient in zip(self.data, gradients, strict=True):
                values.grad = gradient if values.grad is None else values.grad.add_(gradient)
                vars(values.grad)["read_at_version"] = version_of(values)


class _NotedParameter(Parameter):
    """What a Parameter is while it has notes. The rest of the time PyTorch sees a plain one."""

    ledger: _Ledger

    @property
    def grad(self) -> Tensor | None:
        self.ledger.write_out()
        return self.grad

    @grad.setter
    def grad(self, gradient: Tensor | None) -> None:
        self.ledger.write_out()
        self.grad = gradient

    @grad.deleter
    def grad(self) -> None:
        self.grad = None

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        self.ledger.write_out()
        return self.__deepcopy__(memo)

    def __reduce_ex__(self, protocol: Any) -> Any:
        self.ledger.write_out()
        return self.__reduce_ex__(protocol)


def can_note(data: Data) -> bool:
    """Whether the gradients are bound for `.grad` alone, and no trace, hook or rank awaits them."""
    return (
        not is_observed(())
        and not (torch.distributed.is_available() and torch.distributed.is_initialized())
        and all(
            type(values) in (Parameter, _NotedParameter)
            and values.requires_grad
            and not hooks_of(values)
            for values in data
        )
    )


def add_note(data: Data, meta: Tensor, note: Note) -> None:
    ledger = _ledger_of(data, meta)
    if ledger and (ledger.notes[0].is_mean, ledger.notes[0].padding) == (
        note.is_mean,
        note.padding,
    ):
        ledger.notes.append(note)
        return
    for values in data:
        if isinstance(values, _NotedParameter):
            values.ledger.write_out()
    ledger = _Ledger(data, meta, [note])
    for values in data:
        vars(values)["ledger"] = ledger
        values.__class__ = _NotedParameter


def step(data: Data, meta: Tensor, optimizer: tuple[Any, ...]) -> bool:
    """Steps along the notes and drops them, if they are the whole gradient."""
    ledger = _ledger_of(data, meta)
    if not ledger or any(_plain_grad(values) is not None for values in data):
        return False
    note = _joined(ledger.notes)
    with _core.on_pytorch_threads:
        _core.Lookup(as_arrays(data, meta), *note.lookup).step(note.grad, optimizer)
    ledger.close()
    for changed in data:
        torch.autograd.graph.increment_version(changed)
    return True


def was_applied(values: Tensor) -> bool:
    """Whether something has read the notes as `.grad`, and then changed the values."""
    return getattr(values.grad, "read_at_version", version_of(values)) != version_of(values)


def _ledger_of(data: Data, meta: Tensor) -> _Ledger | None:
    """None also if the notes are another table's, which shares a parameter with this one."""
    ledger: _Ledger | None = vars(data[0]).get("ledger")
    if ledger is None or ledger.data[1] is not data[1]:
        return None
    return ledger if ledger.meta.is_set_to(meta) else None


def _joined(notes: list[Note]) -> Note:
    """One note for all, so that half types add up in fp32, and a row is rounded once."""
    if len(notes) == 1:
        return notes[0]
    firsts = np.cumsum([0, *(len(note.indices) for note in notes[:-1])])
    weights = None
    if any(note.weights is not None for note in notes):
        one = to_array(torch.ones(1, dtype=torch_type(notes[0].grad.dtype)))
        weights = np.concatenate(
            [one.repeat(len(n.indices)) if n.weights is None else n.weights for n in notes]
        )
    return Note(
        np.concatenate([n.indices[:, None] if n.indices.ndim == 1 else n.indices for n in notes]),
        weights,
        np.concatenate([n.offsets.astype(INT64) + i for n, i in zip(notes, firsts, strict=True)]),
        notes[0].is_mean,
        np.concatenate([note.grad for note in notes]),
        notes[0].padding,
    )


def _gradients_of(data: Data, meta: Tensor, note: Note) -> tuple[Tensor, Tensor]:
    arguments = data[0].detach(), data[1].detach(), meta, *note.lookup, True
    found = _operators.lookup_backward.call(note.grad, [True, False, False], *arguments)
    return found[0], found[1]
