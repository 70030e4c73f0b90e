// What a kernel tells its user, and what the SM says when it goes wrong.
#include <fmt/format.h>

#include <algorithm>
#include <systole/ptx/print_format.hpp>
#include <systole/sm/mbarriers.hpp>
#include <systole/sm/targets.hpp>

namespace systole::sm {
namespace {

std::string block_name(const Block& block) {
  return fmt::format("block ({}, {}, {})", block.position.x, block.position.y, block.position.z);
}

std::string line_of(const Warp& warp, std::uint32_t pc) {
  constexpr std::size_t kLongest = 80;
  const ptx::Kernel& kernel = warp.block.grid.kernel();
  const std::uint32_t line = warp.steps[pc].instruction->line;
  std::string text = fmt::format("{}:{}", kernel.file, line);
  const auto source = std::ranges::lower_bound(kernel.source, line, {}, &ptx::Kernel::SourceLine::line);
  if (source != kernel.source.end() && source->line == line) {
    text += fmt::format(" (`{}{}`{}{})", source->text.substr(0, kLongest), source->text.size() > kLongest ? "..." : "",
                        source->origin.empty() ? "" : ", from ", source->origin);
  }
  return text;
}

std::string awaited(const Block& block, const Split& split) {
  switch (split.wait) {
    case Wait::kLanes:
      return "waits for other lanes of the warp";
    case Wait::kBarrier: {
      const Block::Barrier& barrier = block.barriers[split.key];
      return fmt::format("waits at barrier {}, where {} of {} warps have arrived", split.key, barrier.arrived,
                         barrier.expected != 0 ? barrier.expected : block.live_warps);
    }
    case Wait::kMbarrier:
      return fmt::format("waits for the mbarrier at {:#x}, which lacks {}", split.key,
                         outstanding_at(block, split.key));
    case Wait::kCluster:
      return fmt::format("waits at the cluster's barrier, where {} of {} threads have arrived", block.cluster.arrived,
                         block.cluster.live_threads);
    case Wait::kGrid:
      return "waits for the kernel before it";
    case Wait::kRegisters:
      return fmt::format("waits for more registers than the {} a thread that other warps have given up",
                         block.spare_registers);
    case Wait::kWork:
      return "waits for memory";
    default:
      return "runs";
  }
}

ptx::ReadGeneric reader_of(const Issue& issue, unsigned lane) {
  return [&issue, lane](Address address, std::span<std::byte> into) {
    read_now(issue, lane, address, into, "what it prints");
  };
}

}  // namespace

std::string SmCore::place_of(const Warp& warp, std::uint32_t pc) {
  return fmt::format("{}, warp {}, at {}", block_name(warp.block), warp.index, line_of(warp, pc));
}

std::string SmCore::describe_waits() const {
  // Warps that do the same share a line.
  const Block& block = *blocks_.front();
  std::vector<std::pair<std::string, std::vector<unsigned>>> lines;
  for (const Warp& warp : block.warps) {
    std::vector<Split> splits = warp.others;
    if (warp.active != 0) {
      splits.push_back({warp.pc, warp.active});
    }
    for (const Split& split : splits) {
      const std::string lanes = split.lanes == warp.alive ? "" : fmt::format(", lanes {:#010x}", split.lanes);
      const std::string text = fmt::format("{}, at {}: {}", lanes, line_of(warp, split.pc), awaited(block, split));
      auto line = std::ranges::find(lines, text, &decltype(lines)::value_type::first);
      (line == lines.end() ? lines.emplace_back(text, std::vector<unsigned>{}) : *line).second.push_back(warp.index);
    }
  }
  std::string all = lines.empty() ? block_name(block) + " waits for its last transfers" : "";
  for (const auto& [text, warps] : lines) {
    all += fmt::format("{}{}, warp{} {}{}", all.empty() ? "" : "\n    ", block_name(block), warps.size() > 1 ? "s" : "",
                       fmt::join(warps, ", "), text);
  }
  return blocks_.size() == 1 ? all : fmt::format("{}\n    and {} more blocks on this SM", all, blocks_.size() - 1);
}

void Issue::refuse_unknown(Origin origin, std::string_view what) const {
  throw ptx::Fault(fmt::format("{} depends on the values of {}, which a timing-only run does not have", what,
                               core.memory() != nullptr ? core.memory()->name_of(origin) : "a buffer"));
}

void perform(Issue& issue, const ptx::Trap& /*action*/) {
  throw ptx::Fault(fmt::format("lane {} traps", first_lane(issue.lanes)));
}

void perform(Issue& issue, const ptx::Print& /*action*/) {
  for_each_lane(issue.lanes, [&](unsigned lane) {
    const ptx::Printed printed = ptx::format_print(issue.known(0, lane), issue.known(1, lane), reader_of(issue, lane));
    issue.core.shell().print(printed.text);
    for (const ptx::Operand& output : issue.instruction.outputs) {
      issue.warp.set(output, lane, printed.arguments);
    }
  });
}

void perform(Issue& issue, const ptx::FailAssertion& /*action*/) {
  const unsigned lane = first_lane(issue.lanes);
  throw ptx::Fault(fmt::format("lane {} fails the assertion `{}` at {}:{}", lane,
                               ptx::read_string(issue.known(0, lane), reader_of(issue, lane)),
                               ptx::read_string(issue.known(1, lane), reader_of(issue, lane)), issue.known(2, lane)));
}

}  // namespace systole::sm
