"""Runs the Python in docstrings, in the README and in docs/."""

import doctest
import re
import subprocess
import sys
import textwrap

import numpy as np
import pytest
import scipy.sparse
import torch
from support import ROOT, holey

import xishu

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FENCE = re.compile(r"^ *```py\w*\n(.*?)^ *```", re.MULTILINE | re.DOTALL)
SIDE = 6


def name_of(path):
    return str(path.relative_to(ROOT))


def scripts():
    """The snippets that are no doctests."""
    for page in PAGES:
        for number, code in enumerate(FENCE.findall(page.read_text())):
            if not code.lstrip().startswith(">>>"):
                yield pytest.param(textwrap.dedent(code), id=f"{name_of(page)}-{number}")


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


@pytest.mark.parametrize("code", list(scripts()))
def test_scripts(code, tmp_path):
    """Each finds the files that the pages name, and nothing else."""
    graph = scipy.sparse.csr_array(holey(SIDE, SIDE))
    xishu.write(tmp_path / "graph.mtx.gz", graph)
    xishu.write(tmp_path / "rows-0.mtx.gz", graph[:2])
    scipy.sparse.save_npz(tmp_path / "rows-1.npz", graph[2:])
    script = tmp_path / "snippet.py"
    script.write_text(code)
    # Python would resolve a relative PYTHONPATH from the new directory, were it started there.
    start = (
        "import os, runpy, sys; os.chdir(sys.argv[1]); runpy.run_path(sys.argv[2], {}, '__main__')"
    )
    run = subprocess.run(
        [sys.executable, "-c", start, tmp_path, script], capture_output=True, text=True, timeout=300
    )
    assert run.returncode == 0, run.stderr
