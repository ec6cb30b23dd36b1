"""The public calls. They import PyTorch Geometric only when they run."""

import logging
import warnings
from collections import defaultdict
from typing import TypeVar

from torch import nn

from xishu._reports import lines_by_outcome
from xishu.pyg._cache import GraphCache

ModuleT = TypeVar("ModuleT", bound=nn.Module)

_ACCELERATED = "accelerated"
_logger = logging.getLogger("xishu.pyg")


def accelerate(model: ModuleT) -> ModuleT:
    """Makes the model's graph layers run on Xishu, in place. Returns the model.

    It covers GCNConv, SAGEConv, GINConv, GraphConv, SGConv, APPNP, LGConv, GATConv and
    TransformerConv. They keep their parameters, their `state_dict` and their arguments. Any other
    layer, and any option or call that is not covered, runs as before.

    The `report` is logged to "xishu.pyg" at level INFO. If no layer is covered, it is a warning.
    """
    from xishu.pyg._base import Accelerated

    graphs = GraphCache()
    for layer in _graph_layers(model).values():
        Accelerated.adopt(layer, graphs)
    if _ACCELERATED in _outcomes(model):
        _logger.info(report(model))
    else:
        warnings.warn(report(model), stacklevel=2)
    return model


def report(model: nn.Module) -> str:
    """Says which graph layers run on Xishu, and which are left to PyTorch Geometric and why.

    Some reasons lie in a call's arguments. For those it describes each layer's latest call.
    """
    outcomes = _outcomes(model)
    count, total = len(outcomes.get(_ACCELERATED, ())), sum(map(len, outcomes.values()))
    heading = f"Xishu runs {count} of {total} graph layers"
    return "\n".join([heading, *lines_by_outcome(outcomes, first=_ACCELERATED)])


def _graph_layers(model: nn.Module) -> dict[str, nn.Module]:
    from torch_geometric.nn import MessagePassing

    from xishu.pyg import _layers  # noqa: F401 (It registers the subclasses.)

    if not isinstance(model, nn.Module):
        raise TypeError(f"model must be an nn.Module, not {type(model).__name__}")
    return {name: x for name, x in model.named_modules() if isinstance(x, MessagePassing)}


def _outcomes(model: nn.Module) -> dict[str, list[str]]:
    from xishu.pyg._base import reason_to_leave

    outcomes = defaultdict(list)
    for name, layer in _graph_layers(model).items():
        reason = reason_to_leave(layer)
        outcomes[f"left, {reason}" if reason else _ACCELERATED].append(name or "the model itself")
    return outcomes
