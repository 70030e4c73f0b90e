#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <systole/gpu/stream_command.hpp>
#include <systole/host/tensor.hpp>
#include <variant>
#include <vector>

// Work for a GPU, in terms of a job's buffers: what a launch file says, and what the planners make. Each `origin` is
// like "launch.yaml:7", and empty for a planner's.
namespace systole {

struct BufferArgument {
  std::string buffer;
  std::uint64_t offset = 0;  ///< Bytes.
};

struct NumberArgument {
  DataType type = DataType::kU64;
  std::uint64_t bits = 0;
};

/// Its lists are in NumPy's order, outermost first. It fills with zeros.
struct TensorMapArgument {
  std::string buffer;
  Shape box;
  unsigned swizzle = 0;      ///< Bytes.
  Shape shape{};             ///< The buffer's, if empty.
  Shape strides{};           ///< Bytes, of all but the innermost dimension. Dense, if empty.
  std::uint64_t offset = 0;  ///< Bytes.
};

struct GpuArgument {
  std::variant<BufferArgument, NumberArgument, TensorMapArgument> value;
  std::string origin{};
};

struct KernelCall {
  std::filesystem::path ptx{};  ///< A user's file; if empty, `shipped` names one of ours, without its extension.
  std::string shipped{};
  std::string entry{};
  ptx::Dim3 grid{};
  ptx::Dim3 block{};
  std::optional<ptx::Dim3> cluster{};
  Bytes shared{};  ///< Dynamic.
  std::optional<unsigned> registers{};
  std::vector<GpuArgument> arguments{};
};

/// A whole buffer, between its copy on the host and the device.
struct BufferCopy {
  enum class Way : std::uint8_t { kToDevice, kToHost };

  std::string buffer;
  Way way = Way::kToDevice;
};

struct GpuStep {
  std::string name;
  std::variant<KernelCall, BufferCopy> work;
  unsigned stream = 0;
  LaunchMode mode = LaunchMode::kGraph;
  std::vector<std::size_t> after{};  ///< Earlier steps.
  std::uint64_t flops = 0;           ///< A planner's count. A user's kernel is counted as it runs.
  std::string origin{};
};

using GpuLaunch = std::vector<GpuStep>;

}  // namespace systole
