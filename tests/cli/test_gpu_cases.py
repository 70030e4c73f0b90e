"""PTX from real compilers, with its right answers."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from harness import ROOT, SYSTOLE, report, timing

# Triton's, each with its launch file, its inputs and NumPy's answer.
CASES = sorted(path.parent for path in (ROOT / "tests/cli/gpu").glob("*/case.json"))


def case_of(folder):
    case = json.loads((folder / "case.json").read_text())
    return case, f"{folder}/{' '.join(case['run'])}"


@pytest.mark.parametrize("folder", CASES, ids=lambda folder: folder.name)
def test_tritons_kernels_give_numpys_answers_and_the_same_cycles_without_values_or_once_saved(folder):
    case, command = case_of(folder)
    (name,) = case["outputs"]
    result = report(f"{command} --out {name}=out.npy --save-launch saved")
    want = np.load(folder / f"expect_{name}.npy")
    assert np.abs(np.load("out.npy") - want).max() <= case["tolerance"] * np.abs(want).max()
    assert timing(report(f"{command} --timing-only")) == timing(result)
    again = report(f"saved/launch.yaml -p {result['platform']['name']} --expect {name}=out.npy --tolerance 0")
    assert (again["cycles"], again["units"]) == (result["cycles"], result["units"])


@pytest.mark.parametrize("name", ["matmul-mma", "matmul-wgmma"])
def test_a_users_flops_are_counted_as_the_tensor_cores_do_them(name):
    result = report(case_of(ROOT / "tests/cli/gpu" / name)[1])
    # Four blocks of 64 x 64, with k padded from 176.
    assert result["flops"] == 2 * 128 * 128 * 192
    peak = 2 * {"a100": 108 * 1024, "h100": 132 * 2048}[result["platform"]["name"]]
    assert result["utilization"] == pytest.approx(result["flops"] / (peak * result["cycles"]))


def test_ptx_however_it_was_saved_runs_alike():
    shutil.copytree(ROOT / "tests/cli/gpu/softmax", "case")
    clean = report("case/launch.yaml -p a100")
    for path in Path("case/kernel.ptx"), Path("case/launch.yaml"):
        path.write_bytes(path.read_text().replace("\n", "\r\n").encode("utf-16"))
    assert timing(report("case/launch.yaml -p a100")) == timing(clean)


def test_the_shared_cases_pass():
    shared = ROOT.parent / "shared"
    if not (shared / "check-cases").exists():
        pytest.skip("shared/check-cases is absent")
    command = [sys.executable, shared / "check-cases", *sorted(shared.glob("cases/ptx-*"))]
    done = subprocess.run(command, env={**os.environ, "SYSTOLE": str(SYSTOLE)}, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
