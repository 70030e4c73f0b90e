"""What cannot be run is refused, with its name and line."""

import random
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from harness import SYSTOLE, refusal

HLO = Path(__file__).parent / "hlo"
T = "tensor<4x4xf32>"


def refused(*lines, options="", after=""):
    Path("m.mlir").write_text("\n".join([f"func.func @main(%x: {T}) -> {T} {{", *lines, f"return %x : {T}", "}", after]))
    return refusal(f"run m.mlir {options}")


def test_one_message_names_all_that_is_not_supported():
    message = refused(
        f"%a = stablehlo.cholesky %x, lower = true : {T}",
        f'%b = "stablehlo.fft"(%a) {{fft_length = array<i64: 4>}} : ({T}) -> tensor<4x3xcomplex<f32>>',
        f"%c = stablehlo.custom_call @lapack_sgetrf(%x) : ({T}) -> {T}",
        f"%d = stablehlo.convert %x : ({T}) -> tensor<?x4xf32>",
        f"%e = stablehlo.cholesky %a : {T}",
    )
    assert [line.strip() for line in message.splitlines()] == [
        "systole: m.mlir:2: stablehlo.cholesky is not supported (also on line 6)",
        "m.mlir:3: stablehlo.fft is not supported",
        'm.mlir:3: the type "tensor<4x3xcomplex<f32>>" is not supported',
        'm.mlir:4: stablehlo.custom_call to "lapack_sgetrf" is not supported',
        'm.mlir:5: "tensor<?x4xf32>" has a dynamic shape; lower the function for fixed sizes',
    ]


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        (f"%a = stablehlo.add %x, %y : {T}", '"%y" is not defined'),
        (f"%a = stablehlo.add %x : {T}", "stablehlo.add: it cannot have 1 operands"),
        ("%a = stablehlo.add %x, %x : tensor<4x5xf32>", "is f32 [4, 4], but is declared as tensor<4x5xf32>"),
        (f"%a = stablehlo.reshape %x : ({T}) -> tensor<15xf32>", "[4, 4] cannot become [15]"),
        (f"%a = stablehlo.slice %x [0:5, 0:4] : ({T}) -> tensor<5x4xf32>", "axis 0 reaches outside"),
        (f"%a = stablehlo.transpose %x, dims = [0, 2] : ({T}) -> {T}", "its axes must differ, and be less than 2"),
        (f"%a = stablehlo.transpose %x : ({T}) -> {T}", "its attribute permutation is missing"),
        ("%a = stablehlo.constant dense<[1, 2]> : tensor<3xi32>", "has 3 elements, but 2 are written"),
        ("%a = stablehlo.constant dense<300> : tensor<i8>", "does not fit in 8 bits"),
        ("%a = stablehlo.constant dense_resource<__elided__> : tensor<3xi32>", "it must be written as dense<...>"),
        (f"%a = call @lost(%x) : ({T}) -> {T}", 'does not define the function "lost"'),
        (f"%a = call @main(%x) : ({T}) -> {T}", "a function may not call itself"),
        (f"%a = stablehlo.abs %x {{k = {'[' * 100}{']' * 100}}} : {T}", "nested at most 64 deep"),
        (f'%a = "stablehlo.all_gather"(%x) {{replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>}} : ({T}) -> {T}', "names more devices"),
    ],
)
def test_a_mistake_is_placed_on_its_line(line, problem):
    message = refused(line)
    assert message.startswith("systole: m.mlir:2: ") and problem in message


def test_calls_that_double_at_every_level_meet_the_limit():
    def function(i):
        call = f"call @f{i + 1}({', '.join(['%x'] * 800)}) : () -> ()"
        arguments = ", ".join([f"%x: {T}", *(f"%a{j}: {T}" for j in range(799))])
        return f"func.func @f{i}({arguments}) {{\n{f'{call} {call}' if i < 20 else ''}\nreturn\n}}"

    first = f"call @f0({', '.join(['%x'] * 800)}) : () -> ()"
    assert "at most 2000000 operations" in refused(first, after="\n".join(map(function, range(21))))


def test_options_and_files_must_fit_the_module():
    np.save("x.npy", np.zeros((4, 5), np.float32))
    assert "x.npy: the shape is [4, 5], but arg0 is [4, 4]" in refused(options="--in arg0=x.npy")
    assert '"arg1" is not a buffer' in refused(options="--in arg1=x.npy")
    assert "use --expect" in refused(options="--check")
    assert "--batch is not an option of a StableHLO module" in refused(options="--batch 2")
    assert "cannot be compiled for a memory alone" in refused(options="-p dram-hbm2")
    assert "lowered for 4 devices, but the slice has 1; give --slice 4" in refusal(f"run {HLO}/fixtures/collectives.mlir")


@pytest.mark.parametrize(
    ("contents", "problem"),
    [
        (b"ML\xefR\x0d\x00StableHLO", "this is MLIR bytecode"),
        (b"HloModule jit_f\nENTRY main {}", "expected StableHLO text"),
        (b"module {\n func.func @main() {\n", "the file ends"),
        (b"module {}", 'does not define the function "main"'),
    ],
)
def test_other_files_are_told_apart(contents, problem):
    Path("m.mlir").write_bytes(contents)
    assert problem in refusal("run m.mlir")


def mutated(text, seed):
    """With one number changed, or one word dropped or replaced by another of the text's."""
    chance = random.Random(seed)
    numbers = seed % 2 == 0
    words = list(re.finditer(r"(?<![\w%.])\d+" if numbers else r"[%\w.]+|\S", text))
    word = chance.choice(words)
    other = chance.choice(["0", "1", "2", "5", "-1", "2147483647"] if numbers else ["", chance.choice(words)[0]])
    return text[: word.start()] + other + text[word.end() :]


@pytest.mark.parametrize("name", ["gathers", "scatters", "windows", "convolutions", "control", "sorting"])
def test_a_damaged_module_never_crashes_the_importer(name):
    text = (HLO / f"fixtures/{name}.mlir").read_text()
    for seed in range(10):
        Path("m.mlir").write_text(mutated(text, seed))
        done = subprocess.run([SYSTOLE, "run", "m.mlir", "-p", "dram-hbm2"], capture_output=True, text=True, timeout=60)
        assert done.returncode == 2 and re.match(r"systole: (m.mlir:|a model cannot)", done.stderr), (seed, done.stderr)
