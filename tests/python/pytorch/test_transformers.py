"""Sparse layers in Transformers' models: swapping them in and out, saving and loading."""

import copy
import json
import logging
import pickle
import subprocess
import sys

import pytest
import safetensors.torch
import torch
import transformers
from torch import nn
from torch.nn.utils import prune
from torch.testing import assert_close
from transformers import AutoModel, AutoModelForCausalLM, AutoModelForSequenceClassification
from transformers.pytorch_utils import Conv1D

import xishu.transformers  # noqa: F401
from xishu.nn import SparseLinear, _pattern, densify, sparsify

TOKENS = torch.arange(3, 12)[None]
SMALL = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2, "vocab_size": 30}
# Frozen layers are compact, but for those with these few inputs.
SMALL |= {"intermediate_size": 16, "bos_token_id": 1, "eos_token_id": 2, "pad_token_id": 0}

either = pytest.mark.parametrize("frozen", [False, True], ids=["trainable", "frozen"])
families = pytest.mark.parametrize("family", ["gpt2", "llama"])


def pruned(family, kind=AutoModelForCausalLM, share=0.6, **options):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(family, **SMALL | options)
    model = kind.from_config(config).eval()
    for layer in model.modules():
        if isinstance(layer, nn.Linear | Conv1D):
            layer.weight.data *= torch.rand(layer.weight.shape) > share
            if layer.bias is not None:
                nn.init.normal_(layer.bias, std=0.1)
    return model


def sparse_layers(model):
    return {name: m for name, m in model.named_modules() if isinstance(m, SparseLinear)}


def assert_same_state(model, other):
    assert_close(model.state_dict(), other.state_dict(), rtol=0, atol=0)
    assert [type(m) for m in model.modules()] == [type(m) for m in other.modules()]


def run_python(code, *args):
    run = subprocess.run([sys.executable, "-c", code, *args], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    return run.stdout


@either
@families
def test_outputs_and_gradients_are_the_dense_models(family, frozen):
    dense = pruned(family, tie_word_embeddings=True)
    sparse = sparsify(copy.deepcopy(dense), max_density=1, frozen=frozen)
    layers = sparse_layers(sparse)
    assert len(layers) == {"gpt2": 8, "llama": 14}[family]
    results = [model(TOKENS, labels=TOKENS) for model in (sparse, dense)]
    assert_close(results[0].logits, results[1].logits)
    for result in results:
        result.loss.backward()
    for name, parameter in sparse.named_parameters():
        path, _, last = name.rpartition(".")
        if last == "values":
            weight = dense.get_submodule(path).weight
            weight, grad = (x.T if family == "gpt2" else x for x in (weight, weight.grad))
            assert_close(parameter.grad, grad[weight != 0])
        elif not (frozen and path in layers):
            assert_close(parameter.grad, dense.get_parameter(name).grad)
    texts = [model.generate(TOKENS, max_new_tokens=4, do_sample=False) for model in (sparse, dense)]
    assert_close(*texts)


def test_a_conv1d_keeps_its_mask_and_what_trains():
    conv, fresh, x = Conv1D(3, 5), Conv1D(3, 5), torch.randn(2, 5)
    conv.bias.requires_grad_(False)
    prune.l1_unstructured(conv, "weight", 9)
    conv.weight_orig.data *= 2
    layer = sparsify(conv, max_density=0.4)
    assert (layer.in_features, layer.out_features, len(layer.values)) == (5, 3, 6)
    assert layer.values.requires_grad and not layer.bias.requires_grad
    assert_close(layer(x), conv(x))
    nn.init.zeros_(prune.random_unstructured(fresh, "weight", 11).weight_orig)
    layer = sparsify(fresh, max_density=1)
    nn.init.ones_(layer.values)
    assert_close(densify(layer).weight, fresh.weight_mask)


def test_the_report_says_what_was_left_and_why(caplog):
    model = pruned("gpt2")
    first, second = (block.mlp for block in model.transformer.h)
    first.c_fc.register_forward_hook(lambda *_: None)
    nn.init.ones_(second.c_fc.weight)
    with caplog.at_level(logging.INFO, "xishu"):
        sparsify(model, max_density=0.6)
    assert caplog.messages[-1].splitlines() == [
        "sparsify swapped 6 of 9 linear layers",
        "  swapped: transformer.h.*.attn.c_attn (2), transformer.h.*.attn.c_proj (2), "
        "transformer.h.*.mlp.c_proj (2)",
        "  left, has hooks: transformer.h.0.mlp.c_fc",
        "  left, denser than max_density: transformer.h.1.mlp.c_fc",
        "  left, tied to another module: lm_head",
    ]


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (nn.ReLU, "no nn.Linear or Conv1D"),
        (lambda: nn.Linear(4, 4), "0 of 1 linear layers\n  left, too dense or too small"),
        (lambda: nn.Linear(4, 4, device="meta"), "on the CPU"),
        (lambda: nn.MultiheadAttention(4, 1), "a subclass .*: out_proj"),
        (lambda: SparseLinear(torch.eye(2)), "already sparse"),
    ],
)
def test_swapping_nothing_is_never_silent(make, reason):
    model = make()
    with pytest.warns(UserWarning, match=reason) as caught:
        assert sparsify(model) is model
    assert caught[0].filename == __file__


def test_a_second_sparsify_leaves_frozen_layers_fast():
    model = nn.Sequential(SparseLinear(torch.eye(4), frozen=True), nn.Linear(4, 4))
    assert sparsify(model, max_density=1)[0]._is_sealed()


def test_other_models_never_import_transformers():
    run_python(
        "import sys, torch, xishu.nn as x; model = torch.nn.Sequential(torch.nn.Linear(2, 2));"
        "x.densify(x.sparsify(model, max_density=1)); assert 'transformers' not in sys.modules"
    )


@either
@families
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_densify_gives_the_original_back(family, frozen, dtype):
    dense = pruned(family, tie_word_embeddings=True).to(dtype)
    next(m for m in dense.modules() if type(m) in (nn.Linear, Conv1D)).train().requires_grad_(False)
    model = sparsify(copy.deepcopy(dense), max_density=1, frozen=frozen)
    layers = sparse_layers(model)
    for name, layer in layers.items():
        model.set_submodule(name, pickle.loads(pickle.dumps(layer)))
    assert densify(model) is model
    assert_same_state(model, dense)
    assert model.lm_head.weight is model.get_input_embeddings().weight
    assert [m.training for m in model.modules()] == [m.training for m in dense.modules()]
    for name, parameter in model.named_parameters():
        is_frozen = frozen and name.rpartition(".")[0] in layers
        assert parameter.requires_grad == (
            dense.get_parameter(name).requires_grad and not is_frozen
        )
    assert torch.equal(model(TOKENS).logits, dense(TOKENS).logits)


@either
def test_densify_keeps_ties_and_sharing(frozen):
    a, b, c = (SparseLinear(torch.randn(3, 3), torch.randn(3), frozen=frozen) for _ in range(3))
    b.weight, c.bias = a.weight, a.bias
    model, x = nn.Sequential(a, b, c, a), torch.randn(2, 3)
    expected = model(x)
    with torch.inference_mode():
        a, b, c, again = densify(model)
    assert again is a and b.weight is a.weight and c.bias is a.bias and c.weight is not a.weight
    assert not a.weight.is_inference()
    assert_close(model(x), expected)


def test_densify_applies_pruning_and_loses_no_hook():
    model, x = nn.Sequential(*(SparseLinear(torch.randn(3, 3)) for _ in range(2))), torch.randn(3)
    prune.l1_unstructured(model[0], "values", 4).values_orig.data *= 2
    hook = model[1].register_forward_hook(lambda *_: None)
    with pytest.raises(ValueError, match=r"densify 1 .*hooks"):
        densify(model)
    assert len(sparse_layers(model)) == 2
    hook.remove()
    sparse = nn.Sequential(*model)
    assert_close(densify(model)(x), sparse(x))
    with pytest.raises(TypeError, match=r"nn\.Module"):
        densify({})


@either
@families
@pytest.mark.parametrize("tied", [False, True], ids=["untied", "tied"])
@pytest.mark.parametrize(("dtype", "shard"), [(torch.float32, "1GB"), (torch.bfloat16, 4000)])
def test_a_saved_model_loads_as_it_was(family, frozen, tied, dtype, shard, tmp_path):
    dense = pruned(family, tie_word_embeddings=tied).to(dtype)
    model = sparsify(copy.deepcopy(dense), max_density=1, frozen=frozen)
    model.save_pretrained(tmp_path, max_shard_size=shard)
    assert (tmp_path / "model.safetensors.index.json").exists() == (shard == 4000)
    loaded, info = AutoModelForCausalLM.from_pretrained(
        tmp_path, dtype="auto", output_loading_info=True
    )
    assert not any(info.values())
    assert_same_state(loaded, model)
    assert (loaded.lm_head.weight is loaded.get_input_embeddings().weight) == tied
    for layer in sparse_layers(loaded).values():
        assert layer.frozen == frozen and not layer.training
        assert (layer._is_sealed() or _pattern.is_bitmap(layer.columns)) == frozen
        assert all(p.requires_grad != frozen for p in layer.parameters())
    # Loading keeps the rotary frequencies in float32, which `to` did not.
    tolerance = {"atol": 0.02, "rtol": 0} if dtype == torch.bfloat16 else {}
    assert_close(loaded(TOKENS).logits, model(TOKENS).logits, **tolerance)
    assert not any(hasattr(m.config, "quantization_config") for m in (model, loaded))
    assert_same_state(densify(loaded), dense)


@families
def test_a_partly_swapped_model_trains_and_is_saved_again(family, tmp_path):
    model = pruned(family)
    blocks = model.transformer.h if family == "gpt2" else model.model.layers
    sparsify(blocks[0].mlp, max_density=1, frozen=True)
    sparsify(blocks[1], max_density=1)
    for _ in range(2):
        model.save_pretrained(tmp_path)
        saved, model = model, type(model).from_pretrained(tmp_path)
        assert_same_state(model, saved)
        assert dict(model.named_parameters()).keys() == dict(saved.named_parameters()).keys()
        before = model(TOKENS, labels=TOKENS).loss
        before.backward()
        torch.optim.SGD(model.parameters(), 0.01).step()
        assert model(TOKENS, labels=TOKENS).loss < before
    densify(model).save_pretrained(tmp_path)
    assert "quantization_config" not in json.loads((tmp_path / "config.json").read_text())


@either
def test_loading_can_change_the_type_and_what_is_frozen(frozen, tmp_path):
    model = sparsify(pruned("gpt2"), max_density=1, frozen=not frozen)
    model.save_pretrained(tmp_path)
    loaded = AutoModelForCausalLM.from_pretrained(
        tmp_path, dtype=torch.bfloat16, frozen_layers=frozen
    )
    assert {layer.frozen for layer in sparse_layers(loaded).values()} == {frozen}
    assert_same_state(densify(loaded), densify(model).bfloat16())


def test_layers_that_must_stay_in_float32_do(tmp_path):
    model = pruned("t5", AutoModel, d_ff=24, d_kv=8)
    model.save_pretrained(tmp_path / "dense")
    sparsify(model, max_density=1).save_pretrained(tmp_path / "sparse")
    dense, sparse = (
        AutoModel.from_pretrained(tmp_path / name, dtype=torch.float16)
        for name in ("dense", "sparse")
    )
    assert_same_state(densify(sparse), dense)


@families
def test_a_base_model_and_one_with_a_head_load_each_others_checkpoints(family, tmp_path):
    model = sparsify(pruned(family, tie_word_embeddings=True), max_density=1)
    model.save_pretrained(tmp_path / "whole")
    model.base_model.save_pretrained(tmp_path / "base")
    assert_same_state(AutoModel.from_pretrained(tmp_path / "whole"), model.base_model)
    assert_same_state(AutoModelForCausalLM.from_pretrained(tmp_path / "base"), model)


def test_ignoring_mismatched_sizes_renews_only_the_head(tmp_path):
    kind = AutoModelForSequenceClassification
    model = sparsify(pruned("bert", kind, num_labels=2), max_density=1)
    model.save_pretrained(tmp_path)
    assert_same_state(kind.from_pretrained(tmp_path, ignore_mismatched_sizes=True), model)
    unmarked = {"config": model.config, "ignore_mismatched_sizes": True}
    assert_same_state(kind.from_pretrained(tmp_path, **unmarked), model)
    with pytest.raises(RuntimeError, match="mismatch"):
        kind.from_pretrained(tmp_path, num_labels=5)
    loaded = kind.from_pretrained(tmp_path, num_labels=5, ignore_mismatched_sizes=True)
    assert_same_state(loaded.bert, model.bert)
    assert type(loaded.classifier) is nn.Linear and loaded(TOKENS).logits.shape == (1, 5)


def save_as_version_1(model, path, name="model.safetensors", rename=str):
    """0.1.0 left the configuration unmarked, and wrote plain CSR with no key `weight`."""
    model.config.save_pretrained(path)
    state = {key: torch.tensor(x.tolist(), dtype=x.dtype) for key, x in model.state_dict().items()}
    for layer_name, layer in sparse_layers(model).items():
        del state[f"{layer_name}.weight"]
        _, columns = _pattern.places_of(
            layer.offsets, layer.columns, layer.values, layer.in_features
        )
        state[f"{layer_name}.columns"] = columns.int()
    state = {rename(key): x for key, x in state.items()}
    if name.endswith(".bin"):
        torch.save(state, path / name)
    else:
        safetensors.torch.save_file(state, path / name, {"format": "pt"})


@pytest.mark.parametrize("name", ["model.safetensors", "pytorch_model.bin"])
def test_a_checkpoint_of_version_1_loads(name, tmp_path):
    model = sparsify(pruned("llama"), max_density=1)
    save_as_version_1(model, tmp_path, name)
    for lenient in False, True:
        loaded = AutoModelForCausalLM.from_pretrained(tmp_path, ignore_mismatched_sizes=lenient)
        assert_same_state(loaded, model)


def test_renamed_keys_find_their_layers(tmp_path):
    model = sparsify(pruned("llama"), max_density=1)
    save_as_version_1(model, tmp_path, rename=lambda key: key.replace(".mlp.", ".old."))
    assert_same_state(type(model).from_pretrained(tmp_path, key_mapping={"old": "mlp"}), model)


@pytest.mark.parametrize("key", ["offsets", "columns", "values"])
@pytest.mark.parametrize("damage", ["missing", "short"])
def test_a_damaged_layer_is_an_error(key, damage, tmp_path):
    sparsify(pruned("llama"), max_density=1).save_pretrained(tmp_path)
    file, layer = tmp_path / "model.safetensors", "model.layers.1.mlp.up_proj"
    state = {key: x.clone() for key, x in safetensors.torch.load_file(file).items()}
    whole = state.pop(f"{layer}.{key}")
    if damage == "short":
        state[f"{layer}.{key}"] = whole[:-1]
    safetensors.torch.save_file(state, file, {"format": "pt"})
    with pytest.raises(RuntimeError, match=layer):
        AutoModelForCausalLM.from_pretrained(tmp_path, ignore_mismatched_sizes=True)


def test_a_layer_with_only_its_values_left_is_an_error(tmp_path):
    model = sparsify(pruned("llama"), max_density=1)
    state = model.state_dict()
    del state["lm_head.offsets"], state["lm_head.columns"]
    model.save_pretrained(tmp_path, state_dict=state)
    with pytest.raises(RuntimeError, match="lm_head"):
        AutoModelForCausalLM.from_pretrained(tmp_path, ignore_mismatched_sizes=True)


class Chain(transformers.PreTrainedModel):
    """A user's own model, which uses one layer twice."""

    config_class = transformers.PretrainedConfig

    def __init__(self, config, make=nn.Linear):
        super().__init__(config)
        self.norm, self.first = nn.LayerNorm(4), make(4, 4)
        self.post_init()
        self.second = self.first

    def _init_weights(self, module):
        pass


def sparse_of_ones(*shape):
    with torch.device("cpu"):
        return SparseLinear(torch.ones(shape), torch.ones(shape[0]))


def test_a_models_own_layers_load_or_are_refused():
    model = Chain(transformers.PretrainedConfig())
    model.first.weight.data.triu_()
    state = sparsify(model, max_density=1).state_dict()
    options = {"config": model.config, "state_dict": state, "ignore_mismatched_sizes": True}
    for make in nn.Linear, sparse_of_ones:
        loaded = Chain.from_pretrained(None, make, **options)
        assert_same_state(loaded, model)
        assert loaded.first is loaded.second
    with pytest.raises(ValueError, match="first is sparse in the checkpoint, but .* Embedding"):
        Chain.from_pretrained(None, nn.Embedding, **options)


def two_towers():
    torch.manual_seed(0)
    vision = SMALL | {"image_size": 4, "patch_size": 2}
    model = transformers.CLIPModel(transformers.CLIPConfig(text_config=SMALL, vision_config=vision))
    return sparsify(model.eval(), max_density=1, frozen=True)


def test_one_tower_loads_alone(tmp_path):
    model = two_towers()
    model.save_pretrained(tmp_path)
    whole = transformers.CLIPModel.from_pretrained(tmp_path)
    assert_same_state(whole, model)
    tower = transformers.CLIPTextModel.from_pretrained(tmp_path, ignore_mismatched_sizes=True)
    assert torch.equal(tower(TOKENS)[0], model.text_model(TOKENS)[0])
    assert {layer.frozen for layer in sparse_layers(tower).values()} == {True}
    assert not any("xishu" in m.config.to_json_string() for m in (model, whole, tower))


WITHOUT_THE_IMPORT = """
import sys, pytest, torch, transformers
from transformers import CLIPModel, CLIPTextModel, CLIPVisionModel

folder, pickled, again = sys.argv[1:]
for kind in CLIPModel, CLIPTextModel, CLIPVisionModel:
    with pytest.raises(ValueError, match="quant_method"):
        kind.from_pretrained(folder, ignore_mismatched_sizes=True)
unwrapped = CLIPModel.from_pretrained
torch.load(pickled, weights_only=False).save_pretrained(again)
with pytest.raises(RuntimeError, match="import xishu.transformers"):
    unwrapped(folder, ignore_mismatched_sizes=True)
"""


def test_no_way_of_saving_loses_the_refusal(tmp_path):
    model, paths = two_towers(), [tmp_path / name for name in ("saved", "pickled", "again")]
    model.save_pretrained(paths[0])
    model.config.save_pretrained(paths[0])
    torch.save(model, paths[1])
    run_python(WITHOUT_THE_IMPORT, *paths)
    assert (paths[2] / "config.json").read_text() == (paths[0] / "config.json").read_text()


IN_A_NEW_PROCESS = """
import sys, pytest, transformers
from pathlib import Path

def peak():
    return 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])

load, (small, big) = transformers.AutoModelForCausalLM.from_pretrained, sys.argv[1:]
for lenient in False, True:
    with pytest.raises(ValueError, match="quant_method"):
        load(small, ignore_mismatched_sizes=lenient)
import xishu.transformers
load(small)
before, model = peak(), load(big)
print(peak() - before, sum(type(m).__name__ == "SparseLinear" for m in model.modules()))
"""


def test_a_new_process_needs_the_import_and_never_holds_a_dense_weight(tmp_path):
    sparsify(pruned("llama"), max_density=1, frozen=True).save_pretrained(tmp_path / "small")
    # The feed-forward layers are widened, to 268 MB each if they were dense.
    model, wide = pruned("llama", hidden_size=512, num_hidden_layers=1), 2**17
    model.config.intermediate_size, mlp = wide, model.model.layers[0].mlp
    places = torch.arange(wide)
    weight = xishu.Matrix.from_coo(places, places % 512, torch.randn(wide), (wide, 512))
    mlp.gate_proj, mlp.up_proj, mlp.down_proj = (
        SparseLinear(w, frozen=True) for w in (weight, weight, weight.T)
    )
    model.save_pretrained(tmp_path / "big")
    one_dense_weight = wide * 512 * 4
    assert (tmp_path / "big/model.safetensors").stat().st_size < one_dense_weight / 20
    output = run_python(IN_A_NEW_PROCESS, tmp_path / "small", tmp_path / "big")
    growth, layers = map(int, output.split())
    assert layers == 3 and growth < one_dense_weight / 4
