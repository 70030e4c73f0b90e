"""A DRAM on its own, driven by traces."""

import os
import subprocess
import threading
from pathlib import Path

import numpy as np
import pytest
from harness import SYSTOLE, Vcd, refusal, report, shared_table, systole, timing, units, watches_memory

CAPACITY = {"dram-hbm2": 8 << 30, "dram-ddr3": 16 << 30}
CLEAN = "0x0 READ 0\n0x1fc0 WRITE 3\n0xABC000 READ 900\n"


def write_pattern(platform, pattern, stride, mix, count):
    x = 1
    with open("t.trace", "w") as file:
        for i in range(count):
            x = (6364136223846793005 * x + 1442695040888963407) % 2**64
            address = 64 * (x * (CAPACITY[platform] // 64) >> 64) if pattern == "random" else i * stride % CAPACITY[platform]
            writes = mix == "write" or (mix == "2r1w" and i % 3 == 2)
            file.write(f"{address:#x} {'WRITE' if writes else 'READ'} 0\n")


def test_bandwidth_agrees_with_dramsim3():
    errors = []
    for row in shared_table("reference/dram.csv"):
        write_pattern(row["platform"], row["pattern"], int(row["stride_bytes"] or 0), row["mix"], int(row["requests"]))
        result = report(f"t.trace -p {row['platform']}")
        assert sum(result["memory"]["hbm"].values()) == 64 * int(row["requests"])
        errors.append(abs(64e-3 * int(row["requests"]) / result["time_us"] / float(row["gb_per_s"]) - 1))
    print(f"mean {np.mean(errors):.1%}, worst {max(errors):.1%}")
    assert len(errors) == 42 and np.mean(errors) <= 0.10 and max(errors) <= 0.25


@pytest.mark.parametrize("platform, period, closed, hit, conflict", [("dram-hbm2", 1, 31, 17, 45), ("dram-ddr3", 1.25, 33.75, 20, 47.5)])
def test_unloaded_reads_take_the_data_sheets_times(platform, period, closed, hit, conflict):
    Path("t.trace").write_text("0x0 READ 0\n0x40 READ 200\n0x40000 READ 400\n")
    result = report(f"t.trace -p {platform}")
    assert units(result, "player")[0]["counters"]["read_latency_cycles"] * period == closed + hit + conflict
    assert result["cycles"] * period == 400 * period + conflict
    shown = systole(f"run t.trace -p {platform}").stdout.split("read latency")[1].split()[0]
    assert float(shown) == pytest.approx((closed + hit + conflict) / 3, abs=0.06)


@pytest.mark.parametrize(
    "saved",
    [
        b"\xef\xbb\xbf" + CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        ("# a title\n\n" + CLEAN.lower().replace(" ", "\t").replace("0x", "").rstrip()).encode(),
        CLEAN.replace(" ", ", ").replace("1fc0", "1fff").encode(),
        ("#" + "x" * 99 + "\r\n").encode() * 2000 + CLEAN.encode(),
    ],
    ids=["windows", "old-mac", "utf-16", "typed", "commas", "many-blocks"],
)
def test_a_trace_reads_the_same_however_it_was_saved(saved):
    Path("t.trace").write_text(CLEAN)
    clean = timing(report("t.trace -p dram-hbm2"))
    Path("t.trace").write_bytes(saved)
    assert timing(report("t.trace -p dram-hbm2")) == clean


@pytest.mark.parametrize("line", ["0x40 RAED 1", "0x40 READ", "zz READ 1", "0x40 READ -1", "0x40 READ 1 2", "0x200000000 READ 1"])
def test_a_bad_line_is_refused_by_its_number(line):
    Path("t.trace").write_text(f"{CLEAN}{line}\n".replace("\n", "\r\n"))
    message = refusal("run t.trace -p dram-hbm2 --json report.json")
    assert "t.trace:4" in message and line in message


def test_what_makes_no_sense_for_a_trace_is_refused():
    Path("t.trace").write_text(CLEAN)
    Path("empty.trace").write_text("\n")
    Path("folder.trace").mkdir()
    assert "dram-hbm2" in refusal("run t.trace -p tpu-v5e")
    assert "no request" in refusal("run empty.trace -p dram-hbm2")
    assert "folder.trace" in refusal("run folder.trace -p dram-hbm2")
    assert "none.trace" in refusal("run none.trace -p dram-hbm2")
    assert "--check" in refusal("run t.trace -p dram-hbm2 --check")
    assert "already" in refusal("run t.trace -p dram-hbm2 --json t.trace")
    for workload in ("matmul --m 1 --n 1 --k 1", "copy --bytes 8", "attention --heads 1 --q-len 1 --head-dim 16"):
        assert "tpu-v5e" in refusal(f"run {workload} -p dram-hbm2")


@pytest.mark.parametrize("tail, status", [("", 0), ("nonsense\n", 2)])
def test_a_pipe_plays_as_it_arrives(tail, status):
    os.mkfifo("p.trace")
    threading.Thread(target=Path("p.trace").write_text, args=(CLEAN + tail,), daemon=True).start()
    done = systole("run p.trace -p dram-hbm2 --json report.json", status)
    assert ("p.trace:4" in done.stderr) == (not Path("report.json").exists()) == (status == 2)


@watches_memory
def test_a_long_trace_needs_no_more_memory_than_a_short_one():
    def peak_kib(count):
        """Read while the run waits for the end of its pipe."""
        os.mkfifo(f"{count}.trace")
        with subprocess.Popen([SYSTOLE, "run", f"{count}.trace", "-p", "dram-hbm2"], stdout=subprocess.DEVNULL) as child:
            with open(f"{count}.trace", "w") as pipe:
                pipe.writelines(f"{i * 4160:#x} READ {i * 40}\n" for i in range(count))
                pipe.flush()
                status = Path(f"/proc/{child.pid}/status").read_text()
        assert child.returncode == 0
        return int(status.split("VmHWM:")[1].split()[0])

    assert peak_kib(1_000_000) < peak_kib(50_000) + 1024


def test_the_waveform_shows_what_the_report_counts():
    write_pattern("dram-ddr3", "random", 0, "2r1w", 500)
    result = report("t.trace -p dram-ddr3 --vcd run.vcd")
    for unit in result["units"]:
        assert Vcd("run.vcd").cycles_by_value(unit["name"] + ".busy", 800e6)[1] == unit["cycles"]["busy"]


def test_a_stopped_trace_keeps_its_books_at_any_cycle():
    write_pattern("dram-ddr3", "stride", 64, "read", 200)
    for limit in range(100, 108):
        assert report(f"t.trace -p dram-ddr3 --max-cycles {limit}", status=1)["cycles"] == limit
