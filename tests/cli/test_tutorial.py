"""The tutorial, followed to the letter, and the manual's commands that run shipped examples."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from harness import ROOT, systole, to_bf16

FOLDER = ROOT / "docs/tutorial"


def blocks(*languages):
    found = re.findall(r"^```(\w+)\n(.*?)^```$", (ROOT / "docs/tutorial.md").read_text(), re.M | re.S)
    return [text for language, text in found if language in languages]


def test_the_page_quotes_every_line_of_its_files_in_order():
    def code(text):
        return [line for line in text.splitlines() if line]

    names = ["hello.cpp", "hello.yaml", "fused.cpp", "make_data.py", "fused.yaml"]
    assert code("".join(blocks("cpp", "yaml", "python"))) == code("".join((FOLDER / name).read_text() for name in names))


def test_its_commands_print_what_it_says_and_match_numpy():
    shutil.copytree(FOLDER, Path.cwd(), dirs_exist_ok=True)
    printed = ""
    for program, words in (line.split(" ", 1) for line in "".join(blocks("sh")).splitlines()):
        if program == "systole":
            printed += systole(words).stderr
        else:
            subprocess.run([sys.executable, words], check=True)
    assert [printed] == blocks("text")
    x, w = (to_bf16(np.load(name)).astype(float) for name in ("x.npy", "w.npy"))
    np.testing.assert_allclose(np.load("y.npy"), np.maximum(x @ w + np.load("bias.npy"), 0), rtol=2**-8, atol=1e-3)


def test_the_readme_quotes_the_demos_report():
    (quoted,) = re.findall(r"^```text\n(.*?)^```$", (ROOT / "README.md").read_text(), re.M | re.S)
    (demo,) = re.findall(r"build/bin/systole (run .*) \\$", (ROOT / "build.sh").read_text(), re.M)
    assert systole(demo).stdout.startswith(quoted)


@pytest.mark.parametrize("page", ["README.md", "docs/compiler-gpu.md", "docs/cuda.md", "docs/gpu.md", "docs/stablehlo.md"])
def test_the_commands_that_name_a_small_example_run(page):
    for folder in ("docs", "sw"):
        Path(folder).symlink_to(ROOT / folder)
    commands = re.findall(r"^    systole (\w+ (?:docs/models/mlp|sw/gpu/examples)[^#\n]*)", (ROOT / page).read_text(), re.M)
    assert commands
    for command in commands:
        systole(command)
