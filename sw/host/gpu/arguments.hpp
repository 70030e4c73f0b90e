#pragma once

#include <bit>
#include <systole/host/gpu/gpu_launch.hpp>
#include <utility>

// A planner's arguments for a kernel.
namespace systole {

inline GpuArgument buffer_argument(std::string buffer, std::uint64_t offset = 0) {
  return {BufferArgument{std::move(buffer), offset}};
}

/// The planner has made sure that it fits.
inline GpuArgument u32_argument(std::uint64_t value) { return {NumberArgument{DataType::kU32, value}}; }

inline GpuArgument i32_argument(std::uint64_t value) { return {NumberArgument{DataType::kI32, value}}; }

inline GpuArgument u64_argument(std::uint64_t value) { return {NumberArgument{DataType::kU64, value}}; }

inline GpuArgument f32_argument(float value) {
  return {NumberArgument{DataType::kF32, std::bit_cast<std::uint32_t>(value)}};
}

}  // namespace systole
