"""A few entries in a huge shape give what they give with the empty rows and columns left out.

At 2^40 a side, any array with a place for each row would be refused.
"""

import numpy as np
import pytest
import torch
from support import assert_same, numbers

import xishu

USED, ENTRIES = 30, 200
SIDES = [2**21, 2 * 10**8, 2**40]


def twins(side, format="coo"):
    """The same entries, shuffled and with duplicates, in a small shape and in a huge one."""
    rng = np.random.default_rng(0)
    names = np.sort([0, side - 1, *rng.choice(side - 2, USED - 2, replace=False) + 1])
    places, values = rng.integers(0, USED, (2, ENTRIES)), numbers(ENTRIES)
    small = xishu.Matrix.from_coo(*places, values, (USED, USED))
    huge = xishu.Matrix.from_coo(*names[places], values, (side, side))
    if format != "coo":
        small, huge = small.to(format), huge.to(format)
    return small, huge, names


def assert_alike(small, huge, names):
    assert_same(np.array(huge.coords), names[np.array(small.coords)])
    assert huge.values.tolist() == small.values.tolist()


@pytest.mark.parametrize("side", SIDES)
def test_the_advice_is_coo(side):
    small, huge, names = twins(side)
    assert [e.format for e in huge.analyse() if e.advised] == ["coo"]
    assert huge.to("auto").format == "coo"
    assert_alike(small.sum_duplicates(), huge.to("auto"), names)


@pytest.mark.parametrize("side", SIDES)
@pytest.mark.parametrize("format", ["coo", "dok"])
@pytest.mark.parametrize("heads", [(), (3,)])
@pytest.mark.parametrize("transposed", [False, True])
def test_softmax_and_its_gradient(side, format, heads, transposed):
    *pair, names = twins(side, format)
    results, gradients = [], []
    for A in pair:
        values = torch.tensor(numbers((A.nnz, *heads)), requires_grad=True)
        results.append(xishu.softmax((A.T if transposed else A).with_values(values)))
        upstream = torch.tensor(numbers(values.shape, seed=1))
        gradients += torch.autograd.grad(results[-1].values, values, upstream)
    assert_alike(*results, names)
    torch.testing.assert_close(*gradients, rtol=0, atol=0)


def test_softmax_without_entries():
    assert xishu.softmax(xishu.Matrix.from_coo([], [], np.empty(0), (2**40, 2**40))).nnz == 0


def test_softmax_shares_no_plan_with_what_needs_every_row():
    small, huge, names = twins(2**21)
    x = np.arange(2.0**21)
    for _ in range(2):
        assert_alike(xishu.softmax(small), xishu.softmax(huge), names)
        assert_alike(
            xishu.sddmm(small, x[names], 3 * x[names], "add"),
            xishu.sddmm(huge, x, 3 * x, "add"),
            names,
        )


@pytest.mark.parametrize("side", SIDES)
@pytest.mark.parametrize("format", ["coo", "dok"])
@pytest.mark.parametrize("masked", [False, True])
def test_spgemm_and_its_gradient(side, format, masked):
    *pair, names = twins(side, format)
    results, gradients = [], []
    for A in pair:
        values, mask = torch.tensor(A.values, requires_grad=True), A if masked else None
        T = A.with_values(values)
        results.append(C := xishu.spgemm(T, T.T, mask=mask))
        gradients += torch.autograd.grad(C.values, values, torch.tensor(numbers(C.nnz)))
        assert_same(xishu.spgemm(A, A.T, mask=mask).values, C.values.detach().numpy())
    assert_alike(*results, names)
    torch.testing.assert_close(*gradients, rtol=0, atol=0)


@pytest.mark.filterwarnings("ignore:Sparse ")
def test_spgemm_of_pytorch_s_own_tensors():
    small, huge, names = twins(2 * 10**8)
    few, many = (xishu.spgemm(A.to_torch(), A.to_torch()) for A in (small, huge))
    assert many.is_coalesced()
    assert_same(many.indices().numpy(), names[few.indices()])
    assert torch.equal(many.values(), few.values())


def test_a_tall_product_of_tensors_with_enough_entries_is_csr():
    rows = np.arange(2**17)[::-1] * 9
    A = xishu.Matrix.from_coo(rows, rows % 2, torch.ones(2**17), (9 * 2**17, 2))
    C = A @ xishu.Matrix(torch.tensor([[0.0, 5.0], [7.0, 0.0]]))
    assert C.format == "csr"
    assert_same(np.array(C.coords), np.array([rows[::-1], 1 - rows[::-1] % 2]))
    assert_same(C.values.numpy(), np.float32([5, 7])[rows[::-1] % 2])


@pytest.mark.parametrize("side", SIDES)
def test_spmspv(side):
    small, huge, names = twins(side)
    rows, values = np.array([3, 0, USED - 1]), [1.0, 2.0, 3.0]
    few = xishu.spmspv(small, xishu.Matrix.from_coo(rows, [0] * 3, values, (USED, 1)))
    many = xishu.spmspv(huge, xishu.Matrix.from_coo(names[rows], [0] * 3, values, (side, 1)))
    assert_alike(few, many, names)
