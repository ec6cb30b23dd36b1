"""A Matrix as plain data, which every later release must read. Plans are not part of it."""

from typing import Any

from xishu import _kinds, _operands, _sparse
from xishu._arrays import as_indices
from xishu._sparse import Layout, Pattern, Sparse

_VERSION = 1
_INDICES = ("outer", "inner", "masks")


def state_of(a: Sparse) -> dict[str, Any]:
    # Copies, since some picklers hand an array over as it is, or move it to shared memory.
    pattern = _kinds.numpy_pattern(a.pattern)
    indices = {name: getattr(pattern, name).copy() for name in _INDICES}
    return {
        "version": _VERSION,
        **pattern.layout._asdict(),
        **indices,
        "values": _kinds.copy_of(a.values) if a.own else a.values,
        "own": a.own,
    }


def restore(state: dict[str, Any]) -> Sparse:
    if state["version"] > _VERSION:
        raise ValueError("this Matrix was pickled by a later release of Xishu")
    outer, inner, masks = (as_indices(state[name], name) for name in _INDICES)
    pattern = Pattern(outer, inner, masks, Layout(*(state[field] for field in Layout._fields)))
    values = _operands.as_values(state["values"], "values")
    if state["own"]:
        return _kinds.snapshot(Sparse(pattern, values, own=True))
    return _sparse.with_values(_sparse.copy(pattern, None).pattern, values)
