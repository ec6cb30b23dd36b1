"""Where the built product is, and a test case with a folder of its own."""

import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ["BUILD_DIR"])
XISHU = BUILD / "bin" / "xishu"


class ProductTest(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def attempt(self, *command, preexec_fn=None, **variables):
        return subprocess.run(
            command,
            cwd=self.folder,
            env=os.environ | variables,
            preexec_fn=preexec_fn,
            capture_output=True,
            text=True,
            check=False,
        )

    def output(self, *command, **variables):
        result = self.attempt(*command, **variables)
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr)
        return result.stdout

    def symbols(self, *arguments):
        listing = self.output("nm", "--defined-only", "--extern-only", *arguments)
        return set(re.findall(r"^\w+ \w ([a-zA-Z]\w*)$", listing, re.MULTILINE))

    def assert_fails(self, arguments, text, **options):
        result = self.attempt(XISHU, *arguments.split(), **options)
        self.assertIn(result.returncode, (1, 2), result.stderr)
        self.assertEqual(result.stderr.count("\n"), 1, result.stderr)
        self.assertIn(text, result.stderr)

    def save(self, name, text):
        (self.folder / name).write_text(text)

    def load(self, name):
        return (self.folder / name).read_text()
