#include <algorithm>
#include <numeric>
#include <systole/ptx/passes/dependences.hpp>
#include <systole/ptx/passes/headroom.hpp>
#include <systole/ptx/passes/optimisations.hpp>
#include <systole/ptx/passes/pressure.hpp>
#include <utility>

namespace systole::ptx::passes {
namespace {

/// A load from global memory is early on purpose.
std::vector<bool> worth_delaying(const Block& block, const std::vector<std::vector<Dependence>>& dependences,
                                 Headroom headroom) {
  const std::vector<bool> read = results_read(dependences);
  std::vector<bool> worth;
  for (std::uint32_t index = 0; index < block.code.size(); ++index) {
    const Instruction& instruction = block.code[index];
    worth.push_back((is_free(instruction) ? read[index] : headroom.growth(index) > 0) && !synchronises(instruction) &&
                    !reads_global_memory(instruction));
    headroom.issue(index, index);
  }
  return worth;
}

/// Each that is delayed goes just ahead of the first that depends on it.
std::vector<std::uint32_t> lazy_order(const std::vector<std::vector<Dependence>>& dependences,
                                      const std::vector<bool>& delayed) {
  const auto size = static_cast<std::uint32_t>(delayed.size());
  std::vector<std::uint32_t> places(size, size);
  for (std::uint32_t index = size; index-- > 0;) {
    places[index] = delayed[index] ? places[index] : index;
    for (const Dependence& dependence : dependences[index]) {
      places[dependence.on] = std::min(places[dependence.on], places[index]);
    }
  }
  std::vector<std::uint32_t> order(size);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::uint32_t index) { return places[index]; });
  return order;
}

}  // namespace

void sink(FlowGraph& graph, const Pressure& pressure) {
  const auto harmless = static_cast<int>(pressure_limit(0, kNowhere));
  DependenceFinder finder(graph);
  for (Label label = 0; label < graph.blocks.size(); ++label) {
    Block& block = graph.blocks[label];
    if (block.code.size() < 3) {
      continue;
    }
    const Headroom before = pressure.along(block, label);
    if (before.peak() <= harmless) {
      continue;
    }
    const auto dependences = finder.of(block);
    Block lazy{.code = in_order(block.code, lazy_order(dependences, worth_delaying(block, dependences, before)))};
    if (pressure.along(lazy, label).peak() < before.peak()) {
      block.code = std::move(lazy.code);
    }
  }
}

}  // namespace systole::ptx::passes
