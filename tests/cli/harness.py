"""Runs the systole command, and reads what it writes."""

import csv
import json
import os
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
SYSTOLE = Path(os.environ.get("SYSTOLE", ROOT / "build/bin/systole")).resolve()
SANITIZED = "SYSTOLE_SANITIZED" in os.environ
watches_memory = pytest.mark.skipif(SANITIZED, reason="the address sanitizer maps terabytes, and holds on to freed memory")


def systole(command, status=0, program=SYSTOLE):
    done = subprocess.run([program, *shlex.split(command)], capture_output=True, text=True, timeout=1200 if SANITIZED else 120)
    assert done.returncode == status, f"systole {command}\n{done.stdout[-2000:]}{done.stderr}"
    return done


def report(command, status=0):
    """The JSON report of `systole run COMMAND`, which must keep the books of every unit."""
    result = json.loads(systole(f"run {command} --json -", status).stdout)
    for unit in result["units"]:
        assert sum(unit["cycles"].values()) == result["cycles"], unit
        assert 0 <= unit["load"] <= 1, unit
    assert result["utilization"] <= 1
    return result


def refusal(command):
    """The message for bad input, which must print no result and leave the folder as it was."""

    def contents():
        return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}

    before = contents()
    done = systole(command, status=2)
    assert done.stdout == ""
    assert contents() == before
    return done.stderr


def sets(settings):
    return " ".join(f"--set {shlex.quote(f'{key}={value}')}" for key, value in settings.items())


def is_cost(setting):
    """Whether a key, or its row in `show --settings`, belongs to the tables that test_energy.py covers."""
    return setting.lstrip("| `").startswith(("energy.", "area."))


def units(result, kind):
    return [unit for unit in result["units"] if unit["kind"] == kind]


def timing(result):
    """All of a report that fidelity, tracing and --timing-only must leave alone."""
    return {key: result[key] for key in ("cycles", "units", "memory", "steps")}


def shared_table(name):
    path = ROOT.parent / "shared" / name
    if not path.exists():
        pytest.skip(f"shared/{name} is absent")
    with path.open() as file:
        return list(csv.DictReader(file))


def to_bf16(values):
    """Finite values rounded to the nearest bf16, as f32."""
    bits = np.ascontiguousarray(values, np.float32).view(np.uint32)
    return ((bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000).astype(np.uint32).view(np.float32)


class Vcd:
    """`changes[path]` lists (picoseconds, value); `end` is the last timestamp."""

    def __init__(self, path):
        header, body = Path(path).read_text().split("$enddefinitions $end")
        assert "$timescale 1 ps $end" in header
        scopes, names = [], {}
        for words in map(str.split, header.splitlines()):
            if words[0] == "$scope":
                scopes.append(words[2])
            elif words[0] == "$upscope":
                scopes.pop()
            elif words[0] == "$var":
                assert words[3] not in names
                names[words[3]] = ".".join([*scopes, words[4]])
        assert not scopes
        self.changes = {name: [] for name in names.values()}
        self.times = []
        for line in body.split("\n"):
            if line.startswith("#"):
                assert not self.times or int(line[1:]) > self.times[-1]
                self.times.append(int(line[1:]))
            elif line and line[0] in "br":
                value, code = line[1:].split()
                self.changes[names[code]].append((self.times[-1], float(value) if line[0] == "r" else int(value, 2)))
            elif line and line[0] in "01":
                self.changes[names[line[1:]]].append((self.times[-1], int(line[0])))
        self.end = self.times[-1]

    def at(self, name, time):
        return [value for when, value in self.changes[name] if when <= time][-1]

    def cycles_by_value(self, name, hertz):
        totals = {}
        changes = self.changes[name]
        for (start, value), (stop, _) in zip(changes, [*changes[1:], (self.end, None)]):
            totals[value] = totals.get(value, 0) + round(stop * hertz / 1e12) - round(start * hertz / 1e12)
        return totals
