"""Times a 256 MiB all-reduce on ever larger slices of tpu-v5p, and prints what a chip and a message cost the host.

A message is one command of a send queue. Each run is timing only, with its JSON report, under a cap on memory.
"""

import argparse
import json
import math
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

SHAPES = ["2x2x2", "4x4x4", "4x4x8", "4x8x8", "8x8x8", "8x8x16", "16x16x16", "16x20x28"]
MIB = 1 << 20


def chips_in(shape: str) -> int:
    return math.prod(int(size) for size in shape.split("x"))


def summarise(report: Path) -> tuple[float, float, int]:
    """The time, the lower bound and the messages. Units are dropped as they are read: a child inherits our peak memory."""
    messages = 0

    def count(item: dict[str, object]) -> dict[str, object] | None:
        nonlocal messages
        if item.get("kind") == "remote_dma" and isinstance(counters := item["counters"], dict):
            messages += counters["commands"]
        return None if "load" in item or "medium" in item else item

    with report.open() as file:
        found = json.load(file, object_hook=count)
    return found["time_us"], found["slice"]["lower_bound_us"], messages


def measure(program: Path, shape: str) -> str:
    chips = chips_in(shape)
    cap = (256 + 4 * chips) * MIB  # Of address space: each core maps 1 MiB that it hardly touches.
    with tempfile.NamedTemporaryFile(suffix=".json") as report:
        options = f"run all-reduce -p tpu-v5p --bytes {256 * MIB} --timing-only --slice {shape} --json".split()
        with subprocess.Popen([program, *options, report.name], stdout=subprocess.DEVNULL,
                              preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (cap, cap))) as child:
            _, status, usage = os.wait4(child.pid, 0)
        if status != 0:
            sys.exit(f"the run on {shape} failed")
        time_us, bound_us, messages = summarise(Path(report.name))
    seconds = usage.ru_utime + usage.ru_stime
    return (f"| {shape} | {chips} | {time_us:.0f} µs, {time_us / bound_us:.2f}× the bound | {messages:,} | {seconds:.1f} s "
            f"| {usage.ru_maxrss / 1024:.0f} MiB | {seconds / chips * 1e3:.0f} ms | {seconds / messages * 1e6:.0f} µs |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", default=SHAPES, metavar="SHAPE", help=f"by default {' '.join(SHAPES)}")
    parser.add_argument("--program", type=Path, default=Path(__file__).resolve().parents[2] / "build/bin/systole")
    arguments = parser.parse_args()
    print("| Slice | Chips | Simulated | Messages | CPU time | Resident | For a chip | For a message |")
    print("|---" * 8 + "|", flush=True)
    for shape in arguments.shapes:
        print(measure(arguments.program, shape), flush=True)


if __name__ == "__main__":
    main()
