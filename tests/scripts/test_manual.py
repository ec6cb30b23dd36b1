"""The manual's commands run, its options are the program's, and its links lead somewhere."""

import re
import shlex
import unittest

from product import SOURCE, XISHU, ProductTest

PAGES = [SOURCE / "README.md", *sorted((SOURCE / "docs").glob("*.md"))]
OPTION = r"(?<![\w-])(?:--[a-z][a-z-]*|-[a-z]\b)"


def prose(page):
    return re.sub(r"(?s)```.*?```", "", page.read_text())


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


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

    def test_every_link_leads_somewhere(self):
        reached = set()
        for page in PAGES:
            for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", prose(page)):
                target = (page.parent / path).resolve() if path else page
                reached.add(target)
                with self.subTest(page=page.name, path=path, anchor=anchor):
                    self.assertTrue(target.exists())
                    if anchor:
                        self.assertIn(anchor, anchors(target))
        self.assertEqual(set((SOURCE / "docs").rglob("*.*")) - reached, set())


if __name__ == "__main__":
    unittest.main()
