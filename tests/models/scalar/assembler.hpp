#pragma once

#include <cstdint>

/// Just enough of an encoder to write test programs without a cross compiler.
namespace systole::assembler {

using Word = std::uint32_t;

enum Register : std::uint8_t { kZero = 0, kRa = 1, kSp = 2, kA0 = 10, kA1, kA2, kA3, kA4, kA5 };

enum Csr : std::uint16_t {
  kFflags = 0x001,
  kFrm = 0x002,
  kFcsr = 0x003,
  kMstatus = 0x300,
  kMisa = 0x301,
  kMie = 0x304,
  kMtvec = 0x305,
  kMscratch = 0x340,
  kMepc = 0x341,
  kMcause = 0x342,
  kMtval = 0x343,
  kMip = 0x344,
  kMcycle = 0xb00,
  kMinstret = 0xb02,
  kTime = 0xc01,
  kMhartid = 0xf14,
};

/// The funct3 of loads and stores.
enum Width : std::uint8_t { kByte, kHalf, kWord, kDouble, kByteUnsigned, kHalfUnsigned, kWordUnsigned };

constexpr Word r_type(Word opcode, Word funct3, Word funct7, Word rd, Word rs1, Word rs2) {
  return opcode | rd << 7 | funct3 << 12 | rs1 << 15 | rs2 << 20 | funct7 << 25;
}

constexpr Word i_type(Word opcode, Word funct3, Word rd, Word rs1, int immediate) {
  return r_type(opcode, funct3, 0, rd, rs1, 0) | static_cast<Word>(immediate) << 20;
}

constexpr Word s_type(Word opcode, Word funct3, Word rs1, Word rs2, int immediate) {
  const auto n = static_cast<Word>(immediate);
  return r_type(opcode, funct3, n >> 5, n & 31, rs1, rs2);
}

constexpr Word branch(Word funct3, Word rs1, Word rs2, int offset) {
  const auto n = static_cast<Word>(offset);
  return r_type(0x63, funct3, (n >> 6 & 64) | (n >> 5 & 63), (n & 30) | (n >> 11 & 1), rs1, rs2);
}

constexpr Word jal(Word rd, int offset) {
  const auto n = static_cast<Word>(offset);
  return 0x6f | rd << 7 | (n & 0xff000) | (n & 0x800) << 9 | (n & 0x7fe) << 20 | (n & 0x100000) << 11;
}

constexpr Word jalr(Word rd, Word rs1, int offset) { return i_type(0x67, 0, rd, rs1, offset); }
constexpr Word bne(Word rs1, Word rs2, int offset) { return branch(1, rs1, rs2, offset); }
constexpr Word lui(Word rd, Word upper) { return 0x37 | rd << 7 | upper << 12; }
constexpr Word auipc(Word rd, Word upper) { return 0x17 | rd << 7 | upper << 12; }
constexpr Word op(Word funct3, Word funct7, Word rd, Word a, Word b) { return r_type(0x33, funct3, funct7, rd, a, b); }
constexpr Word op_imm(Word funct3, Word rd, Word rs1, int value) { return i_type(0x13, funct3, rd, rs1, value); }
constexpr Word add(Word rd, Word rs1, Word rs2) { return op(0, 0, rd, rs1, rs2); }
constexpr Word addi(Word rd, Word rs1, int value) { return op_imm(0, rd, rs1, value); }
constexpr Word load(Width width, Word rd, Word base, int offset = 0) { return i_type(0x03, width, rd, base, offset); }
constexpr Word store(Width width, Word from, Word base, int offset = 0) {
  return s_type(0x23, width, base, from, offset);
}
constexpr Word flw(Word rd, Word base) { return i_type(0x07, kWord, rd, base, 0); }
constexpr Word fsw(Word from, Word base, int offset) { return s_type(0x27, kWord, base, from, offset); }
constexpr Word amo(Word funct5, Width width, Word rd, Word base, Word rs2) {
  return r_type(0x2f, width, funct5 << 2, rd, base, rs2);
}
constexpr Word fp(Word funct7, Word rounding, Word rd, Word rs1, Word rs2) {
  return r_type(0x53, rounding, funct7, rd, rs1, rs2);
}
constexpr Word csr_op(Word funct3, Word rd, Csr csr, Word source) { return i_type(0x73, funct3, rd, source, csr); }
constexpr Word csrr(Word rd, Csr csr) { return csr_op(2, rd, csr, kZero); }
constexpr Word csrw(Csr csr, Word rs1) { return csr_op(1, kZero, csr, rs1); }
constexpr Word csrsi(Csr csr, Word bits) { return csr_op(6, kZero, csr, bits); }

inline constexpr Word kNop = 0x00000013;
inline constexpr Word kEcall = 0x00000073;
inline constexpr Word kEbreak = 0x00100073;
inline constexpr Word kMret = 0x30200073;
inline constexpr Word kWfi = 0x10500073;

}  // namespace systole::assembler
