#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <systole/mxu/pe_probes.hpp>

namespace systole {

PeProbes::PeProbes(const ArrayConfig& config, const PeView& view, ProbeSet& probes) : view_(&view), probes_(probes) {
  for (unsigned row = 0; row < config.rows; ++row) {
    for (unsigned col = 0; col < config.cols; ++col) {
      const auto declare = [&, scope = fmt::format("pe_{}_{}", row, col)](const char* name) {
        return &probes.declare({name, ProbeKind::kReal, 64, scope});
      };
      pes_.push_back(
          {row, col, {declare("weight"), declare("activation"), declare("partial_sum"), declare("shadow")}, {}});
    }
  }
}

void PeProbes::sample(Cycles now) {
  if (!probes_.seen().holds(now)) {
    return;
  }
  if (!pruned_) {
    std::erase_if(pes_, [](const Pe& pe) { return std::ranges::none_of(pe.probes, &Probe::watched); });
    pruned_ = true;
  }
  for (Pe& pe : pes_) {
    const PeRegisters registers = view_->pe(pe.row, pe.col);
    const std::array values{registers.weight, registers.activation, registers.partial_sum, registers.shadow};
    for (std::size_t i = 0; i < values.size(); ++i) {
      const auto bits = std::bit_cast<std::uint64_t>(values[i]);
      if (bits != pe.shown[i]) {
        pe.shown[i] = bits;
        pe.probes[i]->set(now, bits);
      }
    }
  }
}

}  // namespace systole
