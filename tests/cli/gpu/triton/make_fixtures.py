"""Writes the PTX and the launch files in this folder. It needs Triton 3.6 and ptxas, but no GPU."""

import json
import math
import os
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import sources
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource, CompiledKernel

TRITON_TYPES = {"f32": "fp32", "f16": "fp16", "f8e4m3": "fp8e4nv"}


@dataclass
class Buffer:
    dtype: str
    shape: list[int]
    box: list[int] | None = None  # It is then passed as a tensor map.

    def triton_type(self) -> str:
        element = TRITON_TYPES.get(self.dtype, self.dtype)
        return f"tensordesc<{element}{self.box}>" if self.box else f"*{element}"


@dataclass
class Fixture:
    kernel: triton.JITFunction
    architecture: int
    grid: list[int]
    arguments: list[Buffer | int]
    options: dict[str, int]
    constants: dict[str, int] = field(default_factory=dict)

    def named_arguments(self) -> dict[str, Buffer | int]:
        return dict(zip(self.kernel.arg_names, self.arguments))


M, N, K = 144, 48, 208


def product(dtype: str, sums: str) -> list[Buffer | int]:
    return [Buffer(dtype, [M, K]), Buffer(dtype, [N, K]), Buffer(sums, [M, N]), M, N, K]


FIXTURES = {
    "tf32_split_k": Fixture(sources.matmul, 80, [5, 3, 3], product("f32", "f32"), {"num_warps": 2},
                            {"ROWS": 32, "COLS": 16, "DEPTH": 16, "SPLITS": 3}),
    "fp8": Fixture(sources.matmul, 89, [5, 2], product("f8e4m3", "f32"), {"num_stages": 4},
                   {"ROWS": 32, "COLS": 32, "DEPTH": 64, "SPLITS": 1}),
    "int8_cluster": Fixture(sources.matmul, 90, [2, 1], product("i8", "i32"), {"num_ctas": 2, "num_stages": 2},
                            {"ROWS": 128, "COLS": 64, "DEPTH": 32, "SPLITS": 1}),
    "persistent": Fixture(sources.persistent_matmul, 90, [2], [
        Buffer("bf16", [M, K], [64, 32]), Buffer("bf16", [N, K], [32, 32]), Buffer("f32", [M, N], [64, 32])], {}),
    "specialised": Fixture(sources.specialised_matmul, 90, [2, 2], product("f16", "f16"), {}),
    "attention_backward": Fixture(sources.attention_backward, 80, [5], [
        *[Buffer("f16", [80, 16])] * 4, *[Buffer("f32", [80])] * 2, *[Buffer("f32", [80, 16])] * 3, 80],
        {"num_warps": 1, "num_stages": 2}),
    "norm_and_dropout": Fixture(sources.norm_and_dropout, 89, [7], [*[Buffer("f32", [7, 101])] * 2, 101, 1234], {}),
    "ranks": Fixture(sources.ranks, 90, [1], [*[Buffer("i32", [64])] * 5, Buffer("i32", [1])], {"num_warps": 2}),
    "locked_sum": Fixture(sources.locked_sum, 80, [20], [Buffer("i32", shape) for shape in ([20, 64], [64], [1])],
                          {"num_warps": 2, "debug": True, "sanitize_overflow": False}),
}


def compile_fixture(fixture: Fixture) -> CompiledKernel:
    signature = {name: value.triton_type() if isinstance(value, Buffer) else "i32"
                 for name, value in fixture.named_arguments().items()}
    # What Triton's launcher would find out about the arguments.
    aligned = {(i,): [["tt.divisibility", 16]] for i, value in enumerate(fixture.arguments)
               if (value.box is None if isinstance(value, Buffer) else value % 16 == 0)}
    signature |= dict.fromkeys(fixture.constants, "constexpr")
    source = ASTSource(fixture.kernel, signature, fixture.constants, aligned)
    return triton.compile(source, GPUTarget("cuda", fixture.architecture, 32), fixture.options)


def launch_file(name: str, fixture: Fixture, facts: Any) -> str:
    """`facts` is the compiled kernel's metadata."""
    grid = [fixture.grid[0] * facts.num_ctas, *fixture.grid[1:]]
    buffers: dict[str, Buffer] = {}
    arguments: list[object] = []
    maps = iter(facts.tensordesc_meta or [])
    for parameter, value in fixture.named_arguments().items():
        if isinstance(value, int):
            arguments.append({"i32": value})
            continue
        buffers[parameter] = value
        if value.box is None:
            arguments.append(parameter)
        else:
            layout = next(maps)
            swizzle = [0, 32, 64, 128][layout["swizzle"]]
            arguments += [{"tensor_map": parameter, "box": layout["block_size"], "swizzle": swizzle},
                          *({"i32": size} for size in value.shape), {"i64": value.shape[1]}, {"i64": 1}]
    if facts.global_scratch_size:
        buffers["scratch"] = Buffer("u8", [facts.global_scratch_size * math.prod(grid)])
    arguments += ["scratch" if facts.global_scratch_size else {"u64": 0}, {"u64": 0}]
    lines = [f"kernel: {name}.ptx", f"grid: {grid}", f"block: [{32 * facts.num_warps}]",
             f"shared_bytes: {facts.shared}", "buffers:",
             *(f"  {key}: {{dtype: {value.dtype}, shape: {value.shape}}}" for key, value in buffers.items()),
             "args: " + json.dumps(arguments).replace('"', "")]
    return "\n".join(lines) + "\n"


def main() -> None:
    os.environ["TRITON_DISABLE_LINE_INFO"] = "1"
    if ptxas := shutil.which("ptxas"):
        os.environ.setdefault("TRITON_PTXAS_PATH", ptxas)
    for name, fixture in FIXTURES.items():
        compiled = compile_fixture(fixture)
        Path(__file__).with_name(f"{name}.ptx").write_text(compiled.asm["ptx"])
        Path(__file__).with_name(f"{name}.yaml").write_text(launch_file(name, fixture, compiled.metadata))


if __name__ == "__main__":
    main()
