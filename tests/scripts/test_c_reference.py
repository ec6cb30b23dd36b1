"""The C reference, which scripts/manual makes of the headers, has every public function."""

import re
import runpy
import unittest

from product import BUILD, SOURCE, ProductTest

HEADERS = runpy.run_path(str(SOURCE / "scripts/manual/headers.py"))


def listed_headers():
    index = (SOURCE / "docs/c-reference.md").read_text()
    for pattern in re.findall(r"<!-- headers: (\S+) -->", index):
        yield from (SOURCE / "include").glob(pattern)


class CReference(ProductTest):
    def test_every_export_has_a_heading(self):
        libraries = (BUILD / "lib" / f"lib{name}.so" for name in ("xishu", "xishu_blas"))
        exported = self.symbols("--dynamic", *libraries)
        fortran = {f"{kind}{routine}_" for kind in "sdcz" for routine in ("gemm", "gemv")}
        text = "\n".join(map(HEADERS["page"], listed_headers()))
        headings = re.findall(r"\w+", " ".join(re.findall(r"(?m)^##+ (.*)", text)))
        self.assertEqual(exported - set(headings), fortran)

    def test_a_comment_becomes_prose_above_its_declaration(self):
        self.assertIn(
            "## xishu_gather\n\nvalues\\[i\\] = y\\[indices\\[i\\]\\]\n\n```c\nXISHU_API",
            HEADERS["page"](SOURCE / "include/xishu/vector.h"),
        )


if __name__ == "__main__":
    unittest.main()
