#include <fmt/core.h>

#include <systole/common/errors.hpp>
#include <systole/host/gpu/gpu_collective.hpp>

namespace systole {

GpuCollectivePlan append_gpu_collective(const GpuConfig& /*gpu*/, const GpuCollective& collective, Job& /*job*/) {
  throw InputError(fmt::format("{} runs only on TPUs; try -p tpu-v5e", collective.name));
}

}  // namespace systole
