#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <optional>
#include <systole/scalar/hart.hpp>
#include <systole/scalar/isa/csr.hpp>
#include <systole/scalar/isa/instruction.hpp>
#include <systole/scalar/local_memory.hpp>
#include <systole/scalar/trap.hpp>

namespace systole::riscv {

static_assert(std::endian::native == std::endian::little, "guest values are copied to and from memory as they are");

inline constexpr unsigned kStackPointer = 2;

/// What becomes of a loaded value.
enum class Destination : std::uint8_t { kNone, kSigned, kUnsigned, kFloat };

struct PendingAccess {
  Hart::Access access;
  Destination destination = Destination::kNone;
  std::uint8_t rd = 0;
  Address next_pc = 0;
};

/// Everything that instructions act on. Functions that return an address give the pc to go on from.
struct State {
  State(const Hart::Config& config, const Program& program);

  /// Enters the trap handler, or stops with a fault if none can run.
  Address raise(const Trap& trap);
  Address raise_illegal(Address at);
  Address raise_stack_overflow(Address at, Address address);

  /// The instruction at an address in either memory.
  std::optional<std::uint32_t> fetch(Address at) const;

  void suspend(Hart::Stop reason) {
    stop = reason;
    end_burst();
  }

  /// Interrupts are looked for between bursts only, so whatever may enable one ends the burst.
  void end_burst() { burst_end = 0; }

  void deliver(Destination destination, unsigned rd, std::uint64_t value, unsigned bits) {
    if (destination == Destination::kFloat) {
      set_float(rd, static_cast<std::uint32_t>(value));
    } else if (destination != Destination::kNone) {
      x[rd] = destination == Destination::kSigned ? sign_extend(value, bits) : value;
    }
  }

  bool float_enabled() const { return (csr.mstatus & kStatusFs) != 0; }
  void set_float(unsigned index, std::uint32_t bits) {
    f[index] = bits;
    csr.mstatus |= kStatusFs;
  }

  std::uint64_t retired() const { return cycle - unretired; }

  std::array<std::uint64_t, 32> x{};  ///< Instructions may write x[0]; the hart clears it after each.
  std::array<std::uint32_t, 32> f{};
  Address pc;  ///< Stale during a burst.
  std::uint64_t cycle = 0;
  std::uint64_t burst_end = 0;
  std::uint64_t unretired = 0;  ///< Cycles spent waiting or trapping. Counting these spares a count per instruction.
  Address stack_limit;          ///< Zero, which nothing is below, for none.
  LocalMemory memory;
  Csrs csr;
  std::optional<Address> reservation;
  std::optional<Hart::Stop> stop;
  PendingAccess pending;
  Trap last_trap;
  std::optional<std::uint64_t> retired_at_last_trap;
  HartFault fault;
};

}  // namespace systole::riscv
