#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <systole/common/errors.hpp>
#include <systole/host/estimates.hpp>
#include <systole/host/matmul/gpu_matmul.hpp>
#include <systole/host/matmul/matmul_check.hpp>

namespace systole {
namespace {

namespace kernel = hal::gpu_matmul;

constexpr std::uint64_t kLongestSide = 1U << 30U;  // The kernels count in 32 bits, and tiles overhang.
constexpr std::uint64_t kRowAlignment = 16;        // Bytes, for cp.async, the TMA and vector loads.
constexpr std::uint64_t kSumsAlignment = 8;        // Elements: a sector.
constexpr unsigned kHelperRegisters = 40;
constexpr ptx::Architecture kAda = 89;
constexpr ptx::Architecture kHopper = 90;

bool is_fp8(DataType type) { return type == DataType::kF8E4M3 || type == DataType::kF8E5M2; }

/// The type that the rung multiplies. f16 holds every value of both 8-bit floats.
DataType type_in_kernel(const GpuConfig& gpu, Rung rung, DataType type) {
  return is_fp8(type) && (rung < Rung::kMma || gpu.sm.architecture < kAda) ? DataType::kF16 : type;
}

Rung fastest_rung(const GpuConfig& gpu, DataType type) {
  const Rung top = gpu.sm.architecture >= kHopper ? Rung::kWgmma : Rung::kMma;
  for (const Rung rung : {top, Rung::kMma, Rung::kRegisters, Rung::kShared}) {
    const bool loses_bits = type == DataType::kF32 && rung >= Rung::kMma;
    if (!loses_bits && !tiles_on(gpu, rung, type_in_kernel(gpu, rung, type)).empty()) {
      return rung;
    }
  }
  return Rung::kCoalesced;
}

bool can_store_c(Rung rung, DataType type, const hal::MxuCommand& product) {
  const DataType out = product.out_type;
  const bool narrows = hal::size_of(out) == 2 && (rung == Rung::kWgmma ? hal::is_float(type) : out == type);
  return (narrows || out == hal::sum_type(type)) && (rung < Rung::kRegisters || product.n % kSumsAlignment == 0);
}

template <class T>
GpuArgument word(T value) {
  return {NumberArgument{DataType::kI32, static_cast<std::uint32_t>(value)}};
}

GpuArgument pointer_to(const Buffer& buffer) { return {BufferArgument{buffer.name}}; }

GpuArgument pitch_of(const Buffer& buffer) {
  return {NumberArgument{DataType::kU64, buffer.shape.back() * hal::size_of(buffer.type)}};
}

/// Its boxes are one swizzle wide.
GpuArgument boxes_of(const Buffer& buffer, std::uint64_t rows) {
  return {TensorMapArgument{buffer.name, {rows, kernel::kStepBytes / hal::size_of(buffer.type)}, kernel::kStepBytes}};
}

unsigned grid_size(std::uint64_t blocks) {
  require(blocks <= 0x7fff'ffff, "matmul", "the product needs more blocks than a grid can have; make it smaller");
  return static_cast<unsigned>(blocks);
}

/// A kernel with a thread for each of `items` in each row: a block takes a run of one row, or several short rows.
KernelCall over_rows(std::string shipped, std::string entry, std::uint64_t rows, std::uint64_t items) {
  const auto across = static_cast<unsigned>(std::min<std::uint64_t>(kernel::kHelperThreads, std::bit_ceil(items)));
  const unsigned down = kernel::kHelperThreads / across;
  return {.shipped = std::move(shipped),
          .entry = std::move(entry),
          .grid = {grid_size(ceil_div(items, across) * ceil_div(rows, down)), 1, 1},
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
    KernelCall call = product_.rung == Rung::kWgmma ? wgmma_call(a, b, out) : plain_call(a, b, out);
    call.block = {tiling_.tile.threads, 1, 1};
    call.shared = tiling_.tile.shared;
    call.registers = tiling_.tile.registers;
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
    call.arguments = {pointer_to(from), {BufferArgument{name}}, word(from.shape[0]), word(from.shape[1])};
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
                   .grid = {grid_size(blocks), 1, 1},
                   .block = {kernel::kHelperThreads, 1, 1},
                   .registers = kHelperRegisters},
                  {from.shape[1], round_up(from.shape[0], row_granule())});
  }

  static kernel::Output output_of(const Buffer& out) {
    if (hal::size_of(out.type) != 2) {
      return kernel::Output::kSums;
    }
    return out.type == DataType::kBf16 ? kernel::Output::kBf16 : kernel::Output::kF16;
  }

  std::string_view sum_name() const { return hal::is_float(product_.type) ? "float" : "int"; }

  /// The file with the rung's kernels for the type, and what they call the type.
  std::pair<std::string, std::string_view> file_and_type() const {
    const std::string_view type = name_of(product_.type);
    if (product_.rung != Rung::kMma) {
      return {product_.rung == Rung::kRegisters ? "matmul_registers" : "matmul_simple", type};
    }
    if (is_fp8(product_.type)) {
      return {"matmul_mma_fp8_sm89", type.substr(2)};
    }
    if (hal::size_of(product_.type) == 2) {
      return {fmt::format("matmul_mma_{}", type), type};
    }
    return {"matmul_mma_i8_tf32", product_.type == DataType::kF32 ? "tf32" : type};
  }

  KernelCall plain_call(const Buffer& a, const Buffer& b, const Buffer& out) const {
    const auto [file, type] = file_and_type();
    return {.shipped = file,
            .entry = fmt::format("{}_{}_{}_{}x{}", name_of(product_.rung), type, transposed_ ? "nk" : "kn",
                                 tiling_.tile.rows, tiling_.tile.columns),
            .grid = {grid_size(tiling_.blocks), grid_size(tiling_.parts), 1},
            .arguments = {pointer_to(a), pointer_to(b), pointer_to(out), word(product_.shape.m), word(product_.shape.n),
                          word(product_.shape.k), pitch_of(a), pitch_of(b), pitch_of(out), word(output_of(out)),
                          word(tiling_.steps), word(tiling_.group)}};
  }

  KernelCall wgmma_call(const Buffer& a, const Buffer& b, const Buffer& out) const {
    const GpuTile& tile = tiling_.tile;
    grid_size(2 * ceil_div(product_.shape.m, tile.rows) * ceil_div(product_.shape.n, tile.columns) * tiling_.parts);
    const GpuArgument a_boxes = boxes_of(a, tile.rows / (tiling_.pairing == kernel::Pairing::kShareA ? 2 : 1));
    // Sums are stored without the TMA, so any map serves in c's place.
    const GpuArgument c_boxes =
        output_of(out) == kernel::Output::kSums ? a_boxes : boxes_of(out, kernel::WgmmaTile::kPiece);
    return {.shipped = "matmul_wgmma_sm90",
            .entry = fmt::format("wgmma_{}_{}x{}", sum_name(), tile.rows, tile.columns),
            .grid = {grid_size(tiling_.blocks), 1, 1},
            .cluster = tiling_.pairing == kernel::Pairing::kNone ? std::nullopt : std::optional(ptx::Dim3{2, 1, 1}),
            .arguments = {a_boxes, boxes_of(b, kernel::WgmmaTile::kPanel), c_boxes, pointer_to(out), pitch_of(out),
                          word(product_.shape.m), word(product_.shape.n), word(product_.type), word(transposed_),
                          word(output_of(out)), word(tiling_.pairing), word(tiling_.steps), word(tiling_.parts),
                          word(tiling_.group), word(tile.stages)}};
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
  call.arguments = {pointer_to(sums), pointer_to(c),       word(c.shape[0]), word(c.shape[1]),
                    word(fours),      word(sums.shape[0]), word(c.type)};
  return call;
}

double plan_gpu_matmul(const GpuConfig& gpu, const hal::MxuCommand& product, std::optional<Rung> asked_rung,
                       const std::optional<ProductShape>& tiles, Job& job) {
  require(std::max({product.m, product.n, product.k}) <= kLongestSide, "matmul",
          fmt::format("on a GPU, m, n and k may each be at most {}", kLongestSide));
  const Rung rung = asked_rung.value_or(fastest_rung(gpu, product.type));
  require(rung != Rung::kWgmma || gpu.sm.architecture >= kHopper, "--kernel wgmma",
          fmt::format("it needs sm_90, and this GPU is sm_{}; try --kernel mma, or -p h100", gpu.sm.architecture));
  const DataType type = type_in_kernel(gpu, rung, product.type);
  const GpuProduct seen{
      rung, {product.m, product.n, product.k}, type, product.out_type, can_store_c(rung, type, product)};
  const GpuTiling tiling = choose_tiling(gpu, seen, tiles);
  note_tiling(seen, tiling, job);
  note_arithmetic(rung, product.type, type, job);
  job.launch = LaunchBuilder(seen, tiling, product.transpose_b != 0, job).build();
  job.check = [product, bound = error_bound(seen, tiling)](const Tensors& tensors) {
    return check_matmul(product, bound, tensors);
  };
  return error_bound(seen, tiling);
}

}  // namespace systole
