"""A full disk, a closed pipe and Ctrl-C, for every output of every command."""

import os
import re
import resource
import signal
import subprocess
from pathlib import Path

import pytest
from harness import systole
from sweeps import ENDLESS_AT_PE, SMALL, child_with, count_rows, is_running, rows_of, started, wait_for

RUN = "run matmul --m 8 --n 8 --k 8"
COMPARE = "compare matmul --m 8 --n 8 --k 8 -p array -p tpu-v1"
SWEEP = f"sweep {SMALL} --vary m=1"
ENDLESS = f"{ENDLESS_AT_PE} --set mxu.fidelity=pe"

# A sweep's --csv is in test_sweep.py.
OUTPUTS = [
    *(f"{RUN} {option}" for option in ("--json ", "--csv ", "--html ", "--perfetto ", "--vcd ", "--out c=")),
    f"{COMPARE} --json ", f"{COMPARE} --html ", "validate t.csv --json ", f"{SWEEP} --csv s.csv --html ", "cc k.cpp -o ",
]


@pytest.fixture(autouse=True)
def files(in_scratch_folder):
    Path("t.csv").write_text("platform,workload,options,time_us\narray,matmul,--m 8 --n 8 --k 8,1\n")
    Path("k.cpp").write_text('void kernel_main() {}\n')
    for name in ("old", "older"):
        Path(name).write_text("good")


def contents():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*") if path.name != "s.csv"}


def fails_cleanly(command, **options):
    before = contents()
    with started(command, **options) as process:
        message = process.communicate()[1]
    assert process.returncode == 2 and contents() == before, message
    return message


def room_for(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


@pytest.fixture
def closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    yield writer
    os.close(writer)


def in_foreground():
    """A shell starts background jobs, these tests perhaps among them, with some signals ignored."""
    os.setpgid(0, 0)
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


def has_opened_outputs(process):
    """Nameless files show as deleted, and nothing else that it opens is."""
    links = [os.path.realpath(link) for link in Path(f"/proc/{process.pid}/fd").iterdir()]
    return any(link.startswith(os.getcwd()) and link.endswith(("(deleted)", ".tmp")) for link in links)


def test_every_option_that_writes_is_tried_here():
    for command in ("run", "compare", "sweep", "validate"):
        named = set(re.findall(r"^  (--[\w-]+) (?:FILE|FOLDER) ", systole(f"{command} --help").stdout, re.M))
        tried = {word for line in OUTPUTS if line.startswith(command) for word in line.split()}
        assert named and named - tried <= {"--save-launch"}


@pytest.mark.parametrize("command", OUTPUTS[:-1])
def test_a_disk_that_fills_half_way_keeps_the_old_file(command):
    assert "old: cannot write: File too large" in fails_cleanly(
        command + "old", preexec_fn=room_for(1000 if command.startswith("sweep") else 50))


@pytest.mark.parametrize("command", OUTPUTS)
def test_a_file_that_is_a_closed_pipe_is_named(command, closed_pipe):
    path = f"/dev/fd/{closed_pipe}"
    assert f"{path}: cannot write: Broken pipe" in fails_cleanly(command + path, pass_fds=[closed_pipe])


@pytest.mark.parametrize("command", [f"{RUN} --json old --out c=older --html", f"{COMPARE} --json old --html",
                                     f"{COMPARE} --html old --json", "cc k.cpp -o"])
def test_if_one_file_cannot_be_written_none_is_replaced(command):
    assert "/dev/full: cannot write: No space left" in fails_cleanly(f"{command} /dev/full")


def test_a_saved_launch_leaves_no_folder():
    assert "File too large" in fails_cleanly("run copy --bytes 64 -p a100 --set sm.count=1 --save-launch a/b", preexec_fn=room_for(50))


@pytest.mark.parametrize("command", [RUN, f"{RUN} --json -", COMPARE, f"{COMPARE} --json -", f"{SWEEP} --csv s.csv",
                                     "validate t.csv", "show array", "platforms", "--help", "run --help"])
def test_stdout_that_is_full_or_has_no_reader(command, closed_pipe):
    assert "standard output: cannot write: Broken pipe" in fails_cleanly(command, stdout=closed_pipe)
    with open("/dev/full", "w") as full:
        assert "standard output: cannot write: No space left" in fails_cleanly(command, stdout=full)


def test_a_closed_stdout_does_not_send_the_report_into_a_file():
    with started(f"{SWEEP} --csv s.csv --html s.html", preexec_fn=lambda: os.close(1)) as process:
        assert "standard output: cannot write" in process.communicate()[1]
    assert count_rows() == 1 and Path("s.html").read_text().endswith("</html>\n")
    with started(f"{RUN} --vcd w.vcd --trace-window 99999:", preexec_fn=lambda: os.close(2)) as process:
        assert process.wait() == 0
    assert "warning" not in Path("w.vcd").read_text()


@pytest.mark.parametrize("command, number, word", [
    (f"run {ENDLESS} --json old --html older --csv new.csv --perfetto new.json", signal.SIGINT, "interrupted"),
    (f"run {ENDLESS} --vcd old", signal.SIGTERM, "terminated"),
    (f"compare {ENDLESS} -p tpu-v5e --json old --html older", signal.SIGINT, "interrupted"),
    ("validate endless.csv --json old", signal.SIGHUP, "terminated"),
])
def test_a_signal_leaves_the_old_files_and_no_children(command, number, word):
    Path("endless.csv").write_text(f"platform,workload,options,time_us\narray,matmul,{ENDLESS.removeprefix('matmul ')},1\n")
    before = contents()
    with started(command, preexec_fn=in_foreground) as process:
        wait_for(lambda: has_opened_outputs(process))
        child = command.startswith("run") or wait_for(lambda: child_with(process, "run"))
        process.send_signal(number)
        assert process.communicate() == ("", f"systole: {word}; each output is either complete or as it was\n")
    assert process.returncode == -number and contents() == before
    wait_for(lambda: child is True or not is_running(child))


def test_ctrl_c_in_a_sweep_blames_no_point():
    with started(f"sweep {ENDLESS_AT_PE} --vary mxu.fidelity=tile,pe --csv s.csv --html old", preexec_fn=in_foreground) as sweep:
        wait_for(count_rows)
        os.killpg(sweep.pid, signal.SIGINT)
        assert "interrupted; the table keeps its finished rows, and the same command resumes" in sweep.communicate()[1]
    assert [row["error"] for row in rows_of()] == [""] and Path("old").read_text() == "good"


def test_ctrl_c_while_compiling_leaves_no_temporary_folder():
    os.mkfifo("never.hpp")
    Path("k.cpp").write_text('#include "never.hpp"\n')
    Path("tmp").mkdir()
    before = contents()
    with started("cc k.cpp -o old", preexec_fn=in_foreground, env={**os.environ, "TMPDIR": os.path.abspath("tmp")}) as process:
        with open("never.hpp", "w"):  # Returns once clang is reading it.
            os.killpg(process.pid, signal.SIGINT)
        assert "interrupted" in process.communicate()[1]
    assert Path("old").read_text() == "good" and not list(Path("tmp").glob("systole*")) and before.keys() <= contents().keys()


def test_nohup_is_respected():
    with started(f"run {ENDLESS} --json old", preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN)) as process:
        wait_for(lambda: has_opened_outputs(process))
        process.send_signal(signal.SIGHUP)
        process.terminate()
        assert process.wait() == -signal.SIGTERM


def test_ctrl_c_removes_the_temporary_files_of_a_file_system_without_nameless_ones():
    source = """
        #define _GNU_SOURCE
        #include <errno.h>
        #include <linux/fcntl.h>
        int openat(int, const char*, int, ...);
        int open(const char* path, int flags, int mode) {
          if ((flags & O_TMPFILE) == O_TMPFILE) return errno = EOPNOTSUPP, -1;
          return openat(AT_FDCWD, path, flags, mode);
        }"""
    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", "nfs.so"], input=source, text=True, check=True)
    before = contents()
    with started(f"run {ENDLESS} --json old --csv older", preexec_fn=in_foreground,
                 env={**os.environ, "LD_PRELOAD": os.path.abspath("nfs.so")}) as process:
        wait_for(lambda: len(list(Path().glob(".systole-*.tmp"))) == 2)
        process.send_signal(signal.SIGINT)
        assert process.wait() == -signal.SIGINT
    assert contents() == before
