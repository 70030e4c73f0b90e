"""The pages, as a browser shows them."""

import csv
import json
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from browser import CHROMIUM, visit
from harness import SYSTOLE, refusal, report, systole, timing
from many_commands import write_launch
from sweeps import rows_of, small_model

in_browser = pytest.mark.skipif(CHROMIUM is None, reason="chromium is not installed")

HOSTILE = """</script></title><img src=x onerror=alert(1)><!--<script>&lt;"'\\"""
SMALL = "matmul --m 300 --n 600 --k 700 --timing-only"


def data_of(page):
    return json.loads(re.search('<script id="data" type="application/json">(.*?)</script>', Path(page).read_text())[1])


def stays_text(found, page):
    """The page has only the scripts that it was written with, and the driver."""
    assert "img" not in found["tags"]
    assert found["scripts"] == Path(page).read_text().count("</script>") + 1


@in_browser
def test_a_runs_page_shows_its_report_and_answers_to_its_controls():
    result = report(f"{SMALL} --from-host --set mxu.count=2 --html run.html")
    assert timing(result) == timing(report(f"{SMALL} --from-host --set mxu.count=2"))
    found = visit("run.html", """
        const paper = () => getComputedStyle(document.body).backgroundColor;
        const [range, first] = [texts("#range")[0], paper()];
        const tip = tipAt(one("#timeline canvas.pans"), 200, 8);
        press("Zoom in");
        const zoomed = texts("#range")[0];
        press("Light / dark");
        const filter = one("#settings input");
        const settings = (text) => (filter.value = text, filter.oninput(), texts("#settings td"));
        return { range, zoomed, tip, papers: [first, paper()], lead: texts("#verdict .lead")[0], roofline: plotted("#roofline"),
                 traffic: plotted("#traffic"), units: texts("#units .rows > span"), count: settings("mxu.count"),
                 launch: settings("launch") };""")
    assert found["cards"] == ["verdict", "roofline", "units", "timeline", "traffic", "energy", "steps", "notes", "settings"]
    assert found["lead"] == result["verdict"]["text"]
    assert found["papers"][0] != found["papers"][1]

    cycles = result["cycles"]
    assert found["range"] == f"cycles 0 to {cycles:,}" and "host-to-device" in found["tip"]
    start, end = map(int, re.findall(r"\d+", found["zoomed"].replace(",", "")))
    assert (start, end) == pytest.approx((cycles / 4, 3 * cycles / 4), abs=1)

    # The product reads its operands from HBM and writes its result, and each also crosses to or from the host.
    flops, moved = 2 * 300 * 600 * 700, 2 * (300 * 700 + 700 * 600 + 300 * 600)
    (whole,), (step,), roof = found["roofline"]
    assert (whole["x"], whole["y"]) == pytest.approx((flops / (2 * moved), flops / result["time_us"] * 1e6))
    assert (step["name"], step["x"]) == ("matmul", pytest.approx(flops / moved))
    assert (roof[1]["x"], roof[1]["y"]) == pytest.approx((4 * 128 * 128 * 1.5 / 819, 4 * 128 * 128 * 1.5e9))
    assert sorted(found["traffic"][0]) == sorted(level["read_bytes"] for level in result["memory"].values())

    busy = dict(zip(found["units"][::2], found["units"][1::2]))
    mxu = next(unit for unit in result["units"] if unit["kind"] == "mxu")
    assert busy[mxu["name"]] == f"{100 * mxu['cycles']['busy'] / cycles:.1f}%"
    assert found["count"][:3] == ["mxu.count", "2", "user"]
    assert found["launch"][:3] == ["launch", "300ns", "fitted"] and "one DMA" in found["launch"][3]


@in_browser
def test_names_from_files_stay_text():
    Path("chip.yaml").write_text(f"base: h100\nname: {json.dumps(HOSTILE)}\nsm:\n  count: 2  # assumed: {HOSTILE}\n")
    Path("k.ptx").write_text(".version 8.0\n.target sm_80\n.address_size 64\n.visible .entry k() { ret; }\n")
    step = {"kernel": "k.ptx", "grid": [1], "block": [32]}
    Path("<b>k.yaml").write_text(json.dumps({"steps": [{"name": HOSTILE, **step}, {"name": "plain", **step}]}))
    systole(f"run {shlex.quote('<b>k.yaml')} -p chip.yaml --html run.html --perfetto run.json")
    found = visit("run.html", """return { heading: texts("h1")[0], bold: texts("h1 b"), steps: texts("#steps td"),
                                          chain: texts("#verdict .code"), settings: texts("#settings td") };""")
    stays_text(found, "run.html")
    assert found["heading"] == found["title"] and found["heading"].endswith(f" on {HOSTILE}") and not found["bold"]
    assert HOSTILE in found["steps"] and HOSTILE in found["chain"] and HOSTILE in found["settings"]
    assert HOSTILE in {event["name"] for event in json.loads(Path("run.json").read_text())["traceEvents"]}


@in_browser
def test_the_player_steps_the_wavefront_one_pe_a_clock():
    a, b = np.arange(1.0, 13).reshape(3, 4), np.arange(1.0, 17).reshape(4, 4)
    np.save("a.npy", a)
    np.save("b.npy", b)
    systole("run matmul -p array --set mxu.rows=4 --set mxu.cols=4 --set mxu.fidelity=pe --dtype bf16 --in a=a.npy"
            " --in b=b.npy --html run.html")
    found = visit("run.html", """
        const [canvas, slider, frames] = [one("#wavefront canvas"), one("#wavefront input"), {}];
        const cell = (canvas.clientWidth - 34) / 4;
        slider.value = 0;
        slider.oninput();
        for (let i = 0; i < 14; ++i, press("Step")) {
          frames[texts("#cycle")[0]] = [0, 1, 2, 3].map((row) => [0, 1, 2, 3].map((col) => tipAt(canvas, 40 + col * cell, 30 + row * cell)));
        }
        return { frames };""")
    for step, row, col in np.ndindex(3, 4, 4):
        # The load takes four clocks, and a register shows a clock's work from the edge that ends it.
        tip = found["frames"][f"cycle {4 + step + row + col + 1}"][row][col]
        assert tip.split("\n")[:4] == [f"PE {row}, {col}", f"weight: {b[row, col]:g}", f"activation: {a[step, row]:g}",
                                       f"partial sum: {a[step, : row + 1] @ b[: row + 1, col]:g}"]


def test_the_players_frames_begin_with_the_mxus_first_work():
    systole("run matmul --m 8 --n 8 --k 8 --set mxu.rows=8 --set mxu.cols=8 --set mxu.fidelity=pe --set dma.startup=2us --html run.html")
    page = data_of("run.html")
    wave, labels = page["wavefront"], page["timeline"]["labels"]
    slices = next(track["slices"] for track in page["timeline"]["tracks"] if track["name"] == wave["unit"])
    first_busy = next(i for i, label in enumerate(slices[2::3]) if labels[label]["state"] == 1)
    assert first_busy > 0 and wave["first"] == sum(slices[0::3][: first_busy + 1]) + sum(slices[1::3][:first_busy])
    assert len(wave["frames"]) >= 3 * 8 + 8 - 2


@in_browser
def test_the_heat_map_shows_each_link_at_its_chip():
    result = report("collective-permute --bytes 1MiB --slice 2x4 --timing-only --html run.html")
    found = visit("run.html", """
        const tips = new Set();
        for (let x = 0; x < 200; x += 8) for (let y = 0; y < 380; y += 8) tips.add(tipAt(one("#links canvas"), x, y));
        return { tips: [...tips].filter(Boolean) };""")
    shown = {tip.split(",")[0]: float(tip.split("busy ")[1].strip("<%")) for tip in found["tips"]}
    assert shown == pytest.approx({f"{link['from']} → {link['to']}": 100 * link["busy_cycles"] / result["cycles"]
                                   for link in result["slice"]["links"]}, abs=0.1)
    assert len(set(shown.values())) > 1


@in_browser
def test_a_failed_run_has_a_page_with_its_diagnosis_and_no_verdict():
    result = report(f"{SMALL} --max-cycles 2000 --html run.html", status=1)
    found = visit("run.html", 'return { lines: texts("#failures p"), range: texts("#range")[0] };')
    assert found["lines"] == result["failures"] and found["range"] == "cycles 0 to 2,000"
    assert "verdict" not in found["cards"] and result["verdict"]["shares"] == []


@in_browser
def test_a_comparisons_page_shows_each_platform_by_its_name():
    chip = "<!--<script><img src=x onerror=alert(1)>.yaml"
    Path(chip).write_text("base: tpu-v4\n")
    systole(f"compare {SMALL} -p tpu-v5e -p '{chip}' --html compare.html")
    found = visit("compare.html", """return { names: texts("#figures th"), judged: texts("#verdicts h3"),
                                              seconds: plotted("main")[0] };""")
    stays_text(found, "compare.html")
    assert found["names"][1:] == found["judged"] == ["tpu-v5e", chip]
    assert found["seconds"] == pytest.approx([report(f"{SMALL} -p {name}")["time_us"] / 1e6 for name in ("tpu-v5e", "tpu-v4")])


@in_browser
def test_a_sweeps_page_plots_the_points_that_no_other_beats():
    systole(f"sweep {SMALL} --vary mxu.rows=32,128,256 --vary hbm.bandwidth=50GB/s,819GB/s --vary 'dtype=bf16,</script><img src=x>'"
            " --csv sweep.csv --html sweep.html")
    found = visit("sweep.html", 'return { front: plotted("#pareto")[0], lines: plotted("#results"), failed: texts("#failures td") };')
    stays_text(found, "sweep.html")
    assert "</script><img src=x>" in found["failed"]
    with open("sweep.csv") as file:
        points = {(float(row["area_mm2"]), float(row["time_us"])) for row in csv.DictReader(file) if not row["error"]}
    front = [one for one in sorted(points) if not any(a <= one[0] and t <= one[1] for a, t in points - {one})]
    assert [(point["x"], point["y"]) for point in found["front"]] == front and 1 < len(front) < len(points)
    assert {point["y"] for line in found["lines"] for point in line} == {time for _, time in points}


@in_browser
def test_more_tokens_a_second_are_better_on_both_pages():
    systole(f"sweep {small_model()} --vary batch=1,2,4 --csv s.csv --html sweep.html")
    found = visit("sweep.html", """const [trade, against] = document.querySelectorAll("#pareto select");
        for (const [menu, name] of [[trade, "tokens_per_second"], [against, "mfu"]]) {
          menu.selectedIndex = [...menu.options].findIndex((option) => option.text === name);
          menu.dispatchEvent(new Event("change"));
        }
        return { front: plotted("#pareto")[0] };""")
    assert [point["y"] for point in found["front"]] == [float(rows_of()[-1]["tokens_per_second"])]
    systole(f"compare {small_model()} -p tpu-v5e -p tpu-v4 --html compare.html")
    found = visit("compare.html", 'return { cells: texts("#figures td") };')
    rate = report(small_model())["model"]["tokens_per_second"]
    assert float(found["cells"][found["cells"].index("Tokens a second") + 1]) == pytest.approx(rate, rel=1e-3)


def test_the_pages_timeline_has_each_units_busy_cycles():
    result = report(f"{SMALL} --html run.html")
    timeline = data_of("run.html")["timeline"]
    shown = {}
    for track in timeline["tracks"]:
        slices = zip(track["slices"][1::3], track["slices"][2::3])
        shown[track["name"]] = sum(length for length, label in slices if timeline["labels"][label]["state"] == 1)
    busy = {unit["name"]: unit["cycles"]["busy"] for unit in result["units"] if unit["cycles"]["busy"]}
    assert shown == {"steps": result["cycles"], **busy}


def test_the_page_of_a_million_commands_is_small_and_still_adds_up():
    launch = write_launch(Path.cwd(), SYSTOLE, 1_000_000)
    result = report(f"{launch.name} --timing-only --max-cycles 1000000000 --html run.html")
    assert sum(unit["counters"].get("commands", 0) for unit in result["units"]) == 1_000_000
    assert Path("run.html").stat().st_size < 10e6
    timeline = data_of("run.html")["timeline"]
    track = next(track for track in timeline["tracks"] if track["name"].endswith("mxu0"))
    mxu = next(unit for unit in result["units"] if unit["name"] == track["name"])
    assert track["exact_to"] < result["cycles"]
    binned = sum(ord(letter) - ord("0") for letter in track["busy"]) / 63 * timeline["bin"]
    assert binned == pytest.approx(mxu["cycles"]["busy"], abs=result["cycles"] / 126)


@pytest.mark.parametrize("options, words", [
    ("--html -", ["--html", "stdout"]),
    ("--perfetto -", ["--perfetto", "stdout"]),
    ("--html missing/run.html", ["missing/run.html"]),
    ("--html same --perfetto same", ["same", "already"]),
    ("--html run.html --perfetto /dev/full", ["/dev/full"]),
    ("--html run.html --trace-scope vpu7", ["vpu7", "chip0.core0.mxu0"]),
    ("--html run.html --trace-clock", ["--vcd"]),
])
def test_bad_outputs_are_refused(options, words):
    message = refusal(f"run {SMALL} {options}")
    assert all(word in message for word in words), message
