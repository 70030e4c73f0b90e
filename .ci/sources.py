"""The project's C++ and CUDA files: how each is compiled, and what it includes."""

import json
import os
import re
import shlex
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

FOLDERS = ("models", "platforms", "sw", "traces", "tests", "docs")
FIRMWARE_FOLDERS = ("sw/tpu", "docs", "tests/kernels", "platforms/examples/soc/firmware")
NVCC_FOLDER = "tests/cli/gpu/nvcc"  # Its files need NVIDIA's headers, so they are only formatted.
BUILD_TREES = ("build", "build/examples/build")
GCC_ONLY_FLAGS = ("-Wno-subobject-linkage", "-Wno-restrict")
SOURCE_SUFFIX_OF_HEADER = {".hpp": ".cpp", ".cuh": ".cu"}
SUFFIXES = {*SOURCE_SUFFIX_OF_HEADER, *SOURCE_SUFFIX_OF_HEADER.values()}
GROUPED_SOURCE = re.compile(r'^#include "(.+)"', re.MULTILINE)
TARGET = re.compile(r"CMakeFiles/(\w+)\.dir/")
INCLUDE = re.compile(r'^\s*#\s*include\s*([<"])([^>"]+)', re.MULTILINE)


@cache
def text_of(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig", errors="replace")


@cache
def direct_includes(path: Path, folders: tuple[Path, ...]) -> list[Path]:
    found = []
    for bracket, name in INCLUDE.findall(text_of(path)):
        candidates = [folder / name for folder in ((path.parent, *folders) if bracket == '"' else folders)]
        found += [candidate.resolve() for candidate in candidates if candidate.is_file()][:1]
    return found


@dataclass(frozen=True)
class Source:
    path: Path
    flags: tuple[str, ...]
    is_kernel: bool = False
    target: str = ""

    @property
    def is_header(self) -> bool:
        return self.path.suffix in SOURCE_SUFFIX_OF_HEADER

    def after(self, flag: str) -> list[Path]:
        return [Path(value) for name, value in zip(self.flags, self.flags[1:]) if name == flag]

    def reached_through(self, folders: list[Path]) -> frozenset[Path]:
        found: set[Path] = set()
        waiting = [self.path, *self.after("-include")]
        while waiting:
            if (path := waiting.pop()) not in found:
                found.add(path)
                waiting += direct_includes(path, tuple(folders))
        return frozenset(found)

    @cached_property
    def include_folders(self) -> list[Path]:
        return [Path(flag[2:]) for flag in self.flags if flag.startswith("-I")]

    @cached_property
    def own_files(self) -> frozenset[Path]:
        """Itself, and the headers in which linting it shows findings."""
        return self.reached_through(self.include_folders)

    @cached_property
    def inputs(self) -> frozenset[Path]:
        """Those, and the headers that the build generates or installs."""
        generated = [folder for folder in self.after("-isystem") if not folder.is_relative_to("/usr")]
        return self.reached_through(self.include_folders + generated)


def files_under(paths: list[Path]) -> list[Path]:
    found = {file for path in paths for file in (path.rglob("*") if path.is_dir() else [path])}
    return sorted(file for file in found if file.suffix in SUFFIXES)


def built_sources(root: Path, trees: tuple[str, ...] = BUILD_TREES) -> dict[Path, Source]:
    sources = {}
    for tree in trees:
        database = root / tree / "compile_commands.json"
        for entry in json.loads(database.read_text()) if database.exists() else []:
            words = shlex.split(entry["command"])
            output = words.index("-o")
            flags = tuple(word for word in words[1:output] if word not in GCC_ONLY_FLAGS)
            target = TARGET.search(words[output + 1])
            file = Path(entry["file"])
            for name in GROUPED_SOURCE.findall(text_of(file)) if file.parent.name == "Unity" else [file]:
                path = Path(name).resolve()
                sources[path] = Source(path, flags, target=target[1] if target else "")
    return sources


def cuda_flags(root: Path, path: Path) -> tuple[str, ...]:
    """Those of `systole cc`. Hopper has every instruction that a kernel may use."""
    return (*text_of(root / "sw/gpu/compile_flags.txt").split(), "--cuda-gpu-arch=sm_90a", "--cuda-feature=+ptx84",
            f"-I{root}/build/include/hal", f"-I{root}/build/share/systole/cuda/standard",
            *(() if path.is_relative_to(root / "sw/gpu") else ("-include", f"{root}/sw/gpu/cuda/cuda.cuh")))


def all_sources(root: Path, trees: tuple[str, ...] = BUILD_TREES) -> list[Source]:
    """Every .cpp and .cu file that something compiles."""
    built = built_sources(root, trees)
    sources = []
    for path in files_under([root / folder for folder in FOLDERS if (root / folder).is_dir()]):
        if path in built:
            sources.append(built[path])
        elif path.suffix == ".cu":
            sources.append(Source(path, cuda_flags(root, path), is_kernel=True))
        elif path.suffix == ".cpp" and any(path.is_relative_to(root / folder) for folder in FIRMWARE_FOLDERS):
            flags = text_of(root / "sw/tpu/compile_flags.txt").split()
            sources.append(Source(path, (*flags, f"-I{root}/build/include/hal"), is_kernel=True))
    return sources


def header_as_source(root: Path, header: Path, sources: list[Source]) -> Source:
    """With the flags of a source that includes it, or else of the nearest one."""
    if header.suffix == ".cuh":
        return Source(header, cuda_flags(root, header))
    host = [source for source in sources if source.path.suffix == ".cpp"]
    nearest = max(host, key=lambda source: (header in source.own_files, len(os.path.commonpath([header, source.path]))))
    return Source(header, nearest.flags)
