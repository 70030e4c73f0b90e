#pragma once

#include <array>
#include <cstdint>
#include <systole/numerics/aligned_vector.hpp>
#include <systole/ptx/kernel.hpp>
#include <systole/sm/scratchpad.hpp>
#include <systole/sm/timed_code.hpp>
#include <systole/sm/work_groups.hpp>
#include <vector>

namespace systole::sm {

using ptx::LaneMask;
struct Block;

/// In the order of KernelProfile::kStalls.
enum class Stall : std::uint8_t { kMemory, kBarrier, kPipe, kDependency };

/// A tick, and what is waited for until then. Later ones compare as greater.
class Readiness {
 public:
  Readiness() = default;
  Readiness(Tick tick, Stall cause) : word_(tick << 2U | static_cast<unsigned>(cause)) {}

  Tick tick() const { return word_ >> 2U; }
  Stall cause() const { return static_cast<Stall>(word_ & 3U); }
  bool operator<(const Readiness& other) const { return word_ < other.word_; }

 private:
  std::uint64_t word_ = 0;
};

/// The lanes of a register that have no value in a timing-only run.
struct Unknown {
  LaneMask lanes = 0;
  Origin origin = 0;

  void add(LaneMask more, Origin its) {
    if (more != 0 && its != 0) {
      lanes |= more;
      origin = its;
    }
  }
};

struct RegisterState {
  Readiness ready;
  Unknown unknown;
};

enum class Wait : std::uint8_t {
  kNone,
  kYield,      ///< It polls, and lets the warp's other lanes run first.
  kLanes,      ///< For other lanes to reach the instruction.
  kBarrier,    ///< Its key is the barrier's number.
  kMbarrier,   ///< Its key is the address.
  kCluster,    ///< At the cluster's barrier.
  kGrid,       ///< For the kernel before.
  kRegisters,  ///< For other warps to give some up.
  kWork,       ///< For the warp's own copies or stores.
};

/// Lanes of a warp that are at one instruction.
struct Split {
  std::uint32_t pc = 0;
  LaneMask lanes = 0;
  Wait wait = Wait::kNone;
  std::uint32_t key = 0;
};

struct Warp {
  Warp(Block& its_block, unsigned its_index);

  std::uint8_t scheduler = 0;
  std::uint16_t seat = 0;  ///< Among that one's warps.

  // The lanes that run. With none, all wait or have ended.
  std::uint32_t pc = 0;
  LaneMask active = 0;
  LaneMask alive = 0;
  std::uint32_t meeting_pc = ~0U;  ///< The lowest of the other lanes that could run.

  const TimedCode* code;
  const Step* steps;
  ptx::Lanes lanes;
  AlignedVector<RegisterState> scoreboard;
  const std::uint32_t* entry_of;
  Block& block;

  Tick issued = 0;            ///< The tick after its latest issue.
  Readiness held;             ///< By a branch, a barrier or a wait.
  std::uint32_t held_by = 0;  ///< That instruction.
  Readiness operands;         ///< Of its next instruction.
  Unknown unknown_inputs;     ///< Of that instruction.
  unsigned loads_out = 0;     ///< Of which the data has yet to come through the socket.

  Cycles started;
  unsigned index;          ///< In its block.
  unsigned slot = 0;       ///< In its SM.
  unsigned registers = 0;  ///< Of a thread, which setmaxnreg changes.
  std::vector<Split> others;
  unsigned polls = 0;
  std::uint32_t suspensions = 0;  ///< Tells one time-out from the next.
  bool timed_out = false;
  std::uint32_t cluster_phase = 0;  ///< Of the barrier at which it last arrived, with these lanes.
  LaneMask cluster_arrivals = 0;
  std::array<WorkGroups, 3> groups;
  WorkGroups stores;
  AlignedVector<std::byte> file;
  Scratchpad local;

  WorkGroups& groups_of(ptx::Queue queue) { return groups[static_cast<std::size_t>(queue)]; }

  /// Sets some of the active lanes aside.
  void set_aside(const Split& split) {
    active &= ~split.lanes;
    others.push_back(split);
    if (split.wait == Wait::kNone) {
      meeting_pc = std::min(meeting_pc, split.pc);
    }
  }

  /// Makes the lanes with the lowest pc that can run the active ones, with all others that are there.
  void select();

  /// Lets the lanes that wait for this run again. False if there are none.
  bool release(Wait wait, std::uint32_t key);

  LaneMask waiting(Wait wait, std::uint32_t key) const;

  /// The active lanes for which an instruction's guard holds.
  LaneMask enabled(const ptx::Instruction& instruction) const {
    const LaneMask holds = *lanes.at<LaneMask>(*instruction.guard);
    return active & (instruction.guard_negated ? ~holds : holds);
  }

  /// One lane of a narrow or wide operand.
  std::uint64_t value(const ptx::Operand& operand, unsigned lane) const {
    return operand.width == ptx::Width::kWide ? lanes.at<std::uint64_t>(operand)[lane]
                                              : lanes.at<std::uint32_t>(operand)[lane];
  }

  /// Of an operand of any width.
  void set(const ptx::Operand& operand, unsigned lane, std::uint64_t bits) const {
    if (operand.width == ptx::Width::kWide) {
      lanes.at<std::uint64_t>(operand)[lane] = bits;
    } else if (operand.width == ptx::Width::kNarrow) {
      lanes.at<std::uint32_t>(operand)[lane] = static_cast<std::uint32_t>(bits);
    } else {
      LaneMask& mask = *lanes.at<LaneMask>(operand);
      mask = (mask & ~(1U << lane)) | (bits != 0 ? 1U << lane : 0);
    }
  }

  Unknown unknown_of(const ptx::Operand& operand) const {
    return operand.constant ? Unknown{} : scoreboard[entry_of[operand.index]].unknown;
  }
};

}  // namespace systole::sm
