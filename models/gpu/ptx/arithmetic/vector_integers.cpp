#include <algorithm>
#include <systole/ptx/arithmetic/vector_loops.hpp>

namespace systole::ptx::arithmetic {
namespace vector_integers {
namespace {

using U16 = std::uint16_t;
using U32 = std::uint32_t;
using U64 = std::uint64_t;
using S16 = std::int16_t;
using S32 = std::int32_t;
using S64 = std::int64_t;

// clang-format off
template <class T> T plus(T a, T b) { return a + b; }
template <class T> T minus(T a, T b) { return a - b; }
template <class T> T negated(T a) { return 0 - a; }
template <class T> T times(T a, T b) { return a * b; }
template <class T> T times_plus(T a, T b, T c) { return a * b + c; }
template <class T> T lesser(T a, T b) { return a < b ? a : b; }
template <class T> T greater(T a, T b) { return a > b ? a : b; }
template <class T> T both(T a, T b) { return a & b; }
template <class T> T either(T a, T b) { return a | b; }
template <class T> T differing(T a, T b) { return a ^ b; }
template <class T> T inverted(T a) { return ~a; }
template <class T> T selected(T a, T b, bool first) { return first ? a : b; }
template <class T, class Wide> Wide whole_product(T a, T b) { return Wide{a} * b; }
template <class T, class Wide> U64 whole_product_plus(T a, T b, U64 c) { return static_cast<U64>(Wide{a} * b) + c; }
template <class T, class Wide> U32 high_product(T a, T b) { return static_cast<U32>(Wide{a} * b >> 32U); }
// clang-format on

U32 magnitude(S32 a) { return pick(a < 0, 0 - static_cast<U32>(a), static_cast<U32>(a)); }

/// In 64 bits, where no quotient overflows.
template <class T>
U32 divided(T a, T b) {
  return b == 0 ? ~0U : static_cast<U32>(S64{a} / b);
}

template <class T>
U32 left_over(T a, T b) {
  return b == 0 ? ~0U : static_cast<U32>(S64{a} % b);
}

template <class T>
T shifted_left(T a, U32 count) {
  return count < 8 * sizeof(T) ? a << count : 0;
}

template <class T>
Word<T> shifted_right(T a, U32 count) {
  constexpr U32 kLast = 8 * sizeof(Word<T>) - 1;
  if constexpr (std::is_signed_v<T>) {
    return static_cast<Word<T>>(a >> lesser(count, kLast));
  } else {
    return count <= kLast ? Word<T>{a} >> count : 0;
  }
}

U32 funnel_left(U32 a, U32 b, U32 count) { return b << (count % 32) | a >> 1U >> (~count % 32); }
U32 funnel_right(U32 a, U32 b, U32 count) { return a >> (count % 32) | b << 1U << (~count % 32); }

U32 unsigned_field(U32 a, U32 position, U32 length) {
  return shifted_right(a, position % 256) & ~shifted_left(~0U, length % 256);
}

U32 signed_field(S32 a, U32 position, U32 length) {
  const U32 spare = 32 - lesser(length % 256, 32U);
  const U32 at_top = shifted_left(shifted_right(a, position % 256), spare);
  return shifted_right(static_cast<S32>(at_top), spare);
}

U32 inserted(U32 a, U32 b, U32 position, U32 length) {
  const U32 field = shifted_left(~shifted_left(~0U, length % 256), position % 256);
  return (b & ~field) | (shifted_left(a, position % 256) & field);
}

U32 looked_up(U32 a, U32 b, U32 c, Variant table) { return look_up_bits(table.value, a, b, c); }

template <class A, class B>
U32 dot_of_bytes(U32 a, U32 b, U32 c) {
  const auto term = [&](unsigned bit) { return static_cast<A>(a >> bit) * static_cast<B>(b >> bit); };
  return c + static_cast<U32>(term(0) + term(8) + term(16) + term(24));
}

constexpr std::array kForms{
    form<plus<U32>>("add.{s,u}{16,32}"),
    form<plus<U64>>("add.{s,u}64"),
    form<minus<U32>>("sub.{s,u}{16,32}"),
    form<minus<U64>>("sub.{s,u}64"),
    form<negated<U32>>("neg.s{16,32}"),
    form<negated<U64>>("neg.s64"),
    form<magnitude>("abs.s32"),
    form<times<U32>>("mul.lo.{s,u}{16,32}"),
    form<times<U64>>("mul.lo.{s,u}64"),
    form<times_plus<U32>>("mad.lo.{s,u}{16,32}"),
    form<times_plus<U64>>("mad.lo.{s,u}64"),
    form<whole_product<U16, U32>>("mul.wide.u16"),
    form<whole_product<U32, U64>>("mul.wide.u32"),
    form<whole_product<S32, S64>>("mul.wide.s32"),
    form<whole_product_plus<U32, U64>>("mad.wide.u32"),
    form<whole_product_plus<S32, S64>>("mad.wide.s32"),
    form<high_product<U32, U64>>("mul.hi.u32"),
    form<high_product<S32, S64>>("mul.hi.s32"),
    form<divided<U32>>("div.u32"),
    form<divided<S32>>("div.s32"),
    form<left_over<U32>>("rem.u32"),
    form<left_over<S32>>("rem.s32"),
    form<lesser<U32>>("min.u32"),
    form<lesser<S32>>("min.s32"),
    form<greater<U32>>("max.u32"),
    form<greater<S32>>("max.s32"),
    form<dot_of_bytes<std::int8_t, std::int8_t>>("dp4a.s32.s32"),

    form<both<U32>>("and.b{16,32}"),
    form<both<U64>>("and.b64"),
    form<either<U32>>("or.b{16,32}"),
    form<either<U64>>("or.b64"),
    form<differing<U32>>("xor.b{16,32}"),
    form<differing<U64>>("xor.b64"),
    form<inverted<U32>>("not.b{16,32}"),
    form<looked_up>("lop3.b32"),
    form<shifted_left<U32>>("shl.b{16,32}"),
    form<shifted_left<U64>>("shl.b64"),
    form<shifted_right<U16>>("shr.{b,u}16"),
    form<shifted_right<U32>>("shr.{b,u}32"),
    form<shifted_right<U64>>("shr.{b,u}64"),
    form<shifted_right<S32>>("shr.s32"),
    form<shifted_right<S64>>("shr.s64"),
    form<funnel_left>("shf.l.wrap.b32"),
    form<funnel_right>("shf.r.wrap.b32"),
    form<unsigned_field>("bfe.u32"),
    form<signed_field>("bfe.s32"),
    form<inserted>("bfi.b32"),
    form<permute_bytes>("prmt.b32"),

    form<in_relation<U16>>("setp.{eq,ne,lt,le,gt,ge}.{b,u}16"),
    form<in_relation<U32>>("setp.{eq,ne,lt,le,gt,ge}.{b,u}32"),
    form<in_relation<U64>>("setp.{eq,ne,lt,le,gt,ge}.{b,u}64"),
    form<in_relation<S16>>("setp.{eq,ne,lt,le,gt,ge}.s16"),
    form<in_relation<S32>>("setp.{eq,ne,lt,le,gt,ge}.s32"),
    form<in_relation<S64>>("setp.{eq,ne,lt,le,gt,ge}.s64"),
    form<selected<U32>>("selp.{b,u,s,f}{16,32}"),
    form<selected<U64>>("selp.{b,u,s,f}64"),
};

}  // namespace
}  // namespace vector_integers

std::span<const VectorForm> integer_vector_forms() { return vector_integers::kForms; }

}  // namespace systole::ptx::arithmetic
