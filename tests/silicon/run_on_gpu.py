#!/usr/bin/env python3
"""Runs Systole's launch files on a real GPU, and prints a line of JSON for each.

A file runs once for its values, which are compared with any expect_BUFFER.npy beside it, then many times over in a CUDA
graph for its time. Each has a process of its own, so one that faults or hangs spares the rest. It needs NumPy, PyYAML and
cuda-bindings, and no other file of Systole's. It trusts the files: let `systole run` judge them first.
"""

import argparse
import ctypes
import json
import re
import statistics
import subprocess
import sys
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from cuda.bindings import driver as cu

# How NumPy holds each type's bits, and the TMA's name for it.
TYPES = {
    "f32": ("f4", "FLOAT32"), "bf16": ("u2", "BFLOAT16"), "f16": ("f2", "FLOAT16"), "f64": ("f8", "FLOAT64"),
    "f8e4m3": ("u1", "UINT8"), "f8e5m2": ("u1", "UINT8"), "i8": ("i1", "UINT8"), "u8": ("u1", "UINT8"),
    "i16": ("i2", "UINT16"), "u16": ("u2", "UINT16"), "i32": ("i4", "INT32"), "u32": ("u4", "UINT32"),
    "i64": ("i8", "INT64"), "u64": ("u8", "UINT64"), "bool": ("?", "UINT8"),
}  # fmt: skip
FILE_TYPES = {"V2": "bf16", "f8": "f32", "i2": "i32", "u2": "u32", "b1": "bool"}

# Reading leaves L2 full of clean lines; writing would leave dirty ones for the timed kernel to pay for.
FLUSH = """.version 7.0
.target sm_80
.address_size 64
.visible .entry flush(.param .u64 base) {
  .reg .pred %p;
  .reg .b32 %r<3>;
  .reg .b64 %d<2>;
  mov.u32 %r0, %ctaid.x;
  mov.u32 %r1, %tid.x;
  mad.lo.u32 %r0, %r0, 1024, %r1;
  ld.param.u64 %d0, [base];
  mad.wide.u32 %d1, %r0, 32, %d0;
  ld.global.cg.u32 %r2, [%d1];
  setp.eq.u32 %p, %r2, 0x5eed5eed;
  @%p st.global.u32 [%d1], 0;
  ret;
}"""


class TextLoader(yaml.SafeLoader):
    """Leaves every scalar as text, as Systole does, so that a buffer may be called `on`."""

    yaml_implicit_resolvers = {"<": yaml.SafeLoader.yaml_implicit_resolvers["<"]}


def call(function: Callable[..., tuple[Any, ...]], *arguments: Any) -> Any:
    status, *results = function(*arguments)
    if status != cu.CUresult.CUDA_SUCCESS:
        raise RuntimeError(f"{function.__name__}: {status.name}")
    return results[0] if results else None


def count(text: str | int) -> int:
    return int(str(text), 16) if "x" in str(text).lower() else int(Decimal(text))


def counts(value: Any) -> list[int]:
    return [count(item) for item in (value if isinstance(value, list) else [value])]


def is_float(kind: str) -> bool:
    return kind[0] == "f" or kind == "bf16"


def fp8_values(kind: str) -> np.ndarray:
    codes = np.arange(256)
    if kind == "f8e5m2":
        return (codes << 8).astype("u2").view("f2").astype("f4")
    values = ((codes & 0x80) << 8 | (codes & 0x7F) << 7).astype("u2").view("f2").astype("f4") * 256
    return np.where(codes & 0x7F == 0x7F, np.float32("nan"), values)


def encode(values: np.ndarray, kind: str) -> np.ndarray:
    """The bits of the nearest elements, ties to even."""
    if values.dtype.kind == "V":
        values = decode(values.view("u2"), "bf16")
    if kind == "bf16":
        bits = np.ascontiguousarray(values, "f4").view("u4")
        return np.where(np.isnan(values), 0x7FC0, (bits + 0x7FFF + (bits >> 16 & 1)) >> 16).astype("u2")
    if kind.startswith("f8"):
        finite = fp8_values(kind)[: 0x7F if kind == "f8e4m3" else 0x7C]
        halfway = (finite[:-1] + finite[1:]) / 2
        low, high = (np.searchsorted(halfway, np.abs(values), side) for side in ("left", "right"))
        codes = np.select([np.isnan(values), np.isinf(values), low % 2 == 0], [0x7F, len(finite), low], high)
        return (codes | np.signbit(values) * 0x80).astype("u1")
    return np.array(values, TYPES[kind][0], order="C")


def decode(bits: np.ndarray, kind: str) -> np.ndarray:
    if kind == "bf16":
        return (bits.astype("u4") << 16).view("f4")
    return fp8_values(kind)[bits] if kind.startswith("f8") else bits


def number(kind: str, text: str) -> bytes:
    text = text.lower()
    if kind == "bool":
        return bytes([text in ("true", "yes", "on", "1")])
    if is_float(kind):
        return encode(np.array([float(text.replace(".inf", "inf").replace(".nan", "nan"))]), kind).tobytes()
    return np.array(count(text), TYPES[kind][0]).tobytes()


def padded(data: bytes, alignment: int) -> bytes:
    return data + bytes(-len(data) % alignment)


class Buffer:
    def __init__(self, entry: dict[str, Any], folder: Path, random: bool) -> None:
        self.kind: str = entry.get("dtype", "").lower()
        self.starts_as_zeros = "file" not in entry and not (random and (is_float(self.kind) or self.kind == "i8"))
        if "file" in entry:
            values = np.load(folder / entry["file"])
            code = values.dtype.str[1:]
            self.kind = self.kind or FILE_TYPES.get(code, f"{code[0]}{8 * values.itemsize}")
            self.first = encode(values, self.kind).reshape(values.shape)
        elif self.starts_as_zeros:
            self.first = np.zeros(counts(entry["shape"]), TYPES[self.kind][0])
        else:
            # The power that a chip draws, and so its clock, depends on the data.
            block = np.random.default_rng(0).uniform(-1, 1, 1_000_003) * (127 if self.kind == "i8" else 1)
            self.first = np.resize(encode(block, self.kind), counts(entry["shape"]))
        self.size: int = self.first.nbytes
        self.device = int(call(cu.cuMemAlloc, max(self.size, 1)))
        self.host = 0
        self.ends_on_host = False
        call(cu.cuMemcpyHtoD, self.device, self.first.ctypes.data, self.size)

    def will_be_copied(self, to_device: bool) -> None:
        if not self.host:
            self.host = int(call(cu.cuMemHostAlloc, self.size, 0))
            ctypes.memmove(self.host, self.first.ctypes.data, self.size)
            if to_device:
                call(cu.cuMemsetD8, self.device, 0, self.size)
        self.ends_on_host |= not to_device

    def read(self) -> np.ndarray:
        bits = np.empty_like(self.first)
        if self.ends_on_host:
            ctypes.memmove(bits.ctypes.data, self.host, self.size)
        else:
            call(cu.cuMemcpyDtoH, bits.ctypes.data, self.device, self.size)
        return bits

    def tensor_map(self, argument: dict[str, Any]) -> bytes:
        shape = counts(argument.get("shape", list(self.first.shape)))[::-1]
        element, driver_type = TYPES[argument.get("dtype", self.kind).lower()][:2]
        dense = [int(size) * np.dtype(element).itemsize for size in np.cumprod(shape[:-1])]
        strides = counts(argument.get("strides", []))[::-1] or dense
        # The bindings' own CUtensorMap lacks the alignment that the driver asks for.
        room = ctypes.create_string_buffer(256)
        aligned = ctypes.addressof(room) + -ctypes.addressof(room) % 128
        status = ctypes.CDLL("libcuda.so.1").cuTensorMapEncodeTiled(
            ctypes.c_void_p(aligned),
            getattr(cu.CUtensorMapDataType, f"CU_TENSOR_MAP_DATA_TYPE_{driver_type}").value,
            len(shape),
            ctypes.c_void_p(self.device + count(argument.get("offset", 0))),
            (ctypes.c_uint64 * 5)(*shape),
            (ctypes.c_uint64 * 5)(*strides),
            (ctypes.c_uint32 * 5)(*counts(argument["box"])[::-1]),
            (ctypes.c_uint32 * 5)(1, 1, 1, 1, 1),
            cu.CUtensorMapInterleave.CU_TENSOR_MAP_INTERLEAVE_NONE.value,
            [0, 32, 64, 128].index(count(argument.get("swizzle", 0))),
            cu.CUtensorMapL2promotion.CU_TENSOR_MAP_L2_PROMOTION_L2_128B.value,
            cu.CUtensorMapFloatOOBfill.CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE.value,
        )
        if status != 0:
            raise RuntimeError(f"cuTensorMapEncodeTiled: {cu.CUresult(status).name}")
        return ctypes.string_at(aligned, 128)


def pack(argument: Any, buffers: dict[str, Buffer], map_alignment: int) -> tuple[bytes, int]:
    """An argument's bytes, and their alignment."""
    if isinstance(argument, list):
        whole, strictest = b"", 1
        for member in argument:
            part, alignment = pack(member, buffers, map_alignment)
            whole, strictest = padded(whole, alignment) + part, max(strictest, alignment)
        return padded(whole, strictest), strictest
    if isinstance(argument, str):
        argument = {"buffer": argument}
    if "tensor_map" in argument:
        return buffers[argument["tensor_map"]].tensor_map(argument), map_alignment
    if "buffer" in argument:
        return (buffers[argument["buffer"]].device + count(argument.get("offset", 0))).to_bytes(8, "little"), 8
    ((kind, text),) = argument.items()
    data = number(kind.lower(), text)
    return data, len(data)


class Module:
    def __init__(self, text: str) -> None:
        self.handle = call(cu.cuModuleLoadData, text.encode() + b"\0")
        self.entries = dict(re.findall(r"\.entry\s+([\w$]+)\s*(?:\(([^)]*)\))?", re.sub(r"//.*", "", text)))

    def entry(self, wanted: str) -> str:
        found = [name for name in self.entries if not wanted or name.startswith("_Z") and f"{len(wanted)}{wanted}" in name]
        if wanted not in self.entries and len(found) != 1:
            raise ValueError(f"entry must be one of {list(self.entries)}")
        return wanted if wanted in self.entries else found[0]


class Kernel:
    def __init__(self, step: dict[str, Any], module: Module, buffers: dict[str, Buffer]) -> None:
        self.name = module.entry(step.get("entry", ""))
        self.function = call(cu.cuModuleGetFunction, module.handle, self.name.encode())
        declared = [text for text in module.entries[self.name].split(",") if text.strip()]
        self.arguments = []
        for argument, declaration in zip(step.get("args") or [], declared, strict=True):
            data, _ = pack(argument, buffers, 128 if re.search(r"\.align\s+128", declaration) else 64)
            self.arguments.append(np.frombuffer(padded(data, 128), "u1"))
        self.pointers = np.array([data.ctypes.data for data in self.arguments] or [0], "u8")

        config = self.config = cu.CUlaunchConfig()
        config.gridDimX, config.gridDimY, config.gridDimZ = (counts(step["grid"]) + [1, 1])[:3]
        config.blockDimX, config.blockDimY, config.blockDimZ = (counts(step["block"]) + [1, 1])[:3]
        config.sharedMemBytes = count(step.get("shared_bytes", 0))
        if config.sharedMemBytes > self.attribute("MAX_DYNAMIC_SHARED_SIZE_BYTES"):
            self.allow("MAX_DYNAMIC_SHARED_SIZE_BYTES", config.sharedMemBytes)
        attributes = []
        if "cluster" in step:
            self.allow("NON_PORTABLE_CLUSTER_SIZE_ALLOWED", 1)
            attributes.append(cu.CUlaunchAttribute())
            attributes[-1].id = cu.CUlaunchAttributeID.CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION
            sizes = attributes[-1].value.clusterDim
            sizes.x, sizes.y, sizes.z = (counts(step["cluster"]) + [1, 1])[:3]
        if step.get("launch", "").lower() == "programmatic":
            attributes.append(cu.CUlaunchAttribute())
            attributes[-1].id = cu.CUlaunchAttributeID.CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION
            attributes[-1].value.programmaticStreamSerializationAllowed = 1
        config.attrs, config.numAttrs = attributes, len(attributes)

    def attribute(self, name: str) -> int:
        return call(cu.cuFuncGetAttribute, getattr(cu.CUfunction_attribute, f"CU_FUNC_ATTRIBUTE_{name}"), self.function)

    def allow(self, name: str, value: int) -> None:
        call(cu.cuFuncSetAttribute, self.function, getattr(cu.CUfunction_attribute, f"CU_FUNC_ATTRIBUTE_{name}"), value)

    def launch(self, stream: Any) -> None:
        self.config.hStream = stream
        call(cu.cuLaunchKernelEx, self.config, self.function, self.pointers.ctypes.data, 0)

    def facts(self) -> dict[str, Any]:
        threads = self.config.blockDimX * self.config.blockDimY * self.config.blockDimZ
        blocks = call(cu.cuOccupancyMaxActiveBlocksPerMultiprocessor, self.function, threads, self.config.sharedMemBytes)
        return {"entry": self.name, "registers": self.attribute("NUM_REGS"),
                "local_bytes": self.attribute("LOCAL_SIZE_BYTES"), "blocks_per_sm": blocks}  # fmt: skip


def mark(stream: Any, timed: bool = False) -> Any:
    event = call(cu.cuEventCreate, 0 if timed else cu.CUevent_flags.CU_EVENT_DISABLE_TIMING.value)
    call(cu.cuEventRecord, event, stream)
    return event


class Launch:
    def __init__(self, path: Path, random: bool) -> None:
        top = yaml.load(path.read_bytes(), TextLoader)
        self.buffers = {name: Buffer(entry, path.parent, random) for name, entry in (top.get("buffers") or {}).items()}
        self.steps = [{**top, **step} for step in top.get("steps", [{}])]
        self.kernels: dict[int, Kernel] = {}
        modules: dict[str, Module] = {}
        for index, step in enumerate(self.steps):
            step["stream"] = count(step.get("stream", 0))
            step["after"] = [step["after"]] if isinstance(step.get("after"), str) else step.get("after", [])
            if "copy" in step:
                step["to"] = step["to"].lower()
                step.setdefault("name", f"{step['copy']}-to-{step['to']}")
                self.buffers[step["copy"]].will_be_copied(step["to"] == "device")
                continue
            if step["kernel"].lower().endswith(".cu"):
                raise ValueError("the kernel is a source; `systole run --save-launch` writes its PTX")
            if step["kernel"] not in modules:
                modules[step["kernel"]] = Module((path.parent / step["kernel"]).read_text(encoding="utf-8-sig"))
            step.setdefault("name", step.get("entry", Path(step["kernel"]).stem))
            self.kernels[index] = Kernel(step, modules[step["kernel"]], self.buffers)
        self.streams = {number: call(cu.cuStreamCreate, 1) for number in {0, *(step["stream"] for step in self.steps)}}
        self.main = self.streams[0]
        call(cu.cuCtxSynchronize)

    def queue(self) -> None:
        """The other streams leave stream 0 before the first step, and join it after the last."""
        others = [stream for number, stream in self.streams.items() if number != 0]
        for stream in others:
            call(cu.cuStreamWaitEvent, stream, mark(self.main), 0)
        ends: list[tuple[str, Any]] = []
        for index, step in enumerate(self.steps):
            stream = self.streams[step["stream"]]
            for event in [event for name, event in ends if name in step["after"]]:
                call(cu.cuStreamWaitEvent, stream, event, 0)
            buffer = self.buffers.get(step.get("copy", ""))
            if buffer is None:
                self.kernels[index].launch(stream)
            elif step["to"] == "device":
                call(cu.cuMemcpyHtoDAsync, buffer.device, buffer.host, buffer.size, stream)
            else:
                call(cu.cuMemcpyDtoHAsync, buffer.host, buffer.device, buffer.size, stream)
            if any(step["name"] in later["after"] for later in self.steps):
                ends.append((step["name"], mark(stream)))
        for stream in others:
            call(cu.cuStreamWaitEvent, self.main, mark(stream), 0)

    def reset(self) -> None:
        for buffer in self.buffers.values():
            if buffer.starts_as_zeros and not is_float(buffer.kind):
                call(cu.cuMemsetD8Async, buffer.device, 0, buffer.size, self.main)


def graph_microseconds(actions: list[Callable[[], None]], stream: Any, repeats: int) -> float:
    """Of one round of the actions: the slope between graphs of two lengths, which leaves out a graph's own start."""

    def median(rounds: int) -> float:
        call(cu.cuStreamBeginCapture, stream, cu.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED)
        for action in actions * rounds:
            action()
        graph = call(cu.cuGraphInstantiate, call(cu.cuStreamEndCapture, stream), 0)
        marks = []
        for _ in range(8):
            call(cu.cuGraphLaunch, graph, stream)
            marks.append(mark(stream, timed=True))
        call(cu.cuStreamSynchronize, stream)
        return 1000 * statistics.median(call(cu.cuEventElapsedTime, *pair) for pair in zip(marks, marks[1:]))

    return (median(2 * repeats) - median(repeats)) / repeats if actions else 0


def run(path: Path, options: argparse.Namespace, result: dict[str, Any]) -> None:
    call(cu.cuInit, 0)
    device = call(cu.cuDeviceGet, 0)
    call(cu.cuCtxSetCurrent, call(cu.cuDevicePrimaryCtxRetain, device))
    result["gpu"] = call(cu.cuDeviceGetName, 64, device).split(b"\0")[0].decode()
    launch = Launch(path, options.random)
    result["kernels"] = [kernel.facts() for kernel in launch.kernels.values()]
    launch.queue()
    call(cu.cuCtxSynchronize)

    outputs = {}
    for name, buffer in launch.buffers.items():
        expected = path.parent / f"expect_{name}.npy"
        if expected.exists():
            want, got = np.load(expected).astype("f8"), decode(buffer.read(), buffer.kind)
            error = np.abs(got.reshape(want.shape) - want).max() / (np.abs(want).max() or 1)
            result.setdefault("relative_errors", {})[name] = float(error)
        if options.out and not np.array_equal((bits := buffer.read()).ravel().view("u1"), buffer.first.ravel().view("u1")):
            outputs[name] = decode(bits, buffer.kind)
    if options.out:
        options.out.mkdir(parents=True, exist_ok=True)
        np.savez(options.out / f"{path.resolve().parent.name}-{path.stem}.npz", **outputs)

    def microseconds(before: list[Callable[[], None]], repeats: int) -> float:
        times = [graph_microseconds(actions, launch.main, repeats) for actions in (before + [launch.queue], before)]
        return round(times[0] - times[1], 3)

    before = [launch.reset] if options.reset else []
    if options.repeats == 0:
        return
    repeats = options.repeats or min(max(int(1000 / max(microseconds(before, 2), 1)), 4), 200)
    result["time_us"] = microseconds(before, repeats)
    if options.flush_l2:
        blocks = 4 * call(cu.cuDeviceGetAttribute, cu.CUdevice_attribute.CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, device) >> 15
        step = {"grid": blocks, "block": 1024, "args": [{"u64": str(int(call(cu.cuMemAlloc, blocks << 15)))}]}
        flush = Kernel(step, Module(FLUSH), {})
        result["cold_time_us"] = microseconds(before + [lambda: flush.launch(launch.main)], repeats)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, metavar="LAUNCH.yaml")
    parser.add_argument("--out", type=Path, metavar="FOLDER", help="save the buffers that changed, in an .npz for each file")
    parser.add_argument("--random", action="store_true", help="fill float and i8 buffers that have no file at random")
    parser.add_argument("--flush-l2", action="store_true", help="also give cold_time_us, with L2 flushed before each round")
    parser.add_argument("--reset", action="store_true", help="zero integer buffers that have no file before each round")
    parser.add_argument("--repeats", type=int, metavar="N", help="rounds in a graph (default: 1 ms of them); 0: no timing")
    parser.add_argument("--timeout", type=float, default=30, metavar="SECONDS", help="for each file")
    parser.add_argument("--child", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        result: dict[str, Any] = {"file": str(options.child)}
        try:
            run(options.child, options, result)
        except (RuntimeError, OSError, ValueError, KeyError) as error:
            result["error"] = f"{type(error).__name__}: {error}"
        print(json.dumps(result))
        return "error" in result
    failed = False
    for path in options.files:
        try:
            command = [sys.executable, __file__, f"--child={path}", *sys.argv[1:]]
            failed |= subprocess.run(command, timeout=options.timeout).returncode != 0
        except subprocess.TimeoutExpired:
            print(json.dumps({"file": str(path), "error": f"no answer in {options.timeout} s"}), flush=True)
            failed = True
    return failed


if __name__ == "__main__":
    sys.exit(main())
