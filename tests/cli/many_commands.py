"""A kernel that is little but commands, for the test and the benchmark of a large page."""

import subprocess
from pathlib import Path

# Each turn fetches a tile, multiplies it on two MXUs, and stores one result.
SOURCE = """#include <systole/hal/kernel.hpp>
using namespace systole::hal;

void k(Array x, uint64_t turns) {
  const auto slot = [](uint64_t n) { return map::kVmem + 4096 * n; };
  const auto count = SemaphoreCount::of;
  for (uint64_t turn = 0; turn < turns; ++turn) {
    dma_at(0).submit({x.address, slot(0), 128}, {.wait = {count(1, 2 * turn)}, .signal = {count(0, 1)}});
    for (unsigned i = 0; i < 2; ++i) {
      mxu_at(i).submit({.m = 8, .n = 8, .k = 8, .a = {slot(0), 16}, .b = {slot(0), 16}, .c = {slot(1 + i), 16},
                        .type = x.type, .out_type = x.type},
                       {.wait = {count(0, turn + 1), count(2, turn)}, .signal = {count(1, 1)}});
    }
    dma_at(1).submit({slot(1), x.address + 128, 128}, {.wait = {count(1, 2 * turn + 2)}, .signal = {count(2, 1)}});
  }
  wait(count(2, turns));
}
SYSTOLE_KERNEL(k);
"""


def write_launch(folder: Path, program: Path, commands: int) -> Path:
    (folder / "many.cpp").write_text(SOURCE)
    subprocess.run([program, "cc", folder / "many.cpp", "-o", folder / "many.elf"], check=True)
    launch = folder / "many.yaml"
    launch.write_text(f"kernel: many.elf\nbuffers:\n  x: {{dtype: bf16, shape: [128]}}\nargs: [x, {{u64: {commands // 4}}}]\n")
    return launch
