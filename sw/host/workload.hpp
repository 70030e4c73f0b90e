#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <systole/catalog/platform_config.hpp>
#include <systole/host/job.hpp>
#include <vector>

namespace systole {

/// What a user asked of a workload. Every accessor throws InputError for a value that makes no sense.
struct WorkloadRequest {
  struct InputFile {
    std::string path;
    DataType type;
    Shape shape;
    std::function<Tensor(DataType)> read{};  ///< For a plan that depends on the values. It may be called once.
    bool changes_width = false;              ///< It holds f64, i16 or u16, for which `type` stands in.
  };

  std::map<std::string, std::string, std::less<>> options;  ///< By name, without dashes. A switch's value is empty.
  std::map<std::string, InputFile, std::less<>> inputs;     ///< By buffer.
  std::string kernel;                                       ///< One of the workload's, or empty for the fastest.
  std::uint64_t seed = 0;
  Slice slice{};  ///< One chip, unless the workload runs on slices.

  bool has(std::string_view option) const { return options.contains(option); }
  std::optional<DataType> type(std::string_view option) const;

  /// The kernel asked for, if any, must be among those that this `platform`, like "a TPU", has.
  void expect_kernel(std::string_view platform, const std::vector<std::string>& kernels) const;

  /// Where a size shows in a buffer's shape.
  struct Axis {
    std::string_view buffer;
    std::size_t index;
  };

  /// A size from its option and from the input files, which must all agree; else `fallback`, if there is one.
  std::uint64_t size(std::string_view option, std::initializer_list<Axis> axes,
                     std::optional<std::uint64_t> fallback = {}) const;

  /// The file given for a buffer, if any, must have these axes.
  void expect_axes(std::string_view buffer, std::initializer_list<std::string_view> names) const;

  /// The narrowest float type that holds every float file's values; else, given integer files, the type of the first.
  std::optional<DataType> type_of_files(std::initializer_list<std::string_view> buffers) const;
};

struct Workload {
  struct Option {
    std::string_view name;
    std::string_view value_name;  ///< Empty for a switch.
    std::string_view about;
  };

  std::string_view name;
  std::string_view about;
  std::vector<Option> options;
  std::vector<std::string> inputs;   ///< The buffers that a file may fill.
  std::vector<std::string> kernels;  ///< On any platform.
  std::function<Job(const WorkloadRequest&, const PlatformConfig&)> plan;
  bool runs_on_slices = false;  ///< If not, a slice of several chips is refused before it is asked to plan.
};

std::span<const Workload> builtin_workloads();

}  // namespace systole
