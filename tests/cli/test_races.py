"""Races are found from what waits guarantee, not from how the timing fell out."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import ROOT, SYSTOLE, systole
from kernels import build, failure, line_of

BUFFERS = "buffers:\n  x: {dtype: u8, shape: [4096]}\n  y: {dtype: u8, shape: [4096]}\nargs: [x, y]\n"
KERNEL = """
DmaCommand bytes(Address from, Address to) { return {from, to, 64}; }
void dawdle() { for (int i = 0; i < 9000; ++i) asm volatile(""); }
void kernel(Address x, Address y) {
  Semaphore done(0);
  dma_at(0).submit(bytes(x, map::kVmem), {.signal = {done.signal()}});  // first
  %s
}
SYSTOLE_KERNEL(kernel);
"""
SECOND = "dma_at(1).submit(bytes(map::kVmem + 32, y)%s);  // second"


@pytest.mark.parametrize(
    "rest",
    [
        "dawdle();\n" + SECOND % "",
        "dawdle();\nCoreBus::write(y, CoreBus::read(map::kVmem + 32));  // second",
        "dma_at(2).submit({x, map::kVmem + 4096, 4096}, {.signal = {done.signal()}});\n"
        + SECOND % ", {.wait = {SemaphoreCount::of(0, 1)}}",
    ],
    ids=["long after", "by the scalar core", "a wait that another engine could end"],
)
def test_a_race_with_kind_timing_names_the_bytes_and_both_lines(rest):
    build(KERNEL % rest, BUFFERS)
    message = failure()
    assert "race at 0x20000020" in message and "0x20000000 + 64 bytes" in message
    assert line_of("// first") in message and line_of("// second") in message
    systole("run k.yaml --no-race-check")


def test_timing_only_runs_look_for_races_when_asked():
    build(KERNEL % (SECOND % ""), BUFFERS)
    systole("run k.yaml --timing-only")
    assert "race" in failure("--timing-only --race-check")


@pytest.mark.parametrize(
    "rest",
    [
        SECOND % ", {.wait = {done.all()}}",
        "wait(done.all());\n" + SECOND % "",
        "dma_at(0).drain();\n" + SECOND % "",
        SECOND.replace("dma_at(1)", "dma_at(0)") % "",
        SECOND.replace("+ 32", "+ 64") % "",
    ],
    ids=["a command's wait", "the core's wait", "a drain", "the same engine", "the next bytes"],
)
def test_ordered_or_apart_is_no_race(rest):
    build(KERNEL % rest, BUFFERS)
    systole("run k.yaml")


def test_two_cores_may_not_write_the_same_bytes():
    build(KERNEL % (SECOND % ", {.wait = {done.all()}}"), BUFFERS)
    message = failure("-p tpu-v4")
    assert "core0.dma1" in message and "core1.dma1" in message


MATMUL = "".join((ROOT / "sw/tpu" / name).read_text() for name in ("matmul_stream.hpp", "matmul.cpp"))
MATMUL = [line for line in MATMUL.splitlines() if line not in ("#pragma once", '#include "matmul_stream.hpp"')]
WAITS = [i for i, line in enumerate(MATMUL) if re.match(r"\s*(wait\(|sync\.wait\[)", line)]
# Only sharded products wait for operands from another chip, or for an addend.
LONE_WAITS = [i for i in WAITS if not MATMUL[i].endswith(("= ready;", "= step.addend.ready;"))]


def test_every_wait_of_the_matmul_is_found():
    assert len(WAITS) == len(re.findall(r"\bwait[(\[]", "\n".join(MATMUL))) > 0


@pytest.mark.parametrize("line", LONE_WAITS, ids=lambda i: MATMUL[i].strip())
def test_the_matmul_needs_each_wait_that_orders_memory(line):
    Path("bin").mkdir()
    shutil.copy(SYSTOLE, "bin")
    shutil.copytree(SYSTOLE.parents[1] / "share/systole/presets", "share/systole/presets")
    Path("share/systole/kernels").mkdir()
    Path("matmul.cpp").write_text("\n".join([*MATMUL[:line], "", *MATMUL[line + 1 :]]))
    systole("cc matmul.cpp -o share/systole/kernels/matmul.elf")
    command = "bin/systole run matmul --m 384 --n 512 --k 384 --tiles 128x256x128 --check --kernel"
    runs = [subprocess.run([*command.split(), kernel], capture_output=True, text=True) for kernel in ("double-buffered", "serial")]
    if MATMUL[line].strip().startswith("sync.wait"):
        assert runs[0].returncode == 1 and "race" in runs[0].stderr and "matmul.cpp:" in runs[0].stderr
    else:
        # The scalar core's waits only hold back the serial kernel, and the exit; a run lasts until its units are done.
        assert all(run.returncode == 0 and "pass" in run.stdout for run in runs)
