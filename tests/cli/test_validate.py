"""systole validate, and the presets against measured times."""

import json
import shlex
from pathlib import Path

import pytest
from harness import ROOT, refusal, shared_table, systole
from kernels import build

HEADER = "group,platform,workload,options,time_us\n"


def product(m):
    """A bare array takes 2R + C + m - 2 cycles of 1 ns for one fold."""
    return f"array,matmul,--m {m - 382} --n 128 --k 128"


def validate(command, status=0):
    return json.loads(systole(f"validate {command} --json -", status).stdout)


def test_the_figures_are_those_of_a_hand_count():
    # Errors of +25%, -50%, 0 and +10%.
    Path("t.csv").write_text(f"{HEADER}a,{product(1000)},0.8\nb,{product(500)},1\na,{product(1000)},2\n"
                             f"a,{product(600)},0.6\na,{product(1100)},1\n")
    first, second = validate("t.csv")["groups"]
    assert first == pytest.approx({"name": "a", "rows": 4, "ran": 4, "mean": 0.2125, "median": 0.175, "worst": 0.5,
                                   "bias": -0.0375, "worst_row": "t.csv:4"})
    assert (second["name"], second["bias"]) == ("b", -0.5)
    text = systole("validate t.csv --jobs 1 --json out.json").stdout
    assert text.splitlines()[1].split()[4:6] == ["17.5%", "50.0%"] and "t.csv:4: matmul" in text
    assert json.loads(Path("out.json").read_text()) == validate("t.csv --jobs 5")
    assert [group["name"] for group in validate("t.csv t.csv --group '[b-z]*'")["groups"]] == ["b"]
    assert validate("t.csv --group b --set clock=500MHz")["groups"][0]["mean"] == 0
    assert "t.csv:5" in systole("validate t.csv --rows").stdout


def test_overhead_is_added_to_the_modelled_time():
    Path("t.csv").write_text(f"{HEADER[:-1]},overhead_us\na,{product(1000)},4,2\na,{product(1000)},4,\n")
    assert [row["modelled_us"] for row in validate("t.csv")["rows"]] == [3, 1]


def test_files_are_found_beside_the_table():
    build("void k() {}\nSYSTOLE_KERNEL(k);")
    Path("my lab").mkdir()
    for name in ("k.elf", "k.yaml"):
        Path(name).rename(f"my lab/{name}")
    Path("my lab/slow chip.yaml").write_text("base: tpu-v5e\nlaunch: 100us\n")
    Path("my lab/t.csv").write_text("platform,workload,time_us\nslow chip.yaml,k.yaml,100\n")
    assert validate("'my lab/t.csv'")["groups"][0]["mean"] < 0.01


OPTIONS = "--m 618 --n 128 --k 128"
SAVED = {
    "windows": f"\ufeff{HEADER}a,array,matmul,{OPTIONS},1250.5\n".replace("\n", "\r\n"),
    "semicolons": f"sep=;\nTimes, May;;\n;;\n{HEADER.replace(',', ';')}a;array;matmul;{OPTIONS};1.250,5\n;;;;\n",
    "quotes": f'{HEADER}"a", "array" ,matmul,"{OPTIONS}","1,250.5"\n\n# the end\n{HEADER}',
    "tabs": f"Time (µs)\tNotes\tOptions\tWorkload\tPlatform\n1250,5\t\"a 5\"\" board,\nwarm\"\t{OPTIONS}\tmatmul\tarray",
}


@pytest.mark.parametrize("form", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(form):
    Path("t.csv").write_bytes(SAVED[form].encode("utf-16" if form == "tabs" else "utf-8"))
    (row,) = validate("t.csv --strict")["rows"]
    assert (row["measured_us"], row["modelled_us"]) == (1250.5, 1)


@pytest.mark.parametrize("other, value", [("2.5", 1250), ('"2,5"', 1.25), ("2", None)])
def test_the_column_decides_what_a_comma_means(other, value):
    Path("t.csv").write_text(f'{HEADER}a,{product(500)},"1,250"\na,{product(500)},{other}\n')
    result = validate("t.csv")
    if value is None:
        assert "could be 1250 or 1.25" in result["not_run"][0]["reason"]
    else:
        assert result["rows"][0]["measured_us"] == value


def test_rows_that_cannot_run_are_listed_with_their_line_and_reason():
    bad = {
        "array,fft,,1": "unknown workload",
        "tpu-v9,matmul,--m 1 --n 1 --k 1,1": "tpu-v9",
        "array,matmul,--m 1,1": "--n is missing",
        "array,matmul,--help,1": "no report",
        f"{product(500)},fast": "not a number",
        f"{product(500)},nan": "not a number",
        f"{product(500)},0": "above 0",
        f"{product(500)},": "time_us is empty",
        f"{product(500)},1,5": "6 cells",
        ",matmul,,1": "platform is empty",
    }
    Path("t.csv").write_text(HEADER + f"a,{product(500)},1\n" + "".join(f"a,{row}\n" for row in bad))
    result = validate("t.csv")
    assert (result["groups"][0]["rows"], result["groups"][0]["ran"]) == (len(bad) + 1, 1)
    text = systole("validate t.csv --strict", status=1).stdout
    for line, (row, words) in enumerate(zip(result["not_run"], bad.values(), strict=True), 3):
        assert row["place"] == f"t.csv:{line}" and words in row["reason"] and row["reason"] in text


def test_the_status_is_1_when_a_program_fails_or_nothing_runs():
    Path("t.csv").write_text(f"{HEADER}a,{product(500)},1\nb,{product(500)} --max-cycles 9,1\nc,array,fft,,1\n")
    assert "--max-cycles" in validate("t.csv --group [ab]", status=1)["not_run"][0]["reason"]
    assert validate("t.csv --group c", status=1)["groups"] == [{"name": "c", "rows": 1, "ran": 0}]


@pytest.mark.parametrize("text, options, words", [
    ("title\ngroup,platform,workload,time_ms\na,b,c,1\n", "", "t.csv:2: the header lacks time_us"),
    ("1,2,3\n", "", "no row is a header"),
    (HEADER, "", "no rows"),
    (f'{HEADER}a,b,c,"d,1\n', "", "t.csv:2: a quote"),
    (f"{HEADER}a,b,c,d,1\n", "--group z", "matches none of a"),
    (f"{HEADER}a,b,c,d,1\n", "--jobs 0", "--jobs"),
    (f"{HEADER}a,b,c,d,1\n", "--json t.csv", "overwrite"),
    (f"{HEADER}a,b,c,d,1\n", "absent.csv", "absent.csv"),
])
def test_a_table_that_cannot_be_used_is_refused(text, options, words):
    Path("t.csv").write_text(text)
    assert words in refusal(f"validate t.csv {options}")


@pytest.mark.parametrize("group, limit", [("tpu-v5e/matmul", 0.04), ("tpu-v5e/matmul-small", 0.12),
                                          ("tpu-v6e/matmul", 0.08), ("tpu-v7x/matmul", 0.10), ("tpu-v7x/copy", 0.10),
                                          ("tpu-v5e/collectives", 0.25), ("tpu-v5e/layer", 0.08)])
def test_the_presets_agree_with_silicon(group, limit):
    rows = [row for row in shared_table("silicon/tpu.csv") if row["group"] == group]
    table = shlex.quote(str(ROOT.parent / "shared/silicon/tpu.csv"))
    (result,) = validate(f"{table} --group {group} --strict")["groups"]
    assert result["ran"] == len(rows) and result["mean"] <= limit
