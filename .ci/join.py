"""Chooses the groups in which SYSTOLE_JOIN=ON compiles each target's sources, and writes them into a build folder."""

import shutil
import sys
from pathlib import Path

from sources import all_sources
from units import pack

# Fewer than the lint takes: the compiler's time grows with the code, and the largest group ends the build alone.
MOST_SOURCES = 24


def main() -> None:
    root = Path(__file__).resolve().parent.parent
    folder = root / sys.argv[1] / "groups"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    sources = all_sources(root, (sys.argv[1],))
    for target in {source.target for source in sources if source.target}:
        units = pack([source for source in sources if source.target == target], MOST_SOURCES)
        lines = [f"set_source_files_properties([[{source.path}]] TARGET_DIRECTORY {target} PROPERTIES UNITY_GROUP {number})\n"
                 for number, unit in enumerate(units) if len(unit.sources) > 1 for source in unit.sources]
        (folder / f"{target}.cmake").write_text("".join(lines), encoding="utf-8")


if __name__ == "__main__":
    main()
