"""What sets each generation of chip apart, and the way to the host."""

from pathlib import Path

import numpy as np
import pytest
from harness import refusal, report, sets, systole, timing, units
from kernels import build

# In 10^12 operations a second, as Google publishes them. edge-npu's are 2 x 32 x 32 a cycle at 1 GHz, and twice that.
PEAKS = {
    "tpu-v1": {"i8": 92},
    "tpu-v2": {"bf16": 46, "i8": 46},
    "tpu-v3": {"bf16": 123, "i8": 123},
    "tpu-v4": {"bf16": 275, "i8": 275},
    "tpu-v5e": {"bf16": 197, "i8": 394, "f8e4m3": 197},
    "tpu-v5p": {"bf16": 459, "i8": 918},
    "tpu-v6e": {"bf16": 918, "i8": 1836},
    "tpu-v7x": {"bf16": 2307, "f8e4m3": 4614, "f8e5m2": 4614},
    "edge-npu": {"bf16": 2.048, "i8": 4.096},
}
LARGE = {"tpu-v1": "--m 2888 --n 2048 --k 2048 --out-dtype i8", "edge-npu": "--m 1024 --n 1024 --k 1024",
         "tpu-v6e": "--m 8192 --n 8192 --k 16384", "tpu-v7x": "--m 16384 --n 16384 --k 16384"}


def tera_ops(result):
    return result["flops"] / result["time_us"] / 1e6


@pytest.mark.parametrize("preset, dtype", [(preset, dtype) for preset in PEAKS for dtype in PEAKS[preset]])
def test_a_large_product_nears_the_published_peak(preset, dtype):
    sizes = LARGE.get(preset, "--m 4096 --n 4096 --k 8192")
    result = report(f"matmul -p {preset} {sizes} --dtype {dtype} --timing-only")
    assert tera_ops(result) / result["utilization"] == pytest.approx(PEAKS[preset][dtype], rel=0.005)
    assert result["utilization"] >= 0.8


@pytest.mark.parametrize("preset", PEAKS)
def test_every_chip_multiplies_integers_exactly_from_the_host(preset):
    rng = np.random.default_rng(0)
    a, b = (rng.integers(-128, 128, shape).astype(np.int8) for shape in [(70, 1500), (1500, 600)])
    np.save("a.npy", a)
    np.save("b.npy", b)
    result = report(f"matmul -p {preset} --in a=a.npy --in b=b.npy --out c=c.npy --from-host")
    assert np.array_equal(np.load("c.npy"), a.astype(np.int64) @ b)
    widened = any("bf16 rate" in note for note in result["workload"]["notes"])
    assert widened == (preset in ("tpu-v2", "tpu-v3", "tpu-v7x"))


@pytest.mark.parametrize("side", [2048, 4096, 8192])
@pytest.mark.parametrize("batch, expected", [(64, 4), (200, 13)])
def test_v1_starves_for_weights(side, batch, expected):
    result = report(f"matmul -p tpu-v1 --m {batch} --n {side} --k {side} --timing-only")
    assert tera_ops(result) == pytest.approx(expected, rel=0.08)
    assert result["memory"]["hbm"] == {"read_bytes": side * side, "write_bytes": 0}
    assert result["bound"] == "hbm"


def test_v1_spills_only_the_activations_that_do_not_fit():
    result = report("matmul -p tpu-v1 --m 4096 --n 2048 --k 512 --timing-only")
    assert result["memory"]["hbm"]["write_bytes"] == 4096 * 2048 * 4
    assert {"a lives in VMEM"} < set(result["workload"]["notes"])
    assert any(note.startswith("c does not fit") for note in result["workload"]["notes"])


def test_v1_multiplies_only_integers():
    product = "matmul -p tpu-v1 --m 8 --n 8 --k 8 --check"
    assert "i8 to i32" in report(product)["workload"]["summary"]
    assert "only i8" in refusal(f"run {product} --dtype bf16")
    assert "bf16 to bf16" in report(f"{product} --set mxu.floats=true")["workload"]["summary"]
    build("""
void k() {
  mxu_at(0).submit({.m = 1, .n = 1, .k = 1, .a = {map::kVmem}, .b = {map::kVmem}, .c = {map::kVmem + 64}});
  mxu_at(0).drain();
}
SYSTOLE_KERNEL(k);""")
    assert "only i8, not bf16" in systole("run k.yaml -p tpu-v1", status=1).stderr


@pytest.mark.parametrize("preset, peak, share", [("tpu-v2", 700, 0.5), ("tpu-v3", 900, 0.5), ("tpu-v7x", 7380, 0.5),
                                                 ("tpu-v5p", 2765, 1), ("tpu-v6e", 1638, 1)])
def test_one_core_reads_at_its_share_of_the_hbm(preset, peak, share):
    # Fast loads, so that the arrays keep up with one row of a.
    command = f"matmul -p {preset} --m 1 --n 8192 --k 32768 --timing-only --set mxu.load_rate=8"
    for cores, limit in [("", peak), ("--cores 1", peak * share)]:
        assert 0.85 * limit < 2 * 8192 * 32768 / report(f"{command} {cores}")["time_us"] / 1e3 < limit


def test_cores_with_their_own_hbm_each_use_their_own():
    result = report("matmul -p tpu-v3 --m 256 --n 512 --k 256 --check")
    assert [unit["counters"]["write_bytes"] for unit in units(result, "dram")] == [256 * 512] * 2
    assert "16 GiB" in refusal("run matmul -p tpu-v3 --m 65536 --n 65536 --k 65536 --timing-only --cores 1")


@pytest.mark.parametrize("options, word", [("tpu-v3 --set cores=3", "hbm.channels"),
                                           ("tpu-v3 --set hbm.bandwidth=1MB/s", "hbm.bandwidth"),
                                           ("tpu-v1 --set cores=2", "vmem.activations")])
def test_contradictory_chips_are_refused(options, word):
    assert word in refusal(f"show {options}")


def one_dma_us(size, memory, settings=None):
    """The time that a v4's engine spends on one copy into VMEM."""
    Path("k.yaml").write_text(f"kernel: k.elf\nbuffers:\n  x: {{dtype: u8, shape: [{size}], memory: {memory}}}\n"
                              f"args: [x, {{u64: {size}}}]\n")
    result = report(f"k.yaml -p tpu-v4 --cores 1 --timing-only {sets(settings or {})}")
    assert result["memory"][memory]["read_bytes"] == size
    return (result["cycles"] - units(result, "dma")[0]["cycles"]["idle"]) / 1050


ONE_DMA = """
void k(const uint8_t* x, uint64_t size) {
  dma_at(0).submit({reinterpret_cast<Address>(x), map::kVmem, size});
  dma_at(0).drain();
}
SYSTOLE_KERNEL(k);"""


def test_one_dma_on_v4_takes_what_was_measured():
    build(ONE_DMA)
    for size in (1 << 10, 1 << 18, 1 << 20, 1 << 24):
        assert one_dma_us(size, "hbm") == pytest.approx(0.65 + size / 1023e3, rel=0.03)


def test_a_dma_from_cmem_takes_its_ports_time():
    build(ONE_DMA)
    size = 1 << 22
    usual = one_dma_us(size, "cmem")
    assert one_dma_us(size, "cmem", {"cmem.port_width": "64B"}) == pytest.approx(0.5 + size / 64 / 1050, rel=0.01)
    assert one_dma_us(size, "cmem", {"cmem.latency": "10500 cycles"}) > usual + 10
    assert "cmem.size" in refusal("run k.yaml -p tpu-v4 --set cmem.size=2MiB")


@pytest.mark.parametrize("preset, bytes_per_us", [("tpu-v5e", 16e3), ("tpu-v6e", 32e3)])
def test_from_host_adds_the_links_time_around_the_kernel(preset, bytes_per_us):
    command = f"matmul -p {preset} --m 1024 --n 2048 --k 512 --set hbm.t_rfc=0ns"  # Refreshes would fall elsewhere.
    plain, staged = report(f"{command} --timing-only"), report(f"{command} --from-host --check")
    inputs, outputs = 2 * 512 * (1024 + 2048), 2 * 1024 * 2048
    assert [step["name"] for step in staged["steps"]] == ["host-to-device", "matmul", "device-to-host"]
    sent, kernel, fetched = (step["time_us"] for step in staged["steps"])
    assert 0 < sent - inputs / bytes_per_us < 3 and 0 < fetched - outputs / bytes_per_us < 3
    assert kernel == pytest.approx(plain["time_us"], abs=0.05)
    assert sum(step["cycles"] for step in staged["steps"]) == staged["cycles"]
    assert staged["memory"]["host"] == {"read_bytes": inputs, "write_bytes": outputs}
    assert (staged["check"], staged["bound"], staged["flops"]) == ("pass", "pcie", plain["flops"])
    assert timing(report(f"{command} --from-host --timing-only")) == timing(staged)


def test_max_cycles_stops_any_step_of_a_run_from_the_host():
    command = "softmax --rows 64 --cols 512 --from-host"
    whole = report(f"{command} --check")
    assert report(f"{command} --max-cycles {whole['cycles']}")["cycles"] == whole["cycles"]
    for end in np.cumsum([step["cycles"] for step in whole["steps"]])[:2]:
        for limit in (end - 1, end, end + 1):
            assert report(f"{command} --max-cycles {limit}", status=1)["cycles"] == limit


def test_a_bare_array_has_no_host():
    assert "--from-host" in refusal("run matmul -p array --m 8 --n 8 --k 8 --from-host")


def test_a_link_that_carries_one_way_and_then_the_other_is_the_bound():
    assert report("copy --bytes 1MiB --from-host --timing-only")["bound"] == "pcie"
