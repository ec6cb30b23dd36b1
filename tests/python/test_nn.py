import copy
import io

import pytest
import torch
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
