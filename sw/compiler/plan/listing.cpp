#include <fmt/core.h>

#include <ostream>
#include <systole/common/text.hpp>
#include <systole/compiler/plan/listing.hpp>

namespace systole::compiler {

void write_listing(std::ostream& out, const Plan& plan, std::span<const std::string> tiles,
                   std::span<const std::string> places) {
  out << "steps\n";
  for (std::size_t index = 0; index < plan.steps.size(); ++index) {
    const Step& step = plan.steps[index];
    out << fmt::format("  {} {}: {}\n", index, step.name, describe(plan, step));
    if (index < tiles.size() && !tiles[index].empty()) {
      out << "      tiles: " << tiles[index] << '\n';
    }
  }
  std::vector<std::string> ports(plan.buffers.size());
  for (const auto* list : {&plan.inputs, &plan.outputs}) {
    for (const PlanPort& port : *list) {
      ports[port.buffer] += ", " + port.port.name;
    }
  }
  out << "buffers\n";
  for (std::size_t id = 0; id < plan.buffers.size(); ++id) {
    const PlanBuffer& buffer = plan.buffers[id];
    const std::string use = buffer.is_port  ? ports[id]
                            : buffer.tensor ? ", constant"
                                            : fmt::format(", steps {} to {}", buffer.first_step, buffer.last_step);
    out << fmt::format("  b{}: {} {}, {}{}{}\n", id, buffer.elements, systole::name_of(buffer.type),
                       approximate_size(buffer.size().real()), use,
                       id < places.size() && !places[id].empty() ? ", at " + places[id] : "");
  }
  out << '\n' << std::flush;
}

}  // namespace systole::compiler
