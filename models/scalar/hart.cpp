#include <stdexcept>
#include <systole/scalar/hart.hpp>
#include <systole/scalar/isa/state.hpp>
#include <utility>

namespace systole {
namespace {

using riscv::kStackPointer;
using riscv::State;

[[gnu::noinline]] Address execute_undecoded(State& s, Address pc) {
  const auto word = s.fetch(pc);
  if (!word) {
    // tval names the half that is missing.
    const bool starts_inside = s.memory.touches_data(pc, 1) || s.memory.touches_instructions(pc, 1);
    return s.raise({TrapCause::kFetchAccess, pc, starts_inside ? pc + 2 : pc});
  }
  const riscv::Instruction instruction = riscv::decode(*word);
  return instruction.execute(s, instruction, pc);
}

/// Ends the instruction at `pc`, undoing it if it took the stack pointer down across the limit.
inline Address finish(State& s, Address pc, Address next_pc, std::uint64_t old_sp) {
  s.x[0] = 0;
  if (s.x[kStackPointer] < s.stack_limit && old_sp >= s.stack_limit) [[unlikely]] {
    return s.raise_stack_overflow(pc, std::exchange(s.x[kStackPointer], old_sp));
  }
  return next_pc;
}

/// Counts the cycle of a step, unless the step stopped short of happening.
void count_cycle(State& s) {
  if (s.stop != Hart::Stop::kAccess && s.stop != Hart::Stop::kFault) {
    ++s.cycle;
  }
}

/// Executes one instruction or more, during which no interrupt can become due.
void run_burst(State& s, const Program& program, std::uint64_t until) {
  const std::span<const riscv::Instruction> decoded = program.decoded();
  const Address base = program.code().address;
  Address pc = s.pc;
  s.burst_end = until;
  for (std::uint64_t cycle = s.cycle; cycle < s.burst_end; ++cycle) {
    s.cycle = cycle;
    const std::uint64_t sp = s.x[kStackPointer];
    const std::uint64_t slot = (pc - base) / 2;
    Address next_pc = 0;
    if (slot < decoded.size()) [[likely]] {
      next_pc = decoded[slot].execute(s, decoded[slot], pc);
    } else {
      next_pc = execute_undecoded(s, pc);
    }
    pc = finish(s, pc, next_pc, sp);
  }
  s.pc = pc;
}

std::uint64_t bit_of(InterruptLine line) { return static_cast<std::uint64_t>(line); }

}  // namespace

Hart::Hart(const Config& config, std::shared_ptr<const Program> program)
    : program_(std::move(program)), state_(std::make_unique<State>(config, *program_)) {}

Hart::Hart(Hart&&) noexcept = default;
Hart& Hart::operator=(Hart&&) noexcept = default;
Hart::~Hart() = default;

Hart::Stop Hart::run(Cycles until) {
  State& s = *state_;
  if (s.stop == Stop::kWaiting && (s.csr.mip & s.csr.mie) != 0) {
    s.stop.reset();
  }
  while (!s.stop && s.cycle < until.count()) {
    const std::uint64_t due = (s.csr.mstatus & riscv::kStatusMie) != 0 ? s.csr.mip & s.csr.mie : 0;
    if (due != 0) {
      const bool external = (due & bit_of(InterruptLine::kExternal)) != 0;
      s.pc = s.raise({external ? TrapCause::kExternalInterrupt : TrapCause::kSoftwareInterrupt, s.pc, 0});
    } else {
      run_burst(s, *program_, until.count());
    }
    count_cycle(s);
  }
  return s.stop.value_or(Stop::kTimeUp);
}

const Hart::Access& Hart::access() const { return state_->pending.access; }

void Hart::complete_access(std::uint64_t value) {
  State& s = *state_;
  if (s.stop != Stop::kAccess) {
    throw std::logic_error("Hart::complete_access: no access is pending");
  }
  s.stop.reset();
  const auto bits = static_cast<unsigned>(8 * s.pending.access.size.count());
  const std::uint64_t sp = s.x[kStackPointer];
  s.deliver(s.pending.destination, s.pending.rd, value & (~std::uint64_t{0} >> (64 - bits)), bits);
  s.pc = finish(s, s.pc, s.pending.next_pc, sp);
  count_cycle(s);
}

void Hart::fail_access() {
  State& s = *state_;
  if (s.stop != Stop::kAccess) {
    throw std::logic_error("Hart::fail_access: no access is pending");
  }
  s.stop.reset();
  const Access& failed = s.pending.access;
  s.pc = s.raise(
      {failed.direction == Direction::kRead ? TrapCause::kLoadAccess : TrapCause::kStoreAccess, s.pc, failed.address});
  count_cycle(s);
}

const HartFault& Hart::fault() const { return state_->fault; }

Cycles Hart::now() const { return Cycles{state_->cycle}; }

void Hart::advance_to(Cycles cycle) {
  if (cycle > now()) {
    state_->unretired += (cycle - now()).count();
    state_->cycle = cycle.count();
  }
}

std::uint64_t Hart::instructions_retired() const { return state_->retired(); }

void Hart::set_interrupt(InterruptLine line, bool level) {
  state_->csr.mip = level ? state_->csr.mip | bit_of(line) : state_->csr.mip & ~bit_of(line);
}

bool Hart::interrupt_enabled(InterruptLine line) const { return (mie() & bit_of(line)) != 0; }

std::uint64_t Hart::mie() const { return state_->csr.mie; }

const Program& Hart::program() const { return *program_; }

Address Hart::pc() const { return state_->pc; }

void Hart::set_pc(Address pc) {
  state_->pc = pc & ~Address{1};
  state_->stop.reset();
}

std::uint64_t Hart::x(unsigned index) const { return state_->x.at(index); }

void Hart::set_x(unsigned index, std::uint64_t value) { state_->x.at(index) = index == 0 ? 0 : value; }

std::uint32_t Hart::f(unsigned index) const { return state_->f.at(index); }

void Hart::set_f(unsigned index, std::uint32_t bits) { state_->f.at(index) = bits; }

std::optional<std::uint64_t> Hart::csr(unsigned number) const { return riscv::read_csr(*state_, number); }

bool Hart::set_csr(unsigned number, std::uint64_t value) { return riscv::write_csr(*state_, number, value); }

bool Hart::read_memory(Address address, std::span<std::byte> bytes) const {
  return state_->memory.read(address, bytes);
}

void Hart::track_known_bytes(KnownBytes* known) { state_->memory.track_known_bytes(known); }

bool Hart::write_memory(Address address, std::span<const std::byte> bytes) {
  // To the program this is another agent's store, which must fail a store-conditional.
  state_->reservation.reset();
  return state_->memory.write(address, bytes);
}

}  // namespace systole
