#include <systole/scalar/isa/state.hpp>

namespace systole::riscv {

State::State(const Hart::Config& config, const Program& program)
    : pc(program.entry()), stack_limit(config.stack_limit.value_or(0)), memory(config, program) {
  csr.mhartid = config.hart_id;
}

Address State::raise(const Trap& trap) {
  const auto cause = static_cast<std::uint64_t>(trap.cause);
  const bool interrupt = (cause & kInterruptCause) != 0;
  const Address base = csr.mtvec & ~kVectored;
  if (csr.mtvec == 0 || trap.cause == TrapCause::kStackOverflow || trap.cause == TrapCause::kUnknownValue) {
    fault = {trap, false, {}};
    suspend(Hart::Stop::kFault);
    return trap.pc;
  }
  if (!interrupt && trap.pc == base) {
    // The program may also have jumped here, with no trap before this one.
    const bool just_trapped = retired_at_last_trap == retired();
    fault = {just_trapped ? last_trap : trap, true, trap};
    suspend(Hart::Stop::kFault);
    return trap.pc;
  }
  last_trap = trap;
  retired_at_last_trap = retired();
  csr.mepc = trap.pc;
  csr.mcause = cause;
  csr.mtval = trap.tval;
  csr.mstatus = (csr.mstatus & kStatusFs) | ((csr.mstatus & kStatusMie) != 0 ? kStatusMpie : 0);
  reservation.reset();
  ++unretired;
  return interrupt && (csr.mtvec & kVectored) != 0 ? base + 4 * (cause & ~kInterruptCause) : base;
}

Address State::raise_illegal(Address at) { return raise({TrapCause::kIllegalInstruction, at, fetch(at).value_or(0)}); }

Address State::raise_stack_overflow(Address at, Address address) {
  return raise({TrapCause::kStackOverflow, at, address});
}

std::optional<std::uint32_t> State::fetch(Address at) const {
  std::uint32_t word = 0;
  const auto bytes = std::as_writable_bytes(std::span(&word, 1));
  if (memory.read(at, bytes.first(2)) && (is_compressed(word) || memory.read(at + 2, bytes.last(2)))) {
    return word;
  }
  return std::nullopt;
}

}  // namespace systole::riscv
