"""Records what ptxas and an H100 make of each form in forms.txt.

    record.py assemble FOLDER   needs ptxas; writes ptxas.txt, and machine code into FOLDER
    record.py measure FOLDER    needs the GPU; writes h100.txt, and every result into FOLDER

The operands and the digest must stay as form_bench.hpp and arithmetic_test.cpp have them.
"""

import ctypes
import itertools
import json
import re
import subprocess
import sys
import textwrap
import zlib
from pathlib import Path

import numpy as np

HERE = Path(__file__).resolve().parent
ROWS = 2048
BATCH = 100
INPUTS, OUTPUTS = "abcepl", "dqr"
REGISTER = re.compile(r"%([a-r])(?:_(\w+))?")
TYPE = re.compile(r"\.(pred|[bsu](?:8|16|32|64)(?:x2)?|b?f(?:16|32|64)(?:x2)?|tf32|e\dm\dx2)\b")
KINDS = ["16", "32", "64", "f16", "bf16", "f32", "f64", "f16x2", "bf16x2"]
LINES = [line for line in (HERE / "forms.txt").read_text().splitlines() if line and line[0] != "#"]
PATTERNS = [line for line in LINES if line[0] != "="]


def expand(pattern):
    pieces = re.split(r"<(.*?)>", pattern)
    choices = [piece.split(",") if i % 2 else [piece] for i, piece in enumerate(pieces)]
    return ["".join(choice) for choice in itertools.product(*choices)]


def bits_of(name):
    if name[0] == "e" or name in ("u8", "s8"):
        return 16
    return 32 if name == "pred" or name.endswith("x2") else int(name[-2:])


def kind_of(name):
    return name if name in KINDS else str(bits_of(name))


def mix(x):
    x = (x + 1) * 0x9E3779B97F4A7C15 % 2**64
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    return x ^ x >> 27


def operand(pools, kind, slot, row):
    if INPUTS[slot] == "l":
        return row % 32
    if kind.endswith("x2"):
        return operand(pools, kind[:-2], slot, row) | operand(pools, kind[:-2], slot, row ^ ROWS // 2) << 16
    pool, draw = pools[kind], mix(row * 8 + slot)
    if row < 1024:
        return pool[[row % 32, row // 32, draw % 32][min(slot, 2)]]
    flipped = [0, 2, (draw >> 32) % 64, 64][draw >> 62]
    return (pool[draw % len(pool)] ^ mix(draw) % 2**flipped) % 2 ** int(kind[-2:])


def operands():
    pools = {}
    for _, kind, *values in (line.split() for line in LINES if line[0] == "="):
        pools.setdefault(kind, []).extend(int(value, 16) for value in values)
    return np.array([[[operand(pools, kind, slot, row) for row in range(ROWS)] for slot in range(len(INPUTS))]
                     for kind in KINDS], np.uint64)


def registers(form):
    """The type of each."""
    opcode = next(statement for statement in form.split(";") if "%d" in statement).split()[0]
    types = TYPE.findall(opcode) or ["b32"]
    usual = {"d": types[0], "p": "pred", "q": "pred", "r": "b32", "l": "b32"}
    return {name: suffix or usual.get(name, types[-1]) for name, suffix in REGISTER.findall(form)}


def block(form, index):
    """One line of PTX."""
    before, after = ["{ .reg .b32 %t;"], []
    for name, type_name in registers(form).items():
        size = bits_of(type_name)
        before.append(f".reg .{'pred' if type_name == 'pred' else f'b{size}'} %{name};")
        if name in INPUTS:
            at = f"[%in+{(KINDS.index(kind_of(type_name)) * len(INPUTS) + INPUTS.index(name)) * ROWS * 8}]"
            before.append(f"ld.volatile.global.b32 %t, {at}; and.b32 %t, %t, 1; setp.ne.b32 %{name}, %t, 0;"
                          if type_name == "pred" else f"ld.volatile.global.b{size} %{name}, {at};")
        else:
            at = f"[%out+{(index * len(OUTPUTS) + OUTPUTS.index(name)) * ROWS * 8}]"
            after.append(f"selp.b32 %t, 1, 0, %{name}; st.global.b32 {at}, %t;"
                         if type_name == "pred" else f"st.global.b{size} {at}, %{name};")
    return " ".join([*before, REGISTER.sub(r"%\1", form.lstrip("~")) + ";", *after, "}"])


def ptxas(forms, architecture, path):
    """Gives the forms that it refuses."""
    head = (f".version 9.0 .target sm_{architecture} .address_size 64 .entry forms(.param .u64 in, .param .u64 out) {{ "
            ".reg .b64 %in, %out; .reg .b32 %row; ld.param.u64 %in, [in]; ld.param.u64 %out, [out]; "
            "mov.u32 %row, %ctaid.x; { .reg .b32 %t; mov.u32 %t, %tid.x; mad.lo.u32 %row, %row, 32, %t; } "
            "mad.wide.u32 %in, %row, 8, %in; mad.wide.u32 %out, %row, 8, %out;")
    source = path.with_suffix(".ptx")
    source.write_text("\n".join([head, *(block(form, i) for i, form in enumerate(forms)), "}\n"]))
    done = subprocess.run(["ptxas", f"-arch=sm_{architecture}", source, "-o", path], capture_output=True, text=True)
    refused = {forms[int(line) - 2] for line in re.findall(r"line (\d+); (?:error|fatal)", done.stderr)}
    if done.returncode != 0 and not refused:
        sys.exit(done.stderr)
    return refused


def write(name, heading, words):
    lines = textwrap.wrap(heading, 120, initial_indent="# ", subsequent_indent="# ")
    for pattern in PATTERNS:
        lines += textwrap.wrap(" ".join(str(words.get(form, "-")) for form in expand(pattern)), 120)
    (HERE / name).write_text("\n".join(lines) + "\n")


def assemble(folder):
    forms = list(dict.fromkeys(form for pattern in PATTERNS for form in expand(pattern)))
    least = {}
    for architecture in (90, 89, 86, 80):
        # The last form is always refused, which spares generating code.
        while refused := ptxas([*forms, "abs.u32 %d, %d"], architecture, folder / "trial.cubin") & set(forms):
            forms = [form for form in forms if form not in refused]
        least |= dict.fromkeys(forms, architecture)
    version = re.search(r"release ([\d.]+)", subprocess.check_output(["ptxas", "--version"], text=True))[1]
    write("ptxas.txt", "Written by record.py. For each form of forms.txt in turn, the first architecture from sm_80 on "
          f"for which ptxas {version} takes it, or - if it refuses it for sm_90.", least)
    (folder / "forms.json").write_text(json.dumps(least))
    for first in range(0, len(least), BATCH):
        if refused := ptxas(list(least)[first:first + BATCH], 90, folder / f"{first}.cubin"):
            sys.exit(f"ptxas cannot generate {refused}")


def digest(form, outputs):
    rows = [row for row in range(5 * 32) if row % 32 < 5] if form[0] == "~" else slice(None)
    if form[0] == "~" and registers(form)["d"].endswith("x2"):
        outputs = outputs & np.uint64(0xFFFF)
    return zlib.crc32(outputs[:, rows].astype("<u8").tobytes()) & 0xFFFFFF


def measure(folder):
    driver = ctypes.CDLL("libcuda.so.1")

    def call(name, *arguments):
        if status := getattr(driver, name)(*arguments):
            sys.exit(f"{name} gave {status}")

    def made(name, *arguments):
        handle = ctypes.c_void_p()
        call(name, ctypes.byref(handle), *arguments)
        return handle

    call("cuInit", 0)
    call("cuCtxSetCurrent", made("cuDevicePrimaryCtxRetain", 0))
    inputs, batch = operands(), np.zeros((BATCH, len(OUTPUTS), ROWS), np.uint64)
    source, target = (made("cuMemAlloc_v2", ctypes.c_size_t(array.nbytes)) for array in (inputs, batch))
    call("cuMemcpyHtoD_v2", source, ctypes.c_void_p(inputs.ctypes.data), ctypes.c_size_t(inputs.nbytes))
    arguments = (ctypes.c_void_p * 2)(ctypes.addressof(source), ctypes.addressof(target))
    forms, results = list(json.loads((folder / "forms.json").read_text())), {}
    for first in range(0, len(forms), BATCH):
        module = made("cuModuleLoadData", (folder / f"{first}.cubin").read_bytes())
        kernel = made("cuModuleGetFunction", module, b"forms")
        call("cuMemsetD8_v2", target, 0, ctypes.c_size_t(batch.nbytes))
        call("cuLaunchKernel", kernel, ROWS // 32, 1, 1, 32, 1, 1, 0, None, arguments, None)
        call("cuMemcpyDtoH_v2", ctypes.c_void_p(batch.ctypes.data), target, ctypes.c_size_t(batch.nbytes))
        results[str(first)] = batch.copy()
    np.savez_compressed(folder / "results.npz", **results)
    name = ctypes.create_string_buffer(100)
    call("cuDeviceGetName", name, len(name), 0)
    write("h100.txt", f"Measured on an {name.value.decode()} by record.py: a digest of each form's results.",
          {form: f"{digest(form, rows):06x}" for form, rows in zip(forms, itertools.chain(*results.values()))})


if __name__ == "__main__":
    {"assemble": assemble, "measure": measure}[sys.argv[1]](Path(sys.argv[2]))
