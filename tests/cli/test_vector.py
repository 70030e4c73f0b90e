"""softmax, rmsnorm, add and copy on whole chips."""

import random
from pathlib import Path

import numpy as np
import pytest
from harness import refusal, report, sets, shared_table, systole, timing, to_bf16, units

# Bytes, half a unit in the last place, and half the least number.
FLOATS = {
    "f32": (4, 2**-24, 2**-150),
    "bf16": (2, 2**-8, 2**-134),
    "f16": (2, 2**-11, 2**-25),
    "f8e4m3": (1, 2**-4, 2**-10),
    "f8e5m2": (1, 2**-3, 2**-17),
}
INTEGERS = {"i8": np.int8, "u8": np.uint8, "i32": np.int32, "u32": np.uint32}
SAVE = "--out x=used_x.npy --out y=y.npy --check"
WAYS = ["", "--kernel two-pass", "--set vmem.size=1KiB"]


def random_chip(pick):
    return {
        "cores": pick([1, 2, 3]),
        "vpu.lanes": pick([1, 5, 16, 128, 256]),
        "vpu.sublanes": pick([1, 3, 8]),
        "vpu.registers": pick([8, 64]),
        "vpu.alu_slots": pick([1, 4]),
        "vpu.queue_depth": pick([1, 8]),
        "dma.count": pick([1, 2, 3, 5]),
        "dma.queue_depth": pick([1, 8]),
        "dma.startup": pick(["0ns", "500ns"]),
        "vmem.size": pick(["1KiB", "5KiB", "64KiB", "16MiB"]),
        "semaphores": 3,
        "scalar.data_memory": "16KiB",
        "hbm.bandwidth": pick(["1GB/s", "819GB/s"]),
        "chunk": pick(["300B", "256KiB"]),
    }


def random_shape(pick):
    return pick([1, 2, 7, 9, 41]), pick([1, 3, 127, 128, 130, 1000])


def loaded(name):
    return np.load(f"{name}.npy").astype(np.float64)


def softmax(x):
    with np.errstate(invalid="ignore"):
        weights = np.exp(x - x.max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True)


def rmsnorm(x, gain):
    return x / np.sqrt(np.mean(x * x, axis=1, keepdims=True) + 1e-6) * gain


def assert_near(expected, dtype, roundings):
    _, last_place, least = FLOATS[dtype]
    np.testing.assert_allclose(loaded("y"), expected, rtol=last_place + roundings * 2**-24, atol=least + 2**-148)


def checked(command, saving=SAVE):
    """The report of a run with values, which passes --check and takes the cycles of one without."""
    result = report(f"{command} {saving}")
    assert result["check"] == "pass"
    assert result["flops"] == 0
    assert timing(report(f"{command} --timing-only")) == timing(result)
    return result


def traffic(result):
    return result["memory"]["hbm"]["read_bytes"], result["memory"]["hbm"]["write_bytes"]


@pytest.mark.parametrize("seed", range(32))
@pytest.mark.parametrize("workload", ["softmax", "rmsnorm"])
def test_rows_of_any_shape_come_out_right_on_any_chip(workload, seed):
    pick = random.Random(f"{workload}{seed}").choice
    chip, (rows, cols), dtype = random_chip(pick), random_shape(pick), pick(list(FLOATS))
    kernel = pick(["one-pass", "two-pass"])
    np.save("x.npy", np.random.default_rng(seed).standard_normal((rows, cols)) * 4)
    command = f"{workload} {sets(chip)} --in x=x.npy --dtype {dtype} --kernel {kernel}"
    result = checked(command, SAVE + (" --out w=used_w.npy" if workload == "rmsnorm" else ""))

    x = loaded("used_x")
    assert_near(softmax(x) if workload == "softmax" else rmsnorm(x, loaded("used_w")), dtype, cols + 50)
    row = cols * FLOATS[dtype][0]
    two_passes = "two passes" in systole(f"run {command} --timing-only").stdout
    assert two_passes or kernel == "one-pass"
    read, written = traffic(result)
    assert written == rows * row
    gains, rest = divmod(read - (2 if two_passes else 1) * rows * row, row)
    assert rest == 0
    working = len(range(0, rows, -(-rows // chip["cores"])))
    if workload == "softmax":
        assert gains == 0
    elif two_passes and chip["vmem.size"] == "1KiB":
        assert working <= gains <= working + rows // 8  # Once for each band of rows.
    else:
        assert gains == working


@pytest.mark.parametrize("seed", range(27))
def test_sums_of_any_shape_and_type_come_out_right_on_any_chip(seed):
    pick = random.Random(seed).choice
    chip, (rows, cols), dtype = random_chip(pick), random_shape(pick), [*FLOATS, *INTEGERS][seed % 9]
    command = f"add {sets(chip)} --rows {rows} --cols {cols} --dtype {dtype} --seed {seed}"
    result = checked(command, f"{SAVE} --out w=used_w.npy")

    x, w, y = (np.load(f"{name}.npy") for name in ("used_x", "used_w", "y"))
    if dtype.startswith("f8"):
        assert_near(x + w, dtype, 0)
    else:
        assert np.array_equal(y, to_bf16(x + w) if dtype == "bf16" else x + w)
    size = FLOATS[dtype][0] if dtype in FLOATS else x.itemsize
    assert traffic(result) == (2 * rows * cols * size, rows * cols * size)


@pytest.mark.parametrize("seed", range(12))
def test_copies_of_any_size_come_out_right_on_any_chip(seed):
    pick = random.Random(seed).choice
    size = [1, 63, 4096, 4097, 50_001, 1_000_003][seed % 6]
    result = checked(f"copy {sets(random_chip(pick))} --set vpu.count={pick([0, 1])} --bytes {size}")
    y = np.load("y.npy")
    assert (y.dtype, y.shape) == (np.uint8, (size,))
    assert np.array_equal(y, np.load("used_x.npy"))
    assert traffic(result) == (size, size)


@pytest.mark.parametrize("preset", ["tpu-v2", "tpu-v3", "tpu-v4", "tpu-v5p", "tpu-v6e", "tpu-v7x", "edge-npu"])
def test_every_preset_with_a_vpu_runs_them(preset):
    for workload in ("softmax", "rmsnorm --kernel two-pass", "add"):
        assert report(f"{workload} -p {preset} --rows 70 --cols 3000 --check")["check"] == "pass"


def test_tpu_v1_copies_but_has_no_vpu():
    checked("copy -p tpu-v1 --bytes 100000")
    assert "has no VPU" in refusal("run add -p tpu-v1 --rows 2 --cols 2")


@pytest.mark.parametrize("way", WAYS)
def test_softmax_survives_large_logits_and_masked_entries(way):
    x = np.random.default_rng(0).standard_normal((9, 700)).astype(np.float32)
    x[0] += 1e4
    x[1] *= 60
    x[2] -= 1e30
    x[3, :650] = -np.inf
    x[4, 1:] = -np.inf
    x[5] = np.linspace(-500, 500, 700)
    x[6, [0, 699]] = -3.4e38, 3.4e38
    x[7] = -np.inf
    x[8, 300] = np.nan
    np.save("x.npy", x)
    checked(f"softmax --in x=x.npy {way}")
    assert_near(softmax(x.astype(np.float64)), "f32", 150)
    y = loaded("y")
    assert not y[3, :650].any()
    assert y[4, 0] == 1
    assert np.isnan(y[7:]).all()


@pytest.mark.parametrize("way", WAYS)
def test_rmsnorm_survives_zeros_and_tiny_values(way):
    rng = np.random.default_rng(0)
    x = np.float32(rng.standard_normal((6, 700)) * np.array([[0], [1e-42], [1e-25], [1e-3], [1], [1e17]]))
    np.save("x.npy", x)
    np.save("w.npy", np.float32(rng.uniform(-1, 1, 700)))
    checked(f"rmsnorm --in x=x.npy --in w=w.npy {way}")
    assert_near(rmsnorm(loaded("x"), loaded("w")), "f32", 20)
    assert not loaded("y")[0].any()


def test_the_check_fails_when_squares_overflow_f32():
    np.save("x.npy", np.full((1, 4), 1e30, np.float32))
    assert "y: 4 of 4 elements are wrong" in systole("run rmsnorm --in x=x.npy --check", status=1).stderr


@pytest.mark.parametrize("workload", ["softmax", "rmsnorm"])
def test_only_rows_too_long_for_vmem_take_two_passes_unasked(workload):
    command = f"run {workload} --rows 3 --set vmem.size=64KiB --check --cols"
    assert "one pass" in systole(f"{command} 4096").stdout
    assert "too long for one tile in VMEM, so they took two passes" in systole(f"{command} 40000").stdout


@pytest.mark.parametrize("workload", ["softmax", "rmsnorm", "add"])
def test_every_core_takes_an_equal_share(workload):
    result = report(f"{workload} --rows 1536 --cols 1024 --set cores=3 --timing-only")
    assert [vpu["counters"]["store_operations"] for vpu in units(result, "vpu")] == pytest.approx([512] * 3, rel=0.13)


@pytest.mark.parametrize("x", [np.arange(24).reshape(2, 3, 4), np.float16([np.nan, -0.0, 1]), np.float32(3)])
def test_a_copy_keeps_its_files_type_and_shape(x):
    np.save("x.npy", x)
    checked(f"copy --in x=x.npy --bytes {x.nbytes}")
    assert Path("y.npy").read_bytes() == Path("used_x.npy").read_bytes()
    y = np.load("y.npy")
    assert (y.dtype, y.shape, y.tobytes()) == (x.dtype, x.shape, x.tobytes())


@pytest.mark.parametrize(("text", "size"), [("64MiB", 2**26), ("1e9", 10**9), ("5GiB", 5 * 2**30)])
def test_long_copies_on_v5e_run_at_the_measured_rate(text, size):
    result = report(f"copy --bytes {text} --timing-only")
    assert traffic(result) == (size, size)
    assert 2 * size / result["time_us"] / 1e3 == pytest.approx(657, rel=0.02)


@pytest.mark.parametrize("workload", ["softmax", "rmsnorm"])
def test_one_pass_runs_as_fast_as_a_copy_and_beats_two(workload):
    command = f"{workload} --rows 2048 --cols 4096 --timing-only"
    one, two = (report(f"{command} {kernel}")["cycles"] for kernel in WAYS[:2])
    assert one <= 1.05 * report("copy --bytes 16MiB --timing-only")["cycles"]
    assert two >= 1.3 * one


@pytest.mark.parametrize("group", ["tpu-v5e/vector", "tpu-v7x/copy"])
def test_times_are_near_those_measured_on_silicon(group):
    rows = [row for row in shared_table("silicon/tpu.csv") if row["group"] == group]
    times = [report("{workload} -p {platform} {options} --timing-only".format(**row))["time_us"] for row in rows]
    assert rows
    assert np.mean([abs(time / float(row["time_us"]) - 1) for time, row in zip(times, rows)]) <= 0.10


@pytest.mark.parametrize(
    ("command", "message"),
    [
        *((f"{name} --rows 2 --cols 2 --set vpu.count=0", "has no VPU") for name in ("softmax", "rmsnorm", "add")),
        *((f"{name} --rows 2 --cols 2 -p array", "only multiplies") for name in ("softmax", "rmsnorm", "add")),
        ("copy --bytes 8 -p array", "no DMA engine"),
        ("softmax --rows 2 --cols 2 --dtype i8", "--dtype i8: softmax works on f32"),
        ("add --rows 2 --cols 2 --dtype u64", "--dtype u64: add works on"),
        ("add --in x=x.npy", "the input files hold i64"),
        ("add --rows 2 --cols 2 --set semaphores=2", "needs 3"),
        ("rmsnorm --rows 2", "--cols is missing"),
        ("rmsnorm --rows 2 --in w=x.npy", "w must be [cols]"),
        ("softmax --in x=x.npy --cols 4 --dtype f32", "do not match"),
        ("softmax --rows 2147483648 --cols 2147483648", "too large"),
        ("copy", "--bytes is missing"),
        ("copy --bytes 0", "--bytes is 0"),
        ("copy --bytes 6 --dtype f32", "whole elements of f32"),
        ("copy --bytes 3GHz", "--bytes"),
        ("copy --bytes 5 --in x=x.npy", "has 48"),
        ("copy --bytes 9GiB --timing-only", "hbm.size"),
    ],
)
def test_what_cannot_run_is_refused_with_the_reason(command, message):
    np.save("x.npy", np.zeros((2, 3), np.int64))
    assert message in refusal(f"run {command}")
