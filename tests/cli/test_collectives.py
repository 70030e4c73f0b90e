"""Collectives on slices of TPUs, against NumPy and the textbook's formulas."""

import random
from pathlib import Path

import numpy as np
import pytest
from harness import ROOT, refusal, report, systole, timing

KINDS = ["all-reduce", "all-gather", "reduce-scatter", "all-to-all"]
SHAPES = {"2": "tpu-v5e", "3": "tpu-v5e", "2x2": "tpu-v3", "4x1": "tpu-v5e", "3x5": "tpu-v5e", "2x2x2": "tpu-v5p"}
SLOW = "--set ici.slow_links=0-1:10"


def chips_in(shape):
    return int(np.prod([int(size) for size in shape.split("x")]))


def kernels_of(kind):
    return ["direct"] if kind == "all-to-all" else ["ring", "low-latency"]


def integers(*shape):
    return np.random.default_rng(1).integers(-(2**31), 2**31, shape, np.int32)


def result_of(command, x):
    np.save("x.npy", x)
    assert report(f"{command} --in x=x.npy --out y=y.npy --check")["check"] == "pass"
    return np.load("y.npy")


def reference(kind, x):
    n = len(x)
    if kind == "all-reduce":
        return np.tile(x.sum(0, dtype=x.dtype), (n, 1))
    if kind == "all-gather":
        return np.tile(x.ravel(), (n, 1))
    pieces = np.pad(x, ((0, 0), (0, -x.shape[1] % n))).reshape(n, n, -1)
    return pieces.sum(0, dtype=x.dtype) if kind == "reduce-scatter" else pieces.swapaxes(0, 1).reshape(n, -1)


def time_of(command):
    return report(f"{command} --timing-only")["time_us"]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("kind", KINDS)
def test_values_are_right_for_uneven_sizes_with_a_slow_link_and_random_latencies(kind, shape):
    """So little VMEM makes rings reuse their buffers, and direct exchanges take rounds."""
    x = integers(chips_in(shape), 10007)
    for seed, kernel in enumerate(kernels_of(kind)):
        options = f"{SLOW} --set ici.jitter=5us --set ici.seed={seed} --set vmem.size=24KiB --repeat 2"
        y = result_of(f"{kind} -p {SHAPES[shape]} --slice {shape} --kernel {kernel} {options}", x)
        np.testing.assert_array_equal(y, reference(kind, x))


@pytest.mark.parametrize("seed", range(16))
def test_queued_collectives_end_right_on_any_slice_under_random_latencies(seed):
    pick = random.Random(seed).choice
    platform, axes = pick([("tpu-v3", 2), ("tpu-v5e", 2), ("tpu-v4", 3), ("tpu-v7x", 3)])
    shape = "x".join(str(pick(sizes)) for sizes in [(2, 3, 4, 5), (1, 2, 3), (1, 2)][:axes])
    kind = KINDS[seed % 4]
    options = f"--set ici.jitter={pick([1, 20])}us --set ici.seed={seed} --set ici.queue_depth={pick([1, 2, 16])}"
    options += f" --set dma.count={pick([1, 3])} --set vmem.size=64KiB {pick(['', '--placement random'])}"
    x = integers(chips_in(shape), pick([1, 33, 1000, 5003]))
    y = result_of(f"{kind} -p {platform} --slice {shape} --kernel {pick(kernels_of(kind))} --repeat 3 {options}", x)
    np.testing.assert_array_equal(y, reference(kind, x))


@pytest.mark.parametrize("kind", KINDS)
def test_a_message_may_be_smaller_than_the_slice(kind):
    x = integers(12, 1)
    for kernel in kernels_of(kind):
        y = result_of(f"{kind} -p tpu-v7x --slice 2x3x2 --kernel {kernel}", x)
        np.testing.assert_array_equal(y, reference(kind, x))


@pytest.mark.parametrize("kind", KINDS)
def test_one_chip_copies_its_input(kind):
    x = integers(1, 5)
    np.testing.assert_array_equal(result_of(kind, x), x)


@pytest.mark.parametrize("kind", KINDS[:3])
def test_the_shallowest_queues_and_one_engine_suffice(kind):
    x = integers(6, 6000)
    shallow = "--set dma.count=1 --set dma.queue_depth=1 --set vpu.queue_depth=1 --set ici.queue_depth=1"
    y = result_of(f"{kind} --slice 2x3 --kernel ring --set vmem.size=16KiB {shallow}", x)
    np.testing.assert_array_equal(y, reference(kind, x))


@pytest.mark.parametrize("kernel", ["ring", "low-latency"])
def test_every_chip_gets_the_same_rounded_sum(kernel):
    x = np.random.default_rng(2).standard_normal((6, 7, 111)).astype(np.float32)
    y = result_of(f"all-reduce --slice 3x2 --dtype bf16 --kernel {kernel}", x)
    assert y.shape == x.shape and (y == y[0]).all()
    np.testing.assert_allclose(y[0], x.sum(0), atol=0.08)


def test_the_check_finds_a_partial_sum_that_overflowed():
    np.save("x.npy", np.array([60000, 60000, -60000, -60000], np.float16))
    done = systole("run all-reduce --slice 4 --kernel low-latency --in x=x.npy --check", status=1)
    assert "is inf, expected 0" in done.stderr


@pytest.mark.parametrize(
    "how, dtype, fold",
    [("max", "int8", np.maximum), ("min", "uint32", np.minimum), ("product", "uint8", np.multiply),
     ("and", "int32", np.bitwise_and), ("or", "int32", np.bitwise_or), ("sum", "bool", np.logical_or),
     ("max", "float32", np.maximum)],
)  # fmt: skip
def test_other_reductions(how, dtype, fold):
    x = integers(3, 301) > 2**30 if dtype == "bool" else integers(3, 301).astype(dtype)
    y = result_of(f"all-reduce --slice 3 --reduce {how}", x)
    np.testing.assert_array_equal(y[1], fold.reduce(x, dtype=x.dtype))


def test_groups_along_some_axes_run_apart():
    x = integers(12, 600)
    y = result_of("reduce-scatter -p tpu-v5p --slice 2x2x3 --axes xz", x).reshape(2, 2, 3, -1)
    for row in range(2):
        members = x.reshape(2, 2, 3, -1)[:, row].reshape(6, -1)
        np.testing.assert_array_equal(y[:, row].reshape(6, -1), reference("reduce-scatter", members))


def test_a_permute_gives_zeros_where_nothing_goes():
    x = integers(4, 9001)
    np.testing.assert_array_equal(result_of("collective-permute --slice 4 --repeat 3", x), np.roll(x, 1, 0))
    y = result_of("collective-permute --slice 4 --shift 3 --no-wrap", x)
    assert not y[:3].any() and (y[3] == x[0]).all()


def test_a_skew_overloads_the_first_chip():
    x = integers(4, 70)
    y = result_of("all-to-all --slice 2x2 --skew 4", x)
    np.testing.assert_array_equal(y[0], x[:, :40].ravel())
    np.testing.assert_array_equal(y[2], np.pad(x[:, 50:60].ravel(), (0, 120)))
    # Its two links must bring in 3 x 4/7 of one chip's bytes, at 45 GB/s each.
    assert time_of("all-to-all --slice 2x2 --skew 4 --bytes 28MiB") == pytest.approx(48 * 2**20 / 90e3, rel=0.1)


def test_a_kernel_may_change_groups_and_poll():
    systole(f"cc {ROOT / 'tests/kernels/rows_and_columns.cpp'} -o kernel.elf")
    x = integers(2001).view(np.uint32)
    np.save("x.npy", x)
    Path("k.yaml").write_text("kernel: kernel.elf\nbuffers:\n  x: {file: x.npy}\nargs: [x, {u32: 4}]\n")
    report("k.yaml --slice 2x3 --set ici.jitter=3us --out x=y.npy")
    assert (np.load("y.npy") == x * np.uint32(6**4)).all()


def test_timing_only_takes_the_same_cycles():
    command = "all-reduce --slice 2x2 --bytes 1000001"
    assert timing(report(f"{command} --check")) == timing(report(f"{command} --timing-only"))


def test_a_gibibyte_on_a_cube_nears_the_links_bound_and_every_link_works():
    result = report("all-reduce -p tpu-v5p --slice 4x4x4 --bytes 1GiB --timing-only")
    bound = 2 * 63 / 64 * 2**30 / 600e3
    assert result["slice"]["lower_bound_us"] == pytest.approx(bound)
    assert bound <= result["time_us"] <= 1.25 * bound
    carried = [link["bytes"] for link in result["slice"]["links"]]
    assert len(carried) == 6 * 64 and min(carried) > 0.999 * max(carried)


def test_sizes_are_64_bit():
    result = report("all-reduce --slice 2 --bytes 3GiB --timing-only")
    assert [link["bytes"] for link in result["slice"]["links"]] == [3 * 2**30] * 2
    assert result["time_us"] == pytest.approx(3 * 2**30 / 45e3, rel=0.02)


def test_a_twist_speeds_all_to_all_up():
    plain, twisted = (time_of(f"all-to-all -p tpu-v4 --slice 4x4x8{way} --bytes 32MiB") for way in ("", "-twisted"))
    assert 1.4 <= plain / twisted <= 1.8


@pytest.mark.parametrize("shape", ["4x4x8", "8x4x8"])
def test_an_all_reduce_loads_every_link_of_a_twisted_torus_alike(shape):
    n = chips_in(shape)
    x = integers(n, 3 * 2 * n)
    np.save("x.npy", x)
    result = report(f"all-reduce -p tpu-v4 --slice {shape}-twisted --kernel ring --in x=x.npy --out y=y.npy")
    np.testing.assert_array_equal(np.load("y.npy"), reference("all-reduce", x))
    assert [link["bytes"] for link in result["slice"]["links"]] == [2 * (n - 1) * x[0].nbytes // (6 * n)] * (6 * n)


def test_no_step_of_a_ring_on_a_line_is_longer_than_two_hops():
    """A greeting and seven steps. A ring in the line's order would take seven hops for each."""
    assert time_of("reduce-scatter --slice 8 --bytes 1KiB --kernel ring --set ici.latency=100us") == pytest.approx(
        8 * 2 * 100, rel=0.1
    )


def test_a_bound_counts_only_the_links_that_must_be_crossed():
    assert "lower_bound_us" not in report("collective-permute --slice 4 --shift 4 --bytes 1KiB")["slice"]
    result = report("all-to-all --slice 3 --placement 1,0,2 --skew 1000 --bytes 8MiB --timing-only")
    assert 1 <= result["time_us"] / result["slice"]["lower_bound_us"] <= 1.2


@pytest.mark.parametrize("size, faster", [("4KiB", "low-latency"), ("16MiB", "ring")])
def test_the_default_is_the_faster_kernel(size, faster):
    command = f"all-reduce --slice 4x4 --bytes {size}"
    times = {kernel: time_of(f"{command} --kernel {kernel}") for kernel in ("ring", "low-latency")}
    assert time_of(command) == times[faster] < max(times.values()) / 1.3


def test_a_bad_placement_or_a_slow_link_costs_time():
    command = "all-gather --slice 4x4 --bytes 16MiB"
    usual = time_of(command)
    assert time_of(f"{command} --placement random") > 1.3 * usual
    assert time_of(f"{command} {SLOW}") > 2 * usual


@pytest.mark.parametrize(
    "command, words",
    [
        ("all-reduce --slice 2", "--bytes is missing"),
        ("all-reduce --slice 2 --bytes 0", "--bytes is 0"),
        ("all-reduce --slice 3 --in x=x.npy", "must be [3, ...]"),
        ("all-gather --slice 2 --in x=x.npy --bytes 16", "makes it 32"),
        ("all-reduce --slice 2 --bytes 8 --dtype i64", "at most 32 bits"),
        ("all-reduce --slice 2 --bytes 8 --reduce and", "takes integers"),
        ("all-reduce --slice 2 --bytes 8 --reduce mean", "give sum, max"),
        ("all-reduce --slice 2 --bytes 8 --axes w", "x, y and z"),
        ("all-reduce --slice 2 --bytes 8 --kernel in-switch", "ring or low-latency"),
        ("all-reduce --slice 2 --bytes 8 --set vpu.count=0", "no VPU"),
        ("all-reduce --slice 2 --bytes 8 --set semaphores=8", "needs 16"),
        ("all-reduce --slice 2 --bytes 8 --kernel ring --set vmem.size=1KiB", "of VMEM"),
        ("all-gather --slice 2 --bytes 20GiB --timing-only", "hbm.size"),
        ("all-to-all --slice 2 --bytes 8 --skew 0.5", "at least 1"),
        ("all-reduce -p array --bytes 8", "slice of TPUs or GPUs"),
    ],
)
def test_bad_input_is_refused(command, words):
    np.save("x.npy", integers(2, 4))
    assert words in refusal(f"run {command}")
