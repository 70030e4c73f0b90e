"""Runs the fuzzers that build/fuzz holds, one after another. Inputs that find a fault are saved in build/fuzz."""

import argparse
import io
import re
import subprocess
import sys
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build/fuzz"


def files(*patterns: str) -> list[bytes]:
    return [path.read_bytes() for pattern in patterns for path in sorted(ROOT.glob(pattern))]


def npy(array: np.ndarray) -> bytes:
    saved = io.BytesIO()
    np.save(saved, array)
    return saved.getvalue()


MODULE = b"""module @jit_f attributes {mhlo.num_partitions = 1 : i32} {
  func.func public @main(%arg0: tensor<2x3xf32> {mhlo.sharding = "{replicated}"}) -> (tensor<2xf32>) {
    %cst = stablehlo.constant dense<[[1.5, 0x7F800000, -2.0e+00]]> : tensor<1x3xf32> loc(#loc1)
    %0 = stablehlo.dot_general %arg0, %cst, contracting_dims = [1] x [1] : (tensor<2x3xf32>, tensor<1x3xf32>) -> tensor<2x1xf32>
    %1 = stablehlo.reduce(%0 init: %cst) applies stablehlo.add across dimensions = [1] : (tensor<2x1xf32>, tensor<f32>) -> tensor<2xf32>
    %2:2 = stablehlo.while(%i = %1, %j = %1) : tensor<2xf32>, tensor<2xf32> cond { stablehlo.return %i : tensor<i1> } do { stablehlo.return %i, %j : tensor<2xf32>, tensor<2xf32> }
    %3 = "stablehlo.sort"(%2#0) <{dimension = 0 : i64}> ({ ^bb0(%a: tensor<f32>): stablehlo.return %a : tensor<i1> }) : (tensor<2xf32>) -> tensor<2xf32>
    return %3 : tensor<2xf32>
  }
}
#loc1 = loc("f/add"("f.py":1:2))
"""

SAMPLES = {
    "csv": [b'name,time_us\n"a,""b""",1.5\nc,"1,234"\n', "Name;Time (µs)\r\na;1.234,5\r\n".encode("utf-16")],
    "elf": files("build/share/systole/kernels/*.elf"),
    "gdb": [b"$g#67+\3", b"qSupported\n?\nHg1\ng\np20\nP1=0100000000000000\nm100,8\nM100,2:abcd\nZ0,100,4\nvCont;s:1;c\n"
            b"qfThreadInfo\nqThreadExtraInfo,1\nqXfer:features:read:target.xml:0,100\nT1\nz0,100,4\nD"],
    "npy": [npy(np.ones((2, 3), kind, order)) for kind in ("<f4", ">f8", "<f2", "<i2", ">u8", "?") for order in "CF"],
    "ptx": files("tests/cli/gpu/launches.ptx", "tests/cli/gpu/softmax/*.ptx", "tests/cli/gpu/triton/locked_sum.ptx"),
    "quantity": [b"1.5GHz", b"64 MiB", b"1.2e3GB/s", b"0.65us", b"12 cycles", b"19/20", b"95%", b'1,"2,3",1KiB:1MiB:x2', b"1:9:2"],
    "stablehlo": [MODULE],
    "trace": [b"0x40 READ 0\n0x80 WRITE 7\n", "# c\r\n0X40, read, 1\r\n".encode("utf-16")],
    "yaml": [*files("platforms/presets/array.yaml", "tests/cli/gpu/*/launch.yaml"), b"a: &x {b: [1, 2]}\nc: {<<: *x}\n",
             b"[architecture_presets]\nArrayHeight = 32 ; rows\n"],
}


def fuzz(name: str, seconds: int) -> bool:
    corpus = BUILD / "corpus" / name
    corpus.mkdir(parents=True, exist_ok=True)
    for number, sample in enumerate(SAMPLES[name]):
        (corpus / f"sample-{number}").write_bytes(sample)
    longest = max(1024, *map(len, SAMPLES[name]))
    done = subprocess.run([BUILD / f"bin/fuzz_{name}", corpus, f"-max_total_time={seconds}", f"-max_len={longest}", "-timeout=20",
                           "-rss_limit_mb=2048", f"-artifact_prefix={BUILD}/{name}-"], capture_output=True, text=True, errors="replace")
    summary = re.findall(r"^#(\d+)\s+DONE\s+cov: (\d+)", done.stderr, re.MULTILINE)
    print(f"{name}: {summary[0][0]} inputs, {summary[0][1]} edges" if summary and done.returncode == 0 else done.stderr[-5000:], flush=True)
    return done.returncode == 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(SAMPLES), help="of " + ", ".join(SAMPLES))
    parser.add_argument("--seconds", type=int, default=20, help="for each")
    arguments = parser.parse_args()
    sys.exit(0 if all([fuzz(name, arguments.seconds) for name in arguments.names]) else 1)


if __name__ == "__main__":
    main()
