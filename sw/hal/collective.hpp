#pragma once

#include <systole/hal/collective_direct.hpp>
#include <systole/hal/collective_rings.hpp>

namespace systole::hal {

/// Runs collectives on one core, one at a time, for as long as a kernel lasts. Keep one engine for the whole kernel: it
/// counts what its semaphores have been sent. The members of a group must run their collectives in the same order.
///
/// A collective first greets the peers that will write to this core, and sends nothing until it has been greeted. Each
/// way of dividing the slice into groups has a semaphore for that, its channel, so a peer that has run ahead into
/// another group's collective is not mistaken for one of this.
class CollectiveEngine {
 public:
  explicit CollectiveEngine(const CollectiveResources& resources) : units_(resources) {}

  void run(const CollectiveArguments& plan) {
    start(plan);
    finish();
  }

  /// The caller has waited until the input is written, and the output, the scratch and the VMEM are out of use. They
  /// and `plan` then belong to the collective until it is over. One that is still under way is finished first.
  void start(const CollectiveArguments& plan) {
    finish();
    const bool all_to_all = plan.kind == CollectiveKind::kAllToAll;
    if (plan.core >= plan.cores || (!all_to_all && plan.own_part(plan.bytes).size == 0)) {
      return;
    }
    units_.begin(plan, (plan.axis_count != 0 && reduces(plan.kind)) || ExchangePhases::writes_zeros(plan));
    if (plan.axis_count == 0 || all_to_all || plan.kind == CollectiveKind::kPermute) {
      method_ = Method::kExchange;
      exchange_.begin(plan);
      phases_ = ExchangePhases::kPhases;
    } else {
      method_ = plan.direct ? Method::kDirect : Method::kRings;
      phases_ = plan.direct ? direct_.begin(plan) : rings_.begin(plan);
    }
    enter(0);
    running_ = true;
    proceed(false);
  }

  /// Queues what it can without waiting for a peer, and leaves nothing on a DMA engine or the VPU that waits for one.
  /// So other work may share those. Call it every few microseconds. Returns whether the collective is over.
  bool poll() { return !running_ || proceed(false); }

  /// Returns once this core's part of the output is written, and all that start() took is free.
  void finish() {
    if (running_) {
      proceed(true);
    }
  }

 private:
  enum class Method : uint8_t { kRings, kDirect, kExchange };

  /// A phase is worked out while the one before it is still running.
  void enter(uint64_t phase) {
    phase_ = phase;
    is_open_ = phase == 0;
    if (phase == phases_) {
      steps_ = 0;
    } else if (method_ == Method::kRings) {
      steps_ = rings_.prepare(static_cast<unsigned>(phase));
    } else {
      steps_ = method_ == Method::kDirect ? direct_.prepare(phase) : exchange_.prepare(phase);
    }
  }

  bool step(bool block) {
    if (method_ == Method::kRings) {
      return rings_.step(block);
    }
    return method_ == Method::kDirect ? direct_.step(block) : exchange_.step(block);
  }

  [[gnu::noinline]] bool proceed(bool block) {
    for (;; enter(phase_ + 1)) {
      const bool frees_buffers = phase_ == phases_ || (method_ == Method::kDirect && direct_.begins_round(phase_));
      is_open_ = is_open_ || units_.settle(block, frees_buffers);
      if (!is_open_) {
        return false;
      }
      if (phase_ == phases_) {
        running_ = false;
        return true;
      }
      for (; steps_ > 0; --steps_) {
        if (!step(block)) {
          return false;
        }
      }
    }
  }

  CollectiveUnits units_;
  RingPhases rings_{units_};
  DirectPhases direct_{units_};
  ExchangePhases exchange_{units_};
  Method method_ = Method::kRings;
  bool running_ = false;
  bool is_open_ = false;  ///< All that the phase in hand depends on is over.
  uint64_t phase_ = 0;
  uint64_t phases_ = 0;
  uint64_t steps_ = 0;  ///< Left in the phase.
};

}  // namespace systole::hal
