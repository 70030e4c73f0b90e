"""Kernels that nvcc compiles from tests/cli/gpu/nvcc, against NumPy."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from harness import ROOT, report

pytestmark = pytest.mark.skipif(shutil.which("nvcc") is None, reason="nvcc is absent")

RNG = np.random.default_rng(0)
INTEGERS = RNG.integers(-1000, 1000, 2048)
BYTES = RNG.integers(0, 128, 512)
SMALL = RNG.integers(-4, 5, (32, 32))
REALS = 3 * RNG.standard_normal(128)
ROWS = INTEGERS[:512].reshape(4, 128)
FIRST = INTEGERS[:128]


def groups():
    warps = FIRST.reshape(4, 32)
    odd = warps % 2
    alike = (warps[:, :, None] % 4 == warps[:, None, :] % 4).sum(2)
    return np.concatenate([FIRST.reshape(-1, 8).sum(1).repeat(8), (warps * odd).cumsum(1) * odd, alike], axis=None)


def pairs():
    x = SMALL.reshape(-1, 2)[:128]
    swapped = x[:, ::-1]
    return [x * swapped + np.maximum(abs(x), swapped) + (x > swapped), x // (1 + abs(x[np.arange(128) ^ 1]))]


def doubles(x=REALS):
    return [np.sin(x), np.cos(x * 2.0**70), abs(x) ** x, np.exp(x), np.log(abs(x)), np.arctan(x), abs(x) ** -0.5,
            np.fmod(1e9, x)]


def variables():
    return FIRST * np.array([[1, -2, 3, -4], [5, 6, 7, 8]])[np.arange(128) % 2, FIRST % 4] + 200 + 128


def calls():
    return np.where(np.arange(128) % 2, np.array([0, 1, 1, 2, 3, 5, 8, 13])[FIRST % 8], (FIRST % 8) ** 2)


# For each kernel: its input's type and values, and then its output's.
LIBRARIES = {
    "block_sort": ("f32", ROWS, "i32", np.argsort(ROWS, axis=None, kind="stable")),
    "warp_sort": ("i32", ROWS, "i32", np.sort(ROWS.reshape(-1, 64))),
    "block_scan": ("i64", ROWS << 30, "i64", np.append(ROWS.cumsum(), ROWS.max()) << 30),
    "block_histogram": ("u8", BYTES, "u32", np.bincount(BYTES, minlength=128)),
    "cluster_histogram": ("u8", BYTES, "u32", np.bincount(BYTES, minlength=128)),
    "groups": ("i32", FIRST, "i32", groups()),
    "wide_tiles": ("i32", FIRST, "i32", FIRST.reshape(2, 64).sum(1).repeat(64)),
    "grid_scan": ("i32", ROWS, "i32", ROWS.cumsum()),
    "copy_with_barrier": ("i32", ROWS, "i32", ROWS[:, ::-1]),
    "copy_with_pipeline": ("i32", ROWS, "i32", ROWS[:, ::-1]),
    "copy_with_group": ("i32", ROWS, "i32", ROWS[:, ::-1]),
    "locked_sum": ("i32", FIRST, "i32", FIRST.sum()),
    **{f"gram_{name}": (dtype, SMALL, sums, SMALL @ SMALL.T) for name, dtype, sums in [
        ("f16", "f16", "f16"), ("bf16", "bf16", "f32"), ("tf32", "f32", "f32"), ("i8", "i8", "i32"),
        ("f64", "f64", "f64")]},
}
LANGUAGE = {
    "pairs_f16": ("f16", SMALL, "f16", pairs()),
    "pairs_bf16": ("bf16", SMALL, "bf16", pairs()),
    "doubles": ("f64", REALS, "f64", doubles()),
    "variables": ("i32", FIRST, "i32", variables()),
    "local_sort": ("i32", INTEGERS, "i32", np.sort(INTEGERS.reshape(-1, 16))),
    "calls": ("i32", FIRST, "i32", calls()),
}


def compiled(folders, name, *options):
    ptx = folders.mktemp("nvcc") / f"{name}.ptx"
    source = ROOT / f"tests/cli/gpu/nvcc/{name}.cu"
    subprocess.run(["nvcc", "-ptx", "-std=c++17", *options, source, "-o", ptx], check=True)
    return ptx


@pytest.fixture(scope="module")
def libraries(tmp_path_factory):
    return compiled(tmp_path_factory, "libraries", "-arch=sm_90", "-lineinfo")


@pytest.fixture(scope="module")
def debug_build(tmp_path_factory):
    return compiled(tmp_path_factory, "language", "-arch=sm_80", "-G")


def check(ptx, entry, gpu, x_type, x, y_type, expected):
    # No buffer holds f64, so those travel as their bits.
    np.save("x", x.astype(np.float64).view(np.uint64) if x_type == "f64" else x)
    Path("launch.yaml").write_text(f"""kernel: {ptx}
entry: {entry}
grid: [{4 if entry.startswith(("cluster", "grid")) else 1}]
block: [128]
buffers:
  x: {{file: x.npy, dtype: {x_type.replace("f64", "u64")}}}
  y: {{dtype: {y_type.replace("f64", "u64")}, shape: [{np.size(expected)}]}}
args: [x, y]
""")
    report(f"launch.yaml -p {gpu} --out y=y.npy")
    if y_type == "f64":
        np.testing.assert_allclose(np.load("y.npy").view(np.float64), np.ravel(expected), rtol=1e-15)
    else:
        np.testing.assert_array_equal(np.load("y.npy"), np.ravel(expected))


@pytest.mark.parametrize("entry", LIBRARIES)
def test_nvidias_libraries_agree_with_numpy(entry, libraries):
    check(libraries, entry, "h100", *LIBRARIES[entry])


@pytest.mark.parametrize("entry, gpu", list(zip(LANGUAGE, ["a100", "rtx-4000-ada", "h100"] * 2)))
def test_a_debug_build_agrees_with_numpy(entry, gpu, debug_build):
    check(debug_build, entry, gpu, *LANGUAGE[entry])
