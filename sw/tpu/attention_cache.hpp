#pragma once

#include <systole/hal/firmware.hpp>
#include <systole/hal/kernels/attention_arguments.hpp>

// How attention finds its keys and values in device memory.
namespace systole::hal {

/// A DMA engine, and a semaphore that only it signals. Streams share engines if there are too few.
class CopyStream {
 public:
  CopyStream(Allocator& allocator, uint64_t engine)
      : engine_(dma_at(engine % read_control(control::kDmaCount))), copied_(allocator.semaphore()) {}

  /// The result is reached when this copy and those before it have finished.
  [[gnu::always_inline]] SemaphoreCount copy(const DmaCommand& command, SemaphoreCount after = {},
                                             Site site = Site::here()) {
    engine_.submit(command, {.wait = {after}, .signal = {copied_.signal()}}, site);
    return copied_.all();
  }

  SemaphoreCount all() const { return copied_.all(); }

 private:
  DmaDriver<CoreBus> engine_;
  Semaphore copied_;
};

/// Reads a table in device memory through a window in the scalar core's own, since each direct load would stall it
/// for the HBM's whole latency.
class TableWindow {
 public:
  TableWindow(CopyStream& stream, Address table, uint64_t size) : stream_(stream), table_(table), size_(size) {}

  uint64_t operator[](uint64_t index) {
    if (index - held_.start >= held_.size) {
      move_to(index);
    }
    return entries_[index - held_.start];
  }

 private:
  static constexpr uint64_t kEntries = 256;

  [[gnu::noinline]] void move_to(uint64_t index) {
    held_ = block_of(size_, kEntries, index / kEntries);
    wait(stream_.copy({table_ + held_.start * sizeof(uint32_t), reinterpret_cast<uintptr_t>(entries_),
                       held_.size * sizeof(uint32_t)}));
  }

  CopyStream& stream_;
  Address table_;
  uint64_t size_;
  Extent held_;
  volatile uint32_t entries_[kEntries];
};

/// K or V. One copy moves a page's tokens for all of a task's heads. Appends and gathers share an engine, which keeps
/// them in order.
class KvCache {
 public:
  KvCache(const AttentionArguments& plan, const KvAddresses& where, CopyStream& stream)
      : plan_(plan), where_(where), stream_(stream), table_(stream, plan.page_table, plan.shape.batch * pages_) {}

  /// Readies the copies that fill `to`, as [heads, tokens, dim]. The caller queues them with gather_page().
  void begin_gather(const AttentionTask& task, Extent tokens, Address to, SemaphoreCount after) {
    begin(task, tokens, to);
    after_ = after;
  }

  bool pages_left() const { return left_ > 0; }

  [[gnu::always_inline]] void gather_page() {
    if (pages_left()) {
      const Run run = next_run();
      stream_.copy({run.cached, run.dense, run.width, {heads_, 1, 1}, {head_bytes_}, {dense_stride_}}, after_);
    }
  }

  /// Writes the last q_len tokens of a sequence of this length.
  void append(const AttentionTask& task, uint64_t length) {
    const AttentionShape& shape = plan_.shape;
    const uint64_t head = task.sequence * shape.kv_heads + task.kv_heads.start;
    begin(task, {length - shape.q_len, shape.q_len}, where_.fresh + head * shape.q_len * token_bytes_);
    while (pages_left()) {
      const Run run = next_run();
      stream_.copy({run.dense, run.cached, run.width, {heads_, 1, 1}, {dense_stride_}, {head_bytes_}});
    }
  }

 private:
  /// The first head's tokens in one page, and their place outside the cache.
  struct Run {
    Address cached;
    Address dense;
    uint64_t width;
  };

  void begin(const AttentionTask& task, Extent tokens, Address dense) {
    first_head_ = where_.pages + task.kv_heads.start * head_bytes_;
    heads_ = task.kv_heads.size;
    entry_ = task.sequence * pages_ + tokens.start / plan_.page_size;
    skip_ = tokens.start % plan_.page_size * token_bytes_;
    dense_ = dense;
    left_ = dense_stride_ = tokens.size * token_bytes_;
  }

  [[gnu::always_inline]] Run next_run() {
    const uint64_t page = plan_.page_table != 0 ? table_[entry_] : entry_;
    const Run run{first_head_ + page * page_bytes_ + skip_, dense_, smaller(head_bytes_ - skip_, left_)};
    ++entry_;
    skip_ = 0;
    dense_ += run.width;
    left_ -= run.width;
    return run;
  }

  const AttentionArguments& plan_;
  const KvAddresses& where_;
  CopyStream& stream_;
  const uint64_t token_bytes_ = plan_.shape.token_bytes();
  const uint64_t head_bytes_ = plan_.page_size * token_bytes_;
  const uint64_t page_bytes_ = plan_.shape.kv_heads * head_bytes_;
  const uint64_t pages_ = blocks_in(plan_.shape.kv_len, plan_.page_size);  ///< Of one sequence.

  // The walk over pages that is under way. Sizes are in bytes of one head.
  Address first_head_ = 0;
  uint64_t heads_ = 0;
  uint64_t entry_ = 0;
  uint64_t skip_ = 0;
  Address dense_ = 0;
  uint64_t dense_stride_ = 0;
  uint64_t left_ = 0;
  SemaphoreCount after_;

  TableWindow table_;
};

}  // namespace systole::hal
