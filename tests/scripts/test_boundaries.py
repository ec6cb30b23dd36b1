"""What the library exports, and which layer may include which."""

import re
import unittest

from product import BUILD, SOURCE, ProductTest

LOWEST = {"runtime", "kernels"}
MAY_INCLUDE = {
    "runtime": {"runtime"},
    "kernels": LOWEST,
    "formats": LOWEST | {"formats"},
    "io": LOWEST | {"formats", "io"},
    "ops": LOWEST | {"formats", "ops"},
    "api": LOWEST | {"formats", "io", "ops", "api"},
}


def sources(*folders):
    found = [
        p for f in folders for p in (SOURCE / f).rglob("*") if p.suffix in (".c", ".h", ".cpp")
    ]
    assert found, folders
    return found


def layers_included(path):
    includes = re.findall(r'#include ["<](.*)[">]', path.read_text())
    return {part for name in includes for part in name.split("/")[:-1]} & MAY_INCLUDE.keys()


class Boundaries(ProductTest):
    def test_exports_are_exactly_the_listed_ones(self):
        lists = (SOURCE / "tests" / "exports").glob("*.txt")
        listed = {name for path in lists for name in path.read_text().split()}
        self.assertEqual(self.symbols("--dynamic", BUILD / "lib" / "libxishu.so"), listed)
        internal = self.symbols(BUILD / "lib" / "libxishu.a") - listed
        self.assertEqual({name for name in internal if not name.startswith("xs_")}, set())

    def test_includes_point_one_way(self):
        for layer, allowed in MAY_INCLUDE.items():
            for path in sources(f"src/{layer}"):
                self.assertLessEqual(layers_included(path), allowed, path)
        for path in sources("include", "blas", "cli", "bench", "examples"):
            self.assertEqual(layers_included(path), set(), path)

    def test_openmp_and_intrinsics_each_have_one_home(self):
        for path in sources("src"):
            text = path.read_text()
            if re.search(r"pragma omp|omp\.h", text):
                self.assertEqual(path, SOURCE / "src" / "runtime" / "parallel.c")
            if re.search(r"intrin\.h|arm_neon\.h|\b_mm\d*_", text):
                self.assertEqual(path.parent.parent, SOURCE / "src" / "kernels" / "vec")


if __name__ == "__main__":
    unittest.main()
