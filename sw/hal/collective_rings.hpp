#pragma once

#include <systole/hal/collective_units.hpp>

// Rings on a grid (Sack and Gropp, 2012). The bytes are shared out among the axes. Each share is reduced along its own
// axis, then along the next and so on, and gathered in the opposite order, so that in every phase every axis carries
// one share. Half of each message goes either way round.
//
// Partial sums travel from VMEM to VMEM, and need no credits. A core sends message m along an axis only once it has
// added message m - 2 from both neighbours, who sent those only once they had added m - 4: so four buffers suffice.
// Gathered blocks go straight to their place in the output.
namespace systole::hal {

class RingPhases {
 public:
  explicit RingPhases(CollectiveUnits& units) : units_(units) {}

  /// Returns the number of phases. The first greets the neighbours.
  unsigned begin(const CollectiveArguments& plan) {
    plan_ = &plan;
    const Extent part = plan.own_part(plan.bytes);
    const uint64_t granule = plan.granule(part.size / plan.axis_count);
    uint64_t shared = 0;
    uint64_t start = 0;
    for (unsigned axis = 0; axis < plan.axis_count; ++axis) {
      shared += plan.shares[axis];
      const uint64_t end =
          smaller(part.size, blocks_in(part.size * shared, CollectiveArguments::kWholeShare * granule) * granule);
      shares_[axis] = {part.start + start, end - start};
      start = end;
      buffers_[axis] = {};
    }
    owes_copy_ = plan.kind == CollectiveKind::kAllGather;
    return 1 + plan.axis_count * (plan.kind == CollectiveKind::kAllReduce ? 2U : 1U);
  }

  /// Returns the number of its steps.
  uint64_t prepare(unsigned phase) {
    const CollectiveArguments& plan = *plan_;
    greeting_ = phase == 0;
    if (greeting_) {
      return 1;
    }
    const unsigned axes = plan.axis_count;
    gathering_ = plan.kind == CollectiveKind::kAllGather || phase > axes;
    const unsigned level = gathering_ ? axes - 1 - (phase - 1) % axes : phase - 1;
    uint64_t steps = 0;
    pass_count_ = 0;
    for (unsigned share = 0; share < axes; ++share) {
      if (shares_[share].size != 0) {
        steps += prepare(passes_[pass_count_++], share, level);
      }
    }
    return steps;
  }

  /// Queues the next step. Without `block` it declines if that would make this core, or a shared unit, wait for a peer.
  bool step(bool block) {
    if (greeting_) {
      greet();
      return true;
    }
    Pass& pass = least_advanced();
    if (!block && !is_ready(pass)) {
      return false;
    }
    if (gathering_) {
      gather(pass);
    } else if (pass.hop == 0) {
      send_own(pass);
    } else {
      add_and_pass_on(pass);
    }
    advance(pass);
    if (owes_copy_) {
      copy_own_piece();
    }
    return true;
  }

 private:
  static constexpr unsigned kSlots = CollectiveArguments::kRingSlots;
  static constexpr uint64_t kInFlight = kSlots / 2;

  /// One share's way along one axis. Its blocks are cut across into pieces, of which kInFlight go round together.
  struct Pass {
    unsigned axis;
    CollectiveAxis ring;
    bool folded;
    uint32_t turn;  ///< This member's place in the order in which blocks go round.
    MemberBlock block;
    Address own;  ///< Where this position's reduced block goes, or where the block that it gives to a gather is.
    uint64_t own_stride[2];
    uint64_t width;   ///< Of a block's runs. It is the same on every member, so all take the same steps.
    uint64_t extent;  ///< From the first block's start to the end, which cuts an all-reduce's last blocks short.
    uint64_t half;    ///< Of a piece's width: what goes one way round.
    uint64_t pieces;
    uint64_t hops;  ///< Steps for each piece.
    uint64_t messages;

    uint64_t piece;
    uint64_t hop;
    uint64_t progress;  ///< In messages.
  };

  /// An axis's buffers in VMEM.
  struct Buffers {
    uint64_t sent;
    uint64_t added;
    SemaphoreCount after_adding[kInFlight];
    SemaphoreCount own_free[kSlots][2];
  };

  void greet() {
    const CollectiveArguments& plan = *plan_;
    for (unsigned axis = 0; axis < plan.axis_count; ++axis) {
      units_.greet(plan.axes[axis].next);
      units_.greet(plan.axes[axis].previous);
      units_.expect_greeting();
      units_.expect_greeting();
    }
  }

  /// The first phase of an all-gather sends from the input, so only those after it wait for this.
  void copy_own_piece() {
    const CollectiveArguments& plan = *plan_;
    const Extent part = plan.own_part(plan.bytes);
    units_.store({plan.in + part.start, plan.out + own_member(plan) * plan.bytes + part.start, part.size});
    owes_copy_ = false;
  }

  /// An all-reduce may cut its bytes as it likes, so its blocks are contiguous. Partial sums wait in the output.
  void place_all_reduce(Pass& pass, unsigned share, unsigned level) const {
    const CollectiveArguments& plan = *plan_;
    uint64_t start = shares_[share].start;
    pass.extent = pass.width = shares_[share].size;
    for (unsigned i = 0;; ++i) {
      const CollectiveAxis axis = plan.ring(share, i);
      pass.width = plan.cut(pass.width, axis.size);
      if (i == level) {
        pass.block = {.first = (level == 0 && !gathering_ ? plan.in : plan.out) + start, .step = pass.width};
        pass.own = plan.out + start + axis.position * pass.width;
        return;
      }
      start += axis.position * pass.width;
      pass.extent = block_of(pass.extent, pass.width, axis.position).size;
    }
  }

  /// Partial sums wait in the scratch, without gaps.
  void place_reduce_scatter(Pass& pass, unsigned share, unsigned level) const {
    const CollectiveArguments& plan = *plan_;
    const unsigned axes = plan.axis_count;
    const uint64_t members = uint64_t{plan.axes[0].size} * plan.axes[1].size * plan.axes[2].size;
    const uint64_t least_axis = smaller(smaller(plan.axes[0].size, plan.axes[1].size), plan.axes[axes - 1].size);
    pass.own = plan.scratch + shares_[share].start * (members / least_axis);
    pass.block = MemberBlock::at_level(plan, plan.in + shares_[share].start, share, 0);
    pass.own_stride[0] = pass.width;
    pass.own_stride[1] = pass.width * pass.block.count[0];
    for (unsigned i = 1; i <= level; ++i) {
      const uint64_t runs = i + 1 < axes ? pass.block.count[0] : 1;
      pass.block = {pass.own, runs * pass.width, {runs, 1}, {pass.width, 0}};
      pass.own = pass.block.at(plan.axes[(share + i) % axes].position);
    }
    if (level + 1 == axes) {
      pass.own = plan.out + shares_[share].start;
    }
  }

  uint64_t prepare(Pass& pass, unsigned share, unsigned level) const {
    const CollectiveArguments& plan = *plan_;
    pass = {};
    pass.axis = (share + level) % plan.axis_count;
    pass.width = shares_[share].size;
    pass.extent = ~uint64_t{0};
    const CollectiveAxis& axis = pass.ring = plan.ring(share, level);
    pass.folded = plan.is_folded(pass.axis);
    pass.turn = pass.folded ? FoldedRing{axis.size}.turn_of(axis.position) : axis.position;
    if (plan.kind == CollectiveKind::kAllReduce) {
      place_all_reduce(pass, share, level);
    } else if (gathering_) {
      pass.block = MemberBlock::at_level(plan, plan.out + shares_[share].start, share, level);
      pass.own = level + 1 == plan.axis_count ? plan.in + shares_[share].start : pass.block.at(axis.position);
    } else {
      place_reduce_scatter(pass, share, level);
    }

    const uint64_t runs = pass.block.runs();
    uint64_t most = pass.width;
    if (!gathering_) {
      most = plan.room / runs;
      most -= most % plan.granule(most);
    }
    pass.pieces = blocks_in(pass.width, 2 * most);
    if (pass.pieces > 1 || pass.width * runs > 2 * plan.split_above) {
      pass.pieces = blocks_in(pass.pieces, kInFlight) * kInFlight;
    }
    pass.half = smaller(most, plan.cut(pass.width, 2 * pass.pieces));
    pass.hops = gathering_ ? axis.size - 1 : axis.size;
    pass.messages = pass.pieces * (axis.size - 1);
    return pass.pieces * pass.hops;
  }

  /// The axes share the VPU, which takes commands in order, so they must be queued at the pace at which they run.
  Pass& least_advanced() {
    Pass* least = &passes_[0];
    for (unsigned i = 1; i < pass_count_; ++i) {
      if ((passes_[i].progress + 1) * least->messages < (least->progress + 1) * passes_[i].messages) {
        least = &passes_[i];
      }
    }
    return *least;
  }

  static uint64_t in_flight(const Pass& pass) { return smaller(kInFlight, pass.pieces); }

  void advance(Pass& pass) const {
    pass.progress += gathering_ || pass.hop != 0 ? 1 : 0;
    if (++pass.piece % in_flight(pass) == 0) {
      pass.hop = pass.hop + 1 == pass.hops ? 0 : pass.hop + 1;
      pass.piece -= pass.hop != 0 ? in_flight(pass) : 0;
    }
  }

  /// Reached when the message that this step takes up has come from one direction.
  SemaphoreCount arrival(const Pass& pass, unsigned way) const {
    const unsigned port = port_of(pass.axis, way != 0);
    const uint64_t piece = pass.piece % in_flight(pass);
    // The last step of a reduction sends nothing, so it expects nothing more.
    const bool stores = !gathering_ && pass.hop + 1 == pass.hops;
    return units_.arrived(port, units_.expected_arrivals(port) + 1 - in_flight(pass) + (stores ? piece : 0));
  }

  bool is_ready(const Pass& pass) {
    const bool adds = !gathering_ && pass.hop != 0;
    const Buffers& buffers = buffers_[pass.axis];
    for (unsigned way = 0; way < 2; ++way) {
      if (!CollectiveUnits::can_send(port_of(pass.axis, way != 0)) ||
          (adds && !(CollectiveUnits::reached(arrival(pass, way)) &&
                     CollectiveUnits::reached(buffers.own_free[buffers.added % kSlots][way])))) {
        return false;
      }
    }
    return !adds || units_.can_compute();
  }

  /// The part of a block that goes one way round, in bytes from its start.
  struct Stretch {
    uint64_t position;
    uint64_t start;
    uint64_t width;
  };

  /// Of the block that belongs `back` positions before this one, as that way goes.
  static Stretch stretch(const Pass& pass, unsigned way, uint64_t back) {
    const uint32_t size = pass.ring.size;
    const auto turn = static_cast<uint32_t>((pass.turn + (way == 0 ? size - back : back)) % size);
    const uint64_t position = pass.folded ? FoldedRing{size}.position_at(turn) : turn;
    const Extent part = block_of(block_of(pass.extent, pass.width, position).size, pass.half, 2 * pass.piece + way);
    return {position, part.start, part.size};
  }

  SemaphoreCount send(const Pass& pass, unsigned way, const DmaCommand& copy, SemaphoreCount after) {
    const unsigned port = port_of(pass.axis, way != 0);
    units_.expect_arrival(port);
    return units_.send(port, way == 0 ? pass.ring.next : pass.ring.previous, port, copy, after);
  }

  void gather(const Pass& pass) {
    for (unsigned way = 0; way < 2; ++way) {
      const Stretch part = stretch(pass, way, pass.hop);
      const Address place = pass.block.at(part.position) + part.start;
      send(pass, way, pass.block.moving(pass.hop == 0 ? pass.own + part.start : place, place, part.width),
           pass.hop == 0 ? SemaphoreCount{} : arrival(pass, way));
    }
  }

  Address received(const Pass& pass, uint64_t message) const {
    return plan_->vmem + (uint64_t{pass.axis} * 2 * kSlots + message % kSlots) * plan_->ring_slot();
  }

  void send_own(const Pass& pass) {
    Buffers& buffers = buffers_[pass.axis];
    for (unsigned way = 0; way < 2; ++way) {
      const Stretch part = stretch(pass, way, 1);
      const Address to = received(pass, buffers.sent) + way * pass.half * pass.block.runs();
      send(pass, way, pass.block.packing(pass.block.at(part.position) + part.start, to, part.width),
           buffers.after_adding[buffers.sent % kInFlight]);
    }
    ++buffers.sent;
  }

  void add_and_pass_on(const Pass& pass) {
    Buffers& buffers = buffers_[pass.axis];
    const uint64_t runs = pass.block.runs();
    const uint64_t half = pass.half * runs;
    const Address theirs = received(pass, buffers.added);
    const Address ours = theirs + kSlots * plan_->ring_slot();
    SemaphoreCount(&free)[2] = buffers.own_free[buffers.added % kSlots];
    const Stretch parts[] = {stretch(pass, 0, pass.hop + 1), stretch(pass, 1, pass.hop + 1)};

    // The sum is written even where nothing is fetched, so it must wait for the buffer by itself then.
    Sync sync{.wait = {arrival(pass, 0), arrival(pass, 1), free[0], free[1]}};
    for (unsigned way = 0; way < 2; ++way) {
      if (const Stretch& part = parts[way]; part.width != 0) {
        sync.wait[2] = sync.wait[3] =
            units_.fetch(pass.block.packing(pass.block.at(part.position) + part.start, ours + way * half, part.width),
                         free[0], free[1]);
      }
    }
    const SemaphoreCount added = units_.fold(ours, theirs, ours, 2 * half, sync);
    buffers.after_adding[buffers.added++ % kInFlight] = added;

    const bool is_last = pass.hop + 1 == pass.hops;
    for (unsigned way = 0; way < 2; ++way) {
      const Stretch& part = parts[way];
      const Address sum = ours + way * half;
      free[way] = is_last ? units_.store({sum,
                                          pass.own + part.start,
                                          part.width,
                                          {pass.block.count[0], pass.block.count[1], 1},
                                          {part.width, part.width * pass.block.count[0]},
                                          {pass.own_stride[0], pass.own_stride[1]}},
                                         added)
                          : send(pass, way, {sum, received(pass, buffers.sent) + way * half, part.width * runs}, added);
    }
    buffers.sent += is_last ? 0 : 1;
  }

  CollectiveUnits& units_;
  const CollectiveArguments* plan_ = nullptr;
  Extent shares_[kAxes];
  bool greeting_ = false;
  bool gathering_ = false;
  bool owes_copy_ = false;
  unsigned pass_count_ = 0;
  Pass passes_[kAxes];
  Buffers buffers_[kAxes];
};

}  // namespace systole::hal
