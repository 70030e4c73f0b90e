"""Trials of mma, wgmma and the fragment moves. Layouts are the PTX manual's, and sums are NumPy's."""

import itertools
import math
from fractions import Fraction

import numpy as np
from matrix_program import BITS, Program, braces, decode, encode, is_float, pack, swizzle, unpack

LANE = np.arange(32)[None, :, None]
G, T = LANE >> 2, LANE & 3
FP8 = list(itertools.product(("e4m3", "e5m2"), repeat=2))
INT8 = list(itertools.product(("s8", "u8"), repeat=2))
INT4 = list(itertools.product(("s4", "u4"), repeat=2))


def indices(elements, kind):
    per_register = max(32 // BITS[kind], 1)
    return np.arange(elements // 32).reshape(-1, 1, per_register), per_register


def a_fragment(a, kind):
    """[register, thread, element], with 16 rows to each warp."""
    if len(a) > 16:
        return np.concatenate([a_fragment(rows, kind) for rows in np.split(a, len(a) // 16)], axis=1)
    i, run = indices(a.size, kind)
    tiles = len(a) // 8
    return a[G + 8 * (i // run % tiles), run * T + i % run + 4 * run * (i // run // tiles)]


def b_fragment(b, kind):
    i, run = indices(b.size, kind)
    return b[run * T + i % run + 4 * run * (i // run), G]


def c_fragment(c, kind):
    if len(c) > 16:
        return np.concatenate([c_fragment(rows, kind) for rows in np.split(c, len(c) // 16)], axis=1)
    i, _ = indices(c.size, kind)
    tiles = len(c) // 8
    return c[G + 8 * (i // 2 % tiles), 2 * T + i % 2 + 8 * (i // 2 // tiles)]


def random_codes(rng, shape, kind):
    """Any integers, or floats so small that all sums are exact. A tf32 has noise in the bits that it drops."""
    if not is_float(kind):
        return rng.integers(0, 2 ** BITS[kind], shape, np.uint64)
    return encode(rng.integers(-3, 4, shape), kind) | rng.integers(0, 8192 if kind == "tf32" else 1, shape, np.uint64)


def random_sums(rng, shape, kind):
    """Integers lie near the ends of their range, so that sums overflow."""
    if kind == "s32":
        return encode(2**31 + rng.integers(-300, 300, shape), kind)
    return encode(rng.integers(-50, 50, shape), kind)


def product(a, b, c, manner=""):
    """Of values."""
    if "xor" in manner:
        return a @ (1 - b) + (1 - a) @ b + c
    return np.clip(a @ b + c, -(2**31), 2**31 - 1) if "satfinite" in manner else a @ b + c


def sparsity(program, a, kind, selector):
    """A with its zeros put in at random, and the operands that say where."""
    rows, bits = len(a), BITS[kind]
    chunks = a.shape[1] * bits // (32 if bits >= 16 else 16)
    choices = [(0, 1), (2, 3)] if kind == "tf32" else list(itertools.combinations(range(4), 2))
    places = np.array(choices)[program.rng.integers(0, len(choices), (rows, chunks))]
    dense = np.zeros((rows, chunks, 2 if kind == "tf32" else 4, 2 if bits == 4 else 1), a.dtype)
    at = places[..., :1] // 2 if kind == "tf32" else places
    np.put_along_axis(dense, at[..., None], a.reshape(*at.shape, -1), axis=2)
    metadata = program.rng.integers(0, 2**32, rows * 2, np.uint64)
    metadata = unpack(pack(metadata, 32), 4).reshape(-1, 8)
    for row, chunk in np.ndindex(rows, chunks):
        quad, low = row // 16 * 32 + row % 8 * 4, row // 8 % 2
        if bits >= 16:
            place = quad + selector * chunks // 4 + chunk // 4, 4 * low + chunk % 4
        else:
            place = quad + 2 * selector + low + chunk // 8 * 2, chunk % 8
        metadata[place] = places[row, chunk, 0] | places[row, chunk, 1] << 2
    return dense.reshape(rows, -1), f"{program.inputs(metadata[None], 4)[0]}, {selector}"


def mma(program, m, k, kinds, manner="", selector=None, codes=None, expected=None):
    ka, kb, kc = kinds
    rng = program.rng
    a, b, c = codes or (
        random_codes(rng, (m, k if selector is None else k // 2), ka),
        random_codes(rng, (k, 8), kb),
        random_sums(rng, (m, 8), kc),
    )
    fragments = (a_fragment(a, ka), ka), (b_fragment(b, kb), kb), (c_fragment(c, kc), kc)
    registers = [program.inputs(fragment, BITS[kind]) for fragment, kind in fragments]
    operands, left, opcode = list(map(braces, registers)), decode(a, ka), "mma"
    if selector is not None:
        left, extra = sparsity(program, left, ka, selector)
        operands, opcode = [*operands, extra], "mma.sp::ordered_metadata" if selector % 2 == 0 else "mma.sp"
    # D takes registers of A and of C, in another order.
    d = (registers[0] + registers[2])[: len(registers[2])][::-1]
    name = f"{opcode}.sync.aligned.m{m}n8k{k}.row.col.{kc}.{ka}.{kb}.{kc}{manner}"
    program.add(f"{name} {braces(d)}, {', '.join(operands)}")
    if expected is None:
        expected = encode(product(left, decode(b, kb), decode(c, kc), manner), kc)
    program.outputs(f"{name} {selector}", d, c_fragment(expected, kc), BITS[kc])


def dense_mma():
    program = Program()
    floats = [("f16", "f16", "f16"), ("f16", "f16", "f32"), ("bf16", "bf16", "f32")]
    forms = [(16, k, kinds, "") for k in (8, 16) for kinds in floats]
    forms += [(16, k, ("tf32", "tf32", "f32"), "") for k in (4, 8)]
    forms += [(16, k, (*pair, kc), "") for k in (16, 32) for pair in FP8 for kc in ("f16", "f32")]
    forms += [(m, k, ("f64",) * 3, "") for m, k in ((8, 4), (16, 4), (16, 8), (16, 16))]
    for (m, depth), manner in itertools.product(((8, 1), (16, 1), (16, 2)), (0, 1)):
        forms += [(m, 128 * depth // BITS[a], (a, b, "s32"), ".satfinite" * manner) for a, b in INT8 + INT4]
        forms += [(m, 128 * depth, ("b1", "b1", "s32"), (".and.popc", ".xor.popc")[manner])]
    for form in forms:
        mma(program, *form)
    return program


def sparse_mma():
    program = Program()
    families = [("f16", "f16", "f16"), ("f16", "f16", "f32"), ("bf16", "bf16", "f32"), ("tf32", "tf32", "f32")]
    families += [(*pair, "s32") for pair in INT8 + INT4]
    for kinds, depth in itertools.product(families, (1, 2)):
        bits = BITS[kinds[0]]
        for selector in range((4 if bits >= 16 else 2) // depth):
            mma(program, 16, 256 * depth // bits, kinds, ".satfinite" * (kinds[0][0] == "s"), selector)
    for pair in FP8:
        mma(program, 16, 64, (*pair, "f32"), "", 0)
    return program


def rounded(exact, mode):
    nearest = float(exact)
    toward = {".rn": nearest, ".rz": 0.0, ".rm": -math.inf, ".rp": math.inf}[mode]
    overshoots = min(nearest, toward) <= exact <= max(nearest, toward)
    return math.nextafter(nearest, toward) if overshoots and exact != nearest else nearest


def corner_values():
    program = Program()
    rng = program.rng
    for kind, k, finite in ("e4m3", 32, 0x7F), ("e5m2", 32, 0x7C), ("f16", 16, 0x7C00), ("bf16", 16, 0x7F80):
        # A picks rows of B, which has every size of number, and subnormals in its first row.
        b = rng.integers(0, finite, (k, 8)) | rng.integers(0, 2, (k, 8)) << BITS[kind] - 1
        b[0] = np.arange(8)
        mma(program, 16, k, (kind, kind, "f32"), codes=(encode(np.eye(16, k), kind), b, np.zeros((16, 8), np.uint64)))
    for kc, nan in ("f16", 0x7FFF), ("f32", 0x7FFFFFFF):
        a, b = np.ones((16, 16)), np.ones((16, 8))
        a[0, 0], a[1, 1], b[0, 0] = np.inf, np.nan, 0
        d = encode(np.full((16, 8), 16.0) - (np.arange(8) == 0), kc)
        d[0], d[0, 0], d[1] = encode(np.inf, kc), nan, nan
        mma(program, 16, 16, ("f16", "f16", kc), codes=(encode(a, "f16"), encode(b, "f16"), 0 * d), expected=d)
    for mode, (m, k) in itertools.product((".rn", ".rz", ".rm", ".rp"), ((8, 4), (16, 16))):
        a, b, c = rng.normal(size=(m, k)), rng.normal(size=(k, 8)), rng.normal(size=(m, 8))
        d = c.copy()
        for i, j, step in np.ndindex(m, 8, k):
            d[i, j] = rounded(Fraction(a[i, step]) * Fraction(b[step, j]) + Fraction(d[i, j]), mode)
        mma(program, m, k, ("f64",) * 3, mode, codes=[encode(x, "f64") for x in (a, b, c)], expected=encode(d, "f64"))
    return program


def quad_pairs():
    program = Program()
    q, low, high = G % 4, LANE % 4, LANE // 16 * 4
    i = np.arange(4).reshape(2, 1, 2)

    def sums(c, kind):
        j, _ = indices(256, kind)
        return c[q, low + high, j] if kind == "f16" else c[q, (LANE & 1) + (j & 2) + high, (j & 5) + (LANE & 2)]

    types = ("f16", "f16"), ("f32", "f16"), ("f32", "f32")
    for la, lb, (kd, kc) in itertools.product(("row", "col"), ("row", "col"), types):
        a, b, c = (program.rng.integers(-9, 9, shape) for shape in ((4, 8, 4), (4, 4, 8), (4, 8, 8)))
        ra = program.inputs(encode(a[q, low + high, i] if la == "row" else a[q, i + high, low], "f16"), 16)
        rb = program.inputs(encode(b[q, low, i + high] if lb == "row" else b[q, i, low + high], "f16"), 16)
        rc = program.inputs(encode(sums(c, kc), kc), BITS[kc])
        d = program.fresh("b32", BITS[kd] // 4)
        name = f"mma.sync.aligned.m8n8k4.{la}.{lb}.{kd}.f16.f16.{kc}"
        program.add(f"{name} {', '.join(map(braces, (d, ra, rb, rc)))}")
        program.outputs(name, d, encode(sums(a @ b + c, kd), kd), BITS[kd])
    return program


def moves():
    program = Program(shared=1024)
    i = np.arange(2)
    for count, trans in itertools.product((1, 2, 4), ("", ".trans")):
        rows = program.rng.integers(0, 2**16, (64, 8), np.uint64)
        order = program.rng.permutation(62)[:32]
        program.fill_shared(pack(rows, 16))
        (at,) = program.inputs(16 * order[None], 32)
        registers = program.fresh("b32", count)
        suffix = f"sync.aligned.m8n8.x{count}{trans}.shared.b16"
        program.add(f"add.u32 {at}, {at}, tile", f"ldmatrix.{suffix} {braces(registers)}, [{at}+16]")
        matrices = rows[order[: 8 * count] + 1].reshape(count, 8, 8)
        j = np.arange(count)[:, None, None]
        fragment = matrices[j, 2 * T + i, G] if trans else matrices[j, G, 2 * T + i]
        program.outputs(f"ldmatrix.{suffix}", registers, fragment, 16)
        program.add(f"stmatrix.{suffix} [{at}+32], {braces(registers)}")
        rows[order[: 8 * count] + 2] = matrices.reshape(-1, 8)
        program.expect_shared(f"stmatrix.{suffix}", pack(rows, 16))
    (register,) = program.inputs(rows[G, 2 * T + i], 16)
    program.add(f"movmatrix.sync.aligned.m8n8.trans.b16 {register}, {register}")
    program.outputs("movmatrix", [register], rows[2 * T + i, G], 16)
    return program


def shared_matrix(program, image, kind, rows, k, width, trans, shift):
    """A descriptor with odd strides, and the [rows, k] values that it finds in the image. The swizzle's pattern starts
    `shift` rows of 128 bytes past its boundary."""
    e, rng = max(BITS[kind] // 8, 1), program.rng
    r, j = np.ogrid[:rows, : k * BITS[kind] // 8 // e]
    unit = 8 * width or 16
    lbo, sbo = (int(x) * unit for x in rng.choice(np.arange(1, 3 if width == 128 else 5 if width else 40), 2, False))
    sbo = min(sbo, 1024) if rows > 128 and not trans else sbo
    start = 1024 + 128 * shift + (32 if width > j.size * e and not trans else 0 if width else 48)
    if not trans and not width:
        offset = r // 8 * sbo + r % 8 * 16 + j * e // 16 * lbo + j * e % 16
    elif not trans:
        offset = r // 8 * sbo + r % 8 * width + j * e // width * lbo + j * e % width
    elif not width:
        offset = r * e // 16 * sbo + r * e % 16 + j % 8 * 16 + j // 8 * lbo
    else:
        offset = r * e // width * lbo + r * e % width + j % 8 * width + j // 8 * sbo
    data = image[swizzle(start + offset, width, 128 * shift)[..., None] + np.arange(e)].reshape(rows, -1)
    bits = start >> 4 | lbo >> 4 << 16 | sbo >> 4 << 32 | shift << 49 | (0, 128, 64, 32).index(width) << 62
    (descriptor,) = program.fresh("b64")
    program.add(f"cvt.u64.u32 {descriptor}, tile", f"bfe.u64 {descriptor}, {descriptor}, 4, 14")
    program.add(f"add.u64 {descriptor}, {descriptor}, {bits:#x}")
    return descriptor, decode(unpack(data, BITS[kind]), kind)


def wgmma(program, image, n, kinds, width, source="k", trans_b=0, scales=(1, 1, 1), manner="", shift=0, selector=None):
    """`source` is A's: "registers", "k" for K-major or "m"."""
    ka, kb, kd = kinds
    k, depth = 256 // BITS[ka], 1 if selector is None else 2
    if source == "registers":
        codes = random_codes(program.rng, (64, k), ka)
        left, a = braces(program.inputs(a_fragment(codes, ka), BITS[ka])), decode(codes, ka)
    else:
        left, a = shared_matrix(program, image, ka, 64, k, width, source == "m", shift)
    right, b = shared_matrix(program, image, kb, n, k * depth, width, trans_b, shift)
    c = random_sums(program.rng, (64, n), kd)
    d = program.inputs(c_fragment(c, kd), BITS[kd])
    operands = [braces(d), left, right]
    if selector is not None:
        a, extra = sparsity(program, a, ka, selector)
        operands.append(extra)
    program.add(f"setp.lt.u32 p, block, {scales[0]}")
    operands += ["p" if width else scales[0], *scales[1:] * is_float(ka)]
    operands += [int(source == "m")] * (BITS[ka] == 16 and source != "registers") + [trans_b] * (BITS[ka] == 16)
    name = f"wgmma.mma_async{'.sp' * (depth - 1)}.sync.aligned.m64n{n}k{k * depth}.{kd}.{ka}.{kb}{manner}"
    program.add("wgmma.fence.sync.aligned", f"{name} {', '.join(map(str, operands))}")
    program.add("wgmma.commit_group.sync.aligned", "wgmma.wait_group.sync.aligned 0")
    expected = product(a * scales[1] * scales[2], b.T, decode(c, kd) * scales[0], manner)
    about = f"{name} swizzle {width} A {source} trans-b {trans_b} scales {scales} base {shift} selector {selector}"
    program.outputs(about, d, c_fragment(encode(expected, kd), kd), BITS[kd])


def group_trials(kind, sparse=False):
    program = Program(threads=128, shared=40 * 1024)
    count = program.shared * 8 // BITS[kind]
    # These bytes are small numbers in both 8-bit formats.
    codes = program.rng.choice([0, 0x38, 0x3C, 0x40, 0xB8, 0xC0], count) if kind == "e4m3" else None
    image = pack(random_codes(program.rng, count, kind) if codes is None else codes, BITS[kind])
    program.fill_shared(image)
    pairs = {"e4m3": FP8, "s8": INT8}.get(kind, [(kind, kind)])
    sums = ("f32", "f16") if kind in ("f16", "e4m3") else ("f32",) if is_float(kind) else ("s32",)
    manners = {"s8": ("", ".satfinite", ""), "b1": (".and.popc",)}.get(kind, ("",))
    scales = [(1, 1, 1), (0, 1, 1), (1, 1, 1)] + [(1, -1, 1), (1, 1, -1), (0, -1, -1), (1, 1, 1)] * is_float(kind)
    sources = ("registers", "k", "m")[: 3 if BITS[kind] == 16 else 2]
    layouts = list(itertools.product((0, 32, 64, 128), sources, range(1 + (BITS[kind] == 16))))
    kinds = [(*pair, kd) for kd in sums for pair in pairs]
    for i, (width, source, trans_b) in enumerate(layouts):
        n = (8, 80, 24, 48, 16)[i % 5]
        selector = i // 2 % (2 if BITS[kind] >= 16 else 1) if sparse else None
        form = kinds[i % len(kinds)], width, source, trans_b, scales[i % len(scales)], manners[i % len(manners)]
        wgmma(program, image, n, *form, selector=selector)
    if not sparse:
        wgmma(program, image, 256, kinds[0], 128, manner=manners[0])
    if kind == "bf16" and not sparse:
        for width, shift, trans in itertools.product((32, 64, 128), (1, 2, 5), (0, 1)):
            wgmma(program, image, 16, kinds[0], width, "km"[trans], trans, shift=shift)
    return program


PRODUCTS = {"mma": dense_mma, "mma.sp": sparse_mma, "corners": corner_values, "m8n8k4": quad_pairs, "moves": moves}
for _kind in ("f16", "bf16", "tf32", "e4m3", "s8", "b1"):
    PRODUCTS[f"wgmma.{_kind}"] = lambda kind=_kind: group_trials(kind)
    if _kind != "b1":
        PRODUCTS[f"wgmma.sp.{_kind}"] = lambda kind=_kind: group_trials(kind, sparse=True)
