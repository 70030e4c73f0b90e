#pragma once

// The two protocols by which a warp sends chunks to one GPU and receives them from another. Senders write into slots in
// the receiver's memory, so that every wait polls the GPU's own L2.
#include "packs.cuh"

namespace systole::gpu::collective {

/// Both directions of one warp's traffic.
class Channel {
 public:
  struct Ends {
    char* slots;      ///< Of all channels.
    unsigned* flags;  ///< Likewise.
    unsigned to;      ///< Ranks.
    unsigned from;
  };

 protected:
  /// It will send so many chunks, and receive as many.
  SYSTOLE_DEVICE Channel(const Ends& ends, size_t slot_bytes, unsigned chunks)
      : slots_(ends.slots + first_slot() * slot_bytes),
        flags_(ends.flags),
        slot_bytes_(slot_bytes),
        to_(ends.to),
        from_(ends.from),
        sent_(flags_.advance(chunks)),
        received_(sent_),
        end_(sent_ + chunks) {}

  static SYSTOLE_DEVICE unsigned first_slot() { return channel() * kSlots; }
  SYSTOLE_DEVICE unsigned* arrived(unsigned chunk) const { return flags_[chunk % kSlots]; }
  SYSTOLE_DEVICE unsigned* freed(unsigned chunk) const { return flags_[kSlots + chunk % kSlots]; }
  SYSTOLE_DEVICE char* slot(unsigned chunk) const { return slots_ + chunk % kSlots * slot_bytes_; }

  /// The chunk's turn in its slot, from 1.
  static SYSTOLE_DEVICE unsigned turn(unsigned chunk) { return chunk / kSlots + 1; }

  /// Tells the sender that a chunk's slot is free, if there is such a chunk.
  SYSTOLE_DEVICE void offer(unsigned chunk) const {
    if (chunk < end_) {
      store_relaxed(on_rank(freed(chunk), from_), turn(chunk));
    }
  }

  SYSTOLE_DEVICE void free_slot() { offer(received_++ + kSlots); }

  char* slots_;
  Flags flags_;
  size_t slot_bytes_;
  unsigned to_;
  unsigned from_;
  unsigned sent_;
  unsigned received_;
  unsigned end_;
};

/// The data, a fence, and then a flag: all of the link's rate, but five crossings for a chunk.
class BulkChannel : public Channel {
 public:
  /// The slots may be those of the collective before, so the sender waits to be offered them.
  SYSTOLE_DEVICE BulkChannel(const Ends& ends, unsigned chunk, unsigned chunks, bool receives = true)
      : Channel(ends, chunk, chunks) {
    if (receives) {
      offer(received_ + lane() % kSlots);
    }
  }

  template <class Reduce>
  SYSTOLE_DEVICE void step(Passage passage, bool receives, bool sends, const Reduce& reduce) {
    if (sends) {
      await_flag(freed(sent_), turn(sent_));
      passage.sent = on_rank(slot(sent_), to_);
    }
    if (receives) {
      await_flag(arrived(received_), turn(received_));
      passage.received = slot(received_);
    }
    pass(passage, reduce);
    if (receives) {
      free_slot();
    }
    if (sends) {
      if (lane() == 0) {
        store_release(on_rank(arrived(sent_), to_), turn(sent_));
      }
      ++sent_;
    }
  }
};

/// A flag beside every four bytes, which the link delivers together: half the rate, but one crossing. The slots start
/// as zeros, and serve no other collective.
class LowLatencyChannel : public Channel {
 public:
  SYSTOLE_DEVICE LowLatencyChannel(const Ends& ends, unsigned chunk, unsigned chunks)
      : Channel(ends, low_latency_slot(chunk), chunks) {
    if (received_ != 0) {
      offer(received_ + lane() % kSlots);
    }
  }

  template <class Reduce>
  SYSTOLE_DEVICE void step(Passage passage, bool receives, bool sends, const Reduce& reduce) {
    if (sends && sent_ >= kSlots) {
      await_flag(freed(sent_), turn(sent_));
    }
    passage.sent = sends ? on_rank(slot(sent_), to_) : nullptr;
    passage.received = receives ? slot(received_) : nullptr;
    pass_packs(
        passage, 0, reduce, [&](int at) { return await_pack(passage.received + place_of(at), turn(received_)); },
        [&](int at, const uint4& pack) {
          store_flagged(passage.sent + place_of(at), pack.x, pack.y, turn(sent_));
          store_flagged(passage.sent + place_of(at) + kStride, pack.z, pack.w, turn(sent_));
        });
    sent_ += sends ? 1 : 0;
    if (receives) {
      free_slot();
    }
  }

 private:
  /// A pack's halves lie a stride apart.
  static SYSTOLE_DEVICE int place_of(int at) { return 2 * at - static_cast<int>(lane()) * kPackBytes; }

  static SYSTOLE_DEVICE void store_flagged(char* to, unsigned first, unsigned second, unsigned flag) {
    asm volatile("st.volatile.global.v4.u32 [%0], {%1, %3, %2, %3};" ::"l"(to), "r"(first), "r"(second), "r"(flag)
                 : "memory");
  }

  static SYSTOLE_DEVICE uint4 load_flagged(const char* from) {
    uint4 words;
    asm volatile("ld.volatile.global.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words.x), "=r"(words.y), "=r"(words.z), "=r"(words.w)
                 : "l"(from)
                 : "memory");
    return words;
  }

  static SYSTOLE_DEVICE uint4 await_pack(const char* from, unsigned flag) {
    for (;;) {
      const uint4 low = load_flagged(from);
      const uint4 high = load_flagged(from + kStride);
      if (((low.y ^ flag) | (low.w ^ flag) | (high.y ^ flag) | (high.w ^ flag)) == 0) {
        return {low.x, low.z, high.x, high.z};
      }
    }
  }
};

}  // namespace systole::gpu::collective
