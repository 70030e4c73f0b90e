#pragma once

#include <span>
#include <string_view>
#include <systole/host/gpu/peers.hpp>
#include <systole/host/job.hpp>
#include <systole/ptx/kernel.hpp>
#include <vector>

namespace systole {

/// The bytes of a kernel's parameters. Throws InputError if the arguments do not suit them; `origin` is the list's.
std::vector<std::byte> pack_parameters(const ptx::Kernel& kernel, std::span<const GpuArgument> arguments,
                                       std::span<const Buffer> buffers, std::string_view origin,
                                       const GpuRank& rank = {});

/// It must be among them.
const Buffer& buffer_named(std::span<const Buffer> buffers, std::string_view name);

}  // namespace systole
