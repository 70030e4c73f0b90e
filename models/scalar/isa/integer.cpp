// RV64I: arithmetic, jumps and branches.

#include <array>
#include <functional>
#include <systole/scalar/isa/operands.hpp>

namespace systole::riscv {
namespace {

template <class T>
T subtract(T a, T b) {
  return a - b;
}
template <class T>
T less(T a, T b) {
  return a < b ? 1 : 0;
}
template <class T>
T shift_left(T a, T b) {
  return a << (b & T{8 * sizeof(T) - 1});
}
template <class T>
T shift_right(T a, T b) {
  return a >> (b & T{8 * sizeof(T) - 1});
}

Address lui(State& s, const Instruction& i, Address pc) {
  s.x[i.rd] = i.extended();
  return pc + i.length;
}

Address auipc(State& s, const Instruction& i, Address pc) {
  s.x[i.rd] = pc + i.extended();
  return pc + i.length;
}

Address jal(State& s, const Instruction& i, Address pc) {
  s.x[i.rd] = pc + i.length;
  return pc + i.extended();
}

Address jalr(State& s, const Instruction& i, Address pc) {
  const Address target = (s.x[i.rs1] + i.extended()) & ~Address{1};
  s.x[i.rd] = pc + i.length;
  return target;
}

template <class T, class Compare>
Address branch(State& s, const Instruction& i, Address pc) {
  return pc + (Compare{}(static_cast<T>(s.x[i.rs1]), static_cast<T>(s.x[i.rs2])) ? i.extended() : i.length);
}

/// A 64-bit shift's amount takes the lowest bit of funct7.
constexpr Encoding wide_shift(U32 funct3, U32 funct7, Execute execute) {
  return {0xfc00707f, kOpImm | funct3 << 12U | funct7 << 25U, Format::kI, execute};
}

constexpr std::array kEncodings{
    by_opcode(kLui, Format::kU, lui),
    by_opcode(kAuipc, Format::kU, auipc),
    by_opcode(kJal, Format::kJ, jal),
    by_funct3(kJalr, 0, Format::kI, jalr),

    by_funct3(kBranch, 0, Format::kB, branch<U64, std::equal_to<>>),
    by_funct3(kBranch, 1, Format::kB, branch<U64, std::not_equal_to<>>),
    by_funct3(kBranch, 4, Format::kB, branch<I64, std::less<>>),
    by_funct3(kBranch, 5, Format::kB, branch<I64, std::greater_equal<>>),
    by_funct3(kBranch, 6, Format::kB, branch<U64, std::less<>>),
    by_funct3(kBranch, 7, Format::kB, branch<U64, std::greater_equal<>>),

    by_funct3(kOpImm, 0, Format::kI, with_immediate<U64, add>),
    by_funct3(kOpImm, 2, Format::kI, with_immediate<I64, less>),
    by_funct3(kOpImm, 3, Format::kI, with_immediate<U64, less>),
    by_funct3(kOpImm, 4, Format::kI, with_immediate<U64, bit_xor>),
    by_funct3(kOpImm, 6, Format::kI, with_immediate<U64, bit_or>),
    by_funct3(kOpImm, 7, Format::kI, with_immediate<U64, bit_and>),
    wide_shift(1, 0x00, with_immediate<U64, shift_left>),
    wide_shift(5, 0x00, with_immediate<U64, shift_right>),
    wide_shift(5, 0x20, with_immediate<I64, shift_right>),

    by_funct3(kOpImm32, 0, Format::kI, with_immediate<U32, add>),
    by_funct7(kOpImm32, 1, 0x00, with_immediate<U32, shift_left>, Format::kI),
    by_funct7(kOpImm32, 5, 0x00, with_immediate<U32, shift_right>, Format::kI),
    by_funct7(kOpImm32, 5, 0x20, with_immediate<I32, shift_right>, Format::kI),

    by_funct7(kOp, 0, 0x00, with_registers<U64, add>),
    by_funct7(kOp, 0, 0x20, with_registers<U64, subtract>),
    by_funct7(kOp, 1, 0x00, with_registers<U64, shift_left>),
    by_funct7(kOp, 2, 0x00, with_registers<I64, less>),
    by_funct7(kOp, 3, 0x00, with_registers<U64, less>),
    by_funct7(kOp, 4, 0x00, with_registers<U64, bit_xor>),
    by_funct7(kOp, 5, 0x00, with_registers<U64, shift_right>),
    by_funct7(kOp, 5, 0x20, with_registers<I64, shift_right>),
    by_funct7(kOp, 6, 0x00, with_registers<U64, bit_or>),
    by_funct7(kOp, 7, 0x00, with_registers<U64, bit_and>),

    by_funct7(kOp32, 0, 0x00, with_registers<U32, add>),
    by_funct7(kOp32, 0, 0x20, with_registers<U32, subtract>),
    by_funct7(kOp32, 1, 0x00, with_registers<U32, shift_left>),
    by_funct7(kOp32, 5, 0x00, with_registers<U32, shift_right>),
    by_funct7(kOp32, 5, 0x20, with_registers<I32, shift_right>),
};

}  // namespace

std::span<const Encoding> integer_encodings() { return kEncodings; }

}  // namespace systole::riscv
