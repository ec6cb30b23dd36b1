"""Signal handlers run during a long call, and one that raises stops it."""

import signal
from contextlib import contextmanager

import numpy as np
import pytest
import scipy.sparse
import torch

import xishu


@contextmanager
def alarm(handler, every=0.0):
    xishu.set_num_threads(2)  # So that the calls are long on any machine.
    before = signal.signal(signal.SIGALRM, handler)
    signal.setitimer(signal.ITIMER_REAL, 0.2, every)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)


def ones(rows, cols):
    """Takes no memory, however long a product with it is."""
    return np.broadcast_to(np.float32(1), (rows, cols))


@pytest.mark.parametrize("kind", [np.asarray, torch.from_numpy])
def test_ctrl_c_stops_a_product_before_its_end(kind):
    n = 4000  # With many duplicates, this is a long product in little memory.
    columns, offsets = np.zeros(n * n, np.int32), np.arange(n + 1, dtype=np.int32) * n
    a = xishu.Matrix(scipy.sparse.csr_array((np.ones(n * n, np.float32), columns, offsets), (n, 1)))
    b, out = np.ones((1, 4 * n), np.float32), np.zeros((n, 4 * n), np.float32)
    with pytest.raises(KeyboardInterrupt), alarm(signal.default_int_handler):
        xishu.spmm(a, kind(b), "max", out=kind(out))
    assert not out.all()
    assert (xishu.spmm(a, b[:, :2]) == n).all()


def test_a_handler_may_use_xishu_and_let_the_call_go_on():
    small, seen = xishu.Matrix(np.ones((200, 200))), []
    out = np.zeros((20_000, 1000), np.float32)

    def handler(*_):
        seen.append((small @ small).to_dense().sum())
        if len(seen) == 3:
            raise TimeoutError

    with pytest.raises(TimeoutError), alarm(handler, every=0.2):
        xishu.mm(ones(20_000, 200_000), ones(200_000, 1000), out=out)
    assert seen == [200**3] * 3
    assert not (out == 200_000).all()
