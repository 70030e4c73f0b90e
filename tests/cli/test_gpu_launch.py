"""Launch files for GPUs, and what a run of one reports."""

import shutil
import struct
from pathlib import Path

import numpy as np
import pytest
from harness import ROOT, Vcd, refusal, report, systole, timing, units

X = np.arange(256, dtype=np.float32)

SCALE = """kernel: k.ptx
entry: scale
grid: [4]
block: [64]
shared_bytes: 0
registers: 32
buffers:
  x: {file: x.npy}
  y: {dtype: f32, shape: [256]}
args: [x, y, {u32: 1}, {f32: 0.5}]
"""

STEPS = """kernel: k.ptx
entry: scale
grid: [4]
block: [64]
buffers:
  x: {file: x.npy}
  y: {dtype: f32, shape: [256]}
  z: {dtype: f32, shape: [256]}
steps:
  - {copy: x, to: device, stream: 1}
  - {name: double, args: [x, y, {u32: 1}, {f32: 2}], after: x-to-device}
  - {name: triple, args: [y, z, {u32: 1}, {f32: 3}], stream: 2, after: [double]}
  - {copy: z, to: host, stream: 2}
"""

MAP = """kernel: k.ptx
entry: takes_map
grid: [1]
block: [32]
buffers: {a: {dtype: bf16, shape: [64, 64]}}
args:
  - {tensor_map: a, box: [8, 8]}
"""

ECHO = """kernel: k.ptx
entry: echo
grid: 1
block: 1
buffers: {"it's": {dtype: u8, shape: [64]}}
args: [{buffer: it's, offset: 16}, {i16: -2}, {f64: 0.1}, {f32: 1.5},
  [{u8: 7}, {i32: -1}, {buffer: it's, offset: 25}, [{bf16: 1}, {u16: 0xffff}]]]
"""


@pytest.fixture(autouse=True)
def files(in_scratch_folder):
    shutil.copy(ROOT / "tests/cli/gpu/launches.ptx", "k.ptx")
    np.save("x", X)


def launch(text):
    Path("k.yaml").write_text(text)
    return "k.yaml -p h100"


def alone(entry, block=1, grid=1, more=""):
    return launch(f"kernel: k.ptx\nentry: {entry}\ngrid: [{grid}]\nblock: [{block}]\n{more}")


def line_of(text):
    (number,) = [i + 1 for i, line in enumerate(Path("k.ptx").read_text().splitlines()) if text in line]
    return number


def steps_of(result):
    return {step["name"]: step for step in result["steps"]}


@pytest.mark.parametrize("gpu", ["a100", "h100", "rtx-4000-ada"])
def test_a_kernel_runs_on_every_gpu_and_on_its_description(gpu):
    launch(SCALE)
    assert gpu in systole("platforms").stdout
    result = report(f"k.yaml -p {gpu} --out y=y.npy")
    assert (np.load("y.npy") == X / 2).all()
    Path("gpu.yaml").write_text(systole(f"show {gpu}").stdout)
    assert timing(report("k.yaml -p gpu.yaml --timing-only --no-sampling")) == timing(result)
    Path("table.csv").write_text(f"platform,workload,time_us\n{gpu},k.yaml,{result['time_us']}\n")
    assert "0.0%" in systole("validate table.csv --strict").stdout


def test_arguments_of_every_form_arrive_bit_for_bit_and_so_do_saved_ones():
    want = bytes(16) + struct.pack("<h6xdf4xB3xiqHH4x", -2, 0.1, 1.5, 7, -1, 9, 0x3F80, 0xFFFF)
    for command in f"{launch(ECHO)} --save-launch new/folder", "new/folder/launch.yaml -p h100":
        report(f"""{command} --out "it's=out.npy" """)
        assert np.load("out.npy").tobytes() == want


def test_a_kernel_may_be_a_cuda_source():
    Path("k.cu").write_text("__global__ void scale(float* x, float* y, unsigned, float by) { y[7] = x[7] * by; }")
    report(f"{launch(SCALE.replace('k.ptx', 'k.cu'))} --out y=y.npy --save-launch saved")
    assert np.load("y.npy")[7] == 3.5
    assert ".entry" in Path("saved/k.ptx").read_text()
    Path("k.cu").write_text("__global__ void scale() { nonsense; }")
    assert "k.yaml:1: k.cu did not compile" in refusal("run k.yaml -p h100")


def test_launches_of_one_file_share_its_globals():
    more = "buffers: {n: {dtype: u32, shape: [2]}}\nsteps: [{args: [n]}, {args: [{buffer: n, offset: 4}]}]"
    report(f"{alone('tally', more=more)} --out n=n.npy")
    assert np.load("n.npy").tolist() == [40, 41]


def test_printf_goes_to_stderr():
    assert systole(f"run {alone('greet', block=2)}").stderr == "thread 0\nthread 1\n"


def test_the_report_counts_what_a_hand_would():
    result = report(launch(SCALE))
    profile = result["profile"]
    # Each of 8 warps loads one line and stores another.
    assert (profile["global_requests"], profile["global_sectors"], profile["sectors_per_request"]) == (16, 64, 4)
    assert (profile["l1_hit_rate"], profile["l2_hit_rate"], profile["active_lanes"]) == (0, 0, 32)
    assert result["memory"]["l2"] == {"read_bytes": 1024, "write_bytes": 1024}
    assert result["memory"]["hbm"]["read_bytes"] == 1024
    assert result["host"]["instructions"] == profile["instructions"] > 0
    assert (result["flops"], result["sampled"], len(units(result, "sm"))) == (0, False, 132)
    (step,) = result["steps"]
    assert (step["name"], step["cycles"], step["end"]) == ("scale", result["cycles"], result["cycles"])
    assert (step["profile"], step["occupancy"]) == (profile, result["occupancy"])
    assert 0 < result["occupancy"]["achieved_warps_per_sm"] <= 2

    hottest = profile["hot_lines"][0]
    assert (hottest["line"], hottest["origin"], hottest["cause"]) == (line_of("mul.f32"), "scale.cu:7", "memory")
    text = systole("run k.yaml -p h100").stdout
    assert "mul.f32 %f2, %f1, %f0" in text and "4.00 sectors per request" in text and "(4 of 132 in use)" in text
    assert len(text.splitlines()) < 44


def test_the_report_shows_strides_and_bank_conflicts():
    np.save("x", np.zeros(256 * 8, np.float32))
    assert report(launch(SCALE.replace("u32: 1", "u32: 8")))["profile"]["sectors_per_request"] == (32 + 4) / 2
    profile = report(alone("one_bank", block=32))["profile"]
    assert (profile["shared_requests"], profile["shared_passes"], profile["bank_conflicts"]) == (1, 32, 31)


@pytest.mark.parametrize(
    "old, new, blocks, limit",
    [
        ("registers: 32", "registers: 128", 65536 // (64 * 128), "registers"),
        ("shared_bytes: 0", "shared_bytes: 65536", 228 // 65, "shared_memory"),
        ("grid: [4]\nblock: [64]", "grid: [8]\nblock: [32]", 32, "blocks"),
    ],
)
def test_occupancy_names_its_limit(old, new, blocks, limit):
    occupancy = report(launch(SCALE.replace(old, new)))["occupancy"]
    assert (occupancy["blocks_per_sm"], occupancy["limit"]) == (blocks, limit)


def test_the_waveforms_agree_with_the_report_and_change_nothing():
    result = report(f"{launch(STEPS)} --set clock=1GHz --vcd run.vcd")
    assert timing(result) == timing(report("k.yaml -p h100 --set clock=1GHz --timing-only"))
    vcd = Vcd("run.vcd")
    for unit in result["units"]:
        assert vcd.cycles_by_value(f"{unit['name']}.busy", 1e9).get(1, 0) == unit["cycles"]["busy"], unit["name"]
    assert len(vcd.changes["chip0.sm0.warps.warp0"]) > 2
    layout = Path("run.gtkw").read_text()
    assert "chip0.sm0.warps.warp63" in layout and layout.index("chip0.l2.busy") < layout.index("chip0.sm1.busy")


def test_steps_wait_for_one_another_and_a_saved_launch_takes_the_same_cycles():
    result = report(f"{launch(STEPS)} --out z=z.npy --save-launch saved")
    assert (np.load("z.npy") == 6 * X).all()
    steps = result["steps"]
    assert [(step["name"], step["stream"]) for step in steps] == [
        ("x-to-device", 1), ("double", 0), ("triple", 2), ("z-to-host", 2)
    ]  # fmt: skip
    assert all(first["end"] < second["start"] for first, second in zip(steps, steps[1:]))
    assert sum(step["cycles"] for step in steps) == result["cycles"]
    assert report("saved/launch.yaml -p h100 --expect z=z.npy")["units"] == result["units"]


@pytest.mark.parametrize(
    "steps, name, want",
    [
        ("[{}, {copy: x, to: device}]", "y", 0 * X),
        ("[{copy: y, to: host}, {}]", "y", 0 * X),
        ("[{args: [x, x, {u32: 1}, {f32: 2}]}, {copy: x, to: host}]", "x", 2 * X),
        ("[{copy: x, to: host}, {copy: x, to: device}, {}]", "y", X / 2),
    ],
)
def test_a_buffer_is_where_its_copies_have_put_it(steps, name, want):
    report(f"{launch(SCALE + 'steps: ' + steps.replace('{}', '{name: k}'))} --out {name}=out.npy")
    assert (np.load("out.npy") == want).all()


@pytest.mark.parametrize("stream, overlaps", [(0, False), (1, True)])
def test_a_copy_overlaps_a_kernel_only_from_another_stream(stream, overlaps):
    np.save("rounds", np.array([300], np.uint32))
    more = f"""buffers: {{n: {{file: rounds.npy}}, big: {{dtype: f32, shape: [500000]}}}}
steps: [{{copy: n, to: device}}, {{args: [n]}}, {{copy: big, to: device, stream: {stream}}}]"""
    result = report(alone("spin", more=more))
    assert timing(report("k.yaml -p h100 --timing-only --no-sampling")) == timing(result)
    kernel, copy = steps_of(result)["spin"], steps_of(result)["big-to-device"]
    assert (max(kernel["start"], copy["start"]) < min(kernel["end"], copy["end"])) == overlaps


def test_from_host_adds_copies_around_every_stream():
    text = SCALE + "steps: [{name: k, stream: 3}]"
    steps = report(f"{launch(text)} --from-host --out y=y.npy")["steps"]
    assert [step["name"] for step in steps] == ["x-to-device", "k", "y-to-host"]
    assert steps[0]["end"] < steps[1]["start"] < steps[1]["end"] < steps[2]["start"]
    assert (np.load("y.npy") == X / 2).all()


def test_a_graph_launches_sooner_than_a_stream():
    assert report(launch(SCALE + "launch: graph"))["cycles"] < report(launch(SCALE))["cycles"]


def test_a_file_whose_elements_change_width_is_noted():
    np.save("x", X.astype(np.float64))
    assert "holds f64" in report(launch(SCALE))["workload"]["notes"][0]
    assert report(launch(SCALE.replace("x.npy", "x.npy, dtype: f32")))["workload"]["notes"] == []


@pytest.mark.parametrize(
    "old, new, message",
    [
        ("grid: [4]", "grid: [17]", "which has 1024 bytes"),
        ("[x,", "[{u64: 0},", "null pointer"),
    ],
)
def test_a_stray_access_is_a_fault_that_names_the_line(old, new, message):
    (failure,) = report(launch(SCALE.replace(old, new)), status=1)["failures"]
    assert message in failure and f"k.ptx:{line_of('ld.global.f32')}" in failure and "warp" in failure


def test_a_deadlock_names_a_few_blocks_of_many():
    failures = report(alone("stuck", block=64, grid=132), status=1)["failures"]
    assert "deadlock" in failures[0] and f"k.ptx:{line_of('bar.sync')}" in failures[1]
    assert len(failures) < 8 and failures[-1] == "SMs with unfinished blocks: these 4 and 128 more"


def test_an_endless_kernel_is_stopped():
    command = alone("spin", more="buffers: {n: {dtype: u32, shape: [1]}}\nargs: [n]")
    result = report(f"{command} --max-cycles 12345", status=1)
    assert result["cycles"] == 12345 and "--max-cycles" in result["failures"][0]
    failures = report(command, status=1)["failures"]
    assert "for ever" in failures[0] and "k.ptx:" in failures[1] and "--max-cycles" in failures[-1]


@pytest.mark.parametrize(
    "text, old, new, message",
    [
        (SCALE, "grid", "gird", 'k.yaml:3: unknown key "gird"'),
        (SCALE, "kernel: k.ptx", "", 'add "kernel: kernel.ptx"'),
        (SCALE, "k.ptx", "none.ptx", "k.yaml:1: none.ptx"),
        (SCALE, "k.ptx", "k.cubin", "k.yaml:1: that is machine code"),
        (SCALE, "entry: scale", "entry: scal", "scale"),
        (SCALE, "entry: scale\n", "", "echo"),
        (SCALE, "grid: [4]\n", "", "has no grid"),
        (SCALE, "[4]", "[1, 1, 1, 4]", "k.yaml:3: grid is a list of one to three"),
        (SCALE, "[4]", "{x: 4}", 'k.yaml:3: "grid" takes a value'),
        (SCALE, "[4]", "[0]", "k.yaml:3: a size must be at least 1"),
        (SCALE, "[4]", "[4294967300]", "k.yaml:3: grid is [4294967300]"),
        (SCALE, "[4]", "[1, 65536]", "k.yaml:3: scale (k.ptx:11) cannot be launched: the grid"),
        (SCALE, "[64]", "[2048]", "k.yaml:4: scale (k.ptx:11) cannot be launched: the block"),
        (SCALE, "bytes: 0", "bytes: 300000", "k.yaml:5: scale (k.ptx:11) cannot be launched: a block needs 300000"),
        (SCALE, "bytes: 0", "bytes: -1", "k.yaml:5"),
        (SCALE, "[64]\nshared_bytes: 0\nregisters: 32", "[1024]\n\nregisters: 128", "k.yaml:6: scale"),
        (SCALE, "registers: 32", "registers: 256", "k.yaml:6: registers is 256"),
        (SCALE, "registers: 32", "cluster: [32]", "k.yaml:6: scale"),
        (SCALE, "registers: 32", "cluster: [3]", "no multiple"),
        (SCALE, "registers: 32", "launch: graf", 'k.yaml:6: unknown launch "graf"'),
        (SCALE, "x.npy", "x.npy, memory: cmem", "k.yaml:8: a GPU has no CMEM"),
        (SCALE, "[256]", "[1e6, 1e6]", "device memory"),
        (SCALE, ", {f32: 0.5}", "", "k.yaml:10: there are 3 args, but scale (k.ptx:11) takes 4: .u64, .u64, .u32, .f32"),
        (SCALE, "{u32: 1}", "{u64: 1}", "k.yaml:10: argument 3: it is a number of type u64, of 8 bytes, but stride"),
        (SCALE, "{u32: 1}", "{f32: 1}", "is .u32 (k.ptx:11); give {i32: 1}"),
        (SCALE, "{u32: 1}", "x", "argument 3: it is the address of x"),
        (SCALE, "{u32: 1}", "1", "needs its type"),
        (SCALE, "{u32: 1}", "{u33: 1}", 'unknown type "u33"'),
        (SCALE, "{u32: 1}", "{u32: -1}", "not a number that u32 can hold"),
        (SCALE, "{f32: 0.5}", "{i32: 1}", "give {f32: 0.5}"),
        (SCALE, "[x,", "[{buffer: x, offset: 1025},", "the offset is 1025 bytes, but x has 1024"),
        (SCALE, "[x,", "[{buffer: x, ofset: 4},", 'did you mean "offset"'),
        (SCALE, "[x,", "[{buffer: w},", 'unknown buffer "w"'),
        (SCALE, "[x,", "[{tensor_map: x, box: [64]},", "argument 1: it is the tensor map of x, of 128 bytes"),
        (ECHO, "{i16: -2}", "{i16: 32768}", "not a number that i16 can hold"),
        (ECHO, "{u8: 7}, {i32: -1}, ", "", "k.yaml:7: argument 5: it is a struct, of 16 bytes, but d is .b8[24]"),
        (ECHO, "[{bf16: 1}, {u16: 0xffff}]", "[]", "k.yaml:7: an argument is"),
        (MAP, ", box: [8, 8]", "", "k.yaml:7: a tensor map needs its box"),
        (MAP, "[8, 8]", "[8]", "a size for each dimension"),
        (MAP, "[8, 8]", "[8, 512]", "k.yaml:7: argument 1: the tensor map of a"),
        (MAP, "[8, 8]", "[8, 8], swizzle: 48", "0, 32, 64 or 128"),
        (MAP, "[8, 8]", "[8, 64], swizzle: 64", "swizzle"),
        (MAP, "[64, 64]", "[64, 63]", "16"),
        (MAP, "[8, 8]", "[8, 8], shape: [8, 8], offset: 2", "16"),
        (MAP, "[8, 8]", "[8, 8], strides: [256]", "it reaches to byte 16256, but a has 8192"),
        (MAP, "[8, 8]", "[8, 8], strides: [128, 2]", "but the innermost"),
        (MAP, "takes_map", "takes_loose_map", "k.yaml:7: argument 1: a tensor map must be aligned to 64 bytes"),
        (STEPS, "[double]", "[triple]", 'k.yaml:12: unknown earlier step "triple"'),
        (STEPS, "[double]", "[{a: b}]", "k.yaml:12: after is a list"),
        (STEPS, "to: host", "to: cpu", 'k.yaml:13: unknown destination "cpu"'),
        (STEPS, ", to: host", "", "k.yaml:13: a copy needs"),
        (STEPS, "to: host", "to: host, grid: [1]", 'k.yaml:13: unknown key "grid"'),
        (STEPS, "to: host", "to: host, launch: programmatic", "k.yaml:13: only a kernel"),
        (STEPS, "copy: z", "copy: w", 'k.yaml:13: unknown buffer "w"'),
        (STEPS, "stream: 1", "stream: 1e9", "k.yaml:10: stream is"),
        (STEPS, "name: double", "kernel: k.elf", "k.yaml:11: a step runs on a GPU"),
        (STEPS, "{copy: z, to: host, stream: 2}", "z", "k.yaml:13: steps is a list"),
        (STEPS, "k.ptx", "k.elf", "only for PTX"),
        (SCALE, "args", "steps: []\nargs", "k.yaml:10: steps is a list"),
    ],
    ids=lambda value: "" if len(value) > 60 else None,
)
def test_a_mistake_is_refused_with_its_line(text, old, new, message):
    assert old in text
    assert message in refusal(f"run {launch(text.replace(old, new))} --json report.json --save-launch saved")
    assert not Path("saved").exists()


def test_malformed_ptx_is_refused_with_its_line():
    line = line_of("mul.f32")
    Path("k.ptx").write_text(Path("k.ptx").read_text().replace("mul.f32", "mull.f32"))
    assert f"k.yaml:1: k.ptx:{line}" in refusal(f"run {launch(SCALE)}")


@pytest.mark.parametrize(
    "command, message",
    [
        ("k.yaml", "k.yaml:10: PTX runs on a GPU"),
        ("elf.yaml -p h100", "elf.yaml:1: a GPU runs a .ptx"),
        ("k.trace -p h100", "a memory alone"),
        ("k.yaml -p h100 --gdb 0", "--gdb"),
        ("k.yaml -p h100 --race-check", "--race-check"),
        ("k.yaml -p h100 --cores 1", "sm.count"),
        ("k.yaml -p h100 --from-host", "copies of its own"),
        ("k.yaml -p h100 --json k.ptx", "already reads or writes"),
        ("k.yaml -p h100 --save-launch .", "already reads or writes"),
        ("k.yaml -p h100 --save-launch x.npy", "cannot make that folder"),
        ("k.yaml -p h100 --save-launch saved/deep --out w=w.npy", "not a buffer"),
        ("copy --bytes 64 --save-launch saved", "only a GPU's"),
    ],
)
def test_what_does_not_apply_is_refused(command, message):
    launch(STEPS)
    Path("elf.yaml").write_text("kernel: k.elf")
    Path("k.trace").write_text("0x0 READ 0")
    assert message in refusal(f"run {command}")
    assert not Path("saved").exists()


def test_a_built_in_workload_is_saved_with_its_pages_and_copies():
    sizes = "--batch 2 --heads 4 --kv-heads 2 --q-len 1 --kv-len 300 --head-dim 64 --page-size 16 --append-kv"
    result = report(f"attention {sizes} -p h100 --from-host --check --out o=o.npy --save-launch saved")
    assert report("saved/launch.yaml -p h100 --expect o=o.npy --tolerance 0")["units"] == result["units"]
    report(f"attention {sizes} -p h100 --from-host --timing-only --save-launch bare")
    assert [path.name for path in Path("bare").glob("*.npy")] == ["page_table.npy"]
    assert report("bare/launch.yaml -p h100 --timing-only")["units"] == result["units"]


def test_a_sampled_run_says_how_much_was_simulated():
    more = "buffers: {x: {dtype: f32, shape: [1e6]}}\nargs: [x, x, {u32: 1}, {f32: 2}]"
    command = f"{alone('scale', block=1000, grid=200, more=more)} --timing-only --set sm.count=2 --set sampling_budget=1000"
    result = report(command)
    share = result["profile"]["simulated_instruction_share"]
    assert result["sampled"] and "scale is sampled" in result["workload"]["notes"][0] and share < 0.5
    assert result["host"]["instructions"] == pytest.approx(share * result["profile"]["instructions"], rel=0.01)
    assert not report(f"{command} --no-sampling")["sampled"]
