"""Tables that gain and lose rows while they train."""

import copy
import io
import mmap
import random
import shutil
from pathlib import Path

import pytest
import torch
from block_support import MODES, compressed, dense_of, mixed
from torch.testing import assert_close

import csr_block_ops as ops
from csr_block_ops import BlockSparseEmbedding, FusedAdagrad
from xishu import _core

pytestmark = pytest.mark.filterwarnings("ignore:Sparse invariant")
each_mode = pytest.mark.parametrize("mode", MODES)

SAMPLES = Path(__file__).parents[2] / "samples"
WIDTH, RATE, START = 3, 0.5, 0.25
SHAPE = (2**40, WIDTH)


def through_a_file(thing, **options):
    file = io.BytesIO()
    torch.save(thing, file)
    file.seek(0)
    return torch.load(file, **options)


def adagrad(table, kind="torch"):
    options = {"lr": RATE, "initial_accumulator_value": START}
    if kind == "torch":
        return torch.optim.Adagrad(table.parameters(), **options)
    return FusedAdagrad(table, rowwise=kind == "rowwise", **options)


def table_of(ids, **options):
    rows = torch.tensor(ids, dtype=torch.float64)[:, None].repeat(1, WIDTH)
    return BlockSparseEmbedding(*ops.compress_rows(ids, rows, SHAPE), **options)


def slots_of(table, ids):
    arrays = [x.detach().numpy() for x in (*table.data, table.meta)]
    return _core.block_find(arrays, torch.tensor(ids).numpy()).tolist()


class Machine:
    """A table under Adagrad, and dictionaries of what its rows, sums and gradients should be."""

    def __init__(self, seed, mode, kind):
        self.random, self.mode, self.kind = random.Random(seed), MODES[mode], kind
        self.ids = [*range(12), *(self.random.randrange(SHAPE[0]) for _ in range(24))]
        torch.manual_seed(seed)
        self.table = table_of(self.ids[: seed % 3 * 8] or [5], **self.mode)
        self.optimizer = adagrad(self.table, kind)
        stored = ops.stored_rows(self.table.data, self.table.meta)[:, 0].tolist()
        self.rows = dict(zip(stored, self.table(stored).detach(), strict=True))
        self.sums, self.gradients = {}, {}
        self.is_unpickled = False  # And so may keep its gaps, until it meets the optimiser.

    def draw(self):
        ids = self.random.choices(self.ids, k=self.random.randint(1, 9))
        return ids, torch.randn(len(ids), WIDTH, dtype=torch.float64)

    def maybe_optimizer(self):
        return self.random.choice([self.optimizer, None])

    def ensure(self):
        (ids, rows), before = self.draw(), len(self.rows)
        count = self.table.ensure(ids, rows, self.maybe_optimizer())
        for i, row in zip(ids, rows, strict=True):
            self.rows.setdefault(i, row)
        assert count == len(self.rows) - before

    def insert(self):
        (ids, rows), replace = self.draw(), self.random.random() < 0.5
        self.table.insert(ids, rows, replace=replace, optimizer=self.maybe_optimizer())
        for i, row in zip(ids, rows, strict=True):
            self.rows[i] = row if replace else self.rows.get(i, 0) + row
            if replace:
                self.sums.pop(i, None)

    def remove(self):
        ids = self.draw()[0]
        assert self.table.remove(ids, self.maybe_optimizer()) == len(self.rows.keys() & ids)
        for i in ids:
            for known in self.rows, self.sums, self.gradients:
                known.pop(i, None)

    def backward(self):
        ids, grad = self.draw()
        result, present = self.table(ids, range(len(ids))), set(self.rows)
        if self.random.random() < 0.3:
            self.ensure()
        result.backward(grad)
        for i, row in zip(ids, grad, strict=True):
            if i in present:
                self.gradients[i] = self.gradients.get(i, 0) + row

    def step(self):
        self.optimizer.step()
        self.optimizer.zero_grad()
        for i, grad in self.gradients.items():
            squares = grad.square().mean() if self.kind == "rowwise" else grad.square()
            self.sums[i] = self.sums.get(i, START) + squares
            self.rows[i] = self.rows[i] - RATE * grad / (self.sums[i].sqrt() + 1e-10)
        self.gradients, self.is_unpickled = {}, False

    def save(self):
        owners = self.random.sample([self.table, self.optimizer], 2)
        states = {owner: through_a_file(owner.state_dict()) for owner in owners}
        dense = states[self.table]["dense"]
        assert dense.untyped_storage().nbytes() == len(dense) * WIDTH * 8
        assert len(dense) == len(self.rows) or self.is_unpickled
        assert ops.describe(states[self.table]["meta"]).room == 0
        return states[self.table], states[self.optimizer]

    def load(self):
        table, optimizer = self.save()
        self.table = BlockSparseEmbedding.empty(SHAPE, dtype=torch.float64, **self.mode)
        self.optimizer, self.gradients = adagrad(self.table, self.kind), {}
        self.table.load_state_dict(table, assign=False)
        self.optimizer.load_state_dict(optimizer)

    def pickle(self):
        pair = through_a_file((self.optimizer, self.table), weights_only=False)
        (self.optimizer, self.table), self.gradients, self.is_unpickled = pair, {}, True

    def check(self):
        ops.check(self.table.data, self.table.meta)
        assert self.table.contains(self.ids).tolist() == [i in self.rows for i in self.ids]
        expected = [self.rows.get(i, torch.zeros(WIDTH, dtype=torch.float64)) for i in self.ids]
        assert_close(self.table(self.ids).detach(), torch.stack(expected))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("mode", "kind"),
    [
        *((mode, "torch") for mode in MODES),
        ("sparse", "plain"),
        ("fused", "plain"),
        ("fused", "rowwise"),
    ],
)
def test_any_order_of_edits_steps_saves_and_loads(mode, kind, seed):
    machine = Machine(seed, mode, kind)
    weights = {"ensure": 4, "insert": 2, "remove": 3, "backward": 6, "step": 4}
    weights |= {"save": 1, "load": 1, "pickle": 1}
    for action in machine.random.choices([*weights], [*weights.values()], k=120):
        ids = list(machine.rows) or [0]
        before = dict(zip(ids, slots_of(machine.table, ids), strict=True))
        getattr(machine, action)()
        machine.check()
        if action not in ("save", "load") and (kept := [i for i in ids if i in machine.rows]):
            assert (
                slots_of(machine.table, kept) == [before[i] for i in kept] or -1 in before.values()
            )


def trained(table, optimizer, ids):
    table(ids).square().sum().backward()
    optimizer.step(), optimizer.zero_grad()
    return table, optimizer


def sums_of(table, optimizer, ids):
    return optimizer.state[table.dense]["sum"][slots_of(table, ids), 0].tolist()


def resumed(table_state, optimizer_state, kind="torch"):
    table = BlockSparseEmbedding.empty(SHAPE, dtype=torch.float64)
    optimizer = torch.optim.Adagrad(table.parameters()) if kind == "torch" else FusedAdagrad(table)
    table.load_state_dict(table_state), optimizer.load_state_dict(optimizer_state)
    return table, optimizer


@pytest.mark.parametrize("kind", ["torch", "plain"])
@pytest.mark.parametrize("order", [1, -1])
def test_a_copy_with_gaps_saves_in_either_order(order, kind):
    table = table_of([1, 2, 3])
    trained(table, optimizer := adagrad(table, kind), [1, 2, 3])
    table.remove([1])
    pair = copy.deepcopy((table, optimizer))
    states = [through_a_file(owner.state_dict()) for owner in pair[::order]][::order]
    table, optimizer = trained(*resumed(*states, kind), [9])
    assert sums_of(table, optimizer, [2, 3]) == [START + 16, START + 36]
    assert len(optimizer.state_dict()["state"][0]["sum"]) == len(table.dense) == 2


@pytest.mark.parametrize("has_stepped", [False, True])
def test_rows_added_behind_an_optimisers_back_resume(has_stepped):
    table = table_of([1])
    optimizer = adagrad(table)
    if has_stepped:
        trained(table, optimizer, [9])
        table, optimizer = resumed(table.state_dict(), optimizer.state_dict())
    table.ensure([5], 1.0)
    states = through_a_file((table.state_dict(), optimizer.state_dict()))
    assert sums_of(*trained(*resumed(*states), [5]), [1, 5]) == [START, START + 4]


@pytest.mark.parametrize("has_stepped", [False, True])
def test_a_second_optimiser_is_kept_in_line(has_stepped):
    table = table_of([1, 2])
    first = trained(table, adagrad(table, "plain"), [1, 2])[1]
    second = adagrad(table)
    second.state[table.dense]["sum"] += 4
    if has_stepped:
        table.ensure([], optimizer=first), trained(table, second, [9])
    table.remove([1]), table.ensure([7])
    assert sums_of(table, second, [7, 2]) == [START, START + 4]


def test_other_libraries_optimisers_and_wrappers():
    class Projecting(torch.optim.SGD):
        pass

    class Wrapper(torch.optim.Optimizer):
        def __init__(self, inner):
            self.inner = inner

        state = property(lambda self: self.inner.state)
        param_groups = property(lambda self: self.inner.param_groups)

    table = table_of([1, 2])
    optimizer = Projecting(table.parameters())
    optimizer.state[table.dense]["basis"] = torch.ones(1, WIDTH)
    trained(table, optimizer, [1])
    assert optimizer.state.pop(table.dense)["basis"].shape == (1, WIDTH)

    wrapper = Wrapper(adagrad(table))
    wrapper.state[table.dense]["sum"] += 4
    table.remove([1], wrapper), table.ensure([7], optimizer=wrapper)
    assert sums_of(table, wrapper, [7, 2]) == [START, START + 4]


@pytest.mark.parametrize("way", ["constructor", "assign"])
def test_an_edit_never_reaches_a_module_that_shares_the_table(way):
    table = table_of([1, 2])
    table.ensure([3], 3.0)
    if way == "constructor":
        twin = BlockSparseEmbedding(table.data, table.meta)
    else:
        twin = BlockSparseEmbedding.empty(SHAPE)
        arrays = dict(zip(("dense", "scattered", "meta"), (*table.data, table.meta), strict=True))
        twin.load_state_dict({name: x.detach() for name, x in arrays.items()}, assign=True)
    table.remove([1]), table.ensure([7], 7.0), twin.ensure([8], 8.0)
    assert table([1, 3, 7, 8])[:, 0].tolist() == [0, 3, 7, 0]
    assert twin([1, 3, 7, 8])[:, 0].tolist() == [1, 3, 0, 8]


def test_new_rows_may_come_from_the_table_itself():
    table = table_of([1, 2])
    table.ensure([3], table.dense[0]), table.ensure([4], table.dense[1])
    table.insert([2, 1], table.dense[:2], replace=True)
    assert table([1, 2, 3, 4])[:, 0].tolist() == [2, 1, 1, 2]


@pytest.mark.parametrize("shared", [False, True])
def test_an_edit_leaves_a_mapped_version_1_file_alone(shared, tmp_path):
    path = shutil.copy(SAMPLES / "embedding-v1-state.pt", tmp_path / "table.pt")
    table, before = BlockSparseEmbedding.empty((5, 3)), path.read_bytes()
    flags = mmap.MAP_SHARED if shared else mmap.MAP_PRIVATE
    with torch.serialization.set_default_mmap_options(flags):
        table.load_state_dict(torch.load(path, mmap=True), assign=True)
    table.remove([1, 4]), table.ensure([0], 9.0), table.insert([3], torch.ones(1, 3))
    assert table(range(5))[:, 1].tolist() == [9, 0, 0, 6, 0]
    assert path.read_bytes() == before


def test_a_table_made_in_inference_mode_is_edited_there():
    with torch.inference_mode():
        table = table_of([1, 2])
        table.remove([1]), table.ensure([3, 4], 5.0)
        assert table([1, 2, 4])[:, 0].tolist() == [0, 2, 5]
        assert len(table.state_dict()["dense"]) == len(table.quantize().dense) == 3


@pytest.mark.parametrize("name", ["empty", "block_reindex", "block_insert"])
def test_a_failed_allocation_leaves_table_and_optimiser_as_they_were(name, monkeypatch):
    real, failures = getattr(_core, name), 0
    for allowed in range(10):
        table, calls = table_of([3, 2**39], sparse=False), iter(range(allowed))
        optimizer = torch.optim.Adam(table.parameters())
        table([3]).sum().backward()
        optimizer.step()
        before = copy.deepcopy(
            (table([3, 4]).detach(), table.dense.grad, optimizer.state_dict()["state"])
        )

        def failing(*arguments, calls=calls):
            if next(calls, None) is None:
                raise MemoryError
            return real(*arguments)

        with monkeypatch.context() as patch:
            patch.setattr(_core, name, failing)
            try:
                table.ensure([4, 5], 1.0, optimizer)
                break
            except MemoryError:
                failures += 1
        assert_close((table([3, 4]), table.dense.grad, optimizer.state_dict()["state"]), before)
        assert table.ensure([4, 5], 1.0) == 2
        optimizer.step()
    assert 0 < failures < 10


def test_an_interrupt_just_after_the_edit_leaves_a_whole_table(monkeypatch):
    table, real = table_of([3]), _core.block_insert

    def interrupted(*arguments):
        real(*arguments)
        raise KeyboardInterrupt

    monkeypatch.setattr(_core, "block_insert", interrupted)
    with pytest.raises(KeyboardInterrupt):
        table.ensure([4], 1.0)
    assert table([3, 4])[:, 0].tolist() == [3, 1]


def test_growth_seldom_copies_and_never_touches_what_was_shared():
    data, meta = ops.compress_rows([1, 2], torch.ones(2, WIDTH), SHAPE)
    table, addresses = BlockSparseEmbedding(data, meta), set()
    optimizer = adagrad(table)
    table.insert([1], torch.ones(1, WIDTH)), table.remove([2])
    for i in range(500):
        table.ensure([1000 * i], optimizer=optimizer)
        addresses.add((table.dense.data_ptr(), optimizer.state[table.dense]["sum"].data_ptr()))
    assert len(addresses) < 16
    assert ops.indexed_retrieve(data, meta, [1, 2]).eq(1).all()


@pytest.mark.parametrize(
    ("init", "expected"),
    [
        (None, [0, 0]),
        (2, [2, 2]),
        ([4.0, 0, 0], [4, 4]),
        (torch.arange(12.0).view(4, 3), [0, 9]),
        (torch.nn.init.ones_, [1, 1]),
        (lambda rows: rows + 5, [5, 5]),
    ],
)
def test_init(init, expected):
    table = table_of([3])
    assert table.ensure([9, 3, 9, 1], init) == 2
    assert table([9, 1, 3])[:, 0].tolist() == [*expected, 3]


def test_a_bad_edit_changes_nothing():
    table = table_of([3])
    for error, edit in [
        (IndexError, lambda: table.ensure([1, -1])),
        (IndexError, lambda: table.remove([3, 2**40])),
        (ValueError, lambda: table.ensure([1], torch.ones(2))),
        (ValueError, lambda: table.ensure([1], lambda rows: rows[:, :1])),
        (ValueError, lambda: table.insert([1, 2], torch.ones(1, WIDTH))),
        (TypeError, lambda: table.ensure([1.5])),
    ]:
        with pytest.raises(error):
            edit()
        assert ops.stored_rows(table.data, table.meta).tolist() == [[3]]
    assert table.ensure([]) == table.remove([]) == len(table.contains([])) == 0


def test_clustered_ids_keep_their_bitmap_and_far_ones_are_hashed():
    near, far = (BlockSparseEmbedding.empty((2**40, 1)) for _ in range(2))
    near.ensure(torch.arange(100_000)), far.ensure(torch.arange(100_000) * 1_000_003)
    for table in near, far:
        table.ensure([2**39 + 1])
    sizes = [len(table.state_dict()["meta"]) for table in (near, far)]
    assert sizes[0] < 100_000 < sizes[1] < 1_610_000


@each_mode
@pytest.mark.parametrize("compiled", [False, True])
def test_a_growing_table_trains_as_a_whole_one(mode, compiled):
    table = BlockSparseEmbedding.empty(
        (50, WIDTH), grow=True, init=0.5, padding_idx=7, **MODES[mode]
    )
    plain = torch.nn.EmbeddingBag(50, WIDTH, mode="sum", padding_idx=7)
    torch.nn.init.constant_(plain.weight, 0.5)
    pairs = [(torch.compile(table, backend="eager") if compiled else table, adagrad(table))]
    pairs.append((plain, adagrad(plain)))
    for step in range(4):
        batches = torch.randint(50, (2, 8), generator=torch.Generator().manual_seed(step))
        batches[0, 0], offsets = 7, torch.tensor([0, 3])
        for model, optimizer in pairs:  # The second lookup adds rows before the first one's pass.
            (model(batches[0], offsets) * model(batches[1], offsets)).sum().backward()
            optimizer.step(), optimizer.zero_grad()
    stored = table.contains(range(50))
    assert 0 < stored.sum() < 49 and not stored[7]
    assert_close(dense_of(table)[stored], plain.weight.detach()[stored])

    with torch.no_grad():
        table(range(50))
    table.eval()(range(50))
    assert torch.equal(table.contains(range(50)), stored)


def test_what_cannot_follow_an_edit_is_refused():
    table = table_of([3], mode="max")
    for lookup, edit in [
        (lambda: table([3, 4], [0]), lambda: table.ensure([4])),
        (lambda: table([3]), lambda: table.remove([4])),
        (lambda: ops.indexed_retrieve(table.data, table.meta, [3]), lambda: table.ensure([5])),
    ]:
        result = lookup().sum()
        edit()
        with pytest.raises(RuntimeError, match=r"inplace|missed"):
            result.backward()


@each_mode
def test_scattered_rows_are_removed_with_their_state(mode):
    tables = [BlockSparseEmbedding(*compressed(mixed()), **MODES[mode]) for _ in range(2)]
    optimizers, kept = [adagrad(table) for table in tables], [[0, 2], [1, 5], [2, 3]]
    for step in range(3):
        for table, optimizer in zip(tables, optimizers, strict=True):
            table([*kept, [1, 4], [0, 1]]).square().sum().backward()
            if step == 1 and table is tables[0]:
                assert table.remove([[1, 4], [0, 1], [0, 0]]) == 2
                assert [len(table.state_dict()[name]) for name in ("dense", "scattered")] == [2, 3]
            optimizer.step(), optimizer.zero_grad()
    assert_close(tables[0](kept), tables[1](kept))
    assert not tables[0]([[1, 4], [0, 1]]).any()


def test_the_functions_differentiate_a_table_with_gaps():
    table = BlockSparseEmbedding(*compressed(mixed()), sparse=False)
    table.remove([[1, 4], [0, 1]])
    data = [x.detach().clone().requires_grad_() for x in table.data]

    def inserted(*values):
        return ops.decompress(*ops.insert_rows(values, table.meta, [[0, 1]], torch.ones(1, 5)))

    assert torch.autograd.gradcheck(inserted, data, fast_mode=True)
    assert torch.autograd.gradcheck(lambda *x: ops.decompress(x, table.meta), data, fast_mode=True)


def test_a_state_with_too_many_rows_is_refused():
    table = table_of([1, 2])
    optimizer = adagrad(table)
    table([1]).sum().backward()
    optimizer.step()
    table.load_state_dict(table_of([2]).state_dict())
    with pytest.raises(RuntimeError, match="save and load the two together"):
        table.ensure([5], optimizer=optimizer)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("kind", ["sgd", "plain", "rowwise"])
def test_half_precision_rows_keep_small_updates(kind, dtype):
    table = BlockSparseEmbedding.empty((9, 500), dtype=dtype, fused=True, grow=True, init=1)
    optimizer = FusedAdagrad(table, 1e-4, rowwise=kind == "rowwise")
    for _ in range(200):
        table([3]).sum().backward()
        table.sgd_step(1e-4) if kind == "sgd" else optimizer.step()
    expected = 1e-4 * sum(1 if kind == "sgd" else step**-0.5 for step in range(1, 201))
    assert 1 - table([3]).double().mean().item() == pytest.approx(expected, rel=0.15)
    if kind != "sgd":
        optimizer.state[table.dense]["sum"] += 0.01
        sums = optimizer.state[table.dense]["sum"].clone()
        optimizer.load_state_dict(through_a_file(optimizer.state_dict()))
        assert_close(optimizer.state[table.dense]["sum"], sums, rtol=0, atol=0)


def test_fused_adagrad_follows_a_scheduler_and_skips_the_gradient(monkeypatch):
    tables = [BlockSparseEmbedding(*compressed(mixed()), fused=f) for f in (True, False)]
    monkeypatch.setattr("csr_block_ops._fused._gradients_of", None)
    for table, kind in zip(tables, ["plain", "torch"], strict=True):
        optimizer = adagrad(table, kind)
        scheduler = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.5)
        for _ in range(3):
            table([[0, 1], [1, 4], [0, 1]], [0, 1]).square().sum().backward()
            optimizer.step(), optimizer.zero_grad(), scheduler.step()
    assert_close(*map(dense_of, tables))
    with pytest.raises(TypeError, match="not their parameters"):
        FusedAdagrad(tables[0].parameters())


def test_a_version_2_checkpoint_resumes_from_a_mapping():
    """Rows 2**39, 7 and 3 were added in turn, as ones, and then 7 had a gradient of ones."""
    saved = torch.load(SAMPLES / "embedding-v2-checkpoint.pt", weights_only=True, mmap=True)
    table = BlockSparseEmbedding.empty(SHAPE, fused=True)
    table.load_state_dict(saved["table"], assign=True)
    optimizer = FusedAdagrad(table)
    optimizer.load_state_dict(saved["optimizer"])
    assert ops.describe(table.meta).version == 2
    assert table.dense.data_ptr() == saved["table"]["dense"].data_ptr()
    table([3, 7]).sum().backward()
    optimizer.step()
    assert table([2**39, 3, 7])[:, 0].tolist() == pytest.approx([1, 0.5, 0.5 - 0.5 / 2**0.5])

    served = ops.QuantizedEmbedding.empty(SHAPE)
    served.load_state_dict(saved["int8"])
    assert served([3, 7, 8])[:, 0].tolist() == [1, 0.5, 0]
