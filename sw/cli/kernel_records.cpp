#include "kernel_records.hpp"

#include <algorithm>
#include <map>
#include <systole/config/text_file.hpp>

namespace systole::cli {
namespace {

constexpr std::size_t kHotLines = 10;

KernelRecord::Stalls no_stalls() {
  KernelRecord::Stalls stalls;
  for (const State cause : KernelProfile::kStalls) {
    stalls.by_cause.emplace_back(cause, 0);
  }
  return stalls;
}

void add_stalls(KernelRecord::Stalls& stalls, const KernelProfile::Site& site) {
  for (std::size_t i = 0; i < site.stalls.size(); ++i) {
    stalls.by_cause[i].second += site.stalls[i];
  }
}

/// Several instructions may come from one line.
std::vector<KernelRecord::Line> hot_lines(const ptx::Kernel& kernel, const KernelProfile& profile) {
  std::map<std::uint32_t, KernelRecord::Line> by_number;
  for (std::size_t i = 0; i < profile.sites.size(); ++i) {
    const std::uint32_t number = kernel.code.instructions[i].line;
    KernelRecord::Line& line = by_number.try_emplace(number, KernelRecord::Line{number, no_stalls()}).first->second;
    line.issued += profile.sites[i].issued;
    add_stalls(line.stalls, profile.sites[i]);
  }
  std::vector<KernelRecord::Line> lines;
  for (auto& [number, line] : by_number) {
    if (line.stalls.total() > 0) {
      lines.push_back(std::move(line));
    }
  }
  std::ranges::sort(lines, [](const auto& a, const auto& b) {
    return std::pair(b.stalls.total(), a.number) < std::pair(a.stalls.total(), b.number);
  });
  lines.resize(std::min(lines.size(), kHotLines));
  for (KernelRecord::Line& line : lines) {
    const auto source = std::ranges::find(kernel.source, line.number, &ptx::Kernel::SourceLine::line);
    if (source != kernel.source.end()) {
      line.text = one_line(source->text);
      line.origin = source->origin;
    }
  }
  return lines;
}

}  // namespace

KernelRecord kernel_record(const KernelLaunch& launch, const CommandOutcome& outcome, const GpuConfig& gpu) {
  const KernelProfile& profile = outcome.profile;
  const BlockNeeds needs = needs_of(launch, gpu.sm);
  const auto sizes = [](const ptx::Dim3& dim) { return KernelRecord::Sizes{dim.x, dim.y, dim.z}; };
  const double sm_cycles = (outcome.end - outcome.start).real() *
                           static_cast<double>(std::min<std::uint64_t>(gpu.sm_count, launch.grid.volume()));
  KernelRecord record{
      .entry = launch.kernel->name,
      .file = launch.kernel->file,
      .grid = sizes(launch.grid),
      .block = sizes(launch.block),
      .cluster = sizes(launch.cluster),
      .registers = needs.registers,
      .registers_estimated = launch.registers == 0,
      .shared = needs.shared,
      .occupancy = {outcome.occupancy.blocks_per_sm, std::string(name_of(outcome.occupancy.limit)),
                    outcome.occupancy.blocks_per_sm * needs.warps(), gpu.sm.warps,
                    sm_cycles > 0 ? static_cast<double>(profile.warp_cycles) / sm_cycles : 0},
      .instructions = profile.instructions,
      .thread_instructions = profile.thread_instructions,
      .global_requests = profile.global_requests,
      .global_sectors = profile.global_sectors,
      .shared_requests = profile.shared_requests,
      .shared_passes = profile.shared_passes,
      .bank_conflicts = profile.bank_conflicts,
      .l1 = {profile.l1_hits, profile.l1_misses},
      .l2 = {profile.l2_hits, profile.l2_misses},
      .stalls = no_stalls(),
      .hot_lines = hot_lines(*launch.kernel, profile),
      .simulated_blocks = outcome.simulated_blocks,
      .simulated_work = outcome.simulated_work,
  };
  for (const KernelProfile::Site& site : profile.sites) {
    add_stalls(record.stalls, site);
  }
  return record;
}

}  // namespace systole::cli
