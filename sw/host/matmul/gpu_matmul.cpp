#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <systole/common/errors.hpp>
#include <systole/host/estimates.hpp>
#include <systole/host/gpu/arguments.hpp>
#include <systole/host/matmul/gpu_matmul.hpp>
#include <systole/host/matmul/gpu_matmul_call.hpp>
#include <systole/host/matmul/matmul_check.hpp>

namespace systole {
namespace {

namespace kernel = hal::gpu_matmul;

constexpr std::uint64_t kLongestSide = 1U << 30U;  // The kernels count in 32 bits, and tiles overhang.
constexpr std::uint64_t kRowAlignment = 16;        // Bytes, for cp.async, the TMA and vector loads.
constexpr unsigned kHelperRegisters = 40;
constexpr ptx::Architecture kHopper = 90;

GpuArgument pointer_to(const Buffer& buffer) { return {BufferArgument{buffer.name}}; }

GpuMatrix matrix_of(const Buffer& buffer) {
  const std::uint64_t columns = buffer.shape.back();
  return {{buffer.name}, buffer.type, element_count(buffer.shape) / columns, columns, columns};
}

/// A kernel with a thread for each of `items` in each row: a block takes a run of one row, or several short rows.
KernelCall over_rows(std::string shipped, std::string entry, std::uint64_t rows, std::uint64_t items) {
  const auto across = static_cast<unsigned>(std::min<std::uint64_t>(kernel::kHelperThreads, std::bit_ceil(items)));
  const unsigned down = kernel::kHelperThreads / across;
  return {.shipped = std::move(shipped),
          .entry = std::move(entry),
          .grid = {product_grid_size(ceil_div(items, across) * ceil_div(rows, down)), 1, 1},
          .block = {across, down, 1},
          .registers = kHelperRegisters};
}

/// Lays out up to four launches: for a and for b if they must be copied first, the product, and its finish.
class LaunchBuilder {
 public:
  LaunchBuilder(const GpuProduct& product, const GpuTiling& tiling, bool transposed, Job& job)
      : product_(product), tiling_(tiling), job_(job), transposed_(transposed) {}

  GpuLaunch build() {
    const Buffer a = prepared(job_.buffers[0]);
    const bool must_transpose = !transposed_ && product_.rung >= Rung::kMma && hal::size_of(product_.type) != 2;
    const Buffer b = must_transpose ? transposed(job_.buffers[1]) : prepared(job_.buffers[1]);
    transposed_ |= must_transpose;
    const Buffer c = job_.buffers[2];
    const bool direct = product_.stores_c && tiling_.parts == 1;
    const Buffer out = direct
                           ? c
                           : workspace("sums", hal::sum_type(product_.type),
                                       {tiling_.parts, product_.shape.m, round_up(product_.shape.n, kSumsAlignment)});
    KernelCall call = gpu_product_call(product_, tiling_, transposed_, matrix_of(a), matrix_of(b), matrix_of(out));
    steps_.push_back({.name = "matmul", .work = std::move(call), .flops = job_.flops});
    if (!direct) {
      finish(out, c);
    }
    return std::move(steps_);
  }

 private:
  /// It moves the job's other buffers.
  Buffer workspace(std::string name, DataType type, Shape shape) {
    return job_.buffers.emplace_back(Buffer{std::move(name), type, std::move(shape), Buffer::Role::kOutput});
  }

  std::uint64_t row_granule() const { return kRowAlignment / hal::size_of(product_.type); }

  Buffer copied(const Buffer& from, std::string_view verb, KernelCall call, Shape shape) {
    const std::string name = from.name + "_copy";
    call.arguments = {
        pointer_to(from), {BufferArgument{name}}, i32_argument(from.shape[0]), i32_argument(from.shape[1])};
    steps_.push_back({.name = fmt::format("{}-{}", verb, from.name), .work = std::move(call)});
    return workspace(name, product_.type, std::move(shape));
  }

  Buffer prepared(const Buffer& from) {
    const bool widens = from.type != product_.type;
    const std::uint64_t columns = round_up(from.shape[1], row_granule());
    if (!widens && (columns == from.shape[1] || product_.rung < Rung::kRegisters)) {
      return from;
    }
    if (!widens) {
      job_.notes.push_back(fmt::format(
          "the rows of {} are no multiple of {} bytes, so a kernel first copies it into rows of {} elements", from.name,
          kRowAlignment, columns));
    }
    const std::string entry =
        widens ? fmt::format("widen_{}", name_of(from.type)) : fmt::format("pad_{}", 8 * hal::size_of(from.type));
    return copied(from, widens ? "widen" : "pad",
                  over_rows("matmul_prepare", entry, from.shape[0], columns / row_granule()), {from.shape[0], columns});
  }

  Buffer transposed(const Buffer& from) {
    job_.notes.push_back(
        fmt::format("tensor cores read {} only along k, so a kernel first transposes b; --transpose-b saves that",
                    name_of(from.type)));
    const std::uint64_t blocks =
        ceil_div(from.shape[0], kernel::kTransposeSide) * ceil_div(from.shape[1], kernel::kTransposeSide);
    return copied(from, "transpose",
                  {.shipped = "matmul_prepare",
                   .entry = fmt::format("transpose_{}", 8 * hal::size_of(from.type)),
                   .grid = {product_grid_size(blocks), 1, 1},
                   .block = {kernel::kHelperThreads, 1, 1},
                   .registers = kHelperRegisters},
                  {from.shape[1], round_up(from.shape[0], row_granule())});
  }

  void finish(const Buffer& sums, const Buffer& c) {
    const bool early = product_.rung == Rung::kWgmma;
    steps_.push_back({.name = "finish",
                      .work = gpu_finish_call(sums, c, early),
                      .mode = early ? LaunchMode::kProgrammatic : LaunchMode::kGraph});
    job_.notes.push_back(
        tiling_.parts > 1
            ? fmt::format("k is split into {} parts, and a second kernel adds their sums", tiling_.parts)
            : fmt::format("the product leaves {} sums, and a second kernel stores them as {} in rows of {}",
                          name_of(sums.type), name_of(c.type), product_.shape.n));
  }

  const GpuProduct& product_;
  const GpuTiling& tiling_;
  Job& job_;
  bool transposed_;
  GpuLaunch steps_;
};

void note_arithmetic(Rung rung, DataType given, DataType used, Job& job) {
  if (given != used) {
    job.notes.push_back(fmt::format("{}: kernels first widen a and b to f16, which is exact{}",
                                    rung < Rung::kMma ? fmt::format("only tensor cores read {}", name_of(given))
                                                      : fmt::format("this GPU has no {} mode", name_of(given)),
                                    rung < Rung::kMma ? "" : ", and the product runs at the f16 rate"));
  }
  if (given == DataType::kF32) {
    job.notes.emplace_back(rung < Rung::kMma ? "f32 runs on the f32 lanes; --kernel mma would use tensor cores, as tf32"
                                             : "f32 runs as tf32: operands keep 10 of their 23 fraction bits");
  } else if (rung < Rung::kMma) {
    job.notes.push_back(
        fmt::format("this kernel uses no tensor cores: it multiplies in {}", name_of(hal::sum_type(used))));
  }
}

void note_tiling(const GpuProduct& product, const GpuTiling& tiling, Job& job) {
  const GpuTile& tile = tiling.tile;
  std::string note = fmt::format("the {} kernel, with tiles of m {}, n {}, k {}", name_of(product.rung), tile.rows,
                                 tile.columns, std::min(tiling.steps * tile.step, product.shape.k));
  if (product.rung >= Rung::kMma) {
    note += fmt::format(", in {} stages", tile.stages);
  }
  if (tiling.pairing != kernel::Pairing::kNone) {
    note += fmt::format("; pairs of blocks share {}", tiling.pairing == kernel::Pairing::kShareA ? "a" : "b");
  }
  job.notes.push_back(note);
}

/// See docs/matmul-ladder.md. A tensor core truncates its sum, but only once for several products.
double error_bound(const GpuProduct& product, const GpuTiling& tiling) {
  if (!hal::is_float(product.type)) {
    return 0;
  }
  const bool tensor = product.rung >= Rung::kMma;
  const double additions = real(std::min(tiling.steps * tiling.tile.step, product.shape.k) + tiling.parts);
  return (tensor && product.type == DataType::kF32 ? 0x1p-9 : 0) +
         1.02 * std::expm1((additions + (tensor ? 64 : 0)) * 0x1p-24);
}

}  // namespace

KernelCall gpu_finish_call(const Buffer& sums, const Buffer& c, bool early) {
  const std::uint64_t fours = sums.shape.back() / 4;
  KernelCall call = over_rows(early ? "matmul_finish_sm90" : "matmul_finish",
                              hal::is_float(sums.type) ? "finish_float" : "finish_int", c.shape[0], fours);
  call.arguments = {pointer_to(sums),
                    pointer_to(c),
                    i32_argument(c.shape[0]),
                    i32_argument(c.shape[1]),
                    i32_argument(fours),
                    i32_argument(sums.shape[0]),
                    i32_argument(static_cast<std::uint64_t>(c.type))};
  return call;
}

double plan_gpu_matmul(const GpuConfig& gpu, const hal::MxuCommand& product, std::optional<Rung> asked_rung,
                       const std::optional<ProductShape>& tiles, Job& job) {
  require(std::max({product.m, product.n, product.k}) <= kLongestSide, "matmul",
          fmt::format("on a GPU, m, n and k may each be at most {}", kLongestSide));
  const Rung rung = asked_rung.value_or(fastest_rung(gpu, product.type));
  require(rung != Rung::kWgmma || gpu.sm.architecture >= kHopper, "--kernel wgmma",
          fmt::format("it needs sm_90, and this GPU is sm_{}; try --kernel mma, or -p h100", gpu.sm.architecture));
  const GpuProduct seen = gpu_product(gpu, rung, {product.m, product.n, product.k}, product.type, product.out_type);
  const GpuTiling tiling = choose_tiling(gpu, seen, tiles);
  note_tiling(seen, tiling, job);
  note_arithmetic(rung, product.type, seen.type, job);
  job.launch = LaunchBuilder(seen, tiling, product.transpose_b != 0, job).build();
  job.check = [product, bound = error_bound(seen, tiling)](const Tensors& tensors) {
    return check_matmul(product, bound, tensors);
  };
  return error_bound(seen, tiling);
}

}  // namespace systole
