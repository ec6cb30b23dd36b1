"""Every operator gives one answer, however the same operands are presented."""

import numpy as np
import pytest
import scipy.sparse
import torch
from support import FORMATS, assert_same, numbers

import xishu
from xishu import Matrix

pytestmark = pytest.mark.filterwarnings("ignore:Sparse .*(beta|invariant)")

N = 7
SEEDS = range(4)
ALL_ROWS, EVERYWHERE = np.ones(N, bool), Matrix(np.ones((N, N)))
SOME_ROWS = np.arange(N) % 3 > 0


def dense(*shape, like):
    return torch.from_numpy(numbers(shape, seed=5)).abs().to(like.dtype)


def column(like):
    return Matrix.from_coo([4, 0, 2], [0, 0, 0], dense(3, like=like), (N, 1))


def square(like):
    return Matrix(dense(N, N, like=like))


# Duplicates add up in these, so any two matrices of the same elements and places must agree.
SUMS = {
    "spmm": lambda a: xishu.spmm(a, dense(N, 3, like=a)),
    "linear": lambda a: xishu.linear(dense(2, N, like=a), a, dense(N, like=a)),
    "spmv": lambda a: xishu.spmv(a, dense(N, like=a)),
    "masked spmv": lambda a: xishu.spmv(a, dense(N, like=a), mask=SOME_ROWS),
    "spmspv": lambda a: xishu.spmspv(a, column(a)),
    "masked spmspv": lambda a: xishu.spmspv(a, column(a), mask=SOME_ROWS, complement=True),
    "spgemm": lambda a: xishu.spgemm(a, a),
    "top_k": lambda a: xishu.spgemm(a, square(a), top_k=2),
    "to_dense": lambda a: Matrix(a).to_dense(),
    "sum_duplicates": lambda a: Matrix(a).sum_duplicates().to("csr"),
    **{f"to {name}": lambda a, name=name: Matrix(a).to(name) for name in [*FORMATS, "auto"]},
}
# And in these each entry counts by itself.
BY_ENTRY = {
    **{r: lambda a, r=r: xishu.spmm(a, dense(N, 3, like=a), r) for r in ("mean", "max", "min")},
    "sddmm": lambda a: xishu.sddmm(a, dense(N, 2, like=a), dense(2, N, like=a)),
    "sddmm add": lambda a: xishu.sddmm(a, dense(N, like=a), dense(N, like=a), "add"),
    "softmax": xishu.softmax,
    "Matrix": Matrix,
    "astype": lambda a: Matrix(a).astype("float32"),
    "conj": lambda a: Matrix(a).conj(),
    "sort": lambda a: Matrix(a).sort(),
    "drop_zeros": lambda a: Matrix(a).drop_zeros(),
    "to_torch": lambda a: Matrix(a).to_torch(),
}
OPERATORS = SUMS | BY_ENTRY


def entries(seed, dtype=torch.float64):
    """Unsorted, with duplicates, stored zeros and an empty row."""
    rng = np.random.default_rng(seed)
    places = torch.from_numpy(np.stack([rng.integers(1, N, 24), rng.integers(0, N, 24)]))
    return places, torch.from_numpy(rng.integers(0, 5, 24)).to(dtype)


def as_matrix(places, values):
    return Matrix.from_coo(*places, values, (N, N))


def as_tensor(places, values):
    return torch.sparse_coo_tensor(places, values, (N, N, *values.shape[1:]))


def is_dense(x):
    return isinstance(x, torch.Tensor) and x.layout == torch.strided


def answer(result, *, ordered=True):
    """All that can be seen of a result."""
    if is_dense(result):
        return result.shape, result.dtype, result.tolist()
    with torch.no_grad():
        a = Matrix(result)
    listed = list(zip(*a.coords, a.values.tolist(), strict=True))
    return a.shape, str(a.dtype).removeprefix("torch."), listed if ordered else sorted(listed)


def gradient(result, values):
    elements = result if is_dense(result) else Matrix(result).to_dense()
    return torch.autograd.grad(elements, values, dense(*elements.shape, like=elements))[0]


@pytest.mark.parametrize("dtype", [torch.float64, torch.bfloat16], ids=str)
@pytest.mark.parametrize("name", OPERATORS)
def test_gradients_and_kinds_change_nothing(name, dtype):
    operator = OPERATORS[name]
    for seed in SEEDS:
        places, values = entries(seed, dtype)
        expected, trained = answer(operator(as_matrix(places, values))), values.clone()
        assert answer(operator(as_tensor(places, values))) == expected
        trained.requires_grad_()
        results = [operator(make(places, trained)) for make in (as_matrix, as_tensor)]
        assert answer(results[0]) == answer(results[1]) == expected
        if dtype == torch.float64 and "sddmm" not in name:
            torch.testing.assert_close(*(gradient(result, trained) for result in results))


@pytest.mark.parametrize("name", OPERATORS)
def test_the_order_of_entries_changes_nothing(name):
    operator = OPERATORS[name]
    for seed in SEEDS:
        places, values = entries(seed)
        given, turned = as_matrix(places, values), as_matrix(places.flip(1), values.flip(0))
        results = [operator(a) for a in (given, turned)]
        if name == "softmax":  # Its sums are rounded.
            torch.testing.assert_close(results[0].values, results[1].values.flip(0))
        else:
            assert answer(results[0], ordered=False) == answer(results[1], ordered=False)
        if name in SUMS:
            assert answer(operator(given.sum_duplicates())) == answer(results[0])


@pytest.mark.parametrize("name", OPERATORS)
def test_the_format_changes_nothing(name):
    a = as_matrix(*entries(0)).to("csr")
    expected = OPERATORS[name](a)
    for format in sorted({*FORMATS, "auto"} - {"bsr"}):  # Whose filler is entries.
        result = OPERATORS[name](a.to(format))
        if name == "softmax":
            torch.testing.assert_close(result.to("csr").values, expected.values)
        else:
            assert answer(result, ordered=False) == answer(expected, ordered=False)


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("name", [*FORMATS, "auto", "sum_duplicates", "sort", "drop_zeros"])
def test_each_head_is_converted_as_it_would_be_alone(name, format):
    def convert(a):
        return getattr(a, name)() if hasattr(a, name) else a.to(name)

    a = Matrix(as_matrix(*entries(1, torch.bfloat16)), format=format)
    heads = torch.stack([a.values, a.values * 3], 1)
    for values in heads, heads.clone().requires_grad_():
        result = convert(a.with_values(values))
        for h in range(2):
            alone = convert(a.with_values(heads[:, h]))
            assert answer(result.with_values(result.values[:, h])) == answer(alone)
            assert torch.equal(result.to_dense()[..., h], alone.to_dense())


@pytest.mark.parametrize(
    "name",
    [
        "bool",
        "int8",
        "uint8",
        "int16",
        "int32",
        "int64",
        "float16",
        "bfloat16",
        "float32",
        "complex64",
    ],
)
def test_every_product_has_one_type_and_value_and_masks_of_everything_change_neither(name):
    dtype = getattr(torch, name)
    scale = {"int8": 30, "uint8": 60, "int16": 8000}.get(name, 1)  # Duplicates outgrow the type.
    for seed in SEEDS:
        places, values = entries(seed)
        a, x = as_matrix(places, (values * scale).to(dtype)), torch.arange(1, N + 1).to(dtype)
        sparse_x, y = Matrix(x[:, None]), a @ x
        for other in (
            xishu.spmv(a, x),
            xishu.spmv(a, x, mask=ALL_ROWS),
            xishu.spmv(a, x, mask=~ALL_ROWS, complement=True),
            xishu.linear(x, a),
            xishu.spmspv(a, sparse_x).to_dense()[:, 0],
            xishu.spmspv(a, sparse_x, mask=ALL_ROWS).to_dense()[:, 0],
            xishu.spgemm(a, sparse_x).to_dense()[:, 0],
        ):
            assert answer(other) == answer(y)
        assert answer(xishu.spgemm(a, a, mask=EVERYWHERE)) == answer(a @ a)
        assert xishu.mm(x[None], x[:, None]).dtype == xishu.spvv(x, range(N), x).dtype == y.dtype
        assert xishu.sddmm(a, x[:, None], x[None]).dtype == y.dtype


@pytest.mark.parametrize(
    "operator",
    [
        lambda y, v: xishu.gather(y, [2, 0, 2]),
        lambda y, v: xishu.scatter(y, [2, 0, 2], v),
        lambda y, v: xishu.axpby(y, [2, 0, 2], v, 2, 3),
        lambda y, v: xishu.spvv(y, [2, 0, 2], v),
        lambda y, v: xishu.mm(y[:, None], v[None]),
        lambda y, v: xishu.addmm(v, y[:, None], v[None], 2, 3),
    ],
)
def test_the_dense_operators_ignore_gradients_and_kinds(operator):
    for seed in SEEDS:
        arrays = numbers(N, np.float32, seed), numbers(3, np.float32, seed + 9)
        for trained in False, True:
            result = operator(*(torch.tensor(x, requires_grad=trained) for x in arrays))
            assert_same(result.detach().numpy(), np.asarray(operator(*arrays)))


@pytest.mark.parametrize("format", FORMATS)
def test_a_copy_shares_nothing_that_can_change(format):
    a = Matrix(as_matrix(*entries(2)), format=format).sum_duplicates()
    values = a.values
    borrowed = a.with_values(values)
    copies = [borrowed.to(name) for name in FORMATS] + [Matrix(borrowed), borrowed.to_torch()]
    copies += [getattr(borrowed, name)() for name in ("conj", "sort", "sum_duplicates")]
    copies += [borrowed.drop_zeros(), borrowed.astype(values.dtype), borrowed.to_dense()]
    before = list(map(answer, copies))
    values += 1
    assert list(map(answer, copies)) == before


@pytest.mark.parametrize("kind", [scipy.sparse.coo_array, scipy.sparse.csr_array, torch.tensor])
def test_a_vector_gives_numpys_shapes(kind):
    def sparse(x):
        return kind(x).to_sparse() if kind is torch.tensor else kind(x)

    def elements(x):
        x = x.toarray() if scipy.sparse.issparse(x) else x
        return x.to_dense().numpy() if isinstance(x, torch.Tensor) else np.asarray(x)

    m, v = numbers((3, 3)), np.array([2.0, 0, 1])
    for a in sparse(m), Matrix(m):
        assert_same(elements(xishu.spgemm(a, sparse(v))), m @ v)
        assert_same(elements(xishu.spmspv(a, sparse(v))), m @ v)
        assert_same(elements(xishu.spgemm(sparse(v), a)), v @ m)
        largest = np.where(m @ v == (m @ v).max(), m @ v, 0)
        assert_same(elements(xishu.spgemm(a, sparse(v), top_k=1)), largest)
    assert_same(elements(Matrix(m) @ sparse(v)), m @ v)
    assert_same(elements(xishu.spmm(sparse(v), m)), v @ m)
    assert_same(elements(xishu.linear(m, sparse(v))), m @ v)
    assert_same(elements(xishu.sddmm(sparse(v), m[:1], m)), np.where(v, m[0] @ m, 0))
    for number in xishu.spgemm(sparse(v), sparse(v)), xishu.spmv(sparse(v), v):
        assert_same(elements(number), np.array(5.0))
    assert xishu.spgemm(sparse(v), sparse(np.array([0.0, 1, 0])), "min_plus") == np.inf
    thirds = xishu.softmax(sparse(np.array([1.0, 1, 0, 1])))
    np.testing.assert_allclose(elements(thirds), np.array([1, 1, 0, 1]) / 3, strict=True)


@pytest.mark.parametrize("trained", [False, True])
def test_a_coo_tensor_keeps_its_duplicates_and_its_order(trained):
    w = torch.tensor([1.0, 2, 3], requires_grad=trained)
    ones = torch.ones(3, requires_grad=trained)
    a = torch.sparse_coo_tensor([[0, 0, 0], [0, 0, 1]], ones)
    assert xishu.spmm(a, torch.tensor([[3.0], [9]]), "mean").item() == 5
    a = Matrix(torch.sparse_coo_tensor([[1, 0, 0], [0, 1, 0]], w))
    assert a.with_values(w).to_dense().tolist() == [[3, 2], [1, 0]]


def test_only_the_duplicate_that_wins_gets_a_gradient():
    w = torch.tensor([1.0, 2, 1], requires_grad=True)
    a, b = torch.sparse_coo_tensor([[0, 0, 0], [0, 0, 1]], w), torch.tensor([[3.0], [1]])
    for _ in range(2):
        (grad,) = torch.autograd.grad(xishu.spmm(a, b, "max"), w, retain_graph=True)
        assert grad.tolist() == [0, 3, 0]
    with pytest.raises(ValueError, match="need different gradients"):
        xishu.spmm(a * 2, b, "max").backward()


def test_auto_adds_no_entry():
    i, j = np.ogrid[:2048, :2048]
    causal = Matrix((j <= i) & (i - j < 128), dtype=np.float32)
    blocks = np.kron(np.eye(100, dtype=np.float32), np.ones((16, 16), np.float32))
    blocks[700, 701] = 0
    for a in causal, Matrix(blocks):
        chosen = a.to("auto")
        assert chosen.nnz == chosen.to_scipy().nnz == a.nnz
        assert_same(np.stack(chosen.to("csr").coords), np.stack(a.coords))


@pytest.mark.parametrize("dtype", ["float32", "f4", np.float32, np.dtype("f"), torch.float32])
def test_a_gradient_survives_any_spelling_of_a_type(dtype):
    w = torch.ones(2, dtype=torch.float64, requires_grad=True)
    tensor = torch.sparse_coo_tensor([[0, 1], [0, 1]], w)
    for a in Matrix(np.eye(2)).with_values(w).astype(dtype), Matrix(tensor, dtype=dtype):
        assert a.dtype == torch.float32
        assert torch.autograd.grad((a @ torch.tensor([3.0, 4])).sum(), w)[0].tolist() == [3, 4]


def test_duplicates_are_summed_widely_or_refused_with_heads_and_gradients():
    ones = torch.ones(1000, dtype=torch.bfloat16, requires_grad=True)
    a = Matrix.from_coo([0] * 1000, [0] * 1000, ones, (1, 1))
    assert a.to("csr").values.item() == a.to_dense().item() == 1000
    for values in [200, 100], [[1, 200], [1, 100]]:
        a = Matrix.from_coo([0, 0], [0, 0], np.array(values, np.uint8), (1, 1))
        for convert in a.sum_duplicates, a.to_dense, lambda a=a: a.to("csr"):
            with pytest.raises(ValueError, match="cannot hold 300"):
                convert()


def test_short_integers_are_summed_in_32_bits():
    a, x = Matrix([[300]], dtype=np.int16), np.array([200], np.int16)
    for y in a @ x, xishu.spmv(a, x), xishu.spmv(a, x, mask=[True]):
        assert_same(y, np.array([60000], np.int32))


@pytest.mark.parametrize(
    ("name", "number"),
    [
        ("float32", 1e40),
        ("float16", -65520),
        ("bfloat16", 3.4e38),
        ("complex64", 1e40j),
        ("float64", 1j),
        ("int8", 128),
        ("uint8", -1),
        ("int32", np.nan),
    ],
)
def test_a_number_beyond_a_type_is_refused(name, number):
    for dtype in [getattr(torch, name)] + [name] * (name != "bfloat16"):
        a = Matrix.empty((1, 1), dtype)
        with pytest.raises(ValueError, match=f"does not fit in {name}"):
            a[0, 0] = number
        assert a.nnz == 0
        for source in [[number]], Matrix([[number]]):
            with pytest.raises(ValueError, match=f"does not fit in {name}"):
                Matrix(source, dtype=dtype)


@pytest.mark.parametrize("kind", [np.asarray, torch.from_numpy])
@pytest.mark.parametrize("reduce", ["sum", "max"])
def test_a_result_beyond_the_type_of_out_is_refused(kind, reduce):
    out = kind(np.ones(1, np.float32))
    with pytest.raises(ValueError, match="does not fit in float32"):
        xishu.spmm(Matrix([[1e40]]), kind(np.ones(1)), reduce, out)
    assert out[0] == 1
    xishu.spmm(Matrix([[np.inf]]), kind(np.ones(1)), reduce, out)
    assert out[0] == np.inf


def test_an_edit_reaches_no_other_matrix():
    a = Matrix(np.eye(2), format="dok")
    others = [a.conj(), a.T, a.to("dok"), a.astype(a.dtype), a.sort(), Matrix(a)]
    a[0, 0] = 5
    assert [other[0, 0] for other in others] == [1] * len(others)
    for other in others:
        other[1, 1] = 7
    assert_same(a.to_dense(), np.diag([5.0, 1]))


def test_a_sparse_tensor_shares_no_indices_with_a_result():
    a = torch.tensor([[0.0, 1], [0, 0]]).to_sparse()
    xishu.softmax(a).t_()
    assert a.to_dense().tolist() == [[0, 1], [0, 0]]


def test_zeros_of_scipy_diagonals_are_no_entries():
    a = scipy.sparse.diags_array([[1.0, 0, 1]], offsets=[1], shape=(4, 4))
    assert (xishu.Matrix(a).format, xishu.Matrix(a).nnz) == ("dia", 2)
    assert xishu.spmv(a, np.zeros(4), "min_plus").tolist() == [1, np.inf, 1, np.inf]
    stored_zero = xishu.Matrix.from_coo([0, 1], [0, 1], [1.0, 0], (2, 2)).to("dia")
    assert xishu.Matrix(stored_zero.to_scipy()).nnz == 2


def test_auto_keeps_the_count_of_boolean_duplicates():
    A = xishu.Matrix.from_coo([0, 0], [0, 0], [True, True], (1, 1))
    assert (A @ [1.0]).item() == (A.to("auto") @ [1.0]).item() == 2


@pytest.mark.parametrize("dtype", [np.dtype(float).newbyteorder(), np.longdouble])
def test_lent_values_that_need_converting_stay_live(dtype):
    values = np.ones(2, dtype)
    A = Matrix(np.eye(2)).with_values(values)
    transposed = A.T
    values[1] = 5
    assert (A.dtype, A[1, 1], A.values.tolist()) == (np.float64, 5, [1, 5])
    for x in np.ones(2), np.ones(2, dtype), torch.ones(2):
        assert (A @ x).tolist() == (transposed @ x).tolist() == [1, 5]


@pytest.mark.parametrize("dtype", [np.int32, np.int64, np.uint32, np.uint64])
def test_duplicates_wrap_alike_in_every_product(dtype):
    values, x = np.array([np.iinfo(dtype).max, 5], dtype), np.ones(1, dtype)
    A, column = Matrix.from_coo([0, 0], [0, 0], values, (1, 1)), Matrix(x[None])
    products = [A @ x, xishu.spmv(A, x, mask=[True]), xishu.spmspv(A, column).values]
    products += [(A @ column).values, (column @ A).values, xishu.spmspv(column, A).values]
    assert [y.item() for y in products] == [values.sum(dtype=dtype)] * 6
    with pytest.raises(ValueError, match="the sum of the entries"):
        A.to("csr")
