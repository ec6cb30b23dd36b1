"""What people do to nn.Linear and nn.Embedding, done to Xishu's modules and to those side by side.

A `Kind` makes a module in one mode, and PyTorch's own with the same weights. Every seed gives
tensors of the same shapes, but another pattern.
"""

import copy
import io
import itertools
import pickle
from collections.abc import Callable
from dataclasses import dataclass

import pytest
import torch
from torch import distributed, nn
from torch.func import functional_call, stack_module_state
from torch.optim import swa_utils
from torch.testing import assert_close

from csr_block_ops import BlockSparseEmbedding, compress_rows
from xishu.nn import SparseLinear

ROWS, COLUMNS, STORED = 12, 300, 5


def masked(module, mask):
    """Only stored weights train."""
    module.weight.detach().mul_(mask)
    if module.weight.requires_grad:
        module.weight.register_hook(lambda grad: grad * mask)
    return module


def linears(seed, more=0, *, frozen, entries=400):
    torch.manual_seed(seed)
    mask = torch.randperm(ROWS * COLUMNS).view(ROWS, COLUMNS) < entries + more
    peer = masked(nn.Linear(COLUMNS, ROWS).requires_grad_(not frozen), mask)
    return SparseLinear.from_dense(peer, frozen=frozen), peer


def embeddings(seed, more=0, *, edited=False, int8=False, **mode):
    torch.manual_seed(seed)
    stored, mask = torch.randperm(ROWS)[: STORED + more], torch.zeros(ROWS, 1)
    peer = masked(nn.Embedding(ROWS, 4), mask.index_fill(0, stored, 1))
    if mode.get("grow"):  # Every row trains, from zeros if it was absent.
        peer = nn.Embedding.from_pretrained(peer.weight.detach(), freeze=False)
    table = compress_rows(stored, peer.weight.detach()[stored], (ROWS, 4))
    module = BlockSparseEmbedding(*table, **mode)
    if edited:  # The same rows in other slots, under a hashed index.
        module.remove(stored)
        for row in stored:
            module.ensure([row], peer.weight[row])
        module = copy.deepcopy(module)
    if int8:
        module = module.quantize()
        peer = nn.Embedding.from_pretrained(module(torch.arange(ROWS)))
    return module, peer


@dataclass
class Kind:
    make: Callable
    mode: dict

    def __call__(self, seed=0, more=0):
        return self.make(seed, more, **self.mode)

    def input(self, count=20, dtype=torch.float32):
        generator = torch.Generator().manual_seed(count)
        if self.make is embeddings:
            return torch.randint(ROWS, (count,), generator=generator)
        return torch.randn(count, COLUMNS, generator=generator).to(dtype)

    def check(self, module, peer, dtype=torch.float32, **tolerance):
        for count in 1, 20, 100:  # Each has a plan of its own.
            x = self.input(count, dtype)
            assert_close(module(x), peer(x), **tolerance)

    def train(self, model, count=20):
        """A step of SGD, or for a frozen layer the gradient of its input. Int8 has neither."""
        x = self.input(count)
        y = model(x.requires_grad_(x.is_floating_point()))
        if not y.requires_grad and self.mode.get("int8"):
            return None
        y.square().mean().backward()
        for module in model.modules():
            if getattr(module, "fused", False):
                module.sgd_step(0.1)
        torch.optim.SGD(model.parameters(), 0.1).step()
        model.zero_grad()
        return x.grad

    def check_training(self, module, peer):
        for _ in range(2):
            assert_close(self.train(module), self.train(peer))
        self.check(module, peer)


KINDS = {
    "linear": Kind(linears, {"frozen": False}),
    "linear-frozen": Kind(linears, {"frozen": True}),
    "linear-compact": Kind(linears, {"frozen": True, "entries": 1500}),
    "embedding-sparse": Kind(embeddings, {}),
    "embedding-dense": Kind(embeddings, {"sparse": False}),
    "embedding-fused": Kind(embeddings, {"fused": True}),
    "embedding-edited": Kind(embeddings, {"fused": True, "edited": True}),
    "embedding-growing": Kind(embeddings, {"grow": True}),
    "embedding-int8": Kind(embeddings, {"int8": True}),
}


@pytest.fixture(params=KINDS)
def kind(request):
    return KINDS[request.param]


def kinds_without(*options):
    """A table that grows keeps no fixed shapes, and one in int8 has no parameters."""
    names = [name for name, kind in KINDS.items() if not any(map(kind.mode.get, options))]
    return pytest.mark.parametrize("kind", names, indirect=True)


def through_a_file(thing, **options):
    file = io.BytesIO()
    torch.save(thing, file)
    file.seek(0)
    return torch.load(file, **options)


def tensors_of(module):
    return dict(module.named_parameters()) | dict(module.named_buffers())


def test_training(kind):
    kind.check_training(*kind())


@pytest.mark.parametrize("state_of", [tensors_of, nn.Module.state_dict])
def test_functional_call(kind, state_of):
    (module, peer), (other, other_peer), x = kind(0), kind(1), kind.input()
    kind.check(module, peer)
    assert_close(functional_call(module, state_of(other), (x,)), other_peer(x))
    kind.check_training(module, peer)


@pytest.mark.parametrize("way", ["as they are", "detached", "under grad", "of a copy"])
@kinds_without("int8")
def test_another_patterns_parameters_alone_are_refused(kind, way):
    (module, peer), (twin, _), (other, other_peer), x = kind(0), kind(0), kind(1), kind.input()
    if way == "of a copy":
        other = copy.deepcopy(other)

    def run(source):
        given = dict(source.named_parameters())
        if way == "detached":
            given = {name: p.detach() for name, p in given.items()}
        if way == "under grad":  # Of something else, as a table has no such derivative.
            scaled = torch.func.grad(lambda s, p: (s * functional_call(module, p, (x,))).sum())
            with torch.no_grad():
                return scaled(torch.ones_like(peer(x)), given)
        return functional_call(module, given, (x,))

    assert_close(run(twin), peer(x))
    if kind.mode.get("frozen"):  # Its only parameter is the bias.
        assert_close(run(other), peer(x) - peer.bias + other_peer.bias)
    else:
        with pytest.raises(ValueError, match="another pattern"):
            run(other)
    kind.check_training(module, peer)


def test_gradients_through_functional_call(kind):
    (module, _), (other, peer) = kind(0), kind(1)

    class Borrower(nn.Module):
        def forward(self, x):
            return functional_call(self.body, tensors_of(other), (x,))

    borrower = Borrower()
    borrower.module = other
    vars(borrower)["body"] = module
    kind.check_training(borrower, peer)


@pytest.mark.filterwarnings("ignore:There is a performance drop")
@pytest.mark.parametrize("device", ["cpu", "meta"])
@kinds_without("grow")
def test_an_ensemble_under_vmap(kind, device):
    modules, peers = zip(*map(kind, range(3)), strict=True)
    base, x, state = copy.deepcopy(modules[0]).to(device), kind.input(), stack_module_state(modules)
    y = torch.vmap(lambda *one: functional_call(base, one, (x,)))(*state)
    assert_close(y, torch.stack([peer(x) for peer in peers]))
    if y.requires_grad:
        y.square().sum().backward()
        wanted = dict(modules[2].named_parameters())
        grads = torch.autograd.grad(modules[2](x).square().sum(), [*wanted.values()])
        for name, grad in zip(wanted, grads, strict=True):
            assert_close(state[0][name].grad[2].to_dense(), grad.to_dense())


AVERAGES = {
    "swa": {},
    "ema": {"avg_fn": swa_utils.get_ema_avg_fn(0.9)},
    "ema-foreach": {"multi_avg_fn": swa_utils.get_ema_multi_avg_fn(0.999)},
}


@pytest.mark.parametrize("use_buffers", [False, True])
@pytest.mark.parametrize("average", AVERAGES)
@kinds_without("int8")
def test_averaged_model(kind, average, use_buffers):
    models, results = kind(1), []
    for start, model in zip(kind(0), models, strict=True):
        averaged = swa_utils.AveragedModel(start, use_buffers=use_buffers, **AVERAGES[average])
        averaged(kind.input())
        for _ in range(3):
            kind.train(model)
            averaged.update_parameters(model)
        results.append(averaged)
    kind.check(*results)


@pytest.mark.parametrize("use_buffers", [False, True])
@pytest.mark.parametrize("average", AVERAGES)
@kinds_without("int8")
def test_an_average_over_two_patterns_is_refused_and_unharmed(kind, average, use_buffers):
    (first, peer), (second, second_peer) = kind(0), kind(1)
    averaged = swa_utils.AveragedModel(second, use_buffers=use_buffers, **AVERAGES[average])
    averaged.update_parameters(first)
    if kind.mode.get("frozen") and not use_buffers:  # Its weight is copied, not averaged.
        averaged.update_parameters(second)
        assert_close(averaged.module.weight.to_dense(), second_peer.weight)
        return
    for model in averaged, copy.deepcopy(averaged):
        with pytest.raises(ValueError, match="cannot be averaged"):
            model.update_parameters(second)
        kind.check(model, peer)


WRITES = {
    "in place": lambda x, new: x.detach().copy_(new),
    "through data": lambda x, new: x.data.copy_(new),
    "through numpy": lambda x, new: x.detach().numpy().__setitem__(..., new.detach().numpy()),
    "new data": lambda x, new: setattr(x, "data", new.detach().clone()),
}


@pytest.mark.parametrize("write", WRITES)
@kinds_without("grow", "int8")
def test_writes_are_seen(kind, write):
    (module, peer), (other, other_peer) = kind(0), kind(1)
    kind.check(module, peer)
    for name, x in tensors_of(module).items():
        WRITES[write](x, tensors_of(other)[name])
    kind.check(module, other_peer)
    for x in [*tensors_of(module).values(), *other_peer.parameters()]:
        if x.is_floating_point():
            WRITES[write](x, x * 2)
    kind.check(module, other_peer)


@kinds_without("grow")
def test_a_state_dict_is_a_view(kind):
    (module, peer), (other, other_peer) = kind(0), kind(1)
    kind.check(module, peer)
    for name, x in module.state_dict().items():
        x.copy_(other.state_dict()[name])
    kind.check(module, other_peer)


COPIES = {
    "deepcopy": copy.deepcopy,
    "pickle": lambda module: pickle.loads(pickle.dumps(module)),
    "torch.save": lambda module: through_a_file(module, weights_only=False),
}


@pytest.mark.parametrize("how", COPIES)
def test_a_copy_stands_alone(kind, how):
    module, peer = kind()
    kind.check(module, peer)
    twin = COPIES[how](module)
    module.load_state_dict(kind(1)[0].state_dict())
    kind.check_training(twin, peer)


@pytest.mark.parametrize("assign", [False, True])
@pytest.mark.parametrize("more", [0, 2])
def test_load_state_dict(kind, more, assign):
    (module, peer), (other, other_peer) = kind(0), kind(1, more)
    kind.check_training(module, peer)
    module.load_state_dict(through_a_file(other.state_dict(), weights_only=True), assign=assign)
    kind.check_training(module, other_peer)


def test_assign_takes_the_type_and_copying_keeps_it(kind):
    (module, _), (other, peer) = kind(0), kind(1, 2)
    module.load_state_dict(other.double().state_dict())
    kind.check(module, peer)
    module.load_state_dict(other.state_dict(), assign=True)
    kind.check(module, peer.double(), torch.float64)


@pytest.mark.parametrize("more", [0, 2])
def test_use_and_loading_in_inference_mode(kind, more):
    (module, peer), (other, other_peer) = kind(0), kind(1, more)
    with torch.inference_mode():
        kind.check(module, peer)
        module.load_state_dict(through_a_file(other.state_dict()))
        kind.check(module, other_peer)
    kind.check_training(module, other_peer)


@pytest.mark.parametrize("assign", [False, True])
@pytest.mark.parametrize("more", [0, 2])
def test_the_meta_device(kind, more, assign):
    module, (other, peer) = kind(0)[0].to("meta"), kind(1, more)
    assert repr(module) and all(x.is_meta for x in tensors_of(module).values())
    if not assign:
        module.to_empty(device="cpu")
    module.load_state_dict(other.state_dict(), assign=assign)
    kind.check_training(module, peer)


@pytest.mark.parametrize("method", ["to", "type"])
@pytest.mark.parametrize("dtype", [torch.float64, torch.float16, torch.bfloat16])
def test_other_types(kind, dtype, method):
    pair = kind()
    kind.check(*pair)
    tolerance = 4 * torch.finfo(dtype).eps
    kind.check(*(getattr(m, method)(dtype) for m in pair), dtype, atol=tolerance, rtol=tolerance)


def test_autocast(kind):
    with torch.autocast("cpu"):
        kind.check(*kind(), atol=0.02, rtol=0.02)


def test_shared_memory(kind):
    module, peer = kind()
    kind.check(module, peer)
    assert all(x.is_shared() for x in tensors_of(module.share_memory()).values())
    kind.check_training(module, peer)


def test_hooks(kind):
    pair, loads = kind(), []
    for module in pair:
        module.register_forward_pre_hook(lambda _, inputs: inputs[0].flip(0))
        module.register_forward_hook(lambda _, inputs, output: 2 * output)
        module.register_load_state_dict_pre_hook(lambda *_: loads.append(1))
        module.load_state_dict(module.state_dict())
    assert len(loads) == 2
    kind.check_training(*pair)


def test_checkpointing(kind):
    module, peer = kind()
    forward = module.forward
    module.forward = lambda x: torch.utils.checkpoint.checkpoint(forward, x, use_reentrant=False)
    kind.check_training(module, peer)


def test_compile(kind):
    torch.compiler.reset()
    (module, peer), (other, other_peer), x = kind(0), kind(1), kind.input()
    module.compile(fullgraph=not kind.mode.get("grow"), backend="aot_eager")
    for expected in peer, other_peer:
        assert_close(kind.train(module), kind.train(expected))
        assert_close(module(x), expected(x))
        module.load_state_dict(other.state_dict())


def test_export(kind):
    (module, peer), x = kind(), kind.input()
    assert_close(torch.export.export(nn.Sequential(module), (x,)).module()(x), peer(x))


def run_rank(rank, folder):
    distributed.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=2)
    for kind, buffers in itertools.product(KINDS.values(), [True, False]):
        is_frozen = kind.mode.get("frozen") or kind.mode.get("int8")
        if is_frozen and not buffers:  # Its weight is a buffer, and stays its own.
            continue
        if kind.mode.get("grow"):  # It refuses absent ids here: see test_block_training.py.
            continue
        models = []
        for module, peer in zip(kind(rank), [None, kind(0)[1]], strict=True):
            module(kind.input())
            # The peer's mask is no buffer, so both of its ranks start from rank 0's.
            model = nn.Sequential(peer or module, nn.PReLU())
            models.append(nn.parallel.DistributedDataParallel(model, broadcast_buffers=buffers))
            for _ in range(2):
                kind.train(models[-1], 20 + rank)
        kind.check(*models)
        if not is_frozen:
            models[0].module[0].load_state_dict(kind(0, 2)[0].state_dict())
            with pytest.raises(RuntimeError, match="wrap the model again"):
                kind.train(models[0])
    distributed.destroy_process_group()


def test_distributed_data_parallel(tmp_path, monkeypatch):
    """Each rank starts with a pattern of its own, and has its own inputs."""
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    torch.multiprocessing.spawn(run_rank, (tmp_path,), nprocs=2)
