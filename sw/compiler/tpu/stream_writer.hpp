#pragma once

#include <array>
#include <cstddef>
#include <map>
#include <optional>
#include <span>
#include <systole/common/units.hpp>
#include <systole/hal/kernels/graph_stream.hpp>
#include <systole/hal/vpu_registers.hpp>
#include <vector>

namespace systole::compiler::tpu {

/// A vector program in device memory.
struct ProgramCode {
  Address address = 0;
  std::uint32_t words = 0;
  bool steers = false;  ///< See hal::vpu::kSteers.

  bool operator==(const ProgramCode&) const = default;
};

/// What a unit is to do.
struct Order {
  std::vector<std::uint64_t> words{};  ///< Its descriptor.
  std::uint32_t unused = 0;            ///< A bit for each word that the unit will not look at, or that terms give.
  std::optional<ProgramCode> program{};
  std::vector<hal::graph::Term> terms{};  ///< Their targets are numbers of words, plus 1.
  std::uint32_t repeats = 1;
  hal::Site site{};

  /// Whether the firmware may leave it out, so that it can neither wait nor signal.
  bool skips() const;
};

/// Writes one core's records.
class StreamWriter {
 public:
  /// The last slot of the VPU is left to collectives.
  static constexpr unsigned kCollectiveSlot = hal::vpu::kProgramSlots - 1;

  /// No record is longer.
  static constexpr Bytes kLeastPage{1536};

  using Goals = std::span<const hal::SemaphoreCount>;

  /// The firmware fetches pages with the DMA engine at `page_engine`.
  StreamWriter(Bytes page, Address page_engine) : page_(page.count()), page_engine_(page_engine) {}

  void command(Address unit, Order order, Goals goals, hal::SemaphoreCount signal);
  void wait(Goals goals) { write_goals(hal::graph::Kind::kWait, goals); }
  void rebase(Goals goals) { write_goals(hal::graph::Kind::kRebase, goals); }
  void start_collective(Address arguments, std::uint32_t step);
  void finish_collective();

  /// Jumps to `step` arrive here.
  void label(std::uint32_t step);
  void jump(std::uint32_t from, std::uint32_t step, Address unless);

  std::uint64_t size() const { return bytes_.size(); }

  /// Whole pages.
  std::vector<std::byte> finish() &&;

 private:
  using Shadow = std::array<std::optional<std::uint64_t>, hal::queue::kDescriptorWords>;

  template <class T>
  void put(const T& value);

  void begin(hal::graph::Kind kind, Address address, std::size_t goals, std::uint64_t most_bytes);
  void poke(Address address, std::uint64_t value);
  void write_goals(hal::graph::Kind kind, Goals goals);
  unsigned slot_of(const ProgramCode& program);

  std::uint64_t page_;
  Address page_engine_;
  std::vector<std::byte> bytes_;
  std::size_t record_ = 0;  ///< Where the latest one starts.

  std::map<Address, Shadow> shadows_;  ///< What each unit's descriptor is known to hold.
  bool collecting_ = false;
  std::array<ProgramCode, kCollectiveSlot> slots_{};
  unsigned next_slot_ = 0;

  std::map<std::uint32_t, std::uint64_t> labels_;
  std::vector<std::pair<std::size_t, std::uint32_t>> jumps_;  ///< Where a target goes, and its step.
};

}  // namespace systole::compiler::tpu
