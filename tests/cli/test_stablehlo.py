"""StableHLO modules give JAX's and NumPy's answers."""

import csv
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from harness import ROOT, SYSTOLE, report, systole, timing, to_bf16
from random_modules import random_module

FIXTURES = Path(__file__).parent / "hlo/fixtures"
WRITTEN = Path(__file__).parent / "hlo/written"
SHARED = ROOT.parent / "shared"
FAMILIES = ["tpu-v5e", "h100"]


def inputs(arguments):
    for i, argument in enumerate(arguments):
        np.save(f"arg{i}", argument)
    return " ".join(f"--in arg{i}=arg{i}.npy" for i in range(len(arguments)))


def expect(command, arguments, wanted, tolerance=0):
    outputs = " ".join(f"--out result{i}=result{i}.npy" for i in range(len(wanted)))
    systole(f"run {command} {inputs(arguments)} {outputs}")
    for i, want in enumerate(map(np.asarray, wanted)):
        got = np.load(f"result{i}.npy")
        assert got.shape == want.shape, f"result{i}"
        if want.dtype.kind == "f":
            scale = np.abs(want[np.isfinite(want)]).max(initial=0)
            np.testing.assert_allclose(got, want, rtol=0, atol=tolerance * scale, err_msg=f"result{i}")
        else:
            np.testing.assert_array_equal(got, want, err_msg=f"result{i}")


def fixture(name):
    """Its file and slice, its arguments, JAX's results, and their tolerance."""
    arrays = np.load(FIXTURES / f"{name}.npz")
    arguments, results = ([arrays[key] for key in arrays if key.startswith(kind)] for kind in ("arg", "expect"))
    chips = f"--slice {arrays['chips']}" if arrays["chips"].item() else ""
    return f"{FIXTURES / name}.mlir {chips}", arguments, results, arrays["tolerance"]


@pytest.mark.parametrize("platform", FAMILIES)
@pytest.mark.parametrize("name", sorted(path.stem for path in FIXTURES.glob("*.mlir")))
def test_results_are_those_of_jax(name, platform):
    command, *case = fixture(name)
    expect(f"{command} -p {platform}", *case)


@pytest.mark.parametrize("platform", ["tpu-v5e", "tpu-v4", "h100", "a100"])
def test_the_shared_cases_pass(platform):
    if not (SHARED / "check-cases").exists():
        pytest.skip("shared/check-cases is absent")
    command = [sys.executable, SHARED / "check-cases", *sorted(SHARED.glob("cases/hlo-*")), "--", "-p", platform]
    done = subprocess.run(command, env={**os.environ, "SYSTOLE": str(SYSTOLE)}, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("seed", range(16))
def test_random_programs_give_numpys_results(seed):
    text, arguments, results = random_module(seed)
    Path("random.mlir").write_text(text)
    expect(f"random.mlir -p {FAMILIES[seed % 2]} {'--no-fusion' if seed % 8 > 5 else ''}", arguments, results)


@pytest.mark.parametrize("platform", FAMILIES)
def test_operations_that_jax_does_not_write(platform):
    x = np.arange(-5, 7, dtype=np.float32).reshape(3, 4)
    x[0, 0] = np.inf
    words = np.array([[2**40 + 3, -7], [5, 2**33]])
    wanted = [
        np.clip(x, -2, 3),
        x * x + 1,
        x + np.array([[10], [20], [30]]),
        np.isposinf(x),
        np.broadcast_to(x, (2, 3, 4)),
        np.int32(4),
        -x,
        np.float32([np.correlate(np.arange(6), [3, 2, 1])])[..., None],
        words @ words,
        np.int8([-7, -8, 7]),  # 4 bits wrap.
        np.zeros((0, 4), np.float32),
        np.float32([9, 9, 9, 9]),
    ]
    expect(f"{WRITTEN}/rare.mlir -p {platform}", [x, words, np.False_], wanted)


@pytest.mark.parametrize("platform", FAMILIES)
def test_each_replica_has_a_row_of_every_port(platform):
    x = np.random.default_rng(0).integers(0, 99, (4, 6), np.int32)
    wanted = [np.tile(np.bitwise_xor.reduce(x), (4, 1)), x[[2, 1, 2, 1]], np.arange(4)]
    expect(f"{WRITTEN}/replicas.mlir -p {platform} --slice 2x2", [x], wanted)


@pytest.mark.parametrize("platform", FAMILIES)
def test_a_products_precision_is_what_it_asks_for(platform):
    a, b = np.random.default_rng(0).standard_normal((2, 16, 16)).astype(np.float32)
    expect(f"{WRITTEN}/precise.mlir -p {platform}", [a, b], [a.astype(float) @ b, to_bf16(a).astype(float) @ to_bf16(b)], 2e-6)


def test_steps_have_the_users_names():
    result = report(f"{WRITTEN}/named.mlir --csv steps.csv")
    names = ['jit(f)/größe, "a"/dot_general', 'jit(f)/größe, "a"/dot_general#2', "jit(f)/head/jit(g)/dot_general"]
    assert [step["name"] for step in result["steps"]] == names
    assert [step["flops"] for step in result["steps"]] == [2 * 8**3] * 3
    with open("steps.csv", encoding="utf-8-sig") as table:
        assert [row["name"] for row in csv.DictReader(table)] == names


def test_steps_inside_a_shard_map_have_its_name_too():
    names = [step["name"] for step in report(fixture("two_axis_gradients")[0])["steps"]]
    assert any(name.endswith("/shard_map/dot_general") for name in names)
    assert all(name.startswith("jit(two_axis_gradients)/") for name in names)


@pytest.mark.parametrize("platform", FAMILIES)
@pytest.mark.parametrize("name, needs_values", [("lstm_gradients", False), ("top_two_experts", True)])
def test_timing_only_takes_the_same_cycles(platform, name, needs_values):
    command, arguments, *_ = fixture(name)
    command += f" -p {platform} {inputs(arguments)}"
    timed, exact = report(f"{command} --timing-only --no-sampling"), report(command)
    assert timing(timed) == timing(exact)
    assert any("despite --timing-only" in note for note in timed["workload"]["notes"]) == needs_values
    assert not any("--timing-only" in note for note in exact["workload"]["notes"])


def test_attention_with_repeated_heads_and_a_subtracted_bias_is_one_step():
    (step,) = report(f"{FIXTURES}/repeated_heads_attention.mlir")["steps"]
    assert step["name"].startswith("attention@")


@pytest.mark.parametrize("platform", FAMILIES)
def test_the_scores_outside_a_sliding_window_are_no_flops(platform):
    def band(queries, behind, ahead):
        return np.triu(np.tri(queries, 21, ahead), -behind).sum()

    scores = band(21, 5, 0) + band(21, 2, 3) + band(21, 3, 0) + band(5, -10, 16) + 21 * 9
    assert report(f"{FIXTURES}/sliding_windows.mlir -p {platform} --timing-only")["flops"] == 2 * 2 * scores * (8 + 8)


@pytest.mark.parametrize("platform", FAMILIES)
@pytest.mark.parametrize("chip", [0, 2])
def test_a_branch_that_one_chip_takes_counts_once(platform, chip):
    np.save("chosen", np.full(4, chip, np.uint32))
    result = report(f"{WRITTEN}/one_branches.mlir -p {platform} --slice 2x2 --in arg1=chosen.npy")
    assert result["flops"] == 2 * 16**3


def test_attention_that_divides_by_its_own_sums_last_is_streamed():
    names = [step["name"] for step in report(f"{FIXTURES}/late_divisions.mlir")["steps"]]
    assert [sum(name.startswith(kind) for name in names) for kind in ("attention@", "product@")] == [2, 2]


def test_fusion_saves_steps_and_cycles():
    fused, unfused = (report(f"{FIXTURES}/adam_step.mlir {flag}") for flag in ("", "--no-fusion"))
    assert len(fused["steps"]) < len(unfused["steps"])
    assert fused["cycles"] < unfused["cycles"]


def test_the_plan_leaves_stdout_to_a_json_report():
    listing = systole(f"run {FIXTURES}/adam_step.mlir --dump-plan").stdout
    assert listing.startswith("steps\n") and "tiles: " in listing
    assert "arg1, result1" in listing  # A donated argument's buffer holds its result.
    done = systole(f"run {FIXTURES}/adam_step.mlir --dump-plan --json -")
    assert done.stdout.startswith("{") and listing.startswith(done.stderr)


def test_a_loop_over_a_random_integer_ends():
    assert "from 0 to 127" in systole(f"run {WRITTEN}/counted.mlir --out result0=n.npy --out arg0=a.npy").stdout
    assert np.load("n.npy") == np.load("a.npy") < 128


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_module_saved_on_windows_reads_the_same(encoding):
    Path("saved.MLIR").write_bytes((WRITTEN / "named.mlir").read_text("utf-8").replace("\n", "\r\n").encode(encoding))
    assert timing(report("saved.MLIR")) == timing(report(f"{WRITTEN}/named.mlir"))
