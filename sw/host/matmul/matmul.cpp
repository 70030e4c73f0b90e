#include <fmt/core.h>

#include <algorithm>
#include <systole/common/errors.hpp>
#include <systole/config/quantity.hpp>
#include <systole/config/text_file.hpp>
#include <systole/host/matmul/gpu_matmul.hpp>
#include <systole/host/matmul/matmul.hpp>
#include <systole/host/matmul/matmul_check.hpp>
#include <systole/host/matmul/matmul_planner.hpp>
#include <systole/host/operand_type.hpp>
#include <systole/host/sharded/gpu_sharded.hpp>
#include <systole/host/sharded/tpu_sharded_matmul.hpp>
#include <systole/numerics/passes.hpp>
#include <systole/numerics/sums.hpp>

namespace systole {
namespace {

/// `unit` is like "an MXU".
DataType asked_type(const WorkloadRequest& request, DataType usual, std::string_view unit, Job& job) {
  if (const auto asked = request.type("dtype")) {
    if (!is_operand_type(*asked)) {
      throw InputError(
          fmt::format("--dtype {}: {} multiplies f32, bf16, f16, f8e4m3, f8e5m2 or i8", name_of(*asked), unit));
    }
    return *asked;
  }
  const DataType of_files = request.type_of_files({"a", "b"}).value_or(usual);
  if (!is_operand_type(of_files)) {
    job.notes.push_back(fmt::format("the files' {} values run as i8, {}'s one integer type", name_of(of_files), unit));
    return DataType::kI8;
  }
  return of_files;
}

DataType operand_type(const WorkloadRequest& request, const PlatformConfig& platform, Job& job) {
  if (std::holds_alternative<GpuConfig>(platform)) {
    return asked_type(request, DataType::kBf16, "matmul", job);
  }
  const MxuConfig& mxu = mxu_of(platform);
  const DataType type = asked_type(request, mxu.floats ? DataType::kBf16 : DataType::kI8, "an MXU", job);
  if (hal::is_float(type) && !mxu.floats) {
    throw InputError(
        fmt::format("the operands are {}, but this platform's MXU multiplies only i8 (mxu.floats is false); quantise "
                    "them and use --dtype i8, or choose another platform",
                    name_of(type)));
  }
  note_operand_type(mxu, type, job);
  return type;
}

hal::MxuCommand product_of(const WorkloadRequest& request, const PlatformConfig& platform, Job& job) {
  const bool transposed = request.has("transpose-b");
  request.expect_axes("a", {"m", "k"});
  request.expect_axes("b", {transposed ? "n" : "k", transposed ? "k" : "n"});
  hal::MxuCommand product{
      .m = request.size("m", {{"a", 0}}),
      .n = request.size("n", {{"b", transposed ? 0U : 1U}}),
      .k = request.size("k", {{"a", 1}, {"b", transposed ? 1U : 0U}}),
      .type = operand_type(request, platform, job),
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

/// Puts a and c at the top of VMEM, as far as they fit, and returns the chip that is left for the tiles.
TpuConfig keep_activations_on_chip(TpuConfig tpu, Job& job) {
  constexpr std::uint64_t kShareForTiles = 6;
  Bytes& free = tpu.core.vmem.size;
  const Bytes for_tiles = free / kShareForTiles;
  for (Buffer* buffer : {&job.buffers[0], &job.buffers[2]}) {
    if (buffer->size() <= free - for_tiles) {
      free -= buffer->size();
      buffer->place = Buffer::Place::kVmem;
      buffer->address = hal::map::kVmem + free.count();
    }
    job.notes.push_back(buffer->name + (buffer->place == Buffer::Place::kVmem
                                            ? " lives in VMEM"
                                            : " does not fit in VMEM, so it shares device memory with the weights"));
  }
  return tpu;
}

}  // namespace

std::optional<ProductShape> tiles_of(const WorkloadRequest& request) {
  if (!request.has("tiles")) {
    return std::nullopt;
  }
  const std::string text = lower_case(request.options.at("tiles"));
  const auto size = [](const std::string& word) { return in_context("--tiles", [&] { return parse_count(word); }); };
  if (std::ranges::count(text, 'x') == 2) {
    const std::size_t first = text.find('x');
    const std::size_t last = text.rfind('x');
    const ProductShape tiles{size(text.substr(0, first)), size(text.substr(first + 1, last - first - 1)),
                             size(text.substr(last + 1))};
    if (std::min({tiles.m, tiles.n, tiles.k}) > 0) {
      return tiles;
    }
  }
  throw InputError(fmt::format("--tiles {}: give m, n and k, each at least 1, like 512x512x256", in_quotes(text)));
}

std::optional<Rung> rung_of(const WorkloadRequest& request) {
  request.expect_kernel("a GPU", {kRungNames.begin(), kRungNames.end()});
  const auto* name = std::ranges::find(kRungNames, request.kernel);
  return name == kRungNames.end() ? std::nullopt : std::optional(static_cast<Rung>(name - kRungNames.begin()));
}

namespace {

void launch_on_tpu(const TpuConfig& tpu, const hal::MxuCommand& product, const std::optional<ProductShape>& tiles,
                   bool overlap, Job& job) {
  FirmwareLaunch launch{"matmul", {}};
  std::vector<hal::MatmulArguments> cores = plan_matmul(tpu, product, tiles);
  for (hal::MatmulArguments& core : cores) {
    core.overlap = overlap ? 1 : 0;
    launch.add_core(core);
  }
  job.launch = launch;
  job.notes.push_back(fmt::format("tiles of m {}, n {}, k {}, {}", cores[0].tile_m, cores[0].tile_n, cores[0].tile_k,
                                  overlap ? "double-buffered" : "fetched, multiplied and stored in turn"));
}

void plan_on_slice(const WorkloadRequest& request, const PlatformConfig& platform, const ShardedMatmul& problem,
                   Job& job) {
  job.buffers = problem.buffers();
  job.notes.push_back(problem.note());
  if (const auto* gpu = std::get_if<GpuConfig>(&platform)) {
    plan_sharded_gpu_matmul(*gpu, problem, request, job);
    return;
  }
  request.expect_kernel("a slice of TPUs", {"overlapped", "serial"});
  const auto overlap = request.kernel.empty() ? std::nullopt : std::optional(request.kernel != "serial");
  plan_sharded_tpu_matmul(std::get<TpuConfig>(platform), request.slice, problem, overlap, tiles_of(request), job);
}

Job plan(const WorkloadRequest& request, const PlatformConfig& platform) {
  Job job;
  hal::MxuCommand product = product_of(request, platform, job);
  const auto [m, n, k] = std::tuple(product.m, product.n, product.k);
  job.name = "matmul";
  job.summary = fmt::format("m {}, n {}, k {}, {} to {}", m, n, k, name_of(product.type), name_of(product.out_type));
  job.buffers = {{"a", product.type, {m, k}, Buffer::Role::kInput},
                 {"b", product.type, product.transpose_b != 0 ? Shape{n, k} : Shape{k, n}, Buffer::Role::kInput},
                 {"c", product.out_type, {m, n}, Buffer::Role::kOutput}};
  job.flops = 2 * m * n * k;
  job.flop_type = product.type;
  if (const ShardedMatmul sharded = ShardedMatmul::from(request, product); sharded.ranks > 1) {
    plan_on_slice(request, platform, sharded, job);
    return job;
  }
  if (const auto* gpu = std::get_if<GpuConfig>(&platform)) {
    plan_gpu_matmul(*gpu, product, rung_of(request), tiles_of(request), job);
    return job;
  }

  request.expect_kernel("a TPU", {"double-buffered", "serial"});
  std::optional<TpuConfig> tpu;
  if (const auto* chip = std::get_if<TpuConfig>(&platform)) {
    tpu = chip->resident_activations ? keep_activations_on_chip(*chip, job) : *chip;
  }
  place_buffers(job.buffers, device_memory_of(platform));
  product.a = matrix_of(job.buffers[0]);
  product.b = matrix_of(job.buffers[1]);
  product.c = matrix_of(job.buffers[2]);

  const bool overlap = request.kernel != "serial";
  if (tpu) {
    launch_on_tpu(*tpu, product, tiles_of(request), overlap, job);
  } else if (request.has("tiles")) {
    throw InputError("--tiles: a bare array takes the whole product as one command; try -p tpu-v5e");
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
                  {"dtype", "TYPE",
                   "the inputs' type; by default that of the files, else bf16 (i8 if the MXU has no floats)"},
                  {"out-dtype", "TYPE", "c's type; by default the inputs', or i32 for i8"},
                  {"transpose-b", "", "b is stored as [n, k]"},
                  {"tiles", "MxNxK",
                   "the tiles' size, in place of the planner's choice; on a GPU, a K below k splits it"},
                  {"shard", "m|n|k",
                   "with --slice, the dimension that chips share; by default the one that moves fewest bytes"}},
      .inputs = {"a", "b"},
      .kernels = {"double-buffered", "serial", "naive", "coalesced", "shared", "registers", "mma", "wgmma",
                  "overlapped"},
      .plan = plan,
      .runs_on_slices = true,
  };
}

}  // namespace systole
