"""What the program reads, and what convert keeps."""

import subprocess
import unittest

import packed_files
from product import XISHU, ProductTest

COORDINATE = "%%MatrixMarket matrix coordinate "


class Files(ProductTest):
    def conversions(self, name, data):
        """From a file and from a pipe."""
        (self.folder / name).write_bytes(data)
        for path, piped in (name, b""), ("-", data):
            command = XISHU, "convert", path, "-"
            yield subprocess.run(
                command, cwd=self.folder, input=piped, capture_output=True, check=False
            )

    def test_packed_files_are_read(self):
        for case, (name, data) in enumerate(packed_files.readable()):
            with self.subTest(case=case, name=name):
                for result in self.conversions(name, data):
                    self.assertEqual((result.stderr, result.stdout), (b"", packed_files.TEXT))

    def test_damaged_and_ambiguous_files_are_refused(self):
        for case, (name, data, message) in enumerate(packed_files.refused()):
            with self.subTest(case=case, name=name):
                for result in self.conversions(name, data):
                    self.assertEqual((result.returncode, result.stdout), (1, b""))
                    self.assertRegex(result.stderr.decode(), rf"\Axishu: .*({message}).*\n\Z")

    def test_convert_keeps_comments(self):
        banner, note = (
            COORDINATE + "real general\n",
            "% 稀疏\u3000\u22121\xa0V\n%\n%%" + "ü" * 300000,
        )
        text = f"{banner}{note}\r\n1 1 1\n# later\n1\xa01 \u22125 % beside"
        for encoding in "utf-8", "utf-16":
            for result in self.conversions(
                "m.zip", packed_files.zip_of({"m.mtx": text.encode(encoding)})
            ):
                self.assertEqual(
                    result.stdout.decode(), f"{banner}{note}\n% later\n% beside\n1 1 1\n1 1 -5\n"
                )

    def test_hermitian(self):
        self.save("real.mtx", COORDINATE + "real general\n1 1 1\n1 1 2\n")
        self.assertEqual(
            self.output(XISHU, "convert", "real.mtx", "-", "--symmetry", "hermitian"),
            COORDINATE + "real symmetric\n1 1 1\n1 1 2\n",
        )
        self.save("complex.mtx", COORDINATE + "complex general\n1 1 1\n1 1 2 3\n")
        self.assert_fails("convert complex.mtx - --symmetry hermitian", "not hermitian at (1, 1)")

    def test_the_zeros_of_an_array_are_no_part_of_its_pattern(self):
        self.save("a.mtx", "%%MatrixMarket matrix array real general\n2 2\n0\n5\n0\n0\n")
        self.save("ones.mtx", "%%MatrixMarket matrix array real general\n2 2\n1\n1\n1\n1\n")
        self.assertEqual(
            self.output(XISHU, "convert", "a.mtx", "-", "--field", "pattern"),
            COORDINATE + "pattern general\n2 2 1\n2 1\n",
        )
        self.assertEqual(
            self.output(XISHU, "spgemm", "ones.mtx", "ones.mtx", "-m", "a.mtx", "-o", "-"),
            COORDINATE + "real general\n2 2 1\n2 1 2\n",
        )


if __name__ == "__main__":
    unittest.main()
