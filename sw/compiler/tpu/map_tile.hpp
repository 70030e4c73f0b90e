#pragma once

#include <systole/compiler/tpu/emitter.hpp>
#include <systole/compiler/tpu/formula.hpp>

namespace systole::compiler::tpu {

/// Throws InputError if the core has no VPU.
const VpuConfig& vpu_of(const Emitter& emitter);

/// Throws InputError if it does not fit the VPU's registers.
const VectorProgram& fitting(const VectorProgram* program);

/// Computes a formula over a shape that is small enough for tiles, with the axes from `split` on along the lanes. Any
/// reduction is over all of those.
void map_tile(Emitter& emitter, Formula formula, const Shape& shape, std::size_t split, const Place& out);

}  // namespace systole::compiler::tpu
