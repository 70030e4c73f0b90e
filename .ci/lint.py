"""Checks C++ and CUDA files with clang-format and clang-tidy. Run it through `./build.sh lint`.

A file that passed is not linted again until it, a header of the project that it includes, or the checks change.
"""

import argparse
import hashlib
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from sources import FOLDERS, NVCC_FOLDER, SOURCE_SUFFIX_OF_HEADER, Source, all_sources, files_under, header_as_source
from units import Unit, pack

# What sources that are each right may show together: the compiler's errors, and a check that compares declarations.
MAY_COME_FROM_JOINING = re.compile(r"error: .*\[(clang-diagnostic-error|bugprone-forward-declaration-namespace)")
START_OF_FINDING = re.compile(r"^(?=/.*: error: )", re.MULTILINE)
# Clang 19 finds a deprecated call inside GCC 12's std::stable_sort. The build's compiler reports the project's own.
TIDY_FLAGS = ("-ferror-limit=0", "-Wno-deprecated-declarations")


class Tidy:
    def __init__(self, root: Path) -> None:
        self.config = root / ".clang-tidy"
        self.work = root / "build/lint"
        self.work.mkdir(parents=True, exist_ok=True)

    def stamp(self, source: Source) -> Path:
        digest = hashlib.sha256(" ".join([str(source.path), *source.flags]).encode())
        for path in [self.config, *sorted(source.inputs)]:
            digest.update(hashlib.sha256(path.read_bytes()).digest())
        return self.work / digest.hexdigest()

    def run(self, unit: Unit) -> str:
        """The findings, at the sources' own lines, or nothing."""
        with tempfile.TemporaryDirectory(dir=self.work) as folder:
            main_file = unit.main_file(Path(folder))
            done = subprocess.run(["clang-tidy-19", "--quiet", f"--config-file={self.config}", main_file, "--",
                                   *unit.flags(), *TIDY_FLAGS], capture_output=True, text=True, errors="replace")
        if done.returncode == 0:
            return ""

        def at_origin(place: re.Match[str]) -> str:
            source, line = unit.origin(int(place[1]))
            return f"{source.path}:{line}"

        findings = re.sub(rf"{re.escape(str(main_file))}:(\d+)", at_origin, done.stdout)
        return findings if "error:" in findings else f"{unit.sources[0].path}: clang-tidy failed\n{done.stderr}"

    def check(self, unit: Unit) -> str:
        """The same, once any sources that cannot be joined have been linted apart."""
        stamps = [self.stamp(source) for source in unit.sources]
        findings = self.run(unit)
        if not findings:
            for stamp in stamps:
                stamp.touch()
        errors = [line for line in findings.splitlines() if MAY_COME_FROM_JOINING.search(line)]
        if len(unit.sources) == 1 or not errors:
            return findings
        print(f"Linting some files apart, which is slower, because together they give:\n  {errors[0]}", flush=True)
        named = [source for source in unit.sources if any(line.startswith(f"{source.path}:") for line in errors)]
        if named:
            parts = [*([source] for source in named), [source for source in unit.sources if source not in named]]
        else:
            middle = len(unit.sources) // 2
            parts = [unit.sources[:middle], unit.sources[middle:]]
        return "".join(self.check(Unit(sources)) for sources in parts if sources)


def sources_to_cover(root: Path, files: list[Path]) -> list[Source]:
    """The sources among the files, and the headers that none of those includes."""
    known = all_sources(root)
    chosen = [source for source in known if source.path in files]
    covered = {path for source in chosen for path in source.own_files}
    headers = [header_as_source(root, path, known) for path in files
               if path.suffix in SOURCE_SUFFIX_OF_HEADER and path not in covered]
    for header in sorted(headers, key=lambda header: -len(header.own_files)):
        if header.path not in covered:
            chosen.append(header)
            covered |= header.own_files
    return chosen


def lint(root: Path, files: list[Path], jobs: int) -> int:
    unformatted = subprocess.run(["clang-format-19", "--dry-run", "--Werror", *files]).returncode
    tidy = Tidy(root)
    for_clang = [path for path in files if not path.is_relative_to(root / NVCC_FOLDER)]
    sources = sources_to_cover(root, for_clang)
    unbuilt = sorted(set(for_clang).difference(*(source.own_files for source in sources)))
    changed = [source for source in sources if not tidy.stamp(source).exists()]
    units = pack(changed)
    with ThreadPoolExecutor(jobs) as pool:
        reports = list(pool.map(tidy.check, units))
    # A finding in a header comes from every unit that includes it.
    findings = list(dict.fromkeys(text for report in reports for text in START_OF_FINDING.split(report) if text))
    findings += [f"{path}: nothing builds this file\n" for path in unbuilt]
    print(*findings, sep="", end="")
    print(f"clang-format: {'failed' if unformatted else 'clean'} on {len(files)} files")
    print(f"clang-tidy: {'failed' if findings else 'clean'} on {len(for_clang)} files "
          f"({len(changed)} linted in {len(units)} units)")
    return 1 if unformatted or findings else 0


def main() -> int:
    parser = argparse.ArgumentParser(prog="./build.sh lint", description=__doc__)
    parser.add_argument("--root", type=Path, default=Path(__file__).parent.parent)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("paths", nargs="*", type=Path, help="files or folders, from the root; by default, all")
    arguments = parser.parse_args()
    root = arguments.root.resolve()
    paths = [(root / path).resolve() for path in arguments.paths]
    for path in paths:
        if not path.exists() or not files_under([path]):
            parser.error(f"{path} is no C++ or CUDA file, and no folder that holds one")
    if not paths or root in paths:
        paths = [root / name for name in FOLDERS if (root / name).is_dir()]
    return lint(root, files_under(paths), arguments.jobs)


if __name__ == "__main__":
    sys.exit(main())
