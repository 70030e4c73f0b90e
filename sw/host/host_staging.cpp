#include <fmt/core.h>

#include <algorithm>
#include <systole/common/errors.hpp>
#include <systole/host/host_staging.hpp>

namespace systole {

void stage_on_host(Job& job, PlatformConfig& platform) {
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
