"""An installed Xishu serves C and C++ programs outside the checkout."""

import os
import unittest

from product import BUILD, SOURCE, ProductTest

FLAGS = os.environ["CFLAGS"].split()
EXAMPLE = SOURCE / "examples" / "aclsparse_spmm.c"
ANSWER = "x = 4: (x^2)'' = 2, (x^3)'' = 24"


class Install(ProductTest):
    def setUp(self):
        super().setUp()
        self.prefix = self.folder / "prefix"
        self.output("cmake", "--install", BUILD, "--prefix", self.prefix)
        self.libraries = next(self.prefix.rglob("xishu.pc")).parent.parent

    def test_pkg_config(self):
        flags = self.output(
            "pkg-config",
            "--cflags",
            "--libs",
            "xishu",
            PKG_CONFIG_PATH=self.libraries / "pkgconfig",
        )
        self.output(os.environ["CC"], *FLAGS, EXAMPLE, *flags.split(), "-o", "program")
        for strict in "01":
            self.assertIn(
                ANSWER,
                self.output("./program", LD_LIBRARY_PATH=self.libraries, XISHU_STRICT=strict),
            )
        self.assertIn("xishu", self.output(self.prefix / "bin" / "xishu", "--version"))

    def test_find_package(self):
        self.save(
            "CMakeLists.txt",
            f"""cmake_minimum_required(VERSION 3.20)
            project(client C)
            find_package(xishu 0.1 REQUIRED)
            foreach(library xishu xishu_static)
              add_executable(with_${{library}} {EXAMPLE})
              target_link_libraries(with_${{library}} xishu::${{library}})
            endforeach()""",
        )
        self.output("cmake", "-G", "Ninja", "-B", "build", f"-DCMAKE_PREFIX_PATH={self.prefix}")
        self.output("cmake", "--build", "build")
        for program in "with_xishu", "with_xishu_static":
            self.assertIn(ANSWER, self.output(f"build/{program}"))

    def test_each_header_stands_alone_in_c_and_cpp(self):
        include = self.prefix / "include" / "xishu"
        headers = [path for path in include.rglob("*.h") if path.name != "export.h"]
        self.assertEqual(os.listdir(include.parent), ["xishu"])
        self.assertIn(include / "cann_ops_sparse.h", headers)
        strictly = ["-fsyntax-only", "-Wall", "-Wextra", "-pedantic", "-Werror", "-I", include]
        self.output("gcc", *strictly, "-std=c11", "-xc", *headers)
        self.output("g++", *strictly, "-std=c++11", "-xc++", *headers)


if __name__ == "__main__":
    unittest.main()
