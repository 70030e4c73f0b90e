#include <algorithm>
#include <systole/ptx/passes.hpp>
#include <systole/ptx/passes/allocate.hpp>
#include <systole/ptx/passes/layout.hpp>
#include <systole/ptx/passes/optimisations.hpp>
#include <systole/ptx/passes/pressure.hpp>
#include <utility>

namespace systole::ptx {
namespace {

/// Returns the pressure.
unsigned imitate_ptxas(passes::FlowGraph& graph, unsigned register_budget) {
  passes::rename_temporaries(graph);
  passes::propagate(graph);
  passes::lay_out(graph);
  passes::remove_dead_code(graph);
  passes::widen_loads(graph);
  passes::fuse(graph);
  passes::coalesce(graph);
  passes::convert_branches(graph);
  passes::lay_out(graph);
  passes::balance_pipes(graph);
  const passes::Pressure pressure(graph);
  passes::sink(graph, pressure);
  const unsigned least = pressure.peak(graph);
  const unsigned limit = passes::pressure_limit(least, register_budget);
  passes::schedule(graph, pressure, limit);
  return std::min(pressure.peak(graph), std::max(least, limit));
}

}  // namespace

Code assemble(Routine routine, bool optimise, unsigned register_budget) {
  passes::FlowGraph graph = passes::graph_of(std::move(routine));
  passes::lay_out(graph);
  const unsigned pressure = optimise ? imitate_ptxas(graph, register_budget) : passes::Pressure(graph).peak(graph);
  passes::Allocation allocation = passes::allocate(graph);
  Code code = passes::emit(graph);
  code.constants = std::move(allocation.constants);
  code.registers = allocation.registers;
  code.register_file = allocation.register_file;
  code.wanted_registers = passes::machine_registers_for(pressure);
  code.machine_registers = std::min(code.wanted_registers, register_budget);
  return code;
}

}  // namespace systole::ptx
