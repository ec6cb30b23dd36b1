"""Clients of aclnnop/, built outside the project: their includes, their calls, and the guide's."""

import os
import re
import unittest

from product import BUILD, SOURCE, ProductTest

CALL = "aclnnAddmm(workspace, size, executor, stream)"
BOTH = [
    CALL,
    "aclnnAddmm(workspace, size, stream, &executor)",
    "aclnnAddmm(workspace, size, NULL, &executor)",
    "aclnnInplaceAddmm(workspace, size, NULL, &executor) != ACLNN_ERR_PARAM_INVALID",
    "aclnnAddmm(workspace, size, executor, NULL)",
    "(&aclnnAddmm)(workspace, size, executor, stream)",
]
CPP_ONLY = ["::aclnnAddmm(workspace, size, nullptr, &executor)"]


class Orders(ProductTest):
    def test_each_form_compiles_and_runs(self):
        example = (SOURCE / "examples" / "aclnn_addmm.c").read_text()
        self.assertIn(CALL, example)
        # A repeatable executor runs once for each form.
        for language, calls in ("c", BOTH), ("c++", BOTH + CPP_ONLY):
            steps = [
                "aclSetAclOpExecutorRepeatable(executor)",
                *(f"{call} || aclrtSynchronizeStream(stream)" for call in calls),
                "aclnnAddmm(workspace, size, NULL, NULL) != ACLNN_ERR_PARAM_NULLPTR",
                "aclDestroyAclOpExecutor(executor)",
            ]
            self.save("program.c", example.replace(CALL, " || ".join(steps)))
            compiler = os.environ["CC"], *os.environ["CFLAGS"].split()
            warnings = "-Wall", "-Wextra", "-pedantic", "-Werror"
            library = BUILD / "lib" / "libxishu.so"
            source = "-I", SOURCE / "include", "-x", language, "program.c", "-x", "none"
            self.output(*compiler, *warnings, "-fno-exceptions", *source, library, "-o", "program")
            printed = self.output("./program", LD_LIBRARY_PATH=library.parent, XISHU_STRICT="1")
            self.assertEqual(printed, "y = [[8, 26], [8, 35]]\n")


class Guide(ProductTest):
    def test_strict_mode_reports_what_the_guide_says(self):
        page = (SOURCE / "docs" / "ascend.md").read_text()
        opening, body = re.findall(r"(?s)```c\n(.*?)```", page)
        report = re.search(r"(?s)```text\n(.*?)```", page)[1]
        wait = "check(aclrtSynchronizeStream(stream));"
        self.assertIn(wait, body)
        self.save(
            "program.c",
            f"""#include <stdio.h>
            #include <stdlib.h>
            {opening.replace("stderr", "stdout").replace("exit(1)", "exit(0)")}
            int main(int argc, char **argv) {{ {body.replace(wait, "if (argc > 1) " + wait)} }}""",
        )
        library = BUILD / "lib" / "libxishu.so"
        compiler = os.environ["CC"], *os.environ["CFLAGS"].split()
        self.output(*compiler, "-I", SOURCE / "include", "program.c", library, "-o", "program")
        strictly = {"LD_LIBRARY_PATH": library.parent, "XISHU_STRICT": "1"}
        self.assertEqual(self.output("./program", "wait", **strictly), "7 10 15 22\n")
        printed = self.output("./program", ASAN_OPTIONS="detect_leaks=0", **strictly)
        self.assertEqual(*(re.sub(r"0x\w+", "", text).split() for text in (printed, report)))


class Paths(ProductTest):
    def test_every_operator_is_under_level2_too(self):
        folder = SOURCE / "include" / "aclnnop"
        for header in folder.glob("*.h"):
            alias = (folder / "level2" / header.name).read_text()
            self.assertIn(f'#include "aclnnop/{header.name}"', alias)


if __name__ == "__main__":
    unittest.main()
