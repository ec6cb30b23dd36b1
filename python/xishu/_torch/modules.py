"""Modules whose values mean nothing without their pattern, inside PyTorch's wrappers.

Those take any two tensors of one shape to correspond, and so would mix the values of two patterns.
"""

import functools
import hashlib
import weakref
from collections.abc import Callable
from typing import Any, ClassVar

import torch
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel
from torch.optim.swa_utils import AveragedModel

from xishu._torch.tensors import PassesForTensor

_MIXED = "layers with different patterns, or tables with different rows, cannot be averaged"


class PatternBuffer(Tensor, metaclass=PassesForTensor):
    """Integers that survive averaging. AveragedModel and its like compute `d * a + (1 - d) * a` in
    float32 and copy it back, which would truncate many an index to its neighbour."""

    __torch_function__: Any = nn.Parameter.__torch_function__  # Results are plain tensors.

    def copy_(self, other: Tensor, non_blocking: bool = False) -> Tensor:
        if not other.is_floating_point():
            return super().copy_(other, non_blocking)
        if other.shape != self.shape or not torch.allclose(other.double(), self.double(), 4e-7, 0):
            raise ValueError(_MIXED)
        return self

    def detach(self) -> Tensor:
        return super().detach().as_subclass(PatternBuffer)

    data = property(detach, Tensor.data.__set__)  # type: ignore[attr-defined]

    def plain(self) -> Tensor:
        """With its own version, so that a broadcast of buffers spoils no pending backward pass."""
        return super().data

    def __deepcopy__(self, memo: dict[int, Any]) -> Tensor:
        return self.clone().as_subclass(PatternBuffer)

    def __reduce_ex__(self, protocol: Any) -> Any:
        """A plain tensor, which loads without Xishu."""
        return self.plain().__reduce_ex__(protocol)


class PatternedModule(nn.Module):
    """Its buffers `_PATTERN` say where the elements of its tensors `_VALUES` belong."""

    _PATTERN: ClassVar[tuple[str, ...]]
    _VALUES: ClassVar[tuple[str, ...]]
    _own_address = 0
    _resizes = 0
    _owners: ClassVar[Any] = weakref.WeakValueDictionary()  # By the address of their parameters.

    def register_parameter(self, name: str, param: nn.Parameter | None) -> None:
        super().register_parameter(name, param)
        self._claim_values()

    @torch.inference_mode(False)  # Whose tensors could never be saved for a backward pass.
    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Any:
        before = self._pattern()
        super()._apply(fn, recurse)  # type: ignore[no-untyped-call]
        for name, old, new in zip(self._PATTERN, before, self._pattern(), strict=True):
            if new.dtype != old.dtype:  # Module.type converts integers too.
                self._buffers[name] = old.to(new.device)
        self._protect_tensors()
        return self

    @torch.inference_mode(False)
    def _protect_tensors(self) -> None:
        """Adds what no copy, pickle or `state_dict` of the tensors carries."""
        for name, x in zip(self._PATTERN, self._pattern(), strict=True):
            self._buffers[name] = x if type(x) is PatternBuffer else x.as_subclass(PatternBuffer)
        self._claim_values()

    def _prepare_for_ranks(self) -> None:
        """DistributedDataParallel is about to wrap it."""

    def _replace_values(self, name: str, values: Tensor) -> None:
        """By values of any shape, in the same Parameter, since optimisers may hold it."""
        old = getattr(self, name)
        if name in self._buffers:
            self._buffers[name] = values
        elif old.is_meta:
            setattr(self, name, nn.Parameter(values, old.requires_grad))
        else:
            if old.shape != values.shape:
                # Only a change of type makes autograd forget the shape that a live graph recorded.
                other = torch.float32 if values.is_complex() else torch.complex64
                old.grad, old.data = None, torch.empty(0, dtype=other)
                self._resizes += 1
            old.data = values

    def _check_values(self) -> None:
        """Refuses parameters that `functional_call` took from a module of another pattern."""
        if torch.compiler.is_compiling() or (address := self._address()) == self._own_address:
            return
        owner = self._owners.get(address) if address else None
        if owner is not None and owner._address() == address and not self._is_like(owner):
            raise ValueError(
                f"these parameters belong to a {type(owner).__name__} with another pattern; "
                f"pass its {' and '.join(self._PATTERN)} with them"
            )

    def _claim_values(self) -> None:
        self._own_address = self._address()
        self._owners[self._own_address] = self

    def _address(self) -> int:
        """0 if there is none: in a frozen or an empty module, or in a trace."""
        for x in map(self._parameters.get, self._VALUES):
            if x is None or not (type(x) is Tensor or nn.Parameter in type(x).__mro__):
                continue
            if address := torch.func.debug_unwrap(x).data_ptr():
                return int(address)
        return 0

    def _pattern(self) -> list[Any]:
        return [self._buffers[name] for name in self._PATTERN]

    def _is_like(self, other: "PatternedModule") -> bool:
        pairs = zip(self._pattern(), other._pattern(), strict=False)
        return all(x is y or torch.equal(_bytes(x), _bytes(y)) for x, y in pairs)


def _bytes(x: Tensor) -> Tensor:
    """A `state_dict` may show the same buffer as wider integers."""
    return x.contiguous().view(torch.uint8) if x.numel() else x.byte()


def _patterned(model: nn.Module, frozen_too: bool = False) -> dict[str, PatternedModule]:
    return {
        name: module
        for name, module in model.named_modules()
        if isinstance(module, PatternedModule)
        and (frozen_too or module._VALUES[0] not in module._buffers)
    }


def _update_average(wrapper: AveragedModel, model: nn.Module, *args: Any, **kwargs: Any) -> Any:
    """The first update copies; the later ones need the same patterns."""
    sides = (_patterned(m, wrapper.use_buffers).values() for m in (wrapper.module, model))
    if wrapper.n_averaged > 0 and not all(map(PatternedModule._is_like, *sides)):
        raise ValueError(_MIXED)
    return type(wrapper).update_parameters(wrapper, model, *args, **kwargs)


def _share_patterns(modules: list[PatternedModule], group: Any) -> None:
    """Every rank is about to get rank 0's values, even if it has asked for none of its buffers."""
    mine = [
        [hashlib.sha256(x.cpu().contiguous().numpy()).digest() for x in m._pattern()]
        for m in modules
    ]
    everyones: list[Any] = [None] * distributed.get_world_size(group)
    distributed.all_gather_object(everyones, mine, group)
    for module, own, *digests in zip(modules, mine, *everyones, strict=True):
        if any(digest != own for digest in digests):
            state = [module.state_dict()]
            distributed.broadcast_object_list(state, distributed.get_global_rank(group, 0), group)
            module.load_state_dict(state[0])


def _check_resizes(counts: list[tuple[PatternedModule, int]], *_: Any) -> None:
    """DistributedDataParallel would leave a parameter out of its reduction once it was resized,
    even back to the same shape."""
    if any(module._resizes != count for module, count in counts):
        raise RuntimeError(
            "a layer's entries or a table's rows changed after DistributedDataParallel wrapped it; "
            "make the same change on every rank, and wrap the model again"
        )


def _prepare_wrapper(wrapper: Any, name: str, model: nn.Module) -> None:
    if isinstance(wrapper, AveragedModel) and name == "module" and _patterned(model, True):
        vars(wrapper)["update_parameters"] = functools.partial(_update_average, wrapper)
    elif isinstance(wrapper, DistributedDataParallel) and name == "module":
        shared = [
            module
            for path, module in _patterned(model).items()
            if f"{path}.{module._VALUES[0]}".lstrip(".") not in wrapper.parameters_to_ignore
        ]
        for module in shared:
            module._prepare_for_ranks()
        if shared:
            _share_patterns(shared, wrapper.process_group)
            counts = [(module, module._resizes) for module in shared]
            wrapper.register_forward_pre_hook(functools.partial(_check_resizes, counts))


nn.modules.module.register_module_module_registration_hook(_prepare_wrapper)
