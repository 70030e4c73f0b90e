"""Waveforms, read back and held against the report."""

from pathlib import Path

import numpy as np
import pytest
from harness import Vcd, report, systole

SMALL = "matmul --m 300 --n 600 --k 700 --vcd run.vcd"


@pytest.mark.parametrize(
    "options, hertz",
    [("-p array", 1e9), ("-p tpu-v5e", 1.5e9), ("-p tpu-v4 --kernel serial", 1.05e9), ("--set clock=940MHz", 940e6)],
)
def test_every_units_states_equal_the_report(options, hertz):
    result = report(f"{SMALL} {options}")
    vcd = Vcd("run.vcd")
    assert round(vcd.end * hertz / 1e12) == result["cycles"]
    for unit in result["units"]:
        assert vcd.cycles_by_value(unit["name"] + ".busy", hertz).get(1, 0) == unit["cycles"]["busy"], unit["name"]
        if unit["kind"] in ("mxu", "dma", "scalar"):
            states = vcd.cycles_by_value(unit["name"] + ".state", hertz).items()
            by_name = {code.to_bytes(16, "big").strip(b"\0 ").decode(): count for code, count in states if count}
            assert by_name == {name: count for name, count in unit["cycles"].items() if count}


def test_queues_semaphores_addresses_channels_and_the_pc_all_move():
    result = report(SMALL)
    vcd = Vcd("run.vcd")

    def values(name):
        return [value for _, value in vcd.changes["chip0." + name]]

    assert max(values("core0.mxu0.queue_depth")) >= 1 and values("core0.mxu0.queue_depth")[-1] == 0
    signals = next(unit for unit in result["units"] if unit["kind"] == "sync")["counters"]["signals"]
    assert sum(values(f"core0.semaphores.value{i}")[-1] for i in range(32)) == signals > 0
    assert values("core0.dma0.source")[1] == 1 << 40  # a lies first in HBM
    assert values("core0.dma0.destination")[1] == 0x2000_0000  # and its buffer first in VMEM
    assert all(1 in values(f"hbm.channel{i}") for i in range(16))
    assert len(set(values("core0.scalar.pc"))) > 100
    assert "chip0.clock" not in vcd.changes


def test_the_wavefront_crosses_the_array_one_pe_a_clock():
    a, b = np.arange(1.0, 13).reshape(3, 4), np.arange(1.0, 17).reshape(4, 4)
    np.save("a.npy", a)
    np.save("b.npy", b)
    result = report("matmul -p array --set mxu.rows=4 --set mxu.cols=4 --set mxu.fidelity=pe --dtype bf16"
                    " --in a=a.npy --in b=b.npy --vcd run.vcd")
    vcd = Vcd("run.vcd")
    for step, row, col in np.ndindex(3, 4, 4):
        # The load takes four clocks, and a register shows a clock's work from the edge that ends it.
        time = (4 + step + row + col + 1) * 1000
        pe = f"array.mxu0.pe_{row}_{col}"
        assert vcd.at(f"{pe}.weight", time) == b[row, col]
        assert vcd.at(f"{pe}.activation", time) == a[step, row]
        assert vcd.at(f"{pe}.partial_sum", time) == a[step, : row + 1] @ b[: row + 1, col]
    assert [time for time, level in vcd.changes["array.clock"] if level] == list(range(0, result["cycles"] * 1000, 1000))


@pytest.mark.parametrize(
    "command, start, stop",
    [
        (f"{SMALL} --set clock=1GHz --trace-clock", 1500, 2500),
        ("matmul -p array --set mxu.rows=3 --set mxu.cols=5 --set mxu.fidelity=pe --m 9 --n 9 --k 9 --vcd run.vcd", 20, 31),
    ],
)
def test_a_window_is_a_slice_of_the_whole_trace(command, start, stop):
    systole(f"run {command}")
    whole = Vcd("run.vcd")
    systole(f"run {command} --trace-window {start}:{stop}")
    window = Vcd("run.vcd")
    assert (window.times[0], window.end) == (start * 1000, stop * 1000)
    for name, changes in whole.changes.items():
        inside = [change for change in changes if start * 1000 < change[0] < stop * 1000]
        assert window.changes[name] == [(start * 1000, whole.at(name, start * 1000)), *inside], name


@pytest.mark.parametrize(
    "globs, scopes",
    [
        ("'*mxu1*'", {"core0.mxu1"}),
        ("chip0.core0.dma0", {"core0.dma0"}),
        ("'mxu[02]' --trace-scope hbm", {"core0.mxu0", "core0.mxu2", "hbm"}),
    ],
)
def test_scopes_choose_the_signals(globs, scopes):
    systole(f"run {SMALL} --trace-scope {globs}")
    assert {name.rsplit(".", 1)[0].removeprefix("chip0.") for name in Vcd("run.vcd").changes} == scopes


def test_the_save_file_names_the_dumps_own_signals():
    Path("my traces").mkdir()
    systole("run matmul --m 8 --n 8 --k 8 --trace-clock --vcd 'my traces/run 1.vcd'")
    lines = Path("my traces/run 1.gtkw").read_text().splitlines()
    assert '[dumpfile] "run 1.vcd"' in lines
    listed = {line.split()[-1].split("[")[0] for line in lines if line.startswith(("+", "chip0"))}
    assert listed == set(Vcd("my traces/run 1.vcd").changes)


def test_a_stopped_run_has_its_trace_up_to_the_stop():
    result = report(f"{SMALL} --max-cycles 3000", status=1)
    vcd = Vcd("run.vcd")
    assert vcd.end == 2_000_000
    for unit in result["units"]:
        assert vcd.cycles_by_value(unit["name"] + ".busy", 1.5e9).get(1, 0) == unit["cycles"]["busy"]
