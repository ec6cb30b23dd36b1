"""Products and CSR-Block tables on a Dask cluster; `pip install "xishu[dask]"` brings Dask.

Work goes to the current `distributed.Client`, or without one to Dask's threads.

>>> A = xishu.Matrix([[1.0, 2.0], [0.0, 3.0]])
>>> xishu.dask.spmm(A, np.ones((2, 1))).compute()
array([[3.],
       [3.]])
"""

try:
    import dask.array as _array  # noqa: F401
    import distributed as _distributed  # noqa: F401
except ImportError as error:
    raise ImportError('xishu.dask needs Dask: pip install "xishu[dask]"') from error

from xishu.dask._matrix import PartitionedMatrix, partition, spmm
from xishu.dask._table import ShardedTable, shard_table, stack_tables

__all__ = ["PartitionedMatrix", "ShardedTable", "partition", "shard_table", "spmm", "stack_tables"]
