#pragma once

#include <systole/compiler/tpu/emitter.hpp>

// Moves between device memory and tiles. Device memory is always read and written in its own order, in long runs.
namespace systole::compiler::tpu {

/// The same elements at a fixed address in VMEM, in whatever layout was cheapest.
Place fetched(Emitter& emitter, const Place& place, const Shape& shape);

/// A dense copy of what is in VMEM.
Place arranged(Emitter& emitter, Place place, const Shape& shape);

void store(Emitter& emitter, const Place& tile, const Place& to, const Shape& shape);

}  // namespace systole::compiler::tpu
