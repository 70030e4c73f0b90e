#include <algorithm>
#include <systole/numerics/simd_targets.hpp>
#include <systole/numerics/tile_product.hpp>
#include <systole/numerics/widen.hpp>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "systole/numerics/tile_product.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>

#include <systole/numerics/simd_inl.hpp>

HWY_BEFORE_NAMESPACE();
namespace systole::HWY_NAMESPACE {
namespace {

// A patch of sums stays in registers while k runs: 6 x 4 vectors, or 6 x 2 in the 16 registers of SSE and AVX2.
constexpr std::size_t kPatchRows = 6;
constexpr std::size_t kPatchVectors = HWY_ARCH_X86 && (kLanes == 4 || kLanes == 8) ? 2 : 4;
constexpr std::size_t kPanelCols = kPatchVectors * kLanes;
static_assert(kPanelCols % 4 == 0, "b is transposed four columns at a time");

// A block of b, widened, stays in the second-level cache.
constexpr std::size_t kBlockDepth = 128;
constexpr std::size_t kBlockCols = 256;
static_assert(kBlockDepth * 128 * 128 <= 1U << 24U, "a block's sum of i8 products must be exact in f32");

constexpr std::size_t padded(std::size_t count, std::size_t unit) { return (count + unit - 1) / unit * unit; }

/// Where a patch goes once a block of k is done.
enum class Ending : std::uint8_t { kCarry, kAddFloat, kAddInteger };

/// Some rows of a against a panel of b.
struct Patch {
  const float* a;  ///< Rows are kBlockDepth apart.
  const float* b;  ///< Rows are kPanelCols apart.
  std::size_t depth;
  std::size_t cols;
  float* carried;  ///< Unfinished totals between blocks of k, so that blocking does not change the order of addition.
  std::size_t carried_stride;
  bool resume;
  Ending ending;
  std::byte* sums;
  std::size_t sums_stride;
};

template <class D>
HWY_INLINE void add_total(D d, hn::Vec<D> total, Ending ending, std::byte* sums, std::size_t index) {
  if (ending == Ending::kAddFloat) {
    store_as<float>(d, hn::Add(load_as<float>(d, sums, index), total), sums, index);
  } else {
    const auto whole = hn::BitCast(hn::RebindToUnsigned<D>{}, hn::ConvertTo(hn::RebindToSigned<D>{}, total));
    store_as<std::uint32_t>(d, hn::Add(load_as<std::uint32_t>(d, sums, index), whole), sums, index);
  }
}

HWY_NOINLINE void add_ragged(const float* totals, std::size_t count, Ending ending, std::byte* sums,
                             std::size_t index) {
  const hn::CappedTag<float, 1> one;
  for (std::size_t i = 0; i < count; ++i) {
    add_total(one, hn::LoadU(one, totals + i), ending, sums, index + i);
  }
}

/// Only a patch one vector wide may hang over the last column.
template <std::size_t kRows, std::size_t kVectors>
HWY_INLINE void end_patch(const Patch& patch, const hn::Vec<Floats> (&totals)[kRows * kVectors], std::size_t row,
                          std::size_t col) {
  const Floats d;
  HWY_UNROLL(24)
  for (std::size_t i = 0; i < kRows * kVectors; ++i) {
    const std::size_t r = row + i / kVectors;
    const std::size_t c = col + i % kVectors * kLanes;
    if (patch.ending == Ending::kCarry) {
      hn::StoreU(totals[i], d, patch.carried + r * patch.carried_stride + c);
    } else if (kVectors > 1 || c + kLanes <= patch.cols) {
      add_total(d, totals[i], patch.ending, patch.sums, r * patch.sums_stride + c);
    } else {
      float lanes[kLanes];
      hn::StoreU(totals[i], d, lanes);
      add_ragged(lanes, patch.cols - c, patch.ending, patch.sums, r * patch.sums_stride + c);
    }
  }
}

template <std::size_t kRows, std::size_t kVectors>
HWY_NOINLINE void multiply_patch(const Patch& patch, std::size_t row, std::size_t col) {
  const Floats d;
  hn::Vec<Floats> totals[kRows * kVectors];
  HWY_UNROLL(24)
  for (std::size_t i = 0; i < kRows * kVectors; ++i) {
    const std::size_t r = row + i / kVectors;
    const std::size_t c = col + i % kVectors * kLanes;
    totals[i] = patch.resume ? hn::LoadU(d, patch.carried + r * patch.carried_stride + c) : hn::Zero(d);
    hwy::Prefetch(patch.sums + (r * patch.sums_stride + c) * sizeof(float));
  }
  const float* a = patch.a + row * kBlockDepth;
  const float* b = patch.b + col;
  for (const float* end = a + patch.depth; a != end; ++a, b += kPanelCols) {
    hn::Vec<Floats> weights[kVectors];
    HWY_UNROLL(4)
    for (std::size_t v = 0; v < kVectors; ++v) {
      weights[v] = hn::Load(d, b + v * kLanes);
    }
    HWY_UNROLL(24)
    for (std::size_t i = 0; i < kRows * kVectors; ++i) {
      totals[i] = fused(d, hn::Set(d, a[i / kVectors * kBlockDepth]), weights[i % kVectors], totals[i]);
    }
  }
  // A copy, because stores to the sums might alias the original.
  end_patch<kRows, kVectors>(Patch{patch}, totals, row, col);
}

template <std::size_t kRows>
void multiply_rows(const Patch& patch, std::size_t row) {
  if (patch.cols == kPanelCols) {
    multiply_patch<kRows, kPatchVectors>(patch, row, 0);
    return;
  }
  for (std::size_t col = 0; col < patch.cols; col += kLanes) {
    multiply_patch<kRows, 1>(patch, row, col);
  }
}

void multiply_strip(const Patch& patch, std::size_t rows) {
  if (rows == kPatchRows) {
    multiply_rows<kPatchRows>(patch, 0);
    return;
  }
  for (std::size_t row = 0; row + 2 <= rows; row += 2) {
    multiply_rows<2>(patch, row);
  }
  if (rows % 2 != 0) {
    multiply_rows<1>(patch, rows - 1);
  }
}

/// From four rows kBlockDepth apart to four columns of a panel, in whole squares.
void transpose_four(const float* rows, std::size_t depth, float* panel) {
#if HWY_TARGET == HWY_SCALAR
  for (std::size_t i = 0; i < 4 * depth; ++i) {
    panel[i / 4 * kPanelCols + i % 4] = rows[i % 4 * kBlockDepth + i / 4];
  }
#else
  const hn::FixedTag<float, 4> d;
  for (std::size_t k = 0; k < depth; k += 4) {
    const auto r0 = hn::Load(d, rows + k);
    const auto r1 = hn::Load(d, rows + kBlockDepth + k);
    const auto r2 = hn::Load(d, rows + 2 * kBlockDepth + k);
    const auto r3 = hn::Load(d, rows + 3 * kBlockDepth + k);
    const auto even_low = hn::InterleaveLower(d, r0, r2);
    const auto odd_low = hn::InterleaveLower(d, r1, r3);
    const auto even_high = hn::InterleaveUpper(d, r0, r2);
    const auto odd_high = hn::InterleaveUpper(d, r1, r3);
    hn::Store(hn::InterleaveLower(d, even_low, odd_low), d, panel + k * kPanelCols);
    hn::Store(hn::InterleaveUpper(d, even_low, odd_low), d, panel + (k + 1) * kPanelCols);
    hn::Store(hn::InterleaveLower(d, even_high, odd_high), d, panel + (k + 2) * kPanelCols);
    hn::Store(hn::InterleaveUpper(d, even_high, odd_high), d, panel + (k + 3) * kPanelCols);
  }
#endif
}

/// Cuts a product into blocks of b and strips of a, widening each just before its use.
class Multiplier {
 public:
  Multiplier(const TileProduct& product, AlignedVector<float>& scratch)
      : product_(product),
        panel_size_(padded(std::min(product.k, kBlockDepth), 4) * kPanelCols),
        width_(padded(std::min(product.n, kBlockCols), kPanelCols)),
        carries_(product.k > kBlockDepth && hal::is_float(product.type)) {
    const TermPair terms = terms_of(product.type, product.pass);
    a_ = {product.type, terms.a, product.a, product.k};
    b_ = {product.type, terms.b, product.b, product.b_transposed ? product.k : product.n};
    const std::size_t strip = kPatchRows * kBlockDepth;
    const std::size_t panels = width_ / kPanelCols * panel_size_;
    scratch.resize(std::max(scratch.size(), strip + panels + (carries_ ? product.m * width_ : 0)));
    strip_ = scratch.data();
    panels_ = strip_ + strip;
    carried_ = panels_ + panels;
  }

  void run() const {
    for (std::size_t col = 0; col < product_.n; col += kBlockCols) {
      for (std::size_t k = 0; k < product_.k; k += kBlockDepth) {
        const MatrixBlock block{k, col, std::min(kBlockDepth, product_.k - k), std::min(kBlockCols, product_.n - col)};
        for (std::size_t c = 0; c < block.cols; c += kPanelCols) {
          pack({k, col + c, block.rows, std::min(kPanelCols, block.cols - c)}, panel_at(c));
        }
        multiply_block(block);
      }
    }
  }

 private:
  float* panel_at(std::size_t col) const { return panels_ + col / kPanelCols * panel_size_; }

  /// Lanes past the last column keep old values; their totals are never stored to the sums.
  void pack(const MatrixBlock& block, float* panel) const {
    if (!product_.b_transposed) {
      widen(b_, block, panel, kPanelCols);
      return;
    }
    for (std::size_t c = 0; c < block.cols; c += 4) {
      widen(b_, {block.col + c, block.row, std::min<std::size_t>(4, block.cols - c), block.rows}, strip_, kBlockDepth);
      transpose_four(strip_, block.rows, panel + c);
    }
  }

  void multiply_block(const MatrixBlock& block) const {
    Patch patch{};
    patch.a = strip_;
    patch.depth = block.rows;
    patch.carried_stride = width_;
    patch.sums_stride = product_.n;
    patch.resume = carries_ && block.row != 0;
    if (!hal::is_float(product_.type)) {
      patch.ending = Ending::kAddInteger;
    } else {
      patch.ending = block.row + block.rows == product_.k ? Ending::kAddFloat : Ending::kCarry;
    }
    for (std::size_t row = 0; row < product_.m; row += kPatchRows) {
      const std::size_t rows = std::min(kPatchRows, product_.m - row);
      widen(a_, {row, block.row, rows, block.rows}, strip_, kBlockDepth);
      for (std::size_t c = 0; c < block.cols; c += kPanelCols) {
        patch.b = panel_at(c);
        patch.cols = std::min(kPanelCols, block.cols - c);
        patch.carried = carries_ ? carried_ + row * width_ + c : nullptr;
        patch.sums = product_.sums + (row * product_.n + block.col + c) * sizeof(float);
        multiply_strip(patch, rows);
      }
    }
  }

  const TileProduct& product_;
  std::size_t panel_size_;
  std::size_t width_;
  bool carries_;
  Operand a_;
  Operand b_;
  float* strip_;
  float* panels_;
  float* carried_;
};

void multiply_tile(const TileProduct& product, AlignedVector<float>& scratch) { Multiplier(product, scratch).run(); }

}  // namespace
}  // namespace systole::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace systole {

HWY_EXPORT(multiply_tile);

void multiply_add(const TileProduct& product, AlignedVector<float>& scratch) {
  HWY_DYNAMIC_DISPATCH(multiply_tile)(product, scratch);
}

}  // namespace systole
#endif
