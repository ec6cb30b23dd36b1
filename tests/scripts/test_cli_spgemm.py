import unittest

from product import BUILD, XISHU, ProductTest

REAL = "%%MatrixMarket matrix coordinate real general\n"
INTEGER = "%%MatrixMarket matrix coordinate integer general\n"
COMPLEX = "%%MatrixMarket matrix coordinate complex general\n"
PATTERN = "%%MatrixMarket matrix coordinate pattern general\n"


class Spgemm(ProductTest):
    def setUp(self):
        super().setUp()
        self.save("m.mtx", REAL + "2 2 3\n1 2 2\n1 1 1\n2 2 3\n")
        self.save("corner.mtx", PATTERN + "2 2 1\n1 2\n")

    def product(self, arguments):
        self.output(XISHU, "spgemm", *arguments.split(), "-o", "c.mtx")
        return self.load("c.mtx")

    def test_options(self):
        for options, entries in {
            "": "3\n1 1 1\n1 2 8\n2 2 9\n",
            "--semiring min_plus": "3\n1 1 2\n1 2 3\n2 2 6\n",
            "--mask corner.mtx": "1\n1 2 8\n",
            "--mask corner.mtx --complement": "2\n1 1 1\n2 2 9\n",
            "--top-k 1": "2\n1 2 8\n2 2 9\n",
            "--threshold 8": "1\n2 2 9\n",
            "--threshold 8.5 --smallest --top-k 1": "1\n1 1 1\n",
            "--top-k 1 --smallest": "2\n1 1 1\n2 2 9\n",
            "--transpose-a": "4\n1 1 1\n1 2 2\n2 1 2\n2 2 13\n",
            "--transpose-b --type fp32": "4\n1 1 5\n1 2 6\n2 1 6\n2 2 9\n",
        }.items():
            with self.subTest(options):
                self.assertEqual(self.product("m.mtx m.mtx " + options), REAL + "2 2 " + entries)

    def test_the_type_holds_both_files(self):
        self.save("i.mtx", INTEGER + "2 2 1\n2 2 3037000499\n")
        self.save("z.mtx", COMPLEX + "2 1 1\n2 1 0 1\n")
        self.assertEqual(self.product("i.mtx i.mtx"), INTEGER + "2 2 1\n2 2 9223372030926249001\n")
        self.assertEqual(self.product("i.mtx m.mtx"), REAL + "2 2 1\n2 2 9111001497\n")
        self.assertEqual(self.product("m.mtx z.mtx"), COMPLEX + "2 1 2\n1 1 0 2\n2 1 0 3\n")

    def test_vast_dimensions(self):
        n = 10**12
        self.save("v.mtx", REAL + f"{n} {n} 2\n1 {n} 2\n{n} 7 3\n")
        self.assertEqual(self.product("v.mtx v.mtx"), REAL + f"{n} {n} 1\n1 7 6\n")

    def test_errors(self):
        self.save("z.mtx", COMPLEX + "2 1 1\n2 1 0 1\n")
        self.assert_fails(
            "spgemm m.mtx m.mtx --semiring tropical", "there are plus_times, min_plus"
        )
        self.assert_fails("spgemm m.mtx m.mtx --threshold 0,8", "--threshold is '0,8'")
        self.assert_fails("spgemm m.mtx m.mtx --top-k 0", "--top-k is '0'")
        self.assert_fails("spgemm m.mtx m.mtx --complement", "needs --mask")
        self.assert_fails("spgemm z.mtx m.mtx", "z.mtx has 1 columns, but m.mtx has 2 rows")
        self.assert_fails("spgemm m.mtx m.mtx --mask z.mtx", "the mask is 2 x 1")
        self.assert_fails("spgemm m.mtx z.mtx --semiring min_plus", "min_plus does not take")

    def test_the_examples_read_a_graph(self):
        self.save("g.mtx", REAL + "5 5 6\n1 2 1\n1 3 5\n2 3 1\n3 4 2\n4 2 1\n5 5 1\n")
        for name, text in {
            "triangles": "2 triangles",
            "breadth_first": "reaches 4 of 5 vertices, within 2 edges",
            "shortest_paths": "is 4 away",
        }.items():
            self.assertIn(text, self.output(BUILD / "bin" / f"example_{name}", "g.mtx"))


if __name__ == "__main__":
    unittest.main()
