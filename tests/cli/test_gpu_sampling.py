"""Sampled runs against full ones, on small chips so that the full ones are quick."""

import gpu_probes as probes
import pytest
from harness import report, sets, systole

SMALL = {"sm.count": 6, "l2.size": "2MiB", "l2.bandwidth": "320GB/s", "l2.slices": 4, "hbm.bandwidth": "150GB/s",
         "hbm.channels": 8}  # fmt: skip
PAGED = "--head-dim 128 --page-size 64 --append-kv"
LONG = {
    "persistent": "matmul -p h100 --m 1280 --n 1024 --k 4096 --transpose-b --set hbm.bandwidth=300GB/s",
    "waves": "matmul -p a100 --m 640 --n 1280 --k 2048 --transpose-b",
    "causal": f"attention -p h100 --heads 3 --kv-heads 1 --q-len 2560 --causal {PAGED}",
    "causal on mma": f"attention -p a100 --heads 16 --kv-heads 4 --q-len 768 --causal {PAGED}",
    "two sections": f"attention -p a100 --batch 2 --heads 4 --kv-heads 1 --q-len 2304 --causal {PAGED}",
    "sections of few waves": "attention -p h100 --heads 14 --head-dim 128 --q-len 1024 --causal",
    "decode": f"attention -p h100 --batch 20 --heads 8 --kv-heads 2 --q-len 1 --kv-len 4096 {PAGED}",
    "unmarked": "add -p a100 --rows 4096 --cols 4096",
}


def on_small_chip(workload, budget=100_000):
    return f"{workload} {sets({key: value for key, value in SMALL.items() if key not in workload})} --set sampling_budget={budget} --timing-only"


@pytest.mark.parametrize("name", LONG)
def test_a_sampled_run_is_within_3_percent_of_the_full_one(name):
    sampled, full = report(on_small_chip(LONG[name])), report(f"{on_small_chip(LONG[name])} --no-sampling")
    assert (sampled["sampled"], full["sampled"]) == (True, False)
    assert sampled["host"]["instructions"] < 0.8 * full["host"]["instructions"]
    assert sampled["cycles"] == pytest.approx(full["cycles"], rel=0.03)
    assert sampled["flops"] == full["flops"]
    assert sampled["memory"]["l2"] == pytest.approx(full["memory"]["l2"], rel=0.05)


def test_a_run_within_the_budget_is_not_sampled():
    assert not report(on_small_chip("matmul -p h100 --m 256 --n 256 --k 2048", 10**8))["sampled"]


def test_the_text_report_says_that_it_was_sampled():
    assert "sampled" in systole(f"run {on_small_chip(LONG['unmarked'])}").stdout


KERNEL = """extern "C" __global__ void k(unsigned* out, int special) {
  float x = threadIdx.x;
  for (int i = 0; i < (blockIdx.x == special ? 20000 : 20); ++i) {
    asm volatile("ex2.approx.f32 %0, %0;" : "+f"(x));
  }
  STORE;
}"""


@pytest.mark.parametrize(
    "store, special, sampled",
    [("out[threadIdx.x] = x", -1, True), ("out[threadIdx.x] = x", 700, False), ("atomicAdd(out, unsigned(x))", -1, False)],
)
def test_blocks_are_left_out_only_if_they_are_alike_and_independent(store, special, sampled, tmp_path):
    (tmp_path / "k.cu").write_text(KERNEL.replace("STORE", store))
    systole("cc k.cu -o k.ptx")
    path = probes.Probe("k", [{"i32": special}], 64, 2000, buffers={"out": 64}, source="k").write(".", "k")
    assert report(on_small_chip(f"{path} -p h100", 1000))["sampled"] == sampled
