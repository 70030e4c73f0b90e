#pragma once

#include <span>
#include <string>
#include <systole/common/probe.hpp>
#include <vector>

namespace systole {

/// A probe chosen for a trace.
struct TracedProbe {
  std::string scope;  ///< Like "chip0.core0.mxu1.pe_0_0".
  Probe* probe;
  ProbeSet* owner;
};

/// The probes under any of the globs, or all of them if there are none, with each scope's probes together.
/// A glob may match any run of whole parts of a probe's dotted path, so "mxu0", "core1.dma*" and "*.busy" all work.
/// Throws InputError for a glob that matches nothing.
std::vector<TracedProbe> select_probes(std::span<ProbeSet* const> sets, std::span<const std::string> globs);

}  // namespace systole
