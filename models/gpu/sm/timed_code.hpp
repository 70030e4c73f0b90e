#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <systole/ptx/kernel.hpp>
#include <systole/sm/sm_config.hpp>
#include <vector>

namespace systole::sm {

struct Issue;

/// What a scheduler must find free to issue an instruction: a ptx::Pipe, or one of these.
inline constexpr std::uint8_t kGlobalPipe = ptx::kPipes;     ///< The load-store unit, with room on the way to L2.
inline constexpr std::uint8_t kWgmmaPipe = ptx::kPipes + 1;  ///< Room in the tensor core's queue.
inline constexpr std::size_t kGates = ptx::kPipes + 2;

/// Pipes keep time in these parts of a tick.
inline constexpr unsigned kPipeFraction = 4;

/// An instruction, with what one kind of SM needs to time it.
struct Step {
  const ptx::Instruction* instruction = nullptr;
  void (*perform)(Issue&) = nullptr;         ///< Null for a Compute.
  const std::uint32_t* registers = nullptr;  ///< Entries of the scoreboard.
  std::uint16_t reads = 0;  ///< The first of `registers`: its inputs and its guard. Its outputs follow.
  std::uint16_t writes = 0;
  std::uint32_t interval = 0;  ///< For which it holds its pipe, in parts of a tick.
  std::uint32_t latency = 0;
  float nominal_cycles = 0;  ///< For a matrix product: the whole SM's, at its peak rate.
  std::uint16_t slots = 0;   ///< Of its scheduler. With none it runs as soon as the warp reaches it.
  std::uint8_t pipe = 0;
  bool guarded = false;
  bool gathers = false;  ///< It waits for other lanes of its warp.
  bool mixes_lanes = false;
  bool spins = false;  ///< An mbarrier test in a loop that does nothing else, so it may as well wait.

  std::span<const std::uint32_t> read() const { return {registers, reads}; }
  std::span<const std::uint32_t> written() const { return {registers + reads, writes}; }
};

class TimedCode {
 public:
  /// The code must outlive this.
  TimedCode(const ptx::Code& code, const SmConfig& config);
  TimedCode(const TimedCode&) = delete;
  TimedCode& operator=(const TimedCode&) = delete;

  const Step* steps() const { return steps_.data(); }

  /// The size of a warp's scoreboard, and the entry of each of the code's registers.
  std::size_t entries() const { return entries_; }
  const std::uint32_t* entry_of() const { return entry_of_.data(); }

  /// The lines of the host's memory that `count` instructions from `pc` on are likely to touch, as offsets into a
  /// warp's scoreboard and into its register file.
  std::span<const std::uint32_t> scoreboard_lines(std::uint32_t pc, std::size_t count) const {
    return scoreboard_lines_.of(pc, count);
  }
  std::span<const std::uint32_t> file_lines(std::uint32_t pc, std::size_t count) const {
    return file_lines_.of(pc, count);
  }

 private:
  class Lines {
   public:
    void add(std::size_t offset);
    void end_instruction() { starts_.push_back(static_cast<std::uint32_t>(offsets_.size())); }
    std::span<const std::uint32_t> of(std::uint32_t pc, std::size_t count) const {
      return {offsets_.data() + starts_[pc], offsets_.data() + starts_[std::min(pc + count, starts_.size() - 1)]};
    }

   private:
    std::vector<std::uint32_t> offsets_;
    std::vector<std::uint32_t> starts_{0};
  };

  void list_lines(const Step& step, bool values);
  void number_entries(const ptx::Code& code);
  void list_registers(Step& step, bool continues_product);

  std::size_t entries_ = 0;
  std::vector<std::uint32_t> entry_of_;
  std::vector<std::uint32_t> registers_;
  std::vector<Step> steps_;
  Lines scoreboard_lines_;
  Lines file_lines_;
};

}  // namespace systole::sm
