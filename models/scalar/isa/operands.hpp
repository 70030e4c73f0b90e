#pragma once

#include <cstdint>
#include <systole/scalar/isa/state.hpp>

namespace systole::riscv {

/// A 32-bit result is sign-extended, whether or not its type is signed.
template <class T>
constexpr std::uint64_t to_register(T value) {
  return sign_extend(static_cast<std::uint64_t>(value), 8 * sizeof(T));
}

template <class T, T (*Operation)(T, T)>
Address with_registers(State& s, const Instruction& i, Address pc) {
  s.x[i.rd] = to_register(Operation(static_cast<T>(s.x[i.rs1]), static_cast<T>(s.x[i.rs2])));
  return pc + i.length;
}

template <class T, T (*Operation)(T, T)>
Address with_immediate(State& s, const Instruction& i, Address pc) {
  s.x[i.rd] = to_register(Operation(static_cast<T>(s.x[i.rs1]), static_cast<T>(i.extended())));
  return pc + i.length;
}

using I32 = std::int32_t;
using I64 = std::int64_t;
using U32 = std::uint32_t;
using U64 = std::uint64_t;

template <class T>
T add(T a, T b) {
  return a + b;
}
template <class T>
T bit_and(T a, T b) {
  return a & b;
}
template <class T>
T bit_or(T a, T b) {
  return a | b;
}
template <class T>
T bit_xor(T a, T b) {
  return a ^ b;
}

}  // namespace systole::riscv
