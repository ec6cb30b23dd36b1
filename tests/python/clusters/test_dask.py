"""xishu.dask on a cluster of two processes, against one process's results and messages."""

import os
import signal
import sys

import dask
import dask.array as da
import numpy as np
import psutil
import pytest
import scipy.sparse
import torch
from block_support import INDICES, compressed, mixed
from dask.core import flatten
from dask.optimization import cull
from distributed import futures_of, wait
from support import assert_same, holey, numbers

import csr_block_ops as ops
import xishu
from harness.cluster import HOST, loopback_cluster
from xishu.dask import partition, shard_table, spmm, stack_tables


@pytest.fixture(scope="module", autouse=True)
def client():
    with loopback_cluster(workers=2, memory_limit=2 << 30) as client:
        yield client


def write_bands(folder, a, cuts, suffixes=(".mtx",)):
    paths = []
    for i, band in enumerate(np.split(a, cuts)):
        paths.append(folder / f"rows-{i}{suffixes[i % len(suffixes)]}")
        if paths[-1].suffix == ".npz":
            scipy.sparse.save_npz(paths[-1], scipy.sparse.coo_array(band))
        else:
            xishu.write(paths[-1], xishu.Matrix(band))
    return paths


def blocks_of(product):
    return {future.key for future in futures_of(product) if "block" in future.key[0]}


def assert_fails_alike(alone, on_the_cluster):
    with pytest.raises((ValueError, TypeError, IndexError, OSError)) as expected:
        alone()
    with pytest.raises(expected.type) as found:
        on_the_cluster()
    assert str(found.value) == str(expected.value)


def test_the_cluster_is_other_processes_on_loopback(client):
    workers = set(client.run(os.getpid).values())
    assert len(workers - {os.getpid()}) == 2
    sockets = [s for pid in {os.getpid(), *workers} for s in psutil.Process(pid).net_connections()]
    assert {end.ip for s in sockets for end in (s.laddr, s.raddr) if end} == {HOST}


def test_a_product_is_a_lazy_array_with_a_chunk_for_each_thread():
    a, b = scipy.sparse.csr_array(holey(30, 20)), numbers((20, 5))
    product = spmm(a, b)
    assert isinstance(product, da.Array) and product.numblocks == (2, 1)
    assert_same(product.compute(), xishu.spmm(a, b))


def test_blocks_that_would_spill_keep_no_plans(client, monkeypatch):
    a, b = xishu.Matrix(holey(30, 20)), numbers((20, 5))
    for share, planned in (0.4, True), (1e-9, False):
        monkeypatch.setattr("xishu.dask._cluster._SHARE_OF_MEMORY", share)
        product = partition(a) @ b
        blocks = client.gather([f for f in futures_of(product) if f.key in blocks_of(product)])
        assert {isinstance(block.stored, xishu.Matrix) for block in blocks} == {planned}
        assert_same(product.compute(), a @ b)


def test_files_are_stacked_and_cut_anew(tmp_path):
    a, b = holey(40, 30), numbers((30, 7))
    paths = write_bands(tmp_path, a, [3, 3, 31], (".mtx", ".npz", ".mtx.gz", ".npz"))
    parts = partition(paths, blocks=3, dtype=np.float32)
    assert (parts.shape, parts.nnz, parts.dtype) == (a.shape, np.count_nonzero(a), np.float32)
    assert parts.row_chunks == partition(xishu.Matrix(a), blocks=3).row_chunks
    assert_same((parts @ da.from_array(b, (8, 4))).compute(), a @ b)
    assert_same(spmm(paths[0], b).compute(), a[:3] @ b)


@pytest.mark.parametrize("reduce", ["sum", "max"])
def test_no_task_takes_all_of_a_large_b(reduce):
    a, b = xishu.Matrix(holey(12, 64, density=0.5)), da.from_array(numbers((64, 4)), (16, 4))
    with dask.config.set({"array.chunk-size": b.nbytes // 4}):
        product = spmm(partition(a, blocks=2), b, reduce)
    needs = product.dask.get_all_dependencies().values()
    assert max(sum(key[0] == b.name for key in keys) for keys in needs) == 1
    assert_same(product.compute(), xishu.spmm(a, b.compute(), reduce))


def test_a_block_gets_only_the_rows_of_b_that_it_needs():
    a = scipy.sparse.diags_array([1.0, 2.0, 3.0], offsets=[-1, 0, 1], shape=(40, 40))
    parts, b = partition(a, blocks=4), da.from_array(numbers((40, 3)), (10, 3))
    product = parts @ b
    for key, chunks in zip(
        flatten(product.__dask_keys__()), ["01", "012", "123", "23"], strict=True
    ):
        needed, _ = cull(dict(product.dask), [key])
        assert {k[1] for k in needed if k[0] == b.name} == set(map(int, chunks))
    assert parts.bytes_delivered(b) == (40 + 6) * 3 * 8
    assert_same((parts @ product).compute(), a @ (a @ b.compute()))


def test_repeated_products_reuse_the_partition_until_the_matrix_changes(tmp_path):
    dense, b = holey(9, 9), numbers((9, 2))
    matrix, csr = xishu.Matrix(dense), scipy.sparse.csr_array(dense)
    paths = write_bands(tmp_path, dense, [4])
    for get in lambda: matrix, lambda: matrix.T, lambda: csr, lambda: paths:
        assert blocks_of(spmm(get(), b)) == blocks_of(spmm(get(), 2 * b)) != set()
    assert_same(spmm(matrix.T, b).compute(), dense.T @ b)

    csr.data *= 100
    write_bands(tmp_path, 100 * dense, [4])
    for changed in csr, paths:
        assert_same(spmm(changed, b).compute(), 100 * dense @ b)


def test_bad_input_fails_as_on_one_machine(tmp_path):
    a, b = xishu.Matrix(holey(4, 3)), numbers((3, 2))
    outside, falling = (scipy.sparse.csr_array(np.ones((4, 3))) for _ in range(2))
    outside.indices[10], falling.indptr[3] = 3, 1
    for arguments in [
        (a, b.T),
        (a, 1.0),
        (a, b, "median"),
        (a, b * 1j, "max"),
        (a, b.astype(str)),
        (a, scipy.sparse.csr_array(b)),
        (a, np.ma.masked_array(b)),
        (a.with_values(np.ones((a.nnz, 2))), b),
        (a.to_dense(), b),
        (outside, b),
        (falling, b),
    ]:
        assert_fails_alike(lambda x=arguments: xishu.spmm(*x), lambda x=arguments: spmm(*x))
    for bad in b.T, b.astype(str):
        assert_fails_alike(
            lambda x=bad: xishu.spmm(a, x), lambda x=bad: partition(a) @ da.from_array(x)
        )

    (tmp_path / "bad.mtx").write_text("%%MatrixMarket matrix coordinate real general\n2 2 1\n3 1 5")
    for path in tmp_path / "bad.mtx", tmp_path / "absent.mtx":
        assert_fails_alike(lambda x=path: xishu.read(x), lambda x=path: spmm([x], b))


def test_what_only_a_cluster_cannot_take(tmp_path):
    a, b = xishu.Matrix(holey(4, 3)), da.ones((3, 2))
    xishu.write(tmp_path / "wide.mtx", a.T)
    with pytest.raises(ValueError, match="wide.mtx has 4 columns, but .*rows-0.mtx has 3"):
        partition([*write_bands(tmp_path, a.to_dense(), []), tmp_path / "wide.mtx"])
    with pytest.raises(ValueError, match="blocks must be positive, not 0"):
        partition(a, blocks=0)
    with pytest.raises(ValueError, match="A must have two dimensions"):
        spmm(torch.ones(3).to_sparse(), np.ones((1, 2)))
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        spmm(a, b[b[:, 0] > 0])
    with pytest.raises(TypeError, match="B requires a gradient"):
        spmm(a, torch.ones(3, 2, requires_grad=True))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_rows_come_back_in_query_order(client, dtype):
    data, meta = compressed(mixed(dtype))
    table = shard_table(data, meta)
    assert len(table.batch_chunks) == 2
    with dask.config.set({"array.chunk-size": 60}):
        rows = table.indexed_retrieve(INDICES)
    assert rows.numblocks[0] > 1 and str(rows.dtype) in str(dtype)
    expected = ops.indexed_retrieve(data, meta, INDICES)
    assert_same(rows.compute().astype(np.float32), expected.float().numpy())
    assert not any(client.run(lambda: "torch" in sys.modules).values())


def test_a_query_goes_only_to_its_shard():
    table = shard_table(*ops.compress(torch.ones(4, 100, 2)), shards=4)
    rows = table.indexed_retrieve([[3, 0], [1, 5], [3, 9]])
    needed, _ = cull(dict(rows.dask), list(flatten(rows.__dask_keys__())))
    assert {key[1] for key in needed if "shard" in key[0]} == {1, 3}


def test_bad_queries_fail_as_on_one_machine():
    data, meta = compressed(mixed())
    table = shard_table(data, meta)
    for bad in (
        [[0, 0], [3, 0]],
        [[2, 10]],
        [[-1, 0]],
        [1],
        [[0.5, 0]],
        [[[0, 0]]],
        torch.ones(1, 2),
    ):
        assert_fails_alike(
            lambda x=bad: ops.indexed_retrieve(data, meta, x),
            lambda x=bad: table.indexed_retrieve(x),
        )
    for damaged in (data, meta[:-8]), (data[:1], meta):
        assert_fails_alike(lambda x=damaged: ops.check(*x), lambda x=damaged: shard_table(*x))


def test_workers_load_the_parts_of_a_table(client, tmp_path):
    x = mixed()
    for name, (data, meta) in ("first", compressed(x[:1])), ("rest", compressed(x[1:])):
        np.savez(
            tmp_path / name, dense=data[0].numpy(), scattered=data[1].numpy(), meta=meta.numpy()
        )

    def load(name):
        with np.load(tmp_path / f"{name}.npz") as saved:
            return [saved["dense"], saved["scattered"]], saved["meta"]

    table = stack_tables([dask.delayed(load)("first"), client.submit(load, "rest")])
    assert (table.shape, table.batch_chunks) == (x.shape, (1, 2))
    assert_same(table.indexed_retrieve(INDICES).compute(), x[tuple(INDICES.T)].numpy())


def test_results_survive_lost_workers(client, tmp_path):
    a, b, x = holey(40, 30), da.from_array(numbers((30, 7)), (8, 7)), mixed()
    results = [
        partition(xishu.Matrix(a), blocks=4) @ b,
        partition(write_bands(tmp_path, a, [10, 25]), blocks=4) @ b,
        shard_table(*compressed(x), shards=3).indexed_retrieve(INDICES),
    ]
    expected = [a @ b.compute(), a @ b.compute(), x[tuple(INDICES.T)].numpy()]
    wait(futures_of(results))
    # Both go, so that every block and shard is lost wherever it lay. Their nannies start others.
    killed = set(client.run(os.getpid).values())
    for pid in killed:
        os.kill(pid, signal.SIGKILL)
    for found, wanted in zip(dask.compute(*results), expected, strict=True):
        assert_same(found, wanted)
    assert not killed & set(client.run(os.getpid).values())


def test_a_product_survives_a_worker_that_dies_in_it(tmp_path):
    def die_once(chunk, marker=tmp_path / "died"):
        if not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return chunk

    a, b = holey(30, 30), numbers((30, 4))
    parts = partition(xishu.Matrix(a), blocks=4)
    halfway = (parts @ b).map_blocks(die_once, meta=b)
    assert_same((parts @ halfway).compute(), a @ a @ b)
    assert (tmp_path / "died").exists()
