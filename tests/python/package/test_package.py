"""The package as a guest in a process: imports, symbols and memory."""

import ast
import ctypes
import os
import re
import subprocess
import tracemalloc
from pathlib import Path

import numpy as np
import scipy.sparse
import torch
from support import ROOT, holey, run_alone

import xishu
from xishu import _core


def test_numpy_is_all_that_it_imports():
    run_alone("""
import sys, xishu
assert (xishu.Matrix([[2.0]]) @ [3.0]) == 6
assert not {"scipy", "torch", "matplotlib", "ml_dtypes", "dask"} & sys.modules.keys()
""")


def test_the_extension_exports_only_its_entry_point_and_a_mark():
    listing = subprocess.check_output(["nm", "-D", "--defined-only", _core.__file__], text=True)
    assert re.findall(r"\S+$", listing, re.MULTILINE) == ["PyInit__core", "xishu_has_threads"]


def test_the_stub_lists_what_the_extension_has():
    def names(body):
        return {
            n.target.id if isinstance(n, ast.AnnAssign) else getattr(n, "name", "_") for n in body
        }

    def public(names):
        return {name for name in names if not name.startswith("_")}

    stub = ast.parse((ROOT / "python/xishu/_core.pyi").read_text()).body
    assert public(names(stub)) == public(vars(_core))
    for node in stub:
        if isinstance(node, ast.ClassDef):
            assert public(names(node.body)) == public(vars(getattr(_core, node.name)))


def test_operands_pass_without_a_copy():
    a, b = scipy.sparse.csr_array(holey(600, 600)), np.ones((600, 200))
    out = np.empty((600, 100))
    tracemalloc.start()
    xishu.spmm(a, b[::-1, ::2], out=out)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < a.indices.nbytes / 2


def test_large_results_reuse_memory_only_once_it_is_dead():
    a, b = xishu.Matrix(np.eye(100)), np.ones((100, 1000))
    xishu.release_memory()
    first = a @ b
    address, view = first.ctypes.data, first[1:]
    del first
    assert address % 128 == 0 and (a @ (2 * b)).ctypes.data != address
    assert (view == 1).all()
    del view
    assert (a @ b).ctypes.data == address
    assert xishu.release_memory() >= 2 * b.nbytes
    assert xishu.release_memory() == 0


def resident():
    ctypes.CDLL(None).malloc_trim(0)
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")


def filled(mebibytes):
    result = _core.empty((int(mebibytes * 2**20),), np.dtype(np.uint8))
    result[:] = 1
    return result


def test_results_take_little_more_than_their_size_and_are_not_kept_unasked():
    xishu.release_memory()
    before = resident()
    results = [filled(2.05) for _ in range(50)]
    assert resident() - before < 1.05 * sum(x.nbytes for x in results)
    del results
    for size in 10, 20, 40:
        filled(size)
    assert xishu.release_memory() <= 8 * 2**20


def test_the_pool_keeps_what_a_loop_comes_back_for():
    def step():
        return {x.ctypes.data for x in [filled(9), filled(9), filled(12)]}

    xishu.release_memory()
    step()
    assert step() == step()
    assert xishu.release_memory() == 30 * 2**20


def test_the_pool_is_bounded_by_the_peak_in_use_and_forgets():
    xishu.release_memory()
    for size in 9, 11, 13, 15, 17, 20:
        filled(size)
        filled(size)
    assert 20 * 2**20 <= xishu.release_memory() <= 40 * 2**20
    for size in [9] * 3 + [0.1] * 1100:
        filled(size)
    assert xishu.release_memory() < 2**20


def test_memory_stays_flat():
    def work(times):
        for _ in range(times):
            a = xishu.Matrix(dense)
            (xishu.softmax(a).T @ torch.ones(300, 64, requires_grad=True)).sum().backward()

    dense = holey(300, 300)
    work(10)
    before = resident()
    work(100)  # Each matrix has 400 kB.
    assert resident() - before < 10e6
