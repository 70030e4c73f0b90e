"""Runs the fuzzer on each target in turn. Use `./build.sh fuzz`. Inputs that find a fault are saved in build/sanitized."""

import argparse
import io
import os
import re
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build/sanitized"


def files(*patterns: str) -> list[bytes]:
    return [path.read_bytes() for pattern in patterns for path in sorted(ROOT.glob(pattern))]


def npy(array: np.ndarray) -> bytes:
    saved = io.BytesIO()
    np.save(saved, array)
    return saved.getvalue()


NONE, CONTROL, SEMAPHORES, DMA, MXU, VPU, VMEM, HBM, HOST_DMA, HOST_MEMORY = range(10)  # As in chip_fuzz.cpp.


def writes(unit: int, *steps: tuple[int, int | tuple[int, int]]) -> bytes:
    """For the `registers` target. A step is an offset, and a number or a base with an offset from it."""
    def number(value: int | tuple[int, int]) -> bytes:
        if isinstance(value, tuple):
            return struct.pack("<BH", *value)
        return number((NONE, value)) if value < 1 << 16 else struct.pack("<BQ", 12, value)

    return b"".join(b"\x07" + number((unit, offset)) + number(value) for offset, value in steps)


def command(unit: int, *descriptor: int | tuple[int, int]) -> bytes:
    return writes(unit, *((0x200 + 8 * i, word) for i, word in enumerate(descriptor)), (0x128, 1 << 16), (0x28, 1))


def vpu_command(address: int, words: int) -> bytes:
    operands = [word for i in range(6) for word in ((VMEM, 0x1000 * (i + 1)), 16 << 32 | 64)]
    return writes(VPU, (0x60, (VMEM, address)), (0x68, words), (0x78, 0)) + command(VPU, 4 << 32, *operands)


COMMANDS = [
    command(DMA, (HBM, 0), (VMEM, 0x1000), 64, 4, 2, 1, 128, 1024, 0, 64, 256, 0) + writes(SEMAPHORES, (8, 1 << 16), (0x10, 1 << 16)),
    command(HOST_DMA, (HOST_MEMORY, 0), (HBM, 0), 64, 2, 1, 1, 128, 0, 0, 64, 0, 0),
    command(MXU, 9, 10, 11, (VMEM, 0x1000), 64, (VMEM, 0x2000), 64, (VMEM, 0x3000), 64, (VMEM, 0x3000), 64, 1 << 24 | 1),
    *(vpu_command(address, words) for address, most in ((0, 24), (0x400, 120)) for words in range(4, most)),
]

# Sets a DMA of 8 bytes within VMEM going, and sleeps.
FIRMWARE = struct.pack("<10I", 0x20E5B023, 0x10070293, 0x2055B423, 0x00800293, 0x2055B823, 0x00100293, 0x2055BC23, 0x2255B023,
                       0x2255B423, 0x0255B423) + struct.pack("<I", 0x10500073)

SAMPLES = {
    "csv": [b'name,time_us\n"a,""b""",1.5\nc,"1,234"\n', "Name;Time (µs)\r\na;1.234,5\r\n".encode("utf-16")],
    "elf": files("build/sanitized/share/systole/kernels/*.elf"),
    "firmware": [FIRMWARE, *(elf[4096:4608] for elf in files("build/sanitized/share/systole/kernels/*.elf"))],
    "gdb": [b"$g#67+\3", b"qSupported\n?\nHg1\ng\np20\nP1=0100000000000000\nm100,8\nM100,2:abcd\nZ0,100,4\nvCont;s:1;c\n"
            b"qfThreadInfo\nqThreadExtraInfo,1\nqXfer:features:read:target.xml:0,100\nT1\nz0,100,4\nD"],
    "ini": files("docs/models/small.cfg"),
    "layers": [b"Layer name, IFMAP Height, IFMAP Width, Filter Height, Filter Width, Channels, Num Filter, Strides,\n"
               b"Conv1, 224, 224, 7, 7, 3, 64, 2,\nDP1, 9, 9, 3, 3, 8, 1, 1, 2:4,\n", b'Title\nLayer;M;N;K\n"a";1.024;8;16\n'],
    "npy": [npy(np.ones((2, 3), kind, order)) for kind in ("<f4", ">f8", "<f2", "<i2", ">u8", "?") for order in "CF"],
    "ptx": files("tests/cli/gpu/launches.ptx", "tests/cli/gpu/*/*.ptx"),
    "quantity": [b"1.5GHz", b"64 MiB", b"1.2e3GB/s", b"0.65us", b"12 cycles", b"19/20", b"95%", b'1,"2,3",1KiB:1MiB:x2', b"1:9:2"],
    "registers": COMMANDS,
    "stablehlo": files("tests/cli/hlo/*/*.mlir"),
    "trace": [b"0x40 READ 0\n0x80 WRITE 7\n", "# c\r\n0X40, read, 1\r\n".encode("utf-16")],
    "yaml": [*files("platforms/presets/array.yaml", "tests/cli/gpu/*/launch.yaml"), b"a: &x {b: [1, 2]}\nc: {<<: *x}\n"],
}


def fuzz(name: str, seconds: int) -> bool:
    corpus = BUILD / "corpus" / name
    corpus.mkdir(parents=True, exist_ok=True)
    for number, sample in enumerate(SAMPLES[name]):
        (corpus / f"sample-{number}").write_bytes(sample)
    longest = max(1024, *map(len, SAMPLES[name]))
    done = subprocess.run([BUILD / "bin/fuzzer", corpus, f"-max_total_time={seconds}", f"-max_len={longest}", "-timeout=20",
                           "-rss_limit_mb=2048", f"-artifact_prefix={BUILD}/{name}-"], capture_output=True, text=True, errors="replace",
                          env={**os.environ, "SYSTOLE_FUZZ": name})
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
