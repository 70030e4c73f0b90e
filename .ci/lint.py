"""Checks every C++ file with clang-format and clang-tidy. Run it through `./build.sh lint`.

A file that passed is not linted again until it, a header of the project that it includes, or the checks change.
"""

import hashlib
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
EXAMPLES = BUILD / "examples/build"
PASSED = BUILD / "lint"
FIRMWARE_FOLDERS = [ROOT / "sw/tpu", ROOT / "docs", ROOT / "tests/kernels", ROOT / "platforms/examples/soc/firmware"]


def sources() -> list[Path]:
    folders = [ROOT / name for name in ("models", "platforms", "sw", "traces", "tests", "docs")]
    return sorted(path for folder in folders for path in folder.rglob("*") if path.suffix in (".cpp", ".hpp"))


def headers_by_source(tree: Path) -> dict[Path, list[Path]]:
    """What the last build saw each source include, from the project's own files."""
    listing = subprocess.run(["ninja", "-C", tree, "-t", "deps"], capture_output=True, text=True, check=True).stdout
    found = {}
    for block in listing.split("\n\n"):
        names = [line.strip() for line in block.splitlines()[1:]]
        paths = [(tree / name).resolve() for name in names if not name.startswith("/usr/")]
        if paths:
            found[paths[0]] = paths
    return found


def tidy(source: Path, options: list[str], inputs: list[Path] | None) -> str:
    """The findings, or nothing."""
    digest = hashlib.sha256(" ".join(options).encode())
    for path in [ROOT / ".clang-tidy", source, *(inputs or [])]:
        digest.update(path.read_bytes())
    stamp = PASSED / digest.hexdigest()
    if inputs and stamp.exists():
        return ""
    done = subprocess.run(["clang-tidy-19", "--quiet", source, *options], capture_output=True, text=True)
    if done.returncode != 0:
        return done.stdout + done.stderr
    stamp.touch()
    return ""


def main(jobs: int) -> int:
    files = sources()
    unformatted = subprocess.run(["clang-format-19", "--dry-run", "--Werror", *files]).returncode
    PASSED.mkdir(exist_ok=True)
    built = {Path(entry["file"]).resolve(): tree for tree in (BUILD, EXAMPLES)
             for entry in json.loads((tree / "compile_commands.json").read_text())}
    firmware = ["--", *(ROOT / "sw/tpu/compile_flags.txt").read_text().split(), f"-I{BUILD}/include/hal"]
    headers = headers_by_source(BUILD) | headers_by_source(EXAMPLES)

    def check(source: Path) -> str:
        if source in built:
            return tidy(source, ["-p", str(built[source])], headers.get(source))
        if any(source.is_relative_to(folder) for folder in FIRMWARE_FOLDERS):
            return tidy(source, firmware, None)
        return f"{source}: nothing builds this file\n"

    units = [path for path in files if path.suffix == ".cpp"]
    with ThreadPoolExecutor(jobs) as pool:
        findings = [text for text in pool.map(check, units) if text]
    print(*findings, sep="", end="")
    print(f"clang-format: {'failed' if unformatted else 'clean'} on {len(files)} files")
    print(f"clang-tidy: findings in {len(findings)} of {len(units)} files")
    return 1 if unformatted or findings else 0


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1])))
