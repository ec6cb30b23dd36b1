"""Sparse layers in Transformers' checkpoints. Importing this wraps four of that library's methods.

Its registry of quantizers will not do. Where a checkpoint names a method that nobody registered,
Transformers goes on without it, so a program that lacks Xishu would get random layers. And a
quantizer never sees a checkpoint whose configuration does not name it, as those of 0.1.0 do not.
"""

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any

import safetensors
import torch
from torch import Tensor, nn
from transformers import PreTrainedModel, modeling_utils
from transformers.quantizers import AutoHfQuantizer

from xishu import Matrix
from xishu.nn import _dense
from xishu.nn._linear import SparseLinear

# The mark is a `quantization_config` with this key and no `quant_method`. Without this module,
# from_pretrained refuses that, whatever its options.
_MARK = "xishu"
_ADVICE = "This model has sparse layers. Run `import xishu.transformers` before loading it."

_SPARSE_KEYS = "offsets", "columns", "values"
_WAITING = "_xishu_waiting"  # On a dense layer: its name in the checkpoint, and its sparse state.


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


def _take_mark(config: Any) -> dict[str, Any]:
    is_marked = _is_mark(getattr(config, "quantization_config", None))
    return vars(config).pop("quantization_config") if is_marked else {}


@_wraps(PreTrainedModel, "save_pretrained")
def _save(save: Callable[..., Any], model: Any, /, *args: Any, **kwargs: Any) -> Any:
    """The mark is there only meanwhile, since models share configurations and layers change."""
    _take_mark(model.config)
    layers = {name: m for name, m in model.named_modules() if isinstance(m, SparseLinear)}
    if not layers:
        return save(*args, **kwargs)
    if getattr(model.config, "quantization_config", None) is None:
        frozen = [name for name, layer in layers.items() if layer.frozen]
        model.config.quantization_config = {_MARK: _ADVICE, "frozen": frozen}
    try:
        # An architecture's older format may split or join weights, which only dense ones allow.
        return save(*args, **kwargs | {"save_original_format": False})
    finally:
        _take_mark(model.config)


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
    files, weights_only = given["checkpoint_files"] or [], options.get("weights_only", True)
    keys = set(_keys_in(files, weights_only) if state_dict is None else state_dict)
    names = {key.removesuffix(".offsets") for key in keys if key.endswith(".offsets")}
    names |= {key.removesuffix(".columns") for key in keys if key.endswith(".columns")}
    if not names:
        return load(model, state_dict, *args, **kwargs)

    # Mapped twice, so that the pages of the sparse weights go once the layers have copied them.
    sparse, rest = (dict(state_dict or _read(files, weights_only)) for _ in range(2))
    layers = {n: m for n, m in model.named_modules() if isinstance(m, _dense.dense_types())}
    for name in sorted(names):
        layer = _layer_named(name, layers, model, options)
        if layer is None:
            continue
        state = {
            k: sparse[f"{name}.{k}"] for k in (*_SPARSE_KEYS, "weight") if f"{name}.{k}" in keys
        }
        shape = state.get("weight")
        if shape is not None and tuple(shape.tolist()) != _dense.shape_of(layer):
            continue  # Transformers reports the mismatch, or makes a new head if it was asked to.
        for key in state:
            del rest[f"{name}.{key}"]
        vars(layer).update(
            {"weight": layer._parameters.pop("weight").detach(), _WAITING: (name, state)}
        )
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
    result = load(*args, **kwargs)
    model = result[0] if isinstance(result, tuple) else result  # With output_loading_info.
    saved_frozen = set(_take_mark(model.config).get("frozen", ()))
    for path, dense in list(model.named_modules(remove_duplicate=False)):
        if _WAITING in vars(dense):
            name, state = vars(dense)[_WAITING]
            frozen = name in saved_frozen if frozen_layers is None else frozen_layers
            sparse = _sparse_layer(name, state, dense, _type_of(model, path, dense), frozen)
            model.set_submodule(path, sparse)
    return result


def _keys_in(files: list[str], weights_only: bool) -> list[str]:
    keys: list[str] = []
    for file in files:
        if file.endswith(".safetensors"):
            with safetensors.safe_open(file, "pt") as opened:
                keys += opened.keys()
        elif file.endswith(".bin"):
            keys += torch.load(file, map_location="meta", weights_only=weights_only)
    return keys


def _read(files: list[str], weights_only: bool) -> dict[str, Tensor]:
    states = (modeling_utils.load_state_dict(file, weights_only=weights_only) for file in files)
    return {key: tensor for state in states for key, tensor in state.items()}


def _layer_named(name: str, layers: Mapping[str, Any], model: Any, options: Any) -> Any:
    """The layer to which Transformers would give the checkpoint's `name.weight`, or None."""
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
    shape = _dense.shape_of(dense)
    offsets = torch.zeros(shape[0] + 1, dtype=torch.int32)
    empty = Matrix.from_csr(offsets, offsets[:0], torch.empty(0, dtype=dtype), shape)
    layer = SparseLinear(empty, dense.bias, frozen=frozen)
    try:
        layer.load_state_dict(state if dense.bias is None else state | {"bias": dense.bias})
    except RuntimeError as error:
        raise RuntimeError(f"cannot load the checkpoint's sparse layer {name}: {error}") from None
    return _dense.standing_for(dense, layer)
