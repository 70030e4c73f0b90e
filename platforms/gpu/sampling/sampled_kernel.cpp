#include <algorithm>
#include <cmath>
#include <systole/gpu/sampling/sampled_kernel.hpp>

namespace systole::sampling {
namespace {

/// The clock settles within two of its own periods of 2,048 cycles.
constexpr Cycles kSettling{4096};

void scale(std::uint64_t& count, double ratio) {
  count = static_cast<std::uint64_t>(std::round(static_cast<double>(count) * ratio));
}

void scale_profile(KernelProfile& profile, const Amounts& ratios) {
  for (KernelProfile::Site& site : profile.sites) {
    scale(site.issued, ratios[sm::kInstructions]);
    for (std::uint64_t& stall : site.stalls) {
      scale(stall, ratios[sm::kTime]);
    }
  }
  for (std::uint64_t* count : {&profile.instructions, &profile.thread_instructions, &profile.shared_requests,
                               &profile.shared_passes, &profile.bank_conflicts}) {
    scale(*count, ratios[sm::kInstructions]);
  }
  profile.l2_hits += profile.l2_misses;
  for (std::uint64_t* count :
       {&profile.global_requests, &profile.global_sectors, &profile.l1_hits, &profile.l1_misses, &profile.l2_hits}) {
    scale(*count, ratios[sm::kSectorsRead]);
  }
  scale(profile.l2_misses, ratios[sm::kSectorsMissed]);
  profile.l2_hits -= std::min(profile.l2_hits, profile.l2_misses);
  scale(profile.warp_cycles, ratios[sm::kTime]);
  scale(profile.tensor_flops, ratios[sm::kTensorFlops]);
  profile.tensor_cycles *= ratios[sm::kTensorFlops];
}

/// What a unit's counter grows with.
sm::Measure measure_of(const UnitRecord& unit, std::string_view counter) {
  if (counter == "throttled_cycles" || counter == "refreshes") {
    return sm::kTime;
  }
  if (unit.kind == "sm") {
    return counter == "tensor_cycles" ? sm::kTensorFlops : sm::kInstructions;
  }
  if (unit.kind == "link" || counter.find("write") != std::string_view::npos) {
    return sm::kSectorsWritten;
  }
  return unit.kind == "dram" || counter == "read_misses" ? sm::kSectorsMissed : sm::kSectorsRead;
}

}  // namespace

SampledKernel::SampledKernel(Sample sample, const GpuConfig& config, std::span<Unit* const> units)
    : sample_(std::move(sample)), config_(config), units_(units), histories_(sample_.kept.size()) {}

void SampledKernel::start_counting(Cycles now) {
  counted_from_ = now;
  before_.clear();
  for (const Unit* unit : units_) {
    before_.push_back(unit->record(now));
  }
}

void SampledKernel::record(const sm::Block& block, Cycles end) {
  if (block.rank != 0) {
    return;
  }
  const auto place = std::ranges::lower_bound(sample_.kept, block.cluster.index) - sample_.kept.begin();
  BlockHistory& history = histories_[static_cast<std::size_t>(place)];
  const Cycles warm = block.grid.started + config_.sm.power_onset + kSettling;
  history = {block.tally, block.loops, (warm - std::min(warm, block.given)).count()};
  history.total[sm::kTime] = (end - block.given).count();
}

Cycles SampledKernel::complete(Cycles now, KernelProfile& profile, CommandOutcome& outcome,
                               std::size_t first_unit) const {
  const Estimate estimate = extrapolate(sample_, histories_);
  const Cycles more{static_cast<std::uint64_t>(estimate.more_cycles)};
  const double blocks = static_cast<double>(sample_.steps.size()) / static_cast<double>(sample_.kept.size());
  scale_profile(profile, estimate.ratios);
  outcome.simulated_blocks = 1 / blocks;
  outcome.simulated_work = 1 / estimate.ratios[sm::kInstructions];

  std::vector<UnitRecord> growths;
  double written = 0;
  for (std::size_t i = 0; i < units_.size(); ++i) {
    UnitRecord& growth = growths.emplace_back(units_[i]->record(now));
    for (std::size_t k = 0; k < growth.counters.size(); ++k) {
      growth.counters[k].second -= before_[i].counters[k].second;
    }
    written += growth.kind == "cache" ? static_cast<double>(growth.counter("write_bytes")) : 0;
  }
  // L2 may have kept all that the sample wrote, but cannot keep more than its size.
  const double spilt = written * estimate.ratios[sm::kSectorsWritten] - config_.l2.size.real();
  for (std::size_t i = first_unit; i < units_.size(); ++i) {
    UnitRecord& growth = growths[i];
    for (std::size_t k = 0; k < growth.counters.size(); ++k) {
      auto& [name, count] = growth.counters[k];
      const sm::Measure measure = measure_of(growth, name);
      double whole = static_cast<double>(count) * (name == "blocks" ? blocks : estimate.ratios[measure]);
      if (name == "write_backs" || (growth.kind == "dram" && measure == sm::kSectorsWritten)) {
        whole = std::max(whole, name == "write_backs" ? spilt / 32 : spilt);
      }
      count = before_[i].counters[k].second + static_cast<std::uint64_t>(whole) - count;
    }
    // A link is busy for as long as its bytes take.
    const double more_time = growth.kind == "link" ? estimate.ratios[sm::kSectorsWritten] - 1
                                                   : more.real() / std::max(1.0, (now - counted_from_).real());
    units_[i]->extrapolate(before_[i], growth, more_time, 1);
  }
  return more;
}

}  // namespace systole::sampling
