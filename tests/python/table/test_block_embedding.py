"""BlockSparseEmbedding against torch.nn.Embedding."""

import copy
import pickle
from pathlib import Path

import pytest
import safetensors.torch
import torch
from block_support import INDICES, MODES, OFFSETS, SHAPE, compressed, dense_of, mixed, rows_of
from torch.testing import assert_close

import csr_block_ops as ops
from csr_block_ops import BlockSparseEmbedding

pytestmark = pytest.mark.filterwarnings("ignore:Sparse invariant")

SAMPLES = Path(__file__).parents[2] / "samples"
OPTIMIZERS = {
    "SGD": lambda p: torch.optim.SGD(p, 0.1),
    "momentum": lambda p: torch.optim.SGD(p, 0.1, momentum=0.9),
    "Adagrad": lambda p: torch.optim.Adagrad(p, 0.1),
    "SparseAdam": lambda p: torch.optim.SparseAdam(list(p), 0.1),
    "Adam": lambda p: torch.optim.Adam(p, 0.1),
}


@pytest.mark.parametrize("start", ["mixed", "empty"])
@pytest.mark.parametrize("name", OPTIMIZERS)
def test_training_follows_pytorch_across_an_insertion(name, start):
    x, sparse = mixed() * (start == "mixed"), name != "Adam"
    ours = BlockSparseEmbedding(*compressed(x), sparse=sparse)
    plain = torch.nn.Embedding.from_pretrained(x.flatten(0, 1).clone(), False, sparse=sparse)
    optimizers = [OPTIMIZERS[name](module.parameters()) for module in (ours, plain)]
    ids, stored = INDICES[:, 0] * SHAPE[1] + INDICES[:, 1], x != 0
    for step in range(4):
        if step == 2:  # An absent row, and a scattered one.
            ours.insert([[0, 0], [1, 4]], torch.zeros(2, 5), optimizer=optimizers[0])
            stored[0, 0] = stored[1, 4] = True
        results = ours(INDICES), plain(ids) * rows_of(stored)
        for rows, optimizer in zip(results, optimizers, strict=True):
            optimizer.zero_grad()
            (rows - 1).square().sum().backward()
            optimizer.step()
        assert ours.dense.grad.is_sparse == sparse
        assert_close(dense_of(ours), plain.weight.detach().reshape(SHAPE))
    assert dense_of(ours)[0, 0].all()


def test_a_gradient_holds_the_touched_rows_alone():
    table = BlockSparseEmbedding(*ops.compress(torch.ones(1000, 4)), mode="mean")
    table([5, 900, 5, 5], [0, 2]).sum().backward()
    assert table.dense.grad._indices().tolist() == [[5, 900]]
    table.sgd_step(2)
    assert table([5, 6, 900])[:, 0].tolist() == [-2, 1, 0]
    assert table.dense.grad is None


@pytest.mark.parametrize("assign", [False, True])
def test_a_state_dict_loads_into_a_table_with_other_rows(assign, tmp_path):
    source = torch.nn.Sequential(BlockSparseEmbedding(*compressed(mixed())))
    safetensors.torch.save_file(source.state_dict(), tmp_path / "model.safetensors")
    model = torch.nn.Sequential(BlockSparseEmbedding.empty(SHAPE, dtype=torch.float64))
    optimizer = torch.optim.SGD(model.parameters(), 1)
    state = safetensors.torch.load_file(tmp_path / "model.safetensors")
    model.load_state_dict(state, assign=assign)
    assert torch.equal(dense_of(model[0]), mixed())
    assert (model[0].dense.data_ptr() == state["0.dense"].data_ptr()) == assign
    if not assign:
        assert model[0].dense.data_ptr() % 128 == 0
        model(INDICES).sum().backward()
        optimizer.step()
        assert torch.equal(dense_of(model[0])[0, 2], mixed()[0, 2] - 1)


def test_a_bad_state_dict_changes_nothing():
    table = BlockSparseEmbedding(*compressed(mixed()))
    good = BlockSparseEmbedding(*compressed(mixed().flip(1) * 2)).state_dict()
    for state in (
        BlockSparseEmbedding.empty((3, 11, 5)).state_dict(),
        {**good, "meta": good["meta"][:-8]},
        {"dense": good["dense"]},
    ):
        with pytest.raises(RuntimeError, match="cannot load the table"):
            table.load_state_dict(state, strict=False)
        assert torch.equal(dense_of(table), mixed())


def test_it_behaves_as_a_module():
    table = BlockSparseEmbedding(*compressed(mixed()))
    assert table.shape == SHAPE and "stored_rows=6" in repr(table)
    for other in copy.deepcopy(table), pickle.loads(pickle.dumps(table)):
        assert torch.equal(other(INDICES, OFFSETS), table(INDICES, OFFSETS))
    assert torch.equal(table.bfloat16()(INDICES), rows_of(mixed()).bfloat16())
    with pytest.raises(ValueError, match="offsets"):
        table(INDICES, per_sample_weights=torch.ones(8))


@pytest.mark.parametrize("mode", ["sum", "mean"])
def test_a_fused_step_is_the_ordinary_one(mode):
    tables = [BlockSparseEmbedding(*compressed(mixed()), mode=mode, fused=f) for f in (True, False)]
    for table in tables:
        indices, weights = INDICES.clone(), torch.linspace(-1, 1, 8)
        table(indices).sum().backward()
        table.zero_grad()
        results = table(indices).mul_(2), table(indices, OFFSETS), table(indices, [0], weights)
        sum((result - 1).square().sum() for result in results).backward()
        table(indices, OFFSETS, weights.requires_grad_()).sum().backward()
        assert weights.grad.any()
        indices.zero_()
        for _ in range(2):
            table.sgd_step(0.25)
    assert_close(*map(dense_of, tables))
    assert not torch.allclose(dense_of(tables[0]), mixed())


def test_dense_gradients_are_left_to_an_optimiser():
    with pytest.raises(ValueError, match="sparse=False"):
        BlockSparseEmbedding.empty((2, 2), sparse=False).sgd_step(1)


# The samples hold these values, compressed as `compressed` does.
VERSION_1 = torch.tensor([[0.0, 0, 0], [1, 2, 3], [0, 0, 0], [4, 5, 6], [0, 7, 0]])


@pytest.mark.parametrize("assign", [False, True])
@pytest.mark.parametrize("mode", MODES)
def test_a_version_1_state_dict_loads(mode, assign):
    state = torch.load(SAMPLES / "embedding-v1-state.pt", weights_only=True)
    table = BlockSparseEmbedding.empty((5, 3), **MODES[mode])
    table.load_state_dict(state, assign=assign)
    assert torch.equal(dense_of(table), VERSION_1)
    assert_close(table.state_dict(), state, rtol=0, atol=0)


@pytest.mark.parametrize("mode", MODES)
def test_a_version_1_pickle_loads(mode):
    """Each was saved after `table([1, 4], [0]).sum().backward()`. Only fused gradients stay."""
    table = torch.load(SAMPLES / f"embedding-v1-{mode}.pt", weights_only=False)
    assert (table.shape, table.mode) == ((5, 3), "mean")
    assert (table.sparse, table.fused) == (mode != "dense", mode == "fused")
    assert torch.equal(dense_of(table), VERSION_1)
    table.insert([0], torch.zeros(1, 3))
    if mode != "fused":
        table([1, 4], [0]).sum().backward()
    torch.optim.SGD(table.parameters(), 2).step()
    assert table([1, 3, 4]).tolist() == [[0, 1, 2], [4, 5, 6], [0, 6, 0]]
