#pragma once

#include <string_view>
#include <systole/ptx/syntax/module.hpp>

namespace systole::ptx::load {

/// Holds the barrier of grid.sync(), whose address a cooperative launch passes in %envreg1 and %envreg2. Each launch
/// has a slot, so that kernels on different streams do not share one.
inline constexpr std::string_view kGridBarriers = "the grids' barriers";
inline constexpr unsigned kGridBarrierSlots = 1U << 16U;
inline constexpr unsigned kGridBarrierBytes = 8;

/// Declares the memory that cooperative groups expect from CUDA's driver, if the module asks where it is.
void declare_driver_variables(syntax::Module& module);

}  // namespace systole::ptx::load
