#include <fmt/core.h>

#include <systole/common/errors.hpp>
#include <systole/common/text.hpp>
#include <systole/host/bytes_option.hpp>
#include <systole/host/vector/gpu_vector.hpp>
#include <systole/host/vector/vector.hpp>
#include <systole/host/vector/vector_check.hpp>
#include <systole/host/vector/vector_planner.hpp>

namespace systole {
namespace {

DataType element_type(const WorkloadRequest& request, std::string_view workload, bool integers) {
  const std::optional<DataType> asked = request.type("dtype");
  const DataType type = asked ? *asked : request.type_of_files({"x", "w"}).value_or(DataType::kBf16);
  if (hal::is_float(type) || (integers && type != DataType::kBool && hal::size_of(type) <= 4)) {
    return type;
  }
  const std::string_view types =
      integers ? "f32, bf16, f16, f8e4m3, f8e5m2, i8, u8, i32 or u32" : "f32, bf16, f16, f8e4m3 or f8e5m2";
  throw InputError(asked ? fmt::format("--dtype {}: {} works on {}", name_of(type), workload, types)
                         : fmt::format("the input files hold {}, but {} works on {}; --dtype converts them",
                                       name_of(type), workload, types));
}

/// A job with the buffers x and y, and no launch yet.
Job matrix_job(std::string_view name, DataType type, std::uint64_t rows, std::uint64_t cols) {
  Job job;
  job.name = name;
  job.summary = fmt::format("rows {}, cols {}, {}", rows, cols, name_of(type));
  job.buffers = {{"x", type, {rows, cols}, Buffer::Role::kInput}, {"y", type, {rows, cols}, Buffer::Role::kOutput}};
  return job;
}

const TpuConfig& chip_of(const PlatformConfig& platform, const Job& job) {
  const auto* tpu = std::get_if<TpuConfig>(&platform);
  if (tpu == nullptr) {
    throw InputError(fmt::format(
        "{}: a bare array only multiplies matrices; it has no VPU and no DMA engine; try -p tpu-v5e", job.name));
  }
  return *tpu;
}

const TpuConfig& chip_with_vpu(const PlatformConfig& platform, const Job& job) {
  const TpuConfig& tpu = chip_of(platform, job);
  if (!tpu.core.vpu) {
    throw InputError(fmt::format(
        "{} runs on the vector unit, and this platform has no VPU; try -p tpu-v5e, or --set vpu.count=1", job.name));
  }
  return tpu;
}

template <class Arguments>
FirmwareLaunch launch_of(const Job& job, const std::vector<Arguments>& cores) {
  FirmwareLaunch launch{job.name, {}};
  for (const Arguments& core : cores) {
    launch.add_core(core);
  }
  return launch;
}

/// Launches a softmax, or an rmsnorm if the job has a third buffer.
RowRoundings launch_rows(const WorkloadRequest& request, const PlatformConfig& platform, Job& job) {
  if (const auto* gpu = std::get_if<GpuConfig>(&platform)) {
    place_buffers(job.buffers, device_memory_of(platform));
    return launch_rows_on_gpu(*gpu, request.kernel == "two-pass", job);
  }
  const TpuConfig& tpu = chip_with_vpu(platform, job);
  place_buffers(job.buffers, device_memory_of(platform));
  const Buffer& x = job.buffers[0];
  const hal::RowArguments whole{.x = x.address,
                                .gain = job.buffers.size() > 2 ? job.buffers[2].address : 0,
                                .y = job.buffers[1].address,
                                .rows = x.shape[0],
                                .cols = x.shape[1],
                                .type = x.type,
                                .two_pass = request.kernel == "two-pass"};
  const std::vector<hal::RowArguments> cores = plan_rows(tpu, whole);
  const hal::RowArguments& plan = cores.front();
  job.launch = launch_of(job, cores);
  job.notes.push_back(fmt::format("tiles of {} by {}, in {}", plan.tile_rows, plan.tile_cols,
                                  plan.two_pass ? "two passes over x" : "one pass over x"));
  if (plan.two_pass && !whole.two_pass) {
    job.notes.push_back(fmt::format("rows of {} are too long for one tile in VMEM, so they took two passes",
                                    approximate_size(dense_size(x.type, {whole.cols}).real())));
  }
  return {sum_depth(tpu, plan)};
}

Job softmax_job(const WorkloadRequest& request, const PlatformConfig& platform) {
  request.expect_axes("x", {"rows", "cols"});
  const std::uint64_t rows = request.size("rows", {{"x", 0}});
  const std::uint64_t cols = request.size("cols", {{"x", 1}});
  Job job = matrix_job("softmax", element_type(request, "softmax", false), rows, cols);
  const RowRoundings roundings = launch_rows(request, platform, job);
  job.check = [roundings](const Tensors& tensors) { return check_softmax(tensors, roundings); };
  return job;
}

Job rmsnorm_job(const WorkloadRequest& request, const PlatformConfig& platform) {
  request.expect_axes("x", {"rows", "cols"});
  request.expect_axes("w", {"cols"});
  const std::uint64_t rows = request.size("rows", {{"x", 0}});
  const std::uint64_t cols = request.size("cols", {{"x", 1}, {"w", 0}});
  const DataType type = element_type(request, "rmsnorm", false);
  Job job = matrix_job("rmsnorm", type, rows, cols);
  job.buffers.push_back({"w", type, {cols}, Buffer::Role::kInput});
  const RowRoundings roundings = launch_rows(request, platform, job);
  job.check = [roundings](const Tensors& tensors) { return check_rmsnorm(tensors, roundings); };
  return job;
}

Job add_job(const WorkloadRequest& request, const PlatformConfig& platform) {
  request.expect_axes("x", {"rows", "cols"});
  request.expect_axes("w", {"rows", "cols"});
  const std::uint64_t rows = request.size("rows", {{"x", 0}, {"w", 0}});
  const std::uint64_t cols = request.size("cols", {{"x", 1}, {"w", 1}});
  const DataType type = element_type(request, "add", true);
  Job job = matrix_job("add", type, rows, cols);
  job.buffers.push_back({"w", type, {rows, cols}, Buffer::Role::kInput});
  job.check = check_add;

  if (std::holds_alternative<GpuConfig>(platform)) {
    request.expect_kernel("a GPU", {"vectorised"});
    place_buffers(job.buffers, device_memory_of(platform));
    launch_add_on_gpu(job);
    return job;
  }
  request.expect_kernel("a TPU", {"double-buffered"});
  const TpuConfig& tpu = chip_with_vpu(platform, job);
  place_buffers(job.buffers, device_memory_of(platform));
  const auto cores = plan_add(tpu, {.x = job.buffers[0].address,
                                    .w = job.buffers[2].address,
                                    .y = job.buffers[1].address,
                                    .elements = rows * cols,
                                    .type = type});
  job.launch = launch_of(job, cores);
  job.notes.push_back(fmt::format("blocks of {} elements, double-buffered", cores.front().block));
  return job;
}

Shape shape_to_copy(const WorkloadRequest& request, DataType type) {
  const std::optional<Bytes> asked = bytes_asked(request);
  if (const auto file = request.inputs.find("x"); file != request.inputs.end()) {
    const WorkloadRequest::InputFile& x = file->second;
    const Bytes size = dense_size(type, x.shape);
    if (size == Bytes{}) {
      throw InputError(fmt::format("{}: the shape is {}, but x must have an element", x.path, to_text(x.shape)));
    }
    if (asked && *asked != size) {
      throw InputError(fmt::format("the sizes do not match: --bytes is {}, but x ({}, {} {}) has {}", asked->count(),
                                   x.path, name_of(type), to_text(x.shape), size.count()));
    }
    return x.shape;
  }
  if (!asked) {
    throw InputError("--bytes is missing; give it, or an input file (--in) whose shape tells it");
  }
  if (*asked == Bytes{} || asked->count() % hal::size_of(type) != 0) {
    throw InputError(
        fmt::format("--bytes is {}; it must be one or more whole elements of {}", asked->count(), name_of(type)));
  }
  return {asked->count() / hal::size_of(type)};
}

Job copy_job(const WorkloadRequest& request, const PlatformConfig& platform) {
  const DataType type = request.type("dtype").value_or(request.type_of_files({"x"}).value_or(DataType::kU8));
  const Shape shape = shape_to_copy(request, type);
  const Bytes size = dense_size(type, shape);
  Job job;
  job.name = "copy";
  job.summary = fmt::format("{}, {} {}", approximate_size(size.real()), name_of(type), to_text(shape));
  job.buffers = {{"x", type, shape, Buffer::Role::kInput}, {"y", type, shape, Buffer::Role::kOutput}};
  job.check = check_copy;

  if (std::holds_alternative<GpuConfig>(platform)) {
    request.expect_kernel("a GPU", {"vectorised"});
    place_buffers(job.buffers, device_memory_of(platform));
    launch_copy_on_gpu(job);
    return job;
  }
  request.expect_kernel("a TPU", {"dma"});
  const TpuConfig& tpu = chip_of(platform, job);
  place_buffers(job.buffers, device_memory_of(platform));
  job.launch = launch_of(job, plan_copy(tpu, {job.buffers[0].address, job.buffers[1].address, size.count()}));
  return job;
}

std::vector<Workload::Option> matrix_options() {
  return {{"rows", "N", "rows of x and y"},
          {"cols", "N", "columns of x and y"},
          {"dtype", "TYPE", "every buffer's type; by default that of the files, else bf16"}};
}

}  // namespace

Workload softmax_workload() {
  return {
      .name = "softmax",
      .about = "y = exp(x) / sum(exp(x)), along each row",
      .options = matrix_options(),
      .inputs = {"x"},
      .kernels = {"one-pass", "two-pass"},
      .plan = softmax_job,
  };
}

Workload rmsnorm_workload() {
  return {
      .name = "rmsnorm",
      .about = "y = x / sqrt(mean(x^2) + 1e-6) * w[cols], along each row",
      .options = matrix_options(),
      .inputs = {"x", "w"},
      .kernels = {"one-pass", "two-pass"},
      .plan = rmsnorm_job,
  };
}

Workload add_workload() {
  return {
      .name = "add",
      .about = "y = x + w",
      .options = matrix_options(),
      .inputs = {"x", "w"},
      .kernels = {"double-buffered", "vectorised"},
      .plan = add_job,
  };
}

Workload copy_workload() {
  return {
      .name = "copy",
      .about = "y = x, within device memory",
      .options = {{"bytes", "SIZE", "how much, like 4096 or 64MiB"},
                  {"dtype", "TYPE", "the buffers' type; by default that of the file, else u8"}},
      .inputs = {"x"},
      .kernels = {"dma", "vectorised"},
      .plan = copy_job,
  };
}

}  // namespace systole
