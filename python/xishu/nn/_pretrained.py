"""Sparse layers in Transformers' checkpoints. Importing this wraps five of that library's methods.

Its registry of quantizers will not do. Where a checkpoint names a method that nobody registered,
Transformers goes on without it, so a program that lacks Xishu would get random layers. And a
quantizer never sees a checkpoint whose configuration does not name it, as those of 0.1.0 do not.
"""

import contextlib
import functools
import inspect
import json
from collections.abc import Callable, Iterator, Mapping
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import safetensors
import torch
from torch import Tensor, nn
from transformers import CONFIG_NAME, PretrainedConfig, PreTrainedModel, modeling_utils
from transformers.quantizers.auto import AutoHfQuantizer

from xishu.nn import _dense
from xishu.nn._linear import SparseLinear
from xishu.nn._sparsify import swap_layers

# The mark is a `quantization_config` with this key and no `quant_method`. Without this module,
# from_pretrained refuses that, even with `ignore_mismatched_sizes`.
_MARK = "xishu"
_ADVICE = "This model has sparse layers. Run `import xishu.transformers` before loading it."

_SPARSE_KEYS = "offsets", "columns", "values"

# Within save_pretrained: the model's mark, which is empty if it is dense.
_saving: ContextVar[dict[str, Any]] = ContextVar("saving")
# Within from_pretrained: for each dense layer to be swapped, its checkpoint's name and state.
_waiting: ContextVar[dict[nn.Module, tuple[str, dict[str, Tensor]]]] = ContextVar("waiting")


@contextlib.contextmanager
def _setting(variable: ContextVar[Any], value: Any) -> Iterator[Any]:
    token = variable.set(value)
    try:
        yield value
    finally:
        variable.reset(token)


def _wraps(owner: type, name: str) -> Callable[[Callable[..., Any]], None]:
    """Replaces a method by the decorated function, which gets the bound original first, and then
    the instance or the class."""
    original = inspect.getattr_static(owner, name)
    is_of_class = isinstance(original, classmethod | staticmethod)

    def install(wrapper: Callable[..., Any]) -> None:
        @functools.wraps(original.__func__ if is_of_class else original)
        def method(receiver: Any, /, *args: Any, **kwargs: Any) -> Any:
            bound = original.__get__(None, receiver) if is_of_class else original.__get__(receiver)
            return wrapper(bound, receiver, *args, **kwargs)

        setattr(owner, name, classmethod(method) if is_of_class else method)

    return install


def _is_mark(quantization: object) -> bool:
    return isinstance(quantization, dict) and _MARK in quantization


def _parts_of(config: Any) -> Iterator[Any]:
    """Each gets the mark, since one tower of a model loads with its own configuration alone."""
    yield config
    for part in list(vars(config).values()):
        if isinstance(part, PretrainedConfig):
            yield from _parts_of(part)


def _take_mark(config: Any) -> dict[str, Any]:
    mark: dict[str, Any] = {}
    for part in _parts_of(config):
        if _is_mark(vars(part).get("quantization_config")):
            mark = vars(part).pop("quantization_config")
    return mark


def _mark_in(folder: Any) -> dict[str, Any]:
    with contextlib.suppress(OSError, ValueError, TypeError, KeyError):
        found = json.loads(Path(folder, CONFIG_NAME).read_bytes())["quantization_config"]
        return dict(found) if _is_mark(found) else {}
    return {}


@_wraps(PreTrainedModel, "save_pretrained")
def _save(save: Callable[..., Any], model: Any, /, *args: Any, **kwargs: Any) -> Any:
    layers = {name: m for name, m in model.named_modules() if isinstance(m, SparseLinear)}
    frozen = [name for name, layer in layers.items() if layer.frozen]
    if layers and "save_original_format" in inspect.signature(save).parameters:
        # An architecture's older format may split or join weights, which only dense ones allow.
        kwargs["save_original_format"] = False
    with _setting(_saving, {_MARK: _ADVICE, "frozen": frozen} if layers else {}):
        return save(*args, **kwargs)


@_wraps(PretrainedConfig, "save_pretrained")
def _save_config(
    save: Callable[..., Any], config: Any, /, save_directory: Any, *args: Any, **kwargs: Any
) -> Any:
    """The mark describes the folder's weights, so saving a configuration alone keeps it. It is on
    the object only meanwhile, since models share configurations and layers change."""
    _take_mark(config)
    if mark := _saving.get(_mark_in(save_directory)):
        for part in _parts_of(config):
            if getattr(part, "quantization_config", None) is None:
                part.quantization_config = mark
    try:
        return save(save_directory, *args, **kwargs)
    finally:
        _take_mark(config)


@_wraps(AutoHfQuantizer, "supports_quant_method")
def _is_quantized(supports: Callable[..., bool], _: type, /, quantization_config_dict: Any) -> bool:
    return not _is_mark(quantization_config_dict) and supports(quantization_config_dict)


@_wraps(PreTrainedModel, "_load_pretrained_model")
def _load_dense_part(
    load: Callable[..., Any], _: type, /, model: Any, state_dict: Any, *args: Any, **kwargs: Any
) -> Any:
    """Hides the sparse weights from Transformers, and the dense ones that they will replace.

    The model is still on the meta device. Its layers are swapped only after Transformers has
    initialised what the checkpoint lacks, since that writes to the `weight` of any child.
    """
    given = inspect.signature(load).bind(model, state_dict, *args, **kwargs).arguments
    options = vars(given["load_config"]) if "load_config" in given else given  # Version 5, or 4.
    files, weights_only = given.get("checkpoint_files") or [], options.get("weights_only", True)
    keys = set(_keys_in(files, weights_only) if state_dict is None else state_dict)
    layers = _layers_with_sparse_weights(keys, model, options)
    if not layers:
        return load(model, state_dict, *args, **kwargs)
    waiting = _waiting.get(None)
    if waiting is None:  # The caller got hold of from_pretrained before it was wrapped.
        raise RuntimeError(_ADVICE)

    # Mapped twice, so that the pages of the sparse weights go once the layers have copied them.
    sparse, rest = (dict(state_dict or _read(files, weights_only)) for _ in range(2))
    for name, layer in layers.items():
        state = {
            k: sparse[f"{name}.{k}"] for k in (*_SPARSE_KEYS, "weight") if f"{name}.{k}" in keys
        }
        if _has_other_shape(state, layer):
            continue  # Transformers reports the mismatch, or makes a new head if it was asked to.
        for key in state:
            del rest[f"{name}.{key}"]
        if layer not in waiting:  # The model may use one layer under two names.
            vars(layer)["weight"] = layer._parameters.pop("weight").detach()
            waiting[layer] = name, state
    given["state_dict"] = rest
    if "sharded_metadata" in given:  # Version 4 would take the keys from it.
        given["sharded_metadata"] = None
    return load(**given)


@_wraps(PreTrainedModel, "from_pretrained")
def _load(
    load: Callable[..., Any],
    _: type,
    /,
    *args: Any,
    frozen_layers: bool | None = None,
    **kwargs: Any,
) -> Any:
    with _setting(_waiting, {}) as waiting:
        result = load(*args, **kwargs)
    model = result[0] if isinstance(result, tuple) else result  # With output_loading_info.
    saved_frozen = set(_take_mark(model.config).get("frozen", ()))
    swaps = {}
    for path, module in model.named_modules():
        if isinstance(module, PreTrainedModel):  # It may have copied its part of the configuration.
            _take_mark(module.config)
        if module in waiting:
            name, state = waiting[module]
            frozen = name in saved_frozen if frozen_layers is None else frozen_layers
            dtype = _type_of(model, path, module)
            swaps[module] = _sparse_layer(name, state, module, dtype, frozen)
    swap_layers(model, swaps)
    return result


def _keys_in(files: list[str], weights_only: bool) -> list[str]:
    keys: list[str] = []
    for file in files:
        if file.endswith(".safetensors"):
            with safetensors.safe_open(file, "pt") as opened:
                keys += opened.keys()
        elif file.endswith(".bin"):
            keys += modeling_utils.load_state_dict(
                file, map_location="meta", weights_only=weights_only
            )
    return keys


def _read(files: list[str], weights_only: bool) -> dict[str, Tensor]:
    states = (modeling_utils.load_state_dict(file, weights_only=weights_only) for file in files)
    return {key: tensor for state in states for key, tensor in state.items()}


def _layers_with_sparse_weights(keys: set[str], model: Any, options: Any) -> dict[str, Any]:
    """The model's dense layers, by their names in the checkpoint. Transformers would fill any that
    is missed here with random numbers, so one of the sparse keys is enough."""
    names = {name for name, _, last in (k.rpartition(".") for k in keys) if last in _SPARSE_KEYS}
    modules, layers = dict(model.named_modules(remove_duplicate=False)), {}
    for name in sorted(names):
        module = _layer_named(name, modules, model, options)
        if isinstance(module, SparseLinear):  # The model made it, with some other pattern.
            dense: Any = _dense.empty_dense(module).to(module.values.dtype)
            dense.bias = module.bias
            swap_layers(model, {module: dense})
            modules = {n: dense if m is module else m for n, m in modules.items()}
            module = dense
        if isinstance(module, _dense.dense_types()):
            layers[name] = module
        elif hasattr(module, "weight") and all(f"{name}.{k}" in keys for k in _SPARSE_KEYS):
            kind = type(module).__name__
            raise ValueError(
                f"{name} is sparse in the checkpoint, but the model has a {kind} there"
            )
    return layers


def _has_other_shape(state: dict[str, Tensor], layer: Any) -> bool:
    shape = state.get("weight")
    return (
        shape is not None
        and shape.shape == (2,)
        and tuple(shape.tolist()) != _dense.shape_of(layer)
    )


def _layer_named(name: str, layers: Mapping[str, Any], model: Any, options: Any) -> Any:
    """The module to which Transformers would give the checkpoint's `name.weight`, or None."""
    prefix = f"{model.base_model_prefix}."

    def find(path: str) -> Any:
        """The checkpoint and the model may each be a base model, or one with a head."""
        paths = path, prefix + path, path.removeprefix(prefix)
        return next((layers[path] for path in paths if path in layers), None)

    if (layer := find(name)) is not None:
        return layer
    key = f"{name}.weight"
    if "weight_mapping" not in options:  # Version 4.
        key = model._get_key_renaming_mapping([key], options.get("key_mapping"))[key]
        return find(key.removesuffix(".weight"))
    for rule in options["weight_mapping"] or ():
        key, pattern = rule.rename_source_key(key)
        if pattern is not None and getattr(rule, "operations", None):
            raise ValueError(f"Transformers would split, join or reorder the sparse weight {name}")
    return find(key.removesuffix(".weight"))


def _type_of(model: Any, path: str, dense: Any) -> torch.dtype:
    """The type that was asked for, unless the architecture keeps this layer in float32."""
    dtype: torch.dtype = dense.weight.dtype
    wide = set(getattr(model, "_keep_in_fp32_modules_strict", None) or ())
    if dtype == torch.float16:
        wide.update(model._keep_in_fp32_modules or ())
    is_wide = dtype.itemsize < 4 and any(f".{name}." in f".{path}." for name in wide)
    return torch.float32 if is_wide else dtype


def _sparse_layer(
    name: str, state: dict[str, Tensor], dense: Any, dtype: torch.dtype, frozen: bool
) -> nn.Module:
    """The state is copied, since a frozen layer is fast only on memory of its own."""
    layer = SparseLinear._empty(_dense.shape_of(dense), dtype, dense.bias, frozen)
    try:
        layer.load_state_dict(state if dense.bias is None else state | {"bias": dense.bias})
    except RuntimeError as error:
        raise RuntimeError(f"cannot load the checkpoint's sparse layer {name}: {error}") from None
    return _dense.standing_for(dense, layer)
