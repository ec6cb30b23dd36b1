"""SciPy's matrices as the operands of PyTorch's peers."""

from typing import Any

import scipy.sparse
import torch


def csr_tensor(a: Any, index_type: torch.dtype = torch.int32) -> torch.Tensor:
    a = scipy.sparse.csr_array(a)
    offsets, columns = (torch.tensor(x, dtype=index_type) for x in (a.indptr, a.indices))
    return torch.sparse_csr_tensor(offsets, columns, torch.tensor(a.data).float(), a.shape)
