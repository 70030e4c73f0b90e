"""Starts sweeps, and reads their tables."""

import contextlib
import csv
import json
import os
import shlex
import subprocess
import time
from pathlib import Path

from harness import SYSTOLE

SMALL = "matmul -p array --n 64 --k 64 --timing-only"

# With fidelity `pe` this takes minutes, and with `tile` milliseconds: a point that lasts until a test ends it.
ENDLESS_AT_PE = "matmul -p array --m 65536 --n 4096 --k 4096 --timing-only"


def small_model():
    sizes = {"hidden_size": 128, "intermediate_size": 128, "num_attention_heads": 2, "vocab_size": 256, "num_hidden_layers": 1}
    Path("model.json").write_text(json.dumps({"model_type": "mixtral", "num_local_experts": 2, "num_experts_per_tok": 1,
                                              "num_key_value_heads": 2, **sizes}))
    return "model.json --context 32"


def rows_of(path="s.csv"):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def count_rows(path="s.csv"):
    return len(rows_of(path)) if Path(path).exists() else 0


def wait_for(condition):
    deadline = time.monotonic() + 100
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.005)
    return found


@contextlib.contextmanager
def started(command, **options):
    """Killed in the end, if it still runs."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
    with subprocess.Popen([SYSTOLE, *shlex.split(command)], text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def child_with(parent, word):
    """The id of a child of that process which has the word among its arguments."""
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            is_child = int(stat.read_text().rpartition(")")[2].split()[1]) == parent.pid
            if is_child and os.fsencode(word) in (stat.parent / "cmdline").read_bytes().split(b"\0"):
                return int(stat.parent.name)
    return None


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False
