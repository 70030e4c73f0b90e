#pragma once

#include <systole/hal/kernels/attention_programs.hpp>
#include <systole/hal/kernels/matmul_arguments.hpp>
#include <systole/hal/vpu_driver.hpp>

#include "attention_cache.hpp"
#include "attention_step.hpp"

// o = softmax(q * k' / sqrt(dim)) * v, a block of keys at a time. While the VPU turns one block's scores into weights,
// the MXUs weigh the values of the block before and score the block after, and the DMA engines fetch those to come.
// A command waits only for commands queued before it, so no queue is too shallow.
namespace systole::hal {

/// Every task meets all its keys in one run.
struct AllKeys {
  static constexpr bool kCarries = false;
};

/// `Keys` is AllKeys, or a ShardOfKeys, with which a task may resume from an earlier run and be left to a later one.
template <class Keys>
class AttentionStream {
 public:
  AttentionStream(const AttentionArguments& plan, const Keys& keys) : plan_(plan), shard_(keys) {
    for (Side& side : sides_) {
      side.scored = allocator_.semaphore();
      side.weighed = allocator_.semaphore();
    }
  }

  Keys& keys() { return shard_; }

  void run() {
    if (plan_.scores != 0) {
      store_all_scores();
    }
    stream();
    wait(stores_.all());
  }

 private:
  using Masking = vpu::attention::Masking;
  using Step = AttentionStep;

  /// When the buffers of one side may be used.
  struct Side {
    // Several MXUs signal these two. No step's signal can stand in for one of the step before it on this side, since it
    // comes after a command that waited for them all.
    Semaphore scored;
    Semaphore weighed;

    SemaphoreCount mask_ready;
    SemaphoreCount scores_ready;
    SemaphoreCount scores_used;
    SemaphoreCount output_stored;
  };

  // The VPU's slots. A softmax adds its Masking; a merge adds 1 for a task's first step and 2 for its last.
  static constexpr uint32_t kSoftmaxSlot = 0;
  static constexpr uint32_t kMergeSlot = 3;
  static constexpr uint32_t kZeroSlot = 7;

  void stream() {
    const bool stored_scores = plan_.scores != 0;
    Step steps[4];
    next_task_ = 0;
    load_programs();
    for (unsigned i = 0;; ++i) {
      Step& arriving = steps[i % 4];
      const Step& scoring = steps[(i + 3) % 4];
      const Step& weighing = steps[(i + 2) % 4];
      const Step& merging = steps[(i + 1) % 4];
      if (scoring) {
        stored_scores ? fetch_scores(scoring) : score(scoring);
      }
      advance(scoring, arriving, true);
      if (arriving && !stored_scores) {
        fetch_keys(arriving);
      }
      if (weighing) {
        softmax(weighing);
      }
      if (merging) {
        merge(merging);
      }
      if (weighing) {
        weigh(weighing);
      }
      if (scoring) {
        fetch_values(scoring);
      }
      finish_gathers();
      if (!arriving && !scoring && !weighing) {
        return;
      }
    }
  }

  /// The naive kernel's first pass.
  void store_all_scores() {
    Step steps[2];
    for (unsigned i = 0;; i ^= 1U) {
      const Step& scoring = steps[i ^ 1U];
      if (scoring) {
        score(scoring);
        Side& side = sides_[scoring.side];
        side.scores_used = stores_.copy(
            reversed(copy_scores(shape_, scoring, plan_.scores, at(vmem_.scores, scoring.side))), side.scores_ready);
      }
      advance(scoring, steps[i], false);
      if (!steps[i]) {
        break;
      }
      fetch_keys(steps[i]);
      finish_gathers();
    }
    wait(stores_.all());
  }

  uint64_t length_of(const AttentionTask& task) {
    if constexpr (Keys::kCarries) {
      return shard_.length();
    }
    return plan_.lengths != 0 ? lengths_[task.sequence] : shape_.kv_len;
  }

  uint64_t reach_of(const Step& step) const {
    const uint64_t reach = shape_.reach(step.length, step.task.queries.start + step.task.queries.size);
    if constexpr (Keys::kCarries) {
      return smaller(reach, shard_.keys());
    }
    return reach;
  }

  /// The key that the first query stands at. It is negative if there are more queries than keys.
  int64_t first_new_key(const Step& step) const { return static_cast<int64_t>(step.length - shape_.q_len); }
  bool under_mask(const Step& step) const {
    return plan_.mask != 0 && static_cast<int64_t>(step.keys.start) >= first_new_key(step);
  }

  /// New tokens go into a head of the cache just before its first step, while other heads are still streaming.
  bool appends(const Step& step) const {
    return plan_.k.fresh != 0 && step.first() && step.task.heads.start == 0 && step.task.queries.start == 0;
  }

  /// Tasks that reach no key take no step; with `clear`, their rows of o are zeroed on the way.
  void advance(const Step& step, Step& next, bool clear) {
    next = step;
    next.side ^= 1U;
    next.keys = {step.keys.start + step.keys.size, 0};
    if (!step || step.last) {
      next.keys.start = 0;
      next.query_side ^= 1U;
      if (!take_task(next, clear)) {
        return;
      }
    }
    const uint64_t reach = reach_of(next);
    // The keys that the mask covers get blocks of their own.
    const uint64_t end = plan_.mask == 0 || under_mask(next) ? reach : next.length - shape_.q_len;
    next.keys.size = smaller(plan_.blocks.keys, end - next.keys.start);
    next.last = next.keys.start + next.keys.size == reach;
  }

  bool take_task(Step& step, bool clear) {
    while (next_task_ < plan_.tasks.size) {
      if constexpr (Keys::kCarries) {
        step.index = static_cast<uint32_t>(plan_.tasks.start + next_task_);
      }
      step.task = tasks_[plan_.tasks.start + next_task_++];
      step.length = length_of(step.task);
      if (reach_of(step) > 0) {
        return true;
      }
      if constexpr (Keys::kCarries) {
        clear = shard_.clears(step.task);
      }
      if (clear) {
        output(step.task, {.program = kZeroSlot}, 0, {});
      }
    }
    return false;
  }

  void fetch_keys(const Step& step) {
    Side& side = sides_[step.side];
    if (step.first()) {
      // The engine has waited for the scores of every step up to two back, so these queries' buffer is free too.
      key_stream_.copy(copy_task_rows(shape_, step.task, plan_.q, at(vmem_.queries, step.query_side)),
                       side.scored.all());
    }
    if (appends(step)) {
      keys_.append(step.task, step.length);
    }
    keys_.begin_gather(step.task, step.keys, at(vmem_.keys, step.side), side.scored.all());
    keys_.gather_page();
  }

  void fetch_scores(const Step& step) {
    Side& side = sides_[step.side];
    side.scores_ready =
        key_stream_.copy(copy_scores(shape_, step, plan_.scores, at(vmem_.scores, step.side)), side.scores_used);
  }

  void fetch_values(const Step& step) {
    Side& side = sides_[step.side];
    const AttentionTask& task = step.task;
    if (under_mask(step)) {
      const Address from = plan_.mask + task.sequence * plan_.mask_stride + task.queries.start * shape_.q_len +
                           (step.keys.start + shape_.q_len - step.length);
      side.mask_ready = value_stream_.copy({from,
                                            at(vmem_.allowed, step.side),
                                            step.keys.size,
                                            {task.queries.size, task.kv_heads.size * task.heads.size, 1},
                                            {shape_.q_len, 0},
                                            {step.keys.size, task.queries.size * step.keys.size}},
                                           side.scores_used);
    }
    if constexpr (Keys::kCarries) {
      side.mask_ready = shard_.fetch_state(step, value_stream_);
    }
    if (appends(step)) {
      values_.append(task, step.length);
    }
    values_.begin_gather(task, step.keys, at(vmem_.values, step.side), side.weighed.all());
  }

  /// Taking K's and V's pages in turn keeps two engines' queues full.
  void finish_gathers() {
    while (keys_.pages_left() || values_.pages_left()) {
      values_.gather_page();
      keys_.gather_page();
    }
    keys_ready_ = key_stream_.all();
    values_ready_ = value_stream_.all();
  }

  void score(const Step& step) {
    Side& side = sides_[step.side];
    multiply(step.task,
             {.n = step.keys.size,
              .k = shape_.dim,
              .a = {at(vmem_.queries, step.query_side), token_bytes_},
              .b = {at(vmem_.keys, step.side), token_bytes_},
              .c = {at(vmem_.scores, step.side), step.keys.size * sizeof(float)},
              .transpose_b = 1},
             keys_ready_, side.scores_used, side.scored);
    side.scores_ready = side.scored.all();
  }

  /// It follows the merge of two steps back, so this side's weights and partial sums are free by then.
  void softmax(const Step& step) {
    Side& side = sides_[step.side];
    const auto keys = static_cast<int64_t>(step.keys.size);
    const int64_t seen = first_new_key(step) + static_cast<int64_t>(step.task.queries.start - step.keys.start);
    const int64_t diagonal = shape_.causal && seen < keys ? seen : keys;
    const Masking unless_tile = diagonal < keys - 1 ? Masking::kCausal : Masking::kNone;
    const Masking masking = under_mask(step) ? Masking::kTile : unless_tile;
    VpuCommand command{
        .program = kSoftmaxSlot + static_cast<uint32_t>(masking),
        .rows = static_cast<uint32_t>(step.task.rows()),
        .operands = {VpuOperand::dense(at(vmem_.scores, step.side), step.keys.size, DataType::kF32),
                     VpuOperand::dense(at(vmem_.weights, step.side), step.keys.size, shape_.type),
                     column(vmem_.top, step.side ^ 1U), column(vmem_.total, step.side ^ 1U),
                     column(vmem_.top, step.side), column(vmem_.total, step.side), column(vmem_.decay, step.side),
                     VpuOperand::dense(at(vmem_.allowed, step.side), step.keys.size, DataType::kBool)},
        .parameters = {plan_.scale, boost_, static_cast<uint32_t>(step.first()),
                       static_cast<uint32_t>(step.task.queries.size), static_cast<int32_t>(diagonal)}};
    if constexpr (Keys::kCarries) {
      shard_.resume_softmax(step, command);
    }
    vpu_.submit(command, {.wait = {side.scores_ready, side.mask_ready}, .signal = {vectored_.signal()}});
    side.scores_used = vectored_.all();
  }

  void weigh(const Step& step) {
    Side& side = sides_[step.side];
    multiply(step.task,
             {.n = shape_.dim,
              .k = step.keys.size,
              .a = {at(vmem_.weights, step.side), step.keys.size * element_},
              .b = {at(vmem_.values, step.side), token_bytes_},
              .c = {at(vmem_.partial, step.side), shape_.dim * sizeof(float)}},
             values_ready_, side.scores_used, side.weighed);
  }

  void merge(const Step& step) {
    VpuCommand command{.program = kMergeSlot + (step.first() ? 1 : 0) + (step.last ? 2 : 0),
                       .rows = static_cast<uint32_t>(step.task.rows()),
                       .operands = {VpuOperand::dense(at(vmem_.partial, step.side), shape_.dim, DataType::kF32),
                                    VpuOperand::dense(vmem_.accumulator, shape_.dim, DataType::kF32),
                                    column(vmem_.decay, step.side), column(vmem_.total, step.side)}};
    if constexpr (Keys::kCarries) {
      if (shard_.merge(step, command, column(vmem_.top, step.side), sides_[step.side].weighed.all(), vectored_,
                       stores_)) {
        return;
      }
    }
    if (step.last) {
      output(step.task, command, vpu::attention::kOutput, sides_[step.side].weighed.all());
    } else {
      vpu_.submit(command, {.wait = {sides_[step.side].weighed.all()}});
    }
  }

  /// Has a VPU command write the task's rows of o, as this operand, and stores them.
  [[gnu::always_inline]] void output(const AttentionTask& task, VpuCommand command, unsigned operand,
                                     SemaphoreCount after) {
    output_side_ ^= 1U;
    const Address buffer = at(vmem_.output, output_side_);
    SemaphoreCount& stored = sides_[output_side_].output_stored;
    command.rows = static_cast<uint32_t>(task.rows());
    command.operands[operand] = VpuOperand::dense(buffer, shape_.dim, shape_.type);
    vpu_.submit(command, {.wait = {after, stored}, .signal = {vectored_.signal()}});
    stored = stores_.copy(reversed(copy_task_rows(shape_, task, plan_.o, buffer)), vectored_.all());
  }

  /// Deals out `first` and its like for the task's other K/V heads, whose operands follow its own, to the MXUs in turn.
  [[gnu::always_inline]] void multiply(const AttentionTask& task, const MxuCommand& first, SemaphoreCount fetched,
                                       SemaphoreCount vectored, Semaphore& done, Site site = Site::here()) {
    const uint64_t rows = task.heads.size * task.queries.size;
    const uint64_t share_m = share_of(rows, plan_.blocks.down, granules_.m);
    const uint64_t share_n = share_of(first.n, plan_.blocks.across, granules_.n);
    const uint64_t b_bytes = first.n * first.k * element_;
    for (uint64_t m = 0; m < rows; m += share_m) {
      for (uint64_t n = 0; n < first.n; n += share_n) {
        MxuCommand part = first;
        part.m = smaller(share_m, rows - m);
        part.n = smaller(share_n, first.n - n);
        part.a = first.a.from(m, 0);
        part.b = first.transpose_b != 0 ? first.b.from(n, 0) : first.b.from(0, n * element_);
        part.c = first.c.from(m, n * sizeof(float));
        part.type = shape_.type;
        for (uint64_t head = 0; head < task.kv_heads.size; ++head) {
          mxu_at(next_mxu_).submit(part, {.wait = {fetched, vectored}, .signal = {done.signal()}}, site);
          next_mxu_ = next_mxu_ + 1 == mxus_ ? 0 : next_mxu_ + 1;
          part.a = part.a.from(rows, 0);
          part.b.address += b_bytes;
          part.c = part.c.from(rows, 0);
        }
      }
    }
  }

  Address at(Address buffer, unsigned side) const { return buffer + side * vmem_.half; }
  VpuOperand column(Address buffer, unsigned side) const {
    return VpuOperand::dense(at(buffer, side), 1, DataType::kF32);
  }

  template <Masking kMasking>
  void load_softmax() {
    const uint32_t slot = kSoftmaxSlot + static_cast<uint32_t>(kMasking);
    boost_ > 1 ? vpu_.load(slot, vpu::attention::kSoftmaxStep<kMasking, true>)
               : vpu_.load(slot, vpu::attention::kSoftmaxStep<kMasking, false>);
  }

  void load_programs() {
    load_softmax<Masking::kNone>();
    if (shape_.causal) {
      load_softmax<Masking::kCausal>();
    }
    if (plan_.mask != 0) {
      load_softmax<Masking::kTile>();
    }
    vpu_.load(kMergeSlot, vpu::attention::kMerge<false, false>);
    vpu_.load(kMergeSlot + 1, vpu::attention::kMerge<true, false>);
    vpu_.load(kMergeSlot + 2, vpu::attention::kMerge<false, true>);
    vpu_.load(kMergeSlot + 3, vpu::attention::kMerge<true, true>);
    vpu_.load(kZeroSlot, vpu::attention::kZero);
  }

  const AttentionArguments& plan_;
  [[no_unique_address]] Keys shard_;
  const AttentionShape& shape_ = plan_.shape;
  const AttentionTasks tasks_{shape_, plan_.blocks};
  const AttentionVmem vmem_{shape_, plan_.blocks, plan_.mask != 0};
  const uint64_t element_ = size_of(shape_.type);
  const uint64_t token_bytes_ = shape_.token_bytes();
  const float boost_ = weight_boost(shape_.type);
  const uint64_t mxus_ = read_control(control::kMxuCount);
  const Granules granules_ =
      Granules::of(mxu_at(0).read(mxu::kRows), mxu_at(0).read(mxu::kCols), mxu_at(0).read(mxu::kDataflow));
  VpuDriver<CoreBus> vpu_{{}, map::kVpu};
  Allocator allocator_;
  Semaphore vectored_ = allocator_.semaphore();
  Side sides_[2];
  SemaphoreCount keys_ready_;    ///< For the next step to be scored.
  SemaphoreCount values_ready_;  ///< For the next to be weighed.
  uint64_t next_task_ = 0;
  uint64_t next_mxu_ = 0;
  unsigned output_side_ = 0;
  CopyStream key_stream_{allocator_, 0};
  CopyStream value_stream_{allocator_, 1};
  CopyStream stores_{allocator_, 2};
  KvCache keys_{plan_, plan_.k, key_stream_};
  KvCache values_{plan_, plan_.v, value_stream_};
  TableWindow lengths_{key_stream_, plan_.lengths, shape_.batch};
};

}  // namespace systole::hal
