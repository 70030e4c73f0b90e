// The A extension. It works on data memory only: a bus has no way to make two accesses one.

#include <algorithm>
#include <array>
#include <cstring>
#include <optional>
#include <systole/scalar/isa/operands.hpp>

namespace systole::riscv {
namespace {

std::optional<Trap> refuse(const State& s, const Instruction& i, Address pc, unsigned size, Direction direction) {
  const Address address = s.x[i.rs1];
  const bool writes = direction == Direction::kWrite;
  if (address % size != 0) {
    return Trap{writes ? TrapCause::kStoreMisaligned : TrapCause::kLoadMisaligned, pc, address};
  }
  if (writes && i.rs1 == kStackPointer && address < s.stack_limit) {
    return Trap{TrapCause::kStackOverflow, pc, address};
  }
  if (!s.memory.is_data(address, size)) {
    return Trap{writes ? TrapCause::kStoreAccess : TrapCause::kLoadAccess, pc, address, Refusal::kRemoteAtomic};
  }
  if (s.memory.is_unknown(address, size)) {
    return Trap{TrapCause::kUnknownValue, pc, address};
  }
  return std::nullopt;
}

template <class T>
Address load_reserved(State& s, const Instruction& i, Address pc) {
  if (const auto trap = refuse(s, i, pc, sizeof(T), Direction::kRead)) {
    return s.raise(*trap);
  }
  T value = 0;
  std::memcpy(&value, s.memory.data_at(s.x[i.rs1]), sizeof(T));
  s.reservation = s.x[i.rs1];
  s.x[i.rd] = to_register(value);
  return pc + i.length;
}

template <class T>
Address store_conditional(State& s, const Instruction& i, Address pc) {
  if (const auto trap = refuse(s, i, pc, sizeof(T), Direction::kWrite)) {
    return s.raise(*trap);
  }
  const bool reserved = s.reservation == s.x[i.rs1];
  if (reserved) {
    std::memcpy(s.memory.data_at(s.x[i.rs1]), &s.x[i.rs2], sizeof(T));
  }
  s.reservation.reset();
  s.x[i.rd] = reserved ? 0 : 1;
  return pc + i.length;
}

template <class T, T (*Operation)(T, T)>
Address modify(State& s, const Instruction& i, Address pc) {
  if (const auto trap = refuse(s, i, pc, sizeof(T), Direction::kWrite)) {
    return s.raise(*trap);
  }
  std::byte* place = s.memory.data_at(s.x[i.rs1]);
  T old = 0;
  std::memcpy(&old, place, sizeof(T));
  const T value = Operation(old, static_cast<T>(s.x[i.rs2]));
  std::memcpy(place, &value, sizeof(T));
  s.x[i.rd] = to_register(old);
  return pc + i.length;
}

template <class T>
T replace(T /*unused*/, T b) {
  return b;
}
template <class T>
T smaller(T a, T b) {
  return std::min(a, b);
}
template <class T>
T larger(T a, T b) {
  return std::max(a, b);
}

constexpr U32 kWord = 2;
constexpr U32 kDoubleWord = 3;
constexpr U32 kRs2Field = 0x01f00000;

/// The ordering bits are free: one hart that finishes each access in order satisfies them all.
constexpr Encoding atomic(U32 funct5, U32 width, Execute execute, U32 zero_fields = 0) {
  return {0xf800707f | zero_fields, kAmo | width << 12U | funct5 << 27U, Format::kR, execute};
}

constexpr std::array kEncodings{
    atomic(0x00, kWord, modify<U32, add>),
    atomic(0x00, kDoubleWord, modify<U64, add>),
    atomic(0x01, kWord, modify<U32, replace>),
    atomic(0x01, kDoubleWord, modify<U64, replace>),
    atomic(0x02, kWord, load_reserved<U32>, kRs2Field),
    atomic(0x02, kDoubleWord, load_reserved<U64>, kRs2Field),
    atomic(0x03, kWord, store_conditional<U32>),
    atomic(0x03, kDoubleWord, store_conditional<U64>),
    atomic(0x04, kWord, modify<U32, bit_xor>),
    atomic(0x04, kDoubleWord, modify<U64, bit_xor>),
    atomic(0x08, kWord, modify<U32, bit_or>),
    atomic(0x08, kDoubleWord, modify<U64, bit_or>),
    atomic(0x0c, kWord, modify<U32, bit_and>),
    atomic(0x0c, kDoubleWord, modify<U64, bit_and>),
    atomic(0x10, kWord, modify<I32, smaller>),
    atomic(0x10, kDoubleWord, modify<I64, smaller>),
    atomic(0x14, kWord, modify<I32, larger>),
    atomic(0x14, kDoubleWord, modify<I64, larger>),
    atomic(0x18, kWord, modify<U32, smaller>),
    atomic(0x18, kDoubleWord, modify<U64, smaller>),
    atomic(0x1c, kWord, modify<U32, larger>),
    atomic(0x1c, kDoubleWord, modify<U64, larger>),
};

}  // namespace

std::span<const Encoding> atomic_encodings() { return kEncodings; }

}  // namespace systole::riscv
