#include <algorithm>
#include <systole/ptx/passes.hpp>
#include <systole/ptx/passes/allocate.hpp>
#include <systole/ptx/passes/layout.hpp>
#include <systole/ptx/passes/pressure.hpp>
#include <utility>

namespace systole::ptx {

Code assemble(Routine routine, bool /*optimise*/, unsigned register_budget) {
  passes::FlowGraph graph = passes::graph_of(std::move(routine));
  passes::lay_out(graph);
  const unsigned machine_registers = std::min(passes::machine_registers(graph), register_budget);
  passes::Allocation allocation = passes::allocate(graph);
  Code code = passes::emit(graph);
  code.constants = std::move(allocation.constants);
  code.registers = allocation.registers;
  code.register_file = allocation.register_file;
  code.machine_registers = machine_registers;
  return code;
}

}  // namespace systole::ptx
