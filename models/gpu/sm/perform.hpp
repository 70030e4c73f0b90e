#pragma once

#include <string_view>
#include <systole/sm/access_pattern.hpp>
#include <systole/sm/sm_core.hpp>

// What an SM does for each action but Compute. A guest's mistake throws ptx::Fault.
namespace systole::sm {

/// One instruction of one warp, as it issues.
struct Issue {
  SmCore& core;
  Warp& warp;
  const ptx::Instruction& instruction;
  const Step& step;
  LaneMask lanes;  ///< Those that are active and enabled; never none.
  Tick now;
  Readiness result;            ///< Of its outputs.
  std::uint32_t next;          ///< Where the lanes go that are still active afterwards.
  Unknown unknown{};           ///< Of its outputs.
  unsigned known_outputs = 0;  ///< A bit for each that has values all the same.

  const SmConfig& config() const { return core.config(); }
  Block& block() const { return warp.block; }
  KernelProfile& profile() const { return warp.block.grid.profile; }
  const ptx::Operand& input(std::size_t index) const { return instruction.inputs[index]; }

  /// Stops a timing-only run in which `what` would depend on a value that it does not have.
  void require_known(const ptx::Operand& operand, std::string_view what) const {
    if (const Unknown its = warp.unknown_of(operand); (its.lanes & lanes) != 0) {
      refuse_unknown(its.origin, what);
    }
  }
  [[noreturn]] void refuse_unknown(Origin origin, std::string_view what) const;

  /// An input that steers the instruction.
  std::uint64_t known(std::size_t index, unsigned lane) const {
    require_known(input(index), "an operand");
    return warp.value(input(index), lane);
  }

  void hold(Tick until, Stall cause) const { warp.held = {until, cause}; }

  /// The lanes sleep until they are released, and then execute it again.
  void retry(Wait wait, std::uint32_t key, Stall cause) const {
    warp.set_aside({warp.pc, lanes, wait, key});
    hold(now, cause);
  }
};

// control_flow.cpp
void perform(Issue& issue, const ptx::Nothing& action);
void perform(Issue& issue, const ptx::ReadSpecial& action);
void perform(Issue& issue, const ptx::Branch& action);
void perform(Issue& issue, const ptx::Jump& action);
void perform(Issue& issue, const ptx::Exit& action);
void perform(Issue& issue, const ptx::Sleep& action);
void perform(Issue& issue, const ptx::SampledBound& action);
void perform(Issue& issue, const ptx::Lap& action);

/// For a diverged warp at an instruction that needs other lanes. False if the active lanes have changed instead.
bool gather(Warp& warp, const ptx::Instruction& instruction);

// barriers.cpp
void perform(Issue& issue, const ptx::Barrier& action);
void perform(Issue& issue, const ptx::WarpBarrier& action);
void perform(Issue& issue, const ptx::ClusterBarrier& action);
void perform(Issue& issue, const ptx::Fence& action);
void perform(Issue& issue, const ptx::SetRegisters& action);
void perform(Issue& issue, const ptx::GridDependency& action);

/// No barrier waits for lanes that have just ended.
void leave_barriers(Issue& issue);

// mbarriers.cpp
void perform(Issue& issue, const ptx::Mbarrier& action);

// accesses.cpp
void perform(Issue& issue, const ptx::Load& action);
void perform(Issue& issue, const ptx::Store& action);
void perform(Issue& issue, const ptx::Prefetch& action);
void perform(Issue& issue, const ptx::LoadMatrix& action);
void perform(Issue& issue, const ptx::StoreMatrix& action);

// atomics.cpp
void perform(Issue& issue, const ptx::Atomic& action);

// async_work.cpp
void perform(Issue& issue, const ptx::AsyncCopy& action);
void perform(Issue& issue, const ptx::GroupProduct& action);
void perform(Issue& issue, const ptx::Commit& action);
void perform(Issue& issue, const ptx::WaitGroups& action);

/// Adds work to a group of the warp's. The function returned says when its source was read and when it was done.
std::function<void(Tick, Tick)> promise_work(Issue& issue, WorkGroups& groups);

// bulk_copies.cpp
void perform(Issue& issue, const ptx::BulkCopy& action);
void perform(Issue& issue, const ptx::TensorCopy& action);

// diagnoses.cpp
void perform(Issue& issue, const ptx::Trap& action);
void perform(Issue& issue, const ptx::Print& action);
void perform(Issue& issue, const ptx::FailAssertion& action);

}  // namespace systole::sm
