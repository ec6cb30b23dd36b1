"""What the library exports, and which folder may include which.

Each rule takes a tree, which maps paths to text, and yields what breaks it.
"""

import re
import unittest
from collections import Counter, defaultdict
from graphlib import CycleError, TopologicalSorter
from pathlib import PurePosixPath

from product import BUILD, SOURCE, ProductTest

BACK_ENDS = {"cpu", "device"}
RANKS = {"runtime": 0, "formats": 1, "io": 2, **dict.fromkeys(BACK_ENDS, 3), "core": 4, "api": 5}
# Back ends see the types of core, and never its logic.
CORE_TYPES = {"core/algebra.h", "core/backend.h", "core/job.h"}
# What works on the host alone, and so needs no job.
HOST_ONLY = {"api/xishu/table_builder.c", "api/xishu/gemm.c"}
# The folders of a back end that are no operator's.
SHARED = {"common", "simd", "driver"}
# What the device's table kernels share with its dense ones.
FOR_KERNELS = {"device/gemm/arguments.h", "device/gemm/epilogue.h"}
OUTSIDE = ("include/", "blas/", "cli/", "bench/", "examples/", "python/")
OUTSIDE_TESTS = ("tests/api/", "tests/support/", "tests/fuzz/", "tests/by_hand/")
MOST_FILES = 30


def read_tree():
    return {
        str(path.relative_to(SOURCE)): (
            path.read_text() if path.suffix in (".c", ".h", ".cl", ".cpp", ".hpp") else ""
        )
        for folder in (*OUTSIDE, "src", "tests")
        for path in (SOURCE / folder).rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }


def includes(text):
    return re.findall(r'(?m)^\s*#\s*include\s*["<](.*?)[">]', text)


def layer_of(name):
    return name.split("/")[0]


def folder_in_back_end(name):
    parts = name.split("/")
    return parts[1] if parts[0] in BACK_ENDS and len(parts) > 2 else None


def operator_of(name):
    return None if folder_in_back_end(name) in SHARED else folder_in_back_end(name)


def edges(tree):
    """Each file of src/ with each of the library's own headers that it includes."""
    for path, text in tree.items():
        for name in includes(text):
            if path.startswith("src/") and layer_of(name) in RANKS:
                yield path.removeprefix("src/"), name


def includes_say_where_they_lead(tree):
    for path, text in tree.items():
        for name in includes(text):
            beside = str(PurePosixPath(path).parent / name) in tree
            climbs = ".." in name and (path.startswith(("src/", "tests/")) or "src/" in name)
            if climbs or (path.startswith("src/") and beside):
                yield f"{path} includes {name}, by a path that these rules cannot follow"


def includes_point_one_way(tree):
    for source, name in edges(tree):
        own, other = layer_of(source), layer_of(name)
        if own in BACK_ENDS and other == "core":
            continue
        into_back_end = other in BACK_ENDS and other != own and source not in HOST_ONLY
        if RANKS[other] > RANKS[own] or into_back_end:
            yield f"{source} includes {name}"


def back_ends_see_only_the_types_of_core(tree):
    for source, name in edges(tree):
        seen_by_back_ends = layer_of(source) in BACK_ENDS or source in CORE_TYPES
        if seen_by_back_ends and layer_of(name) == "core" and name not in CORE_TYPES:
            yield f"{source} includes {name}"


def shared_code_includes_no_operator(tree):
    for source, name in edges(tree):
        own, other = folder_in_back_end(source), folder_in_back_end(name)
        if (own in SHARED and operator_of(name)) or (own != other == "common" and own in SHARED):
            yield f"{source} includes {name}"


def operators_meet_through_one_header(tree):
    for source, name in edges(tree):
        own, other = operator_of(source), operator_of(name)
        doors = {f"{layer_of(name)}/{other}/{other}.h", *FOR_KERNELS}
        if own and other and own != other and name not in doors:
            yield f"{source} includes {name}"


def operators_form_no_cycle(tree):
    needs = defaultdict(set)
    for source, name in edges(tree):
        own, other = operator_of(source), operator_of(name)
        if own and other and own != other:
            needs[own].add(other)
    try:
        TopologicalSorter(needs).prepare()
    except CycleError as error:
        yield " -> ".join(error.args[1])


def users_see_only_public_headers(tree):
    for path, text in tree.items():
        if path.startswith(OUTSIDE + OUTSIDE_TESTS) and path != "tests/support/inside.c":
            yield from (f"{path} includes {n}" for n in includes(text) if layer_of(n) in RANKS)
        if path.startswith(OUTSIDE_TESTS) and path != "tests/support/inside.c":
            yield from (f"{path} names {name}" for name in re.findall(r"\bxs_\w+", text))


def folders_stay_small(tree):
    counts = Counter(str(PurePosixPath(path).parent) for path in tree)
    for folder, count in counts.items():
        if layer_of(folder) in ("src", "python", "tests") and count > MOST_FILES:
            yield f"{folder} has {count} files"


def intrinsics_have_one_home_and_openmp_none(tree):
    homes = {
        r"pragma omp|omp\.h": "the host program",
        r"\bxs_cl\b|\bXS_CL\(": "src/device/driver/",
        r"\b__(kernel|global|local|shared)|get_\w+_id\(|threadIdx": "src/device/common/dialect.h",
        r"intrin\.h|arm_neon\.h|\b_mm\d*_": "src/cpu/simd/vec/",
    }
    for path, text in tree.items():
        for pattern, home in homes.items():
            if path.startswith("src/") and not path.startswith(home) and re.search(pattern, text):
                yield f"{path} has what belongs in {home}"


def including(*pairs):
    return {path: f'#include "{name}"' for path, name in pairs}


# Each rule, and additions to the project that break it.
RULES = {
    includes_say_where_they_lead: [
        including(("src/cpu/spmm/new.c", "../gemm/plan.h")),
        including(("src/cpu/new.c", "gemm/plan.h")),
        including(("tests/api/test_new.c", "../../src/runtime/memory.h")),
    ],
    includes_point_one_way: [
        including(("src/formats/new.c", "core/job.h")),
        including(("src/core/new.c", "cpu/spmm/spmm.h")),
        including(("src/device/new.c", "cpu/spmm/spmm.h")),
    ],
    back_ends_see_only_the_types_of_core: [
        including(("src/cpu/spmm/new.c", "core/plans.h")),
        including(("src/device/new.c", "core/submit.h")),
        including(("src/core/job.h", "core/plans.h")),
    ],
    shared_code_includes_no_operator: [
        including(("src/cpu/common/kernels/new.h", "cpu/gemm/gemm.h")),
        including(("src/cpu/simd/new.h", "cpu/spmm/spmm.h")),
        including(("src/cpu/simd/new.h", "cpu/common/staging.h")),
        including(("src/device/driver/new.c", "device/common/operands.h")),
        including(("src/device/common/new.h", "device/spmm/plan.h")),
    ],
    operators_meet_through_one_header: [
        including(("src/cpu/table/new.c", "cpu/gemm/plan.h")),
        including(("src/device/sddmm/new.c", "device/spmm/plan.h")),
    ],
    operators_form_no_cycle: [
        including(
            ("src/cpu/a/a.c", "cpu/b/b.h"),
            ("src/cpu/b/kernels/b.c", "cpu/c/c.h"),
            ("src/cpu/c/c.c", "cpu/a/a.h"),
        )
    ],
    users_see_only_public_headers: [
        including(("cli/new.c", "runtime/memory.h")),
        including(("tests/api/products/test_new.c", "runtime/memory.h")),
        {"tests/support/new.c": "void xs_set_strict(bool strict);"},
    ],
    folders_stay_small: [{f"python/new/{i}.py": "" for i in range(MOST_FILES + 1)}],
    intrinsics_have_one_home_and_openmp_none: [
        {"src/cpu/new.c": "#pragma omp parallel"},
        {"src/cpu/new.c": "#include <immintrin.h>"},
        {"src/device/spmm/new.c": "xs_cl.Finish(queue);"},
        {"src/device/spmm/new.cl": "__local float sums[4];"},
    ],
}


class Boundaries(ProductTest):
    def test_exports_are_exactly_the_listed_ones(self):
        lists = (SOURCE / "tests" / "exports").glob("*.txt")
        listed = {name for path in lists for name in path.read_text().split()}
        self.assertEqual(self.symbols("--dynamic", BUILD / "lib" / "libxishu.so"), listed)
        internal = self.symbols(BUILD / "lib" / "libxishu.a") - listed
        self.assertEqual({name for name in internal if not name.startswith("xs_")}, set())

    def test_the_project_keeps_every_rule(self):
        tree = read_tree()
        for rule in RULES:
            with self.subTest(rule.__name__):
                self.assertEqual(list(rule(tree)), [])

    def test_every_rule_sees_its_breaches(self):
        tree = read_tree()
        for rule, breaches in RULES.items():
            for breach in breaches:
                with self.subTest(rule.__name__, breach=breach):
                    self.assertTrue(set(rule(tree | breach)) - set(rule(tree)))


if __name__ == "__main__":
    unittest.main()
