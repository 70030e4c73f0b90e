#include <systole/common/errors.hpp>
#include <systole/host/sharded/gpu_sharded.hpp>

namespace systole {

void plan_sharded_gpu_matmul(const GpuConfig& /*gpu*/, const ShardedMatmul& /*problem*/,
                             const WorkloadRequest& /*request*/, Job& /*job*/) {
  throw InputError("--slice: matmul is sharded only over TPUs; try -p tpu-v5e");
}

void plan_sharded_gpu_attention(const GpuConfig& /*gpu*/, const ShardedAttention& /*problem*/,
                                const WorkloadRequest& /*request*/, Job& /*job*/) {
  throw InputError("--slice: attention is sharded only over TPUs; try -p tpu-v5e");
}

}  // namespace systole
