#pragma once

#include <systole/hal/firmware.hpp>
#include <systole/hal/kernels/matmul_arguments.hpp>

// c = a * b, tile by tile: fetch the next operands, multiply these, store the finished tile of c.
// The scalar core only queues commands. Semaphores order them, so the units run as far ahead as their buffers allow.
namespace systole::hal {

/// Two buffers, used in turn.
class DoubleBuffer {
 public:
  /// Room in VMEM for one tile.
  struct Buffer {
    Matrix tile;
    Semaphore filled;
    Semaphore drained;
  };

  DoubleBuffer() = default;
  DoubleBuffer(Allocator& allocator, uint64_t bytes, uint64_t stride)
      : buffers_{{{allocator.vmem(bytes), stride}, allocator.semaphore(), allocator.semaphore()},
                 {{allocator.vmem(bytes), stride}, allocator.semaphore(), allocator.semaphore()}} {}

  Buffer& current() { return buffers_[turn_]; }

  void turn() {
    turn_ ^= 1U;
    free_ = current().drained.all();
  }

  /// Reached when what the current buffer held before its turn is no longer needed.
  SemaphoreCount free() const { return free_; }

 private:
  Buffer buffers_[2];
  uint64_t turn_ = 0;
  SemaphoreCount free_;
};

enum class Chaining : uint8_t {
  kNone,
  kProducts,  ///< Several, each of which may wait for its operands, with no pause between them.
  kSums,      ///< Or for an addend in device memory, which takes two more buffers like c's.
};

template <Chaining kChaining>
struct CurrentProduct {
  using Type = MxuCommand;
};

/// A lone product is the plan's own. Copying it would delay the first fetch by a hundred cycles or more.
template <>
struct CurrentProduct<Chaining::kNone> {
  using Type = const MxuCommand&;
};

/// All of it is inlined, so that its state stays in registers and its descriptors never touch memory.
template <Chaining kChaining>
class MatmulStream {
 public:
  [[gnu::always_inline]] MatmulStream(const MatmulArguments& plan, Allocator& allocator)
      : plan_(plan),
        product_(plan.product),
        a_(allocator, plan.a_bytes(), plan.tile_k * in_size_),
        b_(allocator, plan.b_bytes(), (product_.transpose_b != 0 ? plan.tile_k : plan.tile_n) * in_size_),
        c_(allocator, plan.c_bytes(), plan.tile_n * out_size_),
        partials_(allocator.vmem(plan.mxus_down * plan.mxus_across * plan.partial_bytes)) {
    if constexpr (kChaining == Chaining::kSums) {
      addends_ = {allocator, plan.c_bytes(), plan.tile_n * out_size_};
    }
  }

  /// Queues a product that is no larger than the plan's and as deep, with an output that is no wider.
  [[gnu::always_inline]] void run(const MxuCommand& product, SemaphoreCount ready = {}) {
    if constexpr (kChaining != Chaining::kNone) {
      product_ = product;
      out_size_ = size_of(product.out_type);
      tile_m_ = smaller(plan_.tile_m, product.m);
      tile_n_ = smaller(plan_.tile_n, product.n);
      ready_ = ready;
      a_.turn();
      b_.turn();
    }
    Step step{{0, tile_m_}, {0, tile_n_}, {0, slice_k_}, {}, {}, {}};
    fetch_a(step, 0);
    fetch_b(step, 0);
    fetch_addend(step);
    while (step.m.size > 0) {
      multiply(step);
      const Extent m = step.m;
      const Extent n = step.n;
      const bool finished = ends_tile(step);
      // The fetch goes first, in case it shares an engine with the store, which has a product to wait for.
      if (plan_.overlap != 0) {
        advance(step);
      }
      if (finished) {
        store(m, n);
      }
      if (plan_.overlap == 0) {
        wait(step.a.buffer->drained.all());
        wait(c_.current().drained.all());
        advance(step);
      }
    }
    slice_k_ = plan_.tile_k;
  }

  /// Reached when all that has been queued is in device memory.
  SemaphoreCount stored() { return c_.current().drained.all(); }

 private:
  using Buffer = DoubleBuffer::Buffer;

  /// A block in VMEM.
  struct Operand {
    Buffer* buffer;
    Matrix block;
    SemaphoreCount ready;
  };

  /// One block product. Past the end, m is empty.
  struct Step {
    Extent m;
    Extent n;
    Extent k;
    Operand a;
    Operand b;
    Operand addend;
  };

  static Extent following(Extent extent, uint64_t length, uint64_t tile) {
    const uint64_t start = extent.start + extent.size;
    return {start, smaller(tile, length - start)};
  }

  bool ends_tile(const Step& step) const { return step.k.start + step.k.size == product_.k; }

  /// Moves on a step, k fastest and then n, and fetches the operands that change.
  [[gnu::always_inline]] void advance(Step& step) {
    // The first tiles arrive in slices of k, so that the MXUs can start before all of them is there.
    if (step.k.start + step.k.size < plan_.tile_k) {
      step.k = following(step.k, plan_.tile_k, slice_k_);
      fetch_a(step, step.k.start);
      fetch_b(step, step.k.start);
      return;
    }
    const bool whole_k = plan_.tile_k == product_.k;
    bool same_m = true;
    step.k = following(step.k, product_.k, plan_.tile_k);
    if (step.k.size == 0) {
      step.k = {0, plan_.tile_k};
      step.n = following(step.n, product_.n, tile_n_);
    }
    if (step.n.size == 0) {
      step.n = {0, tile_n_};
      step.m = following(step.m, product_.m, tile_m_);
      same_m = false;
    }
    if (step.m.size == 0) {
      return;
    }
    if (whole_k && same_m) {
      step.a.block = step.a.buffer->tile;
    } else {
      a_.turn();
      fetch_a(step, 0);
    }
    if (whole_k && tile_n_ == product_.n) {
      step.b.block = step.b.buffer->tile;
    } else {
      b_.turn();
      fetch_b(step, 0);
    }
    fetch_addend(step);
  }

  /// `depth` is how far along k the block lies within its buffer.
  [[gnu::always_inline]] void fetch_a(Step& step, uint64_t depth) {
    step.a = fetch(0, product_.a, step.m, step.k, a_, a_.current().tile.from(0, depth * in_size_), in_size_,
                   operands_ready());
  }

  [[gnu::always_inline]] void fetch_b(Step& step, uint64_t depth) {
    const Matrix tile = b_.current().tile;
    const bool transposed = product_.transpose_b != 0;
    step.b = fetch(1, product_.b, transposed ? step.n : step.k, transposed ? step.k : step.n, b_,
                   transposed ? tile.from(0, depth * in_size_) : tile.from(depth, 0), in_size_, operands_ready());
  }

  SemaphoreCount operands_ready() const { return kChaining == Chaining::kProducts ? ready_ : SemaphoreCount{}; }

  bool takes_addend(const Step& step) const {
    return kChaining == Chaining::kSums && product_.add != 0 && step.k.start == 0;
  }

  [[gnu::always_inline]] void fetch_addend(Step& step) {
    if (takes_addend(step)) {
      addends_.turn();
      step.addend = fetch(0, product_.addend, step.m, step.n, addends_, addends_.current().tile, sizeof(float), ready_);
    }
  }

  [[gnu::always_inline]] Operand fetch(uint64_t engine, Matrix from, Extent rows, Extent cols, DoubleBuffer& buffers,
                                       Matrix to, uint64_t size, SemaphoreCount ready) const {
    Buffer& buffer = buffers.current();
    Sync sync{.signal = {buffer.filled.signal()}};
    sync.wait[0] = buffers.free();
    sync.wait[1] = ready;
    dma_at(engine % engines_)
        .submit(copy_rows(from.from(rows.start, cols.start * size), to, rows.size, cols.size * size), sync);
    return {&buffer, to, buffer.filled.all()};
  }

  /// Each MXU takes one block of the tile of c. Its sums stay unrounded, in its own part of VMEM, until the last of k.
  [[gnu::always_inline]] void multiply(const Step& step) {
    const bool last = ends_tile(step);
    const DataType sums = sum_type(product_.type);
    const uint64_t share_m = share_of(step.m.size, plan_.mxus_down, plan_.granule_m);
    const uint64_t share_n = share_of(step.n.size, plan_.mxus_across, plan_.granule_n);
    const uint64_t b_column = product_.transpose_b != 0 ? step.b.block.stride : in_size_;
    Matrix partial{partials_, share_n * size_of(sums)};
    MxuCommand command{
        .k = step.k.size,
        .type = product_.type,
        .out_type = last ? product_.out_type : sums,
        .transpose_b = product_.transpose_b,
        .add = static_cast<uint8_t>(step.k.start > 0 || takes_addend(step)),
    };
    const uint64_t blocks = blocks_in(step.m.size, share_m) * blocks_in(step.n.size, share_n);
    Sync sync{.signal = {step.a.buffer->drained.signal(blocks), step.b.buffer->drained.signal(blocks)}};
    sync.wait[0] = step.a.ready;
    sync.wait[1] = step.b.ready;
    if (last) {
      c_.turn();
      sync.wait[2] = c_.free();
      sync.signal[2] = c_.current().filled.signal(blocks);
    }
    if (takes_addend(step)) {
      sync.wait[3] = step.addend.ready;
      sync.signal[3] = step.addend.buffer->drained.signal(blocks);
    }
    const Matrix c = c_.current().tile;
    uint64_t index = 0;
    for (uint64_t row = 0; row < step.m.size; row += share_m) {
      command.m = smaller(share_m, step.m.size - row);
      command.a = step.a.block.from(row, 0);
      for (uint64_t col = 0; col < step.n.size; col += share_n) {
        command.n = smaller(share_n, step.n.size - col);
        command.b = step.b.block.from(0, col * b_column);
        command.c = last ? c.from(row, col * out_size_) : partial;
        command.addend = takes_addend(step) ? step.addend.block.from(row, col * sizeof(float)) : partial;
        mxu_at(index++).submit(command, sync);
        partial.address += plan_.partial_bytes;
      }
    }
  }

  [[gnu::always_inline]] void store(Extent m, Extent n) {
    Buffer& c = c_.current();
    const Matrix to = product_.c.from(m.start, n.start * out_size_);
    Sync sync{.signal = {c.drained.signal()}};
    sync.wait[0] = c.filled.all();
    dma_at(2 % engines_).submit(copy_rows(c.tile, to, m.size, n.size * out_size_), sync);
  }

  const MatmulArguments& plan_;
  typename CurrentProduct<kChaining>::Type product_;
  const uint64_t in_size_ = size_of(product_.type);
  uint64_t out_size_ = size_of(product_.out_type);
  uint64_t tile_m_ = plan_.tile_m;
  uint64_t tile_n_ = plan_.tile_n;
  uint64_t slice_k_ = plan_.slice_k;
  SemaphoreCount ready_;
  const uint64_t engines_ = read_control(control::kDmaCount);
  DoubleBuffer a_;
  DoubleBuffer b_;
  DoubleBuffer c_;
  const Address partials_;
  DoubleBuffer addends_;
};

}  // namespace systole::hal
