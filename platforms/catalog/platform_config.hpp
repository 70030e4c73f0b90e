#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <systole/array/bare_array_config.hpp>
#include <systole/gpu/gpu_config.hpp>
#include <systole/memory/bare_dram_config.hpp>
#include <systole/numerics/data_type.hpp>
#include <systole/pod/slice.hpp>
#include <systole/tpu/tpu_config.hpp>
#include <variant>

namespace systole {

class Platform;

/// Every kind of platform that a description can name.
using PlatformConfig = std::variant<TpuConfig, BareArrayConfig, BareDramConfig, GpuConfig>;

std::span<const Schema> platform_schemas();

/// With `cores`, only that many of each chip's cores are built. Throws InputError if it has fewer.
PlatformConfig platform_config(const Description& description, std::optional<std::uint64_t> cores = {});

Frequency clock_of(const PlatformConfig& config);

/// Throws InputError if the platform has none.
const MxuConfig& mxu_of(const PlatformConfig& config);
double pe_count(const PlatformConfig& config);
Bytes device_memory_of(const PlatformConfig& config);

/// 0 if it has no CMEM.
Bytes cmem_of(const PlatformConfig& config);

/// Operations a second, two for each multiply-add, if every PE worked in every cycle at the type's rate.
double nominal_peak(const PlatformConfig& config, DataType type);

/// With `values` off it takes the same cycles, but moves no tensors and does no arithmetic.
std::unique_ptr<Platform> make_platform(const PlatformConfig& config, bool values);

/// Reads a shape like "4x4x8" or "8", and gives it the platform's wrap-around. Throws InputError, with the nearest
/// shapes that work, if the platform cannot form it.
Slice slice_of(const PlatformConfig& config, std::string_view shape);

/// A Pod of the slice's chips, even of one.
std::unique_ptr<Platform> make_platform(const PlatformConfig& config, const Slice& slice, bool values);

}  // namespace systole
