"""Eager calls go around PyTorch's dispatcher, but never around anyone who is watching it."""

import pytest
import torch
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
