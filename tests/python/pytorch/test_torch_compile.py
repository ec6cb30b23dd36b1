"""Tracing: opcheck, torch.compile, torch.export and TorchScript's tracer."""

import gc
import operator
import re
import sys

import numpy as np
import pytest
import torch
from support import M, holey, run_alone
from test_torch import CASES, leaf
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode

import xishu
from xishu import Matrix
from xishu._torch import internals

pytestmark = pytest.mark.filterwarnings("ignore:.*(deprecated|torch.jit|as constants)")


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch.manual_seed(0)
    torch.compiler.reset()


def with_gradients(function, inputs):
    result = function(*inputs)
    return result, torch.autograd.grad(result, inputs, torch.ones_like(result) * 2)


X = torch.tensor([[1.0, 2.0], [3.0, 4.0]])


def products(a, x):
    rebound = a
    rebound @= x
    functions = torch.matmul(a, x), torch.mm(x, a), torch.nn.functional.linear(x, a)
    return a @ x, x @ a, a.T @ x, x.matmul(a), rebound, *functions


def expected_products():
    m = torch.from_numpy(M)
    return m @ X, X @ m, m.T @ X, X @ m, m @ X, m @ X, X @ m, X @ m.T


def test_the_operands_of_matmul_keep_their_order():
    assert_close(products(Matrix(M), X), expected_products())
    for _ in range(2):
        compiled = torch.compile(products, fullgraph=True, backend="eager")
        assert_close(compiled(Matrix(M), X), expected_products())
        torch.compiler.reset()


def test_other_classes_compile_as_they_did_before():
    class Spy:
        @classmethod
        def __torch_function__(cls, function, types, args=(), kwargs=None):
            return X * len(function.__name__)

        def __matmul__(self, other):
            return other

    def spy():
        torch.compiler.reset()
        return torch.compile(lambda a, x: a @ x, backend="eager")(Spy(), X)

    before = spy()
    torch.compile(lambda a, x: a @ x, fullgraph=True, backend="eager")(Matrix(M), X)
    assert_close(spy(), before)
    for home in internals._TABLE_HOMES:
        assert operator.matmul not in getattr(sys.modules[home], internals._TABLE, ())


def test_matmul_is_right_without_the_compilers_private_table(monkeypatch):
    monkeypatch.setattr(internals, "_TABLE", "renamed")
    assert_close(torch.compile(products, backend="eager")(Matrix(M), X), expected_products())


@pytest.mark.parametrize("strict", [False, True])
def test_export_keeps_the_operands_of_matmul(strict):
    class Model(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.a, self.layer = Matrix(M), xishu.nn.SparseLinear(M)

        def forward(self, x):
            return self.a @ x, x @ self.a, self.a.T @ x, self.layer(x)

    exported = torch.export.export(Model(), (torch.zeros(2, 2),), strict=strict).module()
    assert_close(exported(X), (*expected_products()[:3], X @ torch.from_numpy(M).T))


@pytest.mark.parametrize("frozen", [False, True])
def test_a_layer_compiles_whole(frozen):
    layer, x = xishu.nn.SparseLinear(M, torch.ones(2), frozen=frozen), X.clone().requires_grad_()
    compiled = torch.compile(layer, fullgraph=True, backend="aot_eager")
    assert_close(with_gradients(compiled, [x]), with_gradients(layer, [x]))


@pytest.mark.parametrize("fullgraph", [False, True])
def test_a_product_of_two_matrices_compiles(fullgraph):
    compiled = torch.compile(lambda a, x: a @ a.T @ x, fullgraph=fullgraph, backend="aot_eager")
    assert_close(compiled(Matrix(M), X), torch.from_numpy(M @ M.T) @ X)


def test_opcheck_passes_on_every_operator():
    calls = {}

    class Recorder(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            if function.namespace == "xishu":
                calls.setdefault(function, args)
            return function(*args, **(kwargs or {}))

    layer = xishu.nn.SparseLinear(M, torch.ones(2))
    with Recorder():
        layer(X).sum().backward()
        for name in "max", *CASES:
            function, *shapes = CASES[name]
            with_gradients(function, [leaf(*shape) for shape in shapes])
        a = Matrix(M).astype("float64")
        xishu.spmm(a, leaf(2, 3), bias=leaf(3), activation="relu").sum().backward()
        xishu.linear(leaf(3, 2), a, leaf(2), activation="relu").sum().backward()
        xishu.attention(a, leaf(2, 3), leaf(2, 3), leaf(2, 4)).sum().backward()
        layer = xishu.nn.SparseLinear(M, torch.ones(2))
        layer(leaf(3, 2, dtype=torch.float32)).sum().backward()
    registered = torch._C._dispatch_get_all_op_names()
    assert {op.name() for op in calls} == set(
        filter(re.compile("xishu::(?!block_)").match, registered)
    )

    for op, args in calls.items():
        has_derivative = not op.name().endswith(("backward", "sampled", "gradient"))
        leaves = [
            x.detach().clone().requires_grad_(has_derivative and x.is_floating_point())
            if isinstance(x, torch.Tensor)
            else x
            for x in args
        ]
        torch.library.opcheck(op, leaves)


def test_every_case_compiles_whole():
    def everything(*inputs):
        remaining = list(inputs)
        results = [
            function(*(remaining.pop(0) for _ in shapes)) for function, *shapes in compiled_cases
        ]
        return torch.cat([result.flatten() for result in results])

    # The other makes its mask without tensors, which is not traced.
    compiled_cases = [case for name, case in CASES.items() if name != "spgemm, masked"]
    inputs = [leaf(*shape) for _, *shapes in compiled_cases for shape in shapes]
    compiled = torch.compile(everything, fullgraph=True, backend="aot_eager")
    assert_close(with_gradients(compiled, inputs), with_gradients(everything, inputs))


def test_the_default_backend_with_a_captured_matrix():
    a = Matrix(holey(9, 9, np.float32))

    def attention(x):
        return a.T @ (xishu.softmax(xishu.sddmm(a, x, x.T)) @ x)

    x = leaf(9, 4, dtype=torch.float32)
    compiled = torch.compile(attention, fullgraph=True)
    with torch.no_grad():
        assert_close(compiled(x), attention(x))


def test_one_graph_serves_other_matrices_and_sizes():
    compiled = torch.compile(lambda a, b: a @ b, fullgraph=True, backend="aot_eager")
    for seed, size in enumerate([5, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15]):
        dense, b = holey(size, size + 1, seed=seed), leaf(size + 1, size - 2)
        product = compiled(Matrix(dense), b)
        gc.collect()  # The backward pass must keep what it needs of the matrix.
        assert_close(product, torch.from_numpy(dense) @ b)
        product.sum().backward()
        assert_close(b.grad[:, 0], torch.from_numpy(dense).sum(0))


@pytest.mark.parametrize("dense", [M, torch.from_numpy(M).bfloat16()], ids=["numpy", "bfloat16"])
def test_inference_mode_autocast_and_out(dense):
    a, out = Matrix(dense, format="ell"), torch.empty(2, 2)
    compiled = torch.compile(
        lambda b: xishu.spmm(a, b, out=out) @ a, fullgraph=True, backend="aot_eager"
    )
    with torch.inference_mode(), torch.autocast("cpu"):
        assert_close(compiled(torch.eye(2)), torch.from_numpy(M @ M).bfloat16())
    assert out.tolist() == M.tolist()


def test_exported_and_traced_models_stand_alone(tmp_path):
    class Model(torch.nn.Sequential):
        def forward(self, x):
            return xishu.mm(self[0](x), x)

    model, x = Model(xishu.nn.SparseLinear(M, torch.ones(2))), torch.randn(2, 2)
    torch.export.save(torch.export.export(model, (x,)), tmp_path / "exported.pt2")
    traced = torch.jit._trace.trace(model, x)  # Later releases of PyTorch have it only here.
    del model
    expected = [[2, 1], [3, 4]]
    assert traced(torch.eye(2)).tolist() == expected
    run_alone(f"""
import torch, xishu.nn
model = torch.export.load({str(tmp_path / "exported.pt2")!r}).module()
assert model(torch.eye(2)).tolist() == {expected}
""")


def test_what_cannot_be_traced_runs_between_graphs():
    def convert_and_multiply(dense, sparse, b):
        a = Matrix(dense).to("ell")
        return a @ b + xishu.spmm(sparse, b) + xishu.spmm(a.to_scipy(), b), a @ np.eye(3)

    dense, b = torch.from_numpy(holey(4, 3)), leaf(3, 2)
    compiled = torch.compile(convert_and_multiply, backend="eager")
    assert_close(compiled(dense, dense.to_sparse(), b), (3 * dense @ b, dense.numpy()))


def test_the_first_tensor_may_be_met_in_a_trace():
    run_alone("""
import xishu
a = xishu.Matrix([[1.0, 2.0], [0.0, 3.0]], dtype="float32")
import torch
product = torch.compile(lambda b: a @ b, fullgraph=True, backend="eager")(torch.eye(2))
assert product.tolist() == [[1, 2], [0, 3]]
""")
