"""Energy and area: the counts, the tables that price them, and the chips' measured power."""

import csv
import functools
import re
from pathlib import Path

import pytest
from harness import ROOT, is_cost, refusal, report, sets, systole
from kernels import build

CUBE = "matmul --m 256 --n 256 --k 256 --timing-only"
ON_A_GPU = "-p a100 --set sm.count=2"

# Between them, they do everything that has a price.
BUSY = [
    "matmul --m 100 --n 100 --k 100 --timing-only --from-host",
    f"{CUBE} --dtype i8",
    "softmax --rows 8 --cols 128 --timing-only",
    "all-reduce --bytes 4KiB --slice 2 --timing-only",
    f"matmul --m 64 --n 64 --k 64 --timing-only {ON_A_GPU}",
    f"doubles.yaml {ON_A_GPU}",
    "k.yaml -p tpu-v4 --cores 1",
]


def counts(result):
    return {(one["unit"], one["name"]): one["count"] for one in result["energy"]["activities"]}


@functools.cache
def cost_rows(platform):
    return [row for row in systole(f"show {platform} --settings").stdout.splitlines() if is_cost(row)]


def cost_keys(platform, table):
    return [key for row in cost_rows(platform) if (key := row.split("`")[1]).startswith(table)]


@pytest.mark.parametrize("platform, side, watts", [("tpu-v1", 4096, 40), ("tpu-v3", 2048, 220), ("tpu-v4", 4096, 170)])
def test_a_large_product_draws_the_measured_power_within_a_quarter(platform, side, watts):
    result = report(f"matmul -p {platform} --m {side} --n {side} --k {side} --timing-only")
    assert result["power_w"] == pytest.approx(watts, rel=0.25)
    assert len(result["energy"]["fitted"]) == 1


def test_the_summary_says_what_is_fitted():
    assert "with energy.multiply_add_pj fitted" in systole(f"run {CUBE} -p tpu-v4").stdout
    assert "no price fitted" in systole(f"run {CUBE} -p tpu-v4 --set energy.multiply_add_pj=1pJ").stdout
    assert re.search(r"area .* assumed", systole(f"run {CUBE}").stdout)


def test_an_arrays_energy_by_hand():
    prices = {"energy.multiply_add_pj": 2, "energy.padding_pj": 0.5, "energy.static_w": 3, "energy.static_w_per_mm2": 0}
    result = report(f"matmul -p array --m 10 --n 100 --k 128 --timing-only {sets(prices)}")
    assert counts(result) == {("mxu", "multiply_adds"): 10 * 100 * 128, ("mxu", "padding"): 10 * 28 * 128}
    joules = (2 * 10 * 100 * 128 + 0.5 * 10 * 28 * 128) * 1e-12 + 3 * result["time_us"] * 1e-6
    assert result["energy_j"] == pytest.approx(joules)
    assert result["power_w"] == pytest.approx(joules / result["time_us"] * 1e6)
    assert result["tflops_per_w"] == pytest.approx(2 * 10 * 100 * 128 / 1e12 / joules)


def test_the_counts_are_the_workloads_own_and_the_shares_add_up():
    result = report(f"{CUBE} --from-host")
    found = counts(result)
    assert (found["mxu", "multiply_adds"], found["pcie", "bytes"]) == (256**3, 3 * 2 * 256**2)
    assert found["hbm", "bytes"] == 2 * found["pcie", "bytes"]
    energy = result["energy"]
    static = energy["static_w"] * result["time_us"] * 1e-6
    for parts in (energy["by_unit_j"].values(), energy["by_kind_j"].values(),
                  [static, *(unit["energy_j"] for unit in result["units"])],
                  [static, *(one["count"] * one["each_pj"] * 1e-12 for one in energy["activities"])]):
        assert sum(parts) == pytest.approx(result["energy_j"])
    assert energy["by_kind_j"]["links"] == pytest.approx(found["pcie", "bytes"] * 80e-12)
    assert report(f"{CUBE} --from-host".replace(" --timing-only", ""))["energy"] == energy


def test_every_price_is_charged_for_something():
    Path("doubles.ptx").write_text("""
        .version 8.0
        .target sm_80
        .address_size 64
        .visible .entry square(.param .u64 x) {
          .reg .b64 %a; .reg .f64 %d;
          ld.param.u64 %a, [x]; ld.global.f64 %d, [%a]; mul.f64 %d, %d, %d; st.global.f64 [%a], %d; ret;
        }""")
    Path("doubles.yaml").write_text("{kernel: doubles.ptx, grid: [1], block: [1], buffers: {x: {dtype: u64, shape: [1]}}, args: [x]}")
    build("void k(int* x) { *x = 1; }\nSYSTOLE_KERNEL(k);", "buffers: {x: {dtype: i32, shape: [1], memory: cmem}}\nargs: [x]\n")
    keys = {key for platform in ("tpu-v4", "a100") for key in cost_keys(platform, "energy.") if key.endswith("_pj")}
    charged = set()
    for work in BUSY:
        prices = {key: 1000 + i for i, key in enumerate(cost_keys("a100" if ON_A_GPU in work else "tpu-v4", "energy."))}
        for one in report(f"{work} {sets(prices)}")["energy"]["activities"]:
            assert one["energy_j"] == pytest.approx(one["count"] * prices[one["setting"]] * 1e-12) and one["count"] > 0
            charged.add(one["setting"])
    assert charged == keys


def test_area_by_hand_and_static_power_with_it():
    table = {"pe_um2": 100, "lane_um2": 1000, "sram_mib_mm2": 2, "core_mm2": 7, "other_mm2": 11, "hbm_interface_mm2": 10,
             "hbm_interface_rate": "273GB/s", "link_interface_mm2": 3, "link_interface_rate": "8GB/s"}
    assert sorted(f"area.{key}" for key in table) == sorted(cost_keys("tpu-v5e", "area."))
    settings = {**{f"area.{key}": value for key, value in table.items()}, "energy.static_w": 5, "energy.static_w_per_mm2": 0.5,
                "vpu.alu_slots": 3, "vpu.transcendental_slots": 1}
    result = report(f"all-reduce --bytes 4KiB --slice 2 --timing-only {sets(settings)}")
    chip = result["area"]["chip_mm2"]
    by_hand = {"mxu": 4 * 128 * 128 * 100e-6, "vpu": 8 * 128 * 4 * 1000e-6, "vmem": 128 * 2, "control": 7, "other": 11,
               "hbm_interface": 819 / 273 * 10, "link_interface": (16 + 4 * 50) / 8 * 3}
    assert {part: chip[part] for part in by_hand} == pytest.approx(by_hand)
    assert result["area"]["mark"] == "assumed" and result["area_mm2"] == pytest.approx(2 * sum(chip.values()))
    assert result["energy"]["static_w"] == pytest.approx(2 * 5 + 0.5 * result["area_mm2"])


def test_a_gpus_area_grows_with_its_sms_cache_and_links():
    def parts(settings):
        return report(f"copy --bytes 64 -p a100 --timing-only {sets(settings)}")["area"]["chip_mm2"]

    small = parts({"sm.count": 2, "l2.size": "10MiB", "nvlink.bandwidth": "100GB/s"})
    large = parts({"sm.count": 4, "l2.size": "20MiB", "nvlink.bandwidth": "200GB/s"})
    for part in ("tensor_cores", "lanes", "registers", "l1", "l2", "control"):
        assert large[part] == pytest.approx(2 * small[part])
    assert large["link_interface"] - small["link_interface"] == pytest.approx(100 / 50 * 5)


def test_a_price_in_another_unit_is_refused():
    assert "not a number of pJ" in refusal(f"run {CUBE} --set energy.lane_pj=1nJ")


def test_the_steps_table_holds_the_reports_steps():
    result = report(f"{CUBE} --csv steps.csv")
    with open("steps.csv") as file:
        assert [(row["name"], int(row["cycles"]), int(row["flops"])) for row in csv.DictReader(file)] == [
            ("matmul", result["cycles"], 2 * 256**3)]


def test_the_manual_lists_todays_tables():
    manual = (ROOT / "docs/energy.md").read_text()
    assert [row for platform in ("tpu-v4", "a100") for row in cost_rows(platform) if row not in manual] == []
