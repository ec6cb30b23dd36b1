"""Netlib's own testers, from Debian's libblas-test, with libxishu_blas preloaded."""

import os
import re
import subprocess
import unittest
from pathlib import Path

from product import BUILD, ProductTest

LIBRARY = BUILD / "lib" / "libxishu_blas.so"
ROUTINES = [kind + name for kind in "sdcz" for name in ("gemm", "gemv")]
SIZES = {"gemm": "0 1 2 5 9 33", "gemv": "0 1 2 7 31 65"}  # The shipped inputs stop at 9.


class Netlib(ProductTest):
    def netlib_folder(self):
        found = list(Path("/usr/lib").glob("*/blas/xblat3s"))
        self.assertTrue(found, "Netlib's testers are missing; run scripts/setup test")
        return found[0].parent

    def preloads(self):
        # A sanitizer's runtime must be loaded before anything else.
        needed = re.findall(r"=> (\S*lib[at]san\S*)", self.output("ldd", LIBRARY))
        return " ".join([*needed, str(LIBRARY)])

    def built_isas(self):
        tables = self.symbols(BUILD / "lib" / "libxishu.a")
        isas = [x for x in ("portable", "neon", "avx2", "avx512") if f"xs_gemm_{x}_f32" in tables]
        self.assertIn("portable", isas)
        return isas

    def summary(self, program, input_name, routine, symbol, isa):
        """Runs a tester on one routine, and makes sure that it was ours."""
        folder = self.netlib_folder()
        text = (folder / input_name).read_text()
        text = re.sub(r"^[\d ]+(?=VALUES OF N$)", SIZES[routine[1:]] + " ", text, flags=re.M)
        text = re.sub(rf"^(?!\w*{routine})(\w+ +)T(?= PUT F)", r"\1F", text, flags=re.M | re.I)
        variables = {
            "LD_PRELOAD": self.preloads(),
            "LD_LIBRARY_PATH": str(folder),
            "LD_DEBUG": "bindings",
            "ASAN_OPTIONS": "detect_leaks=0",
            "XISHU_ISA": isa,
        }
        result = subprocess.run(
            [folder / program],
            input=text,
            cwd=self.folder,
            env=os.environ | variables,
            capture_output=True,
            text=True,
            check=False,
        )
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr[-3000:])
        self.assertTrue(re.search(rf"{program} .* to \S*libxishu_blas.*`{symbol}'", result.stderr))
        report = self.folder / input_name.replace(".in", ".out")
        return report.read_text() if report.exists() else result.stdout

    def check(self, summary, name, passes):
        self.assertNotRegex(summary, r"FAIL|SUSPECT|FATAL|\*\*\*")
        self.assertEqual(len(re.findall(rf"{name} +PASSED THE", summary)), passes, summary)

    def test_each_routine_passes_through_both_interfaces(self):
        for isa in self.built_isas():
            for routine in ROUTINES:
                kind, level = routine[0], 3 if routine.endswith("gemm") else 2
                with self.subTest(routine=routine, isa=isa):
                    files = f"xblat{level}{kind}", f"{kind}blat{level}.in"
                    summary = self.summary(*files, routine, f"{routine}_", isa)
                    self.check(summary, routine.upper(), 2)  # Error exits and results
                    files = f"x{kind}cblat{level}", f"{kind}in{level}"
                    summary = self.summary(*files, routine, f"cblas_{routine}", isa)
                    self.check(summary, f"cblas_{routine}", 3)  # Results in both layouts

    def test_it_exports_only_blas(self):
        listing = self.output("nm", "--dynamic", "--defined-only", LIBRARY)
        names = [*ROUTINES, "xerbla"]
        self.assertEqual(
            set(re.findall(r"^\w+ \w ([a-zA-Z]\w*)$", listing, re.M)),
            {f"{name}_" for name in names} | {f"cblas_{name}" for name in names},
        )


if __name__ == "__main__":
    unittest.main()
