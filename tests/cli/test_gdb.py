"""--gdb, driven by gdb-multiarch."""

import contextlib
import json
import re
import shutil
import signal
import socket
import subprocess
from pathlib import Path

import pytest
from harness import SYSTOLE, refusal, report, timing
from kernels import build, line_of

needs_gdb = pytest.mark.skipif(not shutil.which("gdb-multiarch"), reason="gdb-multiarch is absent")

SOURCE = """
volatile int spin = SPIN;
int total = 0;

int twice(int n, float scale) {
  total += n;  // first
  return 2 * n;  // second
}

void k(Array x) {
  const uint64_t core = read_control(control::kCoreIndex);
  dma_at(0).submit({x.address, map::kVmem, 64});
  const int result = twice(20 + core, 1.5F);
  dma_at(0).drain();
  printf("result %d\\n", result);
  while (spin == 1) {}
  if (spin == 2 && core == 1) CoreBus::write(0, 1);  // fault
}
SYSTOLE_KERNEL(k);"""


def kernel(spin=0):
    build(SOURCE, "buffers: {x: {dtype: i32, shape: [16]}}\nargs: [x]", f"-O0 -DSPIN={spin}")


@contextlib.contextmanager
def started(*words):
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def debug(commands, options="", interrupt=False):
    """What GDB and systole printed, and systole's status."""
    with started(SYSTOLE, "run", "k.yaml", "--gdb", "0", "--json", "report.json", *options.split()) as run:
        target = re.search(r"target remote 127\.0\.0\.1:\d+", run.stdout.readline())[0]
        script = [word for command in (target, *commands) for word in ("-ex", command)]
        with started("gdb-multiarch", "-nx", "-batch", "-iex", "set debuginfod enabled off", "k.elf", *script) as gdb:
            if interrupt:
                assert "result" in run.stdout.readline()
                gdb.send_signal(signal.SIGINT)
            return gdb.communicate(timeout=60)[0], run.communicate(timeout=60)[0], run.returncode


@needs_gdb
def test_each_core_stops_at_a_breakpoint_and_stopping_changes_no_cycle():
    kernel()
    commands = ["break twice", "c", "info threads", "c", "delete", "next", "p total", "finish", "stepi", "c"]
    seen, _, status = debug(commands, "--set cores=2")
    assert "Thread 1 hit Breakpoint 1, twice (n=20, scale=1.5)" in seen
    assert "Thread 2 hit Breakpoint 1, twice (n=21, scale=1.5)" in seen
    assert "chip0.core1" in seen and "// second" in seen and "$1 = 21" in seen and "returned is $2 = 42" in seen
    assert "exited normally" in seen and status == 0
    assert timing(json.loads(Path("report.json").read_text())) == timing(report("k.yaml --set cores=2"))


@needs_gdb
def test_registers_and_memory_can_be_changed_before_detaching():
    kernel()
    commands = ["set *(int*)0x10000000004 = 77", "break *twice", "c", "p $fa0", "set $a0 = 4", "delete"]
    commands += ["tbreak " + line_of("printf"), "c", "p *(int*)0x20000004", "x/x 0", "detach"]
    seen, printed, status = debug(commands)
    assert "$1 = 1.5" in seen and "$2 = 77" in seen and "Cannot access memory at address 0x0" in seen
    assert "result 8" in printed and status == 0


@needs_gdb
def test_ctrl_c_stops_a_loop_and_kill_fails_the_run():
    kernel(spin=1)
    seen, printed, status = debug(["c", "bt", "kill"], "--max-cycles 1e11", interrupt=True)
    assert "SIGINT" in seen and line_of("while (spin") in seen
    assert "killed" in printed and status == 1 and Path("report.json").exists()


@needs_gdb
def test_a_fault_stops_in_the_debugger_on_its_own_core():
    kernel(spin=2)
    seen, printed, status = debug(["c", "bt", "c"], "--set cores=2")
    assert "null pointer" in seen and "Thread 2 received signal SIGABRT" in seen and line_of("// fault") in seen
    assert "exited with code 01" in seen and "null pointer" in printed and status == 1


def test_a_port_that_cannot_be_had_is_refused():
    kernel()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "cannot listen" in refusal(f"run k.yaml --gdb {taken.getsockname()[1]} --json report.json")
    assert "65535" in refusal("run k.yaml --gdb 70000")
    assert "no scalar core" in refusal("run matmul --m 1 --n 1 --k 1 -p array --gdb 0")
