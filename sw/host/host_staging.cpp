#include <fmt/core.h>

#include <algorithm>
#include <systole/common/errors.hpp>
#include <systole/host/host_staging.hpp>
#include <utility>

namespace systole {
namespace {

/// The job's own steps wait for every input, and the outputs for every step.
void add_copies(GpuLaunch& steps, std::span<const Buffer> buffers) {
  GpuLaunch all;
  const auto add_copy = [&](const Buffer& buffer, BufferCopy::Way way, std::vector<std::size_t> after) {
    const BufferCopy copy{buffer.name, way};
    all.push_back({.name = copy.default_name(), .work = copy, .mode = LaunchMode::kStream, .after = std::move(after)});
  };
  const auto crosses = [](const Buffer& buffer) {
    return buffer.size() > Bytes{} && buffer.place != Buffer::Place::kHost;
  };
  for (const Buffer& buffer : buffers) {
    if (crosses(buffer) && !buffer.starts_as_zeros()) {
      add_copy(buffer, BufferCopy::Way::kToDevice, {});
    }
  }
  const std::size_t inputs = all.size();
  std::map<unsigned, std::size_t> last_of_stream;
  for (GpuStep& step : steps) {
    require(!std::holds_alternative<BufferCopy>(step.work), "--from-host",
            "the launch file has copies of its own; drop this option, or those");
    std::ranges::for_each(step.after, [&](std::size_t& earlier) { earlier += inputs; });
    std::ranges::for_each(step.after_peers, [&](GpuStep::OnPeer& earlier) { earlier.step += inputs; });
    if (step.jump) {
      step.jump->target += inputs;
    }
    if (step.stream != 0 && !last_of_stream.contains(step.stream) && inputs > 0) {
      step.after.push_back(inputs - 1);
    }
    last_of_stream[step.stream] = all.size();
    all.push_back(std::move(step));
  }
  std::vector<std::size_t> others;
  for (const auto& [stream, last] : last_of_stream) {
    if (stream != 0) {
      others.push_back(last);
    }
  }
  for (const Buffer& buffer : buffers) {
    if (crosses(buffer) && buffer.role == Buffer::Role::kOutput) {
      add_copy(buffer, BufferCopy::Way::kToHost, std::exchange(others, {}));
    }
  }
  steps = std::move(all);
}

}  // namespace

void stage_on_host(Job& job, PlatformConfig& platform) {
  if (auto* steps = std::get_if<GpuLaunch>(&job.launch)) {
    add_copies(*steps, job.buffers);
    return;
  }
  auto* tpu = std::get_if<TpuConfig>(&platform);
  if (tpu == nullptr) {
    throw InputError("--from-host: a bare array has no link to a host; try -p tpu-v5e");
  }
  if (job.buffers.size() > kMostHostTransfers) {
    throw InputError(
        fmt::format("--from-host moves at most {} buffers, not {}", kMostHostTransfers, job.buffers.size()));
  }
  tpu->with_host = true;
  Address next = hal::map::kHostMemory;
  for (Buffer& buffer : job.buffers) {
    if (buffer.size() > Bytes{}) {
      buffer.host_address = next;
      next += buffer.size().count();
    }
  }
}

bool staged_on_host(const Job& job) {
  return std::ranges::any_of(job.buffers, [](const Buffer& buffer) { return buffer.host_address.has_value(); });
}

}  // namespace systole
