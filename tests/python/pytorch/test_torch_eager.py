"""Eager calls go around PyTorch's dispatcher, but never around anyone who is watching it."""

import re

import pytest
import torch
from support import ROOT, run_alone
from torch.fx.experimental.proxy_tensor import make_fx
from torch.overrides import TorchFunctionMode
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode

import xishu

A = xishu.Matrix(torch.tensor([[1.0, 2.0], [0.0, 3.0]]))


class Functions(TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        self.seen.append(function)
        return function(*args, **(kwargs or {}))


class Dispatches(TorchDispatchMode):
    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        self.seen.append(function)
        return function(*args, **(kwargs or {}))


@pytest.mark.parametrize("kind", [Functions, Dispatches])
def test_modes_see_the_operator_and_change_nothing(kind):
    def run():
        b = torch.tensor([[1.0, 2.0], [3.0, 4.0]], requires_grad=True)
        c = A @ b
        return c, torch.autograd.grad(c.square().sum(), b)[0]

    mode, expected = kind(), run()
    mode.seen = []
    with mode:
        found = run()
    assert torch.ops.xishu.spmm.default in mode.seen
    assert_close(found, expected)


def test_tracers_and_the_profiler_see_it():
    assert_close(make_fx(lambda b: A @ b)(torch.zeros(2, 2))(torch.eye(2)), A.to_dense())
    with torch.autograd.profiler.profile() as profile:
        A @ torch.eye(2)
    assert "xishu::spmm" in [event.name for event in profile.function_events]


@pytest.mark.filterwarnings("ignore:There is a performance drop")
def test_vmap_and_subclasses():
    class Tagged(torch.Tensor):
        pass

    b = torch.arange(12.0).reshape(3, 2, 2)
    assert_close(torch.vmap(lambda one: A @ one)(b), A.to_dense() @ b)
    assert type(A @ b.as_subclass(Tagged)) is Tagged


def test_everyone_sees_it_without_pytorchs_private_hooks():
    run_alone(f"""
import sys, pytest, torch, xishu
from unittest import mock

hooks = [(torch._C, "_len_torch_dispatch_stack"), (torch._C, "_are_functorch_transforms_active"),
         (torch.autograd, "_profiler_enabled")]
with pytest.MonkeyPatch.context() as patch, mock.patch("importlib.util.find_spec", lambda _: None):
    for hook in hooks:
        patch.delattr(*hook)
    from xishu._torch import internals
internals.forward_ad = object()
assert internals.dispatcher_may_be_watched() and internals.tensors_may_have_tangents()
assert internals.compiler_may_run()

sys.path += [{str(ROOT / "tests/python")!r}, {str(ROOT / "tests/python/pytorch")!r}]
import test_torch_eager as tests
tests.test_modes_see_the_operator_and_change_nothing(tests.Dispatches)
tests.test_tracers_and_the_profiler_see_it()
tests.test_vmap_and_subclasses()
tests.test_tangents_are_refused()
""")


@pytest.mark.filterwarnings("ignore:.*(deprecated|torch.jit)")
def test_tangents_are_refused():
    with torch.autograd.forward_ad.dual_level():
        assert_close(A @ torch.eye(2), A.to_dense())
        with pytest.raises(NotImplementedError, match="forward-mode"):
            A @ torch.autograd.forward_ad.make_dual(torch.eye(2), torch.eye(2))


def test_one_file_has_the_private_parts_that_calls_and_traces_use():
    private = re.compile(r"(?<![\w.])(torch|forward_ad)(\.\w+)*\._[A-Za-z]")
    sources = [*ROOT.glob("python/xishu/*.py"), *ROOT.glob("python/xishu/_torch/*.py")]
    users = {path.name for path in sources if private.search(path.read_text())}
    assert users - {"duplicates.py"} == {"internals.py"}  # That one needs the autograd engine.
