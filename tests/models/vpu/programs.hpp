#pragma once

#include <systole/hal/kernels/vector_programs.hpp>
#include <systole/hal/vpu_builder.hpp>

namespace systole::hal::vpu::programs {

inline constexpr float kInfinity = __builtin_inff();

/// Operands: x, bias, result.
inline constexpr auto kBiasRelu = compile([](Builder& p) {
  p.columns(0, [&] {
    const Float x = p.load(0);
    p.store(2, max(x + p.load(1), 0.0F));
  });
});

enum FlashOperand : uint8_t { kScores, kWeights, kTop, kTotal, kOutput, kAllowed };
enum FlashParameter : uint8_t { kScale, kDiagonal, kLength };
enum class Masking : uint8_t { kNone, kCausal, kTile };

/// One block of keys in an online softmax. With kCausal, a row sees the columns up to row + diagonal, below length.
template <Masking kMasking>
inline constexpr auto kFlashStep = compile([](Builder& p) {
  Int last;
  if (kMasking == Masking::kCausal) {
    const Int row = p.row();
    const Int diagonal = row + p.parameter<int32_t>(kDiagonal);
    last = min(diagonal, p.parameter<int32_t>(kLength) - 1);
  }
  const auto score = [&] {
    const Float raw = p.load(kScores);
    const Float scaled = raw * p.parameter(kScale);
    if (kMasking == Masking::kNone) {
      return scaled;
    }
    return select(kMasking == Masking::kCausal ? p.column() <= last : p.load<bool>(kAllowed), scaled, -kInfinity);
  };
  const Float block_top = reduce(p.columns(kScores, [&] { return running_max(score()); }));
  const Float old_top = p.load(kTop);
  const Float top = max(old_top, block_top);
  p.store(kTop, top);
  // A row that has seen no key yet would otherwise take -inf from -inf.
  const Float shift = max(top, -__FLT_MAX__);
  const Float decay = exp(old_top - shift);
  const Float added = reduce(p.columns(kScores, [&] {
    const Float weight = exp(score() - shift);
    p.store(kWeights, weight);
    return running_sum(weight);
  }));
  p.store(kTotal, p.load(kTotal) * decay + added);
  p.columns(kOutput, [&] { p.store(kOutput, p.load(kOutput) * decay); });
});

/// Operands: output accumulator, total, result.
inline constexpr auto kFlashFinish = compile([](Builder& p) {
  const Float total = p.load(1);
  const Mask any = total > 0.0F;
  const Float share = select(any, reciprocal(total), 0.0F);
  p.columns(0, [&] { p.store(2, p.load(0) * share); });
});

}  // namespace systole::hal::vpu::programs
