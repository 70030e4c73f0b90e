#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <systole/common/units.hpp>
#include <systole/scalar/program.hpp>
#include <systole/scalar/trap.hpp>

namespace systole {

class KnownBytes;

namespace riscv {
struct State;
}

/// The values are the lines' bits in mip and mie.
enum class InterruptLine : std::uint16_t { kSoftware = 1U << 3U, kExternal = 1U << 11U };

/// An RV64IMAFC machine-mode interpreter with its own instruction and data memory. An instruction takes one cycle, and
/// so does entering a trap handler. It never calls out: `run` returns whenever it needs the world.
class Hart {
 public:
  struct Config {
    Address instruction_base = 0;
    Bytes instruction_size;
    Address data_base = 0;
    Bytes data_size;  ///< Allocated when touched.
    std::uint64_t hart_id = 0;
    std::optional<Address> stack_limit;  ///< The lowest address that the stack may use.
  };

  /// Why `run` returned. Until the reason is dealt with, `run` returns it again and uses no cycle.
  enum class Stop : std::uint8_t {
    kTimeUp,
    kAccess,   ///< See `access`; answer with `complete_access` or `fail_access`.
    kWaiting,  ///< A wfi has retired and mip & mie is zero.
    kFault,    ///< See `fault`. The instruction had no effect and pc still points at it.
  };

  /// A load or a store outside the hart's own memories. It may be misaligned.
  struct Access {
    Direction direction = Direction::kRead;
    Address address = 0;
    Bytes size;              ///< 1, 2, 4 or 8.
    std::uint64_t data = 0;  ///< What a store writes, zero-extended.
  };

  /// Starts at the program's entry with every register zero. Throws InputError if the program does not fit.
  Hart(const Config& config, std::shared_ptr<const Program> program);
  Hart(Hart&&) noexcept;
  Hart& operator=(Hart&&) noexcept;
  ~Hart();

  /// Executes until `now` reaches `until` or the hart must stop. `run(now() + 1_cycles)` is a single step.
  Stop run(Cycles until);

  /// While an access is pending, `now` and `pc` are those of its instruction; either answer then adds its one cycle.
  const Access& access() const;
  /// Only the low `size` bytes of a load's value count; a store ignores it.
  void complete_access(std::uint64_t value = 0);
  /// Raises an access-fault trap. If that is a fault, the next `run` says so.
  void fail_access();

  const HartFault& fault() const;

  Cycles now() const;
  /// Lets time pass without executing. Does nothing if `cycle` is not later than `now`.
  void advance_to(Cycles cycle);
  /// Unlike minstret, the program cannot change it.
  std::uint64_t instructions_retired() const;

  void set_interrupt(InterruptLine line, bool level);
  bool interrupt_enabled(InterruptLine line) const;
  std::uint64_t mie() const;

  const Program& program() const;
  Address pc() const;
  /// Also abandons a pending access, a wait or a fault.
  void set_pc(Address pc);

  /// Integer and floating-point registers 0 to 31, the latter as bits.
  std::uint64_t x(unsigned index) const;
  void set_x(unsigned index, std::uint64_t value);
  std::uint32_t f(unsigned index) const;
  void set_f(unsigned index, std::uint32_t bits);

  /// Empty, or false, if there is no such register or it cannot be written.
  std::optional<std::uint64_t> csr(unsigned number) const;
  bool set_csr(unsigned number, std::uint64_t value);

  /// False, with nothing copied, unless the range lies in one of the hart's memories: data memory, for a write.
  bool read_memory(Address address, std::span<std::byte> bytes) const;
  bool write_memory(Address address, std::span<const std::byte> bytes);

  /// While this is not null, a load of data memory that it does not know, by offset, is a fault, and stores teach it.
  void track_known_bytes(KnownBytes* known);

 private:
  std::shared_ptr<const Program> program_;
  std::unique_ptr<riscv::State> state_;
};

}  // namespace systole
