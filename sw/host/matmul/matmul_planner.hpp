#pragma once

#include <optional>
#include <systole/array/bare_array_config.hpp>
#include <systole/hal/kernels/matmul_arguments.hpp>
#include <systole/host/job.hpp>
#include <systole/mxu/fold_walk.hpp>
#include <systole/tpu/tpu_config.hpp>
#include <vector>

namespace systole {

/// Shares a product among a chip's cores and picks the tiles that should be fastest: one set of arguments for each
/// core. Throws InputError if the chip cannot run the kernel, naming the setting that would let it.
std::vector<hal::MatmulArguments> plan_matmul(const TpuConfig& tpu, const hal::MxuCommand& product,
                                              const std::optional<ProductShape>& tiles = {});

/// One command for each array that gets a part.
CommandLaunch split_among_arrays(const BareArrayConfig& platform, const hal::MxuCommand& product);

}  // namespace systole
