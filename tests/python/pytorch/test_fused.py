"""Bias and activation in a product, and attention, against the separate steps in plain PyTorch."""

import numpy as np
import pytest
import scipy.sparse
import torch
import torch.nn.functional as F
from hypothesis import given
from support import FORMATS, assert_same, holey, matrices, numbers
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

import xishu
from xishu import Matrix

pytestmark = pytest.mark.filterwarnings("ignore:.*(deprecated|Sparse )")
ACTIVATIONS = {None: lambda x: x, "relu": F.relu, "gelu": F.gelu}
KINDS = pytest.mark.parametrize("additive", [False, True], ids=["dot", "additive"])


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def leaves(*shapes, dtype=torch.float64):
    return [torch.randn(shape).to(dtype).requires_grad_() for shape in shapes]


def with_gradients(result, inputs):
    grad = torch.linspace(-1, 2, result.numel()).reshape(result.shape).to(result.dtype)
    return result, *torch.autograd.grad(result, inputs, grad)


def lopsided(rows=30, cols=25, nnz=400):
    """With duplicates, empty rows, and a row and a column of several pieces."""
    rng = np.random.default_rng(0)
    row, col = rng.integers(0, rows - 3, nnz), rng.integers(0, cols - 2, nnz)
    row[: nnz // 3], col[-nnz // 3 :] = 5, 7
    return Matrix.from_coo(row, col, np.ones(nnz), (rows, cols))


# ---- Bias and activation ----


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("reduce", ["sum", "mean", "max", "min"])
@pytest.mark.parametrize(
    ("heads", "b", "bias"),
    [
        ((), (25,), (30,)),
        ((), (25, 5), (5,)),
        ((), (25, 5), (30, 1)),
        ((), (25, 1), ()),
        ((), (2, 25, 5), (2, 1, 5)),
        ((), (2, 3, 25, 5), (3, 1, 5)),
        ((), (2, 3, 25, 5), (5,)),
        ((3,), (25, 3, 5), (3, 5)),
    ],
)
def test_spmm(activation, reduce, heads, b, bias):
    inputs = values, b, bias = leaves((400, *heads), b, bias)
    a = lopsided().with_values(values)
    fused = xishu.spmm(a, b, reduce, bias=bias, activation=activation)
    plain = ACTIVATIONS[activation](xishu.spmm(a, b, reduce) + bias)
    assert_close(with_gradients(fused, inputs), with_gradients(plain, inputs))
    with torch.no_grad():
        out = torch.empty_like(fused)
        assert xishu.spmm(a, b, reduce, out, bias=bias, activation=activation) is out
        assert_close(out, fused)


@pytest.mark.parametrize("activation", ["relu", "gelu"])
@pytest.mark.parametrize("tokens", [(), (1,), (0,), (7,), (2, 20)])
@pytest.mark.parametrize("wanted", [(0,), (1,), (2,), (0, 1, 2)])
def test_linear(activation, tokens, wanted):
    values, x, bias = operands = leaves(400, (*tokens, 25), 30)
    inputs = [t for i, t in enumerate(operands) if t.requires_grad_(i in wanted).requires_grad]
    a = lopsided().with_values(values)
    fused = xishu.linear(x, a, bias, activation=activation)
    plain = ACTIVATIONS[activation](xishu.linear(x, a) + bias)
    assert_close(with_gradients(fused, inputs), with_gradients(plain, inputs))


def test_second_derivatives_pass_through_gelu():
    a = Matrix(holey(4, 3))
    assert torch.autograd.gradgradcheck(
        lambda b, bias: xishu.spmm(a, b, bias=bias, activation="gelu"), leaves((3, 2), 2)
    )


@pytest.mark.parametrize("dtype", [np.int8, np.int64, np.float16, np.float32])
@pytest.mark.parametrize("kind", [Matrix, scipy.sparse.csr_array])
def test_arrays_of_every_type(dtype, kind):
    m, b, bias = holey(6, 5, np.int8), numbers((5, 4), dtype), numbers(4, dtype)
    plain = xishu.spmm(kind(m), b)
    assert_same(xishu.spmm(kind(m), b, bias=bias, activation="relu"), (plain + bias).clip(0))
    assert_same(xishu.linear(b.T, kind(m), activation="relu"), plain.T.clip(0))
    gelu = F.gelu(torch.tensor(plain.astype(float))).numpy()
    np.testing.assert_allclose(xishu.spmm(kind(m), b, activation="gelu"), gelu, 1e-3, 1e-4)


def test_half_types_round_once():
    a, b = Matrix(torch.ones(1, 2).bfloat16()), torch.tensor([[256.0, 256], [1, 1]]).bfloat16()
    bias = torch.tensor([-256.0]).bfloat16()
    assert xishu.spmm(a, b, bias=bias).tolist() == [[1, 1]]
    assert xishu.spmm(a, b[:, 0], bias=bias).tolist() == [1]


def test_a_batch_and_a_vector_on_the_left():
    dense, b, bias = torch.randn(2, 3, 4), torch.randn(2, 4, 5), torch.randn(2, 1, 5)
    found = xishu.spmm(dense.to_sparse(), b, bias=bias, activation="relu")
    assert_close(found, F.relu(dense @ b + bias))
    vector = dense[0, 0]
    assert_close(xishu.spmm(vector.to_sparse(), b, bias=bias[:, 0]), vector @ b + bias[:, 0])


def test_a_bias_may_be_the_output():
    m, b, c = holey(6, 6), numbers((6, 4)), numbers((6, 4), seed=1)
    expected = m @ b + c
    assert_same(xishu.spmm(Matrix(m), b, out=c, bias=c), expected)


def test_bad_biases_and_activations():
    a, b = Matrix(holey(6, 5)), numbers((5, 4))
    with pytest.raises(ValueError, match=r"bias has shape \(3,\).*\(6, 4\)"):
        xishu.spmm(a, b, bias=np.ones(3))
    for call in xishu.spmm, lambda a, b, **options: xishu.linear(b.T, a, **options):
        with pytest.raises(ValueError, match="activation.*tanh"):
            call(a, b, activation="tanh")
        with pytest.raises(TypeError, match="has no activation"):
            call(a, b * 1j, activation="relu")


# ---- Attention ----


def operands_for(a, additive, heads=(5,), dtype=torch.float64):
    (m, n), width = a.shape, () if additive else (6,)
    return leaves((m, *heads, *width), (n, *heads, *width), (n, *heads, 3), dtype=dtype)


def fused(additive):
    return xishu.graph_attention if additive else xishu.attention


def reference(a, additive, q, k, v, kept=1):
    row, col = (torch.from_numpy(x).long() for x in a.coords)
    scores = F.leaky_relu(q[row] + k[col], 0.2) if additive else (q[row] * k[col]).sum(-1) / 6**0.5
    totals = scores.new_zeros(len(q), *scores.shape[1:]).index_add(0, row, scores.exp())
    terms = (scores.exp() / totals[row] * kept)[..., None] * v[col]
    return v.new_zeros(len(q), *v.shape[1:]).index_add(0, row, terms)


@KINDS
@pytest.mark.parametrize("heads", [(), (5,)])
@given(a=matrices())
def test_attention_in_every_format(additive, heads, a):
    inputs = operands_for(a, additive, heads)
    expected = with_gradients(reference(a, additive, *inputs), inputs)
    assert_close(with_gradients(fused(additive)(a, *inputs), inputs), expected)
    arrays = [x.detach().numpy() for x in inputs]
    assert_close(fused(additive)(a, *arrays), expected[0].detach().numpy())


@KINDS
def test_other_libraries_matrices(additive):
    a = lopsided().to("csr")
    inputs = operands_for(a, additive)
    expected = with_gradients(fused(additive)(a, *inputs), inputs)
    for other in a.to_scipy(), a.to_scipy().tocsc(), a.to_torch(), a.to_torch().to_sparse_coo():
        assert_close(with_gradients(fused(additive)(other, *inputs), inputs), expected)


@KINDS
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_narrow_types(additive, dtype):
    a = lopsided()
    inputs = operands_for(a, additive, dtype=dtype)
    wide = [x.detach().double().requires_grad_() for x in inputs]
    found = with_gradients(fused(additive)(a, *inputs), inputs)
    for x, y in zip(found, with_gradients(reference(a, additive, *wide), wide), strict=True):
        assert x.dtype == dtype
        assert (x - y).norm() < 4 * torch.finfo(dtype).eps * y.norm()


def test_integers_among_halves_are_not_rounded():
    v = torch.tensor([[0.0], [1]]).bfloat16()
    out = xishu.graph_attention(Matrix([[1, 1]]), torch.tensor([0]), torch.tensor([1000, 1001]), v)
    assert_close(out, torch.sigmoid(v[1:]))


def test_scale_and_slope():
    a = lopsided()
    q, k, v = operands_for(a, False)
    assert_close(xishu.attention(a, q, k, v, -2), xishu.attention(a, q * -2 * 6**0.5, k, v))
    s, t, v = operands_for(a, True)
    found = xishu.graph_attention(a, s, t, v, negative_slope=1)
    assert_close(found, xishu.graph_attention(a, s + 50, t, v))


def test_masked_entries_pass_no_gradient():
    a = Matrix(np.ones((2, 3)))
    s, t, v = leaves(2, 3, (3, 2))
    masked = t + torch.tensor([0, -torch.inf, 0])
    found = with_gradients(xishu.graph_attention(a, s, masked, v), (s, t, v))
    without = xishu.graph_attention(Matrix([[1, 0, 1], [1, 0, 1]]), s, t, v)
    assert_close(found, with_gradients(without, (s, t, v)))


@KINDS
@pytest.mark.parametrize("format", FORMATS)
def test_the_backward_pass_drops_the_same_weights(additive, format):
    a = Matrix(holey(9, 150, density=0.9), format=format)
    inputs = q, k, _ = operands_for(a, additive)
    one_hot = torch.eye(150).double()[:, None].expand(-1, 5, -1)
    row, col = a.coords
    kept = fused(additive)(a, q, k, one_hot, dropout=0.25, seed=3)[row, :, col] != 0
    found = with_gradients(fused(additive)(a, *inputs, dropout=0.25, seed=3), inputs)
    assert_close(
        found, with_gradients(reference(a, additive, *inputs, kept.double() / 0.75), inputs)
    )
    assert abs(kept.double().mean() - 0.75) < 0.03
    assert (torch.corrcoef(kept.T.double()) - torch.eye(5)).abs().max() < 0.15


@KINDS
@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("heads, dropout", [((), 0), ((5,), 0.3)])
def test_second_derivatives_of_attention(additive, format, heads, dropout):
    a = Matrix(holey(5, 7), format=format).T
    q, k, v = operands_for(a, additive, heads)

    def attend(q, k, v):
        return fused(additive)(a, q, k, v, dropout=dropout, seed=1)

    assert torch.autograd.gradgradcheck(attend, (q, k, v), fast_mode=True)
    assert torch.autograd.gradgradcheck(attend, (q.detach(), k, v.detach()), fast_mode=True)


@KINDS
def test_dropout_follows_the_generator(additive):
    a = lopsided()
    inputs = operands_for(a, additive)

    def run(seed, wrap=lambda f, *x, **_: f(*x)):
        torch.manual_seed(seed)
        out = wrap(lambda *x: fused(additive)(a, *x, dropout=0.5), *inputs, use_reentrant=False)
        return with_gradients(out, inputs)

    assert_close(run(1), run(1, checkpoint), rtol=0, atol=0)
    assert not torch.equal(run(1)[0], run(2)[0])
    assert not fused(additive)(a, *inputs, dropout=1).any()
    arrays = [x.detach().numpy() for x in inputs]
    seeded = fused(additive)(a, *inputs, dropout=0.5, seed=9).detach().numpy()
    assert_same(fused(additive)(a, *arrays, dropout=0.5, seed=9), seeded)
    assert (fused(additive)(a, *arrays, dropout=0.5) != seeded).any()


@KINDS
def test_bits_do_not_depend_on_threads(additive):
    a, results = lopsided(900, 700, 20000), []
    inputs = operands_for(a, additive, dtype=torch.float32)
    for threads in 1, 3:
        xishu.set_num_threads(threads)
        results.append(with_gradients(fused(additive)(a, *inputs, dropout=0.1, seed=0), inputs))
    assert_close(*results, rtol=0, atol=0)


@KINDS
def test_nothing_is_saved_for_each_entry(additive):
    a, saved = lopsided(nnz=5000), []
    with torch.autograd.graph.saved_tensors_hooks(lambda x: saved.append(x) or x, lambda x: x):
        fused(additive)(a, *operands_for(a, additive), dropout=0.5)
    assert saved and sum(x.numel() for x in saved) < a.nnz


def test_bad_attention():
    a = lopsided()
    q, k, v = operands_for(a, False)
    for error, message, arguments, options in [
        (ValueError, "must all be", (q[:, 0], k, v), {}),
        (ValueError, "k has 30 rows, but a has 25 columns", (q, q, v), {}),
        (ValueError, "q has 2 heads, but v has 5", (q[:, :2], k, v), {}),
        (ValueError, "dropout is 1.5", (q, k, v), {"dropout": 1.5}),
        (ValueError, "scale is nan", (q, k, v), {"scale": float("nan")}),
        (ValueError, "seed is -1", (q, k, v), {"seed": -1}),
        (TypeError, "has no softmax", (q * 1j, k, v), {}),
    ]:
        with pytest.raises(error, match=message):
            xishu.attention(a, *arguments, **options)
    with pytest.raises(ValueError, match="row_score, col_score and v must have shapes"):
        xishu.graph_attention(a, q, k, v)


# ---- All of them together ----


def network(a, x, bias):
    x = xishu.spmm(a, x, bias=bias, activation="gelu")
    x = xishu.linear(x.T, a, activation="relu").T.reshape(-1, 2, 3)
    x = xishu.attention(a, x, x, x, dropout=0.5, seed=1)
    return xishu.graph_attention(a, x[..., 0], x[..., 1], x)


def test_autocast():
    a, inputs = Matrix(holey(8, 8, np.float32)), leaves((8, 6), 6, dtype=torch.float32)
    with torch.autocast("cpu", torch.bfloat16):
        found = network(a, *inputs)
    halves = network(a.astype(torch.bfloat16), *(x.bfloat16() for x in inputs))
    assert_close(with_gradients(found, inputs), with_gradients(halves, inputs))


def test_compile():
    a, inputs = Matrix(holey(8, 8)), leaves((8, 6), 6)
    compiled = torch.compile(network, fullgraph=True, backend="aot_eager")
    expected = with_gradients(network(a, *inputs), inputs)
    assert_close(with_gradients(compiled(a, *inputs), inputs), expected)

    drawing = torch.compile(
        lambda x: xishu.attention(a, x, x, x, dropout=0.5), fullgraph=True, backend="aot_eager"
    )
    assert not torch.equal(drawing(inputs[0]), drawing(inputs[0]))
