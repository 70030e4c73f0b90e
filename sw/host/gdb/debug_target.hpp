#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <systole/common/units.hpp>

namespace systole::gdb {

/// Registers go by GDB's numbers: x0 to x31, pc, f0 to f31, and then CSR n at kFirstCsr + n.
inline constexpr unsigned kPc = 32;
inline constexpr unsigned kFirstFloat = 33;
inline constexpr unsigned kFirstCsr = 65;

/// Stopped cores, numbered from 0. Nothing or false means that an access was refused.
class DebugTarget {
 public:
  virtual ~DebugTarget() = default;
  virtual unsigned cores() const = 0;
  virtual std::string describe(unsigned core) const = 0;
  virtual std::optional<std::uint64_t> read_register(unsigned core, unsigned number) = 0;
  virtual bool write_register(unsigned core, unsigned number, std::uint64_t value) = 0;

  /// How many of the first bytes could be read.
  virtual std::size_t read_memory(unsigned core, Address address, std::span<std::byte> bytes) = 0;
  virtual bool write_memory(unsigned core, Address address, std::span<const std::byte> bytes) = 0;
};

}  // namespace systole::gdb
