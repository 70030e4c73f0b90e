"""Plants faults in a small project, to show that linting files together hides none and invents none."""

import json
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
NO_BRACES = "inline int planted(int x) {\n  if (x > 1) return 1;\n  return x;\n}\n"
BRACES_CHECK = "readability-braces-around-statements"


class Lint(unittest.TestCase):
    def setUp(self) -> None:
        self.root = Path(tempfile.mkdtemp()).resolve()
        self.addCleanup(shutil.rmtree, self.root)
        for name in (".clang-tidy", ".clang-format", "sw/gpu/compile_flags.txt", "sw/tpu/compile_flags.txt"):
            self.write(name, (ROOT / name).read_text())
        self.write("sw/gpu/cuda/cuda.cuh", "#pragma once\n")
        self.write("models/a.hpp", "#pragma once\n")
        self.write("models/a.cpp", '#include "a.hpp"\n\nint first() { return 1; }\n')
        self.write("models/b.cpp", "int second() { return 2; }\n")
        self.write("models/c.cpp", "int third() { return 3; }\n")
        commands = [{"file": str(path), "command": f"c++ -std=c++20 -Wall -Werror -o x.o -c {path}"}
                    for path in self.root.glob("models/*.cpp")]
        self.write("build/compile_commands.json", json.dumps(commands))

    def write(self, name: str, text: str) -> None:
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(text)

    def lint(self, status: int, *paths: str) -> str:
        done = subprocess.run([sys.executable, "-B", ROOT / ".ci/lint.py", "--root", self.root, *paths],
                              capture_output=True, text=True)
        self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        return done.stdout + done.stderr

    def test_only_what_changed_is_linted_again(self) -> None:
        self.assertIn("3 linted in 1 units", self.lint(0, "models"))
        self.assertIn("0 linted", self.lint(0, "models"))
        self.write("models/a.hpp", NO_BRACES)
        for _ in range(2):
            self.assertIn("1 linted", self.lint(1, "models"))

    def test_a_finding_shows_at_its_own_line_in_every_kind_of_file(self) -> None:
        names = ["models/a.hpp", "models/b.cpp", "platforms/unused.hpp", "sw/tpu/k.cpp", "docs/k.cu", "sw/gpu/k.cuh"]
        for name in names:
            self.write(name, NO_BRACES.replace("planted", "in_" + Path(name).suffix[1:]))
        output = self.lint(1)
        for name in names:
            self.assertRegex(output, rf"{name}:2:\d+: error: .*{BRACES_CHECK}")

    def test_checks_of_the_main_file_see_every_source(self) -> None:
        self.write("models/b.cpp", "int second(int unused) { return 2; }\n")
        self.assertRegex(self.lint(1, "models"), r"b.cpp:1:\d+: error: .*misc-unused-parameters")

    def test_equal_names_go_to_different_units(self) -> None:
        self.write("models/b.cpp", "int third() { return 2; }\n")
        output = self.lint(0, "models")
        self.assertIn("3 linted in 2 units", output)
        self.assertNotIn("apart", output)

    def test_an_unforeseen_clash_costs_only_time(self) -> None:
        self.write("models/a.cpp", "enum First { kClash };\n")
        self.write("models/b.cpp", "enum Second { kClash };\n")
        self.write("models/c.cpp", NO_BRACES)
        self.assertRegex(self.lint(1, "models"), rf"(?s)apart.*c.cpp:2:\d+: error: .*{BRACES_CHECK}")
        self.write("models/c.cpp", "int third() { return 3; }\n")
        self.lint(0, "models")

    def test_so_does_one_in_a_header(self) -> None:
        self.write("models/a.cpp", "enum First { kClash };\n")
        self.write("models/a.hpp", "enum Second { kClash };\n")
        self.write("models/b.cpp", '#include "a.hpp"\n')
        self.assertIn("apart", self.lint(0, "models"))

    def test_other_faults_fail(self) -> None:
        for name, text, message in [("models/b.cpp", "int second() { return missing; }\n", "undeclared identifier"),
                                    ("models/c.cpp", "int  third();\n", "clang-format: failed"),
                                    ("models/d.cpp", "int fourth();\n", "nothing builds this file")]:
            self.write(name, text)
            self.assertIn(message, self.lint(1, name))
        self.assertIn("no C++ or CUDA file", self.lint(2, "modles"))


if __name__ == "__main__":
    unittest.main()
