"""Packs sources into units for clang-tidy and the compiler, which spend most of a file's time in the system's headers.

For clang-tidy, a unit is its sources' text, end to end. Were they included instead, the checks that look only at the
main file, such as misc-unused-parameters, would pass over them.
"""

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from sources import SOURCE_SUFFIX_OF_HEADER, Source, text_of

# Enough to share the headers' time, and few enough that the units keep several cores busy.
MOST_SOURCES = 40

# Formatted code declares what is in a namespace at the start of a line. Names in capitals are macros.
DECLARATION = re.compile(r"^(?!namespace|using namespace|using [\w:]+;|template|static_assert|[A-Z_]+\()(?=[\w\[])"
                         r"[^(={;\n]*?(?<![:\w])(\w+)(?: final)?(?: :[^:]| ?[(={;]|\[)", re.MULTILINE)
USING = re.compile(r"^using [\w:]+::(\w+);", re.MULTILINE)
ANONYMOUS = re.compile(r"^namespace \{$(.*?)^\}  // namespace$", re.MULTILINE | re.DOTALL)
QUOTED_INCLUDE = re.compile(r'^#include "(.+)"', re.MULTILINE)
MACRO = re.compile(r"^\s*#\s*(define|undef|pragma)", re.MULTILINE)


@cache
def names_in(path: Path) -> frozenset[str]:
    """A good guess. A name that it misses costs the lint time, and fails a build in groups: rename one of the two."""
    return frozenset(DECLARATION.findall(text_of(path)))


@cache
def private_names_in(path: Path) -> frozenset[str]:
    """Those that no header declares. If there is no anonymous namespace to go by, all."""
    text = text_of(path)
    if "namespace systole" not in text:
        return names_in(path)
    anonymous = frozenset(name for part in ANONYMOUS.findall(text) for name in DECLARATION.findall(part))
    return anonymous | names_in(path) & {"main", "sc_main"}


@cache
def borrowed_names_in(path: Path) -> frozenset[str]:
    return frozenset(USING.findall(text_of(path)))


def stands_alone(source: Source) -> bool:
    """A kernel is a whole program, and quick to lint. Macros and pragmas would reach the sources after them."""
    return source.is_kernel or source.is_header or MACRO.search(text_of(source.path)) is not None


def clashes(source: Source, other: Source) -> bool:
    """Whether the other would bring in a second meaning for one of its names, or for one of its quoted includes."""
    names = private_names_in(source.path) | borrowed_names_in(source.path)
    if any(names & names_in(path) for path in other.own_files - source.own_files):
        return True
    namesakes = (other.path.parent / name for name in QUOTED_INCLUDE.findall(text_of(source.path)))
    return any(path.exists() and path.resolve() not in source.own_files for path in namesakes)


@dataclass
class Unit:
    sources: list[Source]

    def admits(self, source: Source, most: int) -> bool:
        first = self.sources[0]
        return (source.flags == first.flags and len(self.sources) < most
                and not stands_alone(source) and not stands_alone(first)
                and not any(clashes(source, other) or clashes(other, source) for other in self.sources))

    def flags(self) -> list[str]:
        folders = dict.fromkeys(source.path.parent for source in self.sources)
        return [*self.sources[0].flags, *(f"-iquote{folder}" for folder in folders)]

    def main_file(self, folder: Path) -> Path:
        """A lone source, or a file that this writes in the folder."""
        first = self.sources[0]
        if len(self.sources) == 1 and not first.is_header:
            return first.path
        suffix = SOURCE_SUFFIX_OF_HEADER.get(first.path.suffix, first.path.suffix)
        path = folder / f"unit{suffix}"
        texts = [f'#include "{first.path}"'] if first.is_header else [text_of(source.path) for source in self.sources]
        path.write_text("".join(text + "\n" for text in texts), encoding="utf-8")
        return path

    def origin(self, line: int) -> tuple[Source, int]:
        """Where a line of the main file comes from."""
        for source in self.sources[:-1]:
            length = text_of(source.path).count("\n") + 1
            if line <= length:
                return source, line
            line -= length
        return self.sources[-1], line


def pack(sources: list[Source], most: int = MOST_SOURCES) -> list[Unit]:
    """The largest come first."""
    units: list[Unit] = []
    for source in sources:
        if unit := next((unit for unit in units if unit.admits(source, most)), None):
            unit.sources.append(source)
        else:
            units.append(Unit([source]))
    return sorted(units, key=lambda unit: -len(unit.sources))
