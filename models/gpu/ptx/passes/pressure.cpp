#include <algorithm>
#include <systole/ptx/passes/liveness.hpp>
#include <systole/ptx/passes/pressure.hpp>

namespace systole::ptx::passes {

std::vector<std::uint8_t> weights_of(const FlowGraph& graph) {
  std::vector<std::uint8_t> weights;
  for (const Width width : graph.values.registers) {
    weights.push_back(static_cast<std::uint8_t>(width));
  }
  return weights;
}

unsigned machine_registers(const FlowGraph& graph) {
  const std::vector<std::uint8_t> weights = weights_of(graph);
  const std::vector<Life> lives = lives_of(graph);
  std::vector<int> changes;
  for (std::size_t reg = 0; reg < lives.size(); ++reg) {
    for (const Span& span : lives[reg]) {
      changes.resize(std::max<std::size_t>(changes.size(), span.end + 1));
      changes[span.start] += weights[reg];
      changes[span.end] -= weights[reg];
    }
  }
  int pressure = 0;
  int peak = 0;
  for (const int change : changes) {
    pressure += change;
    peak = std::max(peak, pressure);
  }
  return static_cast<unsigned>(peak) + 4;
}

}  // namespace systole::ptx::passes
