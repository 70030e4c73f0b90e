#pragma once

#include <cstdint>
#include <systole/ptx/actions.hpp>
#include <systole/ptx/types.hpp>

// Each function given here ignores its arguments' bits above the element, and leaves those of its result clear.
namespace systole::ptx {

/// What a reduction does to an element, or null if it does not apply to the type. An f32 sum flushes subnormal inputs
/// and results to zero, as it does in global memory.
Combine combine_for(Reduction reduction, Type type);

/// The same in shared memory, where an f32 sum keeps subnormals.
Combine combine_in_shared_for(Reduction reduction, Type type);

/// For elements of 2, 4 or 8 bytes; otherwise null.
Combine exchange_for(unsigned element_size);
Combine compare_and_swap_for(unsigned element_size);

}  // namespace systole::ptx
