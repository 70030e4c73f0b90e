"""The firmware matmul on whole chips."""

import itertools
import random
from pathlib import Path

import numpy as np
import pytest
from harness import refusal, report, sets, systole, timing, to_bf16, units

FILES = "--in a=a.npy --in b=b.npy --out c=c.npy"


def random_case(seed):
    pick = random.Random(seed).choice
    rows, cols = pick([(1, 1), (3, 5), (12, 14), (8, 1), (16, 16), (128, 128)])
    sizes = [1, 2, 7, 19, 33] if rows * cols < 15 else [1, 7, 33, 64, 130]
    settings = {
        "mxu.rows": rows,
        "mxu.cols": cols,
        "mxu.dataflow": pick(["ws", "os", "is"]),
        "mxu.buffers": pick([1, 2]),
        "mxu.count": pick([1, 2, 3, 4, 6]),
        "mxu.accumulator_rows": pick([5, 1024]),
        "mxu.queue_depth": pick([1, 8]),
        "cores": pick([1, 2, 3]),
        "dma.count": pick([1, 2, 3]),
        "dma.queue_depth": pick([1, 8]),
        "dma.startup": pick(["0ns", "500ns"]),
        "vmem.size": "768KiB" if rows == 128 else pick(["16KiB", "768KiB"]),
        "vmem.port_width": pick(["7B", "4KiB"]),
        "hbm.bandwidth": pick(["1GB/s", "819GB/s"]),
        "chunk": pick(["300B", "256KiB"]),
        "launch": "0us",
    }
    shape = {0: (1, 1, 1), 1: (130, 130, 130)}.get(seed % 12, (pick(sizes), pick(sizes), pick(sizes)))
    return settings, shape, pick(["bf16", "i8", "f32", "f16"]), pick([False, True]), pick(["", "", "--kernel serial"])


@pytest.mark.parametrize("seed", range(72))
def test_any_geometry_gives_right_values_and_one_timing(seed):
    settings, (m, n, k), dtype, transpose, kernel = random_case(seed)
    rng = np.random.default_rng(seed)
    if dtype == "i8":
        a, b = (rng.integers(-128, 128, shape).astype(np.int8) for shape in [(m, k), (k, n)])
    else:
        narrow = {"bf16": to_bf16, "f32": np.float32, "f16": np.float16}[dtype]
        a, b = (narrow(rng.standard_normal(shape)) for shape in [(m, k), (k, n)])
    np.save("a.npy", a)
    np.save("b.npy", b.T if transpose else b)
    common = f"matmul {sets(settings)} --in a=a.npy --in b=b.npy --dtype {dtype} {kernel}"
    common += " --transpose-b" if transpose else ""

    tile = report(f"{common} --out c=tile.npy --check")
    pe = report(f"{common} --out c=pe.npy --set mxu.fidelity=pe")
    assert tile["check"] == "pass"
    assert Path("tile.npy").read_bytes() == Path("pe.npy").read_bytes()
    assert timing(pe) == timing(tile)
    assert timing(report(f"{common} --timing-only")) == timing(tile)
    assert timing(report(f"{common} --vcd /dev/null")) == timing(tile)

    a, b = a.astype(np.float64), b.astype(np.float64)
    last_place = {"bf16": 2**-8, "f16": 2**-11, "f32": 2**-24, "i8": 0}[dtype]
    slack = 0 if dtype == "i8" else last_place * abs(a @ b) + (k + 8) * 2**-23 * (abs(a) @ abs(b)) + 2**-25
    assert np.all(abs(np.load("tile.npy") - a @ b) <= slack)

    assert tile["flops"] == 2 * m * n * k
    pes = settings["cores"] * settings["mxu.count"] * settings["mxu.rows"] * settings["mxu.cols"]
    assert tile["utilization"] == pytest.approx(m * n * k / (pes * (2 if dtype == "i8" else 1) * tile["cycles"]))
    hbm = tile["memory"]["hbm"]
    size = {"bf16": 2, "f16": 2, "f32": 4, "i8": 1}[dtype]
    assert hbm["read_bytes"] >= (m + n) * k * size
    assert hbm["write_bytes"] == m * n * (4 if dtype == "i8" else size)
    assert sum(hbm.values()) <= tile["time_us"] * 1e3 * float(settings["hbm.bandwidth"][:-4])


def test_ordinary_numpy_files_just_work():
    rng = np.random.default_rng(0)
    a, b = rng.standard_normal((70, 300)), np.asfortranarray(rng.standard_normal((300, 50)))
    np.save("a.npy", a)
    np.save("b.npy", b)
    text = systole(f"run matmul -p tpu-v5e {FILES} --check --vcd run.vcd --json report.json").stdout
    assert "6 bf16 passes" in text and "pass" in text
    assert np.load("c.npy").dtype == np.float32
    assert np.allclose(np.load("c.npy"), a @ b, rtol=0, atol=3e-5)
    assert all(Path(name).stat().st_size > 0 for name in ("run.vcd", "run.gtkw", "report.json"))


def test_numpys_default_integers_run_as_i8_and_say_so():
    np.save("a.npy", np.arange(12).reshape(3, 4))
    np.save("b.npy", -np.arange(8).reshape(4, 2))
    assert "run as i8" in systole(f"run matmul {FILES}").stdout
    assert np.array_equal(np.load("c.npy"), np.load("a.npy") @ np.load("b.npy"))


@pytest.mark.parametrize("dtype", ["f32", "bf16", "f16"])
def test_infinities_and_nans_come_out_as_in_numpy(dtype):
    a = np.array([[np.inf, 1], [np.nan, 1], [-np.inf, np.inf], [1, 2]], np.float32)
    b = np.array([[1, 0, -3], [1, 1, 1]], np.float32)
    np.save("a.npy", a)
    np.save("b.npy", b)
    assert report(f"matmul {FILES} --check --dtype {dtype}")["check"] == "pass"
    with np.errstate(invalid="ignore"):
        assert np.array_equal(np.load("c.npy"), (a[:, :, None] * b).sum(1), equal_nan=True)


def test_check_notices_sums_that_overflow():
    np.save("a.npy", np.full((1, 140_000), -128, np.int8))
    np.save("b.npy", np.full((140_000, 1), -128, np.int8))
    assert "expected" in systole(f"run matmul {FILES} --check", status=1).stderr


def test_expect_fails_with_status_1_and_still_writes_everything():
    systole("run matmul --m 5 --n 6 --k 7 --out c=c.npy")
    assert report("matmul --m 5 --n 6 --k 7 --expect c=c.npy --tolerance 0")["check"] == "pass"
    wrong = np.load("c.npy")
    wrong[2, 3] += 1
    np.save("wrong.npy", wrong)
    failed = report("matmul --m 5 --n 6 --k 7 --expect c=wrong.npy --out c=again.npy --vcd run.vcd", status=1)
    assert failed["check"] == "fail"
    assert "1 of 30" in failed["failures"][0] and "c[2, 3]" in failed["failures"][0]
    assert Path("again.npy").exists() and Path("run.vcd").exists()
    assert report("matmul --m 5 --n 6 --k 7 --expect c=wrong.npy --tolerance 10")["check"] == "pass"


def test_the_seed_alone_decides_the_random_inputs():
    for name, seed in [("one", 1), ("again", 1), ("two", 2)]:
        systole(f"run matmul --m 40 --n 40 --k 40 --seed {seed} --out a={name}.npy --out b=b_{name}.npy")
    assert np.array_equal(np.load("one.npy"), np.load("again.npy"))
    assert not np.array_equal(np.load("one.npy"), np.load("two.npy"))
    assert not np.array_equal(np.load("one.npy"), np.load("b_one.npy"))
    assert np.load("one.npy").std() == pytest.approx(3**-0.5, rel=0.1)


def test_max_cycles_is_exact_and_keeps_the_old_result():
    command = "matmul --m 256 --n 256 --k 256"
    needed = report(command)["cycles"]
    assert report(f"{command} --max-cycles {needed}")["cycles"] == needed
    Path("c.npy").write_text("old")
    for limit in (1, needed // 2, needed - 1):
        stopped = report(f"{command} --max-cycles {limit} --out c=c.npy", status=1)
        assert (stopped["cycles"], stopped["flops"]) == (limit, 0)
        assert "--max-cycles" in stopped["failures"][0]
    assert Path("c.npy").read_text() == "old"


def test_v5e_sustains_what_silicon_does():
    result = report("matmul --m 4096 --n 4096 --k 4096 --timing-only")
    assert 0.90 <= result["utilization"] <= 0.96
    assert result["bound"] == "mxu"


@pytest.mark.parametrize("seed", range(12))
def test_any_tiles_give_the_exact_integer_product(seed):
    pick = random.Random(seed).randint
    settings = {"mxu.rows": pick(2, 9), "mxu.cols": pick(2, 9), "mxu.count": pick(1, 6), "dma.count": pick(1, 3),
                "hbm.bandwidth": "1GB/s"}
    command = f"matmul -p tpu-v4 {sets(settings)} --m 37 --n 41 --k 90 --dtype i8 {'--transpose-b' * (seed % 2)}"
    assert report(f"{command} --tiles {pick(5, 40)}x{pick(5, 45)}x{pick(5, 100)} --check")["check"] == "pass"


@pytest.mark.parametrize("tiles, words", [("4x4", "like"), ("4x0x4", "at least 1"), ("4xfourx4", "four"),
                                          ("8192x8192x8192", "VMEM")])
def test_impossible_tiles_are_refused(tiles, words):
    message = refusal(f"run matmul --m 8192 --n 8192 --k 8192 --timing-only --tiles {tiles}")
    assert "--tiles" in message and words in message


@pytest.mark.parametrize("platform, shape", [
    ("tpu-v5e", (256, 2048, 2048)),
    ("tpu-v6e", (4153, 5137, 10)),
    ("tpu-v6e", (2492, 3846, 717)),
    ("tpu-v5e --set mxu.rows=96 --set mxu.cols=40 --set mxu.count=3", (700, 900, 1100)),
])
def test_the_planner_is_near_the_best_of_a_grid_of_tilings(platform, shape):
    command = "matmul -p {} --m {} --n {} --k {} --timing-only".format(platform, *shape)
    grid = itertools.product(*({min(size, tile) for tile in (384, 1024, size)} for size in shape))
    best = min(report(f"{command} --tiles {m}x{n}x{k}")["cycles"] for m, n, k in grid)
    assert report(command)["cycles"] <= 1.05 * best


def test_every_mxu_of_every_core_takes_an_equal_share():
    result = report("matmul -p tpu-v4 --m 2048 --n 2048 --k 2048 --timing-only")
    assert [unit["counters"]["multiply_adds"] for unit in units(result, "mxu")] == [2048**3 // 8] * 8
    assert result["utilization"] > 0.8


def test_utilisation_counts_only_the_cores_in_use():
    command = "matmul -p tpu-v4 --m 4096 --n 4096 --k 4096 --timing-only"
    both, one = report(command), report(f"{command} --cores 1")
    assert one["cycles"] == pytest.approx(2 * both["cycles"], rel=0.05)
    assert one["utilization"] == pytest.approx(both["utilization"], rel=0.05)


def test_int8_doubles_the_rate_on_v5e_but_not_on_v4():
    def speedup(platform):
        command = f"matmul -p {platform} --m 8192 --n 8192 --k 8192 --timing-only"
        return report(command)["cycles"] / report(f"{command} --dtype i8")["cycles"]

    assert speedup("tpu-v5e") == pytest.approx(2, rel=0.03)
    assert speedup("tpu-v4") == pytest.approx(1, rel=0.03)


def test_a_skinny_product_follows_the_memory():
    command = "matmul --m 1 --n 16384 --k 8192 --timing-only"
    result = report(command)
    assert result["bound"] == "hbm"
    assert report(f"{command} --set hbm.bandwidth=409.5GB/s")["cycles"] == pytest.approx(2 * result["cycles"], rel=0.05)


def test_the_serial_kernel_takes_the_sum_of_what_the_default_overlaps():
    command = "matmul --m 1024 --n 4096 --k 4096 --timing-only"
    overlapped, serial = report(command), report(f"{command} --kernel serial")
    assert serial["memory"] == overlapped["memory"]
    working = units(serial, "mxu")[0]["cycles"]["busy"] + units(serial, "dram")[0]["cycles"]["busy"]
    assert overlapped["cycles"] < working <= serial["cycles"]


def test_a_narrow_vmem_port_stalls_the_arrays():
    result = report("matmul --m 1024 --n 1024 --k 1024 --timing-only --set vmem.port_width=64B")
    assert result["bound"] == "vmem"
    assert result["cycles"] >= result["memory"]["vmem"]["read_bytes"] / (3 * 64)
    assert all(unit["cycles"]["memory"] > result["cycles"] / 3 for unit in units(result, "mxu"))
