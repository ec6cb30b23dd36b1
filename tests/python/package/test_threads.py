"""Whose threads run a call, how many, and forks. Each test needs a fresh process."""

import subprocess

import pytest
from support import run_alone

from xishu import _core

PRELUDE = """
import os, re, signal, threading, warnings, numpy as np
warnings.simplefilter("ignore", DeprecationWarning)
signal.alarm(200)  # A hang becomes a failure.
ones = np.ones((300, 300))

def threads():
    return len(os.listdir("/proc/self/task"))

def in_a_child(work):
    child = os.fork()
    if child == 0:
        signal.alarm(100)
        os._exit(0 if work() else 1)
    assert os.waitpid(child, 0)[1] == 0

def threads_started_by(work):
    before = threads()
    work()
    return threads() - before
"""


def run(program):
    run_alone(PRELUDE + program)


def test_the_extension_links_no_openmp_runtime():
    assert "omp" not in subprocess.check_output(["ldd", _core.__file__], text=True)


@pytest.mark.parametrize("modules", ["xishu, torch", "torch, xishu"])
def test_tensors_run_on_pytorchs_threads_and_arrays_do_not(modules):
    run(f"""
import {modules}
torch.set_num_threads(3)
assert xishu.get_num_threads() == 3
dense = torch.ones(300, 300)
assert (dense + dense).sum() == 2 * 300 * 300  # PyTorch starts its team.
assert len(set(re.findall(r"\\S*lib[gi]?omp\\S*", open("/proc/self/maps").read()))) == 1

trained = torch.ones(300, 300, requires_grad=True)
def on_tensors():
    assert (xishu.mm(dense, dense) == 300).all()
    xishu.mm(dense, dense, out=torch.empty(300, 300))
    xishu.mm(dense, trained).sum().backward()
assert threads_started_by(on_tensors) == 0
assert threads_started_by(lambda: xishu.mm(ones, ones)) == 2

seen = []
def work():
    xishu.Matrix(dense) @ dense
    seen.append(xishu.get_num_threads())
thread = threading.Thread(target=work)
thread.start()
thread.join()
assert seen == [3]
xishu.set_num_threads(2)
assert torch.get_num_threads() == 3
""")


@pytest.mark.parametrize("operand, most", [("ones", 3), ("torch.from_numpy(ones)", 6)])
def test_many_callers_share_one_set_of_workers(operand, most):
    run(f"""
import torch, xishu
torch.set_num_threads(4)
xishu.set_num_threads(4)
b, barrier = {operand}, threading.Barrier(9)
def work():
    xishu.mm(b, b)
    barrier.wait()
    barrier.wait()
before = threads()
for _ in range(8):
    threading.Thread(target=work, daemon=True).start()
barrier.wait()
assert 3 <= threads() - before - 8 <= {most}
barrier.wait()
""")


def test_a_forked_child_multiplies_on_threads():
    run("""
import xishu
xishu.set_num_threads(3)
a = xishu.Matrix(ones)
a @ ones
in_a_child(lambda: (a @ ones == 300).all() and threads() == 3)
""")


@pytest.mark.parametrize("first", ["", "import xishu"], ids=["imported after", "imported before"])
def test_a_child_multiplies_tensors_after_its_parent_used_pytorch(first):
    run(f"""
import torch
{first}
torch.set_num_threads(3)
dense = torch.ones(300, 300)
(dense + dense).sum()
def work():
    import xishu
    return (xishu.mm(dense, dense).numpy() == 300).all() and (xishu.mm(ones, ones) == 300).all()
in_a_child(work)
""")


@pytest.mark.parametrize("first", ["", "import torch; torch.set_num_threads(3)"])
def test_a_child_uses_pytorch_after_its_parent_multiplied_arrays(first):
    run(f"""
import xishu
{first}
xishu.set_num_threads(3)
xishu.Matrix(ones) @ ones
def work():
    import torch
    torch.set_num_threads(3)
    return (torch.ones(1000, 1000) + 1).sum() == 2e6
in_a_child(work)
""")


@pytest.mark.parametrize(
    "modules", ["xishu, threadpoolctl", "threadpoolctl, xishu", "xishu, torch, threadpoolctl"]
)
def test_threadpoolctl_limits_the_threads(modules):
    run(f"""
import {modules}
usual = xishu.get_num_threads()
for api in None, "openmp":
    with threadpoolctl.threadpool_limits(1, api):
        assert threads_started_by(lambda: xishu.mm(ones, ones)) == 0
        assert xishu.get_num_threads() == 1
    assert xishu.get_num_threads() == usual
with threadpoolctl.threadpool_limits(1, "blas"):
    assert xishu.get_num_threads() == usual
xishu.set_num_threads(usual + 5)
with threadpoolctl.threadpool_limits(1):
    assert xishu.get_num_threads() == usual + 5
xishu.set_num_threads(None)
assert xishu.get_num_threads() == usual
""")


@pytest.mark.parametrize(
    "variables, count",
    [({"OMP_NUM_THREADS": "5,2"}, 5), ({"OMP_NUM_THREADS": "5", "XISHU_NUM_THREADS": "3"}, 3)],
)
def test_the_environment_sets_the_threads(variables, count):
    run(f"""
os.environ.update({variables})
import xishu
assert xishu.get_num_threads() == {count}
assert threads_started_by(lambda: xishu.mm(ones, ones)) == {count} - 1
""")
