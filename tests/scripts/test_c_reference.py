"""docs/c-reference.md names every public function once, under the header that declares it."""

import re
import unittest

from product import BUILD, SOURCE, ProductTest

INCLUDE = SOURCE / "include"
HELPERS_OF_MACROS = "aclnn/aclnn_base.h"


def documented():
    """(header, function) for each name in the tables. An empty cell repeats the one above."""
    header = None
    for line in (SOURCE / "docs" / "c-reference.md").read_text().splitlines():
        if line.startswith("|"):
            first, functions = line.split("|")[1:3]
            if first.strip():
                link = re.search(r"\(\.\./include/(.*)\)", first)
                header = link and link[1]
            yield from ((header, name) for name in re.findall(r"`(\w+)`", functions))


def declared(prefix):
    return {
        (str(path.relative_to(INCLUDE)), name)
        for path in INCLUDE.rglob("*.h")
        for name in re.findall(rf"^{prefix}\s[\w\s*]*?(\w+)\(", path.read_text(), re.MULTILINE)
    }


class CReference(ProductTest):
    def test_names_every_export_once_and_nothing_else(self):
        libraries = (BUILD / "lib" / f"lib{name}.so" for name in ("xishu", "xishu_blas"))
        exported = self.symbols("--dynamic", *libraries)
        inline = {name for header, name in declared("static inline") if header != HELPERS_OF_MACROS}
        self.assertCountEqual([name for _, name in documented()], exported | inline)

    def test_puts_each_under_its_header(self):
        public = declared("(?:XISHU_API|static inline)")
        self.assertEqual(
            {(header, name) for header, name in documented() if header},
            {(header, name) for header, name in public if header != HELPERS_OF_MACROS},
        )


if __name__ == "__main__":
    unittest.main()
