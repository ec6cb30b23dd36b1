"""csr_block_ops under torch.compile, torch.jit.trace and opcheck."""

import pytest
import torch
from block_support import (
    INDICES,
    LOOKUPS,
    OFFSETS,
    SHAPE,
    compressed,
    mixed,
    operands,
    rows_of,
    trainable,
)
from torch.jit._trace import trace  # Later releases of PyTorch have it only here.
from torch.testing import assert_close

import csr_block_ops as ops

pytestmark = pytest.mark.filterwarnings("ignore:.*(deprecated|torch.jit)", "error:Error detected")


def every_lookup(dense, scattered, meta, *others):
    others, results = iter(others), []
    for ours, _, shapes in LOOKUPS.values():
        results.append(ours([dense, scattered], meta, *[next(others) for _ in shapes]).flatten())
    return torch.cat(results)


def lookup_inputs():
    data, meta = trainable()
    return [*data, meta, *(x for name in LOOKUPS for x in operands(name))]


def every_builder(x, rows):
    inserted = ops.insert_rows(*compressed(x), INDICES, rows, replace=True)
    built = ops.compress_rows(INDICES, rows, x.shape)
    listed = ops.indexed_retrieve(*built, ops.stored_rows(*built))
    return ops.decompress(*inserted).sum(0) + ops.decompress(*built, shape=x.shape) + listed.sum()


def builder_inputs():
    return [mixed().requires_grad_(), torch.randn(8, 5, dtype=torch.float64, requires_grad=True)]


def assert_same_with_gradients(ours, eager, inputs):
    leaves = [x for x in inputs if x.requires_grad]
    results = ours(*inputs), eager(*inputs)
    assert_close(*results)
    assert_close(*(torch.autograd.grad(result.square().sum(), leaves) for result in results))


CASES = [(every_lookup, lookup_inputs), (every_builder, builder_inputs)]


@pytest.mark.parametrize(("function", "inputs"), CASES)
def test_compile(function, inputs):
    compiled = torch.compile(function, fullgraph=True, backend="aot_eager")
    assert_same_with_gradients(compiled, function, inputs())


@pytest.mark.parametrize(("function", "inputs"), CASES)
def test_a_trace_follows_new_inputs(function, inputs):
    traced = trace(function, inputs())
    others = [x.detach().flip(0).requires_grad_() if x.requires_grad else x for x in inputs()]
    assert_same_with_gradients(traced, function, others)


def test_decompress_in_two_dimensions():
    table = ops.compress(torch.eye(3))

    def doubled(**options):
        return 2 * ops.decompress(*table, **options)

    whole = torch.compile(doubled, fullgraph=True, backend="aot_eager")
    assert torch.equal(whole(shape=(3, 3)), 2 * torch.eye(3))
    with pytest.raises(RuntimeError, match="dimension"):
        whole()
    torch.compiler.reset()
    assert torch.equal(torch.compile(doubled, backend="aot_eager")(), 2 * torch.eye(3))


@pytest.mark.parametrize("how", ["compile", "fullgraph", "trace"])
def test_a_module_keeps_its_sparse_gradients(how):
    table = ops.BlockSparseEmbedding(*compressed(mixed()))
    if how == "trace":
        fast = trace(table, (INDICES, OFFSETS))
    else:
        torch.compiler.reset()
        fast = torch.compile(table, fullgraph=how == "fullgraph")
    for count in 8, 6:
        inputs = INDICES[:count], OFFSETS[: count // 2]
        found, expected = (torch.autograd.grad(f(*inputs).sum(), table.data) for f in (fast, table))
        assert all(grad.is_sparse for grad in found)
        assert_close([grad.to_dense() for grad in found], [grad.to_dense() for grad in expected])


def test_opcheck():
    (data, meta), library = trainable(), torch.ops.xishu
    table, (weights, bias), (x, rows) = (*data, meta), operands("relu"), builder_inputs()
    lookups = [
        (None, None, None, "rows"),
        (weights, bias, None, "gelu"),
        (*operands("mean"), None, OFFSETS, "mean"),
        (*operands("attention"), None, OFFSETS, "attention"),
    ]
    for op, arguments in [
        *(
            (library.block_lookup, (*table, INDICES, *own, 1.0, False, -1, False))
            for own in lookups
        ),
        (library.block_mm, (rows_of(x).detach(), weights)),
        (library.block_decompress, (*table, SHAPE)),
        (library.block_compress, (x, 4, 0.5)),
        (library.block_compress_rows, (INDICES, rows, SHAPE, 64)),
        (library.block_insert_rows, (*table, INDICES, rows, True)),
    ]:
        torch.library.opcheck(op, arguments)
