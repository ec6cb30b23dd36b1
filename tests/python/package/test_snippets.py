"""Runs the Python in docstrings, in the README and in docs/."""

import doctest
import os
import re
import runpy
import subprocess
import sys
import textwrap

import numpy as np
import pytest
import scipy.sparse
import torch
from support import ROOT, holey

import xishu

# tests/oldest runs pyg.md, as PyTorch Geometric does not import on the newest PyTorch.
PAGES = [ROOT / "README.md", *sorted(set(ROOT.glob("docs/**/*.md")) - {ROOT / "docs/pyg.md"})]
FENCE = re.compile(r"^ *```py\w*\n(.*?)^ *```", re.MULTILINE | re.DOTALL)
SIDE = 6


def name_of(path):
    return str(path.relative_to(ROOT))


def script_of(page):
    """The blocks that are no doctests, in order: each may go on from the last."""
    blocks = FENCE.findall(page.read_text())
    return "".join(textwrap.dedent(code) for code in blocks if not code.lstrip().startswith(">>>"))


@pytest.mark.parametrize(
    "path",
    [path for path in [*ROOT.glob("python/**/*.py"), *PAGES] if ">>>" in path.read_text()],
    ids=name_of,
)
def test_doctests(path, tmp_path, monkeypatch):
    """A page starts from nothing. A docstring, as in NumPy, takes the usual imports for granted."""
    monkeypatch.chdir(tmp_path)
    # A closing quote or fence would otherwise count as expected output.
    text = re.sub(r'^ *("""|```)$', "", path.read_text(), flags=re.MULTILINE)
    names = {} if path in PAGES else {"np": np, "torch": torch, "xishu": xishu}
    examples = doctest.DocTestParser().get_doctest(text, names, path.name, str(path), 0)
    failed, attempted = doctest.DocTestRunner().run(examples)
    assert attempted and not failed


def run(script, capsys):
    """What it prints. One that starts processes needs to be a program of its own."""
    if "__main__" not in script.read_text():
        runpy.run_path(script)
        return capsys.readouterr().out
    paths = {"PYTHONPATH": os.pathsep.join(sys.path)}
    return subprocess.check_output(
        [sys.executable, script], env=os.environ | paths, text=True, timeout=300
    )


@pytest.mark.parametrize("page", [page for page in PAGES if script_of(page)], ids=name_of)
def test_scripts(page, tmp_path, monkeypatch, capsys):
    """Each finds only the files that the pages name, and prints what its comments say."""
    monkeypatch.chdir(tmp_path)
    graph = scipy.sparse.csr_array(holey(SIDE, SIDE))
    xishu.write("graph.mtx.gz", graph)
    xishu.write("rows-0.mtx.gz", graph[:2])
    scipy.sparse.save_npz("rows-1.npz", graph[2:])
    script = tmp_path / "snippet.py"
    script.write_text(script_of(page))
    lines = run(script, capsys).splitlines()
    if promised := re.findall(r"# Prints (about )?(.*)", script.read_text()):
        for line, (roughly, text) in zip(lines, promised, strict=True):
            assert float(line) == pytest.approx(float(text), rel=0.05) if roughly else line == text
