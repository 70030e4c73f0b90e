"""systole sweep --slurm, against a real Slurm of one node."""

import os
import re
import shlex
import subprocess
from pathlib import Path
from unittest import mock

import pytest
from harness import refusal, systole
from one_node_slurm import MAX_ARRAY_SIZE, CannotStart, one_node_slurm
from sweeps import ENDLESS_AT_PE, SMALL, count_rows, rows_of, started, wait_for

GRID = f"sweep {SMALL} --vary mxu.rows=16,0 --vary m=1:4:1"


@pytest.fixture(scope="module", autouse=True)
def cluster():
    try:
        with one_node_slurm() as environment, mock.patch.dict(os.environ, environment, clear=True):
            yield
    except CannotStart as reason:
        pytest.skip(str(reason))


def slurm(*words):
    return subprocess.run(words, capture_output=True, text=True, check=True).stdout.split()


def job_of(sweep):
    return re.search(r"Slurm job (\d+)", sweep.stderr.readline())[1]


def test_it_gives_the_local_table_within_the_array_limit_and_runs_no_users_text(monkeypatch):
    folder = Path("it's 100%a $(touch hit) \\")
    folder.mkdir()
    monkeypatch.chdir(folder)
    name = "-`touch hit`'\"; touch hit #%j\n.csv"
    command = GRID + " --set mxu.rows=8 --vary " + shlex.quote("dtype=bf16,$(touch hit);'`touch hit`")
    systole(f"{command} --csv local.csv")
    done = systole(f"{command} --csv={shlex.quote(name)} --slurm --tasks 50 --sbatch partition=main")
    assert f"16 points in {MAX_ARRAY_SIZE} tasks" in done.stderr and f"at most {MAX_ARRAY_SIZE}" in done.stderr
    assert Path(name).read_bytes() == Path("local.csv").read_bytes()
    assert sorted(path.name for path in Path("..").rglob("*")) == sorted([folder.name, name, "local.csv"])


def test_a_killed_sweep_takes_up_its_job_and_submits_only_what_was_cancelled():
    command = f"{GRID} --csv s.csv --slurm --tasks 2 --sbatch hold"
    systole(f"{GRID} --csv local.csv")
    with started(command) as sweep:
        job = job_of(sweep)
    assert "a different sweep" in refusal(command.replace("--k 64", "--k 65"))
    slurm("scancel", f"{job}_1")
    with started(command.replace(" --sbatch hold", "")) as sweep:
        assert job_of(sweep) == job
        slurm("scontrol", "release", f"{job}_0")
        assert sweep.wait() == 0 and "4 points in 2 tasks" in sweep.stderr.read()
    assert Path("s.csv").read_bytes() == Path("local.csv").read_bytes()


def test_cancelled_tasks_become_rows_and_are_tried_again():
    command = f"sweep {ENDLESS_AT_PE} --vary mxu.fidelity=tile,pe --vary seed=1,2 --csv s.csv --slurm --tasks 2 --jobs 1"
    with started(command) as sweep:
        job = job_of(sweep)
        wait_for(count_rows)  # The first task is now in its second point, and the other waits.
        slurm("scancel", job)
        assert sweep.wait() == 1
    fine, *lost = rows_of()
    assert fine["cycles"] and [bool(re.match("not run: Slurm task .*cancelled", row["error"])) for row in lost] == [True] * 3
    with started(command) as sweep:
        line = sweep.stderr.readline()
        slurm("scancel", "--partition=main")
    assert "runs 3 points" in line


def test_a_failed_task_gives_its_reason():
    Path("chip.yaml").write_text("base: array\n")
    with started("sweep matmul -p chip.yaml --n 8 --k 8 --vary m=1,2 --csv s.csv --slurm --tasks 1 --sbatch hold") as sweep:
        job = job_of(sweep)
        Path("chip.yaml").write_text("base: array\nclock: 3GHz\n")
        slurm("scontrol", "release", job)
        assert sweep.wait() == 1
    assert [bool(re.match("not run: .* failed: .*files have changed", row["error"])) for row in rows_of()] == [True] * 2


def test_a_job_that_cannot_be_submitted_leaves_nothing(monkeypatch):
    command = f"{GRID} --csv s.csv --slurm"
    assert "invalid partition" in refusal(f"{command} --sbatch partition=absent").lower()
    assert "could not follow" in refusal(f"{command} --sbatch array=1-2")
    monkeypatch.setenv("PATH", str(Path.cwd()))
    assert "not on PATH" in refusal(command)
    assert not list(Path().iterdir())
