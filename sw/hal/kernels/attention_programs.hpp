#pragma once

#include <systole/hal/vpu_builder.hpp>

/// The VPU's part in an online softmax (Milakov and Gimelshein, 2018; Dao, FlashAttention-2, 2023).
namespace systole::hal::vpu::attention {

inline constexpr float kInfinity = __builtin_inff();

enum SoftmaxOperand : uint8_t { kScores, kWeights, kOldTop, kOldTotal, kTop, kTotal, kDecay, kAllowed };
enum SoftmaxParameter : uint8_t { kScale, kBoost, kFirstBlock, kQueries, kDiagonal };

/// With kCausal, a row sees the columns up to its query's index plus the diagonal. kTile also asks kAllowed.
enum class Masking : uint8_t { kNone, kCausal, kTile };

/// Turns a block of scores into weights, relative to each row's greatest score so far. What was summed relative to the
/// old greatest must shrink by kDecay.
template <Masking kMasking, bool kBoosted>
inline constexpr auto kSoftmaxStep = compile([](Builder& p) {
  Int last;
  if (kMasking != Masking::kNone) {
    const Int row = p.row();
    const Int query = row % p.parameter<int32_t>(kQueries);
    last = query + p.parameter<int32_t>(kDiagonal);
  }
  const auto score = [&] {
    const Float raw = p.load(kScores);
    if (kMasking == Masking::kNone) {
      return raw;
    }
    const Mask reached = p.column() <= last;
    return select(kMasking == Masking::kTile ? reached & p.load<bool>(kAllowed) : reached, raw, -kInfinity);
  };
  const Float scale = p.parameter(kScale);
  const Mask first = p.parameter<bool>(kFirstBlock);
  const Float block_top = reduce(p.columns(kScores, [&] { return running_max(score()); }));
  const Float old_top = select(first, -kInfinity, p.load(kOldTop));
  const Float top = max(old_top, block_top);
  p.store(kTop, top);
  // A row that has seen no key yet would otherwise take -inf from -inf.
  const Float shift = max(top, -__FLT_MAX__);
  const Float decay = exp2((old_top - shift) * scale);
  p.store(kDecay, decay);
  const Float added = reduce(p.columns(kScores, [&] {
    // Subtracting before scaling keeps the differences between large scores exact.
    const Float plain = exp2((score() - shift) * scale);
    const Float weight = kBoosted ? plain * p.parameter(kBoost) : plain;
    p.store(kWeights, weight);
    return running_sum(weight);
  }));
  p.store(kTotal, select(first, 0.0F, p.load(kOldTotal) * decay) + added);
});

enum MergeOperand : uint8_t { kPartial, kAccumulator, kItsDecay, kItsTotal, kOutput, kItsTop, kKeptTop, kKeptTotal };

/// Adds a block's weighted values to the accumulator, or after the last block divides their sum into the output.
template <bool kFirst, bool kLast>
inline constexpr auto kMerge = compile([](Builder& p) {
  const Float decay = kFirst ? Float{} : p.load(kItsDecay);
  Float share;
  if (kLast) {
    const Float total = p.load(kItsTotal);
    const Mask no_key = total == 0.0F;
    share = select(no_key, 0.0F, reciprocal(total));
  }
  p.columns(kPartial, [&] {
    const Float partial = p.load(kPartial);
    const Float sum = kFirst ? partial : p.load(kAccumulator) * decay + partial;
    p.store(kLast ? kOutput : kAccumulator, kLast ? sum * share : sum);
  });
});

/// As kMerge, but the sum goes undivided to the output. With kKeeps, so do the greatest scores and the totals.
template <bool kFirst, bool kKeeps>
inline constexpr auto kMergeElsewhere = compile([](Builder& p) {
  const Float decay = kFirst ? Float{} : p.load(kItsDecay);
  if (kKeeps) {
    p.store(kKeptTop, p.load(kItsTop));
    p.store(kKeptTotal, p.load(kItsTotal));
  }
  p.columns(kPartial, [&] {
    const Float partial = p.load(kPartial);
    p.store(kOutput, kFirst ? partial : p.load(kAccumulator) * decay + partial);
  });
});

/// Operand: the tile to clear.
inline constexpr auto kZero = compile([](Builder& p) { p.columns(0, [&] { p.store(0, p.constant(0.0F)); }); });

}  // namespace systole::hal::vpu::attention
