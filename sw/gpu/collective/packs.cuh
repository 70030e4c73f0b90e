#pragma once

// A warp's accesses to a chunk, 16 bytes a lane, and what combines two such packs.
#include "../../hal/data_type.hpp"
#include "../../hal/kernels/gpu_collective.hpp"
#include "../vector/elements.cuh"

namespace systole::gpu::collective {

using namespace hal::gpu_collective;
using hal::DataType;

inline constexpr int kPackBytes = 16;

SYSTOLE_DEVICE unsigned lane() { return threadIdx.x % 32; }
SYSTOLE_DEVICE unsigned channel() { return blockIdx.x * kWarps + threadIdx.x / 32; }
SYSTOLE_DEVICE bool is_aligned(const void* address) { return reinterpret_cast<size_t>(address) % kPackBytes == 0; }

/// The pack `Offset` bytes on, if that is less than `left`. It goes past L1, which peers' stores do not reach.
template <int Offset = 0>
SYSTOLE_DEVICE void load_pack(uint4& pack, const char* from, int left) {
  asm volatile("{ .reg .pred p; setp.gt.s32 p, %5, %6; @p ld.global.cg.v4.u32 {%0, %1, %2, %3}, [%4 + %6]; }"
               : "=r"(pack.x), "=r"(pack.y), "=r"(pack.z), "=r"(pack.w)
               : "l"(from), "r"(left), "n"(Offset)
               : "memory");
}

template <int Offset = 0>
SYSTOLE_DEVICE void store_pack(const uint4& pack, char* to, int left) {
  asm volatile(
      "{ .reg .pred p; setp.gt.s32 p, %5, %6; @p st.global.v4.u32 [%4 + %6], {%0, %1, %2, %3}; }" ::"r"(pack.x),
      "r"(pack.y), "r"(pack.z), "r"(pack.w), "l"(to), "r"(left), "n"(Offset)
      : "memory");
}

/// A pack at any address, of which only the first `left` bytes exist.
SYSTOLE_DEVICE uint4 load_ragged(const char* from, int left) {
  uint4 pack;
  if (left >= kPackBytes && is_aligned(from)) {
    load_pack(pack, from, left);
    return pack;
  }
  unsigned words[4] = {};
#pragma unroll
  for (int i = 0; i < kPackBytes; ++i) {
    words[i / 4] |= unsigned{static_cast<uint8_t>(from[min(i, left - 1)])} << (i % 4 * 8);
  }
  return {words[0], words[1], words[2], words[3]};
}

SYSTOLE_DEVICE void store_ragged(const uint4& pack, char* to, int left) {
  if (left >= kPackBytes && is_aligned(to)) {
    store_pack(pack, to, left);
    return;
  }
  const unsigned words[4] = {pack.x, pack.y, pack.z, pack.w};
#pragma unroll
  for (int i = 0; i < kPackBytes; ++i) {
    if (i < left) {
      to[i] = static_cast<char>(words[i / 4] >> (i % 4 * 8));
    }
  }
}

/// Packs that a lane has on their way at once, a stride apart.
template <int Count>
struct Batch {
  template <int First = 0>
  SYSTOLE_DEVICE void load(const char* from, int left) {
    if constexpr (First < Count) {
      load_pack<First * kStride>(packs[First], from, left);
      load<First + 1>(from, left);
    }
  }

  template <int First = 0>
  SYSTOLE_DEVICE void store(char* to, int left) const {
    if constexpr (First < Count) {
      store_pack<First * kStride>(packs[First], to, left);
      store<First + 1>(to, left);
    }
  }

  uint4 packs[Count];
};

/// The usual reduction, which is short enough to do for a batch at a time.
template <class T>
struct Addition {
  static constexpr int kBatch = 8;

  SYSTOLE_DEVICE Addition(unsigned /*type*/, Operation /*operation*/) {}

  SYSTOLE_DEVICE uint4 operator()(uint4 a, uint4 b) const {
    return {add(a.x, b.x), add(a.y, b.y), add(a.z, b.z), add(a.w, b.w)};
  }

 private:
  static SYSTOLE_DEVICE unsigned add(unsigned a, unsigned b) {
    if constexpr (kSame<T, bf16>) {
      constexpr unsigned kOnes = 0x3F803F80;  // Before Hopper, bf16 has only the fused form.
      asm("fma.rn.bf16x2 %0, %0, %1, %2;" : "+r"(a) : "r"(kOnes), "r"(b));
      return a;
    } else if constexpr (kSame<T, f16>) {
      return bit_cast<unsigned>(bit_cast<half2>(a) + bit_cast<half2>(b));
    } else {
      return bit_cast<unsigned>(bit_cast<T>(a) + bit_cast<T>(b));
    }
  }
};

/// Any operation on any type, a pack at a time. A NaN wins a maximum and a minimum.
class AnyReduction {
 public:
  static constexpr int kBatch = 0;

  SYSTOLE_DEVICE AnyReduction(unsigned type, Operation operation)
      : type_(static_cast<DataType>(type)), operation_(operation) {}

  SYSTOLE_DEVICE uint4 operator()(uint4 a, uint4 b) const {
    // The halves go through one copy of the code.
#pragma unroll 1
    for (int half = 0; half < 2; ++half) {
      const uint2 result = of_words({a.x, a.y}, {b.x, b.y});
      a = {a.z, a.w, result.x, result.y};
      b = {b.z, b.w, 0, 0};
    }
    return a;
  }

 private:
  SYSTOLE_DEVICE uint2 of_words(uint2 a, uint2 b) const {
    switch (type_) {
      case DataType::kF32:
        return each<float>(a, b);
      case DataType::kBf16:
        return each<bf16>(a, b);
      case DataType::kF16:
        return each<f16>(a, b);
      case DataType::kF8E4M3:
        return each<e4m3>(a, b);
      case DataType::kF8E5M2:
        return each<e5m2>(a, b);
      case DataType::kI8:
        return each<int8_t, int>(a, b);
      case DataType::kI32:
        return each<int, int>(a, b);
      case DataType::kU32:
        return each<unsigned, unsigned>(a, b);
      case DataType::kI64:
        return each<int64_t, int64_t>(a, b);
      case DataType::kU64:
        return each<uint64_t, uint64_t>(a, b);
      default:
        return each<uint8_t, unsigned>(a, b);
    }
  }

  template <class T, class Wide = float>
  SYSTOLE_DEVICE uint2 each(uint2 a, uint2 b) const {
    struct Elements {
      T at[sizeof(uint2) / sizeof(T)];
    };
    auto left = bit_cast<Elements>(a);
    const auto right = bit_cast<Elements>(b);
#pragma unroll
    for (unsigned i = 0; i < sizeof(uint2) / sizeof(T); ++i) {
      if constexpr (kSame<Wide, float>) {
        left.at[i] = from_float<T>(of_floats(to_float(left.at[i]), to_float(right.at[i])));
      } else {
        left.at[i] = static_cast<T>(of_integers<Wide>(left.at[i], right.at[i]));
      }
    }
    return bit_cast<uint2>(left);
  }

  SYSTOLE_DEVICE float of_floats(float a, float b) const {
    const float extreme = operation_ == Operation::kMax ? __nvvm_fmax_nan_f(a, b) : __nvvm_fmin_nan_f(a, b);
    const float plain = operation_ == Operation::kSum ? a + b : a * b;
    return operation_ == Operation::kMax || operation_ == Operation::kMin ? extreme : plain;
  }

  template <class Wide>
  SYSTOLE_DEVICE Wide of_integers(Wide a, Wide b) const {
    const auto x = static_cast<uint64_t>(a);
    const auto y = static_cast<uint64_t>(b);
    const Wide extreme =
        operation_ == Operation::kMax ? __builtin_elementwise_max(a, b) : __builtin_elementwise_min(a, b);
    const auto plain = static_cast<Wide>(operation_ == Operation::kSum ? x + y : x * y);
    const auto bits = static_cast<Wide>(operation_ == Operation::kAnd ? x & y : x | y);
    const Wide number = operation_ == Operation::kMax || operation_ == Operation::kMin ? extreme : plain;
    return operation_ >= Operation::kAnd ? bits : number;
  }

  DataType type_;
  Operation operation_;
};

/// A chunk's way through one GPU. What is null takes no part; with no source, it is zeros.
struct Passage {
  const char* in = nullptr;
  const char* received = nullptr;  ///< In a slot, so aligned, and with room for a last whole pack.
  char* out = nullptr;
  char* sent = nullptr;  ///< Likewise.
  int bytes = 0;
};

/// The first `whole` bytes, which are aligned packs. There is a source.
template <class Reduce>
SYSTOLE_DEVICE void pass_batches(const Passage& passage, int whole, const Reduce& reduce) {
  const char* source = passage.in != nullptr ? passage.in : passage.received;
  const bool combines = passage.in != nullptr && passage.received != nullptr;
#pragma unroll 1
  for (int start = 0; start < whole; start += Reduce::kBatch * int{kStride}) {
    const int at = start + static_cast<int>(lane()) * kPackBytes;
    Batch<Reduce::kBatch> batch;
    batch.load(source + at, whole - at);
    if (combines) {
      Batch<Reduce::kBatch> other;
      other.load(passage.received + at, whole - at);
#pragma unroll
      for (int i = 0; i < Reduce::kBatch; ++i) {
        batch.packs[i] = reduce(other.packs[i], batch.packs[i]);
      }
    }
    if (passage.sent != nullptr) {
      batch.store(passage.sent + at, whole - at);
    }
    if (passage.out != nullptr) {
      batch.store(passage.out + at, whole - at);
    }
  }
}

/// From byte `first` on, a pack at a time. receive(at) and send(at, pack) reach the slots.
template <class Reduce, class Receive, class Send>
SYSTOLE_DEVICE void pass_packs(const Passage& passage, int first, const Reduce& reduce, Receive receive, Send send) {
#pragma unroll 1
  for (int at = first + static_cast<int>(lane()) * kPackBytes; at < passage.bytes; at += kStride) {
    uint4 pack = {};
    if (passage.in != nullptr) {
      pack = load_ragged(passage.in + at, passage.bytes - at);
    }
    if (passage.received != nullptr) {
      const uint4 other = receive(at);
      pack = passage.in != nullptr ? reduce(other, pack) : other;
    }
    if (passage.sent != nullptr) {
      send(at, pack);
    }
    if (passage.out != nullptr) {
      store_ragged(pack, passage.out + at, passage.bytes - at);
    }
  }
  __syncwarp();
}

/// A whole chunk, between slots that hold plain data.
template <class Reduce>
SYSTOLE_DEVICE void pass(const Passage& passage, const Reduce& reduce) {
  int whole = 0;
  if constexpr (Reduce::kBatch != 0) {
    if (is_aligned(passage.in) && is_aligned(passage.out) && (passage.in != nullptr || passage.received != nullptr)) {
      whole = passage.bytes / kPackBytes * kPackBytes;
      pass_batches(passage, whole, reduce);
    }
  }
  pass_packs(
      passage, whole, reduce,
      [&](int at) {
        uint4 pack;
        load_pack(pack, passage.received + at, 1);
        return pack;
      },
      [&](int at, const uint4& pack) { store_pack(pack, passage.sent + at, 1); });
}

/// A channel's flags, which start as zeros and only ever rise. A loop may launch the kernel again with the same ones,
/// so they also say how far it has counted.
class Flags {
 public:
  SYSTOLE_DEVICE explicit Flags(unsigned* of_all)
      : first_(of_all + size_t{channel()} * kChannelFlagBytes / sizeof(unsigned)) {}

  SYSTOLE_DEVICE unsigned* operator[](unsigned number) const {
    return first_ + size_t{number} * kFlagBytes / sizeof(unsigned);
  }

  /// Where this launch starts, which takes so many steps.
  SYSTOLE_DEVICE unsigned advance(unsigned steps) const {
    const unsigned before = load_acquire(first_ + 1);
    __syncwarp();
    store_relaxed(first_ + 1, before + steps);
    return before;
  }

 private:
  unsigned* first_;
};

/// Where a channel's chunks of one round are.
class Chunks {
 public:
  SYSTOLE_DEVICE Chunks(const Pieces& pieces, unsigned round) : pieces_(pieces) {
    const unsigned number = round * gridDim.x * kWarps + channel();
    segment_ = number / pieces.chunks;
    offset_ = size_t{number % pieces.chunks} * pieces.chunk;
  }

  SYSTOLE_DEVICE size_t in_part() const { return segment_ * pieces_.piece + offset_; }

  SYSTOLE_DEVICE size_t in_whole(unsigned member) const {
    return (size_t{segment_} * pieces_.members + member) * pieces_.piece + offset_;
  }

  SYSTOLE_DEVICE int bytes(unsigned member) const {
    const size_t left = pieces_.total - min(pieces_.total, in_whole(member));
    return static_cast<int>(min(min(left, pieces_.piece - offset_), size_t{pieces_.chunk}));
  }

 private:
  const Pieces& pieces_;
  unsigned segment_;
  size_t offset_;
};

}  // namespace systole::gpu::collective
