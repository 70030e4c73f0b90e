#pragma once

#include <systole/gpu/gpu_config.hpp>
#include <systole/host/vector/vector_check.hpp>

// Each gives a launch and notes to a job that has its name and its buffers: x, y, and any w.
namespace systole {

/// A softmax or an rmsnorm. It takes two passes if asked to, or if shared memory cannot hold a row.
RowRoundings launch_rows_on_gpu(const GpuConfig& gpu, bool two_pass, Job& job);

void launch_add_on_gpu(Job& job);
void launch_copy_on_gpu(Job& job);

}  // namespace systole
