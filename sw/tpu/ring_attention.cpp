// Attention over a sequence that is sharded over a slice (Liu, Zaharia and Abbeel, "Ring attention", 2023). Queries
// stay, and the shards of K and V pass by. Between shards, each task's running softmax waits in device memory.
#include "attention_stream.hpp"
#include "shard_relay.hpp"

namespace {

using namespace systole::hal;
namespace programs = vpu::attention;
using Plan = RingAttentionArguments;

/// The shard in hand, and the states of tasks that meet keys in others too. A lower rank's keys come earlier, so of any
/// shards, that of the least rank is seen by the most queries.
class ShardOfKeys {
 public:
  static constexpr bool kCarries = true;

  explicit ShardOfKeys(const Plan& plan) : plan_(plan) {
    vpu_at().load(kResumeSlot, programs::kMergeElsewhere<false, false>);
    vpu_at().load(kKeepSlot, programs::kMergeElsewhere<false, true>);
    vpu_at().load(kKeepSlot + 1, programs::kMergeElsewhere<true, true>);
  }

  /// Returns whether there is anything to do.
  bool begin(uint32_t visit, uint32_t rank) {
    is_first_ = visit == 0;
    length_before_ = length_ > length_before_ ? length_ : length_before_;
    length_ = length_of(rank);
    length_after_ = length_of(table_entry(plan_.later, visit));
    keys_ = keys_of(rank).size;
    return is_first_ || length_ != 0;
  }

  /// That of a sequence in which the queries would see just what they do of this shard, were it not to end at keys().
  uint64_t length() const { return length_; }
  uint64_t keys() const { return keys_; }

  /// For a task that reaches no key of this shard.
  bool clears(const AttentionTask& task) const { return is_first_ && !reaches(length_after_, task); }

  /// The result is reached when the step's softmax may begin.
  SemaphoreCount fetch_state(const AttentionStep& step, CopyStream& stream) {
    if (!resumes(step)) {
      return {};
    }
    const uint64_t slot = fetched_++ % Plan::kStatesIn;
    return stream.copy({in_memory(step), in_vmem(slot), plan_.state_bytes(step.task.rows())}, in_free_[slot]);
  }

  void resume_softmax(const AttentionStep& step, VpuCommand& command) {
    if (resumes(step)) {
      const Address state = in_vmem(weighed_++ % Plan::kStatesIn);
      command.operands[programs::kOldTop] = column(state, step, 0);
      command.operands[programs::kOldTotal] = column(state, step, 1);
      command.parameters[programs::kFirstBlock] = 0U;
    }
  }

  /// Queues a step's merge, unless it is one that needs no state or writes o: those it only adjusts, and returns false.
  bool merge(const AttentionStep& step, VpuCommand& command, VpuOperand top, SemaphoreCount weighed, Semaphore& done,
             CopyStream& stores) {
    const bool keeps = step.last && reaches(length_after_, step.task);
    const bool resumed = resumes(step);
    if (resumed) {
      const uint64_t slot = merged_++ % Plan::kStatesIn;
      command.operands[programs::kOutput] = command.operands[programs::kAccumulator];
      command.operands[programs::kAccumulator] = sums(in_vmem(slot));
      command.program = step.last ? command.program - 1 : kResumeSlot;
      // The merge is the VPU's next command, whoever queues it.
      in_free_[slot] = SemaphoreCount::of(done.all().semaphore(), done.all().count() + 1);
    }
    if (!keeps) {
      if (resumed && !step.last) {
        vpu_at().submit(command, {.wait = {weighed}, .signal = {done.signal()}});
      }
      return resumed && !step.last;
    }
    const uint64_t slot = kept_++ % Plan::kStatesOut;
    const Address state = in_vmem(Plan::kStatesIn + slot);
    command.program = kKeepSlot + (step.first() && !resumed ? 1 : 0);
    command.operands[programs::kOutput] = sums(state);
    command.operands[programs::kItsTop] = top;
    command.operands[programs::kKeptTop] = column(state, step, 0);
    command.operands[programs::kKeptTotal] = column(state, step, 1);
    vpu_at().submit(command, {.wait = {weighed, out_free_[slot]}, .signal = {done.signal()}});
    out_free_[slot] = stores.copy({state, in_memory(step), plan_.state_bytes(step.task.rows())}, done.all());
    return true;
  }

 private:
  // The VPU's slots after AttentionStream's.
  static constexpr uint32_t kResumeSlot = 8;
  static constexpr uint32_t kKeepSlot = 9;

  Extent keys_of(uint32_t rank) const { return block_of(plan_.kv_len, shape_.kv_len, rank); }

  uint64_t length_of(uint32_t rank) const {
    const Extent keys = keys_of(rank);
    if (!shape_.causal || keys.size == 0) {
      return keys.size;
    }
    const int64_t seen = plan_.last_seen - static_cast<int64_t>(keys.start);
    return seen > 0 ? static_cast<uint64_t>(seen) : 0;
  }

  bool reaches(uint64_t length, const AttentionTask& task) const {
    return shape_.reach(length, task.queries.start + task.queries.size) > 0;
  }

  bool resumes(const AttentionStep& step) const { return step.first() && reaches(length_before_, step.task); }

  Address in_memory(const AttentionStep& step) const { return plan_.states + step.index * slot_bytes_; }
  Address in_vmem(uint64_t slot) const { return first_slot_ + slot * slot_bytes_; }
  VpuOperand sums(Address state) const { return VpuOperand::dense(state, shape_.dim, DataType::kF32); }
  VpuOperand column(Address state, const AttentionStep& step, uint64_t which) const {
    return VpuOperand::dense(state + step.task.rows() * (shape_.dim + which) * sizeof(float), 1, DataType::kF32);
  }

  const Plan& plan_;
  const AttentionShape& shape_ = plan_.shard.shape;
  const uint64_t slot_bytes_ = plan_.state_slot();
  const Address first_slot_ = map::kVmem + plan_.states_in_vmem();
  bool is_first_ = true;
  uint64_t keys_ = 0;
  uint64_t length_ = 0;
  uint64_t length_before_ = 0;
  uint64_t length_after_ = 0;

  // States that each stage has taken.
  uint64_t fetched_ = 0;
  uint64_t weighed_ = 0;
  uint64_t merged_ = 0;
  uint64_t kept_ = 0;
  SemaphoreCount in_free_[Plan::kStatesIn];
  SemaphoreCount out_free_[Plan::kStatesOut];
};

}  // namespace

int kernel_main() {
  auto plan = arguments<Plan>();
  Allocator allocator;
  for (unsigned i = 0; i < AttentionArguments::kSemaphores; ++i) {
    allocator.semaphore_index();
  }
  ShardRelay relay(plan.relay, allocator);
  AttentionStream<ShardOfKeys> stream(plan.shard, ShardOfKeys(plan));
  for (uint32_t visit = 0; visit < plan.relay.place.ranks; ++visit) {
    const ShardRelay::Shard shard = relay.visit(visit);
    const bool has_work = stream.keys().begin(visit, shard.rank);
    wait(shard.ready);
    if (has_work) {
      plan.shard.k.pages = relay.address(0, shard.rank);
      plan.shard.v.pages = relay.address(1, shard.rank);
      stream.run();
    }
  }
  relay.finish();
  return 0;
}
