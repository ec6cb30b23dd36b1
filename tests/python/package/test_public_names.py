"""The public names are frozen, and each has the docstring that the reference is made from."""

import inspect
import pkgutil
import re

import pytest
import torch
from support import ROOT, M

import csr_block_ops
import xishu
import xishu.transformers

# A release may add to these, but never take from them.
FROZEN = {
    "xishu": """FormatEstimate Matrix Semiring addmm axpby gather get_gemm_schedule get_isa
        get_num_threads linear mm read release_memory scatter sddmm set_gemm_schedule
        set_num_threads softmax spgemm spmm spmspv spmv spvv write attention graph_attention""",
    "xishu.Matrix": """T analyse astype block_shape conj coords drop_zeros dtype empty format
        from_coo from_csc from_csr matmat matvec ndim nnz rmatmat rmatvec shape sort spy
        sum_duplicates to to_dense to_scipy to_torch values with_values drop_plans nbytes
        prepare""",
    "xishu.FormatEstimate": "advised block_shape format nbytes refused speed",
    "xishu.Semiring": "dtype",
    "xishu.nn": "SparseLinear densify sparsify",
    "xishu.transformers": "",
    "xishu.pyg": "accelerate report",
    "xishu.nn.SparseLinear": """bias columns forward from_dense frozen in_features offsets
        out_features values weight""",
    "xishu.dask": "PartitionedMatrix ShardedTable partition shard_table spmm stack_tables",
    "xishu.dask.PartitionedMatrix": "bytes_delivered dtype nnz row_chunks shape",
    "xishu.dask.ShardedTable": "batch_chunks dtype indexed_retrieve retrieve_bag shape",
    "csr_block_ops": """BlockSparseEmbedding FusedAdagrad QuantizedEmbedding TableInfo check
        compress compress_rows decompress describe indexed_retrieve insert_rows retrieve_attention
        retrieve_bag retrieve_mm sparse_block_mm stored_rows update""",
    "csr_block_ops.TableInfo": """block_size blocks dense_rows free_slots room scattered_rows
        scattered_values shape version""",
    "csr_block_ops.BlockSparseEmbedding": """compact contains data dense empty ensure forward fused
        grow include_last_offset init insert meta mlp mode padding_idx quantize remove scattered
        sgd_step shape sparse""",
    "csr_block_ops.QuantizedEmbedding": """contains data dense empty forward include_last_offset
        meta mlp mode padding_idx scattered shape""",
    "csr_block_ops.FusedAdagrad": "step",
}
MODULES = [xishu, xishu.nn, xishu.transformers, xishu.pyg, xishu.dask, csr_block_ops]
LAZY = {"xishu.csc_array", "xishu.csr_array"}  # They import SciPy, and have its names.


@pytest.fixture(scope="module")
def owners():
    """The modules, and an instance of each class under the name that a pickle would give it."""
    a, table = xishu.Matrix(M), csr_block_ops.compress(M)
    instances = [
        a,
        a.analyse()[0],
        xishu.Semiring(1, 1, 0, float),
        xishu.nn.SparseLinear(a),
        xishu.dask.partition(a),
        xishu.dask.shard_table(*table),
        csr_block_ops.describe(table[1]),
        embedding := csr_block_ops.BlockSparseEmbedding(*table),
        embedding.quantize(),
        csr_block_ops.FusedAdagrad(embedding),
    ]
    classes = {f"{type(x).__module__}.{type(x).__name__}": x for x in instances}
    return {module.__name__: module for module in MODULES} | classes


def public_names(owner):
    names = {name for name in dir(owner) if not name.startswith("_") and hasattr(owner, name)}
    if isinstance(owner, torch.nn.Module):
        return names - (set(dir(torch.nn.Module())) - {"forward"})
    if isinstance(owner, torch.optim.Optimizer):
        return names - (set(dir(torch.optim.SGD([torch.ones(1)]))) - {"step"})
    return names - {"nn", "transformers", "pyg", "dask"} if owner is xishu else names


def test_the_names_are_the_frozen_ones(owners):
    found = {path: public_names(owner) for path, owner in owners.items()}
    assert found == {path: set(names.split()) for path, names in FROZEN.items()}


@pytest.mark.parametrize("module", MODULES, ids=lambda module: module.__name__)
def test_a_module_exports_its_names_and_has_no_other_public_part(module):
    assert set(module.__all__) == public_names(module)
    parts = {part.name for part in pkgutil.iter_modules(module.__path__, f"{module.__name__}.")}
    assert {part for part in parts if "._" not in part} <= FROZEN.keys()
    for name in module.__all__:
        if inspect.isclass(getattr(module, name)):
            assert f"{module.__name__}.{name}" in FROZEN


def is_described(owner, name):
    """By its own docstring or, as an attribute, in its class's."""
    member = inspect.getattr_static(owner, name, None)
    is_code = isinstance(member, type | property | classmethod) or inspect.isroutine(member)
    return bool(is_code and member.__doc__) or f"`{name}`" in owner.__doc__


def test_every_name_is_described(owners):
    names = [(path, name) for path, owner in owners.items() for name in public_names(owner)]
    assert [(path, name) for path, name in names if not is_described(owners[path], name)] == []


def test_the_reference_has_every_module():
    listed = re.findall(r"(?m)^::: (.*)", (ROOT / "docs/python-reference.md").read_text())
    assert set(listed) >= {module.__name__ for module in MODULES} | LAZY
