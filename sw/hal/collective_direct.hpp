#pragma once

#include <systole/hal/collective_units.hpp>

// Collectives in which a member sends straight to those that need its bytes, over as many hops as it takes.
namespace systole::hal {

/// The rank at a position of this member's line along an axis.
inline uint32_t listed_rank(const CollectiveArguments& plan, unsigned axis, uint64_t position) {
  return plan.lines[(axis > 0 ? plan.axes[0].size : 0) + (axis > 1 ? plan.axes[1].size : 0) + position];
}

/// For small messages: one exchange among all of a line, for each axis in turn. Every member adds the same terms in the
/// same order, so all get the same bits. What VMEM cannot hold at once goes in several rounds.
class DirectPhases {
 public:
  explicit DirectPhases(CollectiveUnits& units) : units_(units) {}

  /// Returns the number of phases. Those of a round are a greeting, each axis, and for a reduction the last sum.
  uint64_t begin(const CollectiveArguments& plan) {
    plan_ = &plan;
    part_ = plan.own_part(plan.bytes);
    in_a_round_ = plan.axis_count + (reduces(plan.kind) ? 2U : 1U);
    return in_a_round_ * blocks_in(part_.size, plan.room);
  }

  bool begins_round(uint64_t phase) const { return phase % in_a_round_ == 0; }

  /// Returns the number of its steps.
  uint64_t prepare(uint64_t phase) {
    const CollectiveArguments& plan = *plan_;
    stage_ = static_cast<unsigned>(phase % in_a_round_);
    step_ = 0;
    if (stage_ == 0) {
      round_ = block_of(part_.size, plan.room, phase / in_a_round_);
      round_.start += part_.start;
      inbox_ = {};
      return 1;
    }
    if (!reduces(plan.kind)) {
      axis_ = plan.axis_count - stage_;
      block_ = MemberBlock::at_level(plan, plan.out + round_.start, 0, axis_);
      return plan.axes[axis_].size - 1;
    }
    axis_ = stage_ - 1;
    own_term_ = axis_ > 1 ? source(axis_ - 1, plan.axes[axis_ - 1].position, terms_.sum) : Address{};
    terms_ = inbox_;
    additions_ = axis_ > 0 ? plan.axes[axis_ - 1].size - 1 : 0;
    if (axis_ == plan.axis_count) {
      return additions_ + 1;
    }
    inbox_ = inbox_of(axis_);
    return additions_ + plan.axes[axis_].size - 1;
  }

  /// Queues the next step. Without `block` it declines if a queue is full.
  bool step(bool block) {
    if (!block && !(units_.can_compute() && has_room_to_send())) {
      return false;
    }
    if (stage_ == 0) {
      greet();
    } else if (!reduces(plan_->kind)) {
      gather(step_ + 1);
    } else if (step_ < additions_) {
      units_.fold(terms_.sum, step_ == 0 ? term(0) : terms_.sum, term(step_ + 1), terms_.message);
    } else if (axis_ < plan_->axis_count) {
      scatter(step_ - additions_ + 1);
    } else {
      units_.store({terms_.sum, plan_->out + round_.start, round_.size}, units_.folded());
    }
    ++step_;
    return true;
  }

 private:
  /// An axis's VMEM.
  struct Inbox {
    Address first = 0;
    uint64_t message = 0;
    uint64_t slot = 0;
    Address sum = 0;
  };

  Inbox inbox_of(unsigned axis) const {
    const CollectiveArguments& plan = *plan_;
    Address first = plan.vmem;
    for (unsigned earlier = 0; earlier < axis; ++earlier) {
      first += plan.direct_vmem(earlier, round_.size);
    }
    const uint64_t message = plan.direct_message(axis, round_.size);
    return {first, message, plan.padded(message), first + plan.axes[axis].size * plan.padded(message)};
  }

  bool has_room_to_send() const {
    return stage_ == 0 || axis_ == plan_->axis_count ||
           (CollectiveUnits::can_send(port_of(axis_, false)) && CollectiveUnits::can_send(port_of(axis_, true)));
  }

  /// What goes to a position along an axis after the first, within the sum along the axis before.
  Address source(unsigned axis, uint64_t position, Address sum) const {
    return sum + (plan_->kind == CollectiveKind::kAllReduce ? 0 : position * plan_->direct_message(axis, round_.size));
  }

  /// What goes to a position along the first axis.
  DmaCommand from_input(uint64_t position, Address to) const {
    const Address in = plan_->in + round_.start;
    const MemberBlock block =
        plan_->kind == CollectiveKind::kAllReduce ? MemberBlock{.first = in} : MemberBlock::at_level(*plan_, in, 0, 0);
    return block.packing(block.at(position), to, round_.size);
  }

  Address term(uint64_t position) const {
    return own_term_ != 0 && position == plan_->axes[axis_ - 1].position ? own_term_
                                                                         : terms_.first + position * terms_.slot;
  }

  void greet() {
    const CollectiveArguments& plan = *plan_;
    for (unsigned axis = 0; axis < plan.axis_count; ++axis) {
      for (uint64_t position = 0; position < plan.axes[axis].size; ++position) {
        if (position != plan.axes[axis].position) {
          units_.greet(listed_rank(plan, axis, position));
          units_.expect_greeting();
        }
      }
    }
    if (reduces(plan.kind)) {
      const Inbox inbox = inbox_of(0);
      units_.fetch(from_input(plan.axes[0].position, inbox.first + plan.axes[0].position * inbox.slot));
    } else {
      units_.store({plan.in + round_.start, plan.out + own_member(plan) * plan.bytes + round_.start, round_.size});
    }
  }

  /// The farthest come first, since theirs is the longest way.
  uint64_t peer(uint64_t turn) const {
    const CollectiveAxis& axis = plan_->axes[axis_];
    const uint64_t distance = (axis.size + 1 - turn) / 2;
    return (axis.position + ((axis.size - turn) % 2 == 0 ? axis.size - distance : distance)) % axis.size;
  }

  void send(uint64_t turn, const DmaCommand& copy, SemaphoreCount after) {
    const unsigned inbox = port_of(axis_, false);
    units_.expect_arrival(inbox);
    units_.send(port_of(axis_, turn % 2 == 0), listed_rank(*plan_, axis_, peer(turn)), inbox, copy, after);
  }

  void gather(uint64_t turn) {
    const Address place = block_.at(plan_->axes[axis_].position);
    send(turn, block_.moving(place, place, round_.size), {});
  }

  void scatter(uint64_t turn) {
    const Address to = inbox_.first + plan_->axes[axis_].position * inbox_.slot;
    send(
        turn,
        axis_ == 0 ? from_input(peer(turn), to) : DmaCommand{source(axis_, peer(turn), terms_.sum), to, inbox_.message},
        units_.folded());
  }

  CollectiveUnits& units_;
  const CollectiveArguments* plan_ = nullptr;
  Extent part_;
  Extent round_;
  unsigned in_a_round_ = 1;
  unsigned stage_ = 0;
  unsigned axis_ = 0;
  uint64_t step_ = 0;
  uint64_t additions_ = 0;
  MemberBlock block_;
  Inbox inbox_;           ///< That of the axis in hand.
  Inbox terms_;           ///< That of the one before, which is added up first.
  Address own_term_ = 0;  ///< If it is not in the inbox.
};

/// An all-to-all, a permute, or any collective of one member. There is a greeting, and then one phase of messages.
class ExchangePhases {
 public:
  static constexpr unsigned kPhases = 2;

  explicit ExchangePhases(CollectiveUnits& units) : units_(units) {}

  static bool writes_zeros(const CollectiveArguments& plan) {
    return plan.kind == CollectiveKind::kPermute && plan.axis_count != 0 && plan.axes[0].previous == Torus::kNobody;
  }

  void begin(const CollectiveArguments& plan) {
    plan_ = &plan;
    members_ = uint64_t{plan.axes[0].size} * plan.axes[1].size * plan.axes[2].size;
    queues_ = port_count();
  }

  /// Returns the number of its steps.
  uint64_t prepare(uint64_t phase) {
    greeting_ = phase == 0;
    turn_ = 0;
    return members_;
  }

  /// Queues the next step. Without `block` it declines if a queue is full.
  bool step(bool block) {
    const CollectiveArguments& plan = *plan_;
    const unsigned queue = greeting_ || queues_ == 0 ? remote::kSignalQueue : static_cast<unsigned>(turn_ % queues_);
    if (!block && (!units_.can_compute() || (queues_ != 0 && !CollectiveUnits::can_send(queue)))) {
      return false;
    }
    if (plan.axis_count == 0) {
      copy_alone();
    } else if (plan.kind == CollectiveKind::kPermute) {
      permute();
    } else {
      exchange(queue);
    }
    ++turn_;
    return true;
  }

 private:
  void copy_alone() {
    const Extent part = plan_->own_part(plan_->bytes);
    if (greeting_ && plan_->in != plan_->out) {
      units_.store({plan_->in + part.start, plan_->out + part.start, part.size});
    }
  }

  void permute() {
    const CollectiveArguments& plan = *plan_;
    const Extent part = plan.own_part(plan.bytes);
    const uint32_t source = plan.axes[0].previous;
    const uint32_t target = plan.axes[0].next;
    if (greeting_) {
      source == Torus::kNobody ? clear(plan.out + part.start, part.size) : units_.greet(source);
      if (target != Torus::kNobody) {
        units_.expect_greeting();
      }
      return;
    }
    if (source != Torus::kNobody) {
      units_.expect_arrival(0);
    }
    if (target != Torus::kNobody) {
      units_.send(0, target, 0, {plan.in + part.start, plan.out + part.start, part.size});
    }
  }

  /// Any bytes give zeros when xored with themselves.
  void clear(Address first, uint64_t bytes) {
    const Address zeros = plan_->vmem;
    const uint64_t width = smaller(plan_->room, bytes);
    const SemaphoreCount cleared = units_.fold(zeros, zeros, zeros, width);
    units_.store({zeros, first, width, {bytes / width, 1, 1}, {0}, {width}}, cleared);
    units_.store({zeros, first + bytes - bytes % width, bytes % width}, cleared);
  }

  /// In each turn every member sends the same way and as far, so that the links are loaded alike.
  void exchange(unsigned queue) {
    const CollectiveArguments& plan = *plan_;
    uint64_t offsets = turn_ * plan.leap % members_;
    uint64_t member = 0;
    uint64_t before = 1;
    uint32_t rank = plan.rank;
    for (unsigned i = 0; i < plan.axis_count; ++i) {
      const CollectiveAxis& axis = plan.axes[i];
      const uint64_t position = (axis.position + offsets) % axis.size;
      offsets /= axis.size;
      member += position * before;
      before *= axis.size;
      rank += listed_rank(plan, i, position) - plan.rank;
    }
    if (greeting_ && turn_ != 0) {
      units_.greet(rank);
      units_.expect_greeting();
    }
    if (greeting_) {
      return;
    }
    const uint64_t piece = member == 0 ? plan.first_bytes : plan.bytes;
    const Extent part = plan.own_part(piece);
    const DmaCommand copy{plan.in + (member == 0 ? 0 : plan.first_bytes + (member - 1) * plan.bytes) + part.start,
                          plan.out + own_member(plan) * piece + part.start, part.size};
    if (turn_ == 0) {
      units_.store(copy);
    } else {
      units_.expect_arrival(0);
      units_.send(queue, rank, 0, copy);
    }
  }

  CollectiveUnits& units_;
  const CollectiveArguments* plan_ = nullptr;
  uint64_t members_ = 1;
  uint64_t queues_ = 0;
  bool greeting_ = false;
  uint64_t turn_ = 0;
};

}  // namespace systole::hal
