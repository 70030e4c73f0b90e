"""Compiles small kernels, and writes launch files for them."""

from pathlib import Path

from harness import systole

HEADER = "#include <systole/hal/kernel.hpp>\nusing namespace systole::hal;\n"


def build(source, launch="", options=""):
    """k.cpp, k.elf and k.yaml, in the current folder."""
    Path("k.cpp").write_text(HEADER + source)
    Path("k.yaml").write_text("kernel: k.elf\n" + launch)
    systole(f"cc k.cpp -o k.elf {options}")


def line_of(marker):
    """Like "k.cpp:7", for the one line that holds the marker."""
    (number,) = [i + 1 for i, line in enumerate(Path("k.cpp").read_text().splitlines()) if marker in line]
    return f"k.cpp:{number}"


def failure(options=""):
    return systole(f"run k.yaml {options}", status=1).stderr
