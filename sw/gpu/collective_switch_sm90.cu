// Collectives through an NVSwitch, which adds up what all GPUs hold and copies a store to all. Only a staging buffer
// has a multicast address. So a chunk is copied there in one round, goes through the switch in the next, and is copied
// out in a third, with a barrier among the GPUs after each.
#include "collective/packs.cuh"

using namespace systole::gpu;
using namespace systole::gpu::collective;

namespace {

/// Memory with a multicast address. A channel has [2 rounds, 2 ways, members, chunk] of it, and two counters.
struct Staging {
  char* own;
  char* all;
  unsigned* own_counters;
  unsigned* all_counters;
};

/// For a passage with one source. Longer batches would spill.
struct ShortCopy {
  static constexpr int kBatch = 3;

  SYSTOLE_DEVICE uint4 operator()(uint4 only, uint4 /*none*/) const { return only; }
};

template <class T>
class SwitchChannel {
 public:
  SYSTOLE_DEVICE SwitchChannel(const Pieces& pieces, const Staging& staging) : pieces_(pieces), staging_(staging) {}

  /// Between the whole and the staging buffer: from `in` if it is inward, and else to `out`.
  template <bool Inward>
  SYSTOLE_DEVICE void copy(unsigned round, const char* in, char* out) const {
    const Chunks chunks(pieces_, round);
    if (is_aligned(Inward ? in : out) && (pieces_.piece | pieces_.total) % kPackBytes == 0) {
      char* staged = staging_.own + place(round, !Inward, 0);
      if constexpr (Inward) {
        copy_aligned(chunks, in + chunks.in_whole(0), pieces_.piece, staged, pieces_.chunk);
      } else {
        copy_aligned(chunks, staged, pieces_.chunk, out + chunks.in_whole(0), pieces_.piece);
      }
      return;
    }
#pragma unroll 1
    for (unsigned member = 0; member < pieces_.members; ++member) {
      char* staged = staging_.own + place(round, !Inward, member);
      const size_t at = chunks.in_whole(member);
      const int bytes = chunks.bytes(member);
      pass(Inward ? Passage{.in = in + at, .sent = staged, .bytes = bytes}
                  : Passage{.received = staged, .out = out + at, .bytes = bytes},
           ShortCopy{});
    }
  }

  /// This GPU's own chunk.
  SYSTOLE_DEVICE void exchange(unsigned round, const char* in, char* out) const {
    const Chunks chunks(pieces_, round);
    const int bytes = chunks.bytes(pieces_.position);
    const char* shares = staging_.all + place(round, false, pieces_.position);
    char* results = staging_.all + place(round, true, pieces_.position);
    const char* source = in + chunks.in_part();
    char* destination = out + chunks.in_part();
    const int whole = are_aligned(source, destination) ? bytes / kPackBytes * kPackBytes : 0;
    const int first = static_cast<int>(lane()) * kPackBytes;
#pragma unroll 1
    for (int start = first; start < whole; start += kBatch * int{kStride}) {
      Batch<kBatch> batch;
      if (pieces_.reduces == 0) {
        batch.load(source + start, whole - start);
      }
#pragma unroll
      for (int i = 0; i < kBatch; ++i) {
        if (const int at = start + i * int{kStride}; pieces_.reduces != 0 && at < whole) {
          batch.packs[i] = multimem_sum<T>(shares + at);
        }
      }
      if (pieces_.gathers == 0) {
        batch.store(destination + start, whole - start);
      }
#pragma unroll
      for (int i = 0; i < kBatch; ++i) {
        if (const int at = start + i * int{kStride}; pieces_.gathers != 0 && at < whole) {
          multimem_store(results + at, batch.packs[i]);
        }
      }
    }
#pragma unroll 1
    for (int at = whole + first; at < bytes; at += kStride) {
      const uint4 pack = pieces_.reduces != 0 ? multimem_sum<T>(shares + at) : load_ragged(source + at, bytes - at);
      if (pieces_.gathers != 0) {
        multimem_store(results + at, pack);
      } else {
        store_ragged(pack, destination + at, bytes - at);
      }
    }
    __syncwarp();
  }

  SYSTOLE_DEVICE void meet(unsigned number) const {
    if (lane() == 0) {
      multimem_add_release(Flags(staging_.all_counters)[number % 2], 1);
    }
    await_flag(Flags(staging_.own_counters)[number % 2], (number / 2 + 1) * pieces_.members);
  }

 private:
  static constexpr int kBatch = 8;

  /// Of the two, only what does not go through the staging buffer matters.
  SYSTOLE_DEVICE bool are_aligned(const char* source, const char* destination) const {
    return is_aligned(pieces_.reduces != 0 ? nullptr : source) &&
           is_aligned(pieces_.gathers != 0 ? nullptr : destination);
  }

  /// A batch has a pack of each of several members, since one member's chunk may be short.
  SYSTOLE_DEVICE void copy_aligned(const Chunks& chunks, const char* from, size_t from_pitch, char* to,
                                   size_t to_pitch) const {
#pragma unroll 1
    for (unsigned first = 0; first < pieces_.members; first += kBatch) {
      int bytes[kBatch];
#pragma unroll
      for (int i = 0; i < kBatch; ++i) {
        bytes[i] = first + i < pieces_.members ? chunks.bytes(first + i) : 0;
      }
#pragma unroll 1
      for (int at = static_cast<int>(lane()) * kPackBytes; at < bytes[0]; at += kStride) {
        uint4 packs[kBatch];
#pragma unroll
        for (int i = 0; i < kBatch; ++i) {
          load_pack(packs[i], from + (first + i) * from_pitch + at, bytes[i] - at);
        }
#pragma unroll
        for (int i = 0; i < kBatch; ++i) {
          store_pack(packs[i], to + (first + i) * to_pitch + at, bytes[i] - at);
        }
      }
    }
    __syncwarp();
  }

  SYSTOLE_DEVICE size_t place(unsigned round, bool outward, unsigned member) const {
    return (size_t{(channel() * 2 + round % 2) * 2 + (outward ? 1 : 0)} * pieces_.members + member) * pieces_.chunk;
  }

  const Pieces& pieces_;
  const Staging& staging_;
};

template <class T>
SYSTOLE_DEVICE void in_switch(const char* in, char* out, const Pieces& pieces, const Staging& staging) {
  const SwitchChannel<T> channel(pieces, staging);
  const unsigned rounds = sampled_bound<0>(static_cast<int>(pieces.rounds));
  const unsigned meetings = Flags(staging.own_counters).advance(rounds + 1);
#pragma unroll 1
  for (unsigned step = 0; step < rounds + 2; ++step) {
    if (step >= 1 && step <= rounds) {
      lap<0>();
    }
    if (step >= 1 && step <= rounds) {
      channel.exchange(step - 1, in, out);
    }
    if (pieces.reduces != 0 && step < rounds) {
      channel.template copy<true>(step, in, out);
    }
    if (pieces.gathers != 0 && step >= 2) {
      channel.template copy<false>(step - 2, in, out);
    }
    if (step <= rounds) {
      channel.meet(meetings + step);
    }
  }
}

}  // namespace

#define SWITCH_KERNEL(name, T)                                                                                         \
  extern "C" __global__ __launch_bounds__(kThreads, 1) void in_switch_##name(const char* in, char* out, Pieces pieces, \
                                                                             Staging staging) {                        \
    in_switch<T>(in, out, pieces, staging);                                                                            \
  }
SWITCH_KERNEL(f32, float)
SWITCH_KERNEL(bf16, bf16)
SWITCH_KERNEL(f16, f16)
