#include <systole/gpu/sampling/like_kernels.hpp>

namespace systole::sampling {

void LikeKernels::Record::repeat() const {
  for (std::size_t i = 0; i < units.size(); ++i) {
    units[i]->extrapolate(before[i], after[i], 1, 1);
  }
}

std::vector<UnitRecord> LikeKernels::records_of(std::span<Unit* const> units, Cycles now) {
  std::vector<UnitRecord> records;
  for (const Unit* unit : units) {
    records.push_back(unit->record(now));
  }
  return records;
}

const LikeKernels::Record* LikeKernels::stand_in_for(const StreamCommand& command) {
  constexpr unsigned kOftenEnough = 16;
  constexpr std::uint64_t kBriefInBudget = 200;
  const auto found = records_.find(command.likeness);
  if (found == records_.end()) {
    return nullptr;
  }
  const Record& record = found->second;
  if (command.mode == LaunchMode::kCollective) {
    // All GPUs must decide alike, so only the count matters. The first may have waited for a late peer.
    return record.times >= 2 ? &record : nullptr;
  }
  // A short run stays exact. But once a kernel is left out, L2 lacks what it wrote, so the records are the truer.
  reusing_ = reusing_ || record.times >= kOftenEnough || record.outcome.simulated_work < 1 ||
             record.outcome.profile.instructions >= budget_ / kBriefInBudget;
  return reusing_ ? &record : nullptr;
}

void LikeKernels::keep(std::size_t likeness, const CommandOutcome& outcome, std::span<Unit* const> units,
                       std::span<const UnitRecord> before) {
  Record& record = records_[likeness];
  record = {outcome,
            {units.begin(), units.end()},
            {before.begin(), before.end()},
            records_of(units, outcome.end),
            record.times + 1};
}

}  // namespace systole::sampling
