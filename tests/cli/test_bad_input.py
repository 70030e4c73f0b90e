"""Bad input gets status 2 and a message that names the cause, and no file changes."""

import os
import pty
import shutil
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from harness import SYSTOLE, refusal, systole

SIZES = "--m 512 --n 512 --k 512"


@pytest.fixture(autouse=True)
def files(in_scratch_folder):
    np.save("a.npy", np.ones((4, 6), np.float32))
    np.save("b.npy", np.ones((6, 3), np.float32))
    np.save("cube.npy", np.ones((2, 2, 2), np.float32))
    np.save("empty.npy", np.ones((0, 6), np.float32))
    np.save("large.npy", np.full((4, 6), 300))
    Path("cut.npy").write_bytes(Path("a.npy").read_bytes()[:-5])
    Path("typo.yaml").write_text("base: tpu-v5e\nmxu:\n  row: 4\n")
    Path("old.json").write_text("old")


@pytest.mark.parametrize(
    "options, words",
    [
        (f"{SIZES} --chek", ["--chek", '"--check"']),
        (f"{SIZES} --timing", ['"--timing-only"']),
        (f"{SIZES} -p tpu-v5", ["tpu-v5e"]),
        (f"{SIZES} -p typo.yaml", ["typo.yaml:3", '"mxu.rows"']),
        (f"{SIZES} --set mxu.colls=4", ['"mxu.cols"']),
        (f"{SIZES} --set clock=1500", ["clock", "GHz"]),
        (f"{SIZES} --set vmem.size=4GHz", ["vmem.size", "MiB"]),
        (f"{SIZES} --set vmem.size=64 MiB", ['"MiB"', "quotes"]),
        (f"{SIZES} --set mxu.rows=0", ["mxu.rows", "4096"]),
        (f"{SIZES} --set mxu.rows=100000", ["mxu.rows", "4096"]),
        (f"{SIZES} --set hbm.banks=3", ["--set hbm.banks=3", "power of two"]),
        (f"{SIZES} --set vmem.size=8KiB", ["vmem.size", "8KiB", "would do"]),
        (f"{SIZES} --set semaphores=4", ["semaphores", "12"]),
        (f"{SIZES} --set scalar.instruction_memory=1KiB", ["matmul.elf"]),
        (f"{SIZES} --set scalar.data_memory=1KiB", ["scalar.data_memory", "4KiB"]),
        ("--m 100000 --n 100000 --k 100000 --timing-only", ["HBM", "16 GiB", "hbm.size"]),
        ("--m 2147483648 --n 2147483648 --k 2147483648 --dtype f32 -p array", ["2147483648"]),
        ("--m 400000 --n 400000 --k 400000 -p array", ["host", "--timing-only"]),
        (f"{SIZES} -p tpu-v4 --cores 3", ["--cores", "has 2"]),
        ("--m 0 --n 1 --k 1", ["--m", "from 1"]),
        ("--m -5 --n 1 --k 1", ["--m", "-5"]),
        ("--m 1e30 --n 1 --k 1", ["--m", "1e30"]),
        ("--m 4 --n 4", ["--k is missing"]),
        ("--m --n 4 --k 4", ["--m"]),
        (f"{SIZES} --m 3", ["--m", "twice"]),
        ("--in a=a.npy --in b=a.npy", ["a.npy", "[4, 6]", "k 6", "4"]),
        ("--in a=a.npy --in b=b.npy --m 5", ["--m", "a.npy"]),
        ("--in a=cube.npy --in b=b.npy", ["cube.npy", "[m, k]"]),
        ("--in a=empty.npy --in b=b.npy", ["empty.npy", "from 1"]),
        ("--in a=cut.npy --in b=b.npy", ["cut.npy", "truncated"]),
        ("--in a=none.npy --in b=b.npy", ["none.npy"]),
        ("--in a=large.npy --n 2", ["large.npy", "300", "--dtype"]),
        ("--in x=a.npy", ['"x"', "a or b"]),
        ("--in a.npy", ["NAME=FILE.npy"]),
        ("--in a=a.npy --in b=b.npy --expect c=b.npy", ["b.npy", "[4, 3]"]),
        (f"{SIZES} --dtype float", ['"float"', "bf16"]),
        (f"{SIZES} --dtype i32", ["i32", "i8"]),
        (f"{SIZES} --out-dtype i32", ["i32", "float"]),
        (f"{SIZES} --kernel serail", ['"serial"']),
        (f"{SIZES} --kernel serial -p array", ["firmware"]),
        (f"{SIZES} --timing-only --check", ["--timing-only", "--check"]),
        (f"{SIZES} --timing-only --out c=a.npy", ["--timing-only", "--out"]),
        (f"{SIZES} --out c=a.npy --vcd missing/run.vcd", ["missing/run.vcd"]),
        (f"{SIZES} --out c=.", ["directory"]),
        (f"{SIZES} --out c=old.json", ["old.json", "already"]),
        ("--in a=a.npy --in b=b.npy --vcd a.npy", ["a.npy", "already"]),
        (f"{SIZES} --out c=a.npy --vcd /dev/full", ["/dev/full"]),
        (f"{SIZES} --vcd run.vcd --trace-scope vpu7", ["vpu7", "chip0.core0.mxu0"]),
        (f"{SIZES} --vcd run.vcd --trace-window 9:3", ["9:3"]),
        (f"{SIZES} --trace-window 1:3", ["--vcd"]),
    ],
)
def test_a_run_is_refused_by_name(options, words):
    message = refusal(f"run matmul --json old.json {options}")
    assert all(word in message for word in words), message


@pytest.mark.parametrize("command, word", [("rnu", '"run"'), ("run matmull", '"matmul"'), ("run", "matmul"), ("show", "platform")])
def test_a_command_is_refused_by_name(command, word):
    assert word in refusal(command)


def test_the_vmem_size_that_is_suggested_is_the_least_that_works():
    kib = int(refusal(f"run matmul {SIZES} --set vmem.size=8KiB").split("; ")[1].split("KiB")[0])
    systole(f"run matmul {SIZES} --set vmem.size={kib}KiB --check")
    assert "too small" in refusal(f"run matmul {SIZES} --set vmem.size={kib - 1}KiB")


def test_an_install_works_wherever_it_is_moved_and_names_a_truncated_kernel():
    subprocess.run(["cmake", "--install", SYSTOLE.parents[1], "--prefix", "first"], check=True, capture_output=True)
    shutil.move("first", "moved here")
    Path("link").symlink_to(Path("moved here/bin/systole").resolve())
    systole("run matmul --m 9 --n 9 --k 9 --check", program="./link")
    kernel = Path("moved here/share/systole/kernels/matmul.elf")
    kernel.write_bytes(kernel.read_bytes()[:1000])
    message = systole("run matmul --m 9 --n 9 --k 9", status=2, program="./link").stderr
    assert "matmul.elf" in message and "truncated" in message


def test_a_long_run_shows_progress_on_a_terminal_and_killing_it_loses_nothing():
    before = sorted(Path().iterdir())
    ours, theirs = pty.openpty()
    endless = "run matmul -p array --set mxu.rows=1 --set mxu.cols=1 --m 1 --n 300000 --k 300000 --timing-only"
    start = time.monotonic()
    with subprocess.Popen([SYSTOLE, *endless.split(), "--json", "old.json"], stderr=theirs) as process:
        os.close(theirs)
        try:
            shown = os.read(ours, 200).decode()
        finally:
            process.kill()
    assert time.monotonic() - start >= 2
    assert "cycle" in shown and "%" in shown
    assert sorted(Path().iterdir()) == before and Path("old.json").read_text() == "old"
