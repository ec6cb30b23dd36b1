"""What `SparseLinear.weight` gives: a Matrix to Xishu, and a tensor to everyone else."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from xishu import Matrix
from xishu._torch.internals import may_alias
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
        weight = values.as_subclass(Weight)
        weight._parts, weight._transposed = (offsets, columns, values, in_features), transposed
        return weight

    @property
    def _matrix(self) -> Matrix:
        matrix = _pattern.weight_of(*self._parts).with_values(self._parts[2])
        return matrix.T if self._transposed else matrix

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
        return self._matrix[index] if is_element else Tensor.__getitem__(self, index)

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
        if name == "__get__":
            name = function.__self__.__name__  # type: ignore[attr-defined]
        if name == "grad":
            offsets, columns, values, in_features = args[0]._parts
            parts = offsets, columns, values.grad, in_features, args[0]._transposed
            return None if values.grad is None else Weight.over(*parts)
        if name in _OF_VALUES:
            return function(args[0]._parts[2], *args[1:], **kwargs)

        weights = [x for x in args if isinstance(x, Weight)]
        is_sparse = name in _PRODUCTS and len(weights) == 1 and not kwargs
        is_sparse = is_sparse and (name != "linear" or weights[0] is args[1])
        if is_sparse and _pattern.is_readable(weights[0]._parts[1]):
            return function(*[x._matrix if x is weights[0] else x for x in args])
        return _DenseView.__torch_function__(function, types, args, kwargs)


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
