"""Clusters of GPUs: peers' memory from PTX, collectives and sharded work, against NumPy, formulas and silicon."""

import json
from pathlib import Path

import numpy as np
import pytest
from harness import ROOT, refusal, report, sets, shared_table, systole, timing, units

# Few SMs are quick to build and to simulate, and make a collective take several rounds.
SMALL = "-p h100 --set sm.count=2 --set l2.size=2MiB"
ROUGH = "--set nvlink.slow_gpu=1 --set nvlink.slowdown=10 --set nvlink.jitter=500ns"
KINDS = ["all-reduce", "all-gather", "reduce-scatter", "all-to-all"]


def integers(*shape):
    return np.random.default_rng(1).integers(-1000, 1000, shape, np.int32)


def time_of(command):
    return report(f"{command} --timing-only")["time_us"]


def carried(result, medium):
    """The bytes that the GPUs sent."""
    return sum(unit["counters"]["bytes"] for unit in result["units"] if unit["name"].endswith(f".{medium}"))


# Peers' memory


@pytest.fixture(scope="module")
def launch(tmp_path_factory):
    """Writes a launch file for an entry of peers.cu. A buffer is an array, with a row for each GPU."""
    ptx = tmp_path_factory.mktemp("peers") / "peers.ptx"
    systole(f"cc {ROOT / 'tests/kernels/gpu/peers.cu'} -p h100 -o {ptx}")

    def write(entry, args, block=32, grid=1, **buffers):
        for name, values in buffers.items():
            np.save(f"{name}.npy", values)
        listed = {name: {"file": f"{name}.npy", "chips": "first_axis"} for name in buffers}
        keys = dict(kernel=str(ptx), entry=entry, grid=[grid], block=[block], buffers=listed, args=args)
        Path("k.yaml").write_text(json.dumps(keys))
        return f"k.yaml --slice {len(next(iter(buffers.values())))}"

    return write


@pytest.mark.parametrize("domain", [8, 2])
@pytest.mark.parametrize("entry, threads", [("copy", 128), ("copy_in_bulk", 32)])
def test_a_kernel_loads_from_and_stores_to_its_peers(launch, entry, threads, domain):
    x = integers(3, 128)
    args = [{"buffer": "x", "shift": 1}, {"buffer": "y", "shift": -1}]
    result = report(f"{launch(entry, args, block=threads, x=x, y=0 * x)} {SMALL} --set nvlink.domain={domain} --out y=out.npy")
    np.testing.assert_array_equal(np.load("out.npy"), np.roll(x, -2, 0))
    # Each GPU loads 512 bytes and stores as many. With a third GPU apart, two of three neighbours are remote.
    assert (carried(result, "nvlink"), carried(result, "infiniband")) == ((3072, 0) if domain == 8 else (1024, 2048))


def test_atomics_reach_every_peer_wherever_the_ranks_lie(launch):
    x = integers(5, 32)
    command = launch("add_to_all", ["x", {"peers": "y", "length": 16}, {"u32": "ranks"}], x=x, y=0 * x)
    report(f"{command} {SMALL} --set nvlink.domain=2 --placement 3,0,4,1,2 --out y=out.npy")
    np.testing.assert_array_equal(np.load("out.npy"), np.tile(x.sum(0), (5, 1)))


def test_a_switch_sums_and_multicasts_within_its_domain(launch):
    x = integers(6, 128).astype(np.float32)
    args = [{"multicast": "x"}, {"multicast": "y"}, {"u32": "rank"}, {"u32": 3}]
    result = report(f"{launch('sum_in_switch', args, x=x, y=0 * x)} {SMALL} --set nvlink.domain=3 --out y=out.npy")
    np.testing.assert_array_equal(np.load("out.npy"), x.reshape(2, 3, -1).sum(1).repeat(3, 0))
    # Every x goes up to a switch, and each sum once more.
    assert carried(result, "nvlink") == (6 + 2) * 512


def relay_time(launch, laps, settings):
    args = ["flag", {"u32": "rank"}, {"u32": "ranks"}, {"u32": laps}]
    return time_of(f"{launch('relay', args, block=1, flag=np.zeros((2, 1), np.uint32))} {SMALL} {sets(settings)}")


@pytest.mark.parametrize("medium, domain", [("nvlink", 2), ("infiniband", 1)])
def test_a_flag_takes_the_links_latency(launch, medium, domain):
    near, far = (relay_time(launch, 5, {"nvlink.domain": domain, f"{medium}.latency": f"{us}us"}) for us in (2, 7))
    # Ten stores in a row, and the last one's acknowledgement.
    assert far - near == pytest.approx(11 * 5, rel=0.03)


def test_jitter_adds_up_to_its_most_and_follows_the_seed(launch):
    plain = relay_time(launch, 5, {})
    one, again, other = (relay_time(launch, 5, {"nvlink.jitter": "1us", "nvlink.seed": seed}) for seed in (1, 1, 2))
    assert one == again != other
    assert plain + 2 < one < plain + 10 * 2


@pytest.mark.parametrize("medium, domain", [("nvlink", 2), ("infiniband", 1)])
@pytest.mark.parametrize("rate, payload, overhead", [(2, 128, 32), (1, 32, 64)])
def test_stores_go_at_the_links_rate_less_its_overhead(launch, medium, domain, rate, payload, overhead):
    x = integers(2, 16384)
    command = launch("copy", ["x", {"buffer": "y", "shift": 1}], block=256, grid=64, x=x, y=x)
    link = {f"{medium}.bandwidth": f"{rate}GB/s", f"{medium}.payload": f"{payload}B", f"{medium}.overhead": f"{overhead}B"}
    result = report(f"{command} {SMALL} --set nvlink.domain={domain} {sets(link)}")
    on_wires = 65536 * (1 + overhead / payload)
    assert on_wires / rate / 1e3 < result["time_us"] < on_wires / rate / 1e3 + 12


def test_a_fault_on_a_peer_names_its_rank(launch):
    x = integers(2, 128)
    command = launch("copy", ["x", {"buffer": "y", "shift": 1, "offset": 16}], block=128, x=x, y=x)
    assert "on rank" in systole(f"run {command} {SMALL}", status=1).stderr


@pytest.mark.parametrize(
    "argument, options, words",
    [
        ({"buffer": "x", "rank": 2}, "", "ranks run from 0 to 1"),
        ({"buffer": "x", "rank": 0, "shift": 1}, "", "not both"),
        ({"peers": "x", "length": 1}, "", "room for 1 addresses"),
        ({"multicast": "x"}, "--set nvlink.switch_reduces=false", "nvlink.switch_reduces"),
        ({"f32": "rank"}, "", "an i32, a u32"),
        ("x", "--save-launch saved", "drop --slice"),
    ],
)
def test_a_bad_peer_is_refused(launch, argument, options, words):
    assert words in refusal(f"run {launch('copy', [argument, 'x'], x=integers(2, 128))} {SMALL} {options}")


# Collectives


def reference(kind, x):
    n = len(x)
    if kind == "all-reduce":
        return np.tile(x.sum(0, dtype=x.dtype), (n, 1))
    if kind == "all-gather":
        return np.tile(x.ravel(), (n, 1))
    pieces = np.pad(x, ((0, 0), (0, -x.shape[1] % n))).reshape(n, n, -1)
    return pieces.sum(0, dtype=x.dtype) if kind == "reduce-scatter" else pieces.swapaxes(0, 1).reshape(n, -1)


def result_of(command, x):
    np.save("x.npy", x)
    assert report(f"{command} --in x=x.npy --out y=y.npy --check")["check"] == "pass"
    return np.load("y.npy")


@pytest.mark.parametrize("gpus", [2, 3, 4, 8])
@pytest.mark.parametrize("kind", KINDS)
def test_values_are_right_for_uneven_sizes_with_a_slow_link_and_random_latencies(kind, gpus):
    x = integers(gpus, 1009).astype(np.float32)
    for seed, kernel in enumerate(["direct"] if kind == "all-to-all" else ["ring", "low-latency", "in-switch"]):
        y = result_of(f"{kind} {SMALL} --slice {gpus} --kernel {kernel} {ROUGH} --set nvlink.seed={seed} --repeat 2", x)
        np.testing.assert_array_equal(y, reference(kind, x))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("gpus, domain", [(12, 4), (5, 2)])
def test_values_are_right_across_domains(kind, gpus, domain):
    x = integers(gpus, 301)
    kernel = "direct" if kind == "all-to-all" else "hierarchical"
    y = result_of(f"{kind} {SMALL} --slice {gpus} --set nvlink.domain={domain} --kernel {kernel} {ROUGH}", x)
    np.testing.assert_array_equal(y, reference(kind, x))


@pytest.mark.parametrize("kernel", ["ring", "low-latency", "in-switch", "direct"])
def test_slots_are_reused_over_many_rounds(kernel):
    kind = "all-to-all" if kernel == "direct" else "all-reduce"
    x = integers(3, 50_001 if kernel == "low-latency" else 400_004).astype(np.float32)
    y = result_of(f"{kind} {SMALL} --set sm.count=1 --slice 3 --kernel {kernel} --set nvlink.jitter=500ns", x)
    np.testing.assert_array_equal(y, reference(kind, x))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("gpus", [1, 3])
def test_a_message_may_be_one_element(kind, gpus):
    x = integers(gpus, 1).astype(np.int8)
    np.testing.assert_array_equal(result_of(f"{kind} -p a100 --set sm.count=2 --slice {gpus}", x), reference(kind, x))


@pytest.mark.parametrize(
    "how, dtype, fold",
    [("max", "int8", np.maximum), ("product", "uint8", np.multiply), ("or", "int32", np.bitwise_or),
     ("sum", "int64", np.add), ("sum", "float16", np.add), ("min", "float32", np.minimum)],
)  # fmt: skip
def test_other_types_and_reductions(how, dtype, fold):
    x = (integers(3, 301) // 8).astype(dtype)
    y = result_of(f"all-reduce {SMALL} --slice 3 --reduce {how}", x)
    np.testing.assert_array_equal(y[1], fold.reduce(x, dtype=x.dtype))


def test_a_permute_gives_zeros_where_nothing_goes():
    x = integers(3, 901)
    y = result_of(f"collective-permute {SMALL} --slice 3 --no-wrap", x)
    assert not y[0].any() and (y[1:] == x[:2]).all()


def test_a_skew_overloads_the_first_gpu():
    x = integers(4, 70)
    y = result_of(f"all-to-all {SMALL} --slice 4 --skew 4", x)
    np.testing.assert_array_equal(y[0], x[:, :40].ravel())
    np.testing.assert_array_equal(y[2], np.pad(x[:, 50:60].ravel(), (0, 120)))
    # Its link must bring in 3 x 4/7 of one GPU's bytes.
    slow = "--set nvlink.bandwidth=10GB/s --set nvlink.overhead=0B"
    assert time_of(f"all-to-all {SMALL} {slow} --slice 4 --skew 4 --bytes 448KiB") == pytest.approx(768 * 1024 / 1e4 + 6, rel=0.1)


@pytest.mark.parametrize("kernel", ["ring", "low-latency", "in-switch"])
def test_timing_only_takes_the_same_cycles(kernel):
    command = f"all-reduce {SMALL} --slice 3 --bytes 50002 --kernel {kernel}"
    assert timing(report(f"{command} --check")) == timing(report(f"{command} --timing-only --no-sampling"))


@pytest.mark.parametrize("kernel, share", [("ring", 2 * 3 / 4), ("low-latency", 4 * 3 / 4), ("in-switch", 1 + 1 / 4)])
def test_each_kernel_sends_its_textbook_bytes_and_pays_for_each_hop(kernel, share):
    result = report(f"all-reduce {SMALL} --slice 4 --bytes 256KiB --kernel {kernel} --timing-only")
    assert carried(result, "nvlink") == pytest.approx(4 * share * 2**18, rel=0.04)
    on_wires = sum(unit["counters"]["bytes"] + unit["counters"]["overhead_bytes"] for unit in units(result, "link")
                   if "pcie" not in unit["name"])  # fmt: skip
    free = report(f"all-reduce {SMALL} --slice 4 --bytes 256KiB --kernel {kernel} --timing-only --set energy.link_byte_pj=0")
    assert result["energy_j"] - free["energy_j"] == pytest.approx(on_wires * 40e-12)


def test_a_collective_waits_for_its_launch():
    early, late = (time_of(f"all-gather {SMALL} --slice 2 --bytes 64 --set launch.collective={us}us") for us in (2, 9))
    assert late - early == pytest.approx(7, abs=0.1)


def test_the_launch_of_a_collective_counts_as_communication():
    result = report(f"all-gather {SMALL} --slice 2 --bytes 64 --kernel ring --set launch.bulk_setup=100us")
    assert result["slice"]["exposed_communication_us"] == pytest.approx(result["time_us"], rel=0.01)


@pytest.mark.parametrize("kernel, added", [("ring", 7), ("in-switch", 7), ("low-latency", 0)])
def test_only_the_bulk_protocols_wait_for_their_setup(kernel, added):
    run = f"all-gather {SMALL} --slice 2 --bytes 64 --kernel {kernel}"
    early, late = (time_of(f"{run} --set launch.bulk_setup={us}us") for us in (2, 9))
    assert late - early == pytest.approx(added, abs=0.1)


def test_the_planner_weighs_the_setup():
    run = f"all-gather {SMALL} --slice 2 --bytes 2MiB --timing-only --set nvlink.switch_reduces=false"
    free, dear = (" ".join(report(f"{run} --set launch.bulk_setup={us}us")["workload"]["notes"]) for us in (0, 100))
    assert "the ring kernel" in free
    assert "the low-latency kernel" in dear


def test_one_slow_gpu_holds_a_ring_back():
    slow = "--set nvlink.slow_gpu=2 --set nvlink.slowdown=450 --set nvlink.overhead=0B"
    result = report(f"all-gather {SMALL} --slice 3 --bytes 300KiB --kernel ring {slow} --timing-only")
    assert result["time_us"] == pytest.approx(2 / 3 * 300 * 1024 / 1e3, rel=0.35)
    assert {link["name"] for link in result["slice"]["hottest_links"][:2]} == {"chip2.nvlink", "nvswitch0.nvlink2"}


def test_the_hierarchy_spares_each_adapter():
    command = f"all-reduce {SMALL} --slice 8 --set nvlink.domain=4 --bytes 512KiB --timing-only"
    flat, tiered = (report(f"{command} --kernel {kernel}") for kernel in ("ring", "hierarchical"))
    busiest = [max(link["bytes"] for link in it["slice"]["links"] if link["medium"] == "infiniband") for it in (flat, tiered)]
    assert busiest[0] == pytest.approx(2 * 7 / 8 * 2**19, rel=0.04)
    assert 2**19 / 4 <= busiest[1] <= 2.1 * 2**19 / 4  # The low-latency protocol doubles it.
    assert tiered["time_us"] < flat["time_us"]


def test_all_to_all_falls_off_a_cliff_past_the_domain():
    command = "all-to-all -p h100 --set sm.count=16 --set l2.size=8MiB --bytes 2MiB"
    inside, across, widened = (time_of(f"{command} --slice {gpus}") for gpus in ("8", "16", "16 --set nvlink.domain=72"))
    # Half of each GPU's bytes must leave by its 50 GB/s adapter.
    assert across > 2**20 / 50e3 and across > 2.5 * inside
    assert widened < 1.3 * inside


@pytest.mark.parametrize("command", ["all-gather --kernel ring", "all-reduce --kernel in-switch", "all-to-all"])
def test_a_sampled_collective_is_near_the_full_one(command):
    command = f"{command} -p h100 --set sm.count=6 --set nvlink.bandwidth=56GB/s --slice 3 --bytes 18MiB --timing-only"
    full, sampled = (report(f"{command} {way}") for way in ("--no-sampling", "--set sampling_budget=1000"))
    assert sampled["sampled"] and sampled["host"]["instructions"] < 0.6 * full["host"]["instructions"]
    assert sampled["time_us"] == pytest.approx(full["time_us"], rel=0.1)
    assert carried(sampled, "nvlink") == pytest.approx(carried(full, "nvlink"), rel=0.05)
    assert sampled["slice"]["exposed_communication_us"] == pytest.approx(full["slice"]["exposed_communication_us"], rel=0.1)
    # Each GPU is extrapolated alone, and the switch's few rounds leave them further apart than that.
    for result in [full] if "in-switch" in command else [full, sampled]:
        assert result["slice"]["exposed_communication_us"] == pytest.approx(result["time_us"], rel=0.02)


@pytest.mark.parametrize("gpu", ["h100", "a100"])
def test_times_are_near_those_measured_on_silicon(gpu):
    """The smallest rows with two GPUs and with four, and the first of 32 MiB. The manual gives the error over all."""
    rows = [row for row in shared_table(f"silicon/{gpu}.csv") if row["group"] == f"{gpu}/collectives"]
    chosen = ["--slice 2 --bytes 512", "--slice 4 --bytes 16384", "--slice 2 --bytes 33554432"]
    rows = [next(row for row in rows if row["options"] == options) for options in chosen]
    errors = [abs(time_of("{workload} -p {platform} {options}".format(**row)) / float(row["time_us"]) - 1) for row in rows]
    assert np.mean(errors) <= 0.15


@pytest.mark.parametrize(
    "command, words",
    [
        ("-p rtx-4000-ada --slice 2", "no NVLink"),
        ("-p h100 --slice 9 --set infiniband.bandwidth=0GB/s", "one NVLink domain: 8"),
        ("-p h100 --slice 577", "576"),
        ("-p h100 --slice 2 --set nvlink.slow_gpu=2", "from 0 to 1"),
        ("-p a100 --slice 2 --kernel in-switch", "sm_90"),
        ("-p h100 --slice 16 --kernel in-switch", "one NVLink domain"),
        ("-p h100 --slice 2 --kernel in-switch --reduce max", "only sum"),
        ("-p h100 --slice 2 --kernel direct", "all-to-all"),
    ],
)
def test_an_impossible_cluster_or_kernel_is_refused(command, words):
    assert words in refusal(f"run all-reduce --bytes 64 {command}")


# Sharded work


@pytest.mark.parametrize("shard", "mnk")
@pytest.mark.parametrize("options", ["--slice 3", "--slice 4 -p a100 --transpose-b --set nvlink.domain=2"])
def test_a_product_is_exact_for_sizes_that_do_not_divide(options, shard):
    a, b = integers(37, 101).astype(np.int8), integers(101, 83).astype(np.int8)
    np.save("a.npy", a)
    np.save("b.npy", b.T.copy() if "transpose" in options else b)
    gpu = "" if "-p" in options else "-p h100"
    result = report(f"matmul {gpu} {options} --set sm.count=2 --shard {shard} {ROUGH} --in a=a.npy --in b=b.npy --out c=c.npy")
    np.testing.assert_array_equal(np.load("c.npy"), a.astype(np.int32) @ b.astype(np.int32))
    assert result["flops"] == 2 * 37 * 101 * 83


@pytest.mark.parametrize("shard, element", [("m", 2), ("n", 2), ("k", 4)])
def test_products_hide_the_copies_of_their_shards(shard, element):
    slow = "--set nvlink.bandwidth=80GB/s --set launch.copy=0us"
    result = report(f"matmul {SMALL} {slow} --slice 2 --shard {shard} --m 512 --n 512 --k 2048 --timing-only")
    moved = 512 * (512 if shard == "k" else 2048) * element / 2
    assert carried(result, "nvlink") == 2 * moved
    assert result["slice"]["lower_bound_us"] == pytest.approx(moved / 80e3)
    assert result["slice"]["exposed_communication_us"] < 0.3 * result["slice"]["communication_us"]


@pytest.mark.parametrize("options", ["--slice 2", "--slice 3 --causal", "--slice 5 --causal --kernel mma",
                                     "--slice 4 --causal --kernel general"])
def test_ring_attention_matches_numpy(options):
    random = np.random.default_rng(4)
    q, k, v = (random.standard_normal((1, heads, length, 64)).astype(np.float16) for heads, length in [(2, 53), (1, 71), (1, 71)])
    for name, values in dict(q=q, k=k, v=v).items():
        np.save(f"{name}.npy", values)
    result = report(f"attention {SMALL} {options} {ROUGH} --in q=q.npy --in k=k.npy --in v=v.npy --out o=o.npy --check")
    scores = q.astype(float) @ k.astype(float).swapaxes(2, 3) / 8
    weights = np.exp(scores) * (np.tri(53, 71, 71 - 53) if "causal" in options else 1)
    assert result["check"] == "pass"
    np.testing.assert_allclose(np.load("o.npy"), weights / weights.sum(-1, keepdims=True) @ v, atol=4e-3)


def test_pieces_of_our_choosing_are_aligned_and_a_switchs_link_bounds_a_run_by_its_kind():
    def notes_and_result(options):
        result = report(f"all-to-all -p h100 --slice 3 --timing-only --set nvlink.bandwidth=20GB/s {options}")
        return "; ".join(result["workload"]["notes"]), result

    notes, _ = notes_and_result("--bytes 32KiB")
    assert f"rounded up to {683 * 3 * 16}" in notes and "not aligned" not in notes
    assert "not aligned to 16 bytes" in notes_and_result(f"--bytes {3 * 1002}")[0]
    notes, result = notes_and_result("--bytes 192KiB --skew 5")
    assert f"every other {(192 * 1024 // 7) // 16 * 8};" in notes and "not aligned" not in notes
    assert result["slice"]["hottest_links"][0]["name"] == "nvswitch0.nvlink0" and result["bound"] == "nvlink"
