#pragma once

#include <systole/host/job.hpp>
#include <systole/ptx/tensor_map.hpp>

namespace systole {

/// Throws InputError if the TMA would refuse the map, or it reaches outside the buffer.
ptx::TensorMap encode_tensor_map(const TensorMapArgument& argument, const Buffer& buffer);

}  // namespace systole
