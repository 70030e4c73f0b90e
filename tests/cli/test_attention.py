"""Attention on whole chips, against NumPy in f64."""

import random
import re
from pathlib import Path

import numpy as np
import pytest
from harness import refusal, report, sets, shared_table, timing, to_bf16, units

FILES = "--in q=q.npy --in k=k.npy --in v=v.npy"
HALF_PLACE = {"bf16": 2**-8, "f16": 2**-11, "f32": 2**-24, "f8e4m3": 2**-4, "f8e5m2": 2**-3}
SUBNORMAL = {"f16": 2**-24, "f8e4m3": 2**-9, "f8e5m2": 2**-16}


def narrowed(values, dtype):
    if dtype.startswith("f8"):
        return np.float32(np.clip(np.round(values * 2), -8, 8) / 2)
    return {"bf16": to_bf16, "f16": np.float16, "f32": np.float32}[dtype](values)


def save_inputs(rng, batch, heads, kv_heads, q_len, kv_len, dim, dtype="bf16"):
    shapes = {"q": (batch, heads, q_len, dim), "k": (batch, kv_heads, kv_len, dim), "v": (batch, kv_heads, kv_len, dim)}
    tensors = {name: narrowed(rng.standard_normal(shape), dtype) for name, shape in shapes.items()}
    for name, tensor in tensors.items():
        np.save(f"{name}.npy", tensor)
    return tensors.values()


def visibility(q_len, kv_len, lengths, causal=False, mask=None):
    """[batch, 1, q_len, kv_len]"""
    seen = np.zeros((len(lengths), 1, q_len, kv_len), bool)
    for sequence, length in enumerate(lengths):
        among_new = np.tri(q_len, dtype=bool) if causal else np.ones((q_len, q_len), bool)
        if mask is not None:
            among_new &= mask[sequence] if mask.ndim == 3 else mask
        with_earlier = np.hstack([np.ones((q_len, kv_len), bool), among_new])
        seen[sequence, 0, :, :length] = with_earlier[:, kv_len + q_len - length :]
    return seen


def reference(q, k, v, seen):
    """The result, and the same mean of the values' magnitudes."""
    k, v = (np.repeat(np.float64(x), q.shape[1] // k.shape[1], axis=1) for x in (k, v))
    logits = np.where(seen, np.float64(q) @ k.swapaxes(2, 3) / np.sqrt(q.shape[3]), -np.inf)
    weights = np.exp(logits - np.maximum(logits.max(axis=3, keepdims=True), -1e300))
    shares = weights / np.maximum(weights.sum(axis=3, keepdims=True), 1)
    return shares @ v, shares @ abs(v)


def assert_close(path, q, k, v, seen, dtype="bf16", logit_error=2e-5):
    exact, mass = reference(q, k, v, seen)
    slack = HALF_PLACE[dtype] * (abs(exact) + 1.1 * mass) + logit_error * mass + SUBNORMAL.get(dtype, 0)
    assert np.all(abs(np.load(path) - exact) <= slack)


def blocks_of(result):
    note = next(note for note in result["workload"]["notes"] if note.startswith("blocks of"))
    return {name: int(size) for name, size in re.findall(r"([a-z-]+) (\d+)", note)}


def traffic(result):
    return result["memory"]["hbm"]["read_bytes"] + result["memory"]["hbm"]["write_bytes"]


def random_geometry(pick):
    rows, cols = pick([(3, 5), (12, 14), (8, 32), (16, 16), (128, 128)])
    return {
        "mxu.rows": rows,
        "mxu.cols": cols,
        "mxu.dataflow": pick(["ws", "os", "is"]),
        "mxu.buffers": pick([1, 2]),
        "mxu.count": pick([1, 2, 3, 4, 6]),
        "mxu.queue_depth": pick([1, 8]),
        "vpu.queue_depth": pick([1, 8]),
        "vpu.sublanes": pick([3, 8]),
        "vpu.lanes": pick([7, 128]),
        "cores": pick([1, 2, 3]),
        "dma.count": pick([1, 2, 3]),
        "dma.queue_depth": pick([1, 8]),
        "dma.startup": pick(["0ns", "500ns"]),
        "vmem.size": pick(["48KiB", "96KiB", "2MiB"]),
        "hbm.bandwidth": pick(["10GB/s", "819GB/s"]),
        "scalar.data_memory": "16KiB",
        "semaphores": 8,
    }


@pytest.mark.parametrize("seed", range(80))
def test_any_shape_and_geometry_gives_right_values_and_one_timing(seed):
    pick, rng = random.Random(seed).choice, np.random.default_rng(seed)
    settings = random_geometry(pick)
    batch, kv_heads, group = pick([1, 2, 3]), pick([1, 2, 3]), pick([1, 1, 2, 5])
    q_len, kv_len = (1, 1) if seed % 20 == 0 else (pick([1, 2, 7, 33, 50]), pick([1, 5, 33, 70, 150]))
    dim = pick([16, 24, 64, 256] if settings["mxu.rows"] == 128 else [1, 16, 19])
    dtype = pick(["bf16", "bf16", "f16", "f32", "f8e4m3", "f8e5m2"])
    q, k, v = save_inputs(rng, batch, kv_heads * group, kv_heads, q_len, kv_len, dim, dtype)
    causal, append = pick([False, True]), pick([False, False, q_len <= kv_len])
    command = f"attention {sets(settings)} {FILES} --dtype {dtype} --kernel {pick(['streaming', 'streaming', 'naive'])}"
    command += " --causal" * causal + " --append-kv" * append + pick(["", f" --page-size {pick([1, 3, 16, 200])}"])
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

    tile = report(f"{command} --out o=tile.npy --check")
    seen = visibility(q_len, kv_len, lengths, causal, mask)
    assert tile["check"] == "pass"
    assert_close("tile.npy", q, k, v, seen, dtype)
    assert tile["flops"] == 4 * seen.sum() * kv_heads * group * dim
    assert timing(report(f"{command} --timing-only")) == timing(tile)
    if settings["mxu.rows"] < 128 or q_len == 1:
        assert timing(report(f"{command} --out o=pe.npy --set mxu.fidelity=pe")) == timing(tile)
        assert Path("tile.npy").read_bytes() == Path("pe.npy").read_bytes()


@pytest.mark.parametrize("dtype", ["bf16", "f32"])
@pytest.mark.parametrize("gain", [30, 1e4, 1e15])
def test_large_logits_neither_overflow_nor_fail_the_check(dtype, gain):
    q, k, v = save_inputs(np.random.default_rng(1), 1, 2, 1, 90, 300, 64, dtype)
    q = narrowed(q * gain, dtype)
    np.save("q.npy", q)
    result = report(f"attention {FILES} --dtype {dtype} --causal --set vmem.size=128KiB --out o=o.npy --check")
    assert result["check"] == "pass"
    assert blocks_of(result)["keys"] < 300
    assert_close("o.npy", q, k, v, visibility(90, 300, [300], causal=True), dtype, logit_error=1e-3)


def test_logits_far_below_zero_still_share_the_weight():
    q, k, v = save_inputs(np.random.default_rng(2), 1, 1, 1, 8, 40, 16)
    np.save("q.npy", np.full_like(q, 2.0**20))
    np.save("k.npy", np.full_like(k, -(2.0**20)))
    report(f"attention {FILES} --out o=o.npy --check")
    assert np.allclose(np.load("o.npy"), v.mean(axis=2, keepdims=True), atol=1e-6)


def test_fully_masked_blocks_add_nothing_and_rows_that_see_no_key_are_zero():
    q, k, v = save_inputs(np.random.default_rng(3), 1, 2, 2, 200, 200, 32)
    mask = np.zeros((200, 200), bool)
    mask[:50, :10] = mask[50:100, 190:] = mask[100:150, 100] = True
    np.save("mask.npy", mask)
    result = report(f"attention {FILES} --in mask=mask.npy --set vmem.size=32KiB --out o=o.npy --check")
    assert blocks_of(result)["keys"] < 100
    assert_close("o.npy", q, k, v, visibility(200, 200, [200], mask=mask), "f32")
    assert not np.load("o.npy")[:, :, 150:].any()


def test_causal_queries_before_the_first_key_give_zeros():
    q, k, v = save_inputs(np.random.default_rng(4), 1, 1, 1, 300, 20, 32)
    result = report(f"attention {FILES} --causal --set vmem.size=32KiB --out o=o.npy")
    assert blocks_of(result)["queries"] < 280
    assert not np.load("o.npy")[:, :, :280].any()
    assert np.allclose(np.load("o.npy")[:, :, 280], v[:, :, 0], rtol=1e-6)
    assert_close("o.npy", q, k, v, visibility(300, 20, [20], causal=True), "f32")


@pytest.mark.parametrize("options", ["--page-size 1", "--page-size 16", "--page-size 7 --append-kv", "--append-kv"])
def test_a_paged_or_appended_cache_gives_the_unpaged_result(options):
    _, k, v = save_inputs(np.random.default_rng(5), 3, 8, 2, 5, 400, 32)
    common = f"attention -p tpu-v4 {FILES} --dtype bf16 --causal --set vmem.size=256KiB"
    report(f"{common} --out o=plain.npy")
    paged = report(f"{common} {options} --out o=o.npy --out k=cache_k.npy --out v=cache_v.npy")
    assert Path("o.npy").read_bytes() == Path("plain.npy").read_bytes()
    assert np.array_equal(np.load("cache_k.npy"), k)
    assert np.array_equal(np.load("cache_v.npy"), v)
    appended = 2 * 3 * 2 * 5 if "append" in options else 0
    assert paged["memory"]["hbm"]["write_bytes"] == (3 * 8 * 5 + appended) * 32 * 2


def test_pages_are_shuffled_by_the_seed():
    common = "attention --batch 2 --heads 1 --kv-len 99 --head-dim 16 --page-size 4"
    for seed in (0, 1):
        report(f"{common} --seed {seed} --out page_table={seed}.npy")
        assert sorted(np.load(f"{seed}.npy").flat) == list(range(50))
    assert not np.array_equal(np.load("0.npy"), np.load("1.npy"))


def test_a_users_page_table_is_read_only_up_to_each_length():
    q, k, v = save_inputs(np.random.default_rng(6), 2, 2, 1, 1, 12, 16)
    np.save("table.npy", [[90, 3, 7], [0, -1, -1]])
    np.save("lengths.npy", [9, 4])
    report(f"attention {FILES} --page-size 4 --in page_table=table.npy --in lengths=lengths.npy --out o=o.npy")
    assert_close("o.npy", q, k, v, visibility(1, 12, [9, 4]), "f32")


def test_more_sequences_than_the_scalar_core_holds_lengths_for():
    rng = np.random.default_rng(7)
    q, k, v = save_inputs(rng, 600, 1, 1, 1, 9, 16)
    np.save("lengths.npy", lengths := rng.integers(0, 10, 600))
    report(f"attention {FILES} --page-size 4 --in lengths=lengths.npy --out o=o.npy")
    assert_close("o.npy", q, k, v, visibility(1, 9, lengths), "f32")


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("vmem", ["4MiB", "128MiB"])
def test_streaming_traffic_is_what_the_tiling_implies(causal, vmem):
    result = report(
        f"attention --heads 8 --kv-heads 2 --q-len 8192 --head-dim 128 --set vmem.size={vmem} --timing-only"
        + " --causal" * causal
    )
    blocks = blocks_of(result)
    assert blocks["heads"] == 4 * blocks["kv-heads"]
    ends = [min(start + blocks["queries"], 8192) for start in range(0, 8192, blocks["queries"])]
    keys_read = sum(end if causal else 8192 for end in ends)
    implied = (2 * 8 * 8192 + 2 * 2 * keys_read) * 128 * 2
    assert implied <= traffic(result) <= 1.1 * implied
    assert result["memory"]["hbm"]["write_bytes"] == 8 * 8192 * 128 * 2


def test_naive_traffic_grows_with_the_square_of_the_length():
    common = "attention --heads 2 --head-dim 128 --timing-only"
    naive = {length: report(f"{common} --q-len {length} --kernel naive") for length in (2048, 4096, 8192)}
    for length, result in naive.items():
        assert 1 <= traffic(result) / (2 * 2 * 4 * length**2) <= 1.25
    assert naive[8192]["cycles"] > 2 * report(f"{common} --q-len 8192")["cycles"]


def test_head_size_64_leaves_the_array_half_empty():
    full, half = (report(f"attention --heads 8 --q-len 4096 --head-dim {dim} --timing-only") for dim in (128, 64))
    assert full["utilization"] > 0.9
    assert 0.45 < half["utilization"] <= 0.5
    for mxu in units(half, "mxu"):
        counters = mxu["counters"]
        assert counters["multiply_adds"] / counters["padded_multiply_adds"] == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize("heads, length", [(1, 32768), (3, 16384)])
def test_a_causal_mask_skips_blocks_and_cores_share_the_rest_evenly(heads, length):
    common = f"attention -p tpu-v4 --heads {heads} --q-len {length} --head-dim 128 --timing-only"
    causal = report(f"{common} --causal")
    assert causal["cycles"] < 0.57 * report(common)["cycles"]
    work = [mxu["counters"]["multiply_adds"] for mxu in units(causal, "mxu")]
    assert len(work) == 8 and min(work) > 0.9 * max(work)


@pytest.mark.parametrize("options", ["", "--page-size 64", "--append-kv"])
def test_decode_stays_at_the_memory_roof(options):
    shape = "--batch 16 --heads 32 --kv-heads 8 --head-dim 128 --q-len 1 --kv-len 2048"
    result = report(f"attention {shape} {options} --timing-only")
    cache = 2 * 16 * 8 * 2048 * 128 * 2
    between_refreshes = 819e9 * (1 - 260 / 3900)
    assert traffic(result) < 1.01 * cache
    assert cache / (result["time_us"] * 1e-6) > 0.93 * between_refreshes


def test_decode_matches_silicon():
    rows = [row for row in shared_table("silicon/tpu.csv") if row["group"] == "tpu-v5e/decode"]
    times = [report(f"attention {row['options']} --timing-only")["time_us"] for row in rows]
    assert rows and np.mean([abs(time / float(row["time_us"]) - 1) for time, row in zip(times, rows)]) <= 0.04


def test_sizes_default_to_one_another():
    for length in ("--q-len", "--kv-len"):
        report(f"attention --heads 3 {length} 5 --head-dim 16 --out k=k.npy --out o=o.npy")
        assert np.load("k.npy").shape == np.load("o.npy").shape == (1, 3, 5, 16)


@pytest.mark.parametrize(
    "options, words",
    [
        ("-p tpu-v1", "no VPU"),
        ("-p array", "no VPU"),
        ("--kv-heads 3", "multiple of --kv-heads"),
        ("--dtype i8", "attention takes f32"),
        ("--page-size 0", "page-size 0"),
        ("--kv-len 3 --append-kv", "at least q-len"),
        ("--kv-len 1000000 --batch 300 --kv-heads 1 --kernel naive --timing-only", "scores [300, 4, 8, 1000000]"),
        ("--in lengths=long.npy", "lengths[1] is 9"),
        ("--in lengths=short.npy --append-kv", "lengths[0] is 2"),
        ("--in mask=table.npy", "mask must be [q-len, q-len]"),
        ("--in mask=twos.npy", "twos.npy"),
        ("--in page_table=table.npy", "needs --page-size"),
        ("--in page_table=table.npy --page-size 2", "[1, 4]"),
        ("--in page_table=table.npy --page-size 4", "page_table[0, 1] is 5"),
        ("--set vmem.size=1KiB", "2KiB would do"),
        ("--set semaphores=7", "needs 8"),
    ],
)
def test_bad_input_is_refused_with_its_reason(options, words):
    for name, values in {"long": [8, 9], "short": [2], "table": [[5, 5]], "twos": np.full((8, 8), 2)}.items():
        np.save(f"{name}.npy", values)
    assert words in refusal(f"run attention --heads 4 --q-len 8 --head-dim 16 {options}")
