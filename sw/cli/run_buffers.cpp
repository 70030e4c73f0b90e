#include "run_buffers.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <systole/common/errors.hpp>
#include <systole/common/text.hpp>
#include <systole/config/text_file.hpp>
#include <systole/host/comparison.hpp>
#include <systole/host/launch/launch_writer.hpp>

#include "host_memory.hpp"

namespace systole::cli {

void RunBuffers::require_host_memory() const {
  const unsigned chips = options_.request.slice.chips();
  if (options_.timing_only) {
    return;
  }
  double needed = 0;
  double largest = 0;
  for (const Buffer& buffer : job_.buffers) {
    const double whole = (buffer.spread ? dense_size(buffer.type, buffer.whole_shape()) : buffer.size()).real();
    // Only the references of matrix products hold whole tensors in f64.
    const double reference =
        whole + (job_.flops > 0 ? 8 * static_cast<double>(element_count(buffer.whole_shape())) : 0);
    needed += chips * buffer.size().real() * (buffer.host_address ? 2 : 1) + (options_.check ? reference : 0);
    largest = std::max(largest, whole);
  }
  if (needed + largest > host_memory()) {
    const std::string way_out =
        job_.steered_by_floats
            ? fmt::format(
                  "or give step {} its indices or its condition as an argument: they depend on values, so "
                  "even --timing-only computes those",
                  in_quotes(*job_.steered_by_floats))
            : "or --timing-only, which stores no tensors";
    throw InputError(fmt::format("{}: the values need about {} of memory, and it has {}; use smaller sizes, {}",
                                 kHostTooSmall, approximate_size(needed + largest), approximate_size(host_memory()),
                                 way_out));
  }
}

void RunBuffers::upload(HostPort& host) {
  for (const Buffer& buffer : job_.buffers) {
    if (!buffer.starts_as_zeros()) {
      fill(host, buffer);
    } else if (options_.timing_only && job_.keeps_values(buffer)) {
      host.clear(buffer);
    }
  }
}

void RunBuffers::fill(HostPort& host, const Buffer& buffer) {
  const bool has_values = !options_.timing_only || job_.keeps_values(buffer);
  std::ostream* saved = files_.saved_input(buffer.name);
  if (!has_values && saved == nullptr) {
    return;
  }
  Tensor tensor = buffer.contents ? *buffer.contents : files_.input(buffer);
  if (has_values) {
    host.upload(buffer, tensor);
  }
  if (saved != nullptr) {
    write_npy(*saved, as_stored(buffer, tensor));
  }
  if (options_.check) {
    tensors_[buffer.name] = std::move(tensor);
  }
}

void RunBuffers::download(HostPort& host) {
  for (const Buffer& buffer : job_.buffers) {
    std::ostream* file = files_.output(buffer.name);
    if (!tensors_.contains(buffer.name) &&
        (options_.check || file != nullptr || files_.expected().contains(buffer.name))) {
      tensors_[buffer.name] = host.download(buffer);
    }
    if (file != nullptr) {
      write_npy(*file, tensors_[buffer.name]);
    }
  }
}

void RunBuffers::verify(RunRecord& record) const {
  if (const auto problem = options_.check ? job_.check(tensors_) : std::nullopt) {
    record.failures.push_back("--check failed: " + *problem);
  }
  for (const auto& [name, expected] : files_.expected()) {
    const Tensor& got = tensors_.at(name);
    if (const auto problem = compare(name, got, expected, options_.tolerance.value_or(default_tolerance(got.type)))) {
      record.failures.push_back(fmt::format("--expect {} failed: {}", options_.expected.at(name), *problem));
    }
  }
  record.check = record.failures.empty() ? RunRecord::Check::kPass : RunRecord::Check::kFail;
}

}  // namespace systole::cli
