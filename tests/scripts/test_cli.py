import gzip
import json
import os
import pty
import resource
import signal
import subprocess
import time
import unittest

from product import XISHU, ProductTest

COORDINATE = "%%MatrixMarket matrix coordinate real general\n"
ARRAY = "%%MatrixMarket matrix array real general\n"
M = COORDINATE + "2 2 3\n1 1 1\n1 2 2\n2 2 3\n"


class CommandLine(ProductTest):
    def setUp(self):
        super().setUp()
        self.save("m.mtx", M)

    def test_help_and_version(self):
        self.assertRegex(self.output(XISHU, "--version"), r"^xishu \d+\.\d+\.\d+\n$")
        for command in "spmm", "info", "convert":
            self.assertIn(command, self.output(XISHU, "--help"))
            self.assertIn(f"usage: xishu {command}", self.output(XISHU, command, "--help"))

    def test_spmm_writes_the_product(self):
        self.save("b.mtx", ARRAY + "2 2\n1\n3\n2\n4\n")
        text = self.output(
            XISHU,
            "spmm",
            "m.mtx",
            "b.mtx",
            "-o",
            "c.mtx",
            XISHU_ISA="portable",
            XISHU_NUM_THREADS="5",
        )
        self.assertEqual(self.load("c.mtx"), ARRAY + "2 2\n7\n9\n10\n12\n")
        self.assertRegex(text, r"(?s)ms.*GFLOP/s\ninstruction set +portable\nthreads +5\n")

    def test_the_report_keeps_out_of_a_product_on_standard_output(self):
        text = self.output(XISHU, "spmm", "m.mtx", "m.mtx", "-o", "/dev/stdout")
        self.assertEqual(text, ARRAY + "2 2\n1\n0\n8\n9\n")

    def test_a_bad_output_name_is_refused_before_the_input_is_read(self):
        self.assert_fails("spmm absent.mtx -o no/c.mtx", "no/c.mtx: cannot create")
        self.assert_fails("spmm absent.mtx -o .", ".: cannot open: Is a directory")
        self.assert_fails("spmm absent.mtx -o c.smtx", "c.smtx: .smtx is not written")
        self.assert_fails("convert absent.mtx c.mtx.bz2", ".bz2 is not written")

    def test_trying_the_output_name_changes_no_file(self):
        for output in "m.mtx", "new.mtx.gz":
            self.assert_fails(f"convert absent.mtx {output}", "absent.mtx: cannot open")
        self.assertEqual([path.name for path in self.folder.iterdir()], ["m.mtx"])
        self.assertEqual(self.load("m.mtx"), M)

    def test_explain_gives_the_choice_and_its_reasons(self):
        text = self.output(XISHU, "spmm", "m.mtx", "--explain")
        self.assertRegex(text, r"(?s)2 at most.*miss L1.*model +cycles.*strategy +\d+% of")

    def test_check_passes_for_each_type_and_can_fail(self):
        for kind in "fp32", "fp64", "fp16", "bf16", "int8":
            self.assertRegex(
                self.output(XISHU, "spmm", "m.mtx", "-n37", "--check", "-t", kind), "check +ok"
            )
        self.save("big.mtx", ARRAY + "1 1\n60000\n")
        self.assert_fails("spmm big.mtx big.mtx -t fp16 --check -o c.mtx", "C(1, 1) is inf")
        self.assertFalse((self.folder / "c.mtx").exists())

    def test_info(self):
        text = self.output(XISHU, "info", "m.mtx", LC_ALL="C")
        self.assertIn("2 x 2, 3 entries", text)
        self.assertIn("|##|\n  | #|\n", text)
        self.save("huge.mtx", COORDINATE + "1000000000000 9 2\n5 1 1\n5 2 1\n")
        facts = json.loads(self.output(XISHU, "info", "--json", "huge.mtx"))
        self.assertEqual((facts["rows"], facts["cols"], facts["nnz"]), (10**12, 9, 2))
        self.assertEqual([b["rows"] for b in facts["row_lengths"]["histogram"]], [10**12 - 1, 0, 1])
        self.assert_fails("spmm huge.mtx", "out of memory: C is 1000000000000 x 128")

    def test_info_advises_a_format(self):
        lines = [f"{i} {j} 1e300" for i in range(1, 4001) for j in (i, i + 1, i + 2)]
        self.save("band.mtx", COORDINATE + "4000 4002 12000\n" + "\n".join(lines))
        text = self.output(XISHU, "info", "band.mtx")
        self.assertRegex(text, r"\n +CSR +109 KiB +1\.00\n")
        self.assertIn("advice: DIA\n", text)
        facts = json.loads(self.output(XISHU, "info", "--json", "band.mtx"))
        self.assertEqual((facts["advice"], facts["plan"]["format"]), ("DIA", "DIA"))
        facts = json.loads(self.output(XISHU, "info", "--json", "-t", "fp64", "band.mtx"))
        sizes = {row["format"]: row["bytes"] for row in facts["formats"]}
        self.assertEqual((len(sizes), sizes["COO"]), (8, 12000 * 16))
        self.assert_fails("info band.mtx -t int3", "-t is 'int3'")

    def test_convert_tidies(self):
        self.save("messy.mtx", COORDINATE + "2 2 4\n2 2 5\n1 2 1\n1 1 3\n1 2 -1\n")
        for flags, entries in (
            (["--sort"], "4\n1 1 3\n1 2 1\n1 2 -1\n2 2 5\n"),
            (["--sum-duplicates"], "3\n1 1 3\n1 2 0\n2 2 5\n"),
            (["--drop-zeros", "--sum-duplicates"], "2\n1 1 3\n2 2 5\n"),
        ):
            text = self.output(XISHU, "convert", "messy.mtx", "/dev/stdout", *flags)
            self.assertEqual(text, COORDINATE + "2 2 " + entries)

    def test_a_dash_is_standard_input_or_output(self):
        pipeline = f"{XISHU} convert m.mtx - | {XISHU} spmm - m.mtx -o -"
        self.assertEqual(self.output("sh", "-c", pipeline), ARRAY + "2 2\n1\n0\n8\n9\n")
        self.assertEqual(os.listdir(self.folder), ["m.mtx"])

    def test_convert(self):
        self.output(XISHU, "convert", "m.mtx", "m.mtx.gz")
        self.assertEqual(gzip.decompress((self.folder / "m.mtx.gz").read_bytes()).decode(), M)
        self.output(XISHU, "convert", "m.mtx.gz", "m.mtx", "--layout", "array")
        self.assertEqual(self.load("m.mtx"), ARRAY + "2 2\n1\n0\n2\n3\n")
        self.save("w.smtx", "1, 2, 1\n0 1\n1\n")
        self.assertEqual(
            self.output(XISHU, "convert", "w.smtx", "/dev/stdout"),
            COORDINATE.replace("real", "pattern") + "1 2 1\n1 2\n",
        )

    def test_standard_output_may_be_appended_to_a_file(self):
        self.save("log", "before\n")
        self.output("sh", "-c", '{ "$0" convert m.mtx /dev/stdout; echo after; } >> log', XISHU)
        self.assertEqual(self.load("log"), f"before\n{M}after\n")

    def test_a_failure_is_one_line(self):
        self.save("bad.mtx", COORDINATE + "2 2 1\n1 9 1\n")
        self.save("tall.mtx", COORDINATE + "3 1 0\n")
        self.assert_fails("convert bad.mtx out.mtx", "bad.mtx:3: the column index is '9'")
        self.assert_fails("info absent.mtx", "absent.mtx: cannot open")
        self.assert_fails("spmm m.mtx tall.mtx", "tall.mtx has 3 rows, but m.mtx has 2 columns")
        self.assert_fails("spmm m.mtx -n 0", "-n is '0'")
        self.assert_fails("spmm m.mtx -n", "-n needs a value")
        self.assert_fails("spmm m.mtx --fast", "no option --fast")
        self.assert_fails("convert m.mtx", "usage:")
        self.assert_fails("convert m.mtx out.smtx", "not written")
        self.assert_fails("multiply", "no command 'multiply'")
        self.assert_fails("spmm m.mtx", "XISHU_ISA is 'sse'", XISHU_ISA="sse")
        self.assertEqual(len(list(self.folder.iterdir())), 3)

    def test_a_full_disk_leaves_the_old_file(self):
        def limit_file_size():
            resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

        self.assert_fails(
            "spmm m.mtx -n 999 -o m.mtx", "m.mtx: cannot write", preexec_fn=limit_file_size
        )
        self.assertEqual(os.listdir(self.folder), ["m.mtx"])
        self.assertEqual(self.load("m.mtx"), M)

    def test_an_interrupt_leaves_the_old_file(self):
        with subprocess.Popen(
            [XISHU, "spmm", "m.mtx", "-n", "3000000", "-o", "m.mtx"],
            cwd=self.folder,
            stdout=subprocess.DEVNULL,
        ) as process:
            while len(os.listdir(self.folder)) == 1 and process.poll() is None:
                time.sleep(0.005)
            process.terminate()
        self.assertEqual(process.returncode, -signal.SIGTERM)
        self.assertEqual(os.listdir(self.folder), ["m.mtx"])
        self.assertEqual(self.load("m.mtx"), M)

    def test_slow_work_shows_progress_on_a_terminal(self):
        screen, terminal = pty.openpty()
        self.addCleanup(os.close, screen)
        with subprocess.Popen(
            [XISHU, "info", "/dev/stdin"],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=terminal,
        ) as process:
            os.close(terminal)
            process.stdin.write(b"\n" * (1 << 20))  # More than a pipe holds, so reading has begun.
            time.sleep(0.6)
            process.stdin.write(M.encode())
        self.assertIn(b"reading stdin", os.read(screen, 1000))


if __name__ == "__main__":
    unittest.main()
