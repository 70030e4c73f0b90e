// The F extension, but for its load and store.

#include <array>
#include <limits>
#include <systole/scalar/isa/binary32.hpp>
#include <systole/scalar/isa/operands.hpp>
#include <utility>

namespace systole::riscv {
namespace {

using binary32::Bits;
using binary32::Environment;
using binary32::kSign;
using binary32::Rounding;

constexpr U32 kDynamicRounding = 7;

/// Instructions that do not round keep 0, 1 or 2 in the rounding field, so they pass the same check.
template <void (*Operation)(State&, const Instruction&, Environment&)>
Address checked(State& s, const Instruction& i, Address pc) {
  const U32 asked = field(i.word(), 14, 12);
  const auto rounding = static_cast<Rounding>(asked == kDynamicRounding ? s.csr.fcsr >> 5U : asked);
  if (!s.float_enabled() || rounding > Rounding::kNearestAway) {
    return s.raise_illegal(pc);
  }
  Environment env{rounding, 0};
  Operation(s, i, env);
  if (env.flags != 0) {
    s.csr.fcsr |= env.flags;
    s.csr.mstatus |= kStatusFs;
  }
  return pc + i.length;
}

template <Bits (*Operation)(Bits, Bits, Environment&)>
void arithmetic(State& s, const Instruction& i, Environment& env) {
  s.set_float(i.rd, Operation(s.f[i.rs1], s.f[i.rs2], env));
}

template <bool (*Holds)(Bits, Bits, Environment&)>
void compare(State& s, const Instruction& i, Environment& env) {
  s.x[i.rd] = Holds(s.f[i.rs1], s.f[i.rs2], env) ? 1 : 0;
}

template <Bits ProductSign, Bits AddendSign>
void fused(State& s, const Instruction& i, Environment& env) {
  const Bits addend = s.f[field(i.word(), 31, 27)] ^ AddendSign;
  s.set_float(i.rd, binary32::multiply_add(s.f[i.rs1] ^ ProductSign, s.f[i.rs2], addend, env));
}

void square_root(State& s, const Instruction& i, Environment& env) {
  s.set_float(i.rd, binary32::square_root(s.f[i.rs1], env));
}

template <class T>
void to_integer(State& s, const Instruction& i, Environment& env) {
  const U64 most_negative = 0 - static_cast<U64>(std::numeric_limits<T>::min());
  const U64 value = binary32::to_integer(s.f[i.rs1], most_negative, std::numeric_limits<T>::max(), env);
  s.x[i.rd] = to_register(static_cast<T>(value));
}

template <class T>
void from_integer(State& s, const Instruction& i, Environment& env) {
  const auto value = static_cast<T>(s.x[i.rs1]);
  const bool negative = std::cmp_less(value, 0);
  const auto wide = static_cast<U64>(value);
  s.set_float(i.rd, binary32::from_integer(negative, negative ? 0 - wide : wide, env));
}

Bits copy_sign(Bits a, Bits b, Environment& /*unused*/) { return (a & ~kSign) | (b & kSign); }
Bits oppose_sign(Bits a, Bits b, Environment& /*unused*/) { return (a & ~kSign) | (~b & kSign); }
Bits multiply_sign(Bits a, Bits b, Environment& /*unused*/) { return a ^ (b & kSign); }

void classify(State& s, const Instruction& i, Environment& /*unused*/) { s.x[i.rd] = binary32::classify(s.f[i.rs1]); }
void move_out(State& s, const Instruction& i, Environment& /*unused*/) { s.x[i.rd] = to_register(s.f[i.rs1]); }
void move_in(State& s, const Instruction& i, Environment& /*unused*/) {
  s.set_float(i.rd, static_cast<Bits>(s.x[i.rs1]));
}

constexpr Encoding rounded(U32 funct7, Execute execute) {
  return {0xfe00007f, kOpFp | funct7 << 25U, Format::kR, execute};
}

/// With one operand, the rs2 field is part of the opcode.
constexpr Encoding unary(U32 rs2, Encoding encoding) {
  return {encoding.mask | 0x01f00000, encoding.match | rs2 << 20U, encoding.format, encoding.execute};
}

constexpr Encoding ternary(Opcode opcode, Execute execute) { return {0x0600007f, opcode, Format::kR, execute}; }

constexpr std::array kEncodings{
    ternary(kMadd, checked<fused<0, 0>>),
    ternary(kMsub, checked<fused<0, kSign>>),
    ternary(kNmsub, checked<fused<kSign, 0>>),
    ternary(kNmadd, checked<fused<kSign, kSign>>),

    rounded(0x00, checked<arithmetic<binary32::add>>),
    rounded(0x04, checked<arithmetic<binary32::subtract>>),
    rounded(0x08, checked<arithmetic<binary32::multiply>>),
    rounded(0x0c, checked<arithmetic<binary32::divide>>),
    unary(0, rounded(0x2c, checked<square_root>)),

    by_funct7(kOpFp, 0, 0x10, checked<arithmetic<copy_sign>>),
    by_funct7(kOpFp, 1, 0x10, checked<arithmetic<oppose_sign>>),
    by_funct7(kOpFp, 2, 0x10, checked<arithmetic<multiply_sign>>),
    by_funct7(kOpFp, 0, 0x14, checked<arithmetic<binary32::minimum>>),
    by_funct7(kOpFp, 1, 0x14, checked<arithmetic<binary32::maximum>>),
    by_funct7(kOpFp, 0, 0x50, checked<compare<binary32::less_or_equal>>),
    by_funct7(kOpFp, 1, 0x50, checked<compare<binary32::less>>),
    by_funct7(kOpFp, 2, 0x50, checked<compare<binary32::equal>>),

    unary(0, rounded(0x60, checked<to_integer<I32>>)),
    unary(1, rounded(0x60, checked<to_integer<U32>>)),
    unary(2, rounded(0x60, checked<to_integer<I64>>)),
    unary(3, rounded(0x60, checked<to_integer<U64>>)),
    unary(0, rounded(0x68, checked<from_integer<I32>>)),
    unary(1, rounded(0x68, checked<from_integer<U32>>)),
    unary(2, rounded(0x68, checked<from_integer<I64>>)),
    unary(3, rounded(0x68, checked<from_integer<U64>>)),

    unary(0, by_funct7(kOpFp, 0, 0x70, checked<move_out>)),
    unary(0, by_funct7(kOpFp, 1, 0x70, checked<classify>)),
    unary(0, by_funct7(kOpFp, 0, 0x78, checked<move_in>)),
};

}  // namespace

std::span<const Encoding> float_encodings() { return kEncodings; }

}  // namespace systole::riscv
