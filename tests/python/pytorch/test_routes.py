"""The fast path, the general route and PyTorch's operators lead to the same extension."""

import gc
import itertools

import numpy as np
import pytest
import torch
from support import M, assert_same, holey, numbers
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing import assert_close

import xishu
from xishu import Matrix, _core

CALLS = {
    "matmul": lambda a, x, at: a @ x,
    "wider": lambda a, x, at: a @ (x * 1j),
    "transposed": lambda a, x, at: a.T @ x[:, 0],
    "other values": lambda a, x, at: a.with_values(a.values * 2) @ x,
    "max": lambda a, x, at: xishu.spmm(a, x[None], "max"),
    "spmv": lambda a, x, at: xishu.spmv(a, x[0], out=x[1] * 0),
    "linear": lambda a, x, at: xishu.linear(x, a, x[0]),
    "sddmm": lambda a, x, at: xishu.sddmm(a, x, x).values,
    "sddmm add": lambda a, x, at: xishu.sddmm(a, x, x, "add").values,
    "softmax": lambda a, x, at: xishu.softmax(a).values,
    "mm": lambda a, x, at: xishu.mm(x, x),
    "addmm": lambda a, x, at: xishu.addmm(x[0], x, x, 2, 0.5),
    "gather": lambda a, x, at: xishu.gather(x[0], at),
    "scatter": lambda a, x, at: xishu.scatter(x[0], at, x[1, :3]),
    "axpby": lambda a, x, at: xishu.axpby(x[0], at, x[1, :3], 2, 3),
    "spvv": lambda a, x, at: xishu.spvv(x[0], at, x[1, :3]),
}


@pytest.mark.parametrize("format", ["csr", "ell"])
@pytest.mark.parametrize("kind", [np.asarray, torch.from_numpy])
@pytest.mark.parametrize("name", CALLS)
def test_a_plain_call_takes_the_fast_path_to_the_same_answer(name, kind, format, monkeypatch):
    a = Matrix(kind(holey(5, 5, np.float32)), format=format)
    operands = a, kind(numbers((5, 5), np.float32)), kind(np.array([2, 0, 2]))
    with monkeypatch.context() as patch:
        patch.setattr(_core, "direct", lambda *_: None)
        general = CALLS[name](*operands)
    monkeypatch.setattr("xishu._integers.is_integer", None)  # Which every other route asks.
    fast = CALLS[name](*operands)
    assert type(fast) is type(general)
    assert_same(np.asarray(fast), np.asarray(general))


@pytest.mark.parametrize("kind", [np.asarray, torch.from_numpy])
def test_the_fast_path_never_narrows_a_matrix(kind):
    types = [np.float16, np.float32, np.float64, np.complex64, np.complex128]
    for own, other in itertools.product(types, types):
        a, x = holey(5, 5, own), numbers((5, 2), other)
        assert_same(np.asarray(Matrix(kind(a)) @ kind(x)), a @ x)


def test_an_operator_finds_the_matrix_by_its_handle_and_does_without_it(monkeypatch):
    found, spmm = [], _core.spmm
    monkeypatch.setattr(_core, "spmm", lambda a, *x: found.append(a.storage.matrix) or spmm(a, *x))
    a = Matrix(M)
    graph = make_fx(lambda b: a @ b)(torch.eye(2))
    for node in graph.graph.find_nodes(op="get_attr"):  # Copies lie at other addresses.
        setattr(graph, node.target, getattr(graph, node.target).clone())
    assert graph(torch.eye(2)).tolist() == M.tolist()
    assert found[-1] is a._state.pattern.storage.matrix
    a = None
    found.clear()
    gc.collect()
    assert graph(torch.eye(2)).tolist() == M.tolist()
    assert found == [None]


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_a_result_beyond_a_half_out_is_refused(dtype):
    a, out = Matrix(torch.tensor([[3.4e38]])), torch.ones(1, 1, dtype=dtype)
    for reduce in "sum", "max":
        with pytest.raises(ValueError, match="does not fit"):
            xishu.spmm(a, torch.ones(1, 1), reduce, out)
    with pytest.raises(ValueError, match="does not fit"):
        xishu.mm(a.to_dense(), torch.ones(1, 1), out)
    assert out.item() == 1


@pytest.mark.filterwarnings("ignore:There is a performance drop")
def test_torch_func_grad_agrees_with_autograd():
    a = Matrix(holey(5, 5))

    def loss(v, x):
        scores = xishu.softmax(a.with_values(v + xishu.sddmm(a, x, x.T).values))
        y = scores @ x + xishu.spmm(a, x, "max") + xishu.mm(xishu.linear(x.T, a).T, x[:2])
        return y.square().sum()

    v, xs = torch.randn(a.nnz).double(), torch.randn(3, 5, 2).double()
    gradient = torch.func.grad(loss, (0, 1))
    batched = torch.vmap(gradient, (None, 0))(v, xs)
    for i, x in enumerate(xs):
        leaves = v.clone().requires_grad_(), x.clone().requires_grad_()
        expected = torch.autograd.grad(loss(*leaves), leaves)
        assert_close(gradient(v, x), expected)
        assert_close([each[i] for each in batched], list(expected))
