"""systole compare."""

import json
import re
from pathlib import Path

import pytest
from harness import refusal, report, systole

WORK = "matmul --m 128 --n 128 --k 128 --timing-only"


def table_of(text):
    return {cells[0]: cells[1:] for cells in (re.split(r" {3,}", line) for line in text.splitlines())}


def test_the_table_the_json_and_the_page_hold_what_run_reports():
    table = table_of(systole(f"compare {WORK} -p tpu-v5e -p h100 --json c.json --html c.html").stdout)
    runs = [report(f"{WORK} -p {name}") for name in ("tpu-v5e", "h100")]
    compared = json.loads(Path("c.json").read_text())["platforms"]
    page = json.loads(re.search(r'<script id="data"[^>]*>(.*?)</script>', Path("c.html").read_text(), re.S)[1])["platforms"]
    assert ["tpu-v5e", "h100"] == [one["name"] for one in compared] == [one["name"] for one in page]
    for i, run in enumerate(runs):
        for key in ("cycles", "time_us", "utilization", "memory", "energy_j", "area_mm2", "bound", "verdict", "platform"):
            assert compared[i][key] == run[key]
        assert compared[i]["speedup"] == pytest.approx(runs[0]["time_us"] / run["time_us"])
        assert (page[i]["time_us"], page[i]["memory_bytes"]) == (run["time_us"], sum(run["memory"]["hbm"].values()))
        assert sum(part["share"] for part in page[i]["verdict"]) == pytest.approx(1)
        assert (table["time"][i], table["bound"][i]) == (f"{run['time_us']:.3f} us", run["bound"])
        assert run["verdict"]["text"].startswith(table["verdict"][i])


def test_twice_the_clock_is_twice_the_speed_of_an_array():
    Path("slow.yaml").write_text("base: array\nclock: 1GHz\n")
    Path("fast.yaml").write_text("base: array\nclock: 2GHz\n")
    assert table_of(systole(f"compare {WORK} -p slow.yaml -p fast.yaml").stdout)["speed-up"] == ["1x", "2x"]
    assert "already reads" in refusal(f"compare {WORK} -p slow.yaml -p fast.yaml --json fast.yaml")


def test_a_platform_that_runs_another_type_says_so():
    assert re.search(r"^tpu-v1: .*i8", systole(f"compare {WORK} -p tpu-v5e -p tpu-v1").stdout, re.M)


def test_a_platform_that_cannot_run_it_gives_its_reason():
    refused, ran = json.loads(systole(f"compare {WORK} -p dram-ddr3 -p array --json -").stdout)["platforms"]
    assert set(refused) == {"name", "error"} and refused["error"].startswith("impossible: ") and ran["speedup"] == 1


def test_a_failed_program_is_status_1():
    assert "tpu-v5e: failed: " in systole(f"compare {WORK} -p array -p tpu-v5e --max-cycles 10", status=1).stdout


@pytest.mark.parametrize("options, message", [
    ("-p array", "two platforms"),
    ("-p array -p array", "twice"),
    ("-p array -p h10", 'did you mean "h100"'),
    ("-p array -p h100 --set mxu.rows=8", '-p "h100"'),
    ("-p array -p h100 --csv c.csv", "single run"),
    ("-p array -p h100 --json c --html c", "already reads or writes"),
    ("-p array -p tpu-v5e --dtype f33 --json c.json", "no platform can run this"),
])
def test_bad_input_is_refused(options, message):
    assert message in refusal(f"compare {WORK} {options}")
