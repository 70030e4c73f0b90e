"""The HAL's pipelining helper. Race detection is on, so each run also shows that its waits are enough."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from harness import ROOT, report, sets, systole, timing, units
from kernels import build, failure, line_of

MACHINES = [
    {},
    {"dma.count": 1, "dma.queue_depth": 1, "mxu.queue_depth": 1, "vpu.queue_depth": 1},
    {"cores": 3, "dma.count": 2, "mxu.count": 3, "mxu.rows": 8, "mxu.cols": 4},
    {"mxu.count": 9, "mxu.rows": 4, "mxu.cols": 4, "mxu.dataflow": "os", "dma.count": 5, "dma.startup": "0us"},
]


@pytest.fixture(scope="module")
def fused_elf(tmp_path_factory):
    path = tmp_path_factory.mktemp("fused") / "fused.elf"
    systole(f"cc {ROOT}/docs/tutorial/fused.cpp -o {path}")
    return path


def fused(elf, m, n, k, block, random):
    """Writes a launch of small whole numbers, whose sums are exact, and returns the right answer."""
    shutil.copy(elf, "k.elf")
    x, w, bias = (random.integers(-4, 5, shape).astype(np.float32) for shape in ((m, k), (k, n), n))
    for name, array in {"x": x, "w": w, "bias": bias}.items():
        np.save(name, array)
    Path("k.yaml").write_text(
        f"""kernel: k.elf
buffers:
  x: {{file: x.npy, dtype: bf16}}
  w: {{file: w.npy, dtype: bf16}}
  bias: {{file: bias.npy}}
  y: {{dtype: f32, shape: [{m}, {n}]}}
args: [x, w, bias, y, {{u32: {block}}}]"""
    )
    return np.maximum(x @ w + bias, 0)


@pytest.mark.parametrize("seed", range(16))
def test_ragged_blocks_give_exact_results_on_any_machine(fused_elf, seed):
    random = np.random.default_rng(seed)
    m, n, k = random.integers(1, 150, 3)
    expected = fused(fused_elf, m, n, k, random.integers(9, 70), random)
    options = f"k.yaml {sets(MACHINES[seed % len(MACHINES)])}"
    result = report(f"{options} --out y=y.npy")
    assert np.array_equal(np.load("y.npy"), expected)
    assert result["flops"] == 2 * m * n * k
    assert timing(report(f"{options} --timing-only")) == timing(result)


def test_a_block_moves_only_when_its_index_changes(fused_elf):
    fused(fused_elf, 128, 192, 64, 64, np.random.default_rng(0))
    # x's blocks stay for a whole row of y's; w and the bias pass once for each of the two rows.
    traffic = report("k.yaml")["memory"]["hbm"]
    assert traffic == {"read_bytes": 128 * 64 * 2 + 2 * (64 * 192 * 2 + 192 * 4), "write_bytes": 128 * 192 * 4}
    fused(fused_elf, 64, 64, 256, 64, np.random.default_rng(0))
    assert report("k.yaml")["memory"]["hbm"]["write_bytes"] == 64 * 64 * 4


def test_cores_share_the_steps(fused_elf):
    fused(fused_elf, 256, 256, 256, 64, np.random.default_rng(0))
    result = report("k.yaml --set cores=2 --set mxu.count=1")
    assert [mxu["counters"]["flops"] for mxu in units(result, "mxu")] == [256**3, 256**3]


def test_transfers_hide_behind_the_products(fused_elf):
    fused(fused_elf, 1, 1, 1, 1, np.random.default_rng(0))
    big = "{dtype: bf16, shape: [4096, 4096]}"
    Path("k.yaml").write_text(
        f"kernel: k.elf\nbuffers: {{x: {big}, w: {big}, y: {big}, b: {{dtype: f32, shape: [4096]}}}}\n"
        "args: [x, w, b, y, {u32: 1024}]"
    )
    assert report("k.yaml --timing-only --race-check")["utilization"] > 0.85


BATCHED = """
void k(Array a, Array b, Array c) {
  Core core;
  Input as(core, a, {a.rows, a.cols}, [](const Step& s) { return BlockIndex{0, 0, s[0]}; });  // as
  Input bs(core, b, {128, b.cols}, [](const Step& s) { return BlockIndex{s[1], 0, s[0]}; });
  Output cs(core, c, {c.rows, 128}, [](const Step& s) { return BlockIndex{0, s[1], s[0]}; });
  pipeline(core, Grid(c.planes, blocks_in(c.cols, 128)).shared(2), [&](const Step&, Tile x, Tile y, Tile z) {
    core.matmul(z, x, y.transposed());
  }, as, bs, cs);
}
SYSTOLE_KERNEL(k);"""


def test_int8_planes_times_transposes_count_against_the_int8_peak():
    a, b = (np.random.default_rng(n).integers(-128, 128, (2, 3, n, 70), np.int8) for n in (50, 300))
    np.save("a", a)
    np.save("b", b)
    launch = "buffers: {a: {file: a.npy}, b: {file: b.npy}, c: {dtype: i32, shape: [2, 3, 50, 300]}}\nargs: [a, b, c]"
    build(BATCHED, launch)
    result = report("k.yaml --out c=c.npy --set mxu.int8_rate=2 --set mxu.bf16_rate=1")
    assert np.array_equal(np.load("c.npy"), a.astype(np.int32) @ b.astype(np.int32).swapaxes(2, 3))
    assert result["flops"] == 2 * 6 * 50 * 300 * 70
    assert result["utilization"] == pytest.approx(result["flops"] / (2 * 4 * 128 * 128 * 2 * result["cycles"]))


@pytest.mark.parametrize(
    "a, options, message, marker",
    [
        ("[1, 50, 70]", "", "block (0, 0) of plane 1, but the array has 1 by 1 blocks in 1 planes", "// as"),
        ("[2, 50, 71]", "", "[50, 71] times [70, 128] does not give [50, 128]", "core.matmul"),
        ("[2, 50, 70]", "--set vmem.size=4KiB", "VMEM is full", "// as"),
        ("[2, 50, 70]", "--set semaphores=7", "needs 8 semaphores", "Core core"),
    ],
)
def test_a_misuse_names_the_authors_line(a, options, message, marker):
    shapes = {"a": a, "b": "[2, 300, 70]", "c": "[2, 50, 300]"}
    buffers = "".join(f"  {name}: {{dtype: f32, shape: {shape}}}\n" for name, shape in shapes.items())
    build(BATCHED, f"buffers:\n{buffers}args: [a, b, c]")
    text = failure(options)
    assert message in text and line_of(marker) in text
