// Zicsr, Zifencei, fences, and the machine-mode instructions.

#include <array>
#include <systole/scalar/isa/state.hpp>

namespace systole::riscv {
namespace {

enum class Change : std::uint8_t { kWrite, kSet, kClear };

template <Change How, bool Immediate>
Address access_csr(State& s, const Instruction& i, Address pc) {
  const unsigned number = field(i.word(), 31, 20);
  const std::uint64_t operand = Immediate ? i.rs1 : s.x[i.rs1];
  const auto old = read_csr(s, number);
  if (!old) {
    return s.raise_illegal(pc);
  }
  if (How == Change::kWrite || i.rs1 != 0) {
    const std::uint64_t modified = How == Change::kSet ? *old | operand : *old & ~operand;
    const std::uint64_t value = How == Change::kWrite ? operand : modified;
    // A write to a counter replaces the step that this instruction is about to add.
    const std::uint64_t own_step = number == kMcycle || number == kMinstret ? 1 : 0;
    if (!write_csr(s, number, value - own_step)) {
      return s.raise_illegal(pc);
    }
    s.end_burst();
  }
  s.x[i.rd] = *old;
  return pc + 4;
}

/// Accesses finish in order, and code in data memory is decoded afresh each time, so there is nothing to wait for.
Address fence(State& /*unused*/, const Instruction& /*unused*/, Address pc) { return pc + 4; }

Address ecall(State& s, const Instruction& /*unused*/, Address pc) {
  return s.raise({TrapCause::kEnvironmentCall, pc, 0});
}

Address ebreak(State& s, const Instruction& /*unused*/, Address pc) {
  return s.raise({TrapCause::kBreakpoint, pc, pc});
}

Address mret(State& s, const Instruction& /*unused*/, Address /*unused*/) {
  s.csr.mstatus = (s.csr.mstatus & kStatusFs) | kStatusMpie | ((s.csr.mstatus & kStatusMpie) != 0 ? kStatusMie : 0);
  s.reservation.reset();
  s.end_burst();
  return s.csr.mepc;
}

Address wfi(State& s, const Instruction& /*unused*/, Address pc) {
  if ((s.csr.mip & s.csr.mie) == 0) {
    s.suspend(Hart::Stop::kWaiting);
  }
  return pc + 4;
}

constexpr Encoding exactly(std::uint32_t word, Execute execute) { return {0xffffffff, word, Format::kR, execute}; }

constexpr std::array kEncodings{
    by_funct3(kSystem, 1, Format::kR, access_csr<Change::kWrite, false>),
    by_funct3(kSystem, 2, Format::kR, access_csr<Change::kSet, false>),
    by_funct3(kSystem, 3, Format::kR, access_csr<Change::kClear, false>),
    by_funct3(kSystem, 5, Format::kR, access_csr<Change::kWrite, true>),
    by_funct3(kSystem, 6, Format::kR, access_csr<Change::kSet, true>),
    by_funct3(kSystem, 7, Format::kR, access_csr<Change::kClear, true>),
    by_funct3(kMiscMem, 0, Format::kI, fence),
    by_funct3(kMiscMem, 1, Format::kI, fence),
    exactly(0x00000073, ecall),
    exactly(0x00100073, ebreak),
    exactly(0x30200073, mret),
    exactly(0x10500073, wfi),
};

}  // namespace

std::span<const Encoding> system_encodings() { return kEncodings; }

}  // namespace systole::riscv
