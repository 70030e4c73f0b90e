"""Attention on the GPUs, against NumPy in f64."""

import random
import re
from pathlib import Path

import numpy as np
import pytest
from harness import refusal, report, sets, timing
from test_attention import FILES, assert_close, narrowed, save_inputs, traffic, visibility

GPUS = ["a100", "h100", "rtx-4000-ada"]
KERNELS = ["wgmma", "mma", "split-kv", "naive", "general"]
SMALL = "--set sm.count=4"


def plan_of(result):
    note = next(note for note in result["workload"]["notes"] if note.startswith("blocks of"))
    sizes = {name: int(size) for name, size in re.findall(r"([a-z]+) (\d+)", note)}
    return sizes | {"on": re.search(r"on ([^;]+)", note)[1]}


def steps_of(result):
    return [step["name"] for step in result["steps"]]


def random_case(seed):
    """Saves the files of a problem, and returns the command with what the result must be."""
    pick, rng = random.Random(seed).choice, np.random.default_rng(seed)
    kernel = [*KERNELS, "streaming"][seed % 6]
    gpu = "h100" if kernel == "wgmma" else GPUS[seed // 6 % 3]
    batch, kv_heads, group = pick([1, 2]), pick([1, 2]), pick([1, 1, 2, 5])
    q_len, kv_len = pick([1, 2, 7, 33, 70] + [130, 200] * (group < 5)), pick([1, 5, 70, 128, 150, 400])
    dim, dtype = [[40, 64, 8], [128, 72], [256, 136]][seed // 6 % 3], ["bf16", "f16"][seed // 18 % 2]
    dim = pick(dim)
    if kernel == "general" or (kernel in ("naive", "streaming") and seed >= 24):
        dim = [1, 64, 130, 264, 19, 19][seed // 6]
        batch, group, q_len, kv_len = (batch if dim < 64 else 1), min(group, 2), min(q_len, 33), min(kv_len, 70)
        dtype = ["f32", "f8e4m3", "f8e5m2", "bf16", "f16"][seed // 6 % 5]
    q, k, v = save_inputs(rng, batch, kv_heads * group, kv_heads, q_len, kv_len, dim, dtype)
    causal, append = pick([False, True]), pick([False, q_len <= kv_len])
    page_size = pick([0, 0, 8, 24, 64, 512] if kernel == "wgmma" else [0, 0, 1, 3, 16, 200])
    command = f"attention -p {gpu} {sets({'sm.count': pick([1, 3, 8])})} {FILES} --dtype {dtype} --kernel {kernel}"
    command += " --causal" * causal + " --append-kv" * append + f" --page-size {page_size}" * (page_size > 0)
    lengths, mask = [kv_len] * batch, None
    if pick([False, True]):
        lengths = rng.integers(q_len if append else 0, kv_len + 1, batch)
        np.save("lengths.npy", lengths)
        command += " --in lengths=lengths.npy"
        past_the_end = np.arange(kv_len)[:, None] >= lengths[:, None, None, None]
        np.save("k.npy", np.where(past_the_end, np.nan, k))
        np.save("v.npy", np.where(past_the_end, np.nan, v))
    if pick([False, False, True]):
        mask = rng.random(pick([(q_len, q_len), (batch, q_len, q_len)])) < pick([0.05, 0.6])
        np.save("mask.npy", mask)
        command += " --in mask=mask.npy"
    return command, (q, k, v, visibility(q_len, kv_len, lengths, causal, mask), dtype)


@pytest.mark.parametrize("seed", range(36))
def test_any_shape_gives_right_values_and_one_timing(seed):
    command, (q, k, v, seen, dtype) = random_case(seed)
    result = report(f"{command} --out o=o.npy --check")
    assert result["check"] == "pass"
    assert_close("o.npy", q, k, v, seen, dtype)
    assert result["flops"] == 4 * seen.sum() * q.shape[1] * q.shape[3]
    if "mask" in command or seed < 12:
        assert timing(report(f"{command} --timing-only --no-sampling")) == timing(result)


@pytest.mark.parametrize("kernel", KERNELS)
def test_large_logits_neither_overflow_nor_fail_the_check(kernel):
    q, k, v = save_inputs(np.random.default_rng(1), 1, 1, 1, 30, 150, 32)
    q = narrowed(q * np.float32([30, 1e4, 1e15] * 10)[:, None], "bf16")
    np.save("q.npy", q)
    result = report(f"attention -p h100 {SMALL} {FILES} --dtype bf16 --causal --kernel {kernel} --out o=o.npy --check")
    assert result["check"] == "pass"
    assert_close("o.npy", q, k, v, visibility(30, 150, [150], causal=True), logit_error=1e-3)


@pytest.mark.parametrize("kernel", KERNELS)
def test_queries_that_see_no_key_give_zeros_and_unused_pages_are_not_looked_at(kernel):
    q, k, v = save_inputs(np.random.default_rng(2), 2, 1, 1, 150, 24, 32)
    np.save("table.npy", [[9, 3, -1], [-1, -1, -1]])
    np.save("lengths.npy", [13, 0])
    paging = "--page-size 8 --in page_table=table.npy --in lengths=lengths.npy"
    report(f"attention -p h100 {SMALL} {FILES} --dtype bf16 --causal {paging} --kernel {kernel} --out o=o.npy")
    assert not np.load("o.npy")[0, :, :137].any() and not np.load("o.npy")[1].any()
    assert_close("o.npy", q, k, v, visibility(150, 24, [13, 0], causal=True))


@pytest.mark.parametrize("kernel, page_size", [("mma", 7), ("wgmma", 16)])
def test_a_paged_and_appended_cache_gives_the_unpaged_result(kernel, page_size):
    _, k, v = save_inputs(np.random.default_rng(3), 2, 4, 2, 5, 200, 32)
    common = f"attention -p h100 {SMALL} {FILES} --dtype bf16 --causal --kernel {kernel}"
    report(f"{common} --out o=plain.npy")
    paged = report(f"{common} --page-size {page_size} --append-kv --out o=o.npy --out k=new_k.npy --out v=new_v.npy")
    assert steps_of(paged) == ["append", "attention"]
    assert Path("o.npy").read_bytes() == Path("plain.npy").read_bytes()
    assert np.array_equal(np.load("new_k.npy"), k)
    assert np.array_equal(np.load("new_v.npy"), v)


@pytest.mark.parametrize(
    "options, unit, steps",
    [
        ("-p h100 --heads 4 --q-len 256", "wgmma", ["attention"]),
        ("-p a100 --heads 4 --q-len 256", "mma", ["attention"]),
        ("-p h100 --heads 4 --q-len 256 --page-size 7", "mma", ["attention"]),
        ("-p h100 --heads 8 --kv-heads 1 --q-len 1 --kv-len 2048", "mma", ["attention", "combine"]),
        ("-p h100 --heads 16 --q-len 1 --kv-len 256", "mma", ["attention"]),
        ("-p h100 --heads 1 --q-len 32 --dtype f32", "the f32 lanes", ["attention"]),
    ],
)
def test_the_default_kernel_suits_the_problem(options, unit, steps):
    result = report(f"attention {options} {SMALL} --head-dim 128 --timing-only")
    assert (plan_of(result)["on"], steps_of(result)) == (unit, steps)
    assert any("far below" in note for note in result["workload"]["notes"]) == (unit == "the f32 lanes")


@pytest.mark.parametrize("size, unit, keys", [("70KiB", "mma", 64), ("12KiB", "the f32 lanes", 32)])
def test_less_shared_memory_gets_smaller_tiles(size, unit, keys):
    result = report(f"attention -p h100 {SMALL} --set sm.most_shared={size} --heads 1 --q-len 20 --head-dim 128 --check")
    assert (result["check"], plan_of(result)["on"], plan_of(result)["keys"]) == ("pass", unit, keys)


def test_the_kernels_come_in_the_order_of_their_speed_on_silicon():
    common = f"attention -p h100 {SMALL} --set l2.size=1MiB --heads 1 --q-len 1024 --head-dim 128 --timing-only"
    wgmma, mma, naive = (report(f"{common} --no-sampling --kernel {kernel}") for kernel in ("wgmma", "mma", "naive"))
    assert 1.3 * wgmma["cycles"] < mma["cycles"] < naive["cycles"] / 1.3
    assert wgmma["utilization"] > 0.55
    scores = 4 * 1024**2
    assert traffic(wgmma) < scores / 2 and traffic(naive) > 1.5 * scores


def test_a_causal_mask_skips_steps():
    common = f"attention -p h100 {SMALL} --heads 1 --q-len 2048 --head-dim 64 --timing-only"
    assert report(f"{common} --causal")["cycles"] < 0.65 * report(common)["cycles"]


def test_decode_reads_the_cache_once_and_splitting_it_fills_the_chip():
    common = "attention -p a100 --heads 8 --kv-heads 1 --head-dim 128 --q-len 1 --kv-len 8192 --timing-only"
    split, whole = report(f"{common} --no-sampling"), report(f"{common} --kernel mma")
    assert split["memory"]["hbm"]["read_bytes"] == pytest.approx(2 * 8192 * 128 * 2, rel=0.02)
    assert split["cycles"] < whole["cycles"] / 5


@pytest.mark.parametrize(
    "options, words",
    [
        ("-p a100 --kernel wgmma", "needs sm_90"),
        ("-p h100 --kernel wgmma --kv-len 99 --page-size 12", "multiple of 8, not 12"),
        ("-p h100 --kernel mma --dtype f32", "bf16 or f16, not f32"),
        ("-p h100 --kernel wgmma --set sm.most_shared=64KiB", "an SM has 64 KiB"),
        ("-p h100 --kv-len 2000000000 --timing-only", "kv-len is 2000000000"),
        ("-p h100 --kv-len 1000000 --batch 900 --kv-heads 1 --kernel naive --timing-only", "scores [900, 4, 8"),
        ("-p tpu-v5e --kernel mma", "streaming or naive"),
    ],
)
def test_bad_input_is_refused_with_its_reason(options, words):
    assert words in refusal(f"run attention --heads 4 --q-len 8 --head-dim 16 {options}")
