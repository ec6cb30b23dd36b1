"""The manual's commands run, and its options are the program's. `make docs` checks its links."""

import re
import shlex
import unittest

from product import SOURCE, XISHU, ProductTest

PAGES = [SOURCE / "README.md", *sorted((SOURCE / "docs").rglob("*.md"))]
OPTION = r"(?<![\w-])(?:--[a-z][a-z-]*|-[a-z]\b)"


class Manual(ProductTest):
    def test_every_command_runs(self):
        self.save("weights.smtx", "2, 2, 3\n0 2 3\n0 1 1\n")
        self.save("features.mtx", "%%MatrixMarket matrix array real general\n2 1\n5\n7\n")
        self.output(XISHU, "convert", "weights.smtx", "graph.mtx.gz")
        for page in PAGES:
            for block in re.findall(r"(?s)```sh\n(.*?)```", page.read_text()):
                for line in re.findall(r"(?m)^xishu (.*)", block):
                    self.output(XISHU, *shlex.split(line, comments=True))
        self.assertTrue(self.load("next.mtx").endswith("2 1\n12\n7\n"))
        self.assertTrue(self.load("two-hops.mtx").endswith("1 1 2\n1 2 2\n2 2 2\n"))

    def test_the_options_are_those_of_help(self):
        page = (SOURCE / "docs" / "command-line.md").read_text()
        sections = dict(re.findall(r"(?ms)^## xishu (\w+)(.*?)(?=^## |\Z)", page))
        self.assertCountEqual(sections, re.findall(r"(?m)^  (\w+) ", self.output(XISHU, "--help")))
        for command, text in sections.items():
            offered = set(re.findall(OPTION, self.output(XISHU, command, "--help")))
            self.assertEqual({*re.findall(OPTION, text), "-h", "--help"}, offered)


if __name__ == "__main__":
    unittest.main()
