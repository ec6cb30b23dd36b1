"""The options of EmbeddingBag, int8 tables and the fused MLP, against PyTorch."""

import pytest
import torch
from block_support import INDICES, MODES, OFFSETS, compressed, dense_of, mixed
from torch import nn
from torch.testing import assert_close

import csr_block_ops as ops
from csr_block_ops import BlockSparseEmbedding, QuantizedEmbedding

pytestmark = pytest.mark.filterwarnings("ignore:Sparse invariant")
each_pooling = pytest.mark.parametrize("pooling", ["sum", "mean", "max"])


def pair(pooling, padding_idx=None, include_last_offset=False, **mode):
    """Rows 0 and 1 are absent from the table, and zeros in PyTorch's."""
    torch.manual_seed(0)
    options = {
        "mode": pooling,
        "padding_idx": padding_idx,
        "include_last_offset": include_last_offset,
    }
    plain = nn.EmbeddingBag(12, 20, **options)
    plain.weight.detach().normal_()[:2] = 0
    return BlockSparseEmbedding(*ops.compress(plain.weight.detach()), **options, **mode), plain


@each_pooling
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("padding_idx", [None, 3, -1])
@pytest.mark.parametrize("form", ["offsets", "equal", "trailing"])
def test_bags_train_as_pytorchs_do(form, padding_idx, mode, pooling):
    table, plain = pair(pooling, padding_idx, form == "trailing", **MODES[mode])
    ids, offsets = torch.tensor([3, 3, 11, 0, 5, 3, 5, 1, 7, 11, 2, 2]), torch.tensor([0, 2, 2, 8])
    weights = torch.rand(12) if pooling == "sum" else None
    if form == "equal":
        ids, weights = (None if x is None else x.view(4, 3) for x in (ids, weights))
        results = table(ids, None, weights, equal_bags=True), plain(ids, None, weights)
    elif form == "trailing":
        ids[-1], used = -5, None if weights is None else weights[:8]
        results = table(ids, offsets, weights), plain(ids[:8], offsets, used)
    else:
        results = table(ids, offsets, weights), plain(ids, offsets, weights)
    assert_close(*results)
    for result in results:
        (result - 1).square().sum().backward()
    table.sgd_step(0.5) if table.sparse else torch.optim.SGD(table.parameters(), 0.5).step()
    assert_close(dense_of(table)[2:], (plain.weight - 0.5 * plain.weight.grad)[2:].detach())


def test_padding_is_a_row_of_every_batch_and_gives_zeros():
    table = BlockSparseEmbedding(*compressed(mixed()), mode="mean", padding_idx=4)
    assert not table([[1, 4]]).any()
    bags = torch.tensor([[[0, 1], [1, 4], [2, 4]], [[0, 1], [0, 0], [0, 4]]])
    expected = torch.stack([mixed()[0, 1], mixed()[0, 1] / 2])
    assert_close(table(bags, equal_bags=True), expected)
    found = ops.retrieve_bag(
        table.data, table.meta, bags, mode="mean", padding_idx=4, equal_bags=True
    )
    assert_close(found, expected)


def test_weights_past_the_last_offset_get_no_gradient():
    table, weights = pair("sum", include_last_offset=True)[0], torch.ones(3, requires_grad=True)
    table([4, 5, 99], [0, 2], weights).sum().backward()
    assert_close(weights.grad, torch.cat([table([4, 5]).sum(1), torch.zeros(1)]))


@pytest.mark.parametrize(
    ("error", "text", "call"),
    [
        (ValueError, "no weights", lambda t: t([2], [0], [1.0])),
        (ValueError, "no offsets", lambda t: t([[2]], [0], equal_bags=True)),
        (ValueError, "dimensions", lambda t: t([2], equal_bags=True)),
        (IndexError, "padding_idx", lambda t: BlockSparseEmbedding.empty((3, 2), padding_idx=3)),
        (RuntimeError, "no_grad", lambda t: t.mlp([nn.Linear(20, 2)], [2])),
        (ValueError, r"layers\[1\]", lambda t: t.mlp([nn.Linear(20, 2), nn.Tanh()], [2])),
        (ValueError, r"layers\[0\]", lambda t: t.mlp([nn.Dropout()], [2])),
        (
            ValueError,
            "weights is 3",
            lambda t: t.quantize().mlp(nn.Sequential(nn.Linear(3, 2)).requires_grad_(False), [2]),
        ),
        (TypeError, "int8", lambda t: BlockSparseEmbedding(t.quantize().data, t.meta)),
        (RuntimeError, "int8", lambda t: t.load_state_dict(t.quantize().state_dict())),
        (RuntimeError, "int8", lambda t: t.quantize().load_state_dict(t.state_dict())),
    ],
)
def test_errors(error, text, call):
    with pytest.raises(error, match=text):
        call(pair("max")[0])


@each_pooling
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16])
def test_an_int8_table_is_called_the_same_way(dtype, pooling):
    table = BlockSparseEmbedding(*compressed(mixed(dtype)), mode=pooling, padding_idx=3)
    table.remove([[0, 2]]), table.ensure([[0, 7]], torch.nn.init.normal_)
    served, exact = table.quantize(), dense_of(table).double()
    decoded = ops.decompress(served.data, served.meta)
    assert ((decoded - exact).abs().amax(2) <= (exact.amax(2) - exact.amin(2)) / 510 + 1e-6).all()
    assert not list(served.parameters()) and served.dense.shape == (3, 5 + 8)
    assert torch.equal(served.contains(INDICES), table.contains(INDICES))

    twin = BlockSparseEmbedding(*ops.compress(decoded), mode=pooling, padding_idx=3)
    for arguments in (INDICES,), (INDICES, OFFSETS):
        assert_close(served(*arguments), twin(*arguments).to(dtype))
    weights, bias = torch.randn(5, 4), torch.randn(4)
    assert_close(
        *(ops.retrieve_mm(m.data, m.meta, INDICES, weights, bias, "gelu") for m in (served, twin))
    )


def test_an_absent_int8_row_ignores_nan_weights():
    served = pair("sum")[0].quantize()
    found = ops.retrieve_mm(served.data, served.meta, [0, 5], torch.full((20, 1), torch.nan), [2.0])
    assert found[0] == 2 and found[1].isnan()


def test_hashed_int8_rows_take_a_third_of_the_bytes(tmp_path):
    torch.manual_seed(0)
    ids = torch.randint(2**40, (10_000,))
    table = BlockSparseEmbedding.empty((2**40, 64))
    table.ensure(ids, nn.init.normal_)
    torch.save(table.quantize().state_dict(), tmp_path / "int8.pt")
    served = QuantizedEmbedding.empty(table.shape)
    served.load_state_dict(torch.load(tmp_path / "int8.pt", mmap=True), assign=True)
    assert (tmp_path / "int8.pt").stat().st_size < 0.35 * table.dense.nbytes
    assert_close(served(ids), table(ids), rtol=0, atol=0.02)


@each_pooling
@pytest.mark.parametrize("int8", [False, True])
@torch.no_grad()
def test_a_fused_mlp_is_the_separate_steps(int8, pooling):
    table = pair(pooling, 3)[0]
    table = table.quantize() if int8 else table
    tower = nn.Sequential(
        nn.Linear(20, 70),
        nn.ReLU(),
        nn.Dropout(),
        nn.Linear(70, 9, False),
        nn.GELU(),
        nn.Linear(9, 1),
    ).eval()
    ids = torch.randint(12, (100, 3))
    assert_close(table.mlp(tower, ids, equal_bags=True), tower(table(ids, equal_bags=True)))
    assert_close(table.mlp(tower, ids[:, 0], [0, 0, 40]), tower(table(ids[:, 0], [0, 0, 40])))
    assert_close(table.mlp(tower, ids[:, 0]), tower(table(ids[:, 0])))
    assert table.mlp(tower, ids[:0, 0]).shape == (0, 1)
