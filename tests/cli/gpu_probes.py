"""Microbenchmarks of a GPU, as launch files, and how to read their results.

To compare the model with a real H100, write the files, run them with tests/silicon/run_on_gpu.py, and read its output:
    gpu_probes.py FOLDER
    run_on_gpu.py FOLDER/*.yaml --out FOLDER/chip > FOLDER/chip.jsonl
    gpu_probes.py FOLDER --compare
"""

import json
import sys
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import yaml
from harness import ROOT, report, systole

MIB = 1 << 20


@dataclass
class Probe:
    """`reads` gives, for each name, an index into `out` and the count to divide by."""

    entry: str
    args: list = field(default_factory=list)
    block: int = 32
    grid: int = 1
    reads: dict = field(default_factory=dict)
    buffers: dict = field(default_factory=dict)
    more: dict = field(default_factory=dict)
    source: str = "probes"

    def write(self, folder, name):
        kernel = Path(folder, f"{self.source}.ptx")
        if not kernel.exists():
            systole(f"cc {ROOT}/tests/kernels/gpu/{self.source}.cu -o {kernel}")
        sizes = {"out": max(16, self.grid * self.block if self.entry == "read_all" else 0), **self.buffers}
        launch = {"kernel": kernel.name, "entry": self.entry, "grid": [self.grid], "block": [self.block], **self.more,
                  "buffers": {key: {"dtype": "u32", "shape": [words]} for key, words in sizes.items()},
                  "args": ["out", *self.args]}  # fmt: skip
        path = Path(folder, f"{name}.yaml")
        path.write_text(yaml.safe_dump(launch))
        return path

    def read(self, out):
        return {name: out[index] / count for name, (index, count) in self.reads.items()}

    def simulate(self, folder, options):
        """The figures, and the report."""
        path = self.write(folder, "probe")
        wanted = f"--out out={path}.npy" if self.reads else "--timing-only --no-sampling"
        result = report(f"{path} {options} {wanted}")
        return self.read(np.load(f"{path}.npy")) if self.reads else {}, result


def each(names, count):
    return {name: (index, count) for index, name in enumerate(names.split())}


def u32(*values):
    return [{"u32": value} for value in values]


LATENCIES = Probe("latencies", u32(0), 128, reads=each("alu double special half mma shared shuffle barrier fence loop", 128))
MEMORY = Probe("memory_latencies", ["ring", "cold"], 1, reads=each("l1 l2 dram", 128),
               buffers={"ring": 4096, "cold": 64 * MIB})  # fmt: skip
# In cycles for each warp's operation, of the whole SM.
RATES = Probe("rates", u32(0, 8), 512, reads=each("float integer double special mma", 16 * 64 * 8))
PRODUCTS = Probe("products", block=128, source="probes_sm90", more={"shared_bytes": 40960},
                 reads={"one_n256": (1, 1), "issue_n256": (3, 32), "n256": (4, 32), "issue_n128": (6, 32),
                        "n128": (7, 32), "n32": (10, 32)})  # fmt: skip
EXCHANGES = Probe("exchanges", ["data"], 1, 2, each("remote_shared cluster_barrier bulk_load mbarrier", 32),
                  {"data": 1024}, {"cluster": [2]}, "probes_sm90")  # fmt: skip


def banks(stride):
    return Probe("banks", u32(stride, 2), 512, reads={"passes": (0, 16 * 64 * 2)})


def divergence(mask):
    return Probe("divergence", u32(mask), reads={"cycles": (0, 1)})


def read_all(mib, passes, blocks, threads=512):
    """It reads `bytes_of` it."""
    count = mib * MIB // 16 // (4 * blocks * threads) * (4 * blocks * threads)
    return Probe("read_all", ["data", *u32(count, passes)], threads, blocks, buffers={"data": 4 * count})


def bytes_of(probe):
    return 16 * probe.args[1]["u32"] * probe.args[2]["u32"]


def nothing(blocks, threads=32, shared=0):
    return Probe("nothing", [], threads, blocks, more={"shared_bytes": shared})


ON_H100 = {
    "latencies": LATENCIES, "memory": MEMORY, "rates": RATES, "products": PRODUCTS, "exchanges": EXCHANGES,
    "stride_1": banks(1), "stride_32": banks(32), "uniform": divergence(0), "divergent": divergence(0xFFFF),
    "l2_17mib_x32": read_all(17, 32, 528), "l2_one_sm_4mib_x8": read_all(4, 8, 1, 1024),
    "l2_34mib_x8": read_all(34, 8, 528),
    "dram_512mib": read_all(512, 1, 528), "dram_256mib_4_warps": read_all(256, 1, 132, 128),
    "empty_kernel": nothing(1), "empty_blocks_33792": nothing(33792), "empty_waves_64": nothing(64 * 132, 256, 200_000),
}  # fmt: skip


def compare(folder):
    times = {Path(line["file"]).stem: line for line in map(json.loads, Path(folder, "chip.jsonl").read_text().splitlines())}
    for name, probe in ON_H100.items():
        modelled, result = probe.simulate(folder, "-p h100 --set launch.stream=1.3us")
        chip = probe.read(np.load(Path(folder, "chip", f"{Path(folder).resolve().name}-{name}.npz"))["out"]) if probe.reads else {}
        for key in chip:
            print(f"{name:22}{key:18}{chip[key]:10.2f}{modelled[key]:10.2f}")
        if not chip:
            print(f"{name:22}{'time_us':18}{times[name]['time_us']:10.2f}{result['time_us']:10.2f}")


if __name__ == "__main__":
    if "--compare" in sys.argv:
        compare(sys.argv[1])
    else:
        Path(sys.argv[1]).mkdir(parents=True, exist_ok=True)
        for name, probe in ON_H100.items():
            probe.write(sys.argv[1], name)
