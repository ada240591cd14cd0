"""The manual's tests must fail on a page that is wrong."""

import contextlib
import io
import os
import tempfile
import unittest
from pathlib import Path

from manual import ROOT, page_faults
from pages import read_page
from shell_blocks import SKIPPED, run_page

BUILD = Path(os.environ.get("KILN_BUILD", ROOT / "build"))


class Manual(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.root = Path(folder.name)
        self.page = self.root / "page.md"
        (self.root / "tests").mkdir()
        (self.root / "examples").mkdir()
        (self.root / "tests/one_test.cpp").write_text("int a = 1;  // one\nint b = 2;\nint c =\n    3;\n")
        (self.root / "tests/install.sh").write_text("cmake --install build\n")
        (self.root / "examples/orphan.cpp").write_text("int d = 4;\n")

    def faults(self, text: str) -> str:
        self.page.write_text(text)
        return "\n".join(page_faults(self.page, self.root, BUILD / "kiln"))

    def status(self, text: str) -> int:
        self.page.write_text(text)
        with contextlib.redirect_stdout(io.StringIO()):
            return run_page(read_page(self.page), ROOT, BUILD, long=False)

    def test_sound_pages_pass(self) -> None:
        for text in (
            "```cpp\nint a = 1;\n// ...\nint c = 3;  // three\n```",
            "# A `b`: c\n[x](#a-b-c) [y](tests) `[z](nowhere)`",
            "<!-- test: by tests/install.sh -->\n```sh\ncmake --install build\n```",
        ):
            self.assertEqual(self.faults(text), "")

    def test_each_fault_is_found(self) -> None:
        for text, fault in (
            ("```cpp\nint a = 2;\n```", "no excerpt"),
            ("```cpp\nint a = 1;\nint c = 3;\n```", "no excerpt"),
            ("```cpp\nint c = 3;\n// ...\nint a = 1;\n```", "no excerpt"),
            ("```cpp\nint d = 4;\n```", "no test uses"),
            ("```\nint a = 1;\n```", "language"),
            ("Run:\n\n    kiln tune", "indented"),
            ("```sh\nkiln tune", "never closed"),
            ("[x](gone.md)", "no file"),
            ("# A\n[x](page.md#b)", "no heading"),
            ("<!-- test: soon -->\n```sh\ntrue\n```", "unknown marker"),
            ("<!-- test: long -->\n```sh\nkiln tune --fast\n```", "has no --fast"),
            ("<!-- test: long -->\n```sh\ntrue && kiln tun\n```", "no command"),
            ("<!-- test: gpu -->\n```sh\ntools/gone\n```", "there is no"),
            ("<!-- test: by tests/install.sh -->\n```sh\ncmake --build build\n```", "does not hold --build"),
        ):
            self.assertIn(fault, self.faults(text), text)

    def test_a_failing_command_fails_its_page(self) -> None:
        self.assertEqual(
            self.status("```sh\ntouch a\n```\n```sh\nls a && kiln space model.gguf  # both\n```"), 0
        )
        for commands in ("kiln space gone.gguf\ntrue", "false && true\ntrue", "false | cat"):
            self.assertEqual(self.status(f"```sh\n{commands}\n```"), 1, commands)
        self.assertEqual(self.status("<!-- test: long -->\n```sh\nfalse\n```"), SKIPPED)


if __name__ == "__main__":
    unittest.main()
