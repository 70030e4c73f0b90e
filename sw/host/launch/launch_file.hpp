#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <systole/host/job.hpp>
#include <vector>

namespace systole {

/// A user's kernel, its buffers and its arguments, as a launch file gives them. Each `origin` is like "launch.yaml:7".
struct LaunchFile {
  struct BufferEntry {
    std::string name;
    std::string origin;
    std::optional<std::filesystem::path> file{};
    std::optional<DataType> type{};
    std::optional<Shape> shape{};
    Buffer::Place place = Buffer::Place::kHbm;
    bool stacked = false;  ///< Its file's first axis is the ranks. `shape` is one chip's.
  };

  /// A buffer, or else a number.
  struct Argument {
    std::string origin;
    std::string buffer{};
    DataType type = DataType::kU64;
    std::uint64_t bits = 0;
  };

  std::filesystem::path path;
  std::filesystem::path kernel;
  std::string kernel_origin;
  std::vector<BufferEntry> buffers;
  std::vector<Argument> arguments;
  std::string arguments_origin;
  GpuLaunch steps;  ///< Empty for an ELF kernel; else they hold the kernels and their arguments.

  std::vector<std::filesystem::path> kernels() const;
};

/// Opens none of the files that it names. Throws InputError.
LaunchFile read_launch_file(const std::filesystem::path& path);

}  // namespace systole
