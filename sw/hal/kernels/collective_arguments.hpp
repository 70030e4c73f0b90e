#pragma once

#include <systole/hal/data_type.hpp>
#include <systole/hal/kernels/tiling.hpp>
#include <systole/hal/memory_map.hpp>
#include <systole/hal/torus.hpp>
#include <systole/hal/vpu_code.hpp>

namespace systole::hal {

enum class CollectiveKind : uint8_t {
  kAllReduce,
  kAllGather,      ///< The input is one piece, and the output has every member's.
  kReduceScatter,  ///< The reverse.
  kAllToAll,       ///< Piece j of member i becomes piece i of member j.
  kPermute,        ///< All of the input goes to one other rank. A rank to which nothing goes gets zeros.
};

constexpr bool reduces(CollectiveKind kind) {
  return kind == CollectiveKind::kAllReduce || kind == CollectiveKind::kReduceScatter;
}

/// A group's members form a grid, whose first axis changes fastest in their order. Each line of it is taken as a ring.
struct CollectiveAxis {
  uint32_t size = 1;
  uint32_t position = 0;
  uint32_t next = Torus::kNobody;      ///< A rank. Of a permute, the target.
  uint32_t previous = Torus::kNobody;  ///< Likewise, the source.
};

/// A ring on a line that does not wrap: out by the even positions and back by the odd, so that no step is long.
struct FoldedRing {
  uint32_t size;

  constexpr uint32_t position_at(uint32_t turn) const { return 2 * turn < size ? 2 * turn : 2 * (size - turn) - 1; }
  constexpr uint32_t turn_of(uint32_t position) const {
    return position % 2 == 0 ? position / 2 : size - 1 - position / 2;
  }
};

/// What stands in for an axis's own size and position, at one level of one share of the bytes.
struct RingPlace {
  uint16_t size = 0;  ///< 0 if nothing does.
  uint16_t position = 0;
};

/// One core's part in one collective. TpuCollective fills it in, and CollectiveEngine runs it.
struct CollectiveArguments {
  /// An engine takes so many semaphores, and one more for each channel.
  static constexpr unsigned kSemaphores = 2 * kPorts + 3;
  static constexpr unsigned kMostChannels = 32;

  static constexpr unsigned kMostListed = 128;
  static constexpr unsigned kWholeShare = 60;

  /// For each axis of a ring: so many buffers receive, and as many hold the core's own terms.
  static constexpr unsigned kRingSlots = 4;

  Address in = 0;
  Address out = 0;
  Address scratch = 0;  ///< In device memory.
  Address vmem = 0;
  uint64_t bytes = 0;        ///< Of an all-reduce or a permute, all. Otherwise one member's piece.
  uint64_t first_bytes = 0;  ///< Of an all-to-all, the piece that the first member gets from each.
  uint64_t room = 0;         ///< The most bytes of a ring's message; with `direct`, of `bytes` in one round.
  uint64_t split_above = 0;  ///< A ring sends a longer message as two, so that each hides the other's latency.
  CollectiveAxis axes[kAxes]{};
  uint32_t rank = 0;
  uint32_t row = 0;  ///< Bytes that fill the VPU's lanes.

  CollectiveKind kind = CollectiveKind::kAllReduce;
  DataType type = DataType::kU8;
  vpu::Op operation = vpu::Op::kXor;
  bool direct = false;  ///< Along each axis, send straight to every member, not round the ring.
  uint8_t axis_count = 0;
  uint8_t channel = 0;
  uint8_t core = 0;
  uint8_t cores = 1;  ///< That share the bytes. A core beyond them has nothing to do.

  uint8_t shares[kAxes]{kWholeShare};  ///< Of the bytes, those that a ring takes along this axis first.
  uint8_t folded = 0;                  ///< A bit for each axis whose ring is a FoldedRing.
  uint32_t leap = 1;  ///< An all-to-all visits every so manyth member. It has no factor in common with their number.

  /// For `direct` and for an all-to-all: the ranks of this member's line along each axis, one line after another.
  uint16_t lines[kMostListed]{};

  RingPlace twisted[kAxes][kAxes]{};  ///< For an all-reduce round a twisted torus, by share and level.
  uint32_t padding = 0;

  constexpr bool is_folded(unsigned axis) const { return ((folded >> axis) & 1) != 0; }

  /// The ring that a share goes round after `level` others.
  constexpr CollectiveAxis ring(unsigned share, unsigned level) const {
    const CollectiveAxis& axis = axes[(share + level) % axis_count];
    const RingPlace place = twisted[share][level];
    return place.size == 0 ? axis : CollectiveAxis{place.size, place.position, axis.next, axis.previous};
  }

  constexpr uint64_t element() const { return size_of(type); }

  /// The VPU works on whole rows.
  constexpr uint64_t padded(uint64_t length) const { return blocks_in(length, row) * row; }

  /// Long runs are cut where the memory's bursts end, and short ones between any two elements.
  constexpr uint64_t granule(uint64_t length) const { return length >= 4096 ? 256 : element(); }

  /// The length of the longest of `parts` blocks that cover `length`.
  constexpr uint64_t cut(uint64_t length, uint64_t parts) const {
    return share_of(length, parts, granule(length / parts));
  }

  constexpr Extent own_part(uint64_t length) const { return block_of(length, cut(length, cores), core); }

  /// What one member sends another along this axis, in a direct reduction of `width` of `bytes`.
  constexpr uint64_t direct_message(unsigned axis, uint64_t width) const {
    for (unsigned later = axis + 1; later < axis_count && kind == CollectiveKind::kReduceScatter; ++later) {
      width *= axes[later].size;
    }
    return width;
  }

  /// The VMEM for that axis: each member's message, their sum, and a row that the next axis may read past its end.
  constexpr uint64_t direct_vmem(unsigned axis, uint64_t width) const {
    return (axes[axis].size + 1) * padded(direct_message(axis, width)) + row;
  }

  /// One buffer holds a message from each direction.
  constexpr uint64_t ring_slot() const { return padded(2 * room); }
};

/// The arguments of the kernel `collective`.
struct CollectiveLaunch {
  CollectiveArguments collective{};
  uint64_t repeats = 1;
};

}  // namespace systole::hal
