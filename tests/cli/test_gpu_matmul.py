"""`matmul` on the GPUs: every rung, tile and type against NumPy, and the ladder's order."""

import random
import re

import numpy as np
import pytest
from harness import refusal, report, systole, timing, to_bf16

GPUS = ["a100", "h100", "rtx-4000-ada"]
RUNGS = ["naive", "coalesced", "shared", "registers", "mma", "wgmma"]
FLOATS = ["f32", "bf16", "f16", "f8e4m3", "f8e5m2"]
# Few SMs, so that small products still take several waves.
SMALL = "--set sm.count=4"


def rungs_of(gpu):
    return RUNGS if gpu == "h100" else RUNGS[:-1]


def steps_of(result):
    return [step["name"] for step in result["steps"]]


def multiply_exactly(options, m, n, k, transposed, seed=0):
    """Whole numbers up to 3 are exact in every type, and their sums in f32, so only the last rounding remains."""
    numbers = np.random.default_rng(seed)
    a, b = numbers.integers(-3, 4, (m, k)), numbers.integers(-3, 4, (k, n))
    np.save("a.npy", a.astype(np.float32))
    np.save("b.npy", (b.T if transposed else b).astype(np.float32))
    result = report(f"matmul {options} --in a=a.npy --in b=b.npy --out c=c.npy" + " --transpose-b" * transposed)
    return result, np.load("c.npy"), a @ b


@pytest.mark.parametrize("gpu, rung", [(gpu, rung) for gpu in GPUS for rung in rungs_of(gpu)])
def test_every_rung_multiplies_random_shapes_and_types(gpu, rung):
    dice = random.Random(gpu + rung)
    types = [*FLOATS, "i8"]
    for dtype in types if rung in ("mma", "wgmma") else dice.sample(types, 2):
        m, n, k = (dice.choice([dice.randint(1, 90), 16 * dice.randint(1, 9)]) for _ in range(3))
        out = dice.choice(["", dice.choice([*FLOATS, *["i8"] * (dtype == "i8")])])
        options = f"--dtype {dtype} {out and '--out-dtype ' + out} {dice.choice(['', '--transpose-b'])}"
        result = report(f"matmul -p {gpu} {SMALL} --kernel {rung} --m {m} --n {n} --k {k} {options} --check")
        assert (result["check"], result["flops"]) == ("pass", 2 * m * n * k)


@pytest.mark.parametrize("gpu, rung", [("a100", "mma"), ("h100", "wgmma")])
def test_every_tile_matches_numpy_across_its_edges(gpu, rung):
    tiles = re.findall(r"(\d+)x(\d+)", refusal(f"run matmul -p {gpu} --m 8 --n 8 --k 8 --tiles 1x1x1").split("try")[1])
    assert len(tiles) >= 5
    for index, (rows, columns) in enumerate(tiles):
        # Tiles lie two by two or two by three, so that pairs of blocks share either operand.
        m, n = (1 + index % 2) * int(rows) + 3, (2 - index % 2) * int(columns) + 8
        options = f"-p {gpu} --set sm.count=2 --kernel {rung} --dtype bf16 --tiles {rows}x{columns}x9999"
        result, c, exact = multiply_exactly(options, m, n, 328, transposed=index % 4 < 2, seed=index)
        assert steps_of(result) == ["matmul"]
        np.testing.assert_array_equal(c, to_bf16(exact), options)


@pytest.mark.parametrize("gpu", GPUS)
@pytest.mark.parametrize("dtype", ["f16", "f32"])
def test_a_skinny_product_splits_k_and_is_faster_for_it(gpu, dtype):
    options = f"-p {gpu} --dtype {dtype} --out-dtype f32"
    split, c, exact = multiply_exactly(options, 5, 64, 8200, transposed=True)
    assert steps_of(split) == ["matmul", "finish"]
    np.testing.assert_array_equal(c, exact)
    tiles = "32x128" if dtype == "f32" else "16x64"
    whole = report(f"matmul {options} --m 5 --n 64 --k 8200 --transpose-b --tiles {tiles}x8200 --timing-only")
    assert steps_of(whole) == ["matmul"]
    assert split["cycles"] < whole["cycles"]


@pytest.mark.parametrize("gpu", GPUS)
def test_unaligned_operands_are_copied_first_and_the_report_says_so(gpu):
    result, c, exact = multiply_exactly(f"-p {gpu} {SMALL} --dtype f16", 37, 45, 77, transposed=False)
    assert steps_of(result) == ["pad-a", "pad-b", "matmul", "finish"]
    np.testing.assert_array_equal(c, exact)
    assert "no multiple of 16 bytes" in systole(f"run matmul -p {gpu} --m 8 --n 8 --k 9").stdout


@pytest.mark.parametrize("fp8, largest", [("f8e4m3", 448), ("f8e5m2", 57344)])
def test_8_bit_floats_are_widened_and_rounded_as_on_the_tpu(fp8, largest):
    """Ties, subnormals, overflow and NaN, through a product with 1."""
    sizes = np.outer(2.0 ** np.arange(-19, 18), 1 + np.arange(32) / 32).ravel()
    values = np.r_[sizes, -sizes, 0, np.inf, np.nan].astype(np.float32)[:, None]
    np.save("b.npy", np.ones((1, 1), np.float32))
    for types, most in ((f"--dtype f32 --out-dtype {fp8}", np.inf), (f"--dtype {fp8} --out-dtype f32", largest)):
        np.save("a.npy", values.clip(-most, most))
        for platform in ("array", "a100"):
            systole(f"run matmul -p {platform} {types} --in a=a.npy --in b=b.npy --out c={platform}.npy")
        np.testing.assert_array_equal(np.load("a100.npy"), np.load("array.npy"))


@pytest.mark.parametrize(
    "options, note",
    [
        ("-p a100 --dtype f8e4m3", "this GPU has no f8e4m3 mode"),
        ("-p h100 --dtype f32", "the registers kernel"),
        ("-p h100 --dtype f32 --kernel wgmma", "runs as tf32"),
        ("-p h100 --dtype i8", "first transposes b"),
        ("-p h100", "the wgmma kernel"),
        ("-p rtx-4000-ada", "the mma kernel"),
    ],
)
def test_notes_say_how_a_product_runs(options, note):
    assert note in systole(f"run matmul {options} --m 16 --n 16 --k 16").stdout


@pytest.mark.parametrize(
    "options",
    [*(f"--kernel {rung} --out-dtype f8e4m3" for rung in RUNGS), "--dtype i8 --out-dtype i8", "--dtype f8e4m3 -p a100"],
)
def test_values_do_not_change_the_cycles(options):
    command = f"matmul {'' if '-p' in options else '-p h100'} {SMALL} --m 40 --n 44 --k 72 {options}"
    assert timing(report(command)) == timing(report(f"{command} --timing-only"))


@pytest.mark.parametrize("settings", ["sm.count=1", "sm.count=3", "sm.most_shared=32KiB", "sm.most_shared=16KiB"])
@pytest.mark.parametrize("gpu", ["a100", "h100"])
def test_the_default_kernel_fits_an_odd_gpu(gpu, settings):
    assert report(f"matmul -p {gpu} --set {settings} --m 270 --n 264 --k 200 --check")["check"] == "pass"


def test_each_rung_of_the_ladder_is_faster_than_the_one_below():
    command = "matmul -p h100 --set sm.count=1 --m 128 --n 128 --k 256 --timing-only"
    cycles = [report(f"{command} --kernel {rung}")["cycles"] for rung in RUNGS]
    assert cycles == sorted(cycles, reverse=True)


@pytest.mark.parametrize(
    "options, message",
    [
        ("-p a100 --kernel wgmma", "needs sm_90"),
        ("-p h100 --kernel serial", "a GPU has no kernel"),
        ("-p tpu-v5e --kernel mma", "a TPU has no kernel"),
        ("-p h100 --kernel naive --tiles 32x8x8", "a k of at least 64"),
        ("-p a100 --kernel mma --set sm.most_shared=16KiB", "no block of the mma kernel fits"),
        ("-p h100 --dtype i32", "multiplies f32"),
    ],
)
def test_what_cannot_run_is_refused(options, message):
    assert message in refusal(f"run matmul --m 64 --n 64 --k 64 {options}")
