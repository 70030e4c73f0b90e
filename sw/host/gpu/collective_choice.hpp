#pragma once

#include <string>
#include <systole/host/gpu/collective_steps.hpp>

namespace systole {

struct CollectiveChoice {
  GpuCollective::Kernel kernel;
  double cycles;  ///< Rough, and only for choosing.
};

/// Why the switch cannot run a phase; empty if it can.
std::string switch_obstacle(const GpuConfig& gpu, const GpuCollective& collective, const CollectivePhase& phase);

/// Of the two rings and the switch.
CollectiveChoice fastest_for(const GpuConfig& gpu, const GpuCollective& collective, const CollectivePhase& phase);

}  // namespace systole
