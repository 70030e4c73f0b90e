#include <fmt/core.h>

#include <systole/common/errors.hpp>
#include <systole/host/matmul/matmul.hpp>
#include <systole/host/matmul/matmul_check.hpp>
#include <systole/host/matmul/matmul_planner.hpp>
#include <systole/numerics/passes.hpp>
#include <systole/numerics/sums.hpp>

namespace systole {
namespace {

DataType operand_type(const WorkloadRequest& request, Job& job) {
  if (const auto asked = request.type("dtype")) {
    if (!is_operand_type(*asked)) {
      throw InputError(
          fmt::format("--dtype {}: an MXU multiplies f32, bf16, f16, f8e4m3, f8e5m2 or i8", name_of(*asked)));
    }
    return *asked;
  }
  const DataType of_files = request.type_of_files({"a", "b"}).value_or(DataType::kBf16);
  if (!is_operand_type(of_files)) {
    job.notes.push_back(fmt::format("the files' {} values run as i8, the MXU's one integer type", name_of(of_files)));
    return DataType::kI8;
  }
  return of_files;
}

hal::MxuCommand product_of(const WorkloadRequest& request, Job& job) {
  const bool transposed = request.has("transpose-b");
  request.expect_axes("a", {"m", "k"});
  request.expect_axes("b", {transposed ? "n" : "k", transposed ? "k" : "n"});
  hal::MxuCommand product{
      .m = request.size("m", {{"a", 0}}),
      .n = request.size("n", {{"b", transposed ? 0U : 1U}}),
      .k = request.size("k", {{"a", 1}, {"b", transposed ? 1U : 0U}}),
      .type = operand_type(request, job),
      .transpose_b = static_cast<std::uint8_t>(transposed),
  };
  product.out_type = request.type("out-dtype").value_or(hal::is_float(product.type) ? product.type : DataType::kI32);
  if (!can_store_sums(hal::sum_type(product.type), product.out_type)) {
    throw InputError(fmt::format("--out-dtype {}: products of {} leave as {}a float type", name_of(product.out_type),
                                 name_of(product.type), hal::is_float(product.type) ? "" : "i32, i8 or "));
  }
  return product;
}

hal::Matrix matrix_of(const Buffer& buffer) { return {buffer.address, buffer.shape[1] * hal::size_of(buffer.type)}; }

void launch_on_tpu(const TpuConfig& tpu, const hal::MxuCommand& product, bool overlap, Job& job) {
  FirmwareLaunch launch{"matmul", {}};
  std::vector<hal::MatmulArguments> cores = plan_matmul(tpu, product);
  for (hal::MatmulArguments& core : cores) {
    core.overlap = overlap ? 1 : 0;
    launch.add_core(core);
  }
  job.launch = launch;
  job.notes.push_back(fmt::format("tiles of m {}, n {}, k {}, {}", cores[0].tile_m, cores[0].tile_n, cores[0].tile_k,
                                  overlap ? "double-buffered" : "fetched, multiplied and stored in turn"));
}

Job plan(const WorkloadRequest& request, const PlatformConfig& platform) {
  Job job;
  hal::MxuCommand product = product_of(request, job);
  const auto [m, n, k] = std::tuple(product.m, product.n, product.k);
  job.name = "matmul";
  job.summary = fmt::format("m {}, n {}, k {}, {} to {}", m, n, k, name_of(product.type), name_of(product.out_type));
  job.buffers = {{"a", product.type, {m, k}, Buffer::Role::kInput},
                 {"b", product.type, product.transpose_b != 0 ? Shape{n, k} : Shape{k, n}, Buffer::Role::kInput},
                 {"c", product.out_type, {m, n}, Buffer::Role::kOutput}};
  place_buffers(job.buffers, device_memory_of(platform));
  product.a = matrix_of(job.buffers[0]);
  product.b = matrix_of(job.buffers[1]);
  product.c = matrix_of(job.buffers[2]);
  job.flops = 2 * m * n * k;
  job.flop_type = product.type;

  const unsigned passes = passes_of(product.type);
  if (passes > 1) {
    job.notes.push_back(
        fmt::format("{} runs as {} bf16 passes, so it reaches at most 1/{} of the peak; --dtype bf16 takes one",
                    name_of(product.type), passes, passes));
  } else if (product.type != DataType::kBf16 && product.type != DataType::kI8) {
    job.notes.push_back(fmt::format("{} is widened to bf16 on its way into the array", name_of(product.type)));
  }

  const bool overlap = request.kernel != "serial";
  if (const auto* tpu = std::get_if<TpuConfig>(&platform)) {
    launch_on_tpu(*tpu, product, overlap, job);
  } else if (overlap) {
    job.launch = split_among_arrays(std::get<BareArrayConfig>(platform), product);
  } else {
    throw InputError(
        "--kernel serial: a bare array runs no firmware, so there is nothing to serialise; try -p tpu-v5e");
  }
  job.check = [product, array = mxu_of(platform).array](const Tensors& tensors) {
    return check_matmul(product, array, tensors);
  };
  return job;
}

}  // namespace

Workload matmul_workload() {
  return {
      .name = "matmul",
      .about = "c[m, n] = a[m, k] * b[k, n]",
      .options = {{"m", "N", "rows of a and c"},
                  {"n", "N", "columns of b and c"},
                  {"k", "N", "columns of a, rows of b"},
                  {"dtype", "TYPE", "the inputs' type; by default that of the files, else bf16"},
                  {"out-dtype", "TYPE", "c's type; by default the inputs', or i32 for i8"},
                  {"transpose-b", "", "b is stored as [n, k]"}},
      .inputs = {"a", "b"},
      .kernels = {"double-buffered", "serial"},
      .plan = plan,
  };
}

}  // namespace systole
