#include <algorithm>
#include <limits>
#include <span>
#include <systole/numerics/convert.hpp>
#include <systole/numerics/simd_targets.hpp>
#include <systole/ptx/matrix/tiles.hpp>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "systole/ptx/matrix/float_tiles.cpp"
#include <hwy/foreach_target.h>

#include <systole/numerics/simd_inl.hpp>

// Sums stay in the layout of their registers. So for each k, a row's element of A is spread over that row's four lanes,
// and B is kept as its four even columns and its four odd ones, each of which repeats along a register. Integers of up
// to 8 bits go the same way: their sums stay below 2^24, and are exact.
HWY_BEFORE_NAMESPACE();
namespace systole::ptx::matrix::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
namespace simd = systole::HWY_NAMESPACE;
using simd::Floats;

constexpr std::size_t kWidth = simd::kLanes;
constexpr std::size_t kMostDepth = 128;

constexpr int element_bits(Type type) {
  switch (type) {
    case Type::kTf32:
      return 32;
    case Type::kF16:
    case Type::kBf16:
      return 16;
    case Type::kS4:
    case Type::kU4:
      return 4;
    default:
      return 8;
  }
}

template <Type kType>
constexpr std::size_t kParts = 32 / element_bits(kType);

/// One of the elements that each word packs, exactly. A tf32 loses its low 13 bits.
template <Type kType, class D, class V>
HWY_INLINE hn::Vec<D> unpack(D d, V words, std::size_t part) {
  constexpr int kBits = element_bits(kType);
  const hn::RebindToSigned<D> di;
  const V top = hn::ShiftLeftSame(words, 32 - kBits * static_cast<int>(part + 1));
  const V code = hn::BitCast(di, hn::ShiftRight<32 - kBits>(hn::BitCast(hn::RebindToUnsigned<D>{}, top)));
  if constexpr (kType == Type::kTf32 || kType == Type::kBf16) {
    return hn::BitCast(d, hn::And(top, hn::Set(di, kType == Type::kTf32 ? -0x2000 : -0x10000)));
  } else if constexpr (kType == Type::kF16) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2 && !defined(HWY_DISABLE_F16C)
    // Elsewhere, Highway's own conversion may lose Inf and NaN.
    const auto halves = hn::DemoteTo(hn::Rebind<std::uint16_t, D>{}, code);
    return hn::PromoteTo(d, hn::BitCast(hn::Rebind<hwy::float16_t, D>{}, halves));
#else
    return simd::decode<DataType::kF16>(d, code);
#endif
  } else if constexpr (kType == Type::kE4m3) {
    return simd::decode<DataType::kF8E4M3>(d, code);
  } else if constexpr (kType == Type::kE5m2) {
    return simd::decode<DataType::kF8E5M2>(d, code);
  } else {
    return hn::ConvertTo(d, is_signed(kType) ? hn::ShiftRight<32 - kBits>(top) : code);
  }
}

/// Writes 32 floats for each k.
template <Type kType>
void spread_a(const std::byte* tile, float sign, float* to) {
  const Floats d;
  constexpr std::size_t kNextWord = kParts<kType> * kLanes;
  for (std::size_t lane = 0; lane < kLanes; lane += kWidth) {
    const auto words = simd::load_as<std::int32_t>(d, tile, lane);
    HWY_UNROLL(2)
    for (std::size_t part = 0; part < kParts<kType>; ++part) {
      const auto values = hn::Mul(unpack<kType>(d, words, part), hn::Set(d, sign));
      float* const first = to + part * kLanes + lane / 4 * 4;
#if HWY_TARGET == HWY_SCALAR
      std::fill_n(first + lane % 4 * kNextWord, 4, hn::GetLane(values));
#else
      hn::Store(hn::Broadcast<0>(values), d, first);
      hn::Store(hn::Broadcast<1>(values), d, first + kNextWord);
      hn::Store(hn::Broadcast<2>(values), d, first + 2 * kNextWord);
      hn::Store(hn::Broadcast<3>(values), d, first + 3 * kNextWord);
#endif
    }
  }
}

template <Type kType, class D, class V>
HWY_INLINE void store_parts(D d, V words, float* to, std::size_t stride) {
  HWY_UNROLL(2)
  for (std::size_t part = 0; part < kParts<kType>; ++part) {
    hn::Store(unpack<kType>(d, words, part), d, to + part * stride);
  }
}

/// Writes 8 floats for each k.
template <Type kType>
void widen_b(const std::byte* tile, float* to) {
  const hn::CappedTag<float, 8> d;
  constexpr std::size_t kNextWord = kParts<kType> * 8;
#if HWY_TARGET == HWY_SCALAR
  for (std::size_t lane = 0; lane < kLanes; ++lane) {
    float* const first = to + lane % 4 * kNextWord + lane / 4 % 2 * 4 + lane / 8;
    store_parts<kType>(d, simd::load_as<std::int32_t>(d, tile, lane), first, 8);
  }
#else
  const hn::RebindToSigned<decltype(d)> di;
  for (std::size_t i = 0; i < 8; i += hn::Lanes(d)) {
    const auto n0 = simd::load_as<std::int32_t>(d, tile, i);
    const auto n2 = simd::load_as<std::int32_t>(d, tile, i + 8);
    const auto n4 = simd::load_as<std::int32_t>(d, tile, i + 16);
    const auto n6 = simd::load_as<std::int32_t>(d, tile, i + 24);
    const auto low04 = hn::InterleaveLower(di, n0, n4);
    const auto low26 = hn::InterleaveLower(di, n2, n6);
    const auto high04 = hn::InterleaveUpper(di, n0, n4);
    const auto high26 = hn::InterleaveUpper(di, n2, n6);
    store_parts<kType>(d, hn::InterleaveLower(di, low04, low26), to + i, 8);
    store_parts<kType>(d, hn::InterleaveUpper(di, low04, low26), to + i + kNextWord, 8);
    store_parts<kType>(d, hn::InterleaveLower(di, high04, high26), to + i + 2 * kNextWord, 8);
    store_parts<kType>(d, hn::InterleaveUpper(di, high04, high26), to + i + 3 * kNextWord, 8);
  }
#endif
}

template <Type kType>
void widen_transposed_b(const std::byte* tile, float* to) {
  const hn::CappedTag<float, 4> d;
  for (std::size_t word = 0; word < kLanes; word += hn::Lanes(d)) {
    store_parts<kType>(d, simd::load_as<std::int32_t>(d, tile, word), to + word / 4 * 8 + word % 4, 4);
  }
}

struct Widening {
  void (*a)(const std::byte*, float, float*);
  void (*b)(const std::byte*, float*);
};

template <Type kType>
constexpr Widening kWidening{spread_a<kType>, widen_b<kType>};

Widening widening_of(Type type, bool b_transposed) {
  switch (type) {
    case Type::kF16:
      return b_transposed ? Widening{spread_a<Type::kF16>, widen_transposed_b<Type::kF16>} : kWidening<Type::kF16>;
    case Type::kBf16:
      return b_transposed ? Widening{spread_a<Type::kBf16>, widen_transposed_b<Type::kBf16>} : kWidening<Type::kBf16>;
    case Type::kTf32:
      return kWidening<Type::kTf32>;
    case Type::kE4m3:
      return kWidening<Type::kE4m3>;
    case Type::kE5m2:
      return kWidening<Type::kE5m2>;
    case Type::kS8:
      return kWidening<Type::kS8>;
    case Type::kU8:
      return kWidening<Type::kU8>;
    case Type::kS4:
      return kWidening<Type::kS4>;
    default:
      return kWidening<Type::kU4>;
  }
}

HWY_INLINE hn::Vec<Floats> repeated(const float* four, [[maybe_unused]] std::size_t lane) {
#if HWY_TARGET == HWY_SCALAR
  return hn::Set(Floats{}, four[lane % 4]);
#else
  return hn::LoadDup128(Floats{}, four);
#endif
}

/// One tile of sums, from two registers to two.
void add_products(const float* a, const float* b, std::size_t depth, const std::byte* const* from,
                  std::byte* const* to) {
  const Floats d;
  constexpr std::size_t kVectors = kWidth == 1 ? 1 : std::min<std::size_t>(4, kLanes / kWidth);
  const auto nan = hn::BitCast(d, hn::Set(hn::RebindToUnsigned<Floats>{}, kSumNan));
  for (std::size_t lane = 0; lane < kLanes; lane += kVectors * kWidth) {
    hn::Vec<Floats> sums[2 * kVectors];
    HWY_UNROLL(8)
    for (std::size_t i = 0; i < 2 * kVectors; ++i) {
      sums[i] = simd::load_as<float>(d, from[i % 2], lane + i / 2 * kWidth);
    }
    for (std::size_t k = 0; k < depth; ++k) {
      const auto even = repeated(b + 8 * k, lane);
      const auto odd = repeated(b + 8 * k + 4, lane);
      HWY_UNROLL(4)
      for (std::size_t i = 0; i < kVectors; ++i) {
        const auto rows = hn::Load(d, a + k * kLanes + lane + i * kWidth);
        sums[2 * i] = simd::fused(d, rows, even, sums[2 * i]);
        sums[2 * i + 1] = simd::fused(d, rows, odd, sums[2 * i + 1]);
      }
    }
    HWY_UNROLL(8)
    for (std::size_t i = 0; i < 2 * kVectors; ++i) {
      simd::store_as<float>(d, hn::IfThenElse(hn::Eq(sums[i], sums[i]), sums[i], nan), to[i % 2],
                            lane + i / 2 * kWidth);
    }
  }
}

void add_integers(const float* products, const std::byte* from, bool saturates, std::byte* to) {
  const Floats d;
  const hn::RebindToSigned<Floats> di;
  const hn::RebindToUnsigned<Floats> du;
  for (std::size_t lane = 0; lane < kLanes; lane += kWidth) {
    const auto start = simd::load_as<std::int32_t>(d, from, lane);
    const auto added = hn::ConvertTo(di, hn::Load(d, products + lane));
    auto sum = hn::BitCast(di, hn::Add(hn::BitCast(du, start), hn::BitCast(du, added)));
    if (saturates) {
      const auto overflows = hn::Lt(hn::And(hn::Xor(sum, start), hn::Xor(sum, added)), hn::Zero(di));
      const auto limit = hn::Xor(hn::ShiftRight<31>(start), hn::Set(di, std::numeric_limits<std::int32_t>::max()));
      sum = hn::IfThenElse(overflows, limit, sum);
    }
    simd::store_as<std::int32_t>(d, sum, to, lane);
  }
}

void pack_halves(std::span<const float, 2 * std::size_t{kLanes}> sums, std::byte* to) {
  std::array<std::uint16_t, sums.size()> halves;
  convert(DataType::kF32, std::as_bytes(sums), DataType::kF16, std::as_writable_bytes(std::span(halves)));
  const Floats d;
  const hn::RebindToSigned<Floats> di;
  const auto gpu_halves = [&](std::size_t first) HWY_ATTR {
    const auto codes = hn::PromoteTo(di, hn::LoadU(hn::Rebind<std::uint16_t, Floats>{}, &halves[first]));
    return hn::IfThenElse(hn::Eq(codes, hn::Set(di, format_of(DataType::kF16).nan)), hn::Set(di, 0x7fff), codes);
  };
  for (std::size_t lane = 0; lane < kLanes; lane += kWidth) {
    simd::store_as<std::int32_t>(d, hn::Or(gpu_halves(lane), hn::ShiftLeft<16>(gpu_halves(kLanes + lane))), to, lane);
  }
}

void sum_tile(const Form& form, const TileLists& lists, std::size_t tile, const float* a, const float* b,
              std::size_t depth) {
  static constexpr Tile kZeros{};
  alignas(Tile) float staged[2 * kLanes];
  std::byte* const stage[] = {reinterpret_cast<std::byte*>(staged), reinterpret_cast<std::byte*>(staged + kLanes)};
  const std::byte* const zeros[] = {kZeros.bytes.data(), kZeros.bytes.data()};
  const std::byte* const* from = zeros;
  if (lists.c != nullptr && form.c == Type::kF16) {
    for (std::size_t lane = 0; lane < kLanes; lane += kWidth) {
      store_parts<Type::kF16>(Floats{}, simd::load_as<std::int32_t>(Floats{}, lists.c[tile], lane), staged + lane,
                              kLanes);
    }
    from = stage;
  } else if (lists.c != nullptr) {
    from = lists.c + 2 * tile;
  }
  add_products(a, b, depth, form.d == Type::kS32 ? zeros : from, form.d == Type::kF32 ? lists.d + 2 * tile : stage);
  if (form.d == Type::kF16) {
    pack_halves(staged, lists.d[tile]);
  } else if (form.d == Type::kS32) {
    for (std::size_t i = 0; i < 2; ++i) {
      add_integers(staged + i * kLanes, from[i], form.manner == Manner::kSaturate, lists.d[2 * tile + i]);
    }
  }
}

}  // namespace

void multiply_tiles(const Form& form, const TileLists& lists) {
  const std::size_t step = 128 / static_cast<std::size_t>(element_bits(form.a));
  const std::size_t depth = step * form.depth;
  alignas(Tile) float a[2 * kMostDepth * kLanes];
  alignas(Tile) float b[kMostDepth * 8];
  const auto spread = widening_of(form.a, false).a;
  const auto widen = widening_of(form.b, lists.b_transposed).b;
  for (std::size_t row = 0; row < form.rows; ++row) {
    for (std::size_t i = 0; i < form.depth; ++i) {
      spread(lists.a[i * form.rows + row], lists.negates ? -1.0F : 1.0F, a + (row * depth + i * step) * kLanes);
    }
  }
  for (std::size_t column = 0; column < form.columns; ++column) {
    for (std::size_t i = 0; i < form.depth; ++i) {
      widen(lists.b[column * form.depth + i], b + i * step * 8);
    }
    for (std::size_t row = 0; row < form.rows; ++row) {
      sum_tile(form, lists, column * form.rows + row, a + row * depth * kLanes, b, depth);
    }
  }
}

}  // namespace systole::ptx::matrix::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace systole::ptx::matrix {

HWY_EXPORT(multiply_tiles);

void multiply_as_floats(const Form& form, const TileLists& lists) { HWY_DYNAMIC_DISPATCH(multiply_tiles)(form, lists); }

}  // namespace systole::ptx::matrix
#endif
