"""Trials of wmma: whole products against NumPy, and fragments against the layouts that an H100 has."""

import itertools

import numpy as np
from matrix_products import a_fragment, b_fragment, c_fragment, product, random_codes, random_sums
from matrix_program import BITS, Program, braces, decode, encode, pack

SQUARES = (16, 16, 16), (32, 8, 16), (8, 32, 16)
LAYOUTS = "row", "col"


def fragment(role, shape, matrix, kind):
    """A series of mma's fragments. With 32 columns they are those of the transposed product."""
    if shape[1] == 32:
        role, matrix = {"a": "b", "b": "a", "c": "c"}[role], matrix.T
    if role == "b":
        parts = [b_fragment(part, kind) for part in np.split(matrix, matrix.shape[1] // 8, axis=1)]
    else:
        layout = a_fragment if role == "a" else c_fragment
        parts = [layout(part, kind) for part in np.split(matrix, max(len(matrix) // 16, 1))]
    whole = np.concatenate(parts)
    return np.tile(whole, (8 // len(whole), 1, 1)) if kind == "f16" and role != "c" else whole


def laid_out(matrix, kind, layout, padded):
    """The bytes, and the operand for their stride."""
    lines = matrix if layout == "row" else matrix.T
    lines = np.pad(lines, ((0, 0), (0, 256 // BITS[kind] * padded)))
    return pack(lines, BITS[kind]), f", {lines.shape[1]}" * padded


def load(program, role, shape, matrix, kind, layout, space, padded):
    # A row of 8 bytes is too short to be aligned.
    data, stride = laid_out(matrix, kind, layout, padded and min(matrix.shape) * BITS[kind] != 64)
    if space == ".shared":
        program.fill_shared(np.pad(data, (128, -len(data) % 128)))
        at = "tile+128"
    else:
        at = f"{'memory' if space else 'generic'}+{program.place(data)}"
    expected = fragment(role, shape, matrix, kind)
    registers = program.fresh(f"b{max(BITS[kind], 32)}", len(expected))
    name = "wmma.load.{}.sync.aligned.{}.m{}n{}k{}{}.{}".format(role, layout, *shape, space, kind)
    program.add(f"{name} {braces(registers)}, [{at}]{stride}")
    program.outputs(name, registers, expected, BITS[kind])
    return braces(registers)


def trial(program, shape, kinds, layouts, space, padded, manner):
    (m, n, k), (ka, kc, kd), rng = shape, kinds, program.rng
    a, b, c = random_codes(rng, (m, k), ka), random_codes(rng, (k, n), ka), random_sums(rng, (m, n), kc)
    operands = [load(program, *x, space, padded) for x in zip("abc", [shape] * 3, (a, b, c), (ka, ka, kc), layouts)]
    d = encode(product(decode(a, ka), decode(b, ka), decode(c, kc), manner), kd)
    registers = braces(program.fresh(f"b{max(BITS[kd], 32)}", len(fragment("c", shape, d, kd))))
    types = f"{kd}.{kc}" if ka == "f16" else f"{kd}.{ka}.{ka}.{kc}"
    before, after = (manner, "") if ka == "b1" else ("", manner)
    name = f"wmma.mma{before}.sync.aligned.{layouts[0]}.{layouts[1]}.m{m}n{n}k{k}.{types}{after}"
    program.add(f"{name} {registers}, {', '.join(operands)}")
    data, stride = laid_out(d, kd, layouts[3], padded)
    at = program.expect(f"{name}, stored by {layouts[3]}", data, np.zeros_like(data))
    program.add(f"wmma.store.d.sync.aligned.{layouts[3]}.m{m}n{n}k{k}.global.{kd} [memory+{at}], {registers}{stride}")


def trials(forms):
    program = Program(shared=4096)
    spaces = itertools.cycle((".global", ".shared", "", ".shared", ".global"))
    paddings = itertools.cycle((True, False, True))
    for (shape, kinds, manner), la, lb in itertools.product(forms, LAYOUTS, LAYOUTS):
        factors = (la, lb) if BITS[kinds[0]] >= 8 else LAYOUTS
        trial(program, shape, kinds, (*factors, lb, la), next(spaces), next(paddings), manner)
    return program


HALVES = [("f16", kc, kd) for kc in ("f16", "f32") for kd in ("f16", "f32")] + [("bf16", "f32", "f32")]
OTHERS = [((16, 16, 8), ("tf32", "f32", "f32"), ""), ((8, 8, 4), ("f64",) * 3, "")]
OTHERS += [(shape, (ka, "s32", "s32"), m) for shape in SQUARES for ka, m in (("s8", ""), ("u8", ".satfinite"))]
OTHERS += [((8, 8, 32), (ka, "s32", "s32"), m) for ka, m in (("s4", ".satfinite"), ("u4", ""))]
OTHERS += [((8, 8, 128), ("b1", "s32", "s32"), m) for m in (".and.popc", ".xor.popc")]
WMMA = {
    "wmma.halves": lambda: trials([(shape, kinds, "") for shape in SQUARES for kinds in HALVES]),
    "wmma.others": lambda: trials(OTHERS),
}
