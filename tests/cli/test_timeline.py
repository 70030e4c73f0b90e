"""--perfetto, read back and held against the report and the waveforms."""

import json
import random
from collections import Counter, defaultdict
from pathlib import Path

import pytest
from harness import ROOT, Vcd, report, timing
from kernels import build, line_of

SMALL = "matmul --m 300 --n 600 --k 700 --timing-only"


class Timeline:
    """`slices[track]` lists its complete events, each with `start` and `end` in cycles, worked out from its times."""

    def __init__(self, path="run.json"):
        whole = json.loads(Path(path).read_text())
        self.events, self.hertz = whole["traceEvents"], whole["otherData"]["clock_hz"]
        self.names = {event["tid"]: event["args"]["name"] for event in self.events if event["name"] == "thread_name"}
        self.slices = defaultdict(list)
        for event in self.of("X"):
            ends = {"start": self.cycle(event["ts"]), "end": self.cycle(event["ts"] + event["dur"])}
            self.slices[self.names[event["tid"]]].append(event | ends)

    def of(self, phase):
        return [event for event in self.events if event["ph"] == phase]

    def cycle(self, microseconds):
        return round(microseconds * self.hertz / 1e6)

    def cycles(self, track, name=None):
        return sum(one["end"] - one["start"] for one in self.slices[track] if name in (None, one["name"]))

    def arrows(self):
        """Each is (from, to), and each of those a track and the name of the slice that holds that end."""

        def place(event):
            track = self.names[event["tid"]]
            return track, [one["name"] for one in self.slices[track] if one["ts"] <= event["ts"] <= one["ts"] + one["dur"]][-1]

        starts = {event["id"]: event for event in self.of("s")}
        assert all(starts[end["id"]]["ts"] <= end["ts"] for end in self.of("f")) and len(starts) == len(self.of("f"))
        return [(place(starts[end["id"]]), place(end)) for end in self.of("f")]

    def bytes_through(self, unit):
        rates = [event for event in self.of("C") if event["name"] == f"{unit} bandwidth"]
        assert rates[-1]["args"]["GB/s"] == 0
        return sum(1e3 * one["args"]["GB/s"] * (after["ts"] - one["ts"]) for one, after in zip(rates, rates[1:]))


def random_matmul(seed):
    draw = random.Random(seed)
    sizes = " ".join(f"--{axis} {draw.randint(1, 900)}" for axis in "mnk")
    return (f"matmul {sizes} --timing-only -p {draw.choice(['tpu-v2', 'tpu-v4', 'tpu-v6e', 'edge-npu'])}"
            f" --set mxu.dataflow={draw.choice(['ws', 'os', 'is'])} --set mxu.buffers={draw.randint(1, 2)}")


@pytest.mark.parametrize("options", [
    f"{SMALL} -p array",
    f"{SMALL} --from-host",
    "attention --heads 2 --q-len 300 --head-dim 64 --causal -p tpu-v4",
    "all-reduce --bytes 1MiB --slice 2x4 --timing-only",
    "matmul --m 128 --n 256 --k 128 -p a100 --set sm.count=3 --from-host",
    "all-reduce --bytes 16KiB -p a100 --slice 2 --set sm.count=4",
    "some.trace -p dram-ddr3",
    *map(random_matmul, range(4)),
])
def test_report_timeline_and_waveforms_agree_on_every_units_cycles(options):
    Path("some.trace").write_text("".join(f"{4160 * i:#x} {'WRITE' if i % 3 else 'READ'} {i // 50 * 900}\n" for i in range(300)))
    result = report(f"{options} --perfetto run.json --vcd run.vcd --trace-scope busy")
    assert timing(result) == timing(report(options))
    timeline, vcd = Timeline(), Vcd("run.vcd")
    for unit in result["units"]:
        name = unit["name"]
        assert name in timeline.names.values()
        in_waveforms = vcd.cycles_by_value(f"{name}.busy", timeline.hertz).get(1, 0)
        assert timeline.cycles(name) == in_waveforms == unit["cycles"]["busy"], name
        for state in unit["cycles"].keys() - {"busy", "idle"}:
            assert timeline.cycles(f"{name} stalls", state) == unit["cycles"][state], (name, state)
        moved = sum(unit["counters"].get(key, 0) for key in ("read_bytes", "write_bytes", "bytes"))
        if unit["kind"] in ("dram", "sram", "cache", "link") and unit["cycles"]["busy"]:
            assert timeline.bytes_through(name) == pytest.approx(moved, rel=1e-3), name
    # Perfetto cuts times down to nanoseconds, and drops a slice that then overlaps the one before.
    for track, slices in timeline.slices.items():
        for one, after in zip(slices, slices[1:]):
            assert int(one["ts"] * 1000) + int(one["dur"] * 1000) <= int(after["ts"] * 1000), (track, one, after)


@pytest.mark.parametrize("options, unit, peak", [
    ("attention --heads 4 --q-len 1024 --head-dim 128 -p tpu-v4", "chip0.hbm", 1200),
    ("copy --bytes 8MiB", "chip0.hbm", 819),
    ("all-to-all --bytes 4MiB --slice 2x4", "chip1.ici2", 50),
    ("all-gather --bytes 2MiB -p h100 --slice 2 --set nvlink.bandwidth=100GB/s", "chip0.nvlink", 100),
])
def test_a_counter_comes_near_the_peak_bandwidth_and_stays_under_it(options, unit, peak):
    report(f"{options} --timing-only --perfetto run.json --trace-scope {unit}")
    assert 0.75 * peak < max(event["args"]["GB/s"] for event in Timeline().of("C")) < 1.01 * peak


def test_slices_are_named_by_command_and_line_and_arrows_follow_semaphores():
    build("""
void k(Array x) {
  Core core;
  Scratch<1> a(core, 128, 128, x.type), c(core, 128, 128, x.type);
  core.fetch(a.tile(), {x.address, 256});  // in
  core.matmul(c.tile(), a.tile(), a.tile());  // product
  core.store({x.address, 256}, c.tile());  // out
}
SYSTOLE_KERNEL(k);
""", "buffers:\n  x: {dtype: bf16, shape: [128, 128]}\nargs: [x]\n")
    result = report("k.yaml --set mxu.count=1 --perfetto run.json")
    timeline = Timeline()
    fetch = ("chip0.core0.dma0", f"copy {line_of('// in')}")
    product = ("chip0.core0.mxu0", f"matmul {line_of('// product')}")
    store = ("chip0.core0.dma2", f"copy {line_of('// out')}")
    firmware = ("chip0.core0.scalar", "busy")
    assert [arrow for arrow in timeline.arrows() if firmware not in arrow] == [(fetch, product), (product, store)]
    assert timeline.arrows()[-1] == (store, firmware)
    assert timeline.slices[product[0]][0]["args"]["detail"] == "command 0: m 128, n 128, k 128"
    assert {one["name"] for one in result["verdict"]["chain"]} == {fetch[1], product[1], store[1]}


def test_arrows_cross_from_chip_to_chip():
    build("""
void k(Array x) {
  Allocator allocator;
  RemoteSemaphore arrived(allocator);
  if (my_rank() == 0) {
    remote_copy(0, {1}, {x.address, x.address, x.bytes()}, arrived.signal());  // send
  } else {
    wait(arrived.next());
  }
}
SYSTOLE_KERNEL(k);
""", "buffers:\n  x: {dtype: f32, shape: [4096]}\nargs: [x]\n")
    report("k.yaml --slice 2 --perfetto run.json")
    assert Timeline().arrows() == [(("chip0.core0.send0", f"send {line_of('// send')}"), ("chip1.core0.scalar", "busy"))]


@pytest.mark.parametrize("case, has_steps", [("hlo-mlp", True), ("hlo-scan", False)])
def test_a_graphs_commands_go_by_their_steps_which_have_a_track_unless_it_loops(case, has_steps):
    module = ROOT.parent / "shared/cases" / case / "model.mlir"
    if not module.exists():
        pytest.skip(f"shared/cases/{case} is absent")
    result = report(f"{module} --perfetto run.json")
    timeline = Timeline()
    products = {f"matmul {step['name']}" for step in result["steps"] if step["flops"]}
    assert {one["name"] for i in range(4) for one in timeline.slices[f"chip0.core0.mxu{i}"]} == products
    assert timeline.cycles("steps") == (result["cycles"] if has_steps else 0)


def test_each_pass_of_a_gpus_loop_has_its_own_slice_launch_and_traffic():
    module = ROOT.parent / "shared/cases/hlo-scan/model.mlir"
    if not module.exists():
        pytest.skip("shared/cases/hlo-scan is absent")
    result = report(f"{module} -p h100 --perfetto run.json --trace-scope scheduler")
    timeline = Timeline()
    assert len(timeline.slices["stream0"]) > len(result["steps"])
    chain = {origin["name"]: origin["cycles"] for origin in result["verdict"]["chain"]}
    for name in {step["name"] for step in result["steps"]}:
        with_launches = sum(step["cycles"] for step in result["steps"] if step["name"] == name)
        assert chain[name] == timeline.cycles("stream0", name) < with_launches
    launch = next(share["cycles"] for share in result["verdict"]["shares"] if share["cause"] == "launch")
    assert launch == timeline.cycles("chip0.scheduler stalls", "startup") + 3  # Each of three jumps back takes a cycle.
    assert sum(step.get("memory_bytes", 0) for step in result["steps"]) == sum(result["memory"]["hbm"].values())


def test_a_window_and_a_scope_keep_just_their_part():
    report(f"{SMALL} --perfetto all.json")
    report(f"{SMALL} --perfetto run.json --trace-window 2500:4000 --trace-scope mxu1 --trace-scope 'dma?'")
    whole, part = Timeline("all.json"), Timeline()
    tracks = {name.removesuffix(" stalls") for name in part.names.values()}
    assert tracks == {"steps", *(f"chip0.core0.{unit}" for unit in ("mxu1", "dma0", "dma1", "dma2"))}

    def covered(timeline, track):
        return Counter((cycle, one["name"]) for one in timeline.slices[track] for cycle in range(one["start"], one["end"]))

    assert part.cycles("chip0.core0.mxu1") > 0
    for track in part.names.values():
        assert covered(part, track) == {key: 1 for key in covered(whole, track) if 2500 <= key[0] < 4000}, track


def test_a_stopped_run_leaves_a_whole_timeline():
    result = report(f"{SMALL} --max-cycles 3000 --perfetto run.json", status=1)
    timeline = Timeline()
    assert max(one["end"] for slices in timeline.slices.values() for one in slices) == 3000
    assert all(timeline.cycles(unit["name"]) == unit["cycles"]["busy"] for unit in result["units"] if unit["kind"] != "scalar")
