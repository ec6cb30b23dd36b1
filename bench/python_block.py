"""csr_block_ops against plain PyTorch, on generated tensors. Every side allocates its result."""

import itertools
from collections.abc import Callable, Mapping

import torch
from torch import Tensor

import csr_block_ops as ops
from harness.race import Race, Side, Suite, require_same
from recommender import SHAPE, clustered_ids

COO = Race("`indexed_retrieve`, against hybrid COO", 7)
COO_DENSE = Race("`indexed_retrieve`, against hybrid COO and `to_dense`")
PACKED = Race("`indexed_retrieve`, against packed rows", 2, detailed=True)
DENSE = Race("`indexed_retrieve`, against the dense tensor", 1.5, detailed=True)
PACKED_MM = Race("`retrieve_mm`, against packed rows", 2)
DENSE_MM = Race("`retrieve_mm`, against the dense tensor", 2, detailed=True)
COMPRESS = Race("`compress`, against `to_sparse`", 4, detailed=True)

SHAPE_THAT_FITS = (10, *SHAPE[1:])
QUERIES = 256, 4096, 65536

Lookup = Callable[[Tensor], Tensor]


class Table:
    """Its last row is stored as zeros, which the peer on packed rows selects for a miss."""

    def __init__(self, shape: tuple[int, int, int]) -> None:
        self.shape, last = shape, torch.tensor([shape[:2]]) - 1
        indices = torch.cat([clustered_ids(shape), last])
        pattern = torch.randn(1 << 20).as_strided((len(indices), shape[2]), (1, 1))
        self.data, self.meta = ops.compress_rows(indices, pattern, shape)
        self.data[0][-1] = 0
        self.stored = ops.stored_rows(self.data, self.meta)
        self.keys, self.weights = self.flatten(self.stored), torch.randn(shape[2], 128)

    def flatten(self, indices: Tensor) -> Tensor:
        return torch.add(indices[:, 1], indices[:, 0], alpha=self.shape[1])

    def draw(self, count: int) -> Tensor:
        """Half are stored rows, and the others anywhere."""
        anywhere = torch.stack([torch.randint(size, (count,)) for size in self.shape[:2]], 1)
        hits = self.stored[torch.randint(len(self.stored), (count,))]
        return hits.where(torch.rand(count, 1) < 0.5, anywhere)

    def retrieve(self, indices: Tensor) -> Tensor:
        return ops.indexed_retrieve(self.data, self.meta, indices)

    def retrieve_mm(self, indices: Tensor) -> Tensor:
        return ops.retrieve_mm(self.data, self.meta, indices, self.weights)

    def search(self, indices: Tensor) -> Tensor:
        ids = self.flatten(indices)
        slots = torch.searchsorted(self.keys, ids)
        slots.masked_fill_(self.keys.index_select(0, slots) != ids, len(self.keys) - 1)
        return self.data[0].index_select(0, slots)

    def then_mm(self, lookup: Lookup) -> Lookup:
        return lambda indices: lookup(indices) @ self.weights


def cycling(lookup: Lookup, table: Table, count: int, total: int) -> Side:
    """Each side has its own queries, so that none warms the cache for another."""
    batches = itertools.cycle(table.draw(total).split(count))
    return lambda: lookup(next(batches))


def race_lookups(
    suite: Suite, race: Race, table: Table, ours: Lookup, peers: Mapping[str, Lookup]
) -> None:
    for count in QUERIES:
        for name, total in ("repeated queries", count), ("new queries", 1 << 18):
            if not suite.wants(race, name, str(count)):
                continue
            sample = table.draw(count)
            for peer, lookup in peers.items():
                require_same(ours(sample), lookup(sample).to_dense(), f"{race.name}: {peer}")
            others = {peer: cycling(lookup, table, count, total) for peer, lookup in peers.items()}
            suite.record(race, name, str(count), cycling(ours, table, count, total), others)


def race_packed(suite: Suite) -> None:
    table = Table(SHAPE)
    size = SHAPE[0] * SHAPE[1], SHAPE[2]
    coo = torch.sparse_coo_tensor(table.keys[None], table.data[0], size, is_coalesced=True)

    def select(indices: Tensor) -> Tensor:
        return coo.index_select(0, table.flatten(indices))

    race_lookups(suite, COO, table, table.retrieve, {"PyTorch": select})
    race_lookups(
        suite, COO_DENSE, table, table.retrieve, {"PyTorch": lambda i: select(i).to_dense()}
    )
    race_lookups(suite, PACKED, table, table.retrieve, {"PyTorch": table.search})
    race_lookups(
        suite, PACKED_MM, table, table.retrieve_mm, {"PyTorch": table.then_mm(table.search)}
    )


def race_dense(suite: Suite) -> None:
    table = Table(SHAPE_THAT_FITS)
    dense = ops.decompress(table.data, table.meta)
    rows = dense.flatten(0, 1)
    peers: dict[str, Lookup] = {
        "indexing": lambda indices: dense[indices.unbind(1)],
        "index_select": lambda indices: rows.index_select(0, table.flatten(indices)),
    }
    race_lookups(suite, DENSE, table, table.retrieve, peers)
    race_lookups(
        suite,
        DENSE_MM,
        table,
        table.retrieve_mm,
        {name: table.then_mm(peer) for name, peer in peers.items()},
    )
    race_compress(suite, "clustered", dense, sparse_dimensions=2)


def race_compress(suite: Suite, name: str, dense: Tensor, sparse_dimensions: int) -> None:
    if suite.wants(COMPRESS, name, "1 GB"):
        data, meta = ops.compress(dense)
        coo = dense.to_sparse(sparse_dimensions)
        require_same(data[sparse_dimensions - 2], coo.values(), f"compress: {name}")
        require_same(
            ops.stored_rows(data, meta).double(),
            coo.indices()[:2].T.unique_consecutive(dim=0).double(),
            f"compress: {name}",
        )
        peers = {"PyTorch": lambda: dense.to_sparse(sparse_dimensions)}
        suite.record(COMPRESS, name, "1 GB", lambda: ops.compress(dense), peers)


def main() -> None:
    suite = Suite()

    def wants(*races: Race) -> bool:
        return any(suite.options.race in race.name for race in races)

    if wants(COO, COO_DENSE, PACKED, PACKED_MM):
        race_packed(suite)
    if wants(DENSE, DENSE_MM, COMPRESS):
        race_dense(suite)
    if suite.wants(COMPRESS, "scattered", "1 GB"):
        dense = torch.zeros(100, 10000, 256)
        dense.view(-1)[torch.randint(dense.numel(), (dense.numel() // 100,))] = torch.randn(
            dense.numel() // 100
        )
        race_compress(suite, "scattered", dense, sparse_dimensions=3)


if __name__ == "__main__":
    main()
