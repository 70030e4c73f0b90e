"""Each reader refuses what is past its limits, by name and in 2 GiB of memory."""

import resource
import struct
from pathlib import Path

import pytest
from harness import SANITIZED
from sweeps import started

MIB = 2**20
PTX_HEAD = ".version 8.0\n.target sm_80\n.address_size 64\n"
NPY = "run copy --in x=f.npy"
ELF = "run elf.yaml"
PTX = "run ptx.yaml -p a100 --set sm.count=1"
TRACE = "run f.trace -p dram-ddr3"


def npy(shape, descr="'<f4'"):
    header = f"{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}}}\n".encode()
    return b"\x93NUMPY\2\0" + struct.pack("<I", len(header)) + header


def elf_whose_symbols_share_one_long_name():
    """A file of 2 MiB whose names, each a tail of the last, add up to 37 GiB."""
    names = b"a" * MIB + b"\0" * 8
    symbols = b"".join(struct.pack("<IBBHQQ", i, 0x10, 0, 1, 0, 0) for i in range(40_000))
    start = 64 + 56 + 3 * 64
    return b"".join([
        b"\x7fELF\2\1\1" + bytes(9), struct.pack("<HHIQQQIHHHHHH", 2, 243, 1, 0x10000, 64, 120, 0, 64, 56, 1, 64, 3, 1),
        struct.pack("<IIQQQQQQ", 1, 5, 0, 0x10000, 0x10000, 4, 4, 4), bytes(64),
        struct.pack("<IIQQQQIIQQ", 0, 3, 0, 0, start, len(names), 0, 0, 1, 0),
        struct.pack("<IIQQQQIIQQ", 0, 2, 0, 0, start + len(names), len(symbols), 1, 0, 8, 24), names, symbols])


def aliases_of_aliases():
    return "a0: &a0 [1, 1]\n" + "".join(f"a{i}: &a{i} [*a{i - 1}, *a{i - 1}]\n" for i in range(1, 40))


# A number stands for a file of that many zeros, which takes no room on disk.
CASES = {
    "npy header": (NPY, "f.npy", lambda: b"\x93NUMPY\2\0\xff\xff\xff\xff", "claims 4294967295 bytes"),
    "npy dimensions": (NPY, "f.npy", lambda: npy((1,) * 65), "64"),
    "npy nesting": (NPY, "f.npy", lambda: npy("(" * 500_000), "header"),
    "npy shape": (NPY, "f.npy", lambda: npy((2**20, 2**20)), "truncated"),
    "npy overflow": (NPY, "f.npy", lambda: npy((2**40, 2**40)), "too large"),
    "elf size": (ELF, "f.elf", lambda: 512 * MIB + 1, "larger than 512 MiB"),
    "elf symbols": (ELF, "f.elf", elf_whose_symbols_share_one_long_name, "too many symbols"),
    "ptx size": (PTX, "f.ptx", lambda: 256 * MIB + 1, "too large"),
    "ptx braces": (PTX, "f.ptx", lambda: PTX_HEAD + ".entry k() " + "{" * 100_000, "200"),
    "ptx expression": (PTX, "f.ptx", lambda: PTX_HEAD + ".global .u32 x = " + "-(" * 100_000, "200"),
    "ptx array": (PTX, "f.ptx", lambda: PTX_HEAD + ".global .u64 x[2][30000000000] = {{1}, {1}};", "MiB"),
    "stablehlo size": ("run f.mlir", "f.mlir", lambda: 512 * MIB + 1, "too large"),
    "stablehlo nesting": ("run f.mlir", "f.mlir", lambda: "module attributes {a = " + "[" * 100_000, "64 deep"),
    "yaml size": ("show f.yaml", "f.yaml", lambda: MIB + 1, "too large"),
    "yaml nesting": ("show f.yaml", "f.yaml", lambda: "base: array\na: " + "[" * 17 + "]" * 17, "16 levels"),
    "yaml open brackets": ("run f.yaml", "f.yaml", lambda: "a: " + "[" * 100_000, "16 levels"),
    "yaml aliases": ("show f.yaml", "f.yaml", aliases_of_aliases, "too many values"),
    "json size": ("run f.json", "f.json", lambda: 4 * MIB + 1, "too large"),
    "json nesting": ("run f.json", "f.json", lambda: '{"a": ' + "[" * 100_000, "nested too deeply"),
    "ini size": ("show f.cfg", "f.cfg", lambda: MIB + 1, "too large"),
    "layers size": ("run f.csv", "f.csv", lambda: 8 * MIB + 1, "too large"),
    "csv size": ("validate f.csv", "f.csv", lambda: 64 * MIB + 1, "too large"),
    "csv cells": ("validate f.csv", "f.csv", lambda: "," * 4_000_001, "too many cells"),
    "trace line": (TRACE, "f.trace", lambda: "0x" + "0" * MIB, "4096"),
    "trace of zeros": (TRACE, "f.trace", lambda: 4096 * MIB, "f.trace:1"),
    "quantity digits": ("show f.yaml", "f.yaml", lambda: "base: array\nclock: " + "1" * 100_000 + "Hz", "too many digits"),
    "quantity exponent": ("show f.yaml", "f.yaml", lambda: "base: array\nclock: 1e99999999999999999999Hz", "too large"),
}


@pytest.mark.parametrize("case", CASES)
def test_past_a_limit(case):
    command, name, make, words = CASES[case]
    Path("elf.yaml").write_text("kernel: f.elf\n")
    Path("ptx.yaml").write_text("kernel: f.ptx\ngrid: [1]\nblock: [1]\n")
    content = make()
    with open(name, "wb") as file:
        if isinstance(content, int):
            file.truncate(content)
        else:
            file.write(content if isinstance(content, bytes) else content.encode())
    cap = None if SANITIZED else lambda: resource.setrlimit(resource.RLIMIT_AS, (2048 * MIB,) * 2)
    with started(command, preexec_fn=cap) as process:
        message = process.communicate(timeout=100)[1]
    Path(name).unlink()
    assert process.returncode == 2 and name in message and words in message and len(message) < 1000, message[:1000]
