"""SCALE-Sim's configurations and layer tables."""

import csv
import random
import re
from pathlib import Path

import pytest
import yaml
from harness import ROOT, refusal, report, shared_table, systole

THEIRS = ROOT.parent / "shared/reference/scalesim"
HEADER = "Layer name, IFMAP Height, IFMAP Width, Filter Height, Filter Width, Channels, Num Filter, Strides,\n"
CLEAN = HEADER + "one,12,10,3,2,4,8,2,\ntwo,1,1,1,1,1024,1000,1,\n"
CLEAN_FLOPS = [("one", 2 * 5 * 5 * 3 * 2 * 4 * 8), ("two", 2 * 1024 * 1000)]
needs_theirs = pytest.mark.skipif(not THEIRS.exists(), reason="shared/reference/scalesim is absent")


def write(name, text, encoding="utf-8"):
    Path(name).write_bytes(text.encode(encoding))
    return name


def config(rows=8, cols=4, dataflow="ws", more=""):
    return write("a.cfg", f"[architecture_presets]\nArrayHeight: {rows}\narraywidth={cols}\nDataflow : {dataflow}\n{more}")


def limited(bandwidth, kilobytes=64):
    sizes = "".join(f"{name}SramSzkB: {kilobytes}\n" for name in ("Ifmap", "Filter", "Ofmap"))
    return config(32, 32, more=f"{sizes}Bandwidth: {bandwidth}\n[run_presets]\nInterfaceBandwidth: USER\n")


def flops(command):
    return [(step["name"], step["flops"]) for step in report(command)["steps"]]


@pytest.mark.parametrize("platform", ["array", "tpu-v5e", "tpu-v1", "tpu-v4", "edge-npu", "h100", "a100"])
def test_each_layer_is_a_row_with_its_own_flops(platform):
    table = write("t.csv", CLEAN + "two,9,9,3,3,5,2,1\nlast_DP,9,9,3,3,16,2,1\n")
    more = [("two", 2 * 49 * 9 * 5 * 2), ("last_DP", 2 * 49 * 9 * 16 * 2)]
    assert flops(f"{table} -p {platform} --batch 3 --csv rows.csv") == [(name, 3 * n) for name, n in CLEAN_FLOPS + more]
    with open("rows.csv", encoding="utf-8-sig") as file:
        assert [row[0] for row in csv.reader(file)][1:] == ["one", "two", "two", "last_DP"]


def test_layers_take_scalesims_cycles_and_one_more():
    for row in random.Random(1).sample(shared_table("reference/scalesim/cycles.csv"), 12):
        rows, cols, m, n = (int(row[key]) for key in ("rows", "cols", "m", "n"))
        drains = -(-m // rows) * -(-n // cols) * rows if row["dataflow"] == "os" else 0
        table = write("t.csv", "Layer,M,N,K\n" + f"a,{m},{n},{row['k']}\nb,{m},{n},{row['k']}\n")
        steps = report(f"{table} -p {config(rows, cols, row['dataflow'])}")["steps"]
        assert [step["cycles"] for step in steps] == [int(row["scalesim_cycles"]) + 1 + drains] * 2


def test_on_ideal_memory_a_convolution_folds_whole_windows():
    steps = report(f"{write('t.csv', CLEAN)} -p {config()}")["steps"]
    assert steps[0]["cycles"] == (3 * 2 * 4 // 8) * (8 // 4) * (2 * 8 + 4 + 25 - 2)


def test_a_depthwise_layer_takes_a_fold_for_each_channel():
    table = write("t.csv", "x_DP,4,4,2,2,6,1,1")
    assert report(f"{table} -p {config()}")["cycles"] == 6 * (2 * 8 + 4 + 9 - 2)


def test_a_users_bandwidth_and_buffers_bound_the_run():
    table = write("t.csv", "big,512,512,512")
    slow, fast = (report(f"{table} -p {limited(bandwidth)}") for bandwidth in (2, 64))
    assert slow["cycles"] >= 3 * 512 * 512 / 2 > fast["cycles"]
    roomy = report(f"{table} -p {limited(2, 1024)}")
    assert 2 * 512 * 512 <= roomy["memory"]["hbm"]["read_bytes"] < slow["memory"]["hbm"]["read_bytes"]


def test_a_configuration_is_a_description_like_any_other():
    write("mine.yaml", f"base: {limited(10)}\nclock: 2GHz\n")
    shown = yaml.safe_load(systole("show mine.yaml --set mxu.cols=16").stdout)
    assert (shown["mxu"]["rows"], shown["mxu"]["cols"], shown["mxu"]["buffers"]) == (32, 16, 1)
    assert (shown["vmem"]["size"], shown["hbm"]["bandwidth"]) == ("192KiB", "10GB/s")
    assert report("matmul -p a.cfg --m 40 --n 40 --k 40 --check")["check"] == "pass"


def test_what_is_not_modelled_is_named_once():
    platform = config(more="[sparsity]\nSparsitySupport: true\nBandwidth: 5\n")
    table = write("t.csv", "Layer,M,N,K,Notes,\na,1,2,3,x,2:4\nb,1,2,3,y,2:4\n")
    warnings = systole(f"run {table} -p {platform}").stderr
    assert [warnings.count(word) for word in ("SparsitySupport", "Bandwidth", "Notes", "(sparsity)")] == [1] * 4
    assert systole(f"run {write('t.csv', CLEAN)} -p {config()}").stderr == ""


@pytest.mark.parametrize(
    "text, encoding",
    [
        (CLEAN.replace(",", ";").replace("1024;1000", "1.024;1.000"), "utf-8-sig"),
        (CLEAN.replace("1024,1000", '"1,024","1,000"').replace("one", '"one"'), "cp1252"),
        (CLEAN.replace(",", "\t").replace("\n", "\r\n"), "utf-16"),
        ("My network, 2026\n,,,\n" + CLEAN.replace(",12,", ",12.0,").replace("1024", "1.024E+03") + "\n# the end\n", "utf-8"),
        (CLEAN.replace(HEADER, "").replace(",\n", " # a remark, in 2 parts\n"), "utf-8"),
        ("".join(f",{line}\n" for line in CLEAN.replace("two", HEADER + "two").splitlines()), "utf-8"),
    ],
)
def test_a_saved_table_reads_like_a_clean_one(text, encoding):
    assert flops(f"{write('t.csv', text, encoding)} -p array") == CLEAN_FLOPS


@pytest.mark.parametrize(
    "rows, message",
    [
        ("a,1,B,1,1,4,4,1", 't.csv:2: column 3, the input\'s width, is "B"'),
        ("a,8,8,1,1,4,4,1\nb,8,8,1", "t.csv:3: column 5, the filter's width, is empty"),
        ("a,8,8,1,1,4,4,0", "column 8, the stride"),
        ("a,8,8,1,1,4.5,4,1", "give a whole number"),
        ("a,8,8,1,1,4,4,1.000", "write 1 or 1000"),
        ("a,2,8,3,3,4,4,1", "t.csv:2: the filter, 3 x 3, is larger than the input"),
        ("a,2e9,2e9,1,1,2e9,4,1", "t.csv:2: a: it is too large"),
        ('"a,8,8,1,1,4,4,1', "t.csv:2: a quote is never closed"),
        ("a,#REF!,8,1,1,4,4,1\nb,8,8,1,1,4,4,1", 'column 2, the input\'s height, is "#REF!"'),
        ("a,####,8,1,1,4,4,1\nb,8,8,1,1,4,4,1", "t.csv:2: column 2"),
        ("", "no row is a layer"),
    ],
)
def test_a_bad_table_is_refused_by_line_and_column(rows, message):
    assert message in refusal(f"run {write('t.csv', HEADER + rows)} -p array")


@pytest.mark.parametrize(
    "settings, message",
    [
        ({"rows": "many"}, "a.cfg:2 (ArrayHeight)"),
        ({"dataflow": "rs"}, "a.cfg:4 (Dataflow)"),
        ({"more": "ARRAYHEIGHT = 9"}, "a.cfg:5: ARRAYHEIGHT has another value at a.cfg:2"),
        ({"more": "InterfaceBandwidth: USER"}, "IfmapSramSzkB is missing"),
        ({"more": "InterfaceBandwidth: maybe"}, "give USER or CALC"),
        ({"more": "oops"}, 'a.cfg:5: "oops" is neither'),
    ],
)
def test_a_bad_configuration_is_refused_by_line(settings, message):
    assert message in refusal(f"show {config(**settings)}")


def test_the_text_lists_only_the_longest_of_many_layers():
    table = write("t.csv", "".join(f"layer{m},{m},4,4\n" for m in range(1, 71)))
    text = systole(f"run {table} -p array").stdout
    assert "70, of which these are the longest" in text
    assert re.findall(r"step +layer(\d+):", text) == [str(m) for m in range(61, 71)]


def test_a_table_has_no_values():
    assert "timing only" in refusal(f"run {write('t.csv', CLEAN)} --check")


@needs_theirs
def test_scalesims_own_files_load():
    known = {"GEMM_mnk_gpt2": 20_686_307_328, "translation_gpt2": 20_686_307_328, "GEMM_mnk_vit_s": 275_165_184}
    for path in THEIRS.glob("topologies/*.csv"):
        if path.stem == "CSV_LSTM":
            assert "CSV_LSTM.csv:2: column 3" in refusal(f"run {path}")
        else:
            done = report(f"{path} -p array")["flops"]
            assert done == 2 * known.pop(path.stem) if path.stem in known else done > 0
    assert not known
    for path in THEIRS.glob("configs/*.cfg"):
        assert report(f"{THEIRS}/topologies/GEMM_mnk_vit_s.csv -p {path}")["flops"] == 2 * 275_165_184
