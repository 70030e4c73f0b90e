#include <fmt/format.h>

#include <algorithm>
#include <ostream>
#include <span>
#include <systole/common/text.hpp>
#include <systole/report/kernel_text.hpp>
#include <systole/report/wording.hpp>

namespace systole {
namespace {

using report::percent;
using report::write_line;

constexpr std::size_t kLinesShown = 5;
constexpr std::size_t kLongestInstruction = 64;

std::string sizes_text(const KernelRecord::Sizes& sizes) {
  const std::size_t flat = sizes[1] > 1 ? 2 : 1;
  return fmt::format("{}", fmt::join(std::span(sizes).first(sizes[2] > 1 ? 3 : flat), "x"));
}

std::string launch_text(const KernelRecord& kernel) {
  const bool clustered = kernel.cluster != KernelRecord::Sizes{1, 1, 1};
  return fmt::format("{}: grid {}, block {}{}, {} registers{}, {} shared", kernel.entry, sizes_text(kernel.grid),
                     sizes_text(kernel.block), clustered ? ", cluster " + sizes_text(kernel.cluster) : "",
                     kernel.registers, kernel.registers_estimated ? " (estimated)" : "",
                     approximate_size(kernel.shared.real()));
}

std::string hits_text(const KernelRecord& kernel) {
  std::vector<std::string> parts;
  for (const auto& [name, cache] : {std::pair{"L1", kernel.l1}, {"L2", kernel.l2}}) {
    if (cache.reads() > 0) {
      parts.push_back(
          fmt::format("{} {} of {} sectors", name, percent(ratio_of(cache.hits, cache.reads())), cache.reads()));
    }
  }
  return list_of(parts, ", ");
}

std::string causes_text(const KernelRecord::Stalls& stalls) {
  auto causes = stalls.by_cause;
  std::ranges::sort(
      causes, [](const auto& a, const auto& b) { return std::pair(b.second, a.first) < std::pair(a.second, b.first); });
  std::vector<std::string> parts;
  for (const auto& [cause, cycles] : causes) {
    if (cycles > 0) {
      parts.push_back(fmt::format("{} {}", name_of(cause), percent(ratio_of(cycles, stalls.total()))));
    }
  }
  return list_of(parts, ", ");
}

std::string shortened(std::string text) {
  const auto [from, to] = std::ranges::unique(text, [](char a, char b) { return a == ' ' && b == ' '; });
  text.erase(from, to);
  return text.size() <= kLongestInstruction ? text : text.substr(0, kLongestInstruction - 3) + "...";
}

void write_hot_lines(std::ostream& out, const KernelRecord& kernel) {
  out << fmt::format("\n  {:>6}  {:<10}  {:>6}  of {}\n", "stalls", "mostly", "line", kernel.file);
  for (const auto& line : std::span(kernel.hot_lines).first(std::min(kernel.hot_lines.size(), kLinesShown))) {
    out << fmt::format("  {:>6}  {:<10}  {:>6}  {}{}\n", percent(ratio_of(line.stalls.total(), kernel.stalls.total())),
                       name_of(line.stalls.main_cause()), line.number, shortened(line.text),
                       line.origin.empty() ? "" : "  (" + line.origin + ")");
  }
}

}  // namespace

void write_kernel_text(std::ostream& out, const KernelRecord& kernel) {
  const KernelRecord::Occupancy& occupancy = kernel.occupancy;
  out << '\n';
  write_line(out, "kernel", launch_text(kernel));
  write_line(out, "occupancy",
             fmt::format("{} block{} an SM, limited by {}: {} of {} warps, {:.1f} achieved", occupancy.blocks_per_sm,
                         occupancy.blocks_per_sm == 1 ? "" : "s", occupancy.limit, occupancy.warps_per_sm,
                         occupancy.most_warps, occupancy.achieved_warps));
  write_line(out, "issued",
             fmt::format("{} warp instructions, with {:.1f} of 32 lanes active", kernel.instructions,
                         ratio_of(kernel.thread_instructions, kernel.instructions)));
  if (kernel.global_requests > 0) {
    write_line(out, "global",
               fmt::format("{} requests, {:.2f} sectors per request", kernel.global_requests,
                           ratio_of(kernel.global_sectors, kernel.global_requests)));
  }
  if (kernel.shared_requests > 0) {
    write_line(out, "shared",
               fmt::format("{} requests, {:.2f} passes per request, {} bank conflicts", kernel.shared_requests,
                           ratio_of(kernel.shared_passes, kernel.shared_requests), kernel.bank_conflicts));
  }
  if (kernel.l1.reads() + kernel.l2.reads() > 0) {
    write_line(out, "hit rates", hits_text(kernel));
  }
  if (kernel.stalls.total() > 0) {
    write_line(out, "warp stalls",
               fmt::format("{:.1f} cycles an instruction: {}", ratio_of(kernel.stalls.total(), kernel.instructions),
                           causes_text(kernel.stalls)));
    write_hot_lines(out, kernel);
  }
}

}  // namespace systole
