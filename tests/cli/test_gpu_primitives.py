"""The example kernels of sw/gpu/examples, against NumPy."""

import re
from pathlib import Path

import numpy as np
import pytest
from harness import ROOT, report, systole

EXAMPLES = ROOT / "sw/gpu/examples"
GPUS = ("a100", "h100", "rtx-4000-ada")


def integers(rng, n):
    return rng.integers(-1000, 1000, n, np.int32)


def reduce(rng, n):
    # Eighths add up exactly in f32, in any order.
    x = (rng.integers(-64, 100, 5 * n) / 8).astype(np.float16)
    return {"n": 5 * n}, {"x": x}, {"total": [x.sum(dtype=np.float64)]}


def scan(rng, n):
    x = integers(rng, n)
    return {"n": n}, {"x": x}, {"y": np.cumsum(x)}


def segmented_scan(rng, n):
    x = integers(rng, n)
    heads = rng.random(n) < np.where(np.arange(n) < n // 4, 0.2, 0.001)
    y = np.concatenate([np.cumsum(segment) for segment in np.split(x, np.flatnonzero(heads))])
    return {"n": n}, {"x": x, "heads": heads}, {"y": y}


def compact(rng, n):
    x = integers(rng, n)
    kept = x[x > 0]
    return {"n": n}, {"x": x}, {"y": np.pad(kept, (0, n - len(kept))), "count": [len(kept)]}


def histogram(rng, n):
    x = (256 * rng.random(n) ** 3).astype(np.uint8)
    return {"n": n}, {"x": x}, {"counts": np.bincount(x, minlength=256)}


def merge(rng, n):
    a, b = np.sort(integers(rng, n)), np.sort(integers(rng, rng.integers(1, 2 * n + 1)))
    return {"a_size": n, "b_size": len(b), "n": n + len(b)}, {"a": a, "b": b}, {"y": np.sort(np.concatenate([a, b]))}


def matrix(rng, n):
    rows = rng.integers(1, min(n, 200) + 1)
    cols = min(n // rows, 512)
    return {"rows": rows, "cols": cols}, integers(rng, (rows, cols)).astype(np.float32)


def stencil(rng, n):
    sizes, x = matrix(rng, n)
    edged = np.pad(x, 1)
    return sizes, {"x": x}, {"y": edged[:-2, 1:-1] + edged[2:, 1:-1] + edged[1:-1, :-2] + edged[1:-1, 2:] - 4 * x}


def transpose(rng, n):
    sizes, x = matrix(rng, n)
    return sizes, {"x": x}, {"y": x.T}


PROBLEMS = {
    "compact": compact, "histogram": histogram, "merge": merge, "reduce_by_shuffles": reduce,
    "reduce_on_tensor_cores": reduce, "scan_across_blocks": scan, "scan_in_a_block": scan, "scan_in_a_warp": scan,
    "segmented_scan": segmented_scan, "stencil": stencil, "transpose_padded": transpose,
    "transpose_with_conflicts": transpose,
}


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    """A folder with the PTX of each source, so that a test of many sizes need not compile for each."""
    folder = tmp_path_factory.mktemp("examples")
    for source in EXAMPLES.glob("*.cu"):
        systole(f"cc {source} -o {folder / source.stem}.ptx")
    return folder


def resized(name, sizes, compiled):
    text = re.sub(r"kernel: (\w+)\.cu", rf"kernel: {compiled}/\1.ptx", (EXAMPLES / f"{name}.yaml").read_text())
    Path("launch.yaml").write_text(re.sub(r"&(\w+) \d+", lambda anchor: f"&{anchor[1]} {sizes[anchor[1]]}", text))
    return "launch.yaml"


def test_every_launch_file_is_tested_and_documented():
    assert sorted(path.stem for path in EXAMPLES.glob("*.yaml")) == sorted(PROBLEMS)
    page = (ROOT / "docs/primitives.md").read_text()
    assert all(f"`{name}`" in page for name in PROBLEMS)


@pytest.mark.parametrize("seed, name", list(enumerate(PROBLEMS)))
def test_a_primitive_agrees_with_numpy(seed, name, compiled):
    rng = np.random.default_rng(seed)
    # Less than a warp, whole tiles, and more tiles than blocks with a ragged one at the end.
    lengths = (rng.integers(1, 32), 256 * rng.integers(1, 9), rng.integers(17_000, 30_000) | 1)
    for gpu, n in zip(np.roll(GPUS, seed), lengths):
        sizes, inputs, outputs = PROBLEMS[name](rng, n)
        for buffer, values in inputs.items():
            np.save(buffer, values)
        files = [f"--in {buffer}={buffer}.npy" for buffer in inputs]
        files += [f"--out {buffer}={buffer}.npy" for buffer in outputs]
        report(f"{resized(name, sizes, compiled)} -p {gpu} {' '.join(files)}")
        for buffer, expected in outputs.items():
            np.testing.assert_array_equal(np.load(f"{buffer}.npy"), expected, f"{buffer} on {gpu}, with {sizes}")


@pytest.mark.parametrize("seed, name", [(seed, name) for seed, name in enumerate(PROBLEMS) if "transpose" not in name])
def test_a_launch_file_runs_as_it_is(seed, name):
    assert report(f"{EXAMPLES / name}.yaml -p {GPUS[seed % 3]}")["profile"]["entry"] == name


def test_padding_rids_the_transpose_of_its_bank_conflicts():
    plain, padded = (report(f"{EXAMPLES}/transpose_{name}.yaml -p h100") for name in ("with_conflicts", "padded"))
    columns = 16 * 16 * 32  # Each of 16 x 16 tiles is stored by rows, in one pass each, and loaded by columns.
    assert plain["profile"]["bank_conflicts"] == 31 * columns
    assert plain["profile"]["shared_passes"] == (1 + 32) * columns
    assert padded["profile"]["bank_conflicts"] == 0
    assert padded["profile"]["shared_passes"] == 2 * columns
    assert plain["cycles"] > padded["cycles"]
