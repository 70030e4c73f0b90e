#pragma once

#include <cstdint>
#include <systole/ptx/passes/flow_graph.hpp>
#include <vector>

// Pressure is how many of a thread's 32-bit machine registers hold a value.
namespace systole::ptx::passes {

/// What each register adds to it. What is the same in every lane stays in the constant bank or a uniform register.
std::vector<int> weights_of(const FlowGraph& graph);

/// For a graph that has been laid out.
unsigned peak_pressure(const FlowGraph& graph);

/// An estimate of what ptxas would give each thread.
unsigned machine_registers_for(unsigned pressure);

/// How far scheduling may raise the pressure.
unsigned pressure_limit(unsigned pressure, unsigned register_budget);

}  // namespace systole::ptx::passes
