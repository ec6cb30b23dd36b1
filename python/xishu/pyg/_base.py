"""What accelerated layers share: reading their arguments, and when to leave a call to PyG."""

import functools
import inspect
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch_geometric import nn as pyg

from xishu._operators import Reduction
from xishu._torch.internals import calls_may_be_recorded
from xishu._torch.tensors import needs_gradient
from xishu.pyg._cache import GraphCache
from xishu.pyg._graph import BACKWARDS, Graph, NotCovered, Recipe, read_graph, require_floats
from xishu.pyg._steps import Aggregate, is_bare

_REDUCTIONS: dict[type, Reduction] = {
    pyg.SumAggregation: "sum",
    pyg.MeanAggregation: "mean",
    pyg.MaxAggregation: "max",
    pyg.MinAggregation: "min",
}
_STEPS = "propagate", "message", "aggregate", "message_and_aggregate", "edge_update"
_HOOKS = [f"_{step}_forward{when}_hooks" for step in _STEPS for when in ("", "_pre")]
_METHODS = frozenset([*_STEPS[1:], "update", "edge_updater"])

_SUBCLASSES: dict[type, type["Accelerated"]] = {}


class Accelerated(pyg.MessagePassing):  # type: ignore[misc]
    """Runs `_forward`, and the original class's `forward` wherever that does not serve.

    `_forward` takes the same arguments. It may raise NotCovered until it has called a submodule or
    drawn a random number.
    """

    _original: ClassVar[Any]
    _knows_options: ClassVar[bool]
    _latest_reason: str | None = None

    def __init_subclass__(cls, options: str | None = None) -> None:
        """`options` are the constructor's. Another release may have one that changes the result."""
        if options is None:
            return
        original = cls._original = cls.__bases__[-1]
        parameters = inspect.signature(original).parameters
        cls._knows_options = parameters.keys() == {*options.split(), "kwargs"}
        _SUBCLASSES[original] = cls

        @functools.wraps(original.forward)  # type: ignore[attr-defined]
        def forward(self: Accelerated, *args: Any, **kwargs: Any) -> Any:
            return self._run(*args, **kwargs)

        cls.forward = forward

    @staticmethod
    def adopt(layer: Any, graphs: GraphCache) -> None:
        subclass = _SUBCLASSES.get(type(layer))
        if subclass is not None and subclass._knows_options:
            layer.__class__ = subclass
        if isinstance(layer, Accelerated):
            layer._graphs = graphs

    @functools.cached_property
    def _graphs(self) -> GraphCache:
        """For a layer that was made as `type(other)(...)`."""
        return GraphCache()

    def _run(self, *args: Any, **kwargs: Any) -> Any:
        reason: str | None = "under a compiler, a trace or a transform"
        if not torch.compiler.is_compiling() and not calls_may_be_recorded():
            self._latest_reason = None
            if self._obstacle():
                return self._original.forward(self, *args, **kwargs)
            try:
                return self._forward(*args, **kwargs)
            except NotCovered as error:
                reason = str(error)
        self._latest_reason = reason
        return self._original.forward(self, *args, **kwargs)

    def _obstacle(self) -> str | None:
        """What in the layer, as it is now, needs PyTorch Geometric's own steps."""
        state, aggregation = vars(self), self.aggr_module
        if type(aggregation) not in _REDUCTIONS:
            return f"aggregates with {type(aggregation).__name__}"
        if self._explain:
            return "is being explained"
        if self._decomposed_layers != 1:
            return "has decomposed_layers"
        if any(map(state.get, _HOOKS)) or not is_bare(aggregation):
            return "has hooks on its messages"
        # Ending an explanation leaves the class's own `propagate` on the layer.
        is_own = "propagate" not in state or self.propagate == type(self).propagate.__get__(self)
        return None if is_own and _METHODS.isdisjoint(state) else "has a method replaced"

    def _set_jittable_templates(self, raise_on_error: bool = False) -> None:
        """For the original class: a subclass's would make explanations ignore their masks."""
        self._as_original()._set_jittable_templates(raise_on_error)

    def __prepare_scriptable__(self) -> Any:
        return self._as_original()

    def _as_original(self) -> Any:
        twin = object.__new__(self._original)
        vars(twin).update(vars(self))
        return twin

    # ---- Graphs ----

    def _read(
        self, x: Any, edges: Any, weights: Any = None, size: Any = None, sparse_x: bool = False
    ) -> tuple[Tensor, Tensor | None, Graph]:
        """The features of the sources and of the targets, and the graph between them."""
        is_pair = isinstance(x, tuple | list) and len(x) == 2
        sources, targets = x if is_pair else (x, x)
        for side in (sources, targets) if is_pair and targets is not None else (sources,):
            require_floats(side, "x", sparse=sparse_x)
            if side.ndim < 2 or self.node_dim not in (-2, side.ndim - 2):
                raise NotCovered("the nodes are not x's last dimension but one")
            if side.shape[:-2] != sources.shape[:-2]:
                raise NotCovered("x is a pair of different batches")
        if is_pair and self.flow == BACKWARDS:
            raise NotCovered("bipartite input with a reversed flow")
        count = None if targets is None else targets.shape[-2]
        return (
            sources,
            targets,
            read_graph(edges, weights, self.flow, sources.shape[-2], count, size),
        )

    def _aggregate_over(self, graph: Graph, recipe: Recipe, x_trains: bool) -> Aggregate:
        reduce = _REDUCTIONS[type(self.aggr_module)]
        if graph.is_adjacency:
            require_floats(graph.weights, "the adjacency")
            if not self.fuse:  # Some layers then ignore the values.
                raise NotCovered("an adjacency, with an aggregation that is not given by name")
        if reduce in ("max", "min") and (x_trains or needs_gradient(graph.weights)):
            raise NotCovered(f"the gradient of {reduce}, which PyG shares among ties")
        if reduce == "mean":
            reduce, recipe = "sum", recipe._replace(mean=True)
        unweighted = recipe.dtype if recipe.normalize else None
        weight_type = unweighted if graph.weights is None else graph.weights.dtype
        matrix = graph.matrix(recipe, self._graphs)
        return Aggregate(matrix, reduce, weight_type, graph.form.targets - matrix.shape[0])


def reason_to_leave(layer: Any) -> str | None:
    """Why a graph layer does not run on Xishu, or did not in its latest call."""
    if isinstance(layer, Accelerated):
        return (
            "has a method replaced"
            if "forward" in vars(layer)
            else (layer._obstacle() or layer._latest_reason)
        )
    name, subclass = type(layer).__name__, _SUBCLASSES.get(type(layer))
    if subclass is None:
        kind = "a subclass" if isinstance(layer, tuple(_SUBCLASSES)) else "not covered"
        return f"{kind} ({name})"
    return "not given to accelerate" if subclass._knows_options else f"another release's {name}"
