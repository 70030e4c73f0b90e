"""Runs each benchmark beside its peer, and prints the ratios. Use `./build.sh bench`.

Every time is the best of a few runs, since other work on the machine only ever adds to it.
"""

import argparse
import json
import os
import random
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from long_module import long_module

BIN = Path(__file__).resolve().parents[2] / "build/bin"
REPEATS = 3
ATTENTION = "attention --heads 32 --head-dim 128 --causal"
DECODE = "attention --heads 32 --kv-heads 8 --head-dim 128 --q-len 1"


@dataclass
class Run:
    seconds: float
    mebibytes: float
    report: dict[str, Any]

    @property
    def flop_rate(self) -> float:
        return float(self.report["flops"]) / self.seconds

    @property
    def slowdown(self) -> float:
        return self.seconds / (float(self.report["time_us"]) * 1e-6)


def measure(arguments: list[str], wanted_status: int = 0) -> tuple[float, float, bytes]:
    """Seconds, peak MiB and output. GNU time stands between, since a child of this script would inherit its peak."""
    with tempfile.NamedTemporaryFile("r") as peak:
        command = ["time", "--quiet", "--format=%M", f"--output={peak.name}", str(BIN / "systole"), *arguments]
        start = time.perf_counter()
        done = subprocess.run(command, capture_output=True)
        seconds = time.perf_counter() - start
        if done.returncode != wanted_status:
            sys.exit(f"systole {shlex.join(arguments)} failed: {done.stderr.decode()}")
        return seconds, int(peak.read()) / 1024, done.stdout


def once(options: str, wanted_status: int = 0) -> Run:
    seconds, mebibytes, report = measure(["run", *options.split(), "--json", "-"], wanted_status)
    return Run(seconds, mebibytes, json.loads(report))


def systole(options: str, repeats: int = REPEATS) -> Run:
    return min((once(options) for _ in range(repeats)), key=lambda run: run.seconds)


def micro(name: str, counter: str, environment: dict[str, str] | None = None) -> tuple[float, str]:
    """The best rate of one micro-benchmark, and its label. 0 if this CPU cannot run it."""
    command = [BIN / "micro_benchmarks", f"--benchmark_filter=^{name}$", f"--benchmark_repetitions={REPEATS}"]
    done = subprocess.run([*command, "--benchmark_format=json"], capture_output=True, text=True, env=environment)
    if done.returncode != 0:
        return 0, ""
    runs = [run for run in json.loads(done.stdout)["benchmarks"] if run["run_type"] == "iteration"]
    return max(run[counter] for run in runs), runs[0].get("label", "")


def best_sgemm() -> tuple[float, str]:
    """OpenBLAS may not know a new CPU, so each likely core type is tried."""
    plain = {key: value for key, value in os.environ.items() if not key.startswith("OPENBLAS_")}
    choices = [{}, *({"OPENBLAS_CORETYPE": core} for core in ("Haswell", "SkylakeX", "Cooperlake"))]
    return max(micro("openblas_sgemm/4096/4096", "flop", {**plain, **choice}) for choice in choices)


def cube(side: int) -> str:
    return f"matmul --m {side} --n {side} --k {side}"


def row(work: str, ours: str, peer: str, ratio: str) -> None:
    print(f"| {work} | {ours} | {peer} | {ratio} |", flush=True)


def with_values(work: str, options: str, sgemm: tuple[float, str]) -> None:
    run = systole(options)
    row(f"{work}, with values", f"{run.seconds:.2f} s, {run.flop_rate / 1e9:.0f} GFLOP/s",
        f"OpenBLAS sgemm, one thread, {sgemm[1]}: {sgemm[0] / 1e9:.0f} GFLOP/s", f"{run.flop_rate / sgemm[0]:.2f} of its rate")


def timing_only(work: str, options: str, repeats: int = REPEATS) -> None:
    run = systole(f"{options} --timing-only", repeats)
    row(f"{work}, timing only", f"{run.seconds:.2f} s, {run.mebibytes:.0f} MiB",
        f"the simulated chip: {run.report['time_us'] / 1e3:.1f} ms", f"{run.slowdown:.0f}× its time")


def tpu_values() -> None:
    sgemm = best_sgemm()
    with_values("4096³ matmul", cube(4096), sgemm)
    with_values("causal attention, 32 heads of 128, length 4096", f"{ATTENTION} --q-len 4096", sgemm)


def tpu_timing() -> None:
    timing_only("16384³ matmul", cube(16384))
    timing_only("causal attention, 32 heads of 128, length 131,072", f"{ATTENTION} --q-len 131072", repeats=1)
    timing_only("decode attention, 32 sequences of 8,192 tokens", f"{DECODE} --batch 32 --kv-len 8192")
    timing_only("a 256 MiB all-reduce on 64 `tpu-v5p`", "all-reduce -p tpu-v5p --slice 4x4x4 --bytes 256MiB")
    smallest = systole(cube(1), repeats=10)
    row("the smallest run, a 1×1×1 matmul, start to exit", f"{smallest.seconds * 1e3:.0f} ms", "", "")


def growth() -> None:
    for work, options, size in [
        ("matmul with values, m of", "matmul --n 2048 --k 2048 --m", 2048),
        ("matmul, timing only, m of", "matmul --timing-only --n 16384 --k 16384 --m", 8192),
        ("decode attention, timing only, context of", f"{DECODE} --timing-only --batch 8 --kv-len", 16384),
        ("`h100` matmul with values, m of", "matmul -p h100 --n 1024 --k 1024 --m", 1024),
        ("`h100` matmul, sampled, m of", "matmul -p h100 --timing-only --n 8192 --k 8192 --m", 8192),
    ]:
        small, large = (systole(f"{options} {one}") for one in (size, 10 * size))
        row(f"{work} {10 * size:,}", f"{large.seconds:.2f} s, {large.mebibytes:.0f} MiB",
            f"{size:,}: {small.seconds:.2f} s, {small.mebibytes:.0f} MiB",
            f"{large.seconds / small.seconds:.1f}× the time, {large.mebibytes / small.mebibytes:.1f}× the memory")


def against_command(work: str, run: Run, ours: str, peer: str, command: list[str] | None) -> None:
    if not command:
        row(work, ours, f"{peer}: not given", "")
        return
    with tempfile.TemporaryDirectory() as scratch:
        start = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True, cwd=scratch)
        seconds = time.perf_counter() - start
    row(work, ours, f"{peer}: {seconds:.1f} s", f"{seconds / run.seconds:.0f}× faster")


def against_scalesim(command: list[str] | None) -> None:
    run = systole(cube(1024))
    against_command("1024³ matmul, with values", run, f"{run.seconds * 1e3:.0f} ms", "SCALE-Sim, no values", command)


def against_dramsim3(checkout: Path | None) -> None:
    """DRAMsim3 runs for a given number of cycles, so it gets as many as the trace takes here."""
    requests = 1_000_000
    scattered = random.Random(1)
    for work, preset, config, addresses in [
        ("sequential DDR3", "dram-ddr3", "DDR3_8Gb_x8_1600", range(requests)),
        ("random HBM2", "dram-hbm2", "HBM2_8Gb_x128", (scattered.getrandbits(27) for _ in range(requests))),
    ]:
        with tempfile.NamedTemporaryFile("w", suffix=".trace") as trace:
            trace.writelines(f"{64 * address:#x} READ 0\n" for address in addresses)
            trace.flush()
            run = systole(f"{trace.name} -p {preset}")
            command = checkout and [f"{checkout}/dramsim3main", f"{checkout}/configs/{config}.ini", "-t", trace.name,
                                    "-c", str(run.report["cycles"])]
            against_command(f"a trace of a million {work} reads", run,
                            f"{run.seconds:.2f} s, {requests / run.seconds / 1e6:.1f} M requests/s", "DRAMsim3", command)


def pe_fidelity() -> None:
    run = systole(f"{cube(1024)} -p array --set mxu.fidelity=pe")
    rate = run.report["cycles"] * 128 * 128 / run.seconds
    bare, _ = micro("bare_pe_loop/128", "pe_cycles")
    row("`pe` fidelity, 128×128, whole command", f"{rate / 1e9:.1f} G PE-cycles/s", f"a bare loop: {bare / 1e9:.1f} G",
        f"{rate / bare:.2f} of its rate")


def against_verilator() -> None:
    done = subprocess.run([BIN.parent / "examples/speed/rtl_array/rtl_speed"], capture_output=True, text=True, check=True)
    ours, rtl = (float(word) for word in done.stdout.split()[-2:])
    row("`pe` fidelity, 32×32, the array alone", f"{ours / 1e6:.0f} M PE-cycles/s",
        f"the example's bf16 RTL under Verilator -O3: {rtl / 1e6:.0f} M", f"{ours / rtl:.0f}× faster")


def scalar_core() -> None:
    ours, native = (micro(f"scalar_loop_{name}", "instructions")[0] for name in ("hart", "native"))
    row("scalar core, integer loop", f"{ours / 1e6:.0f} M instructions/s", f"the loop run natively: {native / 1e6:.0f} M",
        f"{ours / native:.2f} of its rate")


def gpu() -> None:
    run = systole(f"{cube(1024)} -p h100 --dtype f32 --kernel registers")
    rate = run.report["host"]["instructions"] / run.seconds
    row("`h100`, f32 `registers` matmul, 1024³, with values", f"{run.seconds:.1f} s, {rate / 1e6:.1f} M warp instructions/s",
        "Accel-Sim 1, as published: 12,500", f"{rate / 12_500:.0f}× that figure")
    prefill = "attention --batch 2 --heads 32 --head-dim 128 --q-len 6144 --causal --page-size 64 --append-kv"
    for platform in ("h100", "a100"):
        timing_only(f"`{platform}`, 16384³ matmul, sampled", f"{cube(16384)} --transpose-b -p {platform}", repeats=1)
        timing_only(f"`{platform}`, causal attention, 64 heads, length 6144, sampled", f"{prefill} -p {platform}", repeats=1)


def models() -> None:
    root = BIN.parents[1]
    timing_only("Llama-3-8B, a decode step at context 2,048", f"{root}/docs/models/llama-3-8b.json --phase decode")
    timing_only("Llama-3-70B, prefill of 2,048 tokens on 16 chips", f"{root}/docs/models/llama-3-70b.json --slice 4x4",
                repeats=1)
    resnet = root.parent / "shared/reference/scalesim/topologies/conv_nets_Resnet50.csv"
    if resnet.exists():
        timing_only("ResNet-50, SCALE-Sim's table", str(resnet))
    with tempfile.TemporaryDirectory() as scratch:
        table = Path(scratch, "frame.csv")
        table.write_text("Layer, Height, Width, Filter height, Filter width, Channels, Filters, Stride\n"
                         "frame, 1080, 1920, 3, 3, 32, 32, 1\n")
        timing_only("a 1080×1920×32 convolution layer", str(table))


def sweep(clocks: int) -> tuple[float, float]:
    """Seconds for 20 designs at that many clocks, on two cores, and the peak MiB of the largest process."""
    varied = ["mxu.rows=32:256:x2", "vmem.size=8MiB:128MiB:x2", f"clock=1000MHz:{999 + clocks}MHz:1MHz"]
    with tempfile.TemporaryDirectory() as scratch:
        return measure(["sweep", *cube(4096).split(), "--timing-only", "--jobs=2", f"--csv={scratch}/s.csv",
                        *(f"--vary={one}" for one in varied)])[:2]


def sweeps() -> None:
    seconds, mebibytes = sweep(10)
    row("a sweep of 200 points, 4096³ matmul, timing only, two cores", f"{seconds:.1f} s, {mebibytes:.0f} MiB", "", "")
    longer, larger = sweep(100)
    row("the same with 2,000 points", f"{longer:.1f} s, {larger:.0f} MiB", "the 200 points",
        f"{longer / seconds:.1f}× the time, {larger / mebibytes:.2f}× the memory")


def compile_time() -> None:
    """Each run is stopped after its first cycle."""
    def seconds(layers: int, platform: str) -> float:
        with tempfile.NamedTemporaryFile("w", suffix=".mlir") as module:
            module.write(long_module(layers))
            module.flush()
            return min(once(f"{module.name} -p {platform} --timing-only --max-cycles 1", 1).seconds for _ in range(REPEATS))

    for platform in ("tpu-v5e", "h100"):
        short, long = seconds(300, platform), seconds(3000, platform)
        row(f"`{platform}`, compiling a StableHLO module of 3,000 layers", f"{long:.2f} s", f"300 layers: {short:.2f} s",
            f"{long / short:.1f}× that time")


def large_page() -> None:
    sys.path.append(str(Path(__file__).resolve().parents[1] / "cli"))
    from browser import CHROMIUM, visit
    from many_commands import write_launch

    with tempfile.TemporaryDirectory() as scratch:
        page = Path(scratch, "run.html")
        options = f"{write_launch(Path(scratch), BIN / 'systole', 1_000_000)} --timing-only --max-cycles 1000000000"
        plain, paged = systole(options, repeats=1), systole(f"{options} --html {page}", repeats=1)
        row("a million commands, with `--html`", f"{paged.seconds:.1f} s, a page of {page.stat().st_size / 1e6:.1f} MB",
            f"without it: {plain.seconds:.1f} s", f"{paged.seconds / plain.seconds:.2f}× that time")
        if CHROMIUM:
            opening = min(visit(page)["readyMs"] for _ in range(REPEATS))
            row("that page in headless Chromium, until all is drawn", f"{opening / 1e3:.2f} s", "", "")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scalesim", metavar="COMMAND", type=shlex.split,
                        help="runs SCALE-Sim on a 1024^3 product on a 128x128 array")
    parser.add_argument("--dramsim3", metavar="FOLDER", type=lambda name: Path(name).resolve(),
                        help="holds DRAMsim3's program, dramsim3main, and its configs folder")
    parser.add_argument("groups", nargs="*", metavar="GROUP", help="run only these groups")
    arguments = parser.parse_args()
    groups: dict[str, Callable[[], None]] = {
        "values": tpu_values, "timing": tpu_timing, "scalesim": lambda: against_scalesim(arguments.scalesim),
        "dram": lambda: against_dramsim3(arguments.dramsim3), "pe": pe_fidelity, "verilator": against_verilator,
        "scalar": scalar_core, "gpu": gpu, "models": models, "compiler": compile_time, "sweeps": sweeps, "page": large_page,
        "growth": growth,
    }  # fmt: skip
    if unknown := set(arguments.groups) - set(groups):
        parser.error(f"no group is called {', '.join(sorted(unknown))}; there are {', '.join(groups)}")
    print("| Work | Systole | Peer | Ratio |\n|---|---|---|---|")
    for name in arguments.groups or groups:
        groups[name]()


if __name__ == "__main__":
    main()
