"""Products and attention over slices of TPUs, against NumPy."""

import numpy as np
import pytest
from harness import refusal, report, timing

ROUGH = "--set ici.slow_links=0-1:10 --set ici.jitter=3us"


def run_with(command, **inputs):
    for name, values in inputs.items():
        np.save(f"{name}.npy", values)
    result = report(f"{command} --check " + " ".join(f"--in {name}={name}.npy" for name in inputs))
    assert result["check"] == "pass"
    return result


@pytest.mark.parametrize("kernel", ["overlapped", "serial"])
@pytest.mark.parametrize("shard", "mnk")
@pytest.mark.parametrize(
    "options",
    ["--slice 3 --tiles 16x128x32", "--slice 2x2x2 -p tpu-v5p --transpose-b", "--slice 3x5", "--slice 2x2 -p tpu-v4"],
)
def test_a_product_is_exact_for_sizes_that_do_not_divide(options, shard, kernel):
    random = np.random.default_rng(3)
    a, b = random.integers(-128, 128, (77, 203), np.int8), random.integers(-128, 128, (203, 613), np.int8)
    stored = b.T.copy() if "transpose" in options else b
    result = run_with(f"matmul {options} --shard {shard} --kernel {kernel} {ROUGH} --out c=c.npy", a=a, b=stored)
    np.testing.assert_array_equal(np.load("c.npy"), a.astype(np.int32) @ b.astype(np.int32))
    assert result["flops"] == 2 * 77 * 203 * 613


@pytest.mark.parametrize("kernel", ["overlapped", "serial"])
@pytest.mark.parametrize("types", ["--dtype bf16", "--dtype i8 --out-dtype i8", "--dtype i8 --out-dtype bf16"])
def test_sums_are_narrowed_only_once_they_are_whole(types, kernel):
    command = f"matmul --slice 2x2 --shard k --m 3 --n 300 --k 1001 {types} --kernel {kernel}"
    checked = report(f"{command} --check")
    assert checked["check"] == "pass"
    assert timing(checked) == timing(report(f"{command} --timing-only"))


@pytest.mark.parametrize(
    "shard, sizes", [("m", (20480, 4096, 2048)), ("n", (4096, 20480, 2048)), ("k", (4096, 4096, 32768))]
)
def test_the_mxus_hide_the_links(shard, sizes):
    command = "matmul --slice 2x2 --shard {} --m {} --n {} --k {} --timing-only".format(shard, *sizes)
    usual, serial = report(command), report(f"{command} --kernel serial")
    assert usual["utilization"] > 0.9 and usual["time_us"] < 0.85 * serial["time_us"]
    assert usual["slice"]["exposed_communication_us"] < 0.2 * serial["slice"]["exposed_communication_us"]


def test_shards_load_both_ways_of_a_closed_tour_alike():
    result = report("matmul --slice 2x2 --shard m --m 64 --n 1024 --k 512 --kernel overlapped --timing-only")
    assert [link["bytes"] for link in result["slice"]["links"]] == [3 * (256 * 512 * 2) // 2] * 8


def test_a_narrow_product_reads_its_weights_once():
    command = "matmul --m 8 --n 8192 --k 4096 --timing-only"
    assert report(f"{command} --slice 2x2")["time_us"] < 0.4 * report(command)["time_us"]


def test_a_bad_placement_slows_a_product():
    command = "matmul --slice 4x4 --shard n --m 4096 --n 4096 --k 2048 --kernel overlapped --timing-only"
    assert report(f"{command} --placement random")["time_us"] > 1.3 * report(command)["time_us"]


@pytest.mark.parametrize("causal", ["", "--causal"])
@pytest.mark.parametrize(
    "options, queries, keys",
    [
        ("--slice 2", 64, 64),
        ("--slice 3 --set vmem.size=48KiB", 200, 431),
        ("--slice 2x2 -p tpu-v4 --set vmem.size=48KiB", 301, 130),
        ("--slice 3x5", 47, 47),
        ("--slice 2x2x2 -p tpu-v5p", 1, 13),
    ],
)
def test_ring_attention_is_attention(options, queries, keys, causal):
    random = np.random.default_rng(4)
    q = random.standard_normal((2, 4, queries, 24)).astype(np.float32)
    k, v = random.standard_normal((2, 2, 2, keys, 24)).astype(np.float32)
    run_with(f"attention {options} {causal} {ROUGH} --out o=o.npy", q=q, k=k, v=v)
    weights = np.exp(q @ k.repeat(2, 1).swapaxes(2, 3) / np.sqrt(24))
    if causal:
        weights *= np.tri(queries, keys, keys - queries)
    expected = weights @ v.repeat(2, 1) / np.maximum(weights.sum(3, keepdims=True), 1e-30)
    np.testing.assert_allclose(np.load("o.npy"), expected, atol=1e-4)


def test_ring_attention_hides_the_links():
    command = "attention --heads 8 --kv-heads 2 --head-dim 128 --q-len 16384 --timing-only"
    alone, shared = report(command), report(f"{command} --slice 2x2")
    assert shared["flops"] == alone["flops"] and shared["time_us"] < 0.28 * alone["time_us"]


@pytest.mark.parametrize(
    "command, words",
    [
        ("matmul --m 8 --n 8 --k 8 --shard x", "give m, n or k"),
        ("matmul --m 8 --n 8 --k 8 --kernel double-buffered", "overlapped or serial"),
        ("matmul --m 8 --n 8 --k 8 --set semaphores=16", "needs 29"),
        ("attention --heads 1 --head-dim 8 --q-len 8 --page-size 4", "keeps no cache"),
        ("attention --heads 1 --head-dim 8 --q-len 8 --kernel naive", "try ring"),
    ],
)
def test_bad_input_is_refused(command, words):
    assert words in refusal(f"run {command} --slice 2")


def test_a_shard_needs_a_slice():
    assert "--shard does nothing without --slice" in refusal("run matmul --m 8 --n 8 --k 8 --shard k")
