// Streaming attention on wgmma, after FlashAttention-3 (Shah et al., 2024). One warp feeds the TMA. Two groups of four
// warps have 64 queries each, and take turns at the tensor cores, so that one's softmax hides behind the other's
// products. Within a group, a step's scores are issued together with the weighted values of the step before.
#include "attention/online_softmax.cuh"

using namespace systole::gpu;
using systole::hal::kPanelColumns;
using systole::hal::kPanelRowBytes;
using Tile = systole::hal::WgmmaAttentionTile;

extern __shared__ __align__(1024) char tiles_in_shared[];

namespace {

constexpr unsigned kGroupThreads = 128;
constexpr unsigned kConsumerWarps = 8;

/// Named barriers, one of each for a group.
constexpr unsigned kTurn = 1;
constexpr unsigned kOwn = 3;

/// q and o are [heads of all sequences, q_len, dim], and k and v are [pages * kv_heads, page_size, dim].
struct Maps {
  const CUtensorMap* q;
  const CUtensorMap* k;
  const CUtensorMap* v;
  const CUtensorMap* o;
};

/// The buffers through which K, or V, streams.
template <int StageBytes>
struct Ring {
  static constexpr unsigned kBytes = Tile::kStages * StageBytes;
  static constexpr unsigned kBarriers = 2 * Tile::kStages;

  SharedAddress start;
  Mbarrier barriers;

  SYSTOLE_DEVICE SharedAddress buffer(unsigned step) const { return start + step % Tile::kStages * StageBytes; }
  SYSTOLE_DEVICE Mbarrier full(unsigned step) const { return barriers[step % Tile::kStages]; }
  SYSTOLE_DEVICE Mbarrier empty(unsigned step) const { return barriers[Tile::kStages + step % Tile::kStages]; }
  SYSTOLE_DEVICE void await_full(unsigned step) const { full(step).wait(step / Tile::kStages % 2); }
  SYSTOLE_DEVICE void await_empty(unsigned step) const { empty(step).wait(step / Tile::kStages % 2 ^ 1); }

  SYSTOLE_DEVICE void init() const {
    for (unsigned stage = 0; stage < Tile::kStages; ++stage) {
      full(stage).init(1);
      empty(stage).init(kConsumerWarps);
    }
  }

  SYSTOLE_DEVICE void release(unsigned step) const {
    if (threadIdx.x % 32 == 0) {
      empty(step).arrive();
    }
  }
};

template <class T, int Width>
class WgmmaBlock {
 public:
  SYSTOLE_DEVICE WgmmaBlock(const Task& task, const Maps& maps)
      : task_(task),
        maps_(maps),
        head_(task.first_head + task.tile % task.problem.group),
        first_query_(task.tile / task.problem.group * Tile::kRows),
        all_steps_(task.steps(clamped(first_query_ + Tile::kRows - 1), kKeys)),
        steps_(sampled_bound<0>(all_steps_)) {}

  SYSTOLE_DEVICE void init() const {
    if (threadIdx.x == 0) {
      prefetch_tensor_map(maps_.q);
      prefetch_tensor_map(maps_.k);
      prefetch_tensor_map(maps_.v);
      prefetch_tensor_map(maps_.o);
      q_full_.init(1);
      k_.init();
      v_.init();
      fence_barrier_init();
    }
    __syncthreads();
  }

  /// K runs one step ahead of V, as the consumers do.
  SYSTOLE_DEVICE void produce(unsigned box_keys) const {
    if (steps_ == 0) {
      return;
    }
    if (threadIdx.x == 0) {
      q_full_.arrive_and_expect(kPanels * QPanels::kPanelBytes);
#pragma unroll
      for (int panel = 0; panel < kPanels; ++panel) {
        tma_load(q_.start + panel * QPanels::kPanelBytes, maps_.q, q_full_, panel * int{kPanelColumns}, first_query_,
                 head_);
      }
    }
    int2 box = look_up(0, box_keys);
    fetch(k_, maps_.k, 0, box, box_keys);
#pragma unroll 1
    for (unsigned step = 1; step < steps_; ++step) {
      const int2 next = look_up(step, box_keys);
      fetch(k_, maps_.k, step, next, box_keys);
      fetch(v_, maps_.v, step - 1, box, box_keys);
      box = next;
    }
    fetch(v_, maps_.v, steps_ - 1, box, box_keys);
  }

  SYSTOLE_DEVICE void consume(unsigned group) const {
    OnlineSoftmax<T> softmax;
    float sums[Width / 2] = {};
    if (steps_ > 0) {
      stream(group, softmax, sums);
    }
    softmax.normalize(sums);
    store(group, sums);
    if (const Problem& problem = task_.problem; problem.row_statistics != nullptr) {
      const auto row = [&](unsigned query) {
        return query < problem.q_len ? static_cast<int>(head_ * problem.q_len + query) : -1;
      };
      const unsigned upper = first_query_ + (threadIdx.x / 32 - 4) * 16 + threadIdx.x % 32 / 4;
      softmax.store_statistics(problem.row_statistics, row(upper), row(upper + 8));
    }
  }

 private:
  static constexpr int kKeys = Tile{Width}.keys();
  static constexpr int kPanels = Width / kPanelColumns;
  using QPanels = Panels<Tile::kRows>;
  using KeyPanels = Panels<kKeys>;
  using KeyRing = Ring<kPanels * KeyPanels::kPanelBytes>;

  SYSTOLE_DEVICE unsigned clamped(unsigned query) const { return min(query, task_.problem.q_len - 1); }

  /// The last keys come first, since they are the ones that may be hidden.
  SYSTOLE_DEVICE int first_key(unsigned step) const { return (all_steps_ - 1 - step) * kKeys; }

  /// Each lane copies one box of keys, which lies in one page. A box past the last key lies outside the tensor.
  SYSTOLE_DEVICE int2 look_up(unsigned step, unsigned box_keys) const {
    const Cache& cache = task_.problem.cache;
    const unsigned key = first_key(step) + threadIdx.x * box_keys;
    if (threadIdx.x * box_keys >= kKeys || static_cast<int>(key) >= task_.length) {
      return {0, -1};
    }
    return make_int2(key % cache.page_size, cache.page(task_.sequence, key) * cache.kv_heads + task_.kv_head);
  }

  static SYSTOLE_DEVICE void fetch(const KeyRing& ring, const CUtensorMap* map, unsigned step, int2 box,
                                   unsigned box_keys) {
    ring.await_empty(step);
    if (threadIdx.x == 0) {
      ring.full(step).arrive_and_expect(kPanels * KeyPanels::kPanelBytes);
    }
    __syncwarp();
    if (const unsigned key = threadIdx.x * box_keys; key < kKeys) {
#pragma unroll
      for (int panel = 0; panel < kPanels; ++panel) {
        tma_load(ring.buffer(step) + panel * KeyPanels::kPanelBytes + key * kPanelRowBytes, map, ring.full(step),
                 panel * int{kPanelColumns}, box.x, box.y);
      }
    }
  }

  SYSTOLE_DEVICE void stream(unsigned group, OnlineSoftmax<T>& softmax, float (&sums)[Width / 2]) const {
    const unsigned earliest = first_query_ + (threadIdx.x / 32 - 4) * 16;
    const unsigned upper = earliest + threadIdx.x % 32 / 4;
    const Visibility<kKeys> visibility(task_, clamped(first_query_ + group * Tile::kGroupRows), clamped(upper),
                                       clamped(upper + 8));
    const float scale = task_.problem.scale;
    float scores[kKeys / 2];
    unsigned weights[kKeys / 16][4];
    if (group == 1) {
      barrier_arrive(kTurn, 2 * kGroupThreads);
    }
    q_full_.wait(0);
    lap<0>();
    k_.await_full(0);
    issue_scores(group, 0, scores);
    wgmma_wait<0>();
    pin_registers(scores);
    k_.release(0);
    visibility.hide(scores, first_key(0));
    softmax.weigh(scores, scale);
    to_operands<T>(scores, weights);
    clear_unused_values(group);
#pragma unroll 1
    for (unsigned step = 1; step < steps_; ++step) {
      lap<0>();
      k_.await_full(step);
      barrier_sync(kTurn + group, 2 * kGroupThreads);
      issue_scores(group, step, scores);
      issue_values(step - 1, weights, sums);
      barrier_arrive(kTurn + (group ^ 1), 2 * kGroupThreads);
      wgmma_wait<1>();
      pin_registers(scores);
      k_.release(step);
      visibility.hide(scores, first_key(step));
      softmax.weigh(scores, scale);
      pin_registers(scores);
      wgmma_wait<0>();
      pin_registers(sums);
      v_.release(step - 1);
      to_operands<T>(scores, weights);
      softmax.rescale(sums);
    }
    if (group == 0) {
      barrier_sync(kTurn, 2 * kGroupThreads);
    }
    issue_values(steps_ - 1, weights, sums);
    wgmma_wait<0>();
    pin_registers(sums);
  }

  SYSTOLE_DEVICE void issue_scores(unsigned group, unsigned step, float (&scores)[kKeys / 2]) const {
    const MatrixDescriptor q = matrix_descriptor(q_.start + group * Tile::kGroupRows * kPanelRowBytes);
    const MatrixDescriptor k = matrix_descriptor(k_.buffer(step));
    wgmma_fence();
#pragma unroll
    for (int i = 0; i < Width / 16; ++i) {
      wgmma<T>(scores, q + (i / 4 * QPanels::kPanelBytes + i % 4 * 32),
               k + (i / 4 * KeyPanels::kPanelBytes + i % 4 * 32), i > 0);
    }
    wgmma_commit();
  }

  SYSTOLE_DEVICE void issue_values(unsigned step, unsigned (&weights)[kKeys / 16][4], float (&sums)[Width / 2]) const {
    const MatrixDescriptor v = matrix_descriptor(v_.buffer(step), KeyPanels::kPanelBytes);
    v_.await_full(step);
    pin_registers(weights);
    pin_registers(sums);
    wgmma_fence();
#pragma unroll
    for (int i = 0; i < kKeys / 16; ++i) {
      wgmma<T, Major::kMN>(sums, weights[i], v + i * 16 * kPanelRowBytes);
    }
    wgmma_commit();
  }

  /// A box may reach past the last key, and a NaN there would survive its weight of 0. Both groups clear those rows.
  SYSTOLE_DEVICE void clear_unused_values(unsigned group) const {
    const unsigned used = task_.length - first_key(0);
    if (used >= kKeys) {
      return;
    }
    v_.await_full(0);
#pragma unroll 1
    for (unsigned byte = used * kPanelRowBytes + threadIdx.x % kGroupThreads * 16; byte < KeyPanels::kPanelBytes;
         byte += kGroupThreads * 16) {
#pragma unroll
      for (int panel = 0; panel < kPanels; ++panel) {
        *shared_pointer<uint4>(v_.buffer(0) + panel * KeyPanels::kPanelBytes + byte) = {};
      }
    }
    fence_async_shared();
    barrier_sync(kOwn + group, kGroupThreads);
  }

  /// Through the group's rows of Q's buffer. The TMA leaves out what lies past the last query or column.
  SYSTOLE_DEVICE void store(unsigned group, const float (&sums)[Width / 2]) const {
    unsigned rounded[Width / 16][4];
    to_operands<T>(sums, rounded);
    const unsigned lane = threadIdx.x % 32;
    barrier_sync(kOwn + group, kGroupThreads);
#pragma unroll
    for (int i = 0; i < Width / 16; ++i) {
      stmatrix(q_.at((threadIdx.x / 32 - 4) * 16 + lane % 16, lane / 16, 0, 2 * i), rounded[i]);
    }
    fence_async_shared();
    barrier_sync(kOwn + group, kGroupThreads);
    if (threadIdx.x % kGroupThreads == 0) {
      const unsigned row = group * Tile::kGroupRows;
#pragma unroll
      for (int panel = 0; panel < kPanels; ++panel) {
        tma_store(maps_.o, q_.start + panel * QPanels::kPanelBytes + row * kPanelRowBytes, panel * int{kPanelColumns},
                  first_query_ + row, head_);
      }
      tma_store_commit();
      tma_store_wait_read<0>();
    }
  }

  const Task& task_;
  const Maps maps_;
  const unsigned head_;
  const unsigned first_query_;
  const unsigned all_steps_;
  const unsigned steps_;
  const QPanels q_{shared_address(tiles_in_shared)};
  const Mbarrier q_full_{q_.start + kPanels * QPanels::kPanelBytes + 2 * KeyRing::kBytes};
  const KeyRing k_{q_.start + kPanels * QPanels::kPanelBytes, q_full_[1]};
  const KeyRing v_{k_.start + KeyRing::kBytes, q_full_[1 + KeyRing::kBarriers]};
};

template <class T, int Width>
SYSTOLE_DEVICE void attend(const Problem& problem, const Maps& maps, unsigned box_keys) {
  const Task task(problem);
  const WgmmaBlock<T, Width> block(task, maps);
  block.init();
  if (const unsigned group = uniform(threadIdx.x / kGroupThreads); group == 0) {
    lower_registers<40>();
    if (threadIdx.x < 32) {
      block.produce(box_keys);
    }
  } else {
    raise_registers<232>();
    block.consume(group - 1);
  }
}

}  // namespace

#define NAMED_KERNEL(name, T, width)                                                                       \
  extern "C" __global__ __launch_bounds__(Tile::kThreads, 1) void name(                                    \
      const __grid_constant__ CUtensorMap q, const __grid_constant__ CUtensorMap k,                        \
      const __grid_constant__ CUtensorMap v, const __grid_constant__ CUtensorMap o, unsigned box_keys,     \
      Problem problem) {                                                                                   \
    const Maps maps{SYSTOLE_TENSOR_MAP(name, 0), SYSTOLE_TENSOR_MAP(name, 1), SYSTOLE_TENSOR_MAP(name, 2), \
                    SYSTOLE_TENSOR_MAP(name, 3)};                                                          \
    attend<T, width>(problem, maps, box_keys);                                                             \
  }
#define ATTENTION_KERNEL(T, width) NAMED_KERNEL(attention_wgmma_##T##_##width, T, width)
ATTENTION_KERNEL(bf16, 64)
ATTENTION_KERNEL(bf16, 128)
ATTENTION_KERNEL(bf16, 256)
ATTENTION_KERNEL(f16, 64)
ATTENTION_KERNEL(f16, 128)
ATTENTION_KERNEL(f16, 256)
