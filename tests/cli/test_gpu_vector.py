"""softmax, rmsnorm, add and copy on the GPUs, against NumPy in f64."""

import random

import numpy as np
import pytest
from harness import refusal, report, timing, to_bf16
from test_vector import FLOATS, INTEGERS, SAVE, assert_near, loaded, rmsnorm, softmax

GPUS = ["a100", "h100", "rtx-4000-ada"]


def chip(seed):
    return f"-p {GPUS[seed % 3]} --set sm.count={[1, 2, 5, 8][seed % 4]}"


def checked(command, saving=SAVE, also_without_values=True):
    result = report(f"{command} {saving}")
    assert (result["check"], result["flops"]) == ("pass", 0)
    if also_without_values:
        assert timing(report(f"{command} --timing-only --no-sampling")) == timing(result)
    return result


def notes(result):
    return "\n".join(result["workload"]["notes"])


@pytest.mark.parametrize("seed", range(15))
@pytest.mark.parametrize("workload", ["softmax", "rmsnorm"])
def test_rows_of_any_shape_and_type_come_out_right(workload, seed):
    pick = random.Random(f"{workload}{seed}").choice
    dtype, kernel = list(FLOATS)[seed % 5], pick(["one-pass", "two-pass"])
    cols = pick([[1, 3, 127, 1001, 9001], [16, 48, 400], [1040, 4096, 40000]][seed // 5])
    rows = pick([1, 2, 3] if cols > 5000 else [1, 7, 41])
    np.save("x.npy", np.random.default_rng(seed).standard_normal((rows, cols)) * 4)
    command = f"{workload} {chip(seed)} --in x=x.npy --dtype {dtype} --kernel {kernel}"
    checked(command, SAVE + " --out w=used_w.npy" * (workload == "rmsnorm"), seed % 2 == 0)
    x = loaded("used_x")
    assert_near(softmax(x) if workload == "softmax" else rmsnorm(x, loaded("used_w")), dtype, 200)


@pytest.mark.parametrize("seed", range(9))
def test_sums_of_any_shape_and_type_come_out_right(seed):
    dtype, cols = [*FLOATS, *INTEGERS][seed], random.Random(seed).choice([2341, 4099, 5001])
    checked(f"add {chip(seed)} --rows 9 --cols {cols} --dtype {dtype}", f"{SAVE} --out w=used_w.npy")
    x, w, y = (np.load(f"{name}.npy") for name in ("used_x", "used_w", "y"))
    if dtype.startswith("f8"):
        assert_near(x + w, dtype, 0)
    else:
        assert np.array_equal(y, to_bf16(x + w) if dtype == "bf16" else x + w)


@pytest.mark.parametrize("dtype, fraction_bits, bias, codes", [("f8e4m3", 3, 7, 127), ("f8e5m2", 2, 15, 124)])
def test_every_sum_of_two_8_bit_floats_is_rounded_as_on_the_tpu(dtype, fraction_bits, bias, codes):
    exponent, fraction = np.divmod(np.arange(codes), 2**fraction_bits)
    finite = (fraction / 2**fraction_bits + (exponent > 0)) * 2.0 ** (np.maximum(exponent, 1) - bias)
    values = [*finite, *-finite, np.nan] + [np.inf, -np.inf] * (dtype == "f8e5m2")
    for name, grid in zip("xw", np.meshgrid(values, values)):
        np.save(f"{name}.npy", grid)
    common = f"add --in x=x.npy --in w=w.npy --dtype {dtype} --check"
    report(f"{common} {chip(0)} --out y=gpu.npy")
    report(f"{common} --out y=tpu.npy")
    np.testing.assert_array_equal(np.load("gpu.npy"), np.load("tpu.npy"))


@pytest.mark.parametrize("seed, size", enumerate([1, 63, 16384, 16385, 50_001]))
def test_copies_of_any_size_come_out_right(seed, size):
    checked(f"copy {chip(seed)} --bytes {size}")
    assert np.load("y.npy").shape == (size,)
    assert np.array_equal(np.load("y.npy"), np.load("used_x.npy"))


@pytest.mark.parametrize("cols", [700, 701])
def test_softmax_survives_large_logits_and_masked_entries(cols):
    x = np.random.default_rng(0).standard_normal((7, cols)).astype(np.float32)
    x[0] += 1e4
    x[1] *= 60
    x[2] -= 1e30
    x[3, :650] = x[4] = -np.inf
    x[5, 9], x[6, 9] = np.inf, np.nan
    np.save("x.npy", x)
    checked(f"softmax {chip(1)} --in x=x.npy")
    assert_near(softmax(loaded("used_x")), "f32", 400)
    assert np.isnan(loaded("y")[4:]).all()


def test_rows_too_long_for_shared_memory_take_two_passes():
    common = "softmax --set sm.count=2 --rows 1 --cols 30000 --dtype f32"
    assert "one pass" in notes(checked(f"{common} -p h100"))
    assert "too long for shared memory" in notes(checked(f"{common} -p rtx-4000-ada"))


@pytest.mark.parametrize("workload", ["copy --bytes 8MiB", "add", "softmax", "rmsnorm"])
def test_large_tensors_move_at_nearly_the_memory_rate(workload):
    shape = "" if "copy" in workload else "--rows 1024 --cols 4096"
    result = report(f"{workload} {shape} -p rtx-4000-ada --set l2.size=512KiB --timing-only")
    moved = (3 if workload == "add" else 2) * 8 * 2**20
    assert 0.7 < moved / (result["time_us"] * 1e-6) / 360e9 < 1


@pytest.mark.parametrize(
    "options, words",
    [
        ("copy --bytes 8 -p h100 --kernel dma", "vectorised"),
        ("add --rows 1 --cols 1 --kernel vectorised", "double-buffered"),
        ("softmax --rows 1000000 --cols 1000000 -p h100 --timing-only", "device memory"),
    ],
)
def test_bad_input_is_refused_with_its_reason(options, words):
    assert words in refusal(f"run {options}")
