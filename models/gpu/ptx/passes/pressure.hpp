#pragma once

#include <systole/ptx/passes/flow_graph.hpp>
#include <vector>

namespace systole::ptx::passes {

/// How many of a thread's 32-bit machine registers each register would take.
std::vector<std::uint8_t> weights_of(const FlowGraph& graph);

/// An estimate of what ptxas would give each thread, for a graph that has been laid out.
unsigned machine_registers(const FlowGraph& graph);

}  // namespace systole::ptx::passes
