"""Presets, descriptions and settings."""

import re
from pathlib import Path

import pytest
import yaml
from harness import ROOT, Vcd, is_cost, refusal, report, sets, systole, timing
from kernels import build

PRESETS = sorted(path.stem for path in (ROOT / "platforms/presets").glob("*.yaml"))
PRODUCT = "matmul --m 200 --n 600 --k 700 --timing-only"


def test_every_preset_is_listed():
    assert [line.split()[0] for line in systole("platforms").stdout.splitlines()] == PRESETS


@pytest.mark.parametrize("preset", PRESETS)
def test_show_marks_every_value_and_reads_back(preset):
    shown = systole(f"show {preset}").stdout
    for line in shown.splitlines():
        if not re.match(r"(format|name|about|kind):|\s*\w+:$", line):
            assert re.search(r"# (published|derived|fitted|assumed)", line), line
    Path("copy.yaml").write_text(shown)
    assert systole("show copy.yaml").stdout == shown
    Path("t.trace").write_text("0x0 READ 0\n0x40 WRITE 0\n")
    work, group = ("t.trace", "hbm") if preset.startswith("dram") else (PRODUCT, "mxu")
    group = "sm" if "kind: gpu" in shown else group
    original = report(f"{work} -p {preset}")
    assert timing(report(f"{work} -p copy.yaml")) == timing(original)
    assert original["platform"]["config"][group] == yaml.safe_load(shown)[group]


def test_a_file_saved_on_windows_reads_like_the_same_settings_typed():
    text = "base: tpu-v4\nclock: 1.5 Ghz\nvmem:\n  size: 64 mib\n"
    Path("chip.yaml").write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    typed = report(f"{PRODUCT} -p tpu-v4 --set clock=1500MHz --set vmem.size=64MiB")
    saved = report(f"{PRODUCT} -p chip.yaml")
    assert saved["platform"]["config"] == typed["platform"]["config"]
    assert timing(saved) == timing(typed)


def test_an_overridden_value_loses_its_mark():
    assert re.search(r"rows: 64 +# user", systole("show tpu-v5e --set mxu.rows=64").stdout)


def test_only_the_host_section_differs_between_runs():
    first, second = report(f"{PRODUCT} -p tpu-v4"), report(f"{PRODUCT} -p tpu-v4")
    assert first.pop("host")["instructions"] == second.pop("host")["instructions"] > 0
    assert first == second


# For each setting, a value that slows the product down.
SLOWER = {
    "clock": "750MHz",
    "launch": "5us",
    "mxu.count": 1,
    "mxu.rows": 16,
    "mxu.cols": 16,
    "mxu.buffers": 1,
    "mxu.accumulator_rows": 16,
    "mxu.sustained": 0.2,
    "vmem.size": "128KiB",
    "vmem.port_width": "64B",
    "vmem.latency": "2000 cycles",
    "dma.startup": "3us",
    "dma.bandwidth": "50GB/s",
    "dma.window": "4KiB",
    "bus.latency": "100 cycles",
    "hbm.bandwidth": "100GB/s",
    "hbm.channels": 1,
    "hbm.latency": "3us",
    "hbm.burst": "1KiB",
    "hbm.row_size": "64B",
    "hbm.t_cl": "2us",
    "hbm.t_rcd": "500ns",
    "hbm.t_rp": "500ns",
    "hbm.t_ras": "1us",
    "hbm.t_rrd_s": "200ns",
    "hbm.t_rrd_l": "800ns",
    "hbm.t_faw": "800ns",
    "hbm.t_rfc": "1900ns",
    "hbm.t_refi": "600ns",
}

# Settings that show only once something else binds: that something, then a slow and a fast value.
CONDITIONAL = {
    "cores": ({"mxu.rows": 16}, 1, 2),
    "chunk": ({"hbm.bandwidth": "100GB/s", "vmem.port_width": "64B", "dma.window": "16MiB"}, "16MiB", "16KiB"),
    "mxu.bf16_rate": ({"mxu.cols": 16, "mxu.rows": 16}, 1, 2),
    "mxu.load_rate": ({"mxu.accumulator_rows": 16}, 1, 4),
    "mxu.queue_depth": ({"mxu.count": 1, "vmem.size": "512KiB"}, 1, 8),
    "mxu.dataflow": ({"mxu.cols": 512, "mxu.rows": 4, "mxu.count": 1}, "is", "ws"),
    "vmem.read_ports": ({"vmem.port_width": "64B"}, 1, 3),
    "vmem.write_ports": ({"vmem.port_width": "64B", "vmem.read_ports": 16}, 1, 3),
    "dma.count": ({"dma.bandwidth": "50GB/s"}, 1, 3),
    "dma.queue_depth": ({"dma.count": 1}, 1, 8),
    "hbm.ranks": ({"hbm.t_faw": "800ns"}, 1, 4),
    "hbm.bank_groups": ({"hbm.t_ras": "1us"}, 1, 4),
    "hbm.banks": ({"hbm.t_ras": "1us"}, 1, 4),
    "hbm.turnaround": ({"vmem.size": "128KiB", "dma.startup": "0us"}, "2us", "24ns"),
    "hbm.t_wr": ({"vmem.size": "128KiB"}, "5us", "20ns"),
}

SOFTMAX = "softmax --rows 64 --cols 1024 --timing-only --set launch=0us --set dma.startup=0us --set hbm.bandwidth=8TB/s"
LONG_SOFTMAX = f"{SOFTMAX} --set vpu.lanes=8"
COPY = "copy --bytes 8388608 --timing-only"
SQUARE = "matmul --m 1024 --n 1024 --k 1024 --timing-only"
SLOW_WRITES = {"dma.startup": "5us", "hbm.bandwidth": "20GB/s"}
WIDE_BUNDLES = {"vpu.sublanes": 1, "vpu.registers": 1024, "vpu.alu_slots": 16, "vpu.load_slots": 16,
                "vpu.store_slots": 16, "vpu.transcendental_slots": 16}

# Settings that another workload shows: that workload, then a slow and a fast value.
OTHER_WORKLOADS = {
    "mxu.int8_rate": (f"{SQUARE} --dtype i8", 0, 2),
    "mxu.fp8_rate": (f"{SQUARE} --dtype f8e4m3", 0, 2),
    "vpu.lanes": (SOFTMAX, 16, 128),
    "vpu.sublanes": (SOFTMAX, 1, 8),
    "vpu.registers": (LONG_SOFTMAX, 8, 64),
    "vpu.queue_depth": (f"{SOFTMAX} --set vmem.size=32KiB --set vmem.latency=200cycles", 1, 8),
    "vpu.alu_slots": (LONG_SOFTMAX, 1, 4),
    "vpu.load_slots": (LONG_SOFTMAX.replace("softmax", "add"), 1, 3),
    "vpu.store_slots": (f"{LONG_SOFTMAX} --set vpu.alu_slots=16 --set vpu.transcendental_slots=4", 1, 4),
    "vpu.transcendental_slots": (f"{LONG_SOFTMAX} --set vpu.alu_slots=16 --set vpu.store_slots=4", 1, 4),
    "vpu.cross_lane_slots": (f"softmax --rows 4096 --cols 8 --timing-only {sets(WIDE_BUNDLES)}", 1, 4),
    **{f"vpu.{slot}_latency": (SOFTMAX, "200 cycles", "2 cycles")
       for slot in ("alu", "load", "store", "transcendental", "cross_lane")},
    "vmem.activations": (f"{SQUARE} -p tpu-v1", "false", "true"),
    "pcie.bandwidth": (f"{PRODUCT} --from-host", "8GB/s", "16GB/s"),
    "pcie.latency": (f"{PRODUCT} --from-host", "20us", "500ns"),
    "hbm.shared": (f"{COPY} -p tpu-v3 --cores 1", "false", "true"),
    "hbm.hashing": ("matmul --m 8 --n 16384 --k 512 --tiles 8x1024x512 --timing-only", "false", "true"),
    "hbm.write_batch": (COPY, 8, 64),
    "hbm.queue_depth": (f"matmul --m 64 --n 4096 --k 1 --tiles 8x4096x1 --timing-only {sets(SLOW_WRITES)}", 1, 4096),
}

# Those that change no timing in a built-in workload, and the test that shows each at work.
ELSEWHERE = {
    "mxu.fidelity": "test_pe_fidelity_adds_the_pes_to_the_waveforms",
    "scalar.data_memory": "test_a_kernels_variables_must_fit_its_data_memory",
    "mxu.floats": "test_v1_multiplies_only_integers",
    **dict.fromkeys(["cmem.size", "cmem.port_width", "cmem.latency"], "test_a_dma_from_cmem_takes_its_ports_time"),
    **{f"ici.{key}": "test_an_ici_setting_slows_a_copy"
       for key in ("bandwidth", "latency", "payload", "overhead", "buffer", "startup", "jitter", "chunk")},
    **dict.fromkeys(["ici.queue_depth", "ici.seed"],
                    "test_a_deeper_send_queue_overlaps_start_ups_and_the_seed_picks_the_jitter"),
    **dict.fromkeys(["ici.pod", "ici.wrap"], "test_a_slice_wraps_by_its_generations_rule"),
    **dict.fromkeys(["ici.failed_cubes", "ici.reconfiguration"], "test_a_spare_cube_costs_a_reconfiguration_but_no_cycles"),
    "ici.spare_cubes": "test_a_slice_that_cannot_be_formed_is_refused",
    "ici.twisted": "test_a_twist_shortens_routes",
    "ici.optical_latency": "test_each_hop_adds_its_latency_and_an_optical_one_more",
    "ici.slow_links": "test_a_slow_link_holds_back_the_sender_two_hops_away",
    "ici.cut_links": "test_traffic_spreads_over_equal_routes_and_goes_round_a_cut",
}

# Those that only decide whether a workload fits: the workload, a value that is too small, and one that is enough.
ROOM = {
    "scalar.instruction_memory": (PRODUCT, "1KiB", "16KiB"),
    "semaphores": (PRODUCT, 11, 12),
    "hbm.size": (PRODUCT, "1MiB", "2MiB"),
    "vpu.count": (SOFTMAX, 0, 1),
}


@pytest.mark.parametrize("key", SLOWER)
def test_a_setting_slows_the_run(key):
    assert report(f"{PRODUCT} {sets({key: SLOWER[key]})}")["time_us"] > 1.01 * report(PRODUCT)["time_us"]


@pytest.mark.parametrize("key", CONDITIONAL)
def test_a_setting_matters_where_it_binds(key):
    context, slow, fast = CONDITIONAL[key]
    slower, faster = (report(f"{PRODUCT} {sets({**context, key: value})}")["cycles"] for value in (slow, fast))
    assert slower > 1.01 * faster


@pytest.mark.parametrize("key", OTHER_WORKLOADS)
def test_a_setting_matters_to_the_workload_that_uses_it(key):
    workload, slow, fast = OTHER_WORKLOADS[key]
    slower, faster = (report(f"{workload} {sets({key: value})}")["cycles"] for value in (slow, fast))
    assert slower > 1.01 * faster


@pytest.mark.parametrize("key", ROOM)
def test_a_setting_decides_what_fits(key):
    workload, too_little, enough = ROOM[key]
    assert refusal(f"run {workload} {sets({key: too_little})}")
    assert report(f"{workload} {sets({key: enough})}")["cycles"] > 0


def test_pe_fidelity_adds_the_pes_to_the_waveforms():
    for fidelity in ("tile", "pe"):
        settings = sets({"mxu.rows": 2, "mxu.cols": 2, "mxu.fidelity": fidelity})
        systole(f"run matmul -p array --m 2 --n 2 --k 2 --vcd {fidelity}.vcd {settings}")
    assert len(Vcd("pe.vcd").changes) >= len(Vcd("tile.vcd").changes) + 3 * 4


def test_a_kernels_variables_must_fit_its_data_memory():
    build("volatile char table[20000];\nvoid k() { table[19999] = 1; }\nSYSTOLE_KERNEL(k);")
    assert "k.elf" in refusal("run k.yaml --set scalar.data_memory=16KiB")
    assert report("k.yaml --set scalar.data_memory=32KiB")["failures"] == []


def test_no_setting_lacks_a_test():
    keys = set(re.findall(r"^\| `([\w.]+)`", systole("show tpu-v5e --settings").stdout, re.MULTILINE))
    assert {key for key in keys if not is_cost(key)} == {*SLOWER, *CONDITIONAL, *OTHER_WORKLOADS, *ROOM, *ELSEWHERE}
    sources = "".join(path.read_text() for path in Path(__file__).parent.glob("test_*.py"))
    assert all(f"def {name}(" in sources for name in ELSEWHERE.values())


def test_the_manual_lists_todays_settings():
    rows = [row for row in systole("show tpu-v5e --settings").stdout.splitlines() if not is_cost(row)]
    assert "\n".join(rows) in (ROOT / "docs/platforms.md").read_text()
