"""The bare array against formulas, SCALE-Sim, and the order in which it adds."""

import itertools
from math import ceil

import numpy as np
import pytest
from harness import report, sets, shared_table, to_bf16, units


def cycles(dataflow, rows, cols, m, n, k, options="", **settings):
    settings = {"dataflow": dataflow, "rows": rows, "cols": cols, **settings}
    geometry = sets({f"mxu.{key}": value for key, value in settings.items()})
    return report(f"matmul -p array {geometry} --m {m} --n {n} --k {k} {options}")["cycles"]


def folds_and_steps(dataflow, rows, cols, m, n, k):
    down, across, streamed = {"ws": (k, n, m), "is": (k, m, n), "os": (m, n, k)}[dataflow]
    return ceil(down / rows) * ceil(across / cols), streamed


@pytest.mark.parametrize("dataflow, fidelity", itertools.product(["ws", "os", "is"], ["tile", "pe"]))
@pytest.mark.parametrize(
    "shape", [(1, 1, 2, 3, 5), (3, 5, 11, 13, 7), (12, 14, 1, 1, 1), (8, 2, 3, 3, 30), (128, 128, 130, 130, 130)]
)
def test_cycles_follow_the_table(dataflow, fidelity, shape):
    rows, cols = shape[:2]
    folds, steps = folds_and_steps(dataflow, *shape)
    one_fold = 2 * rows + cols + steps - 2
    assert cycles(dataflow, *shape, "--check", fidelity=fidelity, buffers=1) == folds * one_fold
    assert cycles(dataflow, *shape, "--check", fidelity=fidelity) == one_fold + (folds - 1) * max(steps, rows)


def test_a_long_stream_is_never_cut_on_the_bare_array():
    assert cycles("ws", 128, 128, 1_000_000, 256, 128, "--timing-only") == 382 + 2_000_000


@pytest.mark.parametrize("fidelity", ["tile", "pe"])
def test_cycles_agree_with_scalesim(fidelity):
    rows = shared_table("reference/scalesim/cycles.csv")
    assert len(rows) == 93
    for row in rows:
        shape = [row["dataflow"], *(int(row[key]) for key in ("rows", "cols", "m", "n", "k"))]
        drain = folds_and_steps(*shape)[0] * shape[1] if row["dataflow"] == "os" else 0
        assert cycles(*shape, buffers=1, fidelity=fidelity) == int(row["scalesim_cycles"]) + 1 + drain, row


def test_rates_divide_the_stream_and_the_load():
    assert cycles("ws", 8, 8, 40, 8, 24, "--dtype i8", int8_rate=2) == 8 + 8 + 8 + 20 - 2 + 2 * 20
    assert cycles("ws", 8, 8, 40, 8, 24, int8_rate=2) == 8 + 8 + 8 + 40 - 2 + 2 * 40
    assert cycles("ws", 8, 8, 1, 8, 24, load_rate=4) == 2 + 8 + 8 + 1 - 2 + 2 * 2


@pytest.mark.parametrize("dtype, passes", [("f32", 6), ("f16", 4), ("f8e4m3", 1)])
def test_each_pass_is_another_fold(dtype, passes):
    assert cycles("ws", 4, 4, 10, 4, 4, f"--dtype {dtype} --check", buffers=1) == passes * (8 + 4 + 10 - 2)


def test_several_arrays_share_the_product():
    result = report("matmul -p array --set mxu.count=4 --m 300 --n 512 --k 128 --check")
    assert result["cycles"] == 382 + 300
    assert [unit["counters"]["folds"] for unit in units(result, "mxu")] == [1, 1, 1, 1]


@pytest.mark.parametrize("dataflow, fidelity", itertools.product(["ws", "os", "is"], ["tile", "pe"]))
def test_sums_run_in_the_arrays_order(dataflow, fidelity):
    rng = np.random.default_rng(1)
    a, b = (to_bf16(rng.standard_normal(shape) * 2.0 ** rng.integers(-8, 8, shape)) for shape in [(9, 23), (23, 11)])
    np.save("a.npy", a)
    np.save("b.npy", b)
    cycles(dataflow, 5, 3, 9, 11, 23, "--in a=a.npy --in b=b.npy --out c=c.npy --dtype bf16 --out-dtype f32",
           fidelity=fidelity)
    depth = 23 if dataflow == "os" else 5
    want = np.zeros((9, 11), np.float32)
    for start in range(0, 23, depth):
        column = np.zeros_like(want)
        for k in range(start, min(start + depth, 23)):
            column += np.outer(a[:, k], b[k])  # A product of two bf16 is exact in f32.
        want += column
    assert np.array_equal(np.load("c.npy"), want)
