"""Slices of TPUs: their shapes, their links, and what users' kernels do across them."""

import re
from pathlib import Path

import numpy as np
import pytest
from harness import ROOT, SYSTOLE, Vcd, refusal, report, sets, systole, timing, units, watches_memory
from kernels import build, failure, line_of

# One kernel serves most tests. `mode` picks what it does, and `n` is a rank or a size.
SOURCE = """
enum Mode { kWho, kSend, kShift, kMeet, kAllToAll, kRelay, kEager, kReuse, kStray, kNobody, kStuck, kLines, kScatter };

void k(Array x, Array y, int mode, uint64_t n) {
  const uint32_t me = my_rank();
  const uint32_t ranks = rank_count();
  const Peer next{(me + 1) % ranks, my_core()};
  Allocator allocator;
  RemoteSemaphore arrived(allocator);
  RemoteSemaphore freed(allocator);
  Semaphore done = allocator.semaphore();
  const Address slot = allocator.vmem(x.bytes());
  auto* const out = reinterpret_cast<volatile int32_t*>(y.address);
  if (mode == kMeet) {
    Barrier barrier(allocator, Barrier::Among::kCores);
    const bool last = my_core() + 1 == read_control(control::kCoreCount);
    for (uint32_t round = 0; round < 3; ++round) {
      if (my_core() == 0) {
        remote_copy(0, next, {x.address + 4 * round, y.address, 4}, arrived.signal());
        wait(arrived.next());
      }
      barrier.meet();
      if (last) {
        out[1 + round] = out[0];
      }
      barrier.meet();
    }
  }
  if (my_core() != 0) {
    return;
  }
  if (mode == kWho) {
    out[0] = int(read_control(control::kChip));
    out[1] = int(me);
    for (unsigned axis = 0; axis < 3; ++axis) {
      out[2 + axis] = int(read_control(control::kCoordinates, axis));
    }
    for (unsigned port = 0; port < 6; ++port) {
      out[5 + port] = int(slice_shape().neighbour(me, port));
    }
  } else if (mode == kSend) {
    if (me == 0) {
      remote_copy(0, {uint32_t(n)}, {x.address, y.address, x.bytes()}, arrived.signal());
    }
    wait(arrived.next(me == n ? 1 : 0));
  } else if (mode == kLines) {
    for (uint64_t at = 0; me == 0 && at < x.bytes(); at += n) {
      remote_copy(0, next, {x.address + at, y.address, n}, {});
    }
  } else if (mode == kScatter) {
    for (uint32_t to = 1; me == 0 && to < ranks; ++to) {
      remote_copy(0, {to}, {x.address, y.address, x.bytes()}, {});
    }
  } else if (mode == kShift) {
    remote_copy(0, next, {x.address, y.address, x.bytes()}, arrived.signal());
    wait(arrived.next());
  } else if (mode == kAllToAll) {
    const uint64_t piece = x.bytes() / ranks;
    for (uint32_t step = 0; step < ranks; ++step) {
      const uint32_t to = (me + step * uint32_t(n)) % ranks;
      remote_copy(step % port_count(), {to}, {x.address + to * piece, y.address + me * piece, piece}, arrived.signal());
    }
    wait(arrived.next(ranks));
  } else if (mode == kRelay || mode == kEager || mode == kReuse) {
    for (uint64_t row = 0; row < x.rows; ++row) {
      const Sync credit{.wait = {freed.reached(mode == kReuse ? 0 : row)}};
      remote_copy(0, next, {x.address + row * x.stride(), slot, x.stride()}, arrived.signal(), credit);  // push
      const Sync filled{.wait = {arrived.next(mode == kEager ? 0 : 1)}, .signal = {done.signal()}};
      dma_at(0).submit({slot, y.address + row * x.stride(), x.stride()}, filled);  // drain
      remote_signal({(me + ranks - 1) % ranks}, freed.signal(), {.wait = {done.all()}});
    }
  } else if (mode == kStray) {
    remote_copy(0, next, {x.address, n == 0 ? y.address + 4 : n, x.bytes()}, {});  // stray
  } else if (mode == kNobody) {
    remote_signal({ranks}, arrived.signal());  // nobody
  } else if (mode == kStuck) {
    wait(arrived.next());
  }
}
SYSTOLE_KERNEL(k);
"""
MODES = re.findall(r"k(\w+)", re.search(r"enum Mode {(.*)}", SOURCE)[1])
MIB = 1 << 20
ON_THE_WIRES = 284 / 256


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("slices"))
        build(SOURCE)
        return {name: Path(name).read_bytes() for name in ("k.cpp", "k.elf")}


@pytest.fixture(autouse=True)
def kernel(image, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, contents in image.items():
        Path(name).write_bytes(contents)


def launch(mode, shape=(16,), n=0, dtype="i32", chips="first_axis"):
    buffer = f"{{dtype: {dtype}, shape: {list(shape)}, chips: {chips}}}"
    arguments = f"[x, y, {{i32: {MODES.index(mode)}}}, {{u64: {n}}}]"
    Path("k.yaml").write_text(f"kernel: k.elf\nbuffers:\n  x: {buffer}\n  y: {buffer}\nargs: {arguments}\n")


def exchange(mode, chips, shape, options, n=0):
    """x and y of every rank, and the report."""
    launch(mode, shape, n)
    x = np.random.default_rng(1).integers(1, 1 << 30, (chips, *shape), np.int32)
    np.save("x.npy", x)
    result = report(f"k.yaml --in x=x.npy --out y=y.npy {options}")
    return x, np.load("y.npy"), result


def timed(mode, size, options, n=1):
    launch(mode, (size // 4,), n, "f32")
    return report(f"k.yaml --timing-only {options}")


def carried(result):
    return {(link["from"], link["to"]): link["bytes"] for link in result["slice"]["links"] if link["bytes"]}


@pytest.mark.parametrize("options, wraps, links, optical", [
    ("--slice 3", "", 2, 0),
    ("--slice 3x5", "", 2 * 5 + 3 * 4, 0),
    ("--slice 16x2", "x", 16 * 2 + 16, 0),
    ("--slice 4x3 --set ici.pod=4x4", "x", 4 * 3 + 4 * 2, 0),
    ("--slice 8 -p tpu-v4 --set ici.wrap=axis", "", 7, 0),
    ("--slice 2x2x4 -p tpu-v5p", "", 8 + 8 + 12, 0),
    ("--slice 8 -p tpu-v4", "", 7, 1),
    ("--slice 4X4×4 -p tpu-v4", "xyz", 3 * 64, 3 * 16),
])
def test_a_slice_wraps_by_its_generations_rule(options, wraps, links, optical):
    found = timed("Who", 64, options)["slice"]
    assert found["wraps"] == [axis in wraps for axis in "xyz"]
    assert len(found["links"]) == 2 * links
    assert sum(link["medium"] == "optical" for link in found["links"]) == 2 * optical


@pytest.mark.parametrize("options, words", [
    ("--slice 2x2x2", "has 3 axes, but these chips join along 2; the nearest that work: 2x4"),
    ("--slice 32x32", "more chips than the pod, which is 16x16, or 256; the nearest that work: 16x16"),
    ("--slice 64 -p tpu-v5p", "not made of whole 4x4x4 cubes; the nearest that work: 4x4x4"),
    ("--slice 99999999999999999999x4x4 -p tpu-v5p", "16x20x28"),
    ("--slice 4x4x4-twisted -p tpu-v4", "the nearest that work twisted: 4x4x8"),
    ("--slice 2x4 --set ici.twisted=true", "only optical switches"),
    ("--slice 2 -p tpu-v1", "do not join"),
    ("--slice 2 -p array", "the nearest that works: 1"),
    ("--slice 2x0", "is no shape"),
    ("--slice 2x", "is no shape"),
    ("--slice 3 --placement 0,1,1", "named twice"),
    ("--slice 3 --placement 0,1", "places 2 ranks, but the slice has 3"),
    ("--placement random", "does nothing without --slice"),
    ("--slice 2x2 --set ici.cut_links=0-3", "chip 0's neighbours are 2 and 1"),
    ("--slice 2x2 --set ici.slow_links=0-1", "like 0-1:10"),
    ("--slice 2x2 --set ici.slow_links=0-1:10,1-0:2", "name it once"),
    ("--slice 2x2 --set ici.slow_links=0-1:10 --set ici.cut_links=0-1", "name it once"),
    ("--slice 5 --set ici.cut_links=2-3", "the slice 5 is cut in two: chip3 and chip4 cannot reach the other 3"),
    ("--slice 2x2 --set ici.cut_links=0-1,2-0", "chip0 cannot reach"),
    ("--slice 2 --set ici.failed_cubes=0", "no optical switches"),
    ("--slice 4x4x4 -p tpu-v4 --set ici.failed_cubes=1", "there is no cube 1"),
    ("--slice 4x4x4 -p tpu-v4 --set ici.failed_cubes=0 --set ici.spare_cubes=0", "too few spares"),
    ("--slice 4x4x4 -p tpu-v4 --set ici.failed_cubes=0 --set ici.pod=4x4x4", "use a smaller slice"),
])
def test_a_slice_that_cannot_be_formed_is_refused(options, words):
    launch("Who")
    assert words in refusal(f"run k.yaml --json r.json {options}")


@watches_memory
def test_a_slice_too_large_for_the_host_is_refused_with_the_nearest_that_fit():
    command = f"--as={1 << 30} {SYSTOLE} run all-reduce --bytes 4 -p tpu-v5p --slice 16x16x16"
    message = systole(command, status=2, program="prlimit").stderr
    assert re.search(r"ulimit -v allows 1 GiB; use at most 3\d\d; the nearest that work: 4x4x20, 4x8x8", message)


def test_a_workload_for_one_chip_refuses_a_slice():
    assert "copy runs on one chip only" in refusal("run copy --bytes 64 --slice 2")
    assert timing(report("copy --bytes 64 --slice 1")) == timing(report("copy --bytes 64"))


def test_a_file_must_have_a_row_for_each_chip():
    launch("Who")
    np.save("x.npy", np.zeros((3, 16), np.int32))
    assert "of which --slice gives 2, but x.npy holds [3, 16]" in refusal("run k.yaml --slice 2 --in x=x.npy")


def test_firmware_reads_its_place():
    _, y, _ = exchange("Who", 6, (16,), "--slice 2x3 --placement reversed")
    assert y[:, :5].tolist() == [[5 - rank, rank, rank // 3, rank % 3, 0] for rank in range(6)]
    assert y[1, 5:11].tolist() == [4, -1, 2, 0, -1, -1]


@pytest.mark.parametrize("options, chips", [
    ("--slice 1", 1),
    ("--slice 3 --from-host", 3),
    ("--slice 3x5 --set ici.chunk=1KiB --set ici.buffer=4KiB --set ici.jitter=3us", 15),
    ("--slice 2x2x2 -p tpu-v5p --placement random --set ici.slow_links=0-1:10 --set ici.cut_links=2-3", 8),
    ("--slice 2x2 -p tpu-v2", 4),
])
def test_every_byte_reaches_its_rank(options, chips):
    x, y, result = exchange("AllToAll", chips, (chips, 1237), options, n=1)
    assert np.array_equal(y, x.transpose(1, 0, 2))
    assert timing(report(f"k.yaml --in x=x.npy --timing-only {options}")) == timing(result)


def test_a_buffer_is_the_same_on_all_chips_unless_it_says_otherwise():
    launch("Shift", chips="same")
    np.save("x.npy", np.arange(16, dtype=np.int32))
    assert report("k.yaml --slice 3 --in x=x.npy --expect y=x.npy")["check"] == "pass"


@pytest.mark.parametrize("seed", range(3))
def test_credits_keep_a_relay_through_vmem_in_order_under_random_latencies(seed):
    options = f"--slice 2x3 --set ici.jitter=20us --set ici.chunk=256B --set ici.seed={seed}"
    x, y, _ = exchange("Relay", 6, (5, 300), options)
    assert np.array_equal(y, np.roll(x, 1, axis=0))


def test_a_queues_later_write_to_the_same_bytes_wins():
    x, y, _ = exchange("Lines", 2, (64,), "--slice 2 --set ici.jitter=50us", n=4)
    assert y[1, 0] == x[0, -1]


@pytest.mark.parametrize("options, chips", [("--slice 3x2", 6), ("--slice 2x2x2 -p tpu-v4", 8), ("--slice 1 -p tpu-v3", 1)])
def test_a_barrier_orders_all_cores(options, chips):
    x, y, _ = exchange("Meet", chips, (16,), f"{options} --set ici.jitter=5us")
    assert np.array_equal(y[:, 1:4], np.roll(x, 1, axis=0)[:, :3])


def test_a_long_copy_runs_at_the_links_payload_rate_and_sizes_are_64_bit():
    size = 5 << 30
    result = timed("Send", size, "--slice 2")
    assert carried(result) == {("chip0", "chip1"): size}
    assert result["time_us"] == pytest.approx(size * ON_THE_WIRES / 50e3, rel=1e-3)
    (hottest,) = result["slice"]["hottest_links"]
    assert hottest["busy_us"] == pytest.approx(size * ON_THE_WIRES / 50e3, rel=1e-4)  # Messages end on whole cycles.
    assert result["slice"]["exposed_communication_us"] == pytest.approx(hottest["busy_us"], rel=1e-3)


def test_a_small_messages_latency_is_exposed_communication():
    near, far = (timed("Send", 64, f"--slice 2 --set ici.latency={latency}us")["slice"] for latency in (1, 11))
    # Only one of the two chips sends.
    assert far["exposed_communication_us"] - near["exposed_communication_us"] == pytest.approx(10 / 2, rel=0.01)


def test_each_hop_adds_its_latency_and_an_optical_one_more():
    options = "--slice 6 -p tpu-v4 --set ici.optical_latency=3us"
    times = [timed("Send", 4096, options, n)["time_us"] for n in range(1, 6)]
    assert np.diff(times) == pytest.approx([1, 1, 4, 1], abs=0.06)


def test_traffic_spreads_over_equal_routes_and_goes_round_a_cut():
    spread = timed("Send", 16 * MIB, "--slice 2x2", n=3)
    assert list(carried(spread).values()) == [8 * MIB] * 4
    assert spread["time_us"] == pytest.approx(8 * MIB * ON_THE_WIRES / 50e3, rel=0.05)
    detour = timed("Send", MIB, "--slice 2x2 --set ici.cut_links=0-1")
    assert set(carried(detour)) == {("chip0", "chip2"), ("chip2", "chip3"), ("chip3", "chip1")}


def test_a_slow_link_holds_back_the_sender_two_hops_away():
    result = timed("Send", 64 * MIB, "--slice 3 --set ici.slow_links=2-1:10", n=2)
    assert result["time_us"] == pytest.approx(64 * MIB * ON_THE_WIRES / 5e3, rel=0.01)
    sender = next(unit for unit in units(result, "remote_dma") if unit["name"] == "chip0.core0.send0")
    assert sender["cycles"]["busy"] / result["cycles"] == pytest.approx(62 / 64, abs=0.005)  # Chip 1 holds 2 MiB.


def test_a_bad_placement_costs_time():
    good, bad = (timed("AllToAll", 8 * MIB, f"--slice 8 --placement {order}") for order in ("identity", "reversed"))
    assert bad["time_us"] == pytest.approx(good["time_us"], rel=0.05)
    good, bad = (timed("Shift", 8 * MIB, f"--slice 8 --placement {order}") for order in ("identity", "0,4,1,5,2,6,3,7"))
    assert bad["time_us"] / good["time_us"] == pytest.approx(4, rel=0.1)


def test_a_twist_shortens_routes():
    plain, twisted = (timed("Scatter", 64, f"-p tpu-v4 --cores 1 --slice 4x4x8 --set ici.twisted={twist}")
                      for twist in ("false", "true"))
    # The distances from one chip add up to 128 x (1 + 1 + 2), and in a body-centred cubic lattice graph to 440.
    assert [sum(carried(result).values()) for result in (plain, twisted)] == [64 * hops for hops in (512, 440)]


def test_a_spare_cube_costs_a_reconfiguration_but_no_cycles():
    options = "--slice 4x4x4 -p tpu-v4 --cores 1"
    mended = timed("Shift", 4096, f"{options} --set ici.failed_cubes=0 --set ici.reconfiguration=25ms")
    assert (mended["slice"]["failed_cubes"], mended["slice"]["reconfiguration_us"]) == ([0], 25000)
    assert mended["cycles"] == timed("Shift", 4096, options)["cycles"]


SLOWER = {"bandwidth": "20GB/s", "latency": "9us", "payload": "32B", "overhead": "256B", "buffer": "16KiB",
          "startup": "9us", "jitter": "50us", "chunk": "512KiB"}


@pytest.mark.parametrize("key", SLOWER)
def test_an_ici_setting_slows_a_copy(key):
    slower, usual = (timed("Send", MIB, f"--slice 2 {more}") for more in (sets({f"ici.{key}": SLOWER[key]}), ""))
    assert slower["cycles"] > 1.01 * usual["cycles"]


def test_a_deeper_send_queue_overlaps_start_ups_and_the_seed_picks_the_jitter():
    shallow, deep = (timed("AllToAll", 1024, f"--slice 16 --set ici.startup=9us --set ici.queue_depth={n}") for n in (1, 4))
    assert shallow["cycles"] > 1.5 * deep["cycles"]
    times = [timed("Send", 64, f"--slice 2 --set ici.jitter=9us --set ici.seed={n}")["cycles"] for n in (1, 1, 2)]
    assert times[0] == times[1] != times[2]


@pytest.mark.parametrize("mode", ["Eager", "Reuse"])
def test_a_missing_wait_or_credit_is_a_race(mode):
    launch(mode, (3, 64))
    message = failure("--slice 2")
    assert "race at 0x20000000" in message and line_of("// push") in message and line_of("// drain") in message
    assert re.search(r"chip(0.core0.send0 \(to chip1|1.core0.send0 \(to chip0).core0\): command \d writes", message)


def test_mistakes_across_chips_are_diagnosed():
    launch("Stray")
    assert re.search(f"remote write of .*{line_of('// stray')}.*4 bytes past the end of buffer y", failure("--slice 2"))
    launch("Stray", n=1 << 36)
    assert "on rank 1: no one memory holds all of it" in failure("--slice 2")
    launch("Nobody")
    assert f"rank 2, but the slice has ranks 0 to 1, with cores 0 to 0 (issued at {line_of('// nobody')})" in failure("--slice 2")
    launch("Stuck")
    message = failure("--slice 3x3")
    assert "chip3.core0.scalar: waits for semaphore 0 to reach 1" in message and "these 4 and 5 more" in message


def test_the_text_report_does_not_grow_and_links_are_in_the_waveforms():
    launch("Shift", (4096,))
    small, large = (systole(f"run k.yaml --slice {shape} --vcd {shape}.vcd").stdout for shape in ("2x2", "3x3"))
    assert len(small.splitlines()) == len(large.splitlines()) and "chip*.ici*" in large
    link = next(unit for unit in units(report("k.yaml --slice 2x2"), "link") if unit["name"] == "chip2.ici2")
    assert Vcd("2x2.vcd").cycles_by_value("chip2.ici2.busy", 1.5e9)[1] == link["cycles"]["busy"]


def test_running_ahead_through_descriptors_changes_no_count():
    options = "--slice 2x3 --set ici.queue_depth=1 --set ici.jitter=2us"
    # A core whose pc is traced falls into step for every access.
    ahead, in_step = (timed("AllToAll", 6000, f"{options} {trace}") for trace in ("", "--vcd w.vcd --trace-scope *.pc"))
    assert (ahead["cycles"], ahead["units"]) == (in_step["cycles"], in_step["units"])


def test_energy_counts_every_hop_and_every_chip():
    result, alone = timed("Send", MIB, "--slice 4", n=3), timed("Who", 64, "--slice 1")
    counts = {(row["unit"], row["name"]): row["count"] for row in result["energy"]["activities"]}
    assert counts["link", "bytes"] == 3 * MIB * ON_THE_WIRES
    assert (counts["dma", "bytes"], counts["hbm", "bytes"]) == (2 * MIB, 2 * MIB)  # Across the first chip and the last.
    assert result["energy"]["static_w"] == pytest.approx(4 * alone["energy"]["static_w"])
    assert result["area_mm2"] == pytest.approx(4 * alone["area_mm2"])


@pytest.mark.parametrize("options, gigabytes", [("", 4 * 50), ("-p tpu-v5p", 6 * 100), ("--set ici.pod=none", 0)])
def test_a_chips_area_has_all_its_ports(options, gigabytes):
    parts = report(f"copy --bytes 64 {options}")["area"]["chip_mm2"]
    assert parts["link_interface"] == pytest.approx((16 + gigabytes) / 50 * 5)


def test_the_manuals_kernel_shifts_rows_round_the_ring():
    source, description = re.findall(r"```(?:cpp|yaml)\n(.*?)```", (ROOT / "docs/pods.md").read_text(), re.DOTALL)[:2]
    Path("shift.cpp").write_text(source)
    Path("shift.yaml").write_text(description)
    np.save("x.npy", np.arange(4096, dtype=np.float32).reshape(4, 1024))
    systole("cc shift.cpp -o shift.elf")
    systole("run shift.yaml --slice 2x2 --out y=y.npy")
    assert np.array_equal(np.load("y.npy"), np.roll(np.load("x.npy"), 1, axis=0))
