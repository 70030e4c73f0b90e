"""Trials of the TMA, through tensor maps that the kernel writes itself."""

import dataclasses
import itertools

import numpy as np
from matrix_program import BITS, Program, braces, decode, encode, pack, swizzle, unpack

ELEMENTS = ["u8", "u16", "u32", "s32", "u64", "s64", "f16", "f32", "f32.ftz", "f64", "bf16", "tf32", "tf32.ftz"]
TILE = 4096
MAP, BARRIER = f"tile+{TILE}", f"tile+{TILE + 128}"


@dataclasses.dataclass
class Box:
    """Dimensions are innermost first."""

    element: str
    sizes: tuple
    box: tuple
    corner: tuple
    width: int = 0
    steps: tuple = (1,) * 5
    nan: bool = False
    start: int = 0  # In shared memory.

    @property
    def kind(self):
        return self.element.split(".")[0]

    @property
    def size(self):
        return BITS[self.kind] // 8

    def strides(self):
        """In bytes, with a gap after each row, and then that of the whole tensor."""
        return np.cumprod([(self.sizes[0] * self.size + 31) // 16 * 16, *self.sizes[1:]])

    def places(self):
        """For each element of the box: its bytes in shared memory, those in the tensor, and whether it has any."""
        steps = np.array([1, *self.steps[1 : len(self.box)]])
        counts = -(-np.array(self.box) // steps)
        j = np.indices(counts[::-1]).reshape(len(counts), -1)[::-1].T
        at = self.corner + j * steps
        pitch = self.width or self.box[0] * self.size
        shared = swizzle(self.start + np.arange(len(j)) // counts[0] * pitch + j[:, 0] * self.size, self.width)
        byte = np.arange(self.size)
        tensor = at @ [self.size, *self.strides()[:-1]]
        return shared[:, None] + byte, tensor[:, None] + byte, ((at >= 0) & (at < self.sizes)).all(axis=1)


def write_map(program, box, base):
    """Gives the operand that names the box."""
    fields = [("rank", len(box.sizes) - 1), ("elemtype", ELEMENTS.index(box.element)), ("interleave_layout", 0)]
    fields += [("swizzle_mode", (0, 32, 64, 128).index(box.width)), ("fill_mode", int(box.nan))]
    fields += [("global_address", "address")]
    arrays = {"box_dim": box.box, "global_dim": box.sizes, "element_stride": box.steps[: len(box.box)]}
    for name, values in (arrays | {"global_stride": box.strides()[:-1]}).items():
        fields += [(name, f"{i}, {value}") for i, value in enumerate(values)]
    program.add("mad.lo.u32 word, local, 4, tile", f"st.shared.b32 [word+{TILE}], 0", "bar.warp.sync -1")
    program.add(f"add.u64 address, memory, {base}")
    for name, value in fields:
        kind = "b64" if name in ("global_address", "global_stride") else "b32"
        program.add(f"@first tensormap.replace.tile.{name}.shared::cta.b1024.{kind} [{MAP}], {value}")
    (at,) = program.fresh("b64")
    program.add(f"mad.wide.u32 {at}, block, 128, generic", f"add.u64 {at}, {at}, {program.place(bytes(512))}")
    program.add("bar.warp.sync -1")
    publish = "tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned"
    program.add(f"{publish} [{at}], [{MAP}], 128")
    program.add(f"fence.proxy.tensormap::generic.acquire.gpu [{at}], 128", "bar.warp.sync -1")
    corner = program.fresh("b32", len(box.corner))
    program.add(*(f"mov.b32 {register}, {value}" for register, value in zip(corner, box.corner)))
    return f"[{at}, {braces(corner)}]"


def as_tf32(data):
    """Rounded to nearest even."""
    bits = data.view(np.uint32)
    rounded = (np.rint(bits / 8192) * 8192).astype(np.uint64)
    return pack(np.where(np.isnan(data.view(np.float32)), 0x7FFFE000, rounded), 32)


def load(program, box, mask=None):
    """With a mask, the first block copies to those that it names."""
    tensor = program.rng.integers(0, 256, box.strides()[-1], np.uint8)
    before = np.full(TILE, 0x55, np.uint8)
    program.fill_shared(before)
    source, rank = write_map(program, box, program.place(tensor)), f"{len(box.box)}d"
    shared, at, inside = box.places()
    after = before.copy()
    after[shared] = np.resize([0xF7, 0x7F], box.size) if box.nan else 0
    after[shared[inside]] = (as_tf32(tensor) if box.kind == "tf32" else tensor)[at[inside]]

    receives, label = program.fresh("pred")[0], f"W{next(program.counter)}"
    program.add(f"shr.u32 value, {mask or 1}, block", "and.b32 value, value, 1", f"setp.ne.u32 {receives}, value, 0")
    program.add(f"@first mbarrier.init.shared.b64 [{BARRIER}], 1", "fence.proxy.async")
    program.add(f"@first mbarrier.arrive.expect_tx.shared.b64 _, [{BARRIER}], {shared.size}")
    meet = ["barrier.cluster.arrive", "barrier.cluster.wait"] if mask else ["bar.sync 0"]
    program.add(*meet, "setp.eq.u32 p, thread, 0", f"@p cp.async.bulk.prefetch.tensor.{rank}.L2.global.tile {source}")
    opcode = f"cp.async.bulk.tensor.{rank}.shared::cluster.global.mbarrier::complete_tx::bytes"
    operands = f"[tile+{box.start}], {source}, [{BARRIER}]"
    if mask:
        (blocks,) = program.fresh("b16")
        program.add(f"mov.b16 {blocks}, {mask}", "createpolicy.fractional.L2::evict_last.b64 address")
        opcode, operands = f"{opcode}.multicast::cluster.L2::cache_hint", f"{operands}, {blocks}, address"
    program.add(f"@p {opcode} {operands}", f"@!{receives} bra {label}_done", f"{label}:")
    program.add(f"mbarrier.try_wait.parity.shared.b64 p, [{BARRIER}], 0", f"@!p bra {label}", f"{label}_done:", *meet)
    program.add(f"@first mbarrier.inval.shared.b64 [{BARRIER}]")
    program.expect_shared(f"load {box}", *(after if (mask or 1) >> i & 1 else before for i in range(program.blocks)))


def reduced(operation, old, new, kind):
    if operation in ("and", "or", "xor"):
        return getattr(np, f"bitwise_{operation}")(old, new)
    old, new = decode(old, kind), decode(new, kind)
    results = {"add": old + new, "min": np.minimum(old, new), "max": np.maximum(old, new)}
    results |= {"inc": np.where(old >= new, 0, old + 1), "dec": np.where((old == 0) | (old > new), new, old - 1)}
    return encode(results[operation], kind)


def store(program, box, operation=None):
    def contents(size):
        if operation is None:
            return program.rng.integers(0, 256, size, np.uint8)
        values = program.rng.integers(0 if box.kind[0] == "u" else -20, 20, size // box.size)
        return pack(encode(values, box.kind), BITS[box.kind])

    before, tile = contents(box.strides()[-1]), contents(TILE)
    shared, at, inside = box.places()
    after, new = before.copy(), tile[shared[inside]]
    if operation:
        old, new = (unpack(x, BITS[box.kind]) for x in (before[at[inside]], new))
        new = pack(reduced(operation, old, new, box.kind), BITS[box.kind]).reshape(-1, box.size)
    after[at[inside]] = new
    program.fill_shared(tile)
    to = write_map(program, box, program.expect(f"{operation or 'store'} {box}", after, before))
    opcode = f"cp{'.reduce' * bool(operation)}.async.bulk.tensor.{len(box.box)}d.global.shared::cta"
    program.add(f"@first {opcode}{f'.{operation}' * bool(operation)}.tile.bulk_group {to}, [tile+{box.start}]")
    program.add("cp.async.bulk.commit_group", "cp.async.bulk.wait_group 0")


def boxes(rng, lowest):
    """Of every rank and swizzle. They hang over the tensor's far edges, and over its near ones if `lowest` < 0."""
    elements = itertools.cycle(("u8", "f16", "f32", "f64", "bf16", "s32", "u64"))
    for rank, width in itertools.product(range(1, 6), (0, 32, 64, 128)):
        element = next(elements)
        chunk = 128 // BITS[element]
        box = [chunk * (width // 16 or 3), *{1: [], 2: [19], 3: [5, 4], 4: [3, 2, 4], 5: [2, 3, 2, 2]}[rank]]
        corner = [chunk * int(rng.integers(lowest, 2)), *rng.integers(lowest, 2, rank - 1).tolist()]
        sizes = [box[0] + chunk * int(rng.integers(0, 2)), *(size + int(rng.integers(0, 2)) for size in box[1:])]
        yield Box(element, sizes, box, corner, width)
    yield Box("f16", (64, 30), (32, 13), (8, 3), 64, steps=(1, 3))
    yield Box("u32", (8, 9, 9), (4, 8, 7), (4, 2 + 3 * lowest, 4), steps=(1, 2, 3))
    yield Box("f16", (64, 30), (64, 16), (0, 0), 128, start=384)
    yield Box("f16", (64, 30), (8, 8), (64, 0))


def narrow_boxes():
    for width, row in (32, 16), (64, 16), (64, 48), (128, 32), (128, 64), (128, 80):
        yield Box("u16", (64, 12), (row // 2, 16), (8, 0), width)


def ragged_boxes():
    for element, size in ("u8", 21), ("f16", 13), ("f32", 9), ("f64", 3):
        yield Box(element, (size, 5), (384 // BITS[element], 8), (0, 1))


def trials(action, cases, blocks=1):
    program = Program(shared=TILE + 256, blocks=blocks)
    for case in cases:
        action(program, *(case if isinstance(case, tuple) else [case]))
    return program


def reductions():
    kinds = {"add": "u32 s32 u64 f16 bf16 f32 f64", "inc": "u32", "dec": "u32"}
    kinds |= dict.fromkeys(("min", "max"), "u32 s32 u64 s64 f16 bf16") | dict.fromkeys(("and", "or", "xor"), "u32 u64")
    for operation, names in kinds.items():
        for kind in names.split():
            yield Box(kind, (512 // BITS[kind], 7), (512 // BITS[kind], 8), (128 // BITS[kind], 2), 64), operation


FILLED = [Box(kind, (19, 4), (16, 6), (8, -1), nan=True) for kind in ELEMENTS if "f" in kind]
MULTICASTS = [(Box("f16", (64, 30), (64, 16), (0, 20), 128), mask) for mask in (0b1111, 0b0110, 0b1001)]
COPIES = {
    "loads": lambda: trials(load, boxes(np.random.default_rng(2), -1)),
    "stores": lambda: trials(store, boxes(np.random.default_rng(3), 0)),
    "narrow-loads": lambda: trials(load, narrow_boxes()),
    "narrow-stores": lambda: trials(store, narrow_boxes()),
    "ragged-loads": lambda: trials(load, ragged_boxes()),
    "ragged-stores": lambda: trials(store, ragged_boxes()),
    "nan-fill": lambda: trials(load, FILLED),
    "reductions": lambda: trials(store, reductions()),
    "multicast": lambda: trials(load, MULTICASTS, blocks=4),
}
