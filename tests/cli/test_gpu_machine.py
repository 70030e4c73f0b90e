"""Microbenchmarks recover the GPUs' published figures, and each setting has its effect."""

import json
import re
from pathlib import Path

import gpu_probes as probes
import pytest
import yaml
from harness import ROOT, is_cost, refusal, report, sets, systole

# From NVIDIA's data sheets and Luo et al. Latencies are in cycles, lanes are of one SM, and rates are a second.
PUBLISHED = {
    "a100": dict(alu=4, shared=29, l1=33, l2=206, dram=552, mma=24, lanes=(64, 64, 32, 16), f32=19.5e12, mma_sync=312e12,
                 l2_rate=5.4e12, dram_rate=1732e9),
    "h100": dict(alu=4, shared=29, l1=32, l2=280, dram=689, mma=24, lanes=(128, 64, 64, 16), f32=67e12,
                 mma_sync=0.63 * 989e12, l2_rate=7e12, dram_rate=3169e9),
    "rtx-4000-ada": dict(alu=4, shared=30, l1=34, l2=274, dram=625, mma=24, lanes=(128, 64, 2, 16), f32=26.7e12,
                         mma_sync=107e12, l2_rate=2.5e12, dram_rate=360e9),
}  # fmt: skip


@pytest.fixture(scope="module")
def measure(tmp_path_factory):
    folder = tmp_path_factory.mktemp("probes")
    return lambda probe, gpu="h100", settings={}: probe.simulate(folder, f"-p {gpu} {sets(settings)}")


def chip(result):
    """SMs times hertz."""
    return result["platform"]["config"]["sm"]["count"] * result["cycles"] / result["time_us"] * 1e6


def sustained_rate(measure, shorter, longer, *where):
    """Of what the longer run reads besides, so that the launch and the cold start drop out."""
    first, second = (measure(probe, *where)[1]["time_us"] for probe in (shorter, longer))
    return (probes.bytes_of(longer) - probes.bytes_of(shorter)) / (second - first) * 1e6


@pytest.mark.parametrize("gpu", PUBLISHED)
def test_chains_recover_the_latencies(measure, gpu):
    got = measure(probes.LATENCIES, gpu)[0] | measure(probes.MEMORY, gpu)[0]
    for name in ("alu", "mma", "shared", "l1", "l2", "dram"):
        assert got[name] == pytest.approx(PUBLISHED[gpu][name], rel=0.1), name


@pytest.mark.parametrize("gpu", PUBLISHED)
def test_independent_work_recovers_the_peak_rates(measure, gpu):
    cycles, result = measure(probes.RATES, gpu, {"power.tensor_slowdown": 0})
    lanes = [32 / cycles[name] for name in ("float", "integer", "double", "special")]
    assert lanes == pytest.approx(PUBLISHED[gpu]["lanes"], rel=0.1)
    assert 2 * lanes[0] * chip(result) == pytest.approx(PUBLISHED[gpu]["f32"], rel=0.1)
    assert 2 * 16 * 8 * 16 / cycles["mma"] * chip(result) == pytest.approx(PUBLISHED[gpu]["mma_sync"], rel=0.1)


def test_wgmma_holds_the_tensor_cores_for_half_of_n_unless_shared_memory_is_slower(measure):
    cycles, result = measure(probes.PRODUCTS)
    assert [cycles["n256"], cycles["n128"]] == pytest.approx([128, 64], rel=0.05)
    assert cycles["n32"] == pytest.approx((64 + 32) * 32 / 128, rel=0.1)
    assert 2 * 64 * 256 * 16 / cycles["n256"] * chip(result) == pytest.approx(989e12, rel=0.1)


def test_one_busy_sm_of_four_loses_a_quarter_of_the_clock_that_it_would_alone(measure):
    def lost(sms):
        hot, cool = (measure(probes.PRODUCTS, "h100", {"sm.count": sms, "power.onset": "0us", "power.tensor_slowdown": one})[1]
                     for one in (2, 0))  # fmt: skip
        return hot["cycles"] - cool["cycles"]

    assert lost(1) > 2048
    assert lost(4) == pytest.approx(lost(1) / 4, rel=0.1)


def test_hoppers_other_paths_have_their_latencies(measure):
    cycles = measure(probes.EXCHANGES)[0]
    assert cycles["remote_shared"] == pytest.approx(200, rel=0.1)
    assert cycles["bulk_load"] - cycles["mbarrier"] == pytest.approx(280 + 105, rel=0.1)


@pytest.mark.parametrize("gpu", PUBLISHED)
def test_streams_of_loads_recover_the_bandwidths(measure, gpu):
    blocks = 2 * yaml.safe_load(systole(f"show {gpu}").stdout)["sm"]["count"]
    cached = sustained_rate(measure, probes.read_all(9, 6, blocks), probes.read_all(9, 9, blocks), gpu)
    assert cached == pytest.approx(PUBLISHED[gpu]["l2_rate"], rel=0.1)
    cold = sustained_rate(measure, probes.read_all(9, 1, blocks), probes.read_all(60, 1, blocks), gpu)
    assert cold == pytest.approx(PUBLISHED[gpu]["dram_rate"], rel=0.1)


SMALL = {"sm.count": 8, "l2.size": "2MiB", "hbm.bandwidth": "200GB/s", "hbm.channels": 16}


def test_a_working_set_past_l2_falls_to_the_speed_of_dram(measure):
    inside, outside = (
        sustained_rate(measure, probes.read_all(mib, 3, 16), probes.read_all(mib, 7, 16), "h100", SMALL) for mib in (1, 4)
    )
    assert inside == pytest.approx(8 * 64 * 1.98e9, rel=0.1)
    assert outside == pytest.approx(200e9, rel=0.1)


def test_bandwidth_rises_with_occupancy_as_littles_law_says(measure):
    rates = [
        sustained_rate(measure, probes.read_all(1, 1, 1, threads), probes.read_all(2, 1, 1, threads), "h100")
        for threads in (32, 64, 128, 256)
    ]
    assert rates[0] == pytest.approx(32 * 64 / 689 * 1.98e9, rel=0.15)
    assert all(later > 1.6 * earlier for earlier, later in zip(rates, rates[1:]))


@pytest.mark.parametrize("stride, passes", [(0, 1), (1, 1), (2, 2), (8, 8), (32, 32), (33, 1)])
def test_a_stride_costs_its_passes_of_shared_memory(measure, stride, passes):
    assert measure(probes.banks(stride))[0]["passes"] == pytest.approx(passes, abs=0.15)


def test_a_divergent_branch_costs_both_sides(measure):
    one, other, both = (measure(probes.divergence(mask))[0]["cycles"] for mask in (0, 0xFFFFFFFF, 1))
    assert [one, other] == pytest.approx([128 * 4] * 2, rel=0.05)
    assert both == pytest.approx(one + other, rel=0.05)


@pytest.mark.parametrize("gpu, stream, graph", [("a100", 2.6, 1.3), ("h100", 2.4, 1.3), ("rtx-4000-ada", 1.6, 0.9)])
def test_an_empty_kernel_takes_its_launch(measure, gpu, stream, graph):
    for mode, microseconds in (("stream", stream), ("graph", graph)):
        probe = probes.Probe("nothing", more={"launch": mode})
        assert measure(probe, gpu)[1]["time_us"] == pytest.approx(microseconds, rel=0.02)


def with_steps(probe, *steps):
    """The probe's kernel, launched once for each step with buffers of its own."""
    path = probe.write(".", "steps")
    launch = yaml.safe_load(path.read_text())
    buffers = {f"{name}{i}": dict(buffer) for i in range(len(steps)) for name, buffer in launch["buffers"].items()}
    call = {key: launch[key] for key in ("kernel", "entry", "grid", "block")}
    listed = [{**call, "args": [f"{arg}{i}" if isinstance(arg, str) else arg for arg in launch["args"]], **step}
              for i, step in enumerate(steps)]  # fmt: skip
    Path("steps.yaml").write_text(json.dumps({"buffers": buffers, "steps": listed}))
    return "steps.yaml -p h100 --timing-only --no-sampling"


def test_two_kernels_that_each_fit_l2_slow_down_together():
    probe = probes.read_all(3, 6, 16)
    settings = sets({**SMALL, "l2.size": "4MiB"})
    apart, together = (report(f"{with_steps(probe, {}, {'stream': stream})} {settings}") for stream in (0, 1))
    read = [result["memory"]["hbm"]["read_bytes"] for result in (apart, together)]
    assert read[0] == 2 * 3 * probes.MIB
    assert read[1] > 4 * read[0]
    assert together["time_us"] > 2 * apart["time_us"]


STREAM = probes.read_all(1, 2, 16, 256)
BLOCKS = probes.nothing(64)
ONE_SM = {"sm.count": 1}
# For each setting: a probe, what else is set, and then a slow and a fast value.
EFFECTS = {
    "clock": (probes.LATENCIES, {}, "1GHz", "2GHz"),
    "sm.count": (STREAM, {}, 2, 4),
    "sm.warps": (BLOCKS, ONE_SM, 4, 8),
    "sm.blocks": (BLOCKS, ONE_SM, 4, 8),
    "sm.registers": (BLOCKS, ONE_SM, 2048, 65536),
    "sm.most_shared": (BLOCKS, ONE_SM, "4KiB", "8KiB"),
    "sm.l1_size": (probes.MEMORY, {"sm.most_shared": "8KiB"}, "12KiB", "64KiB"),
    "sm.requests": (STREAM, {}, 16, 32),
    **{f"sm.{kind}_lanes": (probes.RATES, {}, 8, 16) for kind in ("float", "integer", "double", "special")},
    "sm.half_lanes": (probes.LATENCIES, {}, 2, 128),
    "tensor.rate": (probes.RATES, {}, 512, 1024),
    "tensor.mma_share": (probes.RATES, {}, 0.5, 1),
    "power.tensor_slowdown": (probes.PRODUCTS, {"power.onset": "0us"}, 1, 0),
    "power.onset": (probes.PRODUCTS, {}, "0us", "1ms"),
    **{f"latency.{name}": (probes.LATENCIES, {}, "100 cycles", "10 cycles")
       for name in ("alu", "double", "special", "mma", "branch", "barrier", "fence", "shared")},
    "latency.l1": (probes.MEMORY, {}, "100 cycles", "10 cycles"),
    "latency.l2": (probes.MEMORY, {}, "400 cycles", "200 cycles"),
    "latency.wgmma": (probes.PRODUCTS, {}, "1000 cycles", "10 cycles"),
    "latency.tma": (probes.EXCHANGES, {}, "200 cycles", "10 cycles"),
    "latency.cluster": (probes.EXCHANGES, {}, "400 cycles", "200 cycles"),
    "latency.block": (BLOCKS, ONE_SM, "1000 cycles", "10 cycles"),
    "l2.size": (STREAM, {"hbm.bandwidth": "100GB/s"}, "256KiB", "2MiB"),
    "l2.bandwidth": (STREAM, {}, "200GB/s", "400GB/s"),
    "l2.slices": (probes.MEMORY, {"l2.bandwidth": "2GB/s"}, 4096, 1),
    "l2.ways": (STREAM, {"l2.size": "896KiB", "hbm.bandwidth": "100GB/s"}, 64, 1),
    "l2.port_width": (STREAM, {}, "8B", "16B"),
    "launch.stream": (BLOCKS, {}, "2us", "1us"),
    "launch.graph": (probes.Probe("nothing", more={"launch": "graph"}), {}, "2us", "1us"),
    "hbm.bandwidth": (STREAM, {}, "100GB/s", "200GB/s"),
}  # fmt: skip
COPIED = "copy --bytes 65536 --from-host -p h100 --timing-only"
# The rest, but for those of the DRAM that test_platforms.py covers.
BY_WORKLOAD = {"launch.copy": ("9us", "1us"), "pcie.bandwidth": ("8GB/s", "16GB/s"), "pcie.latency": ("2us", "1us")}
ELSEWHERE = {
    "sm.architecture": "test_an_instruction_that_the_gpu_lacks_is_refused_by_name_and_line",
    "tensor.double_rate": "test_f64_products_have_their_own_rate",
    "tensor.wgmma_queue": "test_a_short_queue_holds_wgmmas_back",
    "launch.programmatic": "test_a_programmatic_launch_overlaps_the_kernel_before_and_sees_its_results",
    "quantum": "test_the_quantum_changes_the_interleaving_but_hardly_the_time",
    "l2.merges_reads": "test_blocks_that_share_operands_share_their_misses",
    "launch.collective": "test_a_collective_waits_for_its_launch",
    "launch.bulk_setup": "test_only_the_bulk_protocols_wait_for_their_setup",
    **{f"{medium}.{key}": "test_stores_go_at_the_links_rate_less_its_overhead"
       for medium in ("nvlink", "infiniband") for key in ("bandwidth", "payload", "overhead")},
    **{f"{medium}.latency": "test_a_flag_takes_the_links_latency" for medium in ("nvlink", "infiniband")},
    **{f"nvlink.{key}": "test_a_switch_sums_and_multicasts_within_its_domain" for key in ("domain", "switch_reduces")},
    **{f"nvlink.{key}": "test_one_slow_gpu_holds_a_ring_back" for key in ("slow_gpu", "slowdown")},
    **{f"nvlink.{key}": "test_jitter_adds_up_to_its_most_and_follows_the_seed" for key in ("jitter", "seed")},
    "sampling_budget": "test_a_sampled_run_is_within_3_percent_of_the_full_one",
}  # fmt: skip


@pytest.mark.parametrize("key", EFFECTS)
def test_a_setting_has_its_effect(measure, key):
    probe, context, slow, fast = EFFECTS[key]
    slower, faster = (measure(probe, "h100", {"sm.count": 4, **context, key: value})[1]["time_us"] for value in (slow, fast))
    assert slower > 1.01 * faster


@pytest.mark.parametrize("key", BY_WORKLOAD)
def test_a_setting_slows_copies_from_the_host(key):
    slower, faster = (report(f"{COPIED} {sets({key: value})}")["cycles"] for value in BY_WORKLOAD[key])
    assert slower > 1.01 * faster


def test_blocks_that_share_operands_share_their_misses():
    run = "matmul -p h100 --m 256 --n 512 --k 1024 --kernel mma --tiles 128x128x1024 --timing-only --set l2.bandwidth=300GB/s"
    apart, merged = (report(f"{run} --set l2.merges_reads={value}") for value in ("false", "true"))
    joined = [unit["counters"]["merged_bytes"] for result in (apart, merged) for unit in result["units"] if unit["kind"] == "cache"]
    operands = (256 + 512) * 1024 * 2
    assert joined[0] == 0 < joined[1] <= merged["memory"]["l2"]["read_bytes"] - operands
    assert apart["memory"] == merged["memory"]
    assert apart["time_us"] > 1.01 * merged["time_us"]


def test_a_short_queue_holds_wgmmas_back(measure):
    for depth in (2, 16):
        issuing = measure(probes.PRODUCTS, "h100", {"tensor.wgmma_queue": depth})[0]["issue_n256"]
        assert issuing * 32 == pytest.approx(128 * (31 - depth), rel=0.05)


def test_the_quantum_changes_the_interleaving_but_hardly_the_time(measure):
    probe = probes.read_all(4, 2, 32, 256)
    fine, usual = (measure(probe, "h100", {**SMALL, "quantum": f"{cycles} cycles"})[1] for cycles in (1, 200))
    assert fine["units"] != usual["units"]
    assert usual["cycles"] == pytest.approx(fine["cycles"], rel=0.02)


def test_settings_that_contradict_one_another_are_refused():
    assert "sm.most_shared" in refusal("run copy --bytes 64 -p h100 --set sm.l1_size=64KiB")
    assert "latency.l1" in refusal("run copy --bytes 64 -p h100 --set latency.l2=20cycles")


def own_settings():
    lines = systole("show h100 --settings").stdout.splitlines()
    return [line for line in lines if not line.startswith("| `hbm.") and not is_cost(line)]


def test_no_setting_of_a_gpu_lacks_a_test():
    keys = {*re.findall(r"^\| `([\w.]+)`", "\n".join(own_settings()), re.MULTILINE), "hbm.bandwidth"}
    assert keys == {*EFFECTS, *BY_WORKLOAD, *ELSEWHERE}
    sources = "".join(path.read_text() for path in Path(__file__).parent.glob("test_*.py"))
    assert all(f"def {name}(" in sources for name in ELSEWHERE.values())


def test_the_manual_lists_a_gpus_settings():
    assert "\n".join(own_settings()) in (ROOT / "docs/gpu.md").read_text()
