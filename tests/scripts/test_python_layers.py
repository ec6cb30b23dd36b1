"""Python's modules import one way, with no cycle. Imports inside functions count."""

import ast
import graphlib
import unittest
from pathlib import Path

PYTHON = Path(__file__).resolve().parents[2] / "python"
EXTENSION, OPERATORS, PUBLIC, BUILT_ON_THEM = range(4)
ON_DEMAND = {"xishu.nn", "xishu.dask", "xishu.pyg"}  # The package only offers them as attributes.


def name_of(path):
    return ".".join(path.relative_to(PYTHON).with_suffix("").parts).removesuffix(".__init__")


SOURCES = {name_of(path): path.read_text() for path in PYTHON.rglob("*.py")} | {"xishu._core": ""}


def layer(module):
    if module in ("xishu._core", "xishu._arrays", "xishu._sparse", "xishu._integers"):
        return EXTENSION
    if module.startswith("xishu._torch"):
        return OPERATORS
    is_client = module.startswith((*ON_DEMAND, "xishu.transformers", "csr_block_ops"))
    return BUILT_ON_THEM if is_client else PUBLIC


def imports(module, sources):
    """`from package import module` names the module, and not the package."""
    found = set()
    for node in ast.walk(ast.parse(sources[module])):
        if isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{module} has a relative import"
            for alias in node.names:
                inner = f"{node.module}.{alias.name}"
                found.add(inner if inner in sources else node.module)
    return found & sources.keys() - (ON_DEMAND if module == "xishu" else set())


def cycle(sources):
    try:
        graphlib.TopologicalSorter({name: imports(name, sources) for name in sources}).prepare()
    except graphlib.CycleError as error:
        return error.args[1]
    return None


def upward(sources):
    return [(a, b) for a in sources for b in imports(a, sources) if layer(b) > layer(a)]


class Layers(unittest.TestCase):
    def test_no_module_is_in_a_cycle(self):
        self.assertIsNone(cycle(SOURCES))

    def test_layers_import_one_way(self):
        self.assertEqual(upward(SOURCES), [])

    def test_a_lazy_import_the_wrong_way_is_found(self):
        for line in "from xishu import _matrix", "import xishu._torch.library":
            spoiled = SOURCES | {"xishu._arrays": f"def lazy():\n    {line}"}
            self.assertIn("xishu._arrays", cycle(spoiled))
            self.assertEqual([source for source, _ in upward(spoiled)], ["xishu._arrays"])


if __name__ == "__main__":
    unittest.main()
