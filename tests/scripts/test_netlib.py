"""Netlib's own testers, from Debian's libblas-test, with libxishu_blas preloaded."""

import os
import re
import shlex
import subprocess
import unittest
from pathlib import Path

from product import BUILD, SOURCE, ProductTest

LIBRARY = BUILD / "lib" / "libxishu_blas.so"
ROUTINES = [kind + name for kind in "sdcz" for name in ("gemm", "gemv")]
SIZES = {"gemm": "0 1 2 5 9 33", "gemv": "0 1 2 7 31 65"}  # The shipped inputs stop at 9.

# A library with handlers and a routine of its own, as LAPACK has.
HOST_LIBRARY = r"""
#include <stdio.h>
void xerbla_(const char *name, const int *at, size_t n) { printf("%.*s %d\n", (int)n, name, *at); }
void cblas_xerbla(int at, const char *name, const char *text, ...) { printf("%s %d\n", name, at); }
void factor(void) { xerbla_("DGETRF", &(int){4}, 6); cblas_xerbla(6, "cblas_dtrsm", ""); }
"""
BAD_CALLS = """
#include <xishu/blas.h>
void dgemv_(char *, int *, int *, void *, void *, int *, void *, int *, void *, void *, int *);
static void call_badly(void) {
    int one = 1, bad = -1;
    double x = 0;
    dgemv_("N", &bad, &one, &x, &x, &one, &x, &one, &x, &x, &one);
    cblas_dgemv(CblasColMajor, CblasNoTrans, bad, 1, 1, &x, 1, &x, 1, 0, &x, 1);
}
"""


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

    def compile(self, name, source, *options):
        self.save("source.c", source)
        compiler = [os.environ["CC"], *shlex.split(os.environ["CFLAGS"]), f"-I{SOURCE}/include"]
        self.output(*compiler, "source.c", "-o", name, *options, f"-Wl,-rpath,{LIBRARY.parent}")
        return self.folder / name

    def test_the_handlers_of_another_library_serve_its_routines_and_ours(self):
        host = self.compile("libhost.so", HOST_LIBRARY, "-shared", "-fPIC")
        main = "void factor(void); int main(void) { factor(); call_badly(); }"
        program = self.compile("program", BAD_CALLS + main, host, LIBRARY)
        self.assertEqual(
            self.output(program, LD_PRELOAD=self.preloads()).splitlines(),
            ["DGETRF 4", "cblas_dtrsm 6", "DGEMV  2", "cblas_dgemv 3"],
        )

    def test_a_library_that_is_opened_later_keeps_its_handlers(self):
        host = self.compile("libhost.so", HOST_LIBRARY, "-shared", "-fPIC")
        source = """
            #include <dlfcn.h>
            int main(int count, char **paths) {
                ((void (*)(void))dlsym(dlopen(paths[1], RTLD_NOW), "factor"))();
            }"""
        program = self.compile("program", source, "-ldl")
        self.assertEqual(
            self.output(program, host, LD_PRELOAD=self.preloads()), "DGETRF 4\ncblas_dtrsm 6\n"
        )

    def test_with_no_handler_a_bad_argument_is_printed(self):
        program = self.compile("program", BAD_CALLS + "int main(void) { call_badly(); }", LIBRARY)
        result = self.attempt(program)
        self.assertEqual(result.returncode, 0)
        self.assertEqual(
            result.stderr.splitlines(),
            ["DGEMV : argument 2 is not valid", "cblas_dgemv: argument 3 is not valid"],
        )

    def test_it_exports_only_blas(self):
        listing = self.output("nm", "--dynamic", "--defined-only", LIBRARY)
        self.assertEqual(
            set(re.findall(r"^\w+ \w ([a-zA-Z]\w*)$", listing, re.M)),
            {f"{name}_" for name in ROUTINES} | {f"cblas_{name}" for name in ROUTINES},
        )


if __name__ == "__main__":
    unittest.main()
