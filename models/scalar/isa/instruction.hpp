#pragma once

#include <cstdint>
#include <span>
#include <systole/common/units.hpp>

// Encodings and behaviour follow The RISC-V Instruction Set Manual, volumes I and II.
namespace systole::riscv {

struct State;
struct Instruction;

/// Carries out the instruction at `pc` and returns where execution goes on.
using Execute = Address (*)(State& state, const Instruction& instruction, Address pc);

struct Instruction {
  Execute execute = nullptr;
  std::int32_t immediate = 0;
  std::uint8_t rd = 0;
  std::uint8_t rs1 = 0;
  std::uint8_t rs2 = 0;
  std::uint8_t length = 0;  ///< In bytes.

  std::uint64_t extended() const { return static_cast<std::uint64_t>(std::int64_t{immediate}); }
  /// The whole word, for Format::kR only.
  std::uint32_t word() const { return static_cast<std::uint32_t>(immediate); }
};

/// Where a word keeps its immediate.
enum class Format : std::uint8_t { kR, kI, kS, kB, kU, kJ };

/// A row of an instruction table: it takes the words for which (word & mask) == match.
struct Encoding {
  std::uint32_t mask;
  std::uint32_t match;
  Format format;
  Execute execute;
};

enum Opcode : std::uint8_t {
  kLoad = 0x03,
  kLoadFp = 0x07,
  kMiscMem = 0x0f,
  kOpImm = 0x13,
  kAuipc = 0x17,
  kOpImm32 = 0x1b,
  kStore = 0x23,
  kStoreFp = 0x27,
  kAmo = 0x2f,
  kOp = 0x33,
  kLui = 0x37,
  kOp32 = 0x3b,
  kMadd = 0x43,
  kMsub = 0x47,
  kNmsub = 0x4b,
  kNmadd = 0x4f,
  kOpFp = 0x53,
  kBranch = 0x63,
  kJalr = 0x67,
  kJal = 0x6f,
  kSystem = 0x73,
};

constexpr Encoding by_opcode(Opcode opcode, Format format, Execute execute) { return {0x7f, opcode, format, execute}; }

constexpr Encoding by_funct3(Opcode opcode, std::uint32_t funct3, Format format, Execute execute) {
  return {0x707f, opcode | funct3 << 12U, format, execute};
}

constexpr Encoding by_funct7(Opcode opcode, std::uint32_t funct3, std::uint32_t funct7, Execute execute,
                             Format format = Format::kR) {
  return {0xfe00707f, opcode | funct3 << 12U | funct7 << 25U, format, execute};
}

/// Bits `high` down to `low` of a word, moved to start at bit `to`.
constexpr std::uint32_t field(std::uint32_t word, unsigned high, unsigned low, unsigned to = 0) {
  return ((word >> low) & ((2U << (high - low)) - 1)) << to;
}

constexpr std::uint64_t sign_extend(std::uint64_t value, unsigned bits) {
  return static_cast<std::uint64_t>(static_cast<std::int64_t>(value << (64 - bits)) >> (64 - bits));
}

constexpr bool is_compressed(std::uint32_t word) { return (word & 3U) != 3U; }

std::span<const Encoding> integer_encodings();
std::span<const Encoding> multiply_encodings();
std::span<const Encoding> load_store_encodings();
std::span<const Encoding> atomic_encodings();
std::span<const Encoding> float_encodings();
std::span<const Encoding> system_encodings();

/// The 32-bit instruction that a compressed one stands for, or zero, which is illegal.
std::uint32_t expand(std::uint16_t compressed);

/// Any word decodes: what is no instruction traps when executed. A compressed one is in the low half.
Instruction decode(std::uint32_t word);

}  // namespace systole::riscv
