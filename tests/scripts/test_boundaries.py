"""What the library exports, and which layer may include which."""

import re
import unittest

from product import BUILD, SOURCE, ProductTest

LAYERS = ["runtime", "formats", "io", "cpu", "core", "api"]
# Back ends see the types of core, and never its logic.
CORE_TYPES = {"core/algebra.h", "core/backend.h", "core/job.h"}
# What works on the host alone, and so needs no job.
HOST_ONLY = {"api/xishu/table_builder.c", "api/xishu/gemm.c"}


def sources(*folders):
    found = [
        p for f in folders for p in (SOURCE / f).rglob("*") if p.suffix in (".c", ".h", ".cpp")
    ]
    assert found, folders
    return found


def internal_includes(path):
    includes = re.findall(r'#include ["<](.*)[">]', path.read_text())
    return {name for name in includes if name.split("/")[0] in LAYERS}


class Boundaries(ProductTest):
    def test_exports_are_exactly_the_listed_ones(self):
        lists = (SOURCE / "tests" / "exports").glob("*.txt")
        listed = {name for path in lists for name in path.read_text().split()}
        self.assertEqual(self.symbols("--dynamic", BUILD / "lib" / "libxishu.so"), listed)
        internal = self.symbols(BUILD / "lib" / "libxishu.a") - listed
        self.assertEqual({name for name in internal if not name.startswith("xs_")}, set())

    def test_includes_point_one_way(self):
        for rank, layer in enumerate(LAYERS):
            for path in sources(f"src/{layer}"):
                on_host = str(path.relative_to(SOURCE / "src")) in HOST_ONLY
                for name in internal_includes(path) - (CORE_TYPES if layer == "cpu" else set()):
                    included = name.split("/")[0]
                    self.assertLessEqual(LAYERS.index(included), rank, path)
                    self.assertTrue(included != "cpu" or layer == "cpu" or on_host, path)
        for path in sources("include", "blas", "cli", "bench", "examples"):
            self.assertEqual(internal_includes(path), set(), path)

    def test_openmp_and_intrinsics_each_have_one_home(self):
        for path in sources("src"):
            text = path.read_text()
            if re.search(r"pragma omp|omp\.h", text):
                self.assertEqual(path, SOURCE / "src" / "runtime" / "parallel.c")
            if re.search(r"intrin\.h|arm_neon\.h|\b_mm\d*_", text):
                self.assertEqual(path.parent.parent, SOURCE / "src" / "cpu" / "simd" / "vec")


if __name__ == "__main__":
    unittest.main()
