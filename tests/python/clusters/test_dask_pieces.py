"""How xishu.dask cuts and joins. This needs no cluster, so it can try many more cases."""

import gc
import weakref

import dask
import dask.array as da
import ml_dtypes
import numpy as np
import pytest
import scipy.sparse
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import assert_same, holey, matrices, numbers

import csr_block_ops as ops
import xishu
from xishu.dask import _cluster, _matrix, _partition, partition, shard_table, spmm, stack_tables

REDUCTIONS = ["sum", "mean", "max", "min"]


@pytest.fixture(autouse=True, scope="module", params=["planned", "unplanned"])
def memory(request):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_cluster, "stays_in_memory", lambda _: request.param == "planned")
        yield


def in_steps(a, b, reduce="sum", chunks=3):
    """With a step for each chunk of B."""
    parts = partition(a, blocks=2)
    with dask.config.set({"array.chunk-size": 1}):
        product = spmm(parts, da.from_array(b, chunks), reduce)
    result = product.compute()
    assert (result.shape, result.dtype) == (product.shape, product.dtype)
    return result


@given(matrices(), st.integers(1, 6), st.integers(1, 9), st.sampled_from(REDUCTIONS), st.booleans())
def test_any_matrix_in_any_pieces(a, blocks, chunk, reduce, is_tight):
    b, parts = numbers((a.shape[1], 5)), partition(a, blocks)
    with dask.config.set({"array.chunk-size": 200 if is_tight else "1 MB"}):
        product = spmm(parts, da.from_array(b, (chunk, 3)), reduce)
    found, expected = product.compute(), xishu.spmm(a, b, reduce)
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    np.testing.assert_allclose(found, expected, 1e-14)


@pytest.mark.parametrize("reduce", ["sum", "mean", "max"])
@pytest.mark.parametrize("dtype", [*"?bBiqefD", ml_dtypes.bfloat16])
def test_types_are_those_of_one_machine(dtype, reduce):
    reduce = "sum" if (dtype, reduce) == ("D", "max") else reduce
    a, b = xishu.Matrix(holey(6, 9, dtype)), numbers((9, 2), dtype)
    expected = xishu.spmm(a, b, reduce)
    for found in spmm(a, b, reduce).compute(), in_steps(a, b, reduce):
        assert found.dtype == expected.dtype
        np.testing.assert_allclose(found.astype(complex), expected.astype(complex), 1e-6)


def test_steps_round_half_types_once():
    b = np.array([2048, 1, 1, 1, 1], np.float16)
    assert in_steps(xishu.Matrix(np.ones((1, 5), np.float16)), b, chunks=1) == 2052


@pytest.mark.parametrize("reduce", REDUCTIONS)
def test_absent_entries_ignore_infinity_and_nan(reduce):
    a = xishu.Matrix([[1.0, 0, 1], [0, 1, 0], [0, 0, 0], [1, 1, 0], [0, 0, 1]])
    b = np.array([[np.inf, np.nan, -1], [-2, -3, np.nan], [-np.inf, 1, -4]])
    assert_same(in_steps(a, b, reduce, chunks=(1, 3)), xishu.spmm(a, b, reduce))


@pytest.mark.parametrize("shape", [(9,), (9, 0), (9, 70), (4, 9, 2), (2, 2, 9, 1), "heads"])
def test_vectors_batches_and_heads(shape):
    a = xishu.Matrix(holey(7, 9))
    if shape == "heads":
        a, shape = a.with_values(numbers((a.nnz, 4))), (9, 4, 2)
    b = numbers(shape)
    assert_same(spmm(a, b).compute(), a @ b)
    assert_same(in_steps(a, b, "min", (*[3] * (b.ndim - 1), 70)), xishu.spmm(a, b, "min"))


def test_tensors():
    dense = torch.tensor(holey(5, 4))
    assert_same(spmm(dense.to_sparse(), dense.T).compute(), (dense @ dense.T).numpy())


def test_blocks_have_equal_work(tmp_path):
    lengths = 3000 // np.arange(1, 20001) + (np.arange(20000) < 5000)
    rows = np.repeat(np.arange(len(lengths)), lengths)
    a = scipy.sparse.coo_array((np.ones(len(rows)), (rows, np.arange(len(rows))))).tocsr()
    scipy.sparse.save_npz(tmp_path / "a.npz", a)
    for source in a, tmp_path / "a.npz":
        cuts = np.cumsum([0, *partition(source, blocks=4).row_chunks])
        work = np.diff(a.indptr[cuts] + cuts)
        assert len(work) == 4 and work.max() < 1.1 * work.mean()


def test_a_partition_dies_with_its_matrix():
    a = xishu.Matrix(np.eye(3))
    spmm(a, np.ones(3))
    kept = weakref.ref(list(_matrix._partitions.values())[-1][1])
    del a
    gc.collect()
    assert kept() is None


def test_edits_and_new_values_are_seen():
    a, b = xishu.Matrix.empty((2, 2)), np.ones(2)
    for value in 1, 2:
        a[1, 0] = value
        assert spmm(a, b).compute().tolist() == [0, value]
    values = np.zeros(1)
    trained = a.with_values(values)
    for values[0] in 3, 4:
        assert spmm(trained, b).compute().tolist() == [0, values[0]]


def test_a_changed_file_is_not_read_again(tmp_path):
    path = str(tmp_path / "a.mtx")
    xishu.write(path, xishu.Matrix(np.eye(2)))
    stamps = _partition.stamp_files([path])
    xishu.write(path, xishu.Matrix(np.ones((2, 2))))
    with pytest.raises(OSError, match="has changed since"):
        _partition.of_files([path], stamps, None, None)


@given(
    st.sampled_from(
        [(7, 50, 6), (40, 3, 6), (3, 128, 6), (500, 6), (5, 2, 70000), (0, 4, 6), (2, 0, 6)]
    ),
    st.sampled_from([0, 0.01, 0.3, 1]),
    st.integers(1, 8),
)
def test_any_table_in_any_shards(shape, stored, shards):
    rng = np.random.default_rng(shards)
    density = rng.choice([0.2, 1], shape[:-1]) * (rng.random(shape[:-1]) < stored)
    x = (rng.random(shape) < density[..., None]) * rng.random(shape, np.float32)
    data, meta = ops.compress(torch.from_numpy(x), density_threshold="auto")
    table = shard_table(data, meta, shards)
    indices = rng.permutation(np.argwhere(np.ones(shape[:-1])))
    assert_same(table.indexed_retrieve(indices).compute(), x[tuple(indices.T)])
    held = [node() for node in table._shards.values()]
    assert sum(len(s.dense) for s in held) == len(data[0])
    assert sum(len(s.scattered) for s in held) == len(data[1])


@pytest.mark.parametrize("form", ["float32", "bfloat16", "int8"])
@pytest.mark.parametrize("mode", ["sum", "mean", "max"])
@pytest.mark.parametrize("gap", [1, 1000], ids=["version 1", "version 2"])
def test_bags_over_shards(gap, mode, form):
    torch.manual_seed(0)
    ids = torch.arange(5000) * gap
    table = ops.BlockSparseEmbedding.empty(
        (10**7, 3), dtype=getattr(torch, form.replace("int8", "float"))
    )
    table.ensure(ids, torch.nn.init.normal_)
    if gap > 1:
        table.remove(ids[::3])
    table = table.quantize() if form == "int8" else table.requires_grad_(False)
    assert ops.describe(table.meta).version == 1 + (gap > 1) or form == "int8"
    sharded, bags = shard_table(table.data, table.meta, 3), ids[torch.randint(5000, (9, 4))]
    bags[2], weights = 0, None if mode == "max" else torch.randint(4, (9, 4)).float()
    for arguments, options in [
        ((bags, None, mode, weights), {"equal_bags": True, "padding_idx": 0}),
        ((bags.flatten(), [0, 0, 7, 30], mode), {"include_last_offset": True}),
        ((bags[:0, 0], [], mode), {}),
    ]:
        with dask.config.set({"array.chunk-size": 24}):
            found = sharded.retrieve_bag(*arguments, **options).compute()
        expected = ops.retrieve_bag(table.data, table.meta, *arguments, **options)
        torch.testing.assert_close(torch.tensor(found.astype("f4")).to(expected.dtype), expected)
    with pytest.raises(IndexError, match="offsets"):
        sharded.retrieve_bag(ids, [1])


def test_shards_store_equally_much():
    indices = [[batch, row] for batch in range(10) for row in range(500 if batch < 2 else 125)]
    data, meta = ops.compress_rows(indices, torch.ones(len(indices), 1), (10**6, 10**12, 1))
    table = shard_table(data, meta, 4)
    assert table.batch_chunks == (1, 1, 4, 10**6 - 6)
    assert table.indexed_retrieve(da.from_array([[9, 124], [9, 125]])).compute().tolist() == [
        [1],
        [0],
    ]


def test_tensors_stack():
    x = torch.arange(12.0).reshape(6, 2)
    table = stack_tables([dask.delayed(ops.compress)(part) for part in x.tensor_split([2, 2])])
    assert_same(table.indexed_retrieve([5, 0, 2, 1]).compute(), x[[5, 0, 2, 1]].numpy())


def test_parts_must_stack():
    parts = [dask.delayed(ops.compress)(torch.ones(2, rows, 3)) for rows in (4, 5)]
    with pytest.raises(
        ValueError, match=r"parts\[1\] is float32 \(2, 5, 3\), which does not stack"
    ):
        stack_tables(parts)
    with pytest.raises(TypeError, match=r"must give \(data, meta\), not int"):
        stack_tables([dask.delayed(int)()])
    with pytest.raises(ValueError, match="parts is empty"):
        stack_tables([])


def test_columns_beyond_32_bits():
    a = xishu.Matrix.from_coo([0, 0, 1], [2**33 + 1, 0, 2**33 + 2], [1, 2, 3], (2, 2**33 + 3))
    b = da.concatenate([da.from_array([5]), da.zeros(2**33, dtype=int), da.from_array([10, 100])])
    assert spmm(a, b).compute().tolist() == [20, 300]
