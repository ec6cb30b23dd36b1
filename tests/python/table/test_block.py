"""csr_block_ops' functions against plain PyTorch: values, gradients, bad input and storage."""

import mmap

import numpy as np
import pytest
import safetensors.torch
import torch
from block_support import (
    INDICES,
    LOOKUPS,
    OFFSETS,
    SHAPE,
    compressed,
    mixed,
    operands,
    rows_of,
    trainable,
)
from hypothesis import given
from hypothesis import strategies as st
from torch.autograd import gradcheck
from torch.testing import assert_close

import csr_block_ops as ops

TYPES = [torch.float32, torch.float64, torch.float16, torch.bfloat16]


@given(
    shape=st.lists(st.integers(0, 70), min_size=2, max_size=3),
    dtype=st.sampled_from(TYPES),
    block_size=st.integers(1, 100),
    threshold=st.sampled_from([0, 0.1, 0.6, 1, "auto"]),
    transposed=st.booleans(),
)
def test_compression_loses_nothing(shape, dtype, block_size, threshold, transposed):
    torch.manual_seed(0)
    x = torch.randn(shape) * (torch.rand(shape) < torch.rand(*shape[:-1], 1) * 2 - 1)
    x = (x.transpose(0, -1) if transposed else x).to(dtype)
    data, meta = ops.compress(x, block_size, threshold)
    ops.check(data, meta)
    assert ops.describe(meta).shape == x.shape
    assert data[0].data_ptr() % 128 == 0 or not data[0].numel()
    assert_close(ops.decompress(data, meta), x, rtol=0, atol=0)
    stored = ops.stored_rows(data, meta)
    assert torch.equal(stored, (x != 0).any(-1).nonzero())
    assert torch.equal(ops.indexed_retrieve(data, meta, stored), rows_of(x, stored))


@given(st.lists(st.integers(0, 200)), st.lists(st.integers(0, 200)), st.booleans())
def test_rows_add_up_or_replace(first, second, replace):
    rows = torch.arange(3.0 * len(first + second)).reshape(-1, 3)
    expected = torch.zeros(201, 3)
    for place, (index, row) in enumerate(zip(first + second, rows, strict=True)):
        expected[index] = row if replace and place >= len(first) else expected[index] + row
    table = ops.compress_rows(first, rows[: len(first)], (201, 3))
    table = ops.insert_rows(*table, second, rows[len(first) :], replace=replace)
    assert torch.equal(ops.decompress(*table), expected)
    assert ops.describe(table[1]).dense_rows == len({*first, *second})


def test_the_shape_costs_nothing():
    last = [[2**30 - 1, 2**32 - 1]]
    data, meta = ops.compress_rows(np.array(last), np.ones((1, 4), "f4"), (2**30, 2**32, 4))
    assert meta.nbytes < 256
    assert ops.indexed_retrieve(data, meta, [*last, [0, 0]]).sum(1).tolist() == [4, 0]


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("name", LOOKUPS)
def test_lookups(name, dtype):
    ours, plain, _ = LOOKUPS[name]
    x, others = mixed(dtype), operands(name, dtype)
    expected = plain(x.double(), *(other.double() for other in others))
    tolerance = 8 * torch.finfo(dtype).eps
    assert_close(ours(*compressed(x), *others), expected.to(dtype), rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("name", LOOKUPS)
def test_gradients_of_lookups(name):
    (data, meta), others, ours = trainable(), operands(name), LOOKUPS[name][0]
    assert all(values.numel() for values in data)
    inputs = [*data, *others]
    assert gradcheck(lambda *x: ours(x[:2], meta, *x[2:]), inputs)
    expected = torch.autograd.grad(ours(data, meta, *others).sum(), inputs)
    for wanted in [range(len(inputs)), *([i] for i in range(len(inputs)))]:
        some = [x if i in wanted else x.detach() for i, x in enumerate(inputs)]
        result = ours(some[:2], meta, *some[2:], sparse_grad=True)
        found = torch.autograd.grad(result.sum(), [some[i] for i in wanted])
        for i, grad in zip(wanted, found, strict=True):
            assert grad.is_sparse == (i < 2)
            assert torch.equal(grad.to_dense(), expected[i])


@pytest.mark.parametrize("replace", [False, True])
def test_gradients_of_building(replace):
    (data, meta), rows = trainable(), torch.randn(8, 5, dtype=torch.float64, requires_grad=True)
    assert gradcheck(lambda *d: ops.decompress(d, meta), data, fast_mode=True)
    assert gradcheck(lambda r: tuple(ops.compress_rows(INDICES, r, SHAPE)[0][:1]), rows)
    assert gradcheck(
        lambda *x: tuple(ops.insert_rows(x[:2], meta, INDICES, x[2], replace=replace)[0]),
        [*data, rows],
    )


@pytest.mark.parametrize("sparse_grad", [False, True])
def test_compress_gives_stored_elements_their_gradient(sparse_grad):
    x = mixed().requires_grad_()
    ops.indexed_retrieve(*compressed(x), INDICES, sparse_grad=sparse_grad).sum().backward()
    (expected,) = torch.autograd.grad(rows_of(x).sum(), x)
    assert torch.equal(x.grad, expected * (x != 0))


def test_a_second_derivative_is_an_error_rather_than_zero():
    data, meta = trainable()
    (grad,) = torch.autograd.grad(
        ops.indexed_retrieve(data, meta, INDICES).square().sum(), data[0], create_graph=True
    )
    with pytest.raises(NotImplementedError):
        grad.sum().backward()


def test_any_strides_and_types():
    x = mixed(torch.float32)
    (dense, scattered), meta = compressed(x)
    weights = torch.randn(3, 5, dtype=torch.float64).T
    padded = torch.nn.functional.pad(dense, (0, 3))[:, :5]
    for rows in padded, dense.T.contiguous().T:
        data = rows, scattered.repeat_interleave(2)[::2]
        for indices in INDICES.int(), INDICES.T.contiguous().T, INDICES.byte(), INDICES.tolist():
            assert_close(
                ops.retrieve_mm(data, meta, indices, weights), rows_of(x) @ weights.float()
            )
    assert ops.sparse_block_mm(rows_of(x), weights).dtype == torch.float64
    with torch.autocast("cpu"):
        assert ops.sparse_block_mm(rows_of(x), weights.float()).dtype == torch.bfloat16
    assert torch.equal(ops.decompress([dense.half(), scattered.half()], meta), x.half())


def test_offsets_with_and_without_the_last():
    table, closed, queries = compressed(mixed()), [*OFFSETS.tolist(), 8], torch.ones(4, 5)
    bags = ops.retrieve_bag(*table, INDICES, closed, include_last_offset=True)
    assert torch.equal(bags, ops.retrieve_bag(*table, INDICES, OFFSETS))
    attended = ops.retrieve_attention(*table, INDICES, closed, queries)
    assert torch.equal(attended, ops.retrieve_attention(*table, INDICES, OFFSETS, queries))
    assert ops.retrieve_bag(*table, INDICES[:0], []).shape == (0, 5)


def test_update_adds_gradients_that_have_piled_up():
    data, meta = trainable()
    for _ in range(2):
        ops.indexed_retrieve(data, meta, INDICES, sparse_grad=True).square().sum().backward()
    stale = ops.indexed_retrieve(data, meta, INDICES).sum()
    expected = [values.detach() - 0.5 * values.grad.to_dense() for values in data]
    ops.update(data, meta, [values.grad for values in data], -0.5)
    assert_close(data, expected)
    with pytest.raises(RuntimeError, match="inplace"):
        stale.backward()


@pytest.mark.parametrize(
    ("error", "text", "call"),
    [
        (IndexError, "10", lambda d, m: ops.indexed_retrieve(d, m, [[0, 10]])),
        (IndexError, "-1", lambda d, m: ops.indexed_retrieve(d, m, [[-1, 0]])),
        (IndexError, "3", lambda d, m: ops.insert_rows(d, m, [[3, 0]], torch.ones(1, 5))),
        (ValueError, "indices", lambda d, m: ops.indexed_retrieve(d, m, [1, 2])),
        (ValueError, "indices", lambda d, m: ops.indexed_retrieve(d, m, 1)),
        (TypeError, "indices", lambda d, m: ops.indexed_retrieve(d, m, INDICES.float())),
        (ValueError, "CPU", lambda d, m: ops.indexed_retrieve(d, m, INDICES.to("meta"))),
        (TypeError, "list of two", lambda d, m: ops.indexed_retrieve(m, d, INDICES)),
        (TypeError, "data", lambda d, m: ops.indexed_retrieve([d[0], d[1].half()], m, INDICES)),
        (TypeError, "meta", lambda d, m: ops.indexed_retrieve(d, m.float(), INDICES)),
        (ValueError, "meta", lambda d, m: ops.indexed_retrieve(d, m[:-8], INDICES)),
        (ValueError, "dense", lambda d, m: ops.indexed_retrieve([d[0][1:], d[1]], m, INDICES)),
        (ValueError, "weights", lambda d, m: ops.retrieve_mm(d, m, INDICES, torch.ones(4, 2))),
        (TypeError, "weights", lambda d, m: ops.retrieve_mm(d, m, INDICES, None)),
        (TypeError, "offsets", lambda d, m: ops.retrieve_bag(d, m, INDICES, None)),
        (ValueError, "weights", lambda d, m: ops.retrieve_mm(d, m, INDICES, torch.ones(5))),
        (ValueError, "bias", lambda d, m: ops.retrieve_mm(d, m, INDICES, torch.eye(5), [1, 2])),
        (TypeError, "real", lambda d, m: ops.retrieve_mm(d, m, INDICES, torch.eye(5) * 1j)),
        (
            ValueError,
            "relu",
            lambda d, m: ops.retrieve_mm(d, m, INDICES, torch.eye(5), None, "tanh"),
        ),
        (ValueError, "mean", lambda d, m: ops.retrieve_bag(d, m, INDICES, OFFSETS, "min")),
        (
            (ValueError, IndexError),
            "offsets",
            lambda d, m: ops.retrieve_bag(d, m, INDICES, [0, 5, 2]),
        ),
        (
            ValueError,
            "offsets",
            lambda d, m: ops.retrieve_bag(d, m, INDICES, [], include_last_offset=True),
        ),
        (
            ValueError,
            "queries",
            lambda d, m: ops.retrieve_attention(d, m, INDICES, [0], torch.ones(1, 4)),
        ),
        (ValueError, "weights", lambda d, m: ops.sparse_block_mm(torch.eye(2), torch.eye(3))),
        (ValueError, "shape", lambda d, m: ops.decompress(d, m, shape=(30, 5))),
        (TypeError, "COO", lambda d, m: ops.update(d, m, d, 1)),
        (ValueError, "dimensions", lambda d, m: ops.compress(torch.ones(3))),
        (TypeError, "float32", lambda d, m: ops.compress(INDICES)),
        (ValueError, "block_size", lambda d, m: ops.compress(torch.eye(2), -1)),
        (ValueError, "threshold", lambda d, m: ops.compress(torch.eye(2), 64, float("nan"))),
        (ValueError, "auto", lambda d, m: ops.compress(torch.eye(2), 64, "best")),
        (ValueError, "rows", lambda d, m: ops.compress_rows([0], torch.ones(1, 2), (4, 3))),
        (ValueError, "shape", lambda d, m: ops.compress_rows([0], torch.ones(1, 2), (2,))),
        (ValueError, "shape", lambda d, m: ops.compress_rows([0], torch.ones(1, 2), (2**63, 2))),
    ],
)
def test_bad_input(error, text, call):
    with pytest.raises(error, match=text):
        call(*compressed(mixed()))


def test_damaged_meta_is_an_error_or_other_rows():
    data, meta = compressed(mixed())
    refused = 0
    for place in range(len(meta)):
        damaged = meta.clone()
        damaged[place] ^= 0x81
        try:
            assert ops.indexed_retrieve(data, damaged, INDICES).shape == (8, 5)
            assert len(ops.stored_rows(data, damaged)) == 6
        except (ValueError, IndexError):
            refused += 1
    assert refused > len(meta) / 2


@pytest.mark.parametrize("x", [mixed(torch.bfloat16), torch.ones(2, 2), torch.zeros(2, 2)])
def test_storage(x, tmp_path):
    data, meta = compressed(x)
    torch.save((data, meta), tmp_path / "table.pt")
    for mapped in False, True:
        assert torch.equal(ops.decompress(*torch.load(tmp_path / "table.pt", mmap=mapped)), x)
    named = {"dense": data[0], "scattered": data[1], "meta": meta}
    safetensors.torch.save_file(named, tmp_path / "table.safetensors")
    named = safetensors.torch.load_file(tmp_path / "table.safetensors")
    assert torch.equal(ops.decompress([named["dense"], named["scattered"]], named["meta"]), x)


def test_an_update_reaches_a_shared_mapping(tmp_path):
    torch.save(compressed(mixed()), tmp_path / "table.pt")
    with torch.serialization.set_default_mmap_options(mmap.MAP_SHARED):
        writer, reader = (torch.load(tmp_path / "table.pt", mmap=True) for _ in range(2))
    ops.update(*writer, [values.to_sparse(1) for values in writer[0]], 1)
    assert torch.equal(ops.decompress(*reader), 2 * mixed())


OUT_CALLS = {
    "retrieve": lambda d, m, x, **k: ops.indexed_retrieve(d, m, INDICES, **k),
    "retrieve_mm": lambda d, m, x, **k: ops.retrieve_mm(d, m, INDICES, x, x[0], "relu", **k),
    "bag": lambda d, m, x, **k: ops.retrieve_bag(d, m, INDICES, OFFSETS, "mean", **k),
    "attention": lambda d, m, x, **k: ops.retrieve_attention(d, m, INDICES, OFFSETS, x[:4], **k),
    "mm": lambda d, m, x, **k: ops.sparse_block_mm(x, x, **k),
    "decompress": lambda d, m, x, **k: ops.decompress(d, m, **k),
}


@pytest.mark.parametrize("name", OUT_CALLS)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_out(name, dtype):
    call, table, x = OUT_CALLS[name], compressed(mixed(dtype)), torch.randn(5, 5).to(dtype)
    expected = call(*table, x)
    blank = torch.full_like(expected, torch.nan)
    for out in blank.clone(), blank.mT.contiguous().mT, blank.double():
        assert call(*table, x, out=out) is out
        assert_close(out.to(dtype), expected)
    with pytest.raises(ValueError, match="out has shape"):
        call(*table, x, out=blank[1:])
    with pytest.raises(ValueError, match="cannot carry gradients"):
        call(*trainable(dtype), x.requires_grad_(), out=blank)


def test_out_may_overlap_an_input_and_survives_a_bad_index():
    data, meta = ops.compress(torch.tensor([[1.0], [2.0]]))
    assert ops.indexed_retrieve(data, meta, [1, 0], out=data[0]).tolist() == [[2], [1]]
    out = torch.full((5001, 1), 7.0)
    with pytest.raises(IndexError):
        ops.indexed_retrieve(data, meta, [0] * 5000 + [2], out=out)
    assert (out == 7).all()


def test_a_scale_cannot_silently_go_untrained():
    scale = torch.tensor(2.0, requires_grad=True)
    with pytest.raises(TypeError, match="scale gets no gradient"):
        ops.retrieve_attention(*trainable(), INDICES, OFFSETS, torch.ones(4, 5), scale=scale)
