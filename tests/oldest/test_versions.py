"""The environment of scripts/test-oldest has the very releases that pyproject.toml claims."""

import re
from importlib.metadata import version
from pathlib import Path

import pytest

PROJECT = (Path(__file__).resolve().parents[2] / "pyproject.toml").read_text()


@pytest.mark.parametrize(
    "package", ["numpy", "scipy", "torch", "torch_geometric", "transformers", "dask"]
)
def test_the_lowest_bound_is_what_runs(package):
    bounds = re.findall(rf'"{package}(?:\[.*\])?>=(\d+)\.(\d+)"', PROJECT)
    lowest = min((int(major), int(minor)) for major, minor in bounds)
    assert version(package).startswith("{}.{}.".format(*lowest))
