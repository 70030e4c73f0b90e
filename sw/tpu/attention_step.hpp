#pragma once

#include <systole/hal/dma_registers.hpp>
#include <systole/hal/kernels/attention_arguments.hpp>

// A step of attention, and the copies that bring its rows from device memory.
namespace systole::hal {

/// One block of keys for one task.
struct AttentionStep {
  AttentionTask task;
  uint64_t length = 0;  ///< Of the task's sequence.
  Extent keys;          ///< Empty before the first step and after the last.
  bool last = false;    ///< Of its task.
  unsigned side = 0;    ///< Which of each double buffer it uses.
  unsigned query_side = 0;
  uint32_t index = 0;  ///< Of its task. Only ring attention keeps it.

  explicit operator bool() const { return keys.size != 0; }
  bool first() const { return keys.start == 0; }
};

/// Among all rows of q, of o, or of the scores.
constexpr uint64_t first_row(const AttentionShape& shape, const AttentionTask& task) {
  const uint64_t kv_head = task.sequence * shape.kv_heads + task.kv_heads.start;
  return (kv_head * shape.group + task.heads.start) * shape.q_len + task.queries.start;
}

/// `tensor` is q or o.
constexpr DmaCommand copy_task_rows(const AttentionShape& shape, const AttentionTask& task, Address tensor,
                                    Address to) {
  const uint64_t head = shape.q_len * shape.token_bytes();
  const uint64_t width = task.queries.size * shape.token_bytes();
  return {.source = tensor + first_row(shape, task) * shape.token_bytes(),
          .destination = to,
          .width = width,
          .count = {task.heads.size, task.kv_heads.size, 1},
          .source_stride = {head, shape.group * head},
          .destination_stride = {width, task.heads.size * width}};
}

constexpr DmaCommand copy_scores(const AttentionShape& shape, const AttentionStep& step, Address scores, Address to) {
  const AttentionTask& task = step.task;
  const uint64_t row = shape.kv_len * sizeof(float);
  const uint64_t width = step.keys.size * sizeof(float);
  return {.source = scores + first_row(shape, task) * row + step.keys.start * sizeof(float),
          .destination = to,
          .width = width,
          .count = {task.queries.size, task.heads.size, task.kv_heads.size},
          .source_stride = {row, shape.q_len * row, shape.group * shape.q_len * row},
          .destination_stride = {width, task.queries.size * width, task.heads.size * task.queries.size * width}};
}

constexpr DmaCommand reversed(const DmaCommand& copy) {
  DmaCommand back{copy.destination, copy.source, copy.width};
  for (unsigned i = 0; i < 3; ++i) {
    back.count[i] = copy.count[i];
    back.source_stride[i] = copy.destination_stride[i];
    back.destination_stride[i] = copy.source_stride[i];
  }
  return back;
}

}  // namespace systole::hal
