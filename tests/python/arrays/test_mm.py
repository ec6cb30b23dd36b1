import numpy as np
import pytest
import torch

import xishu


@pytest.mark.parametrize("dtype", [bool, np.int32, np.float16, np.float32, np.complex128])
def test_it_is_numpys_product(dtype):
    a, b = np.arange(6).reshape(2, 3).astype(dtype), np.eye(3, 4, dtype=dtype)
    np.testing.assert_array_equal(xishu.mm(a, b), a @ b, strict=True)
    np.testing.assert_array_equal(xishu.mm(torch.tensor(a), b).numpy(), a @ b, strict=True)
    out = np.ones((2, 4), dtype)
    assert xishu.mm(a, b, out=out) is out and (out == a @ b).all()


def test_gradients_and_bad_shapes():
    a, b = (torch.randn(s, dtype=torch.float64, requires_grad=True) for s in [(2, 3), (3, 4)])
    assert torch.autograd.gradcheck(xishu.mm, (a, b))
    compiled = torch.compile(xishu.mm, fullgraph=True, backend="aot_eager")
    torch.testing.assert_close(
        *(torch.autograd.grad(f(a, b).sum(), a) for f in (compiled, torch.mm))
    )
    with pytest.raises(ValueError, match="must have shapes"):
        xishu.mm(a, a)
