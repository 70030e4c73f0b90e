"""PTX that Triton made from tests/cli/gpu/triton/sources.py, against NumPy."""

import math
import re

import numpy as np
import pytest
from harness import ROOT, report, systole, timing

FIXTURES = ROOT / "tests/cli/gpu/triton"


def command(name, gpu, **inputs):
    for buffer, values in inputs.items():
        np.save(buffer, values)
    return f"{FIXTURES / name}.yaml -p {gpu} " + " ".join(f"--in {buffer}={buffer}.npy" for buffer in inputs)


def outputs(run, *buffers):
    """Also checks that a run without values takes the same time."""
    result = report(f"{run} " + " ".join(f"--out {buffer}={buffer}.npy" for buffer in buffers))
    assert timing(report(f"{run} --timing-only")) == timing(result)
    return [np.load(f"{buffer}.npy") for buffer in buffers]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("name, gpu, instruction", [
    ("tf32_split_k", "a100", "f32.tf32.tf32.f32"),
    ("fp8", "rtx-4000-ada", "f32.e4m3.e4m3.f32"),
    ("int8_cluster", "h100", "%cluster_ctarank"),
    ("persistent", "h100", "cp.reduce.async.bulk.tensor"),
    ("specialised", "h100", "setmaxnreg"),
])
def test_a_product_of_small_integers_is_exact(name, gpu, instruction, rng):
    assert instruction in (FIXTURES / f"{name}.ptx").read_text()
    a, b = rng.integers(-4, 5, (144, 208)), rng.integers(-4, 5, (48, 208))
    np.testing.assert_array_equal(*outputs(command(name, gpu, a=a, b=b), "c"), a @ b.T)


def test_the_gradients_of_causal_attention(rng):
    q, k, v, do = rng.integers(-16, 17, (4, 80, 16)) / 8
    powers = np.tril(np.exp(q @ k.T / 4))
    weights = powers / powers.sum(1, keepdims=True)
    deltas = (weights @ v * do).sum(1)
    scores = weights * (do @ v.T - deltas[:, None]) / 4
    run = command("attention_backward", "a100", q=q, k=k, v=v, do=do, log_sums=np.log(powers.sum(1)), deltas=deltas)
    for found, expected in zip(outputs(run, "dq", "dk", "dv"), [scores @ k, scores.T @ q, weights.T @ do]):
        np.testing.assert_allclose(found, expected, atol=2**-10 * abs(expected).max())  # Operands are rounded to f16.


def philox(key, counters):
    """The first word of Philox 4x32-10 (Salmon and others, 2011)."""
    low = np.uint64(0xFFFFFFFF)
    words = [counters.astype(np.uint64), *np.zeros((3, *counters.shape), np.uint64)]
    for step in range(10):
        keys = np.array([key + step * 0x9E3779B9, step * 0xBB67AE85], np.uint64) & low
        first, second = words[0] * 0xD2511F53, words[2] * 0xCD9E8D57
        words = [second >> 32 ^ words[1] ^ keys[0], second & low, first >> 32 ^ words[3] ^ keys[1], first & low]
    return words[0].astype(np.uint32)


def test_layer_norm_with_gelu_and_dropout(rng):
    x = rng.standard_normal((7, 101), np.float32)
    normal = (x - x.mean(1, np.float64, keepdims=True)) / x.std(1, np.float64, keepdims=True)
    kept = abs(philox(1234, np.arange(x.size).reshape(x.shape)).view(np.int32)) < 2**30
    expected = normal * (1 + np.vectorize(math.erf)(normal / math.sqrt(2))) * kept
    run = command("norm_and_dropout", "rtx-4000-ada", x=x)
    report(f"{run} --out y=y.npy")
    np.testing.assert_allclose(np.load("y.npy"), expected, atol=3e-6)
    # erf branches on its argument.
    assert "depends on the values of the buffer x" in systole(f"run {run} --timing-only", status=1).stderr


def test_sort_cumsum_histogram_gather_and_argmax(rng):
    x = rng.integers(0, 64, 64)
    found = outputs(command("ranks", "h100", x=x), "ordered", "sums", "counts", "gathered", "peak")
    np.testing.assert_equal(found, [np.sort(x), x.cumsum(), np.bincount(x, minlength=64), x[x], [x.argmax()]])


def test_a_spin_lock_admits_one_program_at_a_time(rng):
    x = rng.integers(0, 1000, (20, 64))
    np.testing.assert_equal(outputs(command("locked_sum", "a100", x=x), "y", "lock"), [x.sum(0), [0]])


def test_a_kernel_prints_and_asserts(rng):
    x = rng.integers(0, 1000, (20, 64))
    printed = systole(f"run {command('locked_sum', 'h100', x=x)}").stderr
    lines = re.findall(r"pid \(3, 0, 0\) idx \( ?(\d+)\) row: (\d+)\n", printed)
    assert sorted((int(i), int(value)) for i, value in lines) == list(enumerate(x[3]))
    x[11, 40] = -1
    failure = systole(f"run {command('locked_sum', 'h100', x=x)}", status=1).stderr
    assert re.search(r"block \(11, 0, 0\), warp 1, .* lane 8 fails the assertion `negative`", failure)
