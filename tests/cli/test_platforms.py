"""Presets, descriptions and settings."""

import re
from pathlib import Path

import pytest
import yaml
from harness import ROOT, report, sets, systole, timing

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
    original = report(f"{PRODUCT} -p {preset}")
    assert timing(report(f"{PRODUCT} -p copy.yaml")) == timing(original)
    assert original["platform"]["config"]["mxu"] == yaml.safe_load(shown)["mxu"]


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

# Those that other tests show at work: they change no timing here, or only refuse a run.
ELSEWHERE = {
    "mxu.fidelity", "mxu.int8_rate", "scalar.data_memory", "scalar.instruction_memory", "semaphores", "hbm.size",
    "hbm.hashing", "hbm.queue_depth", "hbm.write_batch", "cmem.size", "cmem.port_width", "cmem.latency",
    "pcie.bandwidth", "pcie.latency", "hbm.shared", "vmem.activations", "mxu.fp8_rate", "mxu.floats",
    "vpu.count", "vpu.sublanes", "vpu.lanes", "vpu.registers", "vpu.queue_depth",
    *(f"vpu.{slot}_{what}" for slot in ("alu", "load", "store", "transcendental", "cross_lane")
      for what in ("slots", "latency")),
}


@pytest.mark.parametrize("key", SLOWER)
def test_a_setting_slows_the_run(key):
    assert report(f"{PRODUCT} {sets({key: SLOWER[key]})}")["time_us"] > 1.01 * report(PRODUCT)["time_us"]


@pytest.mark.parametrize("key", CONDITIONAL)
def test_a_setting_matters_where_it_binds(key):
    context, slow, fast = CONDITIONAL[key]
    slower, faster = (report(f"{PRODUCT} {sets({**context, key: value})}")["cycles"] for value in (slow, fast))
    assert slower > 1.01 * faster


def test_no_setting_lacks_a_test():
    keys = set(re.findall(r"^\| `([\w.]+)`", systole("show tpu-v5e --settings").stdout, re.MULTILINE))
    assert keys == {*SLOWER, *CONDITIONAL, *ELSEWHERE}


def test_the_manual_lists_todays_settings():
    assert systole("show tpu-v5e --settings").stdout in (ROOT / "docs/platforms.md").read_text()
