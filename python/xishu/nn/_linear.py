"""A linear layer with a sparse weight."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.spectral_norm import SpectralNorm
from torch.nn.utils.weight_norm import WeightNorm

from xishu import Matrix, _core
from xishu._operands import is_sparse
from xishu._torch import internals, tensors
from xishu._torch.modules import PatternBuffer, PatternedModule
from xishu.nn import _pattern
from xishu.nn._weight import Weight

# An unpickled layer enters its model unseen by PyTorch's hooks on registration.
unpickling_hooks: list[Callable[[nn.Module], None]] = []


class SparseLinear(PatternedModule):
    """nn.Linear with a sparse weight of shape [`out_features`, `in_features`].

    The parameters are `values`, one for each entry, and `bias`. The pattern is fixed, and is in the
    buffers `offsets` and `columns`. A `frozen` layer is for serving: its values are a buffer too,
    and nothing in it trains. The zeros of a dense weight are left out, unless it has nothing else
    and is to train.

    >>> dense = torch.nn.Linear(4, 2)
    >>> _ = torch.nn.init.eye_(dense.weight)
    >>> layer = xishu.nn.SparseLinear.from_dense(dense)
    >>> layer
    SparseLinear(in_features=4, out_features=2, nnz=2, bias=True)
    >>> x = torch.randn(3, 4)
    >>> torch.allclose(layer(x), dense(x))
    True
    """

    __module__ = "xishu.nn"  # Pickles name the class by this.

    offsets: Tensor
    columns: Tensor
    values: Tensor
    bias: Tensor | None
    _PATTERN, _VALUES = ("offsets", "columns"), ("values",)

    @torch.inference_mode(False)  # Whose tensors could never be saved for a backward pass.
    def __init__(self, weight: Any, bias: Any = None, *, frozen: bool = False) -> None:
        super().__init__()
        with torch.no_grad():
            matrix = Matrix(weight).to("csr")
            if not (matrix.nnz or frozen or is_sparse(weight)):  # It has yet to train.
                zeros = tensors.as_tensor(matrix.values, "weight").new_zeros(matrix.shape)
                matrix = Matrix(zeros == 0).with_values(zeros.flatten())
            values = tensors.as_tensor(matrix.values, "weight").clone()
        self.out_features, self.in_features = matrix.shape
        if values.ndim != 1:
            raise ValueError("weight has heads, but a layer takes one value for each entry")
        bias = None if bias is None else tensors.as_tensor(bias, "bias")
        for name, x in ("weight", values), ("bias", bias):
            if x is not None and not frozen and tensors.is_integer(x.dtype):
                raise TypeError(f"{name} is {x.dtype}, which cannot train; convert it, or freeze")
        if bias is not None and bias.shape != (self.out_features,):
            raise ValueError(f"bias has shape {tuple(bias.shape)}, not ({self.out_features},)")
        if frozen:
            self.register_buffer("values", values)
        else:
            self.values = nn.Parameter(values)
        self._buffers.update(self._pattern_buffers(matrix, values.dtype))
        self.register_parameter("bias", None)
        if bias is not None:
            self.bias = nn.Parameter(bias.detach().clone(), requires_grad=not frozen)
        self._protect_tensors()
        self._seal()

    @classmethod
    def _empty(cls, shape: Any, dtype: torch.dtype, bias: Any, frozen: bool) -> "SparseLinear":
        offsets = torch.zeros(shape[0] + 1, dtype=torch.int32, device="cpu")
        weight = Matrix.from_csr(offsets, offsets[:0], offsets[:0].to(dtype), shape)
        return cls(weight, bias, frozen=frozen)

    @classmethod
    @torch.inference_mode(False)
    def from_dense(cls, linear: nn.Linear, *, frozen: bool = False) -> "SparseLinear":
        """A copy of `linear` without its pruned weights, which are those that are zero.

        A layer of nothing but zeros has yet to train, so unless `frozen` it keeps every weight, or
        those that the mask of torch.nn.utils.prune keeps.
        """
        if not isinstance(linear, nn.Linear):
            raise TypeError(f"linear must be an nn.Linear, not {type(linear).__name__}")
        weight = tensors.require_cpu(_current(linear, "weight"), "the weight")
        places, bias = kept_places(linear, frozen), _current(linear, "bias")
        values = _core.as_tensor(_core.view(weight).compress(places.numpy().ravel()))
        rows, cols = weight.shape
        if frozen and _pattern.prefers_bitmap(rows, cols, len(values), values.dtype):
            layer = cls._empty(weight.shape, values.dtype, bias, frozen)  # CSR would be a detour.
            layer._buffers.update(_pattern.bitmap_buffers(places.numpy()), values=values)
            layer._protect_tensors()
        else:
            layer = cls(Matrix(places).with_values(values), bias, frozen=frozen)
        for name, parameter in layer.named_parameters():
            source = "weight" if name == "values" else name
            trained = getattr(linear, f"{source}_orig", getattr(linear, source)).requires_grad
            parameter.requires_grad_(trained and not frozen)
        return layer.train(linear.training)

    @property
    def frozen(self) -> bool:
        """Whether the layer is for serving."""
        return "values" in self._buffers

    @property
    def weight(self) -> Any:
        """A Matrix over `values`, which also serves as a read-only dense tensor."""
        parts = self.offsets, self.columns, self.values, self.in_features
        if torch.compiler.is_compiling() or internals.is_transformed(self.values):
            return _pattern.to_dense(*parts)
        return (_pattern.to_dense if _pattern.has_tangent(self.values) else Weight.over)(*parts)

    @weight.setter
    def weight(self, given: Any) -> None:
        """Ties this layer's weight to that of another SparseLinear."""
        # functional_call sets every key of a state_dict, and afterwards puts back what it found.
        if isinstance(given, Tensor) and given.shape == (2,) and given.dtype == torch.int64:
            self._is_lent = True
        elif not vars(self).pop("_is_lent", False):
            if not isinstance(given, Weight) or given._transposed:
                raise TypeError("weight can only be tied to a SparseLinear's; change `values`")
            if given.shape != self.weight.shape:
                raise ValueError(f"weight has shape {given.shape}, not {self.weight.shape}")
            offsets, columns, self.values, _ = given._parts
            self.offsets, self.columns = offsets, columns

    def forward(self, input: Tensor) -> Tensor:
        """input @ weight.T + bias."""
        self._check_values()
        return _pattern.linear(
            self.offsets, self.columns, self.values, input, self.bias, self.in_features
        )

    def extra_repr(self) -> str:
        shape = f"in_features={self.in_features}, out_features={self.out_features}"
        frozen = ", frozen=True" if self.frozen else ""
        return f"{shape}, nnz={len(self.values)}, bias={self.bias is not None}{frozen}"

    def _prefers_bitmap(self, nnz: int, dtype: Any) -> bool:
        shape = self.out_features, self.in_features
        return self.frozen and _pattern.prefers_bitmap(*shape, nnz, dtype)

    def _buffers_from_state(
        self, offsets: Tensor, columns: Tensor, values: Tensor, dtype: torch.dtype
    ) -> dict[str, Tensor]:
        """A checked copy of a pattern in either form, in the one that suits this layer."""
        shape = self.out_features, self.in_features
        if values.ndim != 1:
            raise ValueError(f"values has shape {tuple(values.shape)}, not one for each entry")
        if _pattern.is_bitmap(columns) and self._prefers_bitmap(len(values), dtype):
            _pattern.check_bitmap(offsets, columns, len(values), shape)
            bits = columns.clone(memory_format=torch.contiguous_format)
            return {"offsets": offsets.to(torch.int32, copy=True), "columns": bits}
        return self._pattern_buffers(
            _pattern.checked_matrix(offsets, columns, values, shape), dtype
        )

    def _pattern_buffers(self, matrix: Matrix, dtype: Any) -> dict[str, Tensor]:
        """Of a CSR matrix, for values of this type."""
        (rows, columns), (height, width) = matrix.coords, matrix.shape
        if self._prefers_bitmap(matrix.nnz, dtype):
            grid = np.zeros((height, width), bool)
            places = rows.astype(np.int64, copy=False) * width + columns
            if (places[1:] > places[:-1]).all():  # Bits cannot say another order, or a duplicate.
                grid.ravel()[places] = True
                return _pattern.bitmap_buffers(grid)
        offsets = torch.from_numpy(np.searchsorted(rows, np.arange(height + 1)))
        narrow = torch.from_numpy(columns).to(_pattern.column_type(width))
        return {
            "offsets": offsets.int() if matrix.nnz < 2**31 else offsets,
            "columns": (narrow.view(torch.uint8) if matrix.nnz else narrow.byte()),
        }

    def _seal(self) -> None:
        """Only for memory whose address nobody has: it is new, or was sealed a moment ago."""
        if self.frozen and not _pattern.is_bitmap(self.columns):
            _pattern.seal(self.offsets, self.columns, self.values)

    def _is_sealed(self) -> bool:
        return self.frozen and bool(_pattern.seal_of(self.offsets, self.columns, self.values))

    def _apply(self, fn: Any, recurse: bool = True) -> Any:
        was_sealed = self._is_sealed()
        super()._apply(fn, recurse)
        if was_sealed:
            self._seal()
        return self

    @torch.inference_mode(False)
    def __setstate__(self, state: dict[str, Any]) -> None:
        nn.Module.__setstate__(self, state)
        if "_matrix" in state:  # Version 1 held the pattern so.
            matrix, values = vars(self).pop("_matrix"), getattr(self, "values", None)
            self._buffers.update(self._pattern_buffers(matrix, getattr(values, "dtype", None)))
        self._buffers.update({name: _ordinary(x) for name, x in self.named_buffers(recurse=False)})
        self._protect_tensors()
        self._seal()
        for hook in unpickling_hooks:
            hook(self)

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        super()._save_to_state_dict(destination, prefix, keep_vars)
        if not keep_vars:
            if not _pattern.is_bitmap(self.columns):
                columns = _pattern.unpack(self.columns, self.in_features)
                destination[prefix + "columns"] = columns.as_subclass(PatternBuffer)
            # Under this key, the shape makes a dense layer refuse the state. Lenient loaders, such
            # as from_pretrained, would otherwise go on with a random weight.
            shape = self.out_features, self.in_features
            destination[prefix + "weight"] = torch.tensor(shape, device="cpu")

    def _load_from_state_dict(self, state_dict: Any, *rest: Any) -> None:
        """Takes any pattern of this shape. It is checked after the hooks, which may rename keys."""
        prefix, local_metadata, *_, error_msgs = rest
        hooks = self._load_state_dict_pre_hooks
        for hook in hooks.values():
            hook(state_dict, *rest)
        state, assign = dict(state_dict), local_metadata.get("assign_to_params_buffers", False)
        stays_sealed = self._is_sealed() and not assign
        try:
            self._prepare(state, prefix, assign)
        except (ValueError, TypeError, IndexError) as error:
            error_msgs.append(f"While loading the sparse weight {prefix}values: {error}")
            return
        self._load_state_dict_pre_hooks = type(hooks)()
        try:
            super()._load_from_state_dict(state, *rest)
        finally:
            self._load_state_dict_pre_hooks = hooks
            self._protect_tensors()
        if stays_sealed:
            self._seal()

    @torch.inference_mode(False)
    def _prepare(self, state: dict[str, Any], prefix: str, assign: bool) -> None:
        """Checks the state, and makes it and this layer's tensors fit each other."""
        shape = self.out_features, self.in_features
        noted = torch.as_tensor(state.pop(prefix + "weight", shape), device="cpu")
        if noted.shape != (2,) or tuple(noted.tolist()) != shape:
            raise ValueError(f"it is dense, or not of shape {shape}")
        if "values" not in self._parameters | self._buffers:  # A hook makes them, as in pruning.
            if prefix + "columns" in state:
                state[prefix + "columns"] = state[prefix + "columns"].view(torch.uint8)
            return
        keys = [prefix + name for name in (*self._PATTERN, "values")]
        missing = [key for key in keys if key not in state]
        if missing == keys:
            return
        if missing:  # Values mean nothing without their pattern.
            raise ValueError(f"Missing key(s): {', '.join(missing)}")
        offsets, columns, values = (state[key] for key in keys)
        dtype = (values if assign else self.values).dtype
        pattern = self._buffers_from_state(
            offsets.cpu(), columns.cpu(), values.detach().cpu(), dtype
        )
        for name, new in pattern.items():
            state[prefix + name], old = new, getattr(self, name)
            if old.is_meta or not torch.equal(old, new):
                self.values.grad = None  # It belongs to other entries.
            if (old.shape, old.dtype) != (new.shape, new.dtype):
                self._buffers[name] = new.to(old.device)
        if self.frozen and assign:
            state[keys[2]] = _ordinary(values.detach())
        if self.values.shape != values.shape:
            self._replace_values("values", self.values.new_empty(values.shape))


def kept_places(linear: nn.Linear, frozen: bool) -> Tensor:
    """Where `from_dense` puts entries."""
    places: Tensor = _current(linear, "weight") != 0
    if frozen or places.any():
        return places
    return getattr(linear, "weight_mask", ~places) != 0


def _current(linear: nn.Module, name: str) -> Any:
    """Pruning and the norms bring the attribute itself up to date only in a forward pass."""
    for hook in linear._forward_pre_hooks.values():
        if isinstance(hook, WeightNorm) and hook.name == name:
            return hook.compute_weight(linear).detach()
        if isinstance(hook, SpectralNorm) and hook.name == name:
            return hook.compute_weight(linear, do_power_iteration=False).detach()
    if hasattr(linear, f"{name}_mask"):
        return (getattr(linear, f"{name}_orig") * getattr(linear, f"{name}_mask")).detach()
    value = getattr(linear, name)
    return None if value is None else value.detach()


def _ordinary(tensor: Tensor) -> Tensor:
    return tensor.clone() if tensor.is_inference() else tensor
