"""Small CSR-Block tensors, and plain PyTorch's answer to each lookup."""

import torch

import csr_block_ops as ops

SHAPE = (3, 10, 5)
# Whole, scattered and absent rows, with repeats; the second bag is empty.
INDICES = torch.tensor([[0, 1], [1, 4], [2, 9], [0, 1], [0, 0], [2, 3], [1, 4], [0, 2]])
OFFSETS = torch.tensor([0, 3, 3, 4])
MODES = {"sparse": {}, "fused": {"fused": True}, "dense": {"sparse": False}}


def mixed(dtype=torch.float64):
    """A tensor that `compressed` stores in both forms."""
    torch.manual_seed(0)
    x = torch.zeros(SHAPE, dtype=dtype)
    x[0, 1:3], x[2, 9] = torch.randn(2, 5), torch.randn(5)
    x[1, 4, 1], x[1, 5, 0], x[2, 3, 2], x[2, 3, 4] = 1.5, -2, 0.5, 3
    return x


def compressed(x):
    return ops.compress(x, block_size=4, density_threshold=0.5)


def dense_of(table):
    return ops.decompress(table.data, table.meta).detach()


def rows_of(x, indices=INDICES):
    return x[tuple(indices.T)]


def bags_of(rows):
    return rows.tensor_split(OFFSETS[1:])


def _attention(x, queries):
    pairs = zip(bags_of(rows_of(x)), queries, strict=True)
    return torch.stack([(0.5 * bag @ query).softmax(0) @ bag for bag, query in pairs])


def _mean(x, weights):
    return torch.stack([b.sum(0) / max(len(b), 1) for b in bags_of(rows_of(x) * weights[:, None])])


# name: (ours, plain PyTorch, the shapes of further operands)
LOOKUPS = {
    "retrieve": (lambda d, m, **k: ops.indexed_retrieve(d, m, INDICES, **k), rows_of, []),
    "mm": (
        lambda d, m, w, **k: ops.sparse_block_mm(ops.indexed_retrieve(d, m, INDICES, **k), w),
        lambda x, w: rows_of(x) @ w,
        [(5, 3)],
    ),
    "retrieve_mm": (
        lambda d, m, w, **k: ops.retrieve_mm(d, m, INDICES, w, **k),
        lambda x, w: rows_of(x) @ w,
        [(5, 3)],
    ),
    "relu": (
        lambda d, m, w, b, **k: ops.retrieve_mm(d, m, INDICES, w, b, "relu", **k),
        lambda x, w, b: (rows_of(x) @ w + b).relu(),
        [(5, 3), (3,)],
    ),
    "gelu": (
        lambda d, m, w, b, **k: ops.retrieve_mm(d, m, INDICES, w, b, "gelu", **k),
        lambda x, w, b: torch.nn.functional.gelu(rows_of(x) @ w + b),
        [(5, 3), (3,)],
    ),
    "sum": (
        lambda d, m, **k: ops.retrieve_bag(d, m, INDICES, OFFSETS, **k),
        lambda x: torch.stack([bag.sum(0) for bag in bags_of(rows_of(x))]),
        [],
    ),
    "mean": (
        lambda d, m, w, **k: ops.retrieve_bag(d, m, INDICES, OFFSETS, "mean", w, **k),
        _mean,
        [(8,)],
    ),
    "attention": (
        lambda d, m, q, **k: ops.retrieve_attention(d, m, INDICES, OFFSETS, q, scale=0.5, **k),
        _attention,
        [(4, 5)],
    ),
}


def operands(name, dtype=torch.float64):
    return [torch.randn(shape, dtype=dtype, requires_grad=True) for shape in LOOKUPS[name][2]]


def trainable(dtype=torch.float64):
    data, meta = compressed(mixed(dtype))
    return [values.requires_grad_() for values in data], meta
