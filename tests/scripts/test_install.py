"""An installed Xishu serves C and C++ programs outside the checkout."""

import os
import re
import unittest

from product import BUILD, SOURCE, ProductTest

FLAGS = os.environ["CFLAGS"].split()
EXAMPLE = SOURCE / "examples" / "aclsparse_spmm.c"
ANSWER = "x = 4: (x^2)'' = 2, (x^3)'' = 24"
CXX = "clang++" if "clang" in os.environ["CC"] else "g++"
CXX_PROGRAM = """
#include <iostream>
#include <vector>

#include <xishu.h>

int main()
{
    const std::vector<int> i{0, 0, 1}, j{0, 1, 1};
    std::vector<float> values{1, 2, 3}, x{10, 20}, y(2);
    xishu_matrix *a = nullptr;
    xishu_matrix_from_coo(2, 2, 3, i.data(), j.data(), values.data(), ACL_INT32, ACL_FLOAT, &a);
    const xishu_dense b = xishu_row_major(x.data(), ACL_FLOAT, 2, 1);
    const xishu_dense c = xishu_row_major(y.data(), ACL_FLOAT, 2, 1);
    xishu_spmm(1, a, &b, 0, &c);
    xishu_matrix_free(a);
    std::cout << y[0] << ' ' << y[1];
}
"""
OPENER = """
#include <dlfcn.h>
#include <stdio.h>

int main(void)
{
    void *operators = dlopen("libopapi.so", RTLD_NOW);
    void *runtime = dlopen("libascendcl.so", RTLD_NOW);
    if (!operators)
        printf("not found");
    else if (operators == runtime && dlsym(operators, "aclCreateTensor"))
        printf("one runtime");
}
"""


class Install(ProductTest):
    def setUp(self):
        super().setUp()
        self.prefix = self.folder / "prefix"
        self.output("cmake", "--install", BUILD, "--prefix", self.prefix)
        self.libraries = next(self.prefix.rglob("xishu.pc")).parent.parent
        self.save("program.cpp", CXX_PROGRAM)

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
        self.output(CXX, *FLAGS, "program.cpp", *flags.split(), "-o", "program")
        self.assertEqual(self.output("./program", LD_LIBRARY_PATH=self.libraries), "50 60")
        self.assertIn("xishu", self.output(self.prefix / "bin" / "xishu", "--version"))

    def test_the_ascend_tutorial(self):
        """Each block after the installation prints the text that follows it."""
        page = (SOURCE / "docs/tutorials/ascend-program.md").read_text()
        steps = re.findall(r"```sh\n([^`]*)```\n\n```text\n([^`]*)```", page)
        self.assertEqual(len(steps), page.count("```sh") - 1)
        (self.folder / "examples").symlink_to(SOURCE / "examples")
        for commands, printed in steps:
            result = self.attempt(
                "bash",
                "-ec",
                f'exec 2>&1; cc() {{ command "$CC" $CFLAGS "$@"; }}; {commands}',
                PKG_CONFIG_PATH=self.libraries / "pkgconfig",
                LD_LIBRARY_PATH=self.libraries,
            )
            self.assertEqual(
                *(re.sub(r"0x\w+", "", text).split() for text in (result.stdout, printed))
            )

    def test_a_client_opens_libopapi_by_name(self):
        self.save("opener.c", OPENER)
        self.output(os.environ["CC"], *FLAGS, "opener.c", "-ldl", "-o", "opener")
        packages = self.libraries / "pkgconfig"
        folder = self.output(
            "pkg-config", "--variable=ascenddir", "xishu", PKG_CONFIG_PATH=packages
        )
        self.assertEqual(self.output("./opener", LD_LIBRARY_PATH=folder.strip()), "one runtime")
        self.assertEqual(self.output("./opener", LD_LIBRARY_PATH=self.libraries), "not found")

    def check_find_package(self, language, source, answer):
        self.save(
            "CMakeLists.txt",
            f"""cmake_minimum_required(VERSION 3.20)
            project(client {language})
            find_package(xishu 0.1 REQUIRED)
            foreach(library xishu xishu_static)
              add_executable(with_${{library}} {source})
              target_link_libraries(with_${{library}} xishu::${{library}})
            endforeach()""",
        )
        options = "-GNinja", "-Bbuild", f"-DCMAKE_PREFIX_PATH={self.prefix}"
        self.output("cmake", *options, CXX=CXX, CXXFLAGS=os.environ["CFLAGS"])
        self.output("cmake", "--build", "build")
        for program in "with_xishu", "with_xishu_static":
            self.assertIn(answer, self.output(f"build/{program}"))

    def test_find_package_from_c(self):
        self.check_find_package("C", EXAMPLE, ANSWER)

    def test_find_package_from_cpp(self):
        self.check_find_package("CXX", "program.cpp", "50 60")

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
