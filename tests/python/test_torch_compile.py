"""Tracing: opcheck, torch.compile, torch.export and torch.jit.trace."""

import gc
import re

import numpy as np
import pytest
import torch
from support import M, holey, run_alone
from test_torch import CASES, leaf
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode

import xishu
from xishu import Matrix

pytestmark = pytest.mark.filterwarnings("ignore:.*(deprecated|torch.jit|as constants)")


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch.manual_seed(0)
    torch.compiler.reset()


def with_gradients(function, inputs):
    result = function(*inputs)
    return result, torch.autograd.grad(result, inputs, torch.ones_like(result) * 2)


def test_the_operands_of_matmul_keep_their_order():
    a, x = Matrix(M), torch.tensor([[1.0, 2.0], [3.0, 4.0]])

    def products(x):
        return a @ x, x @ a, torch.matmul(a, x), torch.mm(x, a), torch.nn.functional.linear(x, a)

    m = torch.from_numpy(M)
    for function in products, torch.compile(products, fullgraph=True, backend="eager"):
        assert_close(function(x), (m @ x, x @ m, m @ x, x @ m, x @ m.T))


def test_opcheck_passes_on_every_operator():
    calls = {}

    class Recorder(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            if function.namespace == "xishu":
                calls.setdefault(function, args)
            return function(*args, **(kwargs or {}))

    with Recorder():
        for name in "max", *CASES:
            function, *shapes = CASES[name]
            with_gradients(function, [leaf(*shape) for shape in shapes])
    registered = torch._C._dispatch_get_all_op_names()
    assert {op.name() for op in calls} == set(
        filter(re.compile("xishu::(?!block_)").match, registered)
    )

    for op, args in calls.items():
        has_derivative = not op.name().endswith(("backward", "sampled"))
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
