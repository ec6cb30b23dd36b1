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


def test_memory_stays_flat():
    def resident():
        ctypes.CDLL(None).malloc_trim(0)
        return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")

    def work(times):
        for _ in range(times):
            a = xishu.Matrix(dense)
            (xishu.softmax(a).T @ torch.ones(300, 64, requires_grad=True)).sum().backward()

    dense = holey(300, 300)
    work(10)
    before = resident()
    work(100)  # Each matrix has 400 kB.
    assert resident() - before < 10e6
