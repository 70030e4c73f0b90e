"""Lowers the catalogue with JAX, and saves JAX's answers.

usage: make_cases.py FOLDER [NAME...]     a folder for each case, with its module, arrays and options
       make_cases.py --fixtures           remakes the files that the tests read
"""

import json
import os
import sys
from pathlib import Path

os.environ["XLA_FLAGS"] = "--xla_force_host_platform_device_count=8"

import idioms  # noqa: F401
import jax
import models  # noqa: F401
import numpy as np
import layers  # noqa: F401
import operations  # noqa: F401
from catalogue import CASES, Case

HERE = Path(__file__).resolve().parent


def savable(value: jax.Array | np.ndarray) -> np.ndarray:
    array = np.asarray(value)
    return array.astype(np.float32) if array.dtype.kind == "V" or array.dtype == np.float16 else array


def lower(case: Case) -> tuple[str, dict[str, np.ndarray]]:
    jax.config.update("jax_enable_x64", case.x64)
    jax.config.update("jax_use_shardy_partitioner", case.shardy)
    random = np.random.default_rng(0)
    arguments = [make(random) for make in case.arguments]
    lowered = jax.jit(case.function, keep_unused=True, **case.jit).lower(*arguments)
    if case.form == "generic":
        text = lowered.compiler_ir().operation.get_asm(print_generic_op_form=True)
    else:
        text = lowered.as_text(debug_info=case.form == "located")
    results = jax.tree.leaves(case.function(*map(jax.numpy.asarray, arguments)) if case.eager else lowered.compile()(*arguments))
    arrays = {f"arg{i}": savable(value) for i, value in enumerate(arguments)}
    arrays |= {f"expect_result{i}": savable(value) for i, value in enumerate(results)}
    return text.replace(f"{HERE}/", ""), arrays


def save_folder(folder: Path, case: Case) -> None:
    text, arrays = lower(case)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "model.mlir").write_text(text)
    run = ["model.mlir", "-p", "tpu-v5e", *(["--slice", case.chips] if case.chips else [])]
    for name, array in arrays.items():
        np.save(folder / name, array)
        run += ["--in", f"{name}={name}.npy"] if name.startswith("arg") else []
    outputs = [name.removeprefix("expect_") for name in arrays if name.startswith("expect_")]
    (folder / "case.json").write_text(json.dumps({"run": run, "outputs": outputs, "tolerance": case.tolerance}))


def save_fixture(name: str, case: Case) -> None:
    text, arrays = lower(case)
    (HERE / "fixtures").mkdir(exist_ok=True)
    (HERE / "fixtures" / f"{name}.mlir").write_text(text)
    np.savez_compressed(HERE / "fixtures" / name, tolerance=case.tolerance, chips=case.chips, **arrays)


def main(words: list[str]) -> None:
    if not words:
        sys.exit(__doc__)
    for name in words[1:] or CASES:
        if words[0] != "--fixtures":
            save_folder(Path(words[0], name), CASES[name])
        elif CASES[name].fixture:
            save_fixture(name, CASES[name])


if __name__ == "__main__":
    main(sys.argv[1:])
