#include <systole/gpu/sampling/like_kernels.hpp>
#include <utility>

namespace systole::sampling {

void LikeKernels::Record::repeat(std::span<Unit* const> units) const {
  for (std::size_t i = 0; i < before.size(); ++i) {
    units[first_unit + i]->extrapolate(before[i], after[i], 1, 1);
  }
}

std::vector<UnitRecord> LikeKernels::records_of(std::span<Unit* const> units, Cycles now) {
  std::vector<UnitRecord> records;
  for (const Unit* unit : units) {
    records.push_back(unit->record(now));
  }
  return records;
}

bool LikeKernels::is_worth_reusing(const Kind& kind, const StreamCommand& command) {
  constexpr std::uint64_t kOfALaunch = 1000;
  constexpr std::uint64_t kRepeatsInBudget = 20;
  const auto& launch = std::get<KernelLaunch>(command.work);
  if (command.mode == LaunchMode::kCollective) {
    // All GPUs must decide alike. A brief collective's first launch may have spent its time waiting for a late peer.
    return kind.started >= (launch.sampled_steps != 0 ? 1 : 2);
  }
  // A short run stays exact. But once a kernel is left out, L2 lacks what it wrote, so the records are the truer.
  const std::uint64_t warps = launch.grid.volume() * ceil_div(launch.block.volume(), 32);
  repeated_work_ += kOfALaunch + (kind.record ? kind.record->outcome.profile.instructions
                                              : warps * launch.kernel->code.instructions.size());
  return repeated_work_ >= budget_ / kRepeatsInBudget;
}

bool LikeKernels::stands_in_for(const StreamCommand& command, Taker take) {
  Kind& kind = kinds_[command.likeness];
  if (kind.started == 0 || !is_worth_reusing(kind, command)) {
    ++kind.started;
    return false;
  }
  if (kind.record) {
    take(*kind.record);
  } else {
    kind.waiting.push_back(std::move(take));
  }
  return true;
}

void LikeKernels::keep(std::size_t likeness, Record record) {
  Kind& kind = kinds_[likeness];
  kind.record = std::move(record);
  for (const Taker& take : std::exchange(kind.waiting, {})) {
    take(*kind.record);
  }
}

}  // namespace systole::sampling
