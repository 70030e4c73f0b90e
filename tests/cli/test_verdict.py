"""The verdict, held against what really happens when a resource is halved or doubled."""

import json
import random
import re
from pathlib import Path

import pytest
from harness import report, sets, systole
from kernels import build

CUBE = "matmul --m 2048 --n 2048 --k 2048"

# The settings that make each unit faster in proportion.
TPU = {"mxu": ["mxu.count"], "hbm": ["hbm.bandwidth"], "vmem": ["vmem.port_width"], "dma": ["dma.bandwidth"],
       "vpu": ["vpu.alu_slots", "vpu.load_slots", "vpu.store_slots"], "pcie": ["pcie.bandwidth"], "ici": ["ici.bandwidth"]}
GPU = {"sm": ["sm.count"], "hbm": ["hbm.bandwidth"], "l2": ["l2.bandwidth"], "pcie": ["pcie.bandwidth"],
       "nvlink": ["nvlink.bandwidth"]}


def judged(options):
    result = report(options if ".trace" in options else f"{options} --timing-only")
    shares = result["verdict"]["shares"]
    assert sum(share["cycles"] for share in shares) == result["cycles"]
    assert [share["cycles"] for share in shares] == sorted((share["cycles"] for share in shares), reverse=True)
    assert sum(origin["cycles"] for origin in result["verdict"]["chain"]) <= result["cycles"]
    return result


def cycles_by_owner(result):
    return {(share["unit"], share["cause"]): share["cycles"] for share in result["verdict"]["shares"]}


def scaled(result, key, factor):
    """An option that multiplies one of a run's settings; nothing if the platform lacks it."""
    value = result["platform"]["config"]
    for part in key.split("."):
        value = value.get(part, {})
    number = re.fullmatch(r"([\d.]+)(.*)", str(value))
    return sets({key: f"{float(number[1]) * factor:g}{number[2]}"}) if number else ""


def assert_idle_units_gain_nothing(options, result, knobs, may_replan=False):
    """All at once, which can only gain more than each alone."""
    doubled = " ".join(scaled(result, key, 2) for unit in result["verdict"]["idle"] for key in knobs.get(unit, []))
    faster = judged(f"{options} {doubled}")
    replanned = faster["workload"]["notes"] != result["workload"]["notes"]
    assert faster["cycles"] >= 0.98 * result["cycles"] or (replanned and may_replan), result["verdict"]


@pytest.mark.parametrize("options, owner, key, factor, idle", [
    ("attention --heads 2 --q-len 4096 --head-dim 128", ("mxu", "busy"), "mxu.count", 0.5, "vmem"),
    ("matmul --m 8 --n 8192 --k 8192", ("hbm", "bandwidth"), "hbm.bandwidth", 0.5, "vpu"),
    ("copy --bytes 64MiB -p tpu-v4", ("hbm", "bandwidth"), "hbm.bandwidth", 0.5, "mxu"),
    (f"{CUBE} --set vmem.port_width=128B", ("vmem", "bandwidth"), "vmem.port_width", 0.5, "hbm"),
    ("copy --bytes 16MiB --set dma.bandwidth=50GB/s", ("dma", "bandwidth"), "dma.bandwidth", 0.5, "vmem"),
    ("softmax --rows 4096 --cols 2048 --set vpu.sublanes=2 --set hbm.bandwidth=8TB/s", ("vpu", "busy"), "vpu.sublanes", 0.5, "mxu"),
    (f"{CUBE} --from-host", ("pcie", "bandwidth"), "pcie.bandwidth", 0.5, "hbm"),
    ("matmul --m 64 --n 64 --k 64 --set dma.startup=2us", ("dma", "startup"), "dma.startup", 2, "vpu"),
    ("copy --bytes 64 --set launch=5us", ("host", "launch"), "launch", 2, "mxu"),
    ("all-gather --bytes 32MiB --slice 2x2", ("ici", "bandwidth"), "ici.bandwidth", 0.5, "mxu"),
    ("all-to-all --bytes 1MiB --slice 3 --skew 4", ("ici", "bandwidth"), "ici.bandwidth", 0.5, "mxu"),
    ("all-reduce --bytes 4KiB --slice 2x4 --set ici.latency=3us", ("ici", "latency"), "ici.latency", 2, "hbm"),
    ("matmul --m 512 --n 512 --k 512 -p a100 --set sm.count=2", ("sm", "tensor"), "sm.count", 0.5, "pcie"),
    ("add --rows 512 --cols 2048 -p a100 --set hbm.bandwidth=200GB/s", ("hbm", "bandwidth"), "hbm.bandwidth", 0.5, "pcie"),
    ("add --rows 128 --cols 1024 -p h100 --from-host --set pcie.bandwidth=8GB/s", ("pcie", "bandwidth"), "pcie.bandwidth", 0.5, "l2"),
    ("all-gather --bytes 1MiB -p h100 --slice 2 --set nvlink.bandwidth=10GB/s", ("nvlink", "bandwidth"), "nvlink.bandwidth", 0.5, "hbm"),
])
def test_what_it_names_slows_the_run_and_what_it_calls_idle_gains_nothing(options, owner, key, factor, idle):
    result = judged(options)
    top = result["verdict"]["shares"][0]
    assert (top["unit"], top["cause"]) == owner and top["share"] > 0.5
    # With half of it, its unit's share takes about twice as long.
    slower = judged(f"{options} {scaled(result, key, factor)}")
    owned = sum(cycles for (unit, _), cycles in cycles_by_owner(result).items() if unit == top["unit"])
    assert slower["cycles"] == pytest.approx(result["cycles"] + owned, rel=0.2)
    assert slower["cycles"] > 1.4 * result["cycles"]
    assert idle in result["verdict"]["idle"]
    assert_idle_units_gain_nothing(options, result, GPU if "sm" in result["platform"]["config"] else TPU)


@pytest.mark.parametrize("options", [
    "all-to-all --bytes 1MiB --slice 4x4",
    "all-to-all --bytes 1MiB --slice 3 --skew 4",
    "all-gather --bytes 1MiB --slice 3x3 --set ici.cut_links=0-1",
    "collective-permute --bytes 256KiB --slice 5 --shift 2 --set ici.slow_links=1-2:10",
    "all-reduce --bytes 4KiB --slice 2x4 --placement random",
])
def test_a_message_that_queues_at_other_chips_waits_for_bandwidth_and_not_for_latency(options):
    result = judged(options)
    added = judged(f"{options} {scaled(result, 'ici.latency', 2)}")["cycles"] - result["cycles"]
    assert cycles_by_owner(result)["ici", "latency"] == pytest.approx(added, abs=0.15 * result["cycles"])


@pytest.mark.parametrize("seed", range(12))
def test_on_random_chips_the_named_unit_matters_and_the_idle_ones_do_not(seed):
    draw = random.Random(seed)
    side = lambda: draw.choice([8, 200, 1024, 3000])
    # A verdict speaks of one plan. On a changed chip a planner may find a better one, unless the tiles are fixed.
    work = draw.choice([f"matmul --m {side()} --n 2048 --k {side()} --tiles 256x512x256 --kernel {draw.choice(['serial', 'double-buffered'])}",
                        f"rmsnorm --rows {4 * side()} --cols 1024", f"add --rows {4 * side()} --cols 1024"])
    options = f"{work} " + sets({"hbm.bandwidth": f"{draw.choice([50, 400, 3200])}GB/s", "mxu.count": draw.choice([2, 4]),
                                 "vmem.port_width": f"{draw.choice([128, 1024, 4096])}B", "vpu.sublanes": draw.choice([2, 8]),
                                 "dma.bandwidth": f"{draw.choice([100, 2000])}GB/s"})
    result = judged(options)
    assert_idle_units_gain_nothing(options, result, TPU, may_replan="--tiles" not in work)
    top = next(share for share in result["verdict"]["shares"] if share["cause"] in ("busy", "bandwidth") and share["unit"] in TPU)
    slower = judged(f"{options} {scaled(result, 'vpu.sublanes' if top['unit'] == 'vpu' else TPU[top['unit']][0], 0.5)}")
    assert slower["cycles"] > result["cycles"] + (top["cycles"] / 2 if top["share"] > 0.5 else 0), result["verdict"]


def test_a_slow_engine_that_waits_for_buffers_keeps_the_mxu_on_the_chain():
    options = "matmul --m 200 --n 2048 --k 3000 --tiles 256x512x256 --set dma.bandwidth=100GB/s"
    result = judged(f"{options} --set mxu.count=2")
    assert judged(f"{options} --set mxu.count=4")["cycles"] < 0.98 * result["cycles"]
    assert "mxu" not in result["verdict"]["idle"]
    assert cycles_by_owner(result).get(("hbm", "latency"), 0) < 0.05 * result["cycles"]


def test_padding_and_fill_are_those_of_the_arrays_formula():
    # One fold on a 128x128 array with one buffer takes 2R + C + T - 2 cycles, and uses 64 x 32 of its PEs.
    result = judged("matmul -p array --set mxu.buffers=1 --m 4096 --n 32 --k 64")
    assert cycles_by_owner(result) == {("mxu", "busy"): 512, ("mxu", "padding"): 3584, ("mxu", "fill"): 3 * 128 - 2}
    assert "roofline" not in result


@pytest.mark.parametrize("then", ["submit", "signal"])
def test_slow_firmware_is_named_whether_it_submits_late_or_signals_late(then):
    early = "dma_at(0).submit(copy, {.wait = {SemaphoreCount::of(0, 1)}});" if then == "signal" else ""
    late = "CoreBus::write(semaphores::kSignal.at(map::kSemaphores), SemaphoreCount::of(0, 1).word);" if early else "dma_at(0).submit(copy, {});"
    build(f"""
void k(Array x) {{
  const DmaCommand copy{{x.address, x.address + 64, 64}};
  {early}
  for (volatile int i = 0; i < 20000; i = i + 1) {{}}
  {late}
}}
SYSTOLE_KERNEL(k);
""", "buffers:\n  x: {dtype: u8, shape: [128]}\nargs: [x]\n")
    result = judged("k.yaml")
    scalar = next(unit for unit in result["units"] if unit["kind"] == "scalar")
    owners = cycles_by_owner(result)
    assert owners["scalar", "busy"] == pytest.approx(scalar["cycles"]["busy"], rel=0.01)
    assert (owners["host", "launch"], owners["dma", "startup"]) == (450, 750)  # 300 and 500 ns


def test_a_models_chain_counts_its_layers_together():
    Path("model.json").write_text(json.dumps({
        "model_type": "llama", "hidden_size": 1024, "intermediate_size": 8192, "num_hidden_layers": 8,
        "num_attention_heads": 8, "num_key_value_heads": 2, "vocab_size": 256}))
    result = judged("model.json --phase decode --context 64")
    assert result["verdict"]["shares"][0]["text"] == "waiting for HBM"
    # Its three matrices are nine tenths of the weights.
    longest = result["verdict"]["chain"][0]
    assert longest["name"] == "copy layer*/mlp" and 0.6 < longest["share"] < 0.95


def test_a_trace_is_bound_by_its_own_pace_or_by_the_memory():
    def play(gap, stride, options=""):
        Path("t.trace").write_text("".join(f"{stride * i:#x} READ {gap * i}\n" for i in range(4000)))
        result = judged(f"t.trace -p dram-ddr3 {options}")
        return result["verdict"]["shares"][0]["cause"], result["cycles"], result["verdict"]["idle"]

    cause, cycles, _ = play(0, 64)
    assert cause == "bandwidth" and play(0, 64, "--set hbm.bandwidth=6.4GB/s")[1] > 1.9 * cycles
    cause, cycles, idle = play(100, 64)
    assert (cause, idle) == ("pace", ["hbm"]) and play(100, 64, "--set hbm.bandwidth=25.6GB/s")[1] > 0.999 * cycles
    cause, cycles, _ = play(0, 1 << 18)  # Each opens another row of one bank.
    assert cause == "rows" and play(0, 1 << 18, "--set hbm.bandwidth=25.6GB/s")[1] > 0.9 * cycles


def test_the_summary_gives_the_verdict_and_the_place_under_the_roofline():
    options = "matmul --m 8 --n 8192 --k 8192"
    result = judged(options)
    intensity = 2 * 8 * 8192 * 8192 / (2 * (8192 * 8192 + 2 * 8 * 8192))
    assert result["roofline"] == pytest.approx({
        "flops_per_byte": intensity, "ridge_flops_per_byte": 4 * 128 * 128 * 2 * 1.5 / 819, "roof_flops_per_s": intensity * 819e9,
        "share": result["flops"] / (result["time_us"] * 1e-6) / (intensity * 819e9)})
    text = systole(f"run {options} --timing-only").stdout
    assert re.search(r"\n  verdict +9\d\.\d% waiting for HBM; ", text) and result["verdict"]["text"] in text
    assert f"{100 * result['roofline']['share']:.1f}% of the memory roof" in text
