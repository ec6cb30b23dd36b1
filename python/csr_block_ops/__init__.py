"""CSR-Block for PyTorch: tensors in which few rows are non-zero, and fast lookups in them.

A compressed tensor is `data`, a list of two value tensors, and `meta`, its index. An index is
(batch, row), or a row alone for a tensor of two dimensions.

>>> import csr_block_ops
>>> data, meta = csr_block_ops.compress_rows([[0, 2050]], [[1.0, 2.0]], shape=(100, 10000, 2))
>>> csr_block_ops.indexed_retrieve(data, meta, [[0, 2050], [1, 100]]).tolist()
[[1.0, 2.0], [0.0, 0.0]]
"""

from csr_block_ops._adagrad import FusedAdagrad
from csr_block_ops._building import compress, compress_rows, decompress, insert_rows
from csr_block_ops._embedding import BlockSparseEmbedding
from csr_block_ops._lookups import (
    indexed_retrieve,
    retrieve_attention,
    retrieve_bag,
    retrieve_mm,
    sparse_block_mm,
)
from csr_block_ops._quantized import QuantizedEmbedding
from csr_block_ops._tables import TableInfo, check, describe, stored_rows, update

__all__ = [
    "BlockSparseEmbedding",
    "FusedAdagrad",
    "QuantizedEmbedding",
    "TableInfo",
    "check",
    "compress",
    "compress_rows",
    "decompress",
    "describe",
    "indexed_retrieve",
    "insert_rows",
    "retrieve_attention",
    "retrieve_bag",
    "retrieve_mm",
    "sparse_block_mm",
    "stored_rows",
    "update",
]
