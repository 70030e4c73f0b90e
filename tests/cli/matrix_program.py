"""Builds one kernel out of many small trials, together with the memory that it must leave behind."""

import itertools

import numpy as np

BITS = {"b1": 1, "s4": 4, "u4": 4, "s8": 8, "u8": 8, "e4m3": 8, "e5m2": 8, "f16": 16, "bf16": 16, "u16": 16}
BITS |= {"tf32": 32, "f32": 32, "s32": 32, "u32": 32, "f64": 64, "s64": 64, "u64": 64}
FORMATS = {"e4m3": (4, 3), "e5m2": (5, 2), "f16": (5, 10), "bf16": (8, 7), "tf32": (8, 23), "f32": (8, 23)}


def is_float(kind):
    return kind in FORMATS or kind == "f64"


def decode(codes, kind):
    """The values of finite codes."""
    codes = np.asarray(codes, np.uint64)
    if kind == "f64":
        return codes.view(np.float64)
    codes = codes.astype(np.int64) & (~0x1FFF if kind == "tf32" else -1)
    if kind not in FORMATS:
        return codes - (codes >> BITS[kind] - 1 << BITS[kind]) if kind[0] == "s" and kind != "s64" else codes
    exponent_bits, fraction_bits = FORMATS[kind]
    exponent = codes >> fraction_bits & (1 << exponent_bits) - 1
    fraction = (codes & (1 << fraction_bits) - 1) / 2**fraction_bits + (exponent > 0)
    sign = 1 - 2 * (codes >> BITS[kind] - 1)
    return sign * np.ldexp(fraction, np.maximum(exponent, 1) + 1 - 2 ** (exponent_bits - 1))


def encode(values, kind):
    """The codes of values that the type holds exactly. Integers wrap."""
    values = np.asarray(values)
    if kind in ("e4m3", "e5m2"):
        return (np.searchsorted(decode(np.arange(120), kind), abs(values)) + 128 * (values < 0)).astype(np.uint64)
    if not is_float(kind):
        return values.astype(np.int64).astype(np.uint64) & np.uint64(2 ** BITS[kind] - 1)
    size = {"f16": 2, "f64": 8}.get(kind, 4)
    return (values + 0.0).astype(f"f{size}").view(f"u{size}").astype(np.uint64) >> np.uint64(16 * (kind == "bf16"))


def pack(codes, bits):
    """Bytes, with the first code lowest."""
    codes = np.asarray(codes, np.uint64).ravel()
    if bits >= 8:
        return codes.astype(f"u{bits // 8}").view(np.uint8)
    digits = codes[:, None].astype(np.uint8) >> np.arange(bits, dtype=np.uint8) & 1
    return np.packbits(digits.ravel(), bitorder="little")


def unpack(data, bits):
    data = np.ascontiguousarray(data, np.uint8)
    if bits >= 8:
        return data.view(f"u{bits // 8}").astype(np.uint64)
    digits = np.unpackbits(data, axis=-1, bitorder="little").reshape(*data.shape[:-1], -1, bits)
    return (digits @ (1 << np.arange(bits))).astype(np.uint64)


def swizzle(address, width, pattern_start=0):
    return address ^ ((address - pattern_start >> 7 & max(width // 16 - 1, 0)) << 4)


class Program:
    """Its kernel takes one buffer. In the kernel, `memory` is that, `tile` is shared memory and `thread` counts
    through the whole cluster."""

    def __init__(self, threads=32, shared=0, blocks=1, target="sm_90a"):
        self.threads, self.shared, self.blocks, self.target = threads, shared, blocks, target
        self.rng = np.random.default_rng(1)
        self.lines, self.checks, self.image = [], [], bytearray()
        self.counter = itertools.count()

    def add(self, *lines):
        self.lines += [line if line.endswith(":") else f"  {line};" for line in lines]

    def fresh(self, kind, count=1):
        stem = f"v{next(self.counter)}_"
        self.add(f".reg .{kind} {stem}<{count}>")
        return [f"{stem}{i}" for i in range(count)]

    def place(self, data):
        """The offset of these bytes in the buffer."""
        offset = len(self.image)
        self.image += bytes(data) + bytes(-len(data) % 256)
        return offset

    def expect(self, name, after, before=None):
        offset = self.place(np.full(len(after), 0xEE, np.uint8) if before is None else before)
        self.checks.append((name, offset, np.asarray(after, np.uint8)))
        return offset

    def each_register(self, registers, bits, offset, access):
        step = self.threads * self.blocks * bits // 8
        self.add(f"mad.wide.u32 address, thread, {bits // 8}, memory")
        self.add(*(access.format(r=r, at=f"[address+{offset + i * step}]") for i, r in enumerate(registers)))

    def inputs(self, codes, bits):
        """Registers that hold codes[register, thread, element]."""
        width = max(bits, 32)
        registers = self.fresh(f"b{width}", len(codes))
        self.each_register(registers, width, self.place(pack(codes, bits)), f"ld.global.b{width} {{r}}, {{at}}")
        return registers

    def outputs(self, name, registers, codes, bits):
        width = max(bits, 32)
        self.each_register(registers, width, self.expect(name, pack(codes, bits)), f"st.global.b{width} {{at}}, {{r}}")

    def each_shared_word(self, size, *body):
        assert size % (4 * self.threads) == 0 and size <= self.shared
        label = f"L{next(self.counter)}"
        self.add("bar.sync 0", "shl.b32 index, local, 2", f"{label}:", "add.u32 word, tile, index")
        self.add("cvt.u64.u32 address, index", "add.u64 address, address, memory", *body)
        self.add(f"add.u32 index, index, {4 * self.threads}", f"setp.lt.u32 p, index, {size}", f"@p bra {label}")
        self.add(*["fence.proxy.async"] * (self.target == "sm_90a"), "bar.sync 0")

    def fill_shared(self, data):
        offset = self.place(data)
        self.each_shared_word(len(data), f"ld.global.b32 value, [address+{offset}]", "st.shared.b32 [word], value")

    def expect_shared(self, name, *images):
        """One image for each block."""
        size = len(images[0])
        offset = self.expect(name, np.concatenate(images))
        body = f"mad.wide.u32 address, block, {size}, address", "ld.shared.b32 value, [word]"
        self.each_shared_word(size, *body, f"st.global.b32 [address+{offset}], value")

    def ptx(self):
        cluster = f".reqnctapercluster {self.blocks}, 1, 1" if self.blocks > 1 else ""
        body = "\n".join(self.lines)
        return f""".version 8.7
.target {self.target}
.address_size 64
.extern .shared .align 1024 .b8 dynamic[];
.visible .entry trials(.param .u64 buffer) {cluster}
{{
  .reg .b64 generic, memory, address;
  .reg .b32 thread, local, block, tile, index, word, value;
  .reg .pred p, first;
  ld.param.u64 generic, [buffer];
  cvta.to.global.u64 memory, generic;
  mov.u32 local, %tid.x;
  mov.u32 block, %ctaid.x;
  mad.lo.u32 thread, block, {self.threads}, local;
  mov.u32 tile, dynamic;
  setp.eq.u32 first, local, 0;
{body}
  ret;
}}
"""

    def failures(self, memory):
        """The names of the trials that left something else in this buffer."""
        return [name for name, at, after in self.checks if not np.array_equal(memory[at : at + len(after)], after)]


def braces(registers):
    return "{" + ", ".join(registers) + "}"
