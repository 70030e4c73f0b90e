#pragma once

#include "../cuda/async_copy.cuh"
#include "../cuda/cluster.cuh"
#include "../cuda/warp.cuh"
#include "../cuda/wgmma.cuh"
#include "product.cuh"

// The top rung of the matmul ladder. A block stays on its SM and works through tiles: one thread keeps the TMA filling
// a ring of stages, and one or two warpgroups multiply. They compute c transposed, b' * a', and turn it on the way out.
namespace systole::gpu::matmul {

struct WgmmaProduct {
  const CUtensorMap* a;
  const CUtensorMap* b;
  const CUtensorMap* c;  ///< For 16-bit results.
  char* sums;            ///< For the others.
  size_t sums_pitch;
  int m, n;
  DataType type;
  Layout layout;
  Output output;
  Pairing pairing;
  int steps;  ///< Of one part of k.
  int parts;
  int group;
  int stages;
};

/// The order in which a cluster, or a lone block, takes its share of the tiles.
template <WgmmaTile Tile>
class TileWalk {
 public:
  struct Task {
    Place origin;
    int part;
  };

  explicit SYSTOLE_DEVICE TileWalk(const WgmmaProduct& p)
      : down_(p.pairing == Pairing::kShareB ? 1 : 0),
        across_(p.pairing == Pairing::kShareA ? 1 : 0),
        rows_((ceil_div<unsigned>(p.m, Tile.rows) + down_) >> down_),
        columns_((ceil_div<unsigned>(p.n, Tile.columns) + across_) >> across_),
        group_(p.group),
        end_(sampled_bound<1>(int(rows_ * columns_) * p.parts, stride())) {}

  SYSTOLE_DEVICE int blocks() const { return 1 + int(down_ + across_); }
  SYSTOLE_DEVICE unsigned rank() const { return blockIdx.x & (down_ + across_); }
  SYSTOLE_DEVICE int first() const { return int(blockIdx.x >> (down_ + across_)); }
  SYSTOLE_DEVICE int stride() const { return int(gridDim.x >> (down_ + across_)); }
  SYSTOLE_DEVICE int end() const { return end_; }

  SYSTOLE_DEVICE Task task(unsigned index) const {
    const unsigned part = index / (rows_ * columns_);
    const Place at = tile_at(index - part * rows_ * columns_, rows_, columns_, group_);
    return {{int((at.row << down_) + (rank() & down_)) * Tile.rows,
             int((at.column << across_) + (rank() & across_)) * Tile.columns},
            int(part)};
  }

 private:
  unsigned down_;  ///< 1 if a pair's tiles lie one below the other.
  unsigned across_;
  unsigned rows_;
  unsigned columns_;
  unsigned group_;
  int end_;
};

/// A place in the ring of stages. A stage holds the panels of b and then the rows of a. After the stages come the
/// consumers' room for c, and the barriers.
template <WgmmaTile Tile>
class Ring {
 public:
  SYSTOLE_DEVICE Ring(SharedAddress start, int stages) : start_(start), stages_(stages) {}

  SYSTOLE_DEVICE SharedAddress start() const { return start_; }
  SYSTOLE_DEVICE unsigned offset() const { return stage_ * Tile.stage_bytes(); }
  SYSTOLE_DEVICE SharedAddress staging() const { return start_ + stages_ * Tile.stage_bytes(); }
  SYSTOLE_DEVICE Mbarrier full() const { return Mbarrier{staging() + Tile.staging_bytes()}[stage_]; }
  SYSTOLE_DEVICE Mbarrier empty() const { return full()[WgmmaTile::kMostStages]; }
  SYSTOLE_DEVICE unsigned phase() const { return phase_; }

  SYSTOLE_DEVICE void advance() {
    const bool wraps = ++stage_ == stages_;
    stage_ = wraps ? 0 : stage_;
    phase_ ^= wraps ? 1 : 0;
  }

 private:
  SharedAddress start_;
  unsigned stages_;
  unsigned stage_ = 0;
  unsigned phase_ = 0;
};

template <WgmmaTile Tile>
SYSTOLE_DEVICE void fill_stage(const WgmmaProduct& p, const Ring<Tile>& ring, Place origin, int k, unsigned rank) {
  constexpr unsigned short kBoth = 0b11;
  constexpr int kPanels = Tile.columns / WgmmaTile::kPanel;
  const SharedAddress b = ring.start() + ring.offset();
  const SharedAddress a = b + Tile.columns * kStepBytes;
  const bool kn = p.layout == Layout::kn;
  ring.full().arrive_and_expect(Tile.stage_bytes());
  if (p.pairing == Pairing::kShareB) {
#pragma unroll
    for (int i = 0; i < kPanels; i += 2) {
      const int column = origin.column + (i + int(rank)) * WgmmaTile::kPanel;
      tma_multicast(b + (i + rank) * WgmmaTile::kPanelBytes, p.b, ring.full(), kBoth, kn ? column : k, kn ? k : column);
    }
  } else {
#pragma unroll
    for (int i = 0; i < kPanels; ++i) {
      const int column = origin.column + i * WgmmaTile::kPanel;
      tma_load(b + i * WgmmaTile::kPanelBytes, p.b, ring.full(), kn ? column : k, kn ? k : column);
    }
  }
  if (p.pairing == Pairing::kShareA) {
    const int half = int(rank) * Tile.rows / 2;
    tma_multicast(a + half * kStepBytes, p.a, ring.full(), kBoth, k, origin.row + half);
  } else {
    tma_load(a, p.a, ring.full(), k, origin.row);
  }
}

template <WgmmaTile Tile>
SYSTOLE_DEVICE void produce(const WgmmaProduct& p, const TileWalk<Tile>& walk, Ring<Tile> ring) {
  const int step_k = kStepBytes >> (p.type == DataType::kF32 ? 2 : (p.type <= DataType::kF16 ? 1 : 0));
  for (int index = walk.first(); index < walk.end(); index += walk.stride()) {
    const auto task = walk.task(index);
    const int steps = sampled_bound<0>(p.steps);
#pragma nounroll
    for (int step = 0; step < steps; ++step) {
      ring.empty().wait(ring.phase() ^ 1);
      fill_stage(p, ring, task.origin, (task.part * p.steps + step) * step_k, walk.rank());
      ring.advance();
    }
  }
  // The block must outlive its partner's last arrivals at its barriers.
#pragma nounroll
  for (int stage = 0; p.pairing != Pairing::kNone && stage < p.stages; ++stage) {
    ring.empty().wait(ring.phase() ^ 1);
    ring.advance();
  }
}

/// A warpgroup's panels of a tile. `S` is the type of the sums.
template <WgmmaTile Tile, class S>
class Consumer {
 public:
  SYSTOLE_DEVICE Consumer(unsigned index, int blocks) : index_(index), signals_(int(lane_) < blocks) {}

  template <class T, Major B = Major::kK>
  SYSTOLE_DEVICE void multiply(Ring<Tile>& ring, int all_steps) {
    constexpr int kSliceOfB = B == Major::kK ? 32 : 16 * kStepBytes;
    const MatrixDescriptor b = matrix_descriptor(ring.start()) + index_ * kPanels * WgmmaTile::kPanelBytes;
    const MatrixDescriptor a = matrix_descriptor(ring.start()) + Tile.columns * kStepBytes;
    const int steps = sampled_bound<0>(all_steps);
    Mbarrier previous = ring.empty();
    int step = 0;
#pragma nounroll
    do {
      lap<0>();
      ring.full().wait(ring.phase());
      wgmma_fence();
#pragma unroll
      for (int slice = 0; slice < kStepBytes / 32; ++slice) {
#pragma unroll
        for (int i = 0; i < kPanels; ++i) {
          wgmma<T, Major::kK, B>(sums_[i], b + ring.offset() + (i * WgmmaTile::kPanelBytes + slice * kSliceOfB),
                                 a + ring.offset() + slice * 32, step > 0 || slice > 0);
        }
      }
      wgmma_commit();
      wgmma_wait<1>();
      release(previous, step > 0);
      previous = ring.empty();
      ring.advance();
    } while (++step < steps);
    wgmma_wait<0>();
    pin_registers(sums_);
    release(previous, true);
  }

  /// Eight lanes fill a sector.
  SYSTOLE_DEVICE void store_sums(const WgmmaProduct& p, Place origin, int part) const {
    const int column = first_column(origin) + int(warp_ * 16 + lane_ / 4);
    const int row = origin.row + int(lane_ % 4 * 2);
    char* to = p.sums + (static_cast<size_t>(part) * p.m + row) * p.sums_pitch + column * sizeof(S);
    // Whole sectors are stored, as the rows of sums are padded to them.
    const int columns_left = p.n - (column & ~7);
#pragma unroll
    for (int j = 0; j < Tile.rows / 4; ++j) {
      if (row + j / 2 * 8 + j % 2 >= p.m) {
        return;
      }
#pragma unroll
      for (int i = 0; i < 2 * kPanels; ++i) {
        const int offset = i / 2 * WgmmaTile::kPanel + i % 2 * 8;
        store_if(offset < columns_left, reinterpret_cast<S*>(to) + offset, sums_[i / 2][j / 2 * 4 + i % 2 * 2 + j % 2]);
      }
      to += (j % 2 == 0 ? 1 : 7) * p.sums_pitch;
    }
  }

  /// Writes a round of pieces to shared memory while the TMA still reads the round before.
  template <class T>
  SYSTOLE_DEVICE void store_narrow(const WgmmaProduct& p, Place origin, SharedAddress staging) const {
    const SharedAddress room = staging + index_ * 2 * Tile.round * WgmmaTile::kPieceBytes;
    const SharedAddress mine =
        room + swizzled((lane_ % 8 + lane_ / 16 * 8) * kStepBytes + (warp_ * 2 + lane_ / 8 % 2) * 16);
    const auto slot = [](int piece) { return piece % (2 * Tile.round) * WgmmaTile::kPieceBytes; };
    const bool leads = threadIdx.x % 128 == 0;
#pragma unroll
    for (int first = 0; first < kPieces; first += Tile.round) {
      const int last = min(first + Tile.round, kPieces);
      if (first != Tile.round) {
        first == 0 ? tma_store_wait_read<0>() : tma_store_wait_read<1>();
        barrier_sync(1 + index_, 128);
      }
#pragma unroll
      for (int piece = first; piece < last; ++piece) {
        const S* d = &sums_[piece / kDown][piece % kDown * 8];
        stmatrix_transposed(mine + slot(piece),
                            {pack<T>(d[0], d[1]), pack<T>(d[2], d[3]), pack<T>(d[4], d[5]), pack<T>(d[6], d[7])});
      }
      fence_async_shared();
      barrier_sync(1 + index_, 128);
      if (leads) {
#pragma unroll
        for (int piece = first; piece < last; ++piece) {
          tma_store(p.c, room + slot(piece), first_column(origin) + piece / kDown * WgmmaTile::kPanel,
                    origin.row + piece % kDown * WgmmaTile::kPiece);
        }
        tma_store_commit();
      }
    }
  }

 private:
  static constexpr int kPanels = Tile.columns / WgmmaTile::kPanel / Tile.consumers();
  static constexpr int kDown = Tile.rows / WgmmaTile::kPiece;
  static constexpr int kPieces = kPanels * kDown;

  static SYSTOLE_DEVICE void store_if(bool wanted, S* to, S sum) {
    asm volatile("{ .reg .pred p; setp.ne.b32 p, %0, 0; @p st.global.b32 [%1], %2; }" ::"r"(int{wanted}), "l"(to),
                 "r"(bit_cast<unsigned>(sum)));
  }

  /// Each warp tells every block that fills this stage.
  SYSTOLE_DEVICE void release(Mbarrier empty, bool was_used) const {
    if (signals_ && was_used) {
      empty.arrive_at(lane_);
    }
  }

  SYSTOLE_DEVICE int first_column(Place origin) const {
    return origin.column + int(index_) * kPanels * WgmmaTile::kPanel;
  }

  unsigned lane_ = threadIdx.x % 32;
  unsigned warp_ = threadIdx.x / 32 % 4;
  unsigned index_;
  bool signals_;
  S sums_[kPanels][Tile.rows / 2];
};

/// Only the loop over k depends on the operands' type, so one kernel serves all that are summed in f32.
template <WgmmaTile Tile, class S>
SYSTOLE_DEVICE void multiply(const WgmmaProduct& p, Consumer<Tile, S>& consumer, Ring<Tile>& ring) {
  if constexpr (kSame<S, int>) {
    consumer.template multiply<i8>(ring, p.steps);
  } else if (p.type == DataType::kBf16) {
    p.layout == Layout::nk ? consumer.template multiply<bf16>(ring, p.steps)
                           : consumer.template multiply<bf16, Major::kMN>(ring, p.steps);
  } else if (p.type == DataType::kF16) {
    p.layout == Layout::nk ? consumer.template multiply<f16>(ring, p.steps)
                           : consumer.template multiply<f16, Major::kMN>(ring, p.steps);
  } else if (p.type == DataType::kF32) {
    consumer.template multiply<tf32>(ring, p.steps);
  } else if (p.type == DataType::kF8E4M3) {
    consumer.template multiply<e4m3>(ring, p.steps);
  } else {
    consumer.template multiply<e5m2>(ring, p.steps);
  }
}

template <WgmmaTile Tile, class S>
SYSTOLE_DEVICE void consume(const WgmmaProduct& p, const TileWalk<Tile>& walk, Ring<Tile> ring, unsigned index) {
  for (int tile = walk.first(); tile < walk.end(); tile += walk.stride()) {
    lap<1>();
    const auto task = walk.task(tile);
    Consumer<Tile, S> consumer(index, walk.blocks());
    multiply(p, consumer, ring);
    if (kSame<S, int> || p.output == Output::kSums) {
      consumer.store_sums(p, task.origin, task.part);
    } else if (p.output == Output::kBf16) {
      consumer.template store_narrow<bf16>(p, task.origin, ring.staging());
    } else {
      consumer.template store_narrow<f16>(p, task.origin, ring.staging());
    }
  }
  tma_store_wait_read<0>();
}

template <WgmmaTile Tile, class S>
SYSTOLE_DEVICE void wgmma_kernel(const WgmmaProduct& p) {
  extern __shared__ __align__(1024) char shared[];
  const TileWalk<Tile> walk(p);
  const Ring<Tile> ring(shared_address(shared), p.stages);
  if (threadIdx.x < WgmmaTile::kMostStages) {
    prefetch_tensor_map(threadIdx.x % 2 == 0 ? p.a : p.b);
    ring.full()[threadIdx.x].init(1);
    ring.empty()[threadIdx.x].init(4 * Tile.consumers() * walk.blocks());
    fence_barrier_init();
  }
  if (p.pairing == Pairing::kNone) {
    __syncthreads();
  } else {
    cluster_sync();
  }
  launch_dependents();

  const unsigned warpgroup = uniform(threadIdx.x / 128);
  if (warpgroup == 0) {
    if constexpr (Tile.consumers() == 2) {
      lower_registers<40>();
    }
    if (uniform(threadIdx.x / 32) == 0 && elect_one()) {
      produce(p, walk, ring);
    }
  } else {
    if constexpr (Tile.consumers() == 2) {
      raise_registers<232>();
    }
    consume<Tile, S>(p, walk, ring, warpgroup - 1);
  }
}

#define SYSTOLE_WGMMA_NAMED(name, S, ...)                                                                            \
  extern "C" __global__ void __launch_bounds__((WgmmaTile{__VA_ARGS__}.threads()), 1)                                \
      name(const __grid_constant__ CUtensorMap a, const __grid_constant__ CUtensorMap b,                             \
           const __grid_constant__ CUtensorMap c, char* sums, size_t sums_pitch, int m, int n, int type,             \
           Layout layout, Output output, Pairing pairing, int steps, int parts, int group, int stages) {             \
    wgmma_kernel<WgmmaTile{__VA_ARGS__}, S>(                                                                         \
        {SYSTOLE_TENSOR_MAP(name, 0), SYSTOLE_TENSOR_MAP(name, 1), SYSTOLE_TENSOR_MAP(name, 2), sums, sums_pitch, m, \
         n, static_cast<DataType>(type), layout, output, pairing, steps, parts, group, stages});                     \
  }
#define SYSTOLE_WGMMA_KERNEL(S, rows, columns, round) \
  SYSTOLE_WGMMA_NAMED(wgmma_##S##_##rows##x##columns, S, rows, columns, round)

}  // namespace systole::gpu::matmul
