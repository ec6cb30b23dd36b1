"""Operands of different kinds and types in one call."""

import contextlib

import numpy as np
import pytest
import scipy.sparse as sp
import scipy.sparse.linalg
import torch

import xishu
from xishu import Matrix
from xishu.nn import SparseLinear

routes = pytest.mark.parametrize("route", [contextlib.nullcontext, torch.profiler.profile])
WEIGHTS = np.array([[1.0, 2], [0, 3]])


def changed_later(name):
    """A function of a trainable pair, the arrays that it reads, and the gradient of its sum."""
    i, v, a = np.array([1, 1]), np.array([1.0, 2, 3]), sp.csr_array(WEIGHTS)
    A = Matrix(WEIGHTS)
    return {
        "gather": (lambda p: xishu.gather(p, i), [i], [0, 2]),
        "spvv": (lambda p: xishu.spvv(p, i, v[:2]), [i, v], [0, 3]),
        "values": (lambda p: A.with_values(v) @ p, [v], [1, 5]),
        "scipy": (lambda p: xishu.spmm(a, p), [a.data, a.indices, a.indptr], [1, 5]),
        "mm": (lambda p: xishu.mm(p[None], v[:2, None]), [v], [1, 2]),
        "dense": (lambda p: Matrix(np.eye(2)).with_values(p) @ v[:2], [v], [1, 2]),
        "spgemm": (lambda p: (Matrix(np.eye(2)).with_values(p) @ a).values, [a.data], [3, 3]),
    }[name]


@routes
@pytest.mark.parametrize("name", ["gather", "spvv", "values", "scipy", "mm", "dense", "spgemm"])
def test_arrays_may_change_before_the_backward_pass(name, route):
    function, arrays, expected = changed_later(name)
    p = torch.ones(2, dtype=torch.float64, requires_grad=True)
    with route():
        result = function(p)
    for array in arrays:
        array[...] = 0
    result.sum().backward()
    assert p.grad.tolist() == expected


@pytest.mark.parametrize(
    "product",
    [
        lambda A, x: A @ x,
        lambda A, x: x @ A.T,
        lambda A, x: xishu.linear(x, A),
        lambda A, x: xishu.spmv(A, x),
        lambda A, x: xishu.spmv(A, x, mask=[True, True]),
    ],
)
def test_an_array_operand_loses_no_gradient(product):
    w, x = torch.ones(3, requires_grad=True), np.array([1.0, 2])
    A = Matrix(WEIGHTS).with_values(w)
    product(A, x).sum().backward()
    assert w.grad.tolist() == [1, 2, 2]
    with torch.no_grad():
        assert type(product(A, x)) is np.ndarray


def test_a_bias_alone_gets_its_gradient():
    bias = torch.zeros(2, requires_grad=True)
    xishu.linear(np.ones((3, 2)), Matrix(WEIGHTS), bias).sum().backward()
    assert bias.grad.tolist() == [3, 3]


@pytest.mark.parametrize("solver", ["gmres", "bicg", "lsqr"])
def test_solvers_take_trainable_values(solver):
    A = Matrix(WEIGHTS).with_values(torch.tensor([1.0, 2, 3], requires_grad=True))
    assert type(A.matvec(np.ones(2))) is type(A.rmatvec(np.ones(2))) is np.ndarray
    with torch.no_grad():
        A = A.astype(np.float64)
    x = getattr(scipy.sparse.linalg, solver)(A, np.array([5.0, 6]))[0]
    np.testing.assert_allclose(x, [1, 2])


INTEGER_PRODUCTS = {
    "own": lambda a, x: Matrix(a) @ x,
    "lent": lambda a, x: Matrix(a).with_values(a[0]) @ x,
    "numpy": lambda a, x: Matrix(a.numpy()) @ x,
    "out": lambda a, x: xishu.spmm(Matrix(a), x, out=x.new_empty(1)),
    "swapped": lambda a, x: Matrix(x[None]) @ a[0],
    "padded": lambda a, x: Matrix(x[None]).to("dia") @ a[0],
    "linear": lambda a, x: xishu.linear(x, Matrix(a)),
    "layer": lambda a, x: SparseLinear(x[None])(a),
    "masked": lambda a, x: xishu.spmv(Matrix(a), x, mask=[True]),
    "trained": lambda a, x: xishu.spmv(Matrix(a), x.requires_grad_(), mask=[True]),
    "spgemm": lambda a, x: (Matrix(a) @ Matrix(x[:, None])).values,
    "spmspv": lambda a, x: xishu.spmspv(Matrix(a), Matrix(x[:, None])).values,
    "sddmm": lambda a, x: xishu.sddmm(Matrix([[1]]), a, x[:, None]).values,
    "mm": lambda a, x: xishu.mm(a, x[:, None]),
    "spvv": lambda a, x: xishu.spvv(a[0], [0, 1], x),
}


@pytest.mark.parametrize("name", INTEGER_PRODUCTS)
@pytest.mark.parametrize("half", [torch.float16, torch.bfloat16])
def test_integers_are_not_rounded_to_a_half_type(name, half):
    result = INTEGER_PRODUCTS[name](torch.tensor([[70001, -70000]]), torch.ones(2, dtype=half))
    assert result.dtype == half and result.item() == 1


def test_integers_are_not_rounded_under_a_semiring():
    A, x = Matrix(torch.tensor([[257]])), torch.tensor([-256.0]).bfloat16()
    dense, sparse = xishu.spmv(A, x, "min_plus"), xishu.spgemm(A, Matrix(x[None]), "min_plus")
    for result in dense, sparse.values:
        assert result.dtype == x.dtype and result.item() == 1
