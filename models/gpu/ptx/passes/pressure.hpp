#pragma once

#include <cstdint>
#include <systole/ptx/passes/flow_graph.hpp>
#include <systole/ptx/passes/headroom.hpp>
#include <systole/ptx/passes/liveness.hpp>
#include <vector>

// Pressure is how many of a thread's 32-bit machine registers hold a value.
namespace systole::ptx::passes {

/// It stays valid while instructions are only reordered within their blocks.
class Pressure {
 public:
  explicit Pressure(const FlowGraph& graph);

  const std::vector<std::uint32_t>& live_in(Label label) const { return live_.in[label]; }

  /// Along these instructions, which are that block's in some order.
  Headroom along(const Block& block, Label label) const { return {block, live_.in[label], live_.out[label], weights_}; }

  unsigned peak(const FlowGraph& graph) const;

 private:
  Liveness live_;
  std::vector<int> weights_;  ///< What each register adds.
};

/// An estimate of what ptxas would give each thread.
unsigned machine_registers_for(unsigned pressure);

/// How far scheduling may raise the pressure.
unsigned pressure_limit(unsigned pressure, unsigned register_budget);

}  // namespace systole::ptx::passes
