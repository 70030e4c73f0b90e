#include <fmt/core.h>

#include <systole/common/errors.hpp>
#include <systole/host/gpu/arguments.hpp>
#include <systole/host/matmul/gpu_matmul_call.hpp>

namespace systole {
namespace {

namespace matmul_kernel = hal::gpu_matmul;

constexpr ptx::Architecture kAda = 89;

bool is_fp8(DataType type) { return type == DataType::kF8E4M3 || type == DataType::kF8E5M2; }

/// The type that the rung multiplies. f16 holds every value of both 8-bit floats.
DataType type_in_kernel(const GpuConfig& gpu, Rung rung, DataType type) {
  return is_fp8(type) && (rung < Rung::kMma || gpu.sm.architecture < kAda) ? DataType::kF16 : type;
}

template <class T>
GpuArgument word_of(T value) {
  return i32_argument(static_cast<std::uint64_t>(value));
}

GpuArgument first_of(const GpuMatrix& matrix) { return {matrix.start}; }

GpuArgument pitch_of(const GpuMatrix& matrix) { return u64_argument(matrix.pitch * hal::size_of(matrix.type)); }

/// Its boxes are one swizzle wide.
GpuArgument boxes_of(const GpuMatrix& matrix, std::uint64_t rows) {
  const std::uint64_t element = hal::size_of(matrix.type);
  return {TensorMapArgument{.buffer = matrix.start.buffer,
                            .box = {rows, matmul_kernel::kStepBytes / element},
                            .swizzle = matmul_kernel::kStepBytes,
                            .shape = {matrix.rows, matrix.columns},
                            .strides = matrix.pitch == matrix.columns ? Shape{} : Shape{matrix.pitch * element},
                            .offset = matrix.start.offset,
                            .type = matrix.type}};
}

class ProductCalls {
 public:
  ProductCalls(const GpuProduct& product, const GpuTiling& tiling, bool transposed)
      : product_(product), tiling_(tiling), transposed_(transposed) {}

  KernelCall plain_call(const GpuMatrix& a, const GpuMatrix& b, const GpuMatrix& out) const {
    const auto [file, type] = file_and_type();
    return {.shipped = file,
            .entry = fmt::format("{}_{}_{}_{}x{}", name_of(product_.rung), type, transposed_ ? "nk" : "kn",
                                 tiling_.tile.rows, tiling_.tile.columns),
            .grid = {product_grid_size(tiling_.blocks), product_grid_size(tiling_.parts), 1},
            .arguments = {first_of(a), first_of(b), first_of(out), word_of(product_.shape.m), word_of(product_.shape.n),
                          word_of(product_.shape.k), pitch_of(a), pitch_of(b), pitch_of(out), word_of(output_of(out)),
                          word_of(tiling_.steps), word_of(tiling_.group)}};
  }

  KernelCall wgmma_call(const GpuMatrix& a, const GpuMatrix& b, const GpuMatrix& out) const {
    const GpuTile& tile = tiling_.tile;
    product_grid_size(2 * ceil_div(product_.shape.m, tile.rows) * ceil_div(product_.shape.n, tile.columns) *
                      tiling_.parts);
    const GpuArgument a_boxes = boxes_of(a, tile.rows / (tiling_.pairing == matmul_kernel::Pairing::kShareA ? 2 : 1));
    // Sums are stored without the TMA, so any map serves in c's place.
    const GpuArgument c_boxes =
        output_of(out) == matmul_kernel::Output::kSums ? a_boxes : boxes_of(out, matmul_kernel::WgmmaTile::kPiece);
    return {
        .shipped = "matmul_wgmma_sm90",
        .entry = fmt::format("wgmma_{}_{}x{}", sum_name(), tile.rows, tile.columns),
        .grid = {product_grid_size(tiling_.blocks), 1, 1},
        .cluster = tiling_.pairing == matmul_kernel::Pairing::kNone ? std::nullopt : std::optional(ptx::Dim3{2, 1, 1}),
        .arguments = {a_boxes, boxes_of(b, matmul_kernel::WgmmaTile::kPanel), c_boxes, first_of(out), pitch_of(out),
                      word_of(product_.shape.m), word_of(product_.shape.n), word_of(product_.type),
                      word_of(transposed_), word_of(output_of(out)), word_of(tiling_.pairing), word_of(tiling_.steps),
                      word_of(tiling_.parts), word_of(tiling_.group), word_of(tile.stages)}};
  }

 private:
  static matmul_kernel::Output output_of(const GpuMatrix& out) {
    if (hal::size_of(out.type) != 2) {
      return matmul_kernel::Output::kSums;
    }
    return out.type == DataType::kBf16 ? matmul_kernel::Output::kBf16 : matmul_kernel::Output::kF16;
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

  const GpuProduct& product_;
  const GpuTiling& tiling_;
  bool transposed_;
};

}  // namespace

unsigned product_grid_size(std::uint64_t blocks) {
  require(blocks <= 0x7fff'ffff, "matmul", "the product needs more blocks than a grid can have; make it smaller");
  return static_cast<unsigned>(blocks);
}

Rung fastest_rung(const GpuConfig& gpu, DataType type) {
  const Rung top = gpu.sm.architecture >= 90 ? Rung::kWgmma : Rung::kMma;
  for (const Rung rung : {top, Rung::kMma, Rung::kRegisters, Rung::kShared}) {
    const bool loses_bits = type == DataType::kF32 && rung >= Rung::kMma;
    if (!loses_bits && !tiles_on(gpu, rung, type_in_kernel(gpu, rung, type)).empty()) {
      return rung;
    }
  }
  return Rung::kCoalesced;
}

GpuProduct gpu_product(const GpuConfig& gpu, Rung rung, const ProductShape& shape, DataType type, DataType out_type) {
  const DataType used = type_in_kernel(gpu, rung, type);
  const bool narrows = hal::size_of(out_type) == 2 && (rung == Rung::kWgmma ? hal::is_float(used) : out_type == used);
  const bool whole_sectors = rung < Rung::kRegisters || shape.n % kSumsAlignment == 0;
  return {rung, shape, used, out_type, (narrows || out_type == hal::sum_type(used)) && whole_sectors};
}

KernelCall gpu_product_call(const GpuProduct& product, const GpuTiling& tiling, bool transposed, const GpuMatrix& a,
                            const GpuMatrix& b, const GpuMatrix& out) {
  const ProductCalls calls(product, tiling, transposed);
  KernelCall call = product.rung == Rung::kWgmma ? calls.wgmma_call(a, b, out) : calls.plain_call(a, b, out);
  call.block = {tiling.tile.threads, 1, 1};
  call.shared = tiling.tile.shared;
  call.registers = tiling.tile.registers;
  return call;
}

}  // namespace systole
