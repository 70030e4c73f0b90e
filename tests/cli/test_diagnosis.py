"""A kernel's mistake ends the run with status 1, and says where it is."""

import subprocess
from pathlib import Path

import pytest
from harness import ROOT, SYSTOLE, report, systole
from kernels import build, failure

MISTAKES = ROOT / "tests/kernels/mistakes.cpp"


@pytest.fixture(scope="module")
def launch(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kernels")
    for name in ("mistakes", "nonsense"):
        systole(f"cc {ROOT}/tests/kernels/{name}.cpp -o {folder}/{name}.elf")

    def write(name, argument):
        buffers = "buffers: {x: {dtype: f32, shape: [8, 32]}}"
        Path("k.yaml").write_text(f"kernel: {folder}/{name}.elf\n{buffers}\nargs: [x, {{{argument}}}]")

    return write


def line(name):
    (number,) = [i + 1 for i, text in enumerate(MISTAKES.read_text().splitlines()) if text.endswith(f"// :{name}")]
    return f"mistakes.cpp:{number}"


def test_a_deadlock_lists_who_waits_for_what(launch):
    launch("mistakes", "i32: 0")
    heading, scalar, dma = failure().splitlines()
    assert "deadlock" in heading
    assert f"scalar: waits for semaphore 3 to reach 7; it stands at 2; at {line('deadlock')}" in scalar
    assert "dma0: command 1 waits for semaphore 5 to reach 1; it stands at 0" in dma and line("stuck") in dma
    launch("mistakes", "i32: 1")
    assert "scalar: waits for another unit at mistakes.cpp:" in failure()


@pytest.mark.parametrize(
    "which, name, message",
    [
        (5, "vmem", "it runs 48 bytes past the end of VMEM"),
        (6, "buffer", "it runs 8 bytes past the end of buffer x"),
        (7, "store", "it starts 24 bytes past the end of buffer x"),
        (8, "null", "null pointer"),
        (9, "illegal", "illegal instruction 0xffffffff"),
        (10, "recurse", "stack overflow"),
        (11, "late", "no memory is near"),
        (12, "memset", "null pointer"),
        (13, "jump", "instruction fetch from 0x2"),
        (14, "fail", "x has 32 columns"),
    ],
)
@pytest.mark.parametrize("mode", ["", "--timing-only"])
def test_a_fault_names_its_line_even_if_the_kernel_ends_first(launch, which, name, message, mode):
    launch("mistakes", f"i32: {which}")
    text = failure(f"{mode} --json report.json")
    assert message in text and line(name) in text
    assert Path("report.json").exists()


@pytest.mark.parametrize("which", [2, 3, 4], ids=["spinning", "polling", "issuing"])
def test_an_endless_loop_is_stopped_with_no_limit_given(launch, which):
    launch("mistakes", f"i32: {which}")
    text = failure()
    assert "loop for ever" in text and "mistakes.cpp" in text and "--max-cycles" in text


def test_max_cycles_replaces_the_default_limit():
    build('void k() { for (int i = 0; i < 60e6F; ++i) asm volatile("nop; nop"); }\nSYSTOLE_KERNEL(k);')
    assert report("k.yaml --max-cycles 1e9")["cycles"] > 2**28
    assert "set by --max-cycles" in failure("--max-cycles 1e6")


def test_nonsense_in_registers_never_crashes_or_hangs(launch):
    culprits = set()
    for seed in range(150):
        launch("nonsense", f"u64: {seed}")
        mode = "--timing-only" if seed % 3 == 0 else "--no-race-check"
        done = subprocess.run([SYSTOLE, "run", "k.yaml", mode], capture_output=True, errors="replace", timeout=60)
        assert done.returncode == (1 if done.stderr.count("systole: ") else 0), (seed, done.stderr)
        culprits |= {unit for unit in ("scalar", "dma0", "mxu0", "vpu") if f"{unit}: " in done.stderr}
    assert len(culprits) == 4
