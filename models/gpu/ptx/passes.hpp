#pragma once

#include <systole/ptx/kernel.hpp>
#include <systole/ptx/routine.hpp>

namespace systole::ptx {

/// Lays a routine out and allocates its registers. With `optimise` it first does what ptxas would, which changes cycles
/// but no value. `register_budget` is what a thread may have, and limits how far loads are hoisted.
Code assemble(Routine routine, bool optimise, unsigned register_budget);

}  // namespace systole::ptx
