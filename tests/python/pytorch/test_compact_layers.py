"""Frozen layers whose columns are a bitmap. test_module_conformance.py has PyTorch's wrappers."""

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from xishu.nn import SparseLinear, _pattern, sparsify

TYPES = [torch.float32, torch.float16, torch.bfloat16]


def pruned(kept=0.5, dtype=torch.float32, shape=(100, 130)):
    """Of small integers, so that every order of addition gives the same."""
    torch.manual_seed(0)
    dense = nn.Linear(shape[1], shape[0]).requires_grad_(False)
    dense.weight.copy_(torch.randint(1, 4, shape) * (torch.rand(shape) < kept))
    dense.bias.copy_(torch.randint(-3, 4, shape[:1]))
    return dense.to(dtype)


def tokens(*shape, dtype=torch.float32):
    return torch.randint(-1, 2, (*shape, 130)).to(dtype)


def frozen(dense):
    return SparseLinear.from_dense(dense, frozen=True)


@pytest.mark.parametrize("dtype", TYPES)
def test_one_copy_serves_every_batch(dtype):
    dense = pruned(dtype=dtype)
    layer = frozen(dense)
    for shape in (), (0,), (1,), (3,), (2, 9), (100,), (600,):
        x = tokens(*shape, dtype=dtype)
        assert torch.equal(layer(x), dense(x))
    x = tokens(7, 5, dtype=dtype).transpose(0, 1)
    assert torch.equal(layer(x), dense(x))
    assert layer.columns.untyped_storage() not in _pattern._known
    assert sum(b.nbytes for b in layer.buffers()) < 0.65 * dense.weight.nbytes


def test_the_form_follows_the_density_and_the_type():
    assert frozen(pruned(0.3)).columns.ndim == 2
    assert frozen(pruned(0.1)).columns.ndim == 1
    assert frozen(pruned(dtype=torch.float64)).columns.ndim == 1
    assert SparseLinear.from_dense(pruned()).columns.ndim == 1


@pytest.mark.parametrize("assign", [False, True])
def test_either_form_loads_into_any_layer(assign):
    makers = [lambda: frozen(pruned(0.5)), lambda: frozen(pruned(0.05))]
    makers += [lambda: SparseLinear.from_dense(pruned(0.4))]
    x = tokens(4)
    for source in (make() for make in makers):
        for layer in (make() for make in makers):
            layer.load_state_dict(source.state_dict(), assign=assign)
            assert torch.equal(layer(x), source(x))
            assert (layer.columns.ndim == 2) == (layer.frozen and len(layer.values) > 4000)


def test_a_state_with_unsorted_columns_keeps_its_values_in_place():
    state = SparseLinear.from_dense(pruned()).state_dict()
    for key in "columns", "values":
        state[key][:5] = state[key][:5].flip(0)
    layer = frozen(pruned(0.6))
    layer.load_state_dict(state)
    assert torch.equal(layer.weight.to_dense(), pruned().weight)


@pytest.mark.parametrize("byte", [0, 17])
def test_a_spoilt_bitmap_is_refused(byte):
    layer, x = frozen(pruned()), tokens(2)
    state = {key: value.clone() for key, value in layer.state_dict().items()}
    state["columns"][3, byte] ^= 1
    with pytest.raises(RuntimeError, match="number of bits"):
        layer.load_state_dict(state)
    assert torch.equal(layer(x), pruned()(x))
    layer.columns[3, byte] ^= 1
    with pytest.raises(ValueError, match="bits"):
        layer(x)


def test_a_loaded_bitmap_is_checked_and_copied():
    source, layer, x = frozen(pruned()), frozen(pruned(0.05)), tokens(2)
    state = {key: value.clone() for key, value in source.state_dict().items()}
    with pytest.raises(RuntimeError, match="values for"):
        layer.load_state_dict(state | {"values": state["values"][1:]})
    moved = state["columns"].clone()
    moved[0, [0, 23]] = moved[0, [23, 0]]
    with pytest.raises(RuntimeError, match="past the last of 130"):
        layer.load_state_dict(state | {"columns": moved})
    layer.load_state_dict(state)
    for tensor in state.values():
        tensor.zero_()
    assert torch.equal(layer(x), source(x))


@pytest.mark.parametrize("dtype", TYPES)
def test_every_way_of_making_it_gives_one_state(dtype):
    dense = pruned(dtype=dtype)
    wanted = SparseLinear(dense.weight, dense.bias, frozen=True).state_dict()
    dense.weight.data = dense.weight.t().contiguous().t()
    with torch.inference_mode():
        layer = frozen(dense)
    assert_close(layer.state_dict(), wanted, rtol=0, atol=0)
    assert not any(buffer.is_inference() for buffer in layer.buffers())


def test_other_types_gradients_and_bad_input():
    dense, x = pruned(), tokens(5)
    layer = frozen(dense)
    assert torch.equal(layer(x.double()), dense(x).double())
    assert torch.equal(layer(x.int()), dense(x))
    with torch.autocast("cpu"):
        assert_close(layer(x), dense(x))
    x.requires_grad_()
    assert_close(*(torch.autograd.grad(m(x).square().sum(), x) for m in (layer, dense)))
    with pytest.raises(ValueError, match="130"):
        layer(torch.ones(2, 129))
    assert torch.equal(layer.double()(x.double()), dense(x).double())


def test_the_weight_and_the_values_in_a_compiled_graph():
    dense, x = pruned(), tokens(5)
    layer = frozen(dense)

    def both(values):
        given = torch.func.functional_call(layer, {"values": values}, (x,))
        return given.sum(), layer.weight + 0

    values = layer.values.clone().requires_grad_()
    total, weight = torch.compile(both, backend="aot_eager")(values)
    total.backward()
    assert torch.equal(weight, dense.weight)
    assert torch.equal(values.grad, x.sum(0).expand(100, 130)[dense.weight != 0])


def test_sparsify_swaps_at_half_only_to_freeze():
    model = nn.Sequential(pruned(shape=(256, 256)), pruned(0.9, shape=(256, 256)))
    with pytest.warns(UserWarning, match=r"would gain with frozen=True: 0\n"):
        assert [type(m) for m in sparsify(model)] == [nn.Linear, nn.Linear]
    assert [type(m) for m in sparsify(model, frozen=True)] == [SparseLinear, nn.Linear]
