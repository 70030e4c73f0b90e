"""systole sweep, on this machine."""

import csv
import itertools
import json
import os
import pty
import random
import re
import resource
import signal
from pathlib import Path

import numpy as np
import pytest
from harness import ROOT, SYSTOLE, refusal, report, systole, watches_memory
from sweeps import ENDLESS_AT_PE, SMALL, child_with, count_rows, is_running, rows_of, small_model, started, wait_for

GRID = f"sweep {SMALL} --vary mxu.rows=16,0,32 --vary m=100,3000 --vary clock=1GHz,1.5GHz --csv s.csv"
TABLE = Path("s.csv")


def values_of(vary, workload=f"{SMALL} --m 8"):
    systole(f"sweep {workload} --vary '{vary}' --csv s.csv")
    return [row[vary.split("=")[0]] for row in rows_of()]


def resumed_rows(done):
    return int(re.search(r"resumed with (\d+) rows", done.stdout)[1])


def test_the_first_key_changes_slowest_and_cycles_follow_the_arrays_formula():
    systole(f"sweep {SMALL} --set mxu.buffers=1 --set mxu.cols=64 --vary mxu.rows=16:64:x2 --vary m=100:300:100 --csv s.csv")
    rows = rows_of()
    assert [*rows[0]][:4] == ["mxu.rows", "m", "cycles", "time_us"] and [*rows[0]][-1] == "error"
    assert [(int(row["mxu.rows"]), int(row["m"]), int(row["cycles"])) for row in rows] == [
        (r, m, 64 // r * (2 * r + 64 + m - 2)) for r, m in itertools.product([16, 32, 64], [100, 200, 300])]


def test_a_row_holds_what_run_reports_with_the_kernel_planned_for_its_point():
    work = "matmul --m 1024 --n 1024 --k 1024 --timing-only"
    systole(f"sweep {work} --vary vmem.size=512KiB,64MiB --csv s.csv")
    small, large = rows_of()
    assert int(small["hbm_read_bytes"]) > int(large["hbm_read_bytes"])
    run = report(f"{work} --set vmem.size=512KiB")
    for key in ("cycles", "time_us", "utilization", "energy_j", "power_w", "tflops_per_w", "area_mm2"):
        assert float(small[key]) == pytest.approx(run[key], rel=1e-8)
    assert float(small["tflops"]) == pytest.approx(2 * 1024**3 / run["time_us"] / 1e6)
    assert int(small["hbm_write_bytes"]) == 2 * 1024**2
    assert (small["bound"], small["sampled"], small["check"]) == (run["bound"], "no", "skipped")
    assert run["verdict"]["text"].startswith(small["verdict"]) and "%" in small["verdict"]


@pytest.mark.parametrize("vary, values", [
    ("m=1:10:4,64", ["1", "5", "9", "64"]),
    ("m=1e3:2e3:1e3", ["1000", "2000"]),
    ("energy.padding_pj=0.1:0.3:0.1", ["0.1", "0.2", "0.3"]),
    ("clock=500MHz:1.5GHz:0.5GHz", ["500MHz", "1GHz", "1.5GHz"]),
    ("clock= 0.5GHz : 4 ghz : x3", ["0.5GHz", "1.5GHz"]),
    ("m=1:1000:x10", ["1", "10", "100", "1000"]),
    ("transpose-b=off,on", ["off", "on"]),
])
def test_lists_and_ranges(vary, values):
    assert values_of(vary) == values
    assert not any(row["error"] for row in rows_of())


def test_a_language_models_figures_are_columns():
    command = f"sweep {small_model()} --vary phase=prefill,decode --vary batch=1,4 --csv s.csv"
    assert "most tokens  phase=prefill, batch=4" in systole(command).stdout
    documented = re.findall(r"^\| `(\w+)`", (ROOT / "docs/language-models.md").read_text().split("## Figures")[1].split("##")[0], re.M)
    for row in rows_of():
        figures = report(f"{small_model()} --phase {row['phase']} --batch {row['batch']}")["model"]
        assert {key: float(row[key]) for key in documented if row[key]} == pytest.approx(figures)
    whole = TABLE.read_text()
    assert resumed_rows(systole(command)) == 4 and TABLE.read_text() == whole
    assert "none to choose among" in refusal(f"run {small_model()} --kernel ring")


@watches_memory
def test_a_point_for_which_the_host_is_too_small_runs_on_a_larger_one():
    command = "sweep all-reduce --bytes 4 --timing-only --set scalar.data_memory=64MiB --vary slice=1,4x5 --csv s.csv"
    systole(f"--as={1 << 30} {SYSTOLE} {command}", status=1, program="prlimit")
    assert rows_of()[1]["error"].startswith("crashed: the host is too small: 20 chips")
    assert resumed_rows(systole(command)) == 1 and rows_of()[1]["cycles"]


def test_a_switch_is_varied():
    systole("sweep attention --heads 1 --q-len 1024 --head-dim 64 --timing-only --vary causal=false,true --csv s.csv")
    full, causal = (float(row["tflops"]) * float(row["time_us"]) * 1e6 for row in rows_of())
    assert (full, causal) == pytest.approx((4 * 64 * 1024 * 1024, 4 * 64 * 1024 * 1025 / 2))


def test_slices_platforms_and_values_with_commas_are_varied():
    systole("""sweep all-reduce --bytes 64KiB --timing-only --vary platform=tpu-v5e,array --vary slice=2x2
               --vary 'ici.slow_links=none,"0-1:50,0-2:50"' --csv s.csv""")
    whole, slowed, *arrays = rows_of()
    assert slowed["ici.slow_links"] == "0-1:50,0-2:50" and int(slowed["cycles"]) > int(whole["cycles"])
    assert int(whole["cycles"]) == report("all-reduce --bytes 64KiB --timing-only --slice 2x2")["cycles"]
    assert float(whole["exposed_communication_us"]) > 0
    assert [row["error"].split(":")[0] for row in arrays] == ["impossible"] * 2


def test_a_file_is_swept_and_its_contents_belong_to_the_sweep():
    Path("reads.trace").write_text("".join(f"{64 * i:#x} READ 0\n" for i in range(500)))
    command = "sweep reads.trace -p dram-ddr3 --vary hbm.bandwidth=3.2GB/s,12.8GB/s --csv s.csv"
    systole(command)
    slow, fast = rows_of()
    assert slow["hbm_read_bytes"] == "32000" and float(slow["time_us"]) > 32000 / 3200 > float(fast["time_us"])
    Path("reads.trace").write_text("0x0 READ 0\n")
    assert "a different sweep" in refusal(command)
    assert "already reads" in refusal(command.replace("s.csv", "reads.trace"))


def test_a_varied_key_displaces_its_fixed_value_with_a_warning():
    done = systole(f"sweep {SMALL} --m 8 --set clock=2GHz --vary m=100 --vary clock=1GHz --csv s.csv")
    assert done.stderr.count("is varied") == 2
    assert float(rows_of()[0]["time_us"]) == report(f"{SMALL} --m 100 --set clock=1GHz")["time_us"]


def test_an_impossible_point_has_only_its_reason():
    done = systole(GRID)
    assert "12: 8 ran, 4 impossible" in done.stdout
    for row in rows_of():
        filled = [key for key, cell in row.items() if cell]
        if row["mxu.rows"] == "0":
            assert filled == ["mxu.rows", "m", "clock", "error"]
            assert row["error"].startswith("impossible: ") and "out of range" in row["error"]
        else:
            assert filled == [*row][:-1]


def test_a_failed_program_is_a_row_and_status_1():
    systole(f"sweep {SMALL} --max-cycles 2000 --vary m=100,3000 --csv s.csv", status=1)
    fine, failed = rows_of()
    assert fine["cycles"] and not failed["cycles"]
    assert failed["error"].startswith("failed: ") and "2000" in failed["error"]


def test_a_sweep_in_which_nothing_ran_may_be_mended():
    systole(f"sweep {SMALL} --vary mxu.rows=16,32 --csv s.csv", status=1)
    assert all("--m is missing" in row["error"] for row in rows_of())
    systole(f"sweep {SMALL} --m 8 --vary mxu.rows=16,32 --csv s.csv")
    assert all(row["cycles"] for row in rows_of())


def test_a_crashed_point_is_a_row_and_is_tried_again():
    command = f"sweep {ENDLESS_AT_PE} --vary mxu.fidelity=pe,tile --csv s.csv"
    for resumed in (False, True):
        with started(command) as sweep:
            os.kill(wait_for(lambda: child_with(sweep, "--set=mxu.fidelity=pe")), signal.SIGKILL)
            assert sweep.wait() == 1 and ("resumed with 1 rows" in sweep.stdout.read()) == resumed
        crashed, fine = rows_of()
        assert re.fullmatch("crashed: .*signal.*", crashed["error"]) and fine["cycles"]


def test_a_row_is_saved_before_earlier_points_end_and_children_die_with_the_sweep():
    command = f"sweep {ENDLESS_AT_PE} --vary mxu.fidelity=pe,tile --jobs 2 --csv s.csv"
    with started(command) as sweep:
        wait_for(count_rows)
        child = child_with(sweep, "run")
        assert child and "another sweep is writing" in refusal(command)
    wait_for(lambda: not is_running(child))
    assert [row["mxu.fidelity"] for row in rows_of()] == ["tile"]


def test_killed_half_way_it_resumes_to_the_same_table():
    command = f"sweep {SMALL} --vary mxu.rows=16,0 --vary m=1:30:1"
    systole(f"{command} --jobs 1 --csv whole.csv")
    with started(f"{command} --jobs 3 --csv s.csv"):
        wait_for(lambda: count_rows() >= 15)
    saved = count_rows()
    assert resumed_rows(systole(f"{command} --csv s.csv")) == saved
    assert TABLE.read_bytes() == Path("whole.csv").read_bytes()


def test_a_table_cut_at_any_byte_resumes_to_the_same():
    systole(GRID)
    whole = TABLE.read_bytes()
    header = whole.index(b"\n") + 1
    for cut in [0, header, len(whole) - 1, len(whole) - 3, whole.index(b'""'), *random.Random(1).sample(range(header, len(whole)), 6)]:
        TABLE.write_bytes(whole[:cut])
        systole(GRID)
        assert TABLE.read_bytes() == whole, cut


def test_a_full_disk_leaves_whole_rows_and_the_sweep_resumes():
    with started(GRID, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (900, 900))) as sweep:
        assert sweep.wait() == 2
        assert re.search(r"s.csv: cannot write: File too large\n.*the same command resumes", sweep.stderr.read())
    assert TABLE.read_text().endswith("\n")
    saved = count_rows()
    assert 0 < saved == resumed_rows(systole(GRID)) < count_rows() == 12


@pytest.mark.parametrize("encoding, delimiter, mark", [("utf-8-sig", ",", "."), ("cp1252", ";", ","), ("utf-16", "\t", ".")])
def test_a_table_that_a_spreadsheet_sorted_and_saved_resumes(encoding, delimiter, mark):
    systole(GRID)
    whole = TABLE.read_bytes()
    header, *rows = csv.reader(whole.decode().splitlines())
    rows = [[cell.replace(".", mark) if re.fullmatch(r"[\d.e-]+", cell) else cell for cell in row] for row in rows[:-2]]
    with TABLE.open("w", encoding=encoding, newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows([header, *sorted(rows, key=lambda row: row[3]), [""] * len(header)])
    done = systole(GRID)
    assert resumed_rows(done) == 10 and "another program has saved" in done.stderr
    assert TABLE.read_bytes() == whole


@pytest.mark.parametrize("old, new", [
    ("--k 64", "--k 65"), ("m=100,3000", "m=100,3001"), ("m=100,3000", "m=3000,100"), ("-p array", "-p tpu-v5e"),
    ("--csv", "--set mxu.cols=8 --csv"), ("--csv", "--vary seed=1 --csv"), ("--vary clock=1GHz,1.5GHz", ""),
])
def test_another_sweeps_table_is_refused_and_kept(old, new):
    systole(GRID)
    assert "s.csv is not this sweep's table" in refusal(GRID.replace(old, new))


def test_a_sweep_is_the_same_whatever_the_order_of_its_options_but_not_once_an_input_changes():
    np.save("a.npy", np.ones((8, 64), np.float32))
    Path("chip.yaml").write_text("base: array\nclock: 1GHz\n")
    systole("sweep matmul -p chip.yaml --in a=a.npy --n 8 --vary mxu.rows=8,16 --csv s.csv")
    command = "sweep --csv s.csv --vary mxu.rows=8:16:8 --n 8 --jobs 1 matmul --in a=a.npy --platform ./chip.yaml"
    assert resumed_rows(systole(command)) == 2
    Path("chip.yaml").write_text("base: array\nclock: 2GHz\n")
    assert "a different sweep" in refusal(command)
    Path("chip.yaml").write_text("base: array\nclock: 1GHz\n")
    np.save("a.npy", np.ones((9, 64), np.float32))
    assert "a different sweep" in refusal(command)


def test_what_a_user_added_is_never_dropped():
    systole(GRID)
    header, first, *rest = TABLE.read_text().splitlines()
    TABLE.write_text("\n".join([header + ",notes", first + ",try this", *rest]))
    assert '"try this"' in refusal(GRID)
    TABLE.write_text("\n".join([header, first, *rest, "mean,,,12\n"]))
    assert "line 14" in refusal(GRID)
    TABLE.write_text("a shopping list\n")
    assert "not this sweep's table" in refusal(GRID)


@pytest.mark.parametrize("options, message", [
    ("--vary mxu.row=1,2", 'did you mean "mxu.rows"'),
    ("--vary heads=1,2", 'unknown key "heads"'),
    ("--vary sm.count=1,2", 'unknown key "sm.count"'),
    ("--vary m", "KEY=V1,V2"),
    ("--vary m=1,,2", "empty"),
    ("--vary m=1,000,000", "comes twice"),
    ("--vary m=1 --vary m=2", "already varied"),
    ("--vary m=1:9", "FROM:TO:STEP"),
    ("--vary m=9:1:1", "FROM is above TO"),
    ("--vary m=1:9:0", "STEP must be above 0"),
    ("--vary m=0:9:x2", "FROM must be above 0"),
    ("--vary m=1:1e300:1", "too many"),
    ("--vary m=1:1000:1 --vary seed=1:1000:1", "1000000 points"),
    ("--vary clock=1GHz:2GHz:1", "units do not match"),
    ("--vary clock=1,2", "has no unit"),
    ("--vary transpose-b=maybe", "true or false"),
    ("--vary m=1 --set mxu.row=1", "unknown key"),
    ("--vary m=1 --vcd w.vcd", "single run"),
    ("--vary m=1 --in a=absent.npy", "no such file"),
    ("--vary m=1 --jobs 0", "--jobs"),
    ("--vary m=1 --tasks 2", "without --slurm"),
    ("--vary m=1 --html s.csv", "already reads or writes"),
    ("--vary m=1 --html absent/s.html", "does not exist"),
    ("", "what to vary"),
])
def test_bad_input_is_refused_before_anything_runs(options, message):
    assert message in refusal(f"sweep {SMALL} {options} --csv s.csv")


@pytest.mark.parametrize("path", ["-", "/dev/stdout", "/dev/null"])
def test_the_table_must_be_a_file(path):
    assert "ordinary file" in refusal(f"sweep {SMALL} --vary m=1 --csv {path}")


def test_users_text_stays_text_in_the_table_and_the_page():
    command = f"sweep {SMALL} --m 8 --vary 'dtype=bf16,=1+1,@SUM(A1);+2,</script><b>' --csv s.csv --html s.html"
    systole(command)
    assert [row["dtype"] for row in rows_of()] == ["bf16", "'=1+1", "'@SUM(A1);+2", "</script><b>"]
    assert not any(cell.startswith(tuple("=+-@")) for row in rows_of() for cell in row.values())
    data = json.loads(re.search(r'<script id="data"[^>]*>(.*?)</script>', Path("s.html").read_text(), re.S)[1])
    assert [dict(zip(data["headers"], row)) for row in data["rows"]] == [
        {key: cell for key, cell in row.items() if key != "point"} for row in rows_of()]
    assert resumed_rows(systole(command)) == 4


def test_a_terminal_gets_a_bar_with_the_time_left():
    ours, theirs = pty.openpty()
    with started(f"sweep {SMALL} --vary m=1:100000:1 --jobs 1 --csv s.csv", stderr=theirs) as sweep:
        wait_for(count_rows)
        sweep.send_signal(signal.SIGSTOP)  # The bar shows after two seconds, which need not be busy ones.
        signal.sigtimedwait([], 2)
        sweep.send_signal(signal.SIGCONT)
        shown = b""
        while b"left" not in shown:
            shown += os.read(ours, 4096)
    assert re.search(rb"\[ {20}\] \d+ of 100000 points, [\d.]+ (s|min|h) left", shown)


def test_the_manual_lists_every_column():
    systole(f"sweep {SMALL} --vary m=1 --csv s.csv")
    manual = (ROOT / "docs/sweeps.md").read_text()
    assert [column for column in [*rows_of()[0]][1:] if f"`{column}`" not in manual] == []
