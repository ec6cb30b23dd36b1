"""What `SparseLinear.weight` gives: a Matrix to Xishu, and a tensor to everyone else."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from xishu import Matrix
from xishu._torch.internals import may_alias, shell_of
from xishu._torch.tensors import needs_gradient
from xishu.nn import _pattern

_PRODUCTS = {"linear", "matmul", "mm", "__matmul__"}
# What the values can answer, without a dense copy.
_OF_VALUES = {"device", "is_cpu", "is_cuda", "is_meta", "is_nested", "is_sparse", "layout"}
_OF_VALUES |= {"requires_grad", "is_floating_point", "is_complex", "new_zeros", "new_empty"}
_WRITES = {"__set__", "__setitem__", "register_hook", "register_post_accumulate_grad_hook"}
_WRITES |= {f"__i{name}__" for name in ("add", "sub", "mul", "div", "truediv", "pow")}


class Weight(Matrix, Tensor):  # type: ignore[misc, override]
    """Products stay sparse. Any other function of PyTorch gets a dense copy that passes gradients
    on, and so a write, which would be lost with that copy, is refused."""

    _parts: tuple[Tensor, Tensor, Tensor, int]  # Offsets, columns, values and in_features.
    _transposed: bool

    @staticmethod
    def over(
        offsets: Tensor, columns: Tensor, values: Tensor, in_features: int, transposed: bool = False
    ) -> "Weight":
        make = _Linked.apply if needs_gradient(values) else _unlinked
        weight: Weight = make(offsets, columns, values, in_features, transposed)
        return weight

    @property
    def _matrix(self) -> Matrix:
        matrix = _pattern.weight_of(*self._parts).with_values(self._parts[2])
        return matrix.T if self._transposed else matrix

    def _over(self, values: Tensor | None) -> "Weight | None":
        offsets, columns, _, in_features = self._parts
        if values is None:
            return None
        return Weight.over(offsets, columns, values, in_features, self._transposed)

    def _dense(self) -> Tensor:
        dense = _pattern.to_dense(*self._parts)
        return dense.t() if self._transposed else dense

    def __getattr__(self, name: str) -> Any:
        """Matrix's methods find their state here."""
        if name in Matrix.__annotations__:
            return getattr(self._matrix, name)
        raise AttributeError(f"a SparseLinear's weight has no attribute {name!r}")

    @property
    def shape(self) -> Any:  # type: ignore[override]
        sides = self._parts[0].shape[0] - 1, self._parts[3]
        return torch.Size(sides[::-1] if self._transposed else sides)

    @property
    def dtype(self) -> Any:  # type: ignore[override]
        return self._parts[2].dtype

    @property
    def T(self) -> "Weight":  # type: ignore[override]
        return Weight.over(*self._parts, not self._transposed)

    def t(self) -> "Weight":
        return self.T

    def size(self, dim: int | None = None) -> Any:
        return self.shape if dim is None else self.shape[dim]

    def to(self, *args: Any, **kwargs: Any) -> Any:
        """Matrix's if given a format, and otherwise Tensor's."""
        first = args[0] if args else kwargs.get("format")
        is_format = isinstance(first, str) and not first.startswith(("cpu", "cuda", "meta"))
        return (Matrix if is_format else Tensor).to(self, *args, **kwargs)

    def __getitem__(self, index: Any) -> Any:
        is_element = isinstance(index, tuple) and [type(i) for i in index] == [int, int]
        if is_element and not needs_gradient(self._parts[2]):
            return self._matrix[index]
        return Tensor.__getitem__(self, index)

    __setitem__ = Tensor.__setitem__  # type: ignore[assignment]

    def __matmul__(self, other: Any) -> Any:
        return torch.matmul(self, other) if isinstance(other, Tensor) else self._matrix @ other

    def __reduce_ex__(self, protocol: Any) -> Any:
        return object.__new__, (Matrix,), self._matrix.__getstate__()

    def __deepcopy__(self, memo: Any) -> Any:
        with torch.no_grad():
            return Matrix(self)

    @classmethod
    def __torch_function__(
        cls, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        name, kwargs = getattr(function, "__name__", ""), kwargs or {}
        if function in (torch.autograd.grad, torch.autograd.backward, Tensor.backward):
            return _differentiate(function, args, kwargs)
        if name == "__get__":
            name = function.__self__.__name__  # type: ignore[attr-defined]
        if name == "grad":
            return args[0]._over(args[0]._parts[2].grad)
        if name in _OF_VALUES:
            return function(args[0]._parts[2], *args[1:], **kwargs)

        weights = [x for x in args if isinstance(x, Weight)]
        is_sparse = name in _PRODUCTS and len(weights) == 1 and not kwargs
        is_sparse = is_sparse and (name != "linear" or weights[0] is args[1])
        if is_sparse and _pattern.is_readable(weights[0]._parts[1]):
            return function(*[x._matrix if x is weights[0] else x for x in args])
        return _DenseView.__torch_function__(function, types, args, kwargs)

    @classmethod
    def __torch_dispatch__(  # type: ignore[override]
        cls, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        """For what goes around __torch_function__, as torch.tensor does."""
        if function is torch.ops.prim.device.default:
            return args[0]._parts[2].device
        _refuse_writes(function.overloadpacket.__name__, args, kwargs or {})
        with torch.no_grad():
            args, kwargs = _mapped(Weight, Weight._dense, (args, kwargs or {}))
        return function(*args, **kwargs)


def _unlinked(
    offsets: Tensor, columns: Tensor, values: Tensor, in_features: int, transposed: bool
) -> Weight:
    sides = offsets.shape[0] - 1, in_features
    weight: Weight = shell_of(Weight, sides[::-1] if transposed else sides, values.dtype)
    weight._parts, weight._transposed = (offsets, columns, values, in_features), transposed
    return weight


class _Linked(torch.autograd.Function):
    """Passes on a gradient that comes to the weight itself, as from a custom Function."""

    @staticmethod
    def forward(ctx: Any, *parts: Any) -> Weight:
        ctx.parts = parts
        return _unlinked(*parts)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        *parts, transposed = ctx.parts
        places = _pattern.places_of(*parts)
        return None, None, grad[places[::-1] if transposed else places], None, None


def _differentiate(function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
    """Each `layer.weight` is a new tensor, so its gradient is that of the values."""
    outputs, *inputs = args
    wanted = inputs[0] if inputs else ()
    inputs = _mapped(Weight, lambda weight: weight._parts[2], inputs)
    if "inputs" in kwargs:
        kwargs = kwargs | {"inputs": _mapped(Weight, lambda w: w._parts[2], kwargs["inputs"])}
    outputs, kwargs = _mapped(Weight, Weight._dense, (outputs, kwargs))
    found = function(outputs, *inputs, **kwargs)
    if found is None:
        return None
    pairs = zip(wanted, found, strict=True)
    return tuple(x._over(grad) if isinstance(x, Weight) else grad for x, grad in pairs)


class _DenseView(Tensor):
    """A view of a weight's dense copy, such as `weight[0]`. It is as read-only as the weight."""

    @classmethod
    def __torch_function__(
        cls, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        _refuse_writes(getattr(function, "__name__", ""), args, kwargs or {})
        copies = []

        def plain(x: Tensor) -> Tensor:
            copies.append(x._dense() if isinstance(x, Weight) else x.as_subclass(Tensor))
            return copies[-1]

        def guarded(x: Tensor) -> Tensor:
            return x.as_subclass(_DenseView) if any(may_alias(x, c) for c in copies) else x

        args, kwargs = _mapped((Weight, _DenseView), plain, (args, kwargs or {}))
        result = function(*args, **kwargs)
        if isinstance(result, np.ndarray):
            result.flags.writeable = False
        return _mapped(Tensor, guarded, result)


def _mapped(kinds: Any, change: Callable[[Any], Any], x: Any) -> Any:
    if type(x) is dict:
        return {key: _mapped(kinds, change, item) for key, item in x.items()}
    if type(x) in (list, tuple):
        return type(x)(_mapped(kinds, change, item) for item in x)
    return change(x) if isinstance(x, kinds) else x


def _refuse_writes(name: str, args: Any, kwargs: dict[str, Any]) -> None:
    written = [kwargs.get("out")]
    if name in _WRITES or (name.endswith("_") and not name.endswith("__")):
        written.append(args[0] if args else kwargs.get("tensor"))

    def refuse(_: Tensor) -> None:
        # No TypeError, which `+=` would take as a cue to try `+`.
        raise RuntimeError(f"a SparseLinear's weight is read-only ({name}); change its `values`")

    _mapped((Weight, _DenseView), refuse, written)
