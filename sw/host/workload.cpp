#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <systole/common/errors.hpp>
#include <systole/common/text.hpp>
#include <systole/config/quantity.hpp>
#include <systole/config/text_file.hpp>
#include <systole/host/attention/attention.hpp>
#include <systole/host/collective/collective_workloads.hpp>
#include <systole/host/matmul/matmul.hpp>
#include <systole/host/vector/vector.hpp>
#include <systole/host/workload.hpp>

namespace systole {
namespace {

constexpr std::uint64_t kLargestSize = 1ULL << 31U;

}  // namespace

void WorkloadRequest::expect_kernel(std::string_view platform, const std::vector<std::string>& kernels) const {
  if (!kernel.empty() && std::ranges::count(kernels, kernel) == 0) {
    throw InputError(fmt::format("--kernel: {} has no kernel \"{}\" (try {})", platform, kernel, list_of(kernels)));
  }
}

std::optional<DataType> WorkloadRequest::type(std::string_view option) const {
  const auto given = options.find(option);
  if (given == options.end()) {
    return std::nullopt;
  }
  if (const auto named = data_type_named(lower_case(given->second))) {
    return named;
  }
  std::vector<std::string> names;
  names.reserve(hal::kDataTypes);
  for (unsigned i = 0; i < hal::kDataTypes; ++i) {
    names.emplace_back(name_of(static_cast<DataType>(i)));
  }
  throw InputError(fmt::format("--{}: unknown type {}; the types are {}", option, in_quotes(given->second),
                               list_of(names, " and ")));
}

std::uint64_t WorkloadRequest::size(std::string_view option, std::initializer_list<Axis> axes,
                                    std::optional<std::uint64_t> fallback) const {
  std::vector<std::pair<std::uint64_t, std::string>> claims;
  if (const auto given = options.find(option); given != options.end()) {
    const std::string source = fmt::format("--{}", option);
    claims.emplace_back(in_context(source, [&] { return parse_count(given->second); }), source);
  }
  for (const Axis& axis : axes) {
    if (const auto file = inputs.find(axis.buffer); file != inputs.end()) {
      const InputFile& input = file->second;
      claims.emplace_back(input.shape.at(axis.index),
                          fmt::format("{} ({}, shape {})", axis.buffer, input.path, to_text(input.shape)));
    }
  }
  if (claims.empty() && !fallback) {
    throw InputError(fmt::format("--{} is missing; give it, or an input file (--in) whose shape tells it", option));
  }
  for (const auto& [value, source] : claims) {
    if (value == 0 || value > kLargestSize) {
      throw InputError(fmt::format("{} makes {} {}; it must be from 1 to {}", source, option, value, kLargestSize));
    }
    if (value != claims.front().first) {
      throw InputError(fmt::format("the shapes do not match: {} makes {} {}, but {} makes it {}", claims.front().second,
                                   option, claims.front().first, source, value));
    }
  }
  return claims.empty() ? *fallback : claims.front().first;
}

void WorkloadRequest::expect_axes(std::string_view buffer, std::initializer_list<std::string_view> names) const {
  const auto file = inputs.find(buffer);
  if (file != inputs.end() && file->second.shape.size() != names.size()) {
    throw InputError(fmt::format("{}: the shape is {}, but {} must be [{}]", file->second.path,
                                 to_text(file->second.shape), buffer, fmt::join(names, ", ")));
  }
}

std::optional<DataType> WorkloadRequest::type_of_files(std::initializer_list<std::string_view> buffers) const {
  std::optional<DataType> common;
  for (const std::string_view buffer : buffers) {
    const auto file = inputs.find(buffer);
    if (file == inputs.end()) {
      continue;
    }
    const DataType its = file->second.type;
    if (!common || (!hal::is_float(*common) && hal::is_float(its))) {
      common = its;
    } else if (hal::is_float(its) && its != *common) {
      common = DataType::kF32;
    }
  }
  return common;
}

std::span<const Workload> builtin_workloads() {
  static const std::array workloads{matmul_workload(),
                                    attention_workload(),
                                    softmax_workload(),
                                    rmsnorm_workload(),
                                    add_workload(),
                                    copy_workload(),
                                    collective_workload(CollectiveKind::kAllReduce),
                                    collective_workload(CollectiveKind::kAllGather),
                                    collective_workload(CollectiveKind::kReduceScatter),
                                    collective_workload(CollectiveKind::kAllToAll),
                                    collective_workload(CollectiveKind::kPermute)};
  return workloads;
}

}  // namespace systole
