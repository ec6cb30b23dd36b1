import copy
import io

import pytest
import safetensors.torch
import torch
import transformers
from support import ROOT
from torch import nn
from torch.nn.utils import prune
from torch.testing import assert_close

import xishu
from xishu.nn import SparseLinear, sparsify

either = pytest.mark.parametrize("frozen", [False, True])


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def pruned(inputs, outputs, amount=0.9, bias=True):
    return prune.l1_unstructured(nn.Linear(inputs, outputs, bias), "weight", amount)


def saved(thing):
    stream = io.BytesIO()
    torch.save(thing, stream)
    stream.seek(0)
    return stream


@pytest.mark.parametrize("bias", [True, False])
def test_it_trains_like_the_pruned_layer(bias):
    dense, x = pruned(20, 12, bias=bias), torch.randn(2, 5, 20)
    sparse = SparseLinear.from_dense(dense)
    for layer in dense, sparse:
        optimizer = torch.optim.Adam(layer.parameters(), 0.1)
        for _ in range(3):
            optimizer.zero_grad()
            layer(x).square().sum().backward()
            optimizer.step()
    assert_close(SparseLinear.from_dense(dense).weight.to_dense(), sparse.weight.to_dense())
    assert_close(sparse(x), dense(x))
    assert_close(nn.functional.linear(x, sparse.weight, sparse.bias), dense(x))
    assert_close(x @ sparse.weight.T, x @ dense.weight.T)
    assert sparse(x).is_contiguous() and sparse.values.shape == (24,)


@either
def test_state_carries_the_pattern(frozen):
    source, x = SparseLinear.from_dense(pruned(20, 12), frozen=frozen), torch.randn(30, 20)
    for amount, other_frozen in (0.9, False), (0.5, False), (0.9, True), (0.5, True):
        other = SparseLinear.from_dense(pruned(20, 12, amount), frozen=other_frozen)
        other(x)
        other.load_state_dict(torch.load(saved(source.state_dict())))
        assert_close(other(x), source(x))
    for twin in copy.deepcopy(source), torch.load(saved(source), weights_only=False):
        assert_close(twin(x), source(x))


@either
def test_bad_state_is_refused_and_changes_nothing(frozen):
    layer, x = SparseLinear.from_dense(pruned(20, 12), frozen=frozen), torch.randn(3, 20)
    expected, state = layer(x), layer.state_dict()
    with pytest.raises(RuntimeError, match="sparse weight"):
        layer.load_state_dict({**state, "columns": state["columns"] + 20})
    with pytest.raises(RuntimeError, match="Missing key.*offsets"):
        layer.load_state_dict({"values": state["values"] * 2, "bias": state["bias"]})
    assert_close(layer(x), expected)


@either
def test_other_types_and_compiling(frozen):
    dense, x = pruned(20, 12), torch.randn(30, 20)
    layer = SparseLinear.from_dense(dense, frozen=frozen)
    assert bool(list(filter(lambda p: p.requires_grad, layer.parameters()))) != frozen
    assert_close(torch.compile(layer, fullgraph=True, backend="aot_eager")(x), dense(x))
    assert_close(layer.double()(x.double()), dense(x).double(), atol=1e-5, rtol=0)
    assert_close(layer.bfloat16()(x.bfloat16()), dense(x).bfloat16(), atol=0.03, rtol=0)


def test_a_saved_layer_is_small():
    dense = pruned(512, 512)
    size = len(saved(SparseLinear.from_dense(dense).state_dict()).getvalue())
    assert size < dense.weight.nbytes / 6


def test_sparsify_swaps_only_what_gains_and_is_safe():
    shared, hooked, tied = pruned(512, 512, 0.95), pruned(512, 512, 0.95), nn.Linear(512, 512)
    hooked.register_forward_hook(lambda module, inputs, output: output * 2)
    nn.init.eye_(tied.weight)
    embedding = nn.Embedding(512, 512)
    embedding.weight = tied.weight
    layers = [
        embedding,
        shared,
        shared,
        hooked,
        tied,
        pruned(512, 512, 0.3),
        pruned(512, 8),
        pruned(8, 8),
    ]
    model, x = nn.Sequential(*layers).eval(), torch.arange(4)
    expected = model(x)
    assert sparsify(model) is model
    assert [isinstance(layer, SparseLinear) for layer in model] == [False, True, True, *[False] * 5]
    assert model[1] is model[2] and not model[1].training
    assert_close(model(x), expected)
    assert isinstance(sparsify(pruned(8, 8), max_density=0.2), SparseLinear)


def test_sparsify_on_pytorchs_transformer():
    layer = nn.TransformerEncoderLayer(16, 2, 32, batch_first=True)
    model, x = nn.TransformerEncoder(layer, 2).eval(), torch.randn(2, 5, 16)
    padding = torch.zeros(2, 5, dtype=torch.bool)
    expected = model(x)
    xishu.nn.sparsify(model, max_density=1)
    assert isinstance(model.layers[1].linear2, SparseLinear)
    with torch.no_grad():  # Here PyTorch would take a fused path, over `weight`.
        assert_close(model(x, src_key_padding_mask=padding), expected)


def test_sparsify_loses_no_hook():
    layers = [torch.nn.Linear(4, 4) for _ in range(4)]
    layers[0].register_full_backward_hook(lambda *_: None)
    layers[1].register_full_backward_pre_hook(lambda *_: None)
    layers[2].forward = torch.relu
    model = xishu.nn.sparsify(torch.nn.Sequential(*layers), max_density=1)
    assert [new is old for new, old in zip(model, layers, strict=True)] == [True, True, True, False]


@pytest.mark.parametrize("dtype", [torch.float32, torch.complex64])
def test_it_trains_on_after_loading_more_entries_while_a_graph_lives(dtype):
    layer, x = SparseLinear(torch.eye(3, dtype=dtype)), torch.ones(1, 3)
    earlier = layer(x)
    layer.load_state_dict(SparseLinear(torch.ones(3, 3, dtype=dtype)).state_dict())
    layer(x).real.sum().backward()
    assert earlier.grad_fn and layer.values.grad.tolist() == [1] * 9


def test_a_bias_may_be_any_array():
    layer = SparseLinear([[1.0, 2.0]], [10.0])
    assert layer(torch.ones(2)).tolist() == [13]


@pytest.mark.parametrize(
    ("error", "message", "call"),
    [
        (TypeError, "weight is torch.int64", lambda: SparseLinear([[1, 2]])),
        (TypeError, "bias is torch.int64", lambda: SparseLinear([[1.0]], [1])),
        (ValueError, "bias has shape", lambda: SparseLinear([[1.0]], [1.0, 2.0])),
        (ValueError, "heads", lambda: SparseLinear(xishu.Matrix([[1]]).with_values([[1.0, 2.0]]))),
        (TypeError, "nn.Linear", lambda: SparseLinear.from_dense(torch.eye(2))),
        (TypeError, "nn.Module", lambda: sparsify({})),
    ],
)
def test_bad_arguments(error, message, call):
    with pytest.raises(error, match=message):
        call()


@either
@pytest.mark.parametrize("name", ["trainable", "frozen"])
def test_version_1_loads_whole(name, frozen):
    """The samples were saved by the first release, from this weight and bias."""
    weight, bias = torch.tensor([[0, 1.5, 0, -2], [0, 0, 0, 0], [3, 0, 0, 4]]), torch.arange(3.0)
    stem = ROOT / "tests/samples" / f"sparse-linear-v1-{name}"
    loaded = SparseLinear(torch.ones(3, 4), torch.zeros(3), frozen=frozen)
    loaded.load_state_dict(torch.load(f"{stem}-state.pt"))
    whole = torch.load(f"{stem}-whole.pt", weights_only=False)
    assert whole.frozen == (name == "frozen") and not whole.training
    for layer in loaded, whole, copy.deepcopy(whole):
        x = torch.eye(4, requires_grad=True)
        assert torch.equal(layer(x), weight.T + bias) and layer.weight.nnz == 4
        layer(x).sum().backward()
        assert torch.equal(x.grad[0], weight.sum(0))
        assert layer.frozen or layer.values.grad.tolist() == [1] * 4


@pytest.mark.parametrize("way", ["made", "swapped", "unpickled", "assigned", "converted"])
def test_gradients_pass_through_a_frozen_layer_from_inference_mode(way):
    dense, x = pruned(20, 12), torch.randn(3, 20, requires_grad=True)
    layer = SparseLinear.from_dense(dense, frozen=True)
    with torch.inference_mode():
        if way == "made":
            layer = SparseLinear(dense.weight.clone(), dense.bias.clone(), frozen=True)
        elif way == "swapped":
            layer = sparsify(dense, max_density=1, frozen=True)
        elif way == "unpickled":
            layer = torch.load(saved(layer), weights_only=False)
        elif way == "assigned":
            layer.load_state_dict(torch.load(saved(layer.state_dict())), assign=True)
        else:
            layer.double().float()
        layer(x)
    assert_close(*(torch.autograd.grad(m(x).sum(), x) for m in (layer, dense)))


ALIASES = {
    "tensor": lambda x: x[:].data,
    "numpy": lambda x: x.numpy(),
    "dlpack": lambda x: torch.from_dlpack(x[:].__dlpack__()),
}
RENEWALS = {
    "none": lambda layer: None,
    "moved": lambda layer: layer.cpu(),
    "loaded": lambda layer: layer.load_state_dict(SparseLinear(torch.eye(2)).state_dict()),
}


@pytest.mark.parametrize("renewal", RENEWALS)
@pytest.mark.parametrize("alias", ALIASES)
def test_a_frozen_layer_sees_writes_through_an_old_alias(alias, renewal):
    x = torch.tensor([1.0, 10.0])
    for name, expected in ("values", [0, 10]), ("columns", [1, 1]):
        layer = SparseLinear(torch.eye(2), frozen=True)
        layer(x)
        view = ALIASES[alias](getattr(layer, name))
        RENEWALS[renewal](layer)
        assert layer(x).tolist() == [1, 10]
        view[0 if name == "values" else 2] = 0
        assert layer(x).tolist() == expected


def test_an_untouched_frozen_layer_compares_nothing(monkeypatch):
    dense, x = pruned(20, 12), torch.randn(20, dtype=torch.float64)
    layer = SparseLinear(torch.eye(12, 20), torch.ones(12), frozen=True)
    layer.load_state_dict(SparseLinear.from_dense(dense).state_dict())
    monkeypatch.setattr("xishu.nn._pattern.matrix_of", None)
    assert layer.double().weight.nnz == 24
    expected = layer(x)
    assert_close(expected.float(), dense(x.float()))
    assert_close(copy.deepcopy(layer)(x), expected)
    monkeypatch.undo()
    monkeypatch.setattr("xishu._torch.internals._data_address", None)
    assert_close(SparseLinear.from_dense(dense, frozen=True).double()(x), expected)


@pytest.mark.parametrize("width", [3, 2**15, 2**15 + 1])
@pytest.mark.parametrize("value", [0, 2])
def test_the_last_column_and_no_entries(width, value):
    weight, x = torch.zeros(2, width), torch.randn(width)
    weight[1, -1] = value
    layer = SparseLinear(torch.eye(2, width))
    layer.load_state_dict(torch.load(saved(SparseLinear(weight).state_dict())))
    assert_close(layer(x), weight @ x)
    assert_close(layer.weight + 0, weight)


def test_damaged_and_mixed_patterns_are_refused():
    layer, other = (SparseLinear.from_dense(pruned(20, 12)) for _ in range(2))
    averaged = torch.optim.swa_utils.AveragedModel(layer, use_buffers=True)
    averaged.update_parameters(layer)
    with pytest.raises(ValueError, match="different patterns"):
        averaged.update_parameters(other)
    with pytest.raises(RuntimeError, match="not of shape"):
        SparseLinear(torch.ones(12, 21), torch.ones(12)).load_state_dict(layer.state_dict())
    layer(torch.ones(20))
    layer.columns.data.fill_(99)
    with pytest.raises((ValueError, IndexError)):
        layer(torch.ones(20))


def test_a_dense_layer_refuses_the_state_even_if_lenient():
    with pytest.raises(RuntimeError, match="size mismatch"):
        nn.Linear(2, 2).load_state_dict(SparseLinear(torch.eye(2)).state_dict(), strict=False)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("norm", [nn.utils.weight_norm, nn.utils.spectral_norm])
def test_from_dense_takes_the_weight_that_a_norm_would_compute(norm):
    dense, x = norm(nn.Linear(8, 6)).eval(), torch.randn(8)
    for parameter in dense.parameters():
        parameter.detach().add_(1)
    assert_close(SparseLinear.from_dense(dense)(x), dense(x))


def test_values_can_be_pruned_further():
    first, second = (SparseLinear.from_dense(pruned(20, 12)) for _ in range(2))
    for layer in first, second:
        prune.l1_unstructured(layer, "values", 0.5)
    second.load_state_dict(first.state_dict())
    assert_close(second(torch.eye(20)), first(torch.eye(20)))


def test_derivatives_under_vmap():
    layer = SparseLinear(torch.randn(3, 4, dtype=torch.complex128).triu(), torch.ones(3).cdouble())
    x = torch.randn(2, 4, dtype=torch.complex128, requires_grad=True)

    def run(values, bias, x):
        state = {"values": values, "bias": bias}
        return torch.vmap(lambda row: torch.func.functional_call(layer, state, row))(x)

    for check in torch.autograd.gradcheck, torch.autograd.gradgradcheck:
        assert check(run, (layer.values, layer.bias, x), fast_mode=True)
    with pytest.raises(NotImplementedError, match="forward-mode"):
        torch.func.jvp(torch.vmap(layer), (x,), (x,))


def test_a_meta_layer_gives_shapes_and_never_numbers():
    layer = SparseLinear(torch.eye(2, 3)).to("meta")
    assert layer(torch.ones(5, 3, device="meta")).shape == (5, 2)
    with pytest.raises(ValueError, match="on meta"):
        layer(torch.ones(5, 3))


def test_symbolic_tracing_and_jagged_input():
    dense, parts = pruned(20, 12), [torch.randn(2, 20), torch.randn(3, 20)]
    layer = torch.fx.symbolic_trace(SparseLinear.from_dense(dense))
    x = torch.nested.nested_tensor(parts, layout=torch.jagged)
    assert_close((layer(x) - dense(x)).values(), torch.zeros(5, 12))


@pytest.mark.filterwarnings("ignore:The PyTorch API of nested")
def test_an_encoder_whose_first_layer_stays_dense():
    model = nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 16, batch_first=True), 2).eval()
    x, padding = torch.randn(2, 3, 8), torch.tensor([[False, False, True], [False] * 3])
    with torch.no_grad():
        expected = model(x, src_key_padding_mask=padding)
        sparsify(model.layers[1], max_density=1)
        assert_close(model(x, src_key_padding_mask=padding), expected)


def test_a_layer_of_zeros_can_still_train():
    model = nn.Sequential(nn.Linear(512, 512), pruned(512, 512, 0.95), nn.Linear(512, 512))
    for weight in model[0].weight, model[1].weight_orig, model[2].weight:
        nn.init.zeros_(weight)
    assert SparseLinear.from_dense(model[0]).weight.nnz == 512 * 512
    assert sparsify(model[2], frozen=True).weight.nnz == 0
    sparsify(model)
    assert type(model[0]) is nn.Linear and model[1].weight.nnz == model[1].values.numel() == 13107
    model[1](torch.ones(512)).sum().backward()
    assert model[1].values.grad.all()


def test_sparsify_loses_nothing_that_was_added_or_tied():
    layers = [nn.Linear(4, 4) for _ in range(7)]
    layers[0].weight.register_hook(torch.neg)
    layers[1].register_state_dict_post_hook(lambda *_: None)
    layers[2].register_buffer("scale", torch.ones(1))
    layers[3].adapter = nn.ReLU()
    layers[4].weight = nn.Parameter(layers[5].weight.detach().T)
    model = sparsify(nn.Sequential(*layers), max_density=1)
    assert [type(layer) for layer in model] == [nn.Linear] * 6 + [SparseLinear]


def test_sparse_layers_can_be_tied():
    first, second = (SparseLinear.from_dense(pruned(20, 12, a, False)) for a in (0.9, 0.5))
    second.weight, x = first.weight, torch.randn(20)
    assert second.values is first.values and torch.equal(first(x), second(x))
    with pytest.raises(TypeError, match="tied"):
        second.weight = torch.ones(12, 20)


READS = {
    "arithmetic": lambda w: 2 * w - w / 3 + (-w) ** 2,
    "methods": lambda w: w.float().view(-1).norm() + w.abs().max(),
    "slices": lambda w: w[2:5, ::2] + w[1][3],
    "joined": lambda w: torch.cat([w, w]),
    "transposed": lambda w: w.T.contiguous() + w.t() + w.transpose(0, 1),
    "products": lambda w: torch.ones(12) @ w @ w.T @ (w @ w.T),
    "as an input": lambda w: nn.functional.linear(w, torch.ones(2, 20)),
    "converted": lambda w: w.to(torch.float64).to("cpu") + w.to("cpu") + w.detach() + w.data,
    "described": lambda w: (
        w.sum() * torch.ones(w.size(), dtype=w.dtype, device=w.device) * w.numel()
    ),
    "looked up": lambda w: nn.functional.embedding(torch.tensor([3, 3, 1]), weight=w),
}


@pytest.mark.parametrize("read", READS)
def test_the_weight_reads_as_a_tensor(read):
    dense = pruned(20, 12)
    layer = SparseLinear.from_dense(dense)
    results = [READS[read](module.weight) for module in (layer, dense)]
    assert_close(*results)
    for result in results:
        result.sum().backward()
    assert_close(layer.values.grad, dense.weight_orig.grad[dense.weight_mask.bool()])
    assert_close(layer.weight.grad.to_dense(), dense.weight_orig.grad)


def test_the_weight_is_a_matrix():
    dense = pruned(20, 12)
    weight, expected = SparseLinear.from_dense(dense).weight, dense.weight.detach()
    assert isinstance(weight, xishu.Matrix) and "24 entries" in repr(weight)
    with torch.no_grad():
        for a in (
            weight,
            weight.to("coo"),
            xishu.Matrix(weight),
            torch.load(saved(weight), weights_only=False),
        ):
            assert_close(a.to_dense(), expected)
            assert_close(xishu.spmm(a, torch.eye(20)), expected)
        assert_close(weight.with_values(2 * weight.values).to_dense(), 2 * expected)
        assert (weight.to_scipy().toarray() == expected.numpy()).all()
        assert weight[3, 4] == expected[3, 4] and not weight.detach().numpy().flags.writeable
        assert_close(copy.deepcopy(weight).to_dense(), expected)


@pytest.mark.parametrize(
    "write",
    [
        lambda w: w.mul_(2),
        lambda w: w.data.zero_(),
        lambda w: w.detach().T.fill_(1),
        lambda w: w.__iadd__(1),
        lambda w: w.__setitem__(0, 1),
        lambda w: setattr(w, "data", torch.ones(2, 2)),
        lambda w: setattr(w, "requires_grad", False),
        lambda w: torch.add(w, 1, out=w),
        lambda w: w[0].zero_(),
        lambda w: w.data.view(-1)[:2].fill_(1),
        nn.init.normal_,
        nn.init.xavier_uniform_,
        nn.init.zeros_,
    ],
)
def test_a_write_to_the_weight_is_refused(write):
    with pytest.raises(RuntimeError, match="read-only"), torch.no_grad():
        write(SparseLinear(torch.eye(2)).weight)


@pytest.mark.parametrize("compiled", [False, True])
def test_attention_reads_the_weight_of_its_projection(compiled):
    attention, x = nn.MultiheadAttention(8, 2, batch_first=True).eval(), torch.randn(2, 3, 8)
    expected = attention(x, x, x)
    attention.out_proj = SparseLinear.from_dense(attention.out_proj)
    if compiled:
        attention.compile(fullgraph=True, backend="aot_eager")
    with torch.no_grad():
        assert_close(attention(x, x, x), expected)
    attention(x, x, x)[0].sum().backward()
    assert attention.out_proj.values.grad.any()


SMALL = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "vocab_size": 30}
MODELS = {
    "wavlm": {
        "conv_dim": [8],
        "conv_stride": [2],
        "conv_kernel": [3],
        "num_conv_pos_embedding_groups": 2,
    },
    "bert": {},
    "llama": {},
    "t5": {"d_ff": 24, "d_kv": 8},
}


@either
@pytest.mark.parametrize("name", MODELS)
def test_transformers_run_and_never_load_with_random_layers(name, frozen, tmp_path):
    config = transformers.AutoConfig.for_model(name, intermediate_size=24, **SMALL, **MODELS[name])
    model = transformers.AutoModel.from_config(config).eval()
    other, x = (
        copy.deepcopy(model),
        torch.randn(1, 20) if name == "wavlm" else torch.arange(9)[None],
    )
    extra = {"decoder_input_ids": x} if name == "t5" else {}
    for layer in model.modules():
        if isinstance(layer, nn.Linear):
            prune.remove(prune.l1_unstructured(layer, "weight", 0.8), "weight")
    expected = model(x, **extra)[0]
    assert_close(sparsify(model, max_density=1, frozen=frozen)(x, **extra)[0], expected)

    model.save_pretrained(tmp_path)
    assert_close(transformers.AutoModel.from_pretrained(tmp_path)(x, **extra)[0], expected)
    safetensors.torch.load_model(sparsify(other, max_density=1), tmp_path / "model.safetensors")
    assert_close(other(x, **extra)[0], expected)


@either
@pytest.mark.filterwarnings("ignore:To copy construct", "ignore:torch.asarray")
def test_copies_of_a_weight_are_the_matrix(frozen):
    dense = torch.tensor([[1.0, 0, 3], [0, 2, 0]])
    weight = SparseLinear(dense, frozen=frozen).weight
    for given, expected in (weight, dense), (weight.T, dense.T):
        assert_close(torch.tensor(given), expected)
        assert_close(torch.as_tensor(given, dtype=torch.float64), expected.double())
        assert_close(torch.asarray(given, copy=True), expected)
        assert_close(dense.new_tensor(given), expected)
    other = nn.Linear(3, 2)
    with pytest.raises(RuntimeError, match="incompatible tensor type"):
        other.weight.data = weight
    other.weight.data = weight.clone()
    assert_close(other.weight.data, dense)


def test_gradients_reach_a_weight_by_any_road():
    class Double(torch.autograd.Function):
        forward = staticmethod(lambda ctx, x: 2 * x)
        backward = staticmethod(lambda ctx, grad: 2 * grad)

    layer = SparseLinear(torch.tensor([[0.0, 1], [2, 0]]))
    scale = torch.tensor([[1.0, 2], [3, 4]])
    for result, expected in [
        (Double.apply(layer.weight) * scale, [4, 6]),
        (Double.apply(layer.weight.T) * scale, [6, 4]),
        (torch.as_tensor(layer.weight, dtype=torch.float64) * scale, [2, 3]),
        (layer.weight[1, 0], [0, 1]),
    ]:
        assert torch.autograd.grad(result.sum(), layer.values)[0].tolist() == expected
    (grad,) = torch.autograd.grad(layer(scale).sum(), layer.weight)
    assert grad.to_dense().tolist() == [[0, 6], [4, 0]]
    layer(scale).sum().backward(inputs=[layer.weight])
    assert layer.values.grad.tolist() == [6, 4]


def test_loading_another_pattern_drops_the_gradient():
    layer = SparseLinear(torch.eye(2))
    layer(torch.ones(2)).sum().backward()
    layer.load_state_dict(SparseLinear(2 * torch.eye(2)).state_dict())
    assert layer.values.grad.tolist() == [1, 1]
    layer.load_state_dict(SparseLinear(1 - torch.eye(2)).state_dict())
    assert layer.values.grad is None


def test_a_dense_weight_of_zeros_can_train():
    zeros = torch.zeros(4, 4)
    assert SparseLinear(zeros).weight.nnz == 16
    assert SparseLinear(zeros, frozen=True).weight.nnz == 0
    assert SparseLinear(zeros.to_sparse()).weight.nnz == 0
