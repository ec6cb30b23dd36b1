"""Values and gradients, in eager mode."""

import io
import pickle

import numpy as np
import pytest
import scipy.sparse
import torch
from support import FORMATS, M, holey
from torch.autograd import gradcheck, gradgradcheck
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode

import xishu
from xishu import Matrix

pytestmark = pytest.mark.filterwarnings("ignore:Sparse .*(beta|invariant)")

# Unsorted, with a duplicate and an empty row.
A = Matrix.from_coo([3, 0, 1, 0, 3, 0], [1, 2, 0, 0, 2, 2], [1.0, 2, 3, 4, 5, 6], (4, 3))
INDICES = torch.tensor([2, 0, 2])
LAYOUTS = [torch.sparse_coo, torch.sparse_csr, torch.sparse_csc, torch.sparse_bsr, torch.sparse_bsc]


def leaf(*shape, dtype=torch.float64):
    return torch.randn(shape, dtype=dtype, requires_grad=True)


def to_sparse(dense, layout):
    in_blocks = layout in (torch.sparse_bsr, torch.sparse_bsc)
    return dense.to_sparse(layout=layout, blocksize=(2, 3) if in_blocks else None)


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


# Each has the shapes of its arguments. These have second derivatives too.
MULTILINEAR = {
    "spmm": (lambda v, b: A.with_values(v) @ b, (6,), (3, 2)),
    "spmm, own values": (lambda b: A.T @ b, (4, 2)),
    "spmm, batch": (lambda v, b: A.with_values(v) @ b, (6,), (2, 2, 3, 2)),
    "spmm, heads": (lambda v, b: A.with_values(v) @ b, (6, 2), (3, 2, 3)),
    "spmv": (lambda v, x: xishu.spmv(A.with_values(v), x), (6,), (3,)),
    "linear": (lambda x, v, bias: xishu.linear(x, A.with_values(v), bias), (2, 2, 3), (6,), (4,)),
    "rmatmul": (lambda x, v: x @ A.with_values(v), (4,), (6,)),
    "sddmm": (lambda x, y: xishu.sddmm(A, x, y).values, (4, 2), (2, 3)),
    "sddmm, heads": (lambda x, y: xishu.sddmm(A, x, y).values, (4, 2, 3), (3, 2, 3)),
    "sddmm add": (lambda x, y: xishu.sddmm(A, x, y, "add").values, (4, 2), (3, 2)),
    "addmm": (lambda c, a, b: xishu.addmm(c, a, b, 2, -0.5), (2,), (3, 4), (4, 2)),
    "gather": (lambda y: xishu.gather(y, INDICES), (4,)),
    "scatter": (lambda y, v: xishu.scatter(y, INDICES, v), (4,), (3,)),
    "axpby": (lambda y, v: xishu.axpby(y, INDICES, v, 2, 3), (4,), (3,)),
    "spvv": (lambda y, v: xishu.spvv(y, INDICES, v, conjugate=True), (4,), (3,)),
}
COMPLEX = {
    "mean": (lambda v, b: xishu.spmm(A.with_values(v), b, "mean"), (6,), (2, 3, 2)),
    "mean, own values": (lambda x: xishu.spmm(A, x, "mean"), (3,)),
    "spgemm": (lambda v, w: (A.with_values(v) @ A.T.with_values(w)).values, (6,), (6,)),
    "spgemm, masked": (
        lambda v: xishu.spgemm(A.with_values(v), A.T, mask=A @ A.T, top_k=2).values,
        (6,),
    ),
}
REAL = {
    "max": (lambda v, b: xishu.spmm(A.with_values(v), b, "max"), (6,), (3, 5)),
    "min, heads": (lambda v, b: xishu.spmm(A.with_values(v), b, "min"), (6, 2), (3, 2, 3)),
    "softmax": (lambda v: xishu.softmax(A.with_values(v)).values, (6,)),
    "softmax, heads": (lambda v: xishu.softmax(A.with_values(v)).values, (6, 2)),
}
CASES = MULTILINEAR | COMPLEX | REAL


@pytest.mark.parametrize("name", CASES)
def test_gradients(name):
    function, *shapes = CASES[name]
    for dtype in [torch.float64] if name in REAL else [torch.float64, torch.complex128]:
        inputs = [leaf(*shape, dtype=dtype) for shape in shapes]
        assert gradcheck(function, inputs, fast_mode=dtype.is_complex)
        if name in MULTILINEAR or name.startswith("softmax"):
            assert gradgradcheck(function, inputs, fast_mode=True)


@pytest.mark.parametrize("name", CASES)
def test_tensors_agree_with_arrays_in_every_precision(name, monkeypatch):
    function, *shapes = CASES[name]
    inputs = [torch.randn(shape).bfloat16().double().requires_grad_() for shape in shapes]
    expected = function(*inputs)
    assert_close(
        expected, torch.as_tensor(np.array(function(*(x.detach().numpy() for x in inputs))))
    )
    expected_grads = torch.autograd.grad(expected.sum(), inputs)

    for dtype in torch.float32, torch.float16, torch.bfloat16:
        monkeypatch.setitem(globals(), "A", A.astype(dtype))
        narrow = [x.detach().to(dtype).requires_grad_() for x in inputs]
        result = function(*narrow)
        grads = torch.autograd.grad(result.sum(), narrow)  # A gradient whose strides are 0.
        assert result.dtype == dtype
        error = 8 * torch.finfo(dtype).eps
        assert_close(
            (result, *grads), (expected, *expected_grads), rtol=error, atol=error, check_dtype=False
        )


@pytest.mark.parametrize("format", FORMATS)
def test_gradients_in_every_format(format):
    a = A.to(format, block_shape=3 if format == "bsr" else None).T

    def attend(v, x, b):
        scores = xishu.softmax(a.with_values(v + xishu.sddmm(a, x, b.T).values))
        return scores @ b + xishu.spmm(scores, b, "max") + (scores @ scores.T).to_dense() @ x

    assert gradcheck(attend, [leaf(a.nnz), leaf(3, 2), leaf(4, 2)], fast_mode=True)
    assert gradcheck(lambda v: A.with_values(v).to(format).values, [leaf(6)])


def test_ties_go_to_the_first_entry():
    b = torch.tensor([[7.0], [7.0]], requires_grad=True)
    xishu.spmm(Matrix(torch.ones(1, 2)), b, "max").sum().backward()
    assert b.grad.tolist() == [[1], [0]]


def test_a_missing_derivative_is_an_error():
    v = leaf(6)
    most = xishu.spmm(A.with_values(v), leaf(3), "max")
    (grad,) = torch.autograd.grad(most[0], v, create_graph=True)
    with pytest.raises(NotImplementedError):
        grad.sum().backward()
    with pytest.raises(NotImplementedError, match="forward-mode"):
        torch.func.jvp(lambda b: A @ b, (v[:3].detach(),), (v[:3].detach(),))
    with pytest.raises(ValueError, match="only plus_times"):
        xishu.spgemm(A.with_values(v), A.T, "min_plus")
    with pytest.raises(TypeError, match="SciPy result cannot carry"):
        xishu.sddmm(A.to_scipy(), leaf(4, 2), leaf(2, 3))


def test_an_input_that_no_gradient_needs_may_change():
    x = leaf(3, 2)
    h = x * 1
    h += A.T @ (A @ h)
    h.sum().backward()
    assert_close(x.grad[:, 0], 1 + torch.from_numpy(A.T @ (A @ np.ones(3))))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_a_result_may_change_in_place_and_get_a_sparse_gradient(dtype):
    b = torch.tensor([[1, -1], [1, -1]], dtype=dtype, requires_grad=True)
    c = (Matrix(M, dtype=dtype) @ b).relu_()
    d = Matrix(M, dtype=dtype) @ c
    torch.nn.functional.embedding(torch.tensor([1]), d, sparse=True).sum().backward()
    assert b.grad.tolist() == [[0, 0], [9, 0]]


@pytest.mark.parametrize("layout", LAYOUTS, ids=str)
def test_sparse_tensors(layout):
    dense, b, x = torch.from_numpy(holey(4, 6)), leaf(6, 5), leaf(4, 5)
    a = to_sparse(dense, layout)
    stored = torch.from_numpy(Matrix(a).with_values(np.ones(Matrix(a).nnz)).to_dense())
    assert_close(xishu.spmm(a, b), dense @ b)
    assert_close(Matrix(a).to_torch().to_dense(), dense)
    assert_close(xishu.spgemm(a, a.t()).to_dense(), dense @ dense.T)

    sampled = xishu.sddmm(a, x, b.T)
    assert sampled.layout == layout
    assert_close(sampled.to_dense(), x @ b.T * stored)
    weights = torch.randn(4, 6, dtype=torch.float64)
    expected = torch.autograd.grad((x @ b.T * stored * weights).sum(), x)
    for upstream in weights, weights.to_sparse(), to_sparse(weights * stored, layout):
        assert_close(torch.autograd.grad(sampled, x, upstream, retain_graph=True), expected)

    a.requires_grad_()
    (grad,) = torch.autograd.grad(xishu.spmm(a, b), a, x)
    assert grad.layout == layout
    assert_close(grad.to_dense(), x @ b.T * stored)


@pytest.mark.parametrize("layout", LAYOUTS[:2], ids=str)
def test_no_dense_matrix_is_ever_made(layout):
    class Largest(TorchDispatchMode):
        size = 0

        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            result = function(*args, **(kwargs or {}))
            if isinstance(result, torch.Tensor) and result.layout == torch.strided:
                self.size = max(self.size, result.numel())
            return result

    a, x = torch.eye(50).to_sparse(layout=layout).requires_grad_(), leaf(50, 2, dtype=torch.float32)
    with Largest() as largest:
        scores = xishu.spgemm(xishu.softmax(xishu.sddmm(a, x, x.T)), a)
        xishu.spmm(scores, x).sum().backward()
    assert largest.size <= 100
    assert_close(a.grad.to_dense(), x.sum(1).diag())


def test_duplicates_in_a_coo_tensor():
    values = leaf(6)
    indices = torch.from_numpy(np.stack(A.coords))
    b = leaf(3, 2)
    assert gradcheck(
        lambda v: xishu.spmm(torch.sparse_coo_tensor(indices, v, A.shape), b), [values]
    )
    assert gradcheck(lambda v: Matrix.from_coo(*indices, v, A.shape) @ b, [values])
    assert_close(A.with_values(values).to_torch().to_dense(), A.with_values(values).to_dense())


@pytest.mark.parametrize("layout", LAYOUTS[:3], ids=str)
def test_a_batch_of_sparse_tensors(layout):
    first = torch.from_numpy(holey(4, 6))
    dense, b, x = torch.stack([first, first.flip(0, 1)]), leaf(2, 6, 3), leaf(2, 4, 3)
    a = to_sparse(dense, layout)
    assert_close(xishu.spmm(a, b), dense @ b)
    assert_close(xishu.spmm(a, b[0]), dense @ b[0])
    assert_close(xishu.sddmm(a, x, b.mT).to_dense(), x @ b.mT * (dense != 0))
    assert gradcheck(
        lambda x: xishu.spmm(xishu.softmax(xishu.sddmm(a, x, b.mT)), b), [x], fast_mode=True
    )
    with pytest.raises(ValueError, match="no batch"):
        Matrix(a)


def test_bad_indices_in_sparse_tensors():
    def csr(offsets, columns, *batch):
        offsets, columns = (torch.tensor(x).repeat(*batch, 1) for x in (offsets, columns))
        return torch.sparse_csr_tensor(
            offsets, columns, columns * 1.0, (*batch, 2, 2), check_invariants=False
        )

    for batch in (), (2,):
        for a in csr([0, 3, 2], [0, 1], *batch), csr([0, 1, 2], [2, 0], *batch):
            with pytest.raises(IndexError):
                xishu.spmm(a, torch.ones(2, 2))


def test_results_follow_their_operands_kinds():
    tensor = torch.from_numpy(M)
    assert isinstance(xishu.spmm(scipy.sparse.csr_array(M), tensor), torch.Tensor)
    assert isinstance(xishu.spmm(tensor.to_sparse(), M), np.ndarray)
    assert Matrix(tensor).dtype == torch.float32 and Matrix(tensor).astype("f8").dtype == np.float64
    assert (
        xishu.spgemm(Matrix(tensor.bfloat16()), Matrix(tensor.bfloat16()), "max_plus").dtype
        == torch.bfloat16
    )
    assert_close(xishu.spmv(Matrix(M), tensor[0], semiring="min_plus"), torch.tensor([2.0, 5.0]))
    assert_close(Matrix(tensor.to(torch.int8)) @ tensor.to(torch.int8), (tensor @ tensor).int())
    assert_close(Matrix(tensor.long()) @ tensor.long(), (tensor @ tensor).long())
    assert_close(Matrix(tensor.long()) @ tensor.bfloat16(), (tensor @ tensor).bfloat16())


def test_a_matrix_of_tensors_is_a_snapshot_and_pickles():
    source = torch.from_numpy(M).bfloat16().to_sparse_csr()
    a, stream = Matrix(source), io.BytesIO()
    for values in source.values(), a.values, a.to_torch().values():
        values.zero_()
    torch.save(a, stream)
    loaded = torch.load(io.BytesIO(stream.getvalue()), weights_only=False)
    for twin in a, loaded, pickle.loads(pickle.dumps(a)):
        assert_close(twin.to_dense(), torch.from_numpy(M).bfloat16())


def test_out():
    a, b = Matrix(M), torch.tensor([[1.0, 2.0], [3.0, 4.0]])
    for dtype in torch.float32, torch.float64, torch.bfloat16:
        out = torch.full((2, 2), torch.nan, dtype=dtype).T
        assert xishu.spmm(a, b, out=out) is out and out._version > 0
        assert out.tolist() == [[7, 10], [9, 12]]
        assert xishu.spmm(a, b, "max", out=out).tolist() == [[6, 8], [9, 12]]
    c = b.clone()
    assert_close(xishu.addmm(c, b, b, out=c), b + b @ b)
    with pytest.raises(ValueError, match="cannot carry gradients"):
        xishu.spmm(a, b.clone().requires_grad_(), out=c)
    with pytest.raises(TypeError, match="out must be a tensor"):
        xishu.spmm(a, b, out=M.copy())
    for reduce in "sum", "max":
        with pytest.raises(ValueError, match="out has shape"):
            xishu.spmm(a, b, reduce, torch.empty(3))
        with pytest.raises(TypeError, match="cannot take"):
            xishu.spmm(a, b, reduce, torch.empty(2, 2, dtype=torch.int64))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16], ids=str)
def test_autocast(dtype):
    a, v, b = Matrix(M), leaf(3, dtype=torch.float32), leaf(2, 2, dtype=torch.float32)
    with torch.autocast("cpu", dtype):
        trained = a.with_values(v)
        results = [a @ b, b @ trained, xishu.addmm(b, b, b), xishu.sddmm(a, b, b).values]
        results += [xishu.spmm(trained, b, "max"), (trained @ a).values]
        assert (a @ b.double()).dtype == torch.float64
    assert {result.dtype for result in results} == {dtype}
    sum(result.sum() for result in results).backward()
    assert v.grad.dtype == b.grad.dtype == torch.float32


def test_another_device_is_a_clear_error():
    x = torch.ones(3, 3, device="meta")
    calls = [
        Matrix,
        A.__matmul__,
        lambda x: xishu.addmm(0, x, x),
        lambda x: xishu.gather(x[0], [0]),
    ]
    for call in [*calls, lambda x: A.with_values(x[:2].flatten()), lambda x: xishu.sddmm(A, x, x)]:
        with pytest.raises(ValueError, match="is on meta, but Xishu runs on the CPU"):
            call(x)


def test_forked_data_loader_workers():
    a, b = Matrix(torch.ones(200, 200)), torch.ones(200, 200)
    xishu.set_num_threads(3)
    assert (a @ b == 200).all()
    loader = torch.utils.data.DataLoader(
        range(4),
        collate_fn=lambda items: (a @ (b * items[0]), a),
        num_workers=2,
        multiprocessing_context="fork",
        timeout=120,
    )
    for i, (product, sent) in enumerate(loader):
        assert (product == 200 * i).all() and (sent @ b == 200).all()


def test_a_python_number_does_not_widen_a_tensor():
    x = torch.ones(1, 2)
    torch.testing.assert_close(xishu.addmm(0.5, x, x.T), torch.tensor([[2.5]]))
    torch.testing.assert_close(xishu.addmm(1000, x.char(), x.T.char()), torch.IntTensor([[1002]]))
    torch.testing.assert_close(xishu.scatter(x[0], 1, 0.5), torch.tensor([1, 0.5]))


def test_functional_linear_takes_a_matrix_by_keyword():
    a, x = Matrix(torch.eye(2)), torch.ones(2)
    assert torch.nn.functional.linear(input=x, weight=a, bias=x).tolist() == [2, 2]


@pytest.mark.parametrize("kind", [np.array, torch.tensor])
def test_no_python_integer_is_lost_in_a_narrow_type(kind):
    eye = kind([[True, False], [False, True]])
    assert xishu.addmm(5, eye, eye).tolist() == [[6, 5], [5, 6]]
    assert xishu.addmm(eye, eye, eye, alpha=3).tolist() == [[4, 0], [0, 4]]
    assert xishu.addmm(eye, eye, eye).dtype == eye.dtype
    assert xishu.axpby(eye[0], [0], eye[0, :1], alpha=3).tolist() == [4, 0]
    assert xishu.scatter(eye[0], 1, 5).tolist() == [1, 5]
    with pytest.raises(ValueError, match="300 does not fit in int8"):
        xishu.scatter(kind(np.zeros(2, np.int8)), 0, 300)


@pytest.mark.parametrize("call", [xishu.Matrix, xishu.softmax])
def test_coo_of_whole_rows_is_not_taken_for_a_column_with_heads(call):
    rows = torch.tensor([[1.0, 2.0], [3.0, 4.0]]).to_sparse(1)
    with pytest.raises(ValueError, match="whole rows"):
        call(rows)
    assert call(rows.to_dense().to_sparse()).shape == (2, 2)
