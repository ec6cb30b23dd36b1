"""A Matrix as plain data, which every later release must read. Plans are not part of it."""

from typing import Any

from xishu import _kinds, _sparse
from xishu._arrays import as_indices
from xishu._sparse import Layout, Pattern, Sparse, Storage

_VERSION = 1
_INDICES = ("outer", "inner", "masks")


def state_of(a: Sparse) -> dict[str, Any]:
    # Copies, since some picklers hand an array over as it is, or move it to shared memory.
    indices = {name: x.copy() for name, x in zip(_INDICES, a.pattern.indices(), strict=True)}
    return {
        "version": _VERSION,
        **a.pattern.layout._asdict(),
        **indices,
        "values": _kinds.copy_of(a.values) if a.own else a.values,
        "own": a.own,
    }


def restore(state: dict[str, Any]) -> Sparse:
    if state["version"] > _VERSION:
        raise ValueError("this Matrix was pickled by a later release of Xishu")
    storage = Storage(*(as_indices(state[name], name) for name in _INDICES))
    pattern = Pattern(storage, Layout(*(state[field] for field in Layout._fields)))
    values = _kinds.as_values(state["values"], "values")
    if state["own"]:
        return _kinds.snapshot(Sparse(pattern, values))
    return _sparse.with_values(_sparse.copy(pattern, None).pattern, values)
