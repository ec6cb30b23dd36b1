"""BlockSparseEmbedding's gradients and optimiser state, in each mode and across insertions."""

import copy
import pickle

import numpy as np
import pytest
import torch
from block_support import INDICES, MODES, OFFSETS, compressed, dense_of, mixed
from torch import distributed, nn
from torch.optim import swa_utils
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

import csr_block_ops as ops
from csr_block_ops import BlockSparseEmbedding

pytestmark = pytest.mark.filterwarnings("ignore:Sparse invariant")
each_mode = pytest.mark.parametrize("mode", MODES)


def mixed_table(mode):
    return BlockSparseEmbedding(*compressed(mixed()), **MODES[mode])


def ones_at(ids, mode, dtype=torch.float32, width=1):
    rows = torch.ones(len(ids), width, dtype=dtype)
    return BlockSparseEmbedding(*ops.compress_rows(ids, rows, (300, width)), **MODES[mode])


def loss(table):
    return (table(INDICES, OFFSETS) - 1).square().sum()


def descend(table, lr=0.5):
    if table.fused:
        table.sgd_step(lr)
    else:
        torch.optim.SGD(table.parameters(), lr).step()


@each_mode
@pytest.mark.parametrize("replace", [False, True])
def test_an_insertion_keeps_the_gradients(mode, replace):
    table, reference = mixed_table(mode), mixed_table("dense")
    for model in table, reference:
        loss(model).backward()
    # An absent row that was looked up, a scattered one and a dense one.
    table.insert([[0, 0], [1, 4], [0, 1]], torch.ones(3, 5), replace=replace)
    before = dense_of(table)
    descend(table), descend(reference)
    assert_close(dense_of(table) - before, dense_of(reference) - mixed())


@each_mode
def test_gradients_add_up_across_an_insertion(mode):
    table = ones_at([5], mode)
    table([5]).sum().backward()
    with torch.inference_mode():
        table.insert([2], [[1.0]])
    table([2, 5]).sum().backward()
    descend(table)
    assert table([2, 5]).tolist() == [[0.5], [0]]


def test_a_gradient_keeps_its_slots_and_the_touched_rows_alone():
    table = ones_at([5, 6, 7], "sparse")
    (table([5, 7]) * torch.tensor([[0], [2]])).sum().backward()
    table.insert([2], [[1.0]])
    assert table.dense.grad._indices().tolist() == [[0, 2]]


@each_mode
def test_a_backward_pass_over_changed_rows_is_refused(mode):
    table = ones_at([5], mode)
    result = table([5]).sum()
    table.insert([2], [[1.0]])
    with pytest.raises(RuntimeError, match="inplace"):
        result.backward()


ELEMENTWISE = {
    **{
        name: {}
        for name in ["Adadelta", "Adam", "AdamW", "Adamax", "NAdam", "RAdam", "Rprop", "SparseAdam"]
    },
    "Adagrad": {"initial_accumulator_value": 3},
    "ASGD": {"lambd": 0},
    "RMSprop": {"momentum": 0.5, "centered": True},
    "SGD": {"momentum": 0.9},
}


@pytest.mark.parametrize("threshold", [0, 0.5, 1], ids=["dense", "mixed", "scattered"])
@pytest.mark.parametrize("name", ELEMENTWISE)
def test_a_new_row_steps_as_one_that_was_never_looked_up(name, threshold):
    x, sparse = mixed(), name in ("Adagrad", "SGD", "SparseAdam")
    x[..., 3] = 0
    table = BlockSparseEmbedding(*ops.compress(x, 4, threshold), sparse=sparse)
    plain = nn.Embedding.from_pretrained(x.flatten(0, 1).clone(), False, sparse=sparse)
    options = {"lr": 0.1, **ELEMENTWISE[name]}
    optimizers = [getattr(torch.optim, name)([*m.parameters()], **options) for m in (table, plain)]
    ids = INDICES[:, 0] * 10 + INDICES[:, 1]
    for step in range(4):
        if step == 2:
            table.insert([[0, 0], [1, 4]], torch.zeros(2, 5), optimizer=optimizers[0])
        stored = ops.indexed_retrieve([torch.ones_like(p) for p in table.data], table.meta, INDICES)
        for rows, optimizer in zip((table(INDICES), plain(ids) * stored), optimizers, strict=True):
            optimizer.zero_grad()
            (rows - 1).square().sum().backward()
            optimizer.step()
        assert_close(dense_of(table).flatten(0, 1), plain.weight.detach())


@each_mode
def test_new_and_replaced_rows_get_adagrads_initial_value(mode):
    table = ones_at([5, 7], mode)
    optimizer = torch.optim.Adagrad(table.parameters(), lr=1, initial_accumulator_value=3)
    table([7]).sum().backward()
    optimizer.step(), optimizer.zero_grad()
    table.insert([2, 7], torch.ones(2, 1), replace=True, optimizer=optimizer)
    table([2, 5, 7]).sum().backward()
    optimizer.step()
    assert table([2, 5, 7]).tolist() == [[0.5]] * 3


def test_asgd_averages_a_new_row_from_its_value():
    table = ones_at([5], "dense")
    optimizer = torch.optim.ASGD(table.parameters(), lr=0, t0=0)
    for step in range(5):
        if step == 4:
            table.insert([2], [[8.0]], optimizer=optimizer)
        table([5]).sum().backward()
        optimizer.step()
    assert optimizer.state[table.dense]["ax"].tolist() == [[1], [8]]


@pytest.mark.parametrize("width", [1, 3])
@pytest.mark.parametrize("name", ["Adafactor", "LBFGS", "Muon"])
def test_optimisers_that_couple_the_rows(name, width):
    if not hasattr(torch.optim, name):
        pytest.skip(f"this PyTorch has no {name}")
    table = ones_at([5], "dense", width=width)
    optimizer = getattr(torch.optim, name)([table.dense] if name == "Muon" else table.parameters())

    def closure():
        optimizer.zero_grad()
        error = table([2, 5]).square().sum()
        error.backward()
        return error

    optimizer.step(closure)
    state = copy.deepcopy(optimizer.state[table.dense])
    table.insert([2], torch.ones(1, width), optimizer=optimizer)
    if name == "Adafactor":
        moved = optimizer.state[table.dense]
        assert moved["row_var"].tolist() == [*state["row_var"].tolist(), [0]]
        assert torch.equal(moved["col_var"], state["col_var"])
    optimizer.step(closure)
    assert (table([2, 5]).abs() < 1).all()


@pytest.mark.parametrize("threshold", [0, 1], ids=["dense", "scattered"])
def test_an_unused_array_troubles_neither_adafactor_nor_clipping(threshold):
    table = BlockSparseEmbedding(*ops.compress(torch.eye(3), 4, threshold), sparse=False)
    table = copy.deepcopy(table.requires_grad_(False)).requires_grad_()
    assert len(torch.autograd.grad(table([1]).sum(), table.data)) == 2
    table([1]).sum().backward()
    assert nn.utils.clip_grad_norm_(table.parameters(), 5, torch.inf) == 1
    torch.optim.Adafactor(table.parameters()).step()
    assert table([1])[0, 1] < 1


@pytest.mark.parametrize(("passes", "expected"), [(16, 0.984375), (512, 0.5)])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_a_fused_step_rounds_once(dtype, passes, expected):
    table = ones_at([5], "fused", dtype)
    for i in range(passes):
        (table([[5]], [0], [1.0]) if i % 2 else table([5])).sum().backward()
    table.sgd_step(2**-10)
    assert table([5]).item() == expected


def test_a_fused_step_never_writes_the_gradient_out(monkeypatch):
    tables = mixed_table("fused"), mixed_table("sparse")
    for table in tables[::-1]:
        table.mode = "mean"
        (loss(table) + table(INDICES.int(), [0, 5], torch.arange(8.0)).sum()).backward()
        table.sgd_step(0.5)
        monkeypatch.setattr("csr_block_ops._fused._gradients_of", None)
    assert_close(*map(dense_of, tables))
    assert type(tables[0].dense) is nn.Parameter and tables[0].dense.grad is None


@each_mode
def test_autograd_grad_gives_the_gradient_and_leaves_none_behind(mode):
    table, reference = mixed_table(mode), mixed_table("dense")
    found, expected = (torch.autograd.grad(loss(t), t.data) for t in (table, reference))
    assert_close([x.to_dense() for x in found], expected)
    descend(table)
    assert torch.equal(dense_of(table), mixed())


def scale(table):
    optimizer, scaler = torch.optim.SGD(table.parameters(), 0.1), torch.amp.GradScaler("cpu")
    for factor in torch.inf, 1:
        scaler.scale(factor * loss(table)).backward()
        scaler.step(optimizer), scaler.update(), optimizer.zero_grad()


def hook(table):
    table.dense.register_hook(lambda grad: 3 * grad)


def change_mode(table):
    table.mode = "mean"


BETWEEN_PASSES = {
    "a parent's zero_grad": lambda t: nn.Sequential(t).zero_grad(),
    "an optimiser's zero_grad": lambda t: torch.optim.SGD(t.parameters()).zero_grad(False),
    "one grad dropped": lambda t: setattr(t.scattered, "grad", None),
    "one grad deleted": lambda t: delattr(t.dense, "grad"),
    "rescaling": lambda t: [p.grad.mul_(0.5) for p in t.parameters()],
    "GradScaler": scale,
    "inputs": lambda t: loss(t).backward(inputs=[t.dense]),
    "checkpoint": lambda t: checkpoint(loss, t, use_reentrant=False).backward(),
    "compile": lambda t: loss(torch.compile(t, backend="aot_eager", fullgraph=True)).backward(),
    "the functions": lambda t: ops.decompress(t.data, t.meta).sum().item(),
    "float": lambda t: t.float(),
    "deepcopy": lambda t: copy.deepcopy(t).sgd_step(1),
    "pickle": lambda t: pickle.loads(pickle.dumps(t)).sgd_step(1),
    "load": lambda t: t.load_state_dict(mixed_table("dense").state_dict()),
    "a hook": hook,
    "another mode": change_mode,
}


@pytest.mark.parametrize("action", BETWEEN_PASSES)
def test_fused_gradients_behave_as_sparse_ones(action):
    tables = mixed_table("fused"), mixed_table("sparse")
    for table in tables:
        loss(table).backward()
        BETWEEN_PASSES[action](table)
        loss(table).backward()
        table.sgd_step(0.125)
    assert_close(*map(dense_of, tables))


def test_a_fused_gradient_is_not_applied_twice():
    table = ones_at([5], "fused")
    table([5]).sum().backward()
    torch.optim.SGD(table.parameters(), 0.5).step()
    with pytest.raises(RuntimeError, match="second step"):
        table.sgd_step(0.5)
    assert table([5]).item() == 0.5


@pytest.mark.parametrize(
    "average",
    [{}, *({"multi_avg_fn": swa_utils.get_ema_multi_avg_fn(d)} for d in (0.9, 0.99, 0.999))],
)
def test_averaging_buffers_leaves_the_index_whole(average):
    tables = [ones_at(range(first, 300, 7), "sparse") for first in (0, 1)]
    averaged = swa_utils.AveragedModel(tables[1], use_buffers=True, **average)
    for _ in range(3):
        averaged.update_parameters(tables[0])
    assert torch.equal(dense_of(averaged.module), dense_of(tables[0]))
    assert type(averaged.module.meta) is type(averaged.state_dict()["module.meta"]) is torch.Tensor
    with pytest.raises(ValueError, match="different rows"):
        averaged.update_parameters(tables[1])


def run_rank(rank, folder):
    distributed.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=2)
    for mode in MODES:
        table = ones_at([5 + rank, 9], mode)  # Rank 0's rows win.
        wrapped = nn.parallel.DistributedDataParallel(table)
        for _ in range(2):
            (wrapped([5]) + wrapped([[9], [6]][rank])).sum().backward()
            descend(table), table.zero_grad()
        assert table([5, 6, 9]).tolist() == [[0], [0], [0.5]]

        table.insert([2], [[1.0]])
        for model in wrapped, torch.compile(wrapped, backend="eager"):
            with pytest.raises(RuntimeError, match="wrap the model again"):
                model(torch.tensor([2]))
        wrapped = nn.parallel.DistributedDataParallel(table)
        wrapped([[2], [5]][rank]).sum().backward()
        descend(table)
        assert table([2, 5]).tolist() == [[0.75], [-0.25]]

        table.remove([9]), table.ensure([8])  # Back to the same shape.
        with pytest.raises(RuntimeError, match="wrap the model again"):
            wrapped([2])
        table.remove([8])
        wrapped = nn.parallel.DistributedDataParallel(table)
        if rank == 0:
            assert len(table.state_dict()["dense"]) == 2
        wrapped([2]).sum().backward()
        table.grow = True
        with pytest.raises(RuntimeError, match="ranks would add different rows"):
            wrapped([7])
    torch.optim.Adafactor(table.parameters()).step()
    distributed.destroy_process_group()


def test_two_ranks_train_one_table(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    torch.multiprocessing.spawn(run_rank, (tmp_path,), nprocs=2)


def table_of_ones(rows, mode, dtype=torch.float32):
    table = ops.compress_rows(rows, torch.ones(len(rows), 4, dtype=dtype), (10, 4))
    return BlockSparseEmbedding(*table, **MODES[mode])


@each_mode
def test_arrays_may_change_before_the_backward_pass(mode):
    table = table_of_ones([2, 5], mode)
    indices, offsets, weights = np.array([2]), np.array([0]), np.array([3], np.float32)
    total = table(indices).sum() + table(indices, offsets, weights).sum()
    indices[0], offsets[0], weights[0] = 5, 1, 0
    total.backward()
    torch.optim.SGD(table.parameters(), lr=1).step()
    assert table([2, 5])[:, 0].tolist() == [-3, 1]


@pytest.mark.parametrize("mode", ["sparse", "fused"])
@pytest.mark.parametrize("by_optimizer", [False, True])
def test_many_half_precision_gradients_add_up(mode, by_optimizer):
    table = table_of_ones([2], mode, torch.bfloat16)
    for _ in range(600):
        table([2]).sum().backward()
    if by_optimizer:
        torch.optim.SGD(table.parameters(), lr=2**-10).step()
    else:
        table.sgd_step(2**-10)
    assert table([2])[0, 0] == 1 - 600 / 1024


@each_mode
@pytest.mark.parametrize("assign", [False, True])
def test_loading_other_rows_drops_the_gradient(mode, assign):
    table = table_of_ones([2], mode)
    table([2]).sum().backward()
    table.load_state_dict(table_of_ones([5], mode).state_dict(), assign=assign)
    assert [values.grad for values in table.data] == [None, None]
