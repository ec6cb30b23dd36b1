"""Addmm's second phase takes both argument orders, from C and from C++."""

import os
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


if __name__ == "__main__":
    unittest.main()
