#pragma once

#include <cstdint>
#include <optional>

namespace systole::riscv {

struct State;

inline constexpr std::uint64_t kStatusMie = 1U << 3U;
inline constexpr std::uint64_t kStatusMpie = 1U << 7U;
inline constexpr std::uint64_t kStatusFsInitial = 1U << 13U;
inline constexpr std::uint64_t kStatusFs = 3U << 13U;  ///< All ones is "dirty", and zero "off".
inline constexpr std::uint64_t kVectored = 1;          ///< In mtvec.

inline constexpr unsigned kMcycle = 0xb00;
inline constexpr unsigned kMinstret = 0xb02;

/// The bits of the control and status registers that can change.
struct Csrs {
  std::uint64_t mstatus = kStatusFsInitial;
  std::uint64_t mie = 0;
  std::uint64_t mip = 0;
  std::uint64_t mtvec = 0;
  std::uint64_t mscratch = 0;
  std::uint64_t mepc = 0;
  std::uint64_t mcause = 0;
  std::uint64_t mtval = 0;
  std::uint64_t mhartid = 0;
  std::uint64_t fcsr = 0;
  std::uint64_t mcycle_offset = 0;  ///< From the true count, which a write leaves alone.
  std::uint64_t minstret_offset = 0;
};

/// Empty if there is no such register, or it belongs to an FPU that is off.
std::optional<std::uint64_t> read_csr(const State& state, unsigned number);
/// False in those cases too, and for a read-only register.
bool write_csr(State& state, unsigned number, std::uint64_t value);

}  // namespace systole::riscv
