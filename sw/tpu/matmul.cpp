// c = a * b, tile by tile: fetch the next operands, multiply these, store the finished tile of c.
// The scalar core only queues commands. Semaphores order them, so the units run as far ahead as their buffers allow.
#include <systole/hal/firmware.hpp>
#include <systole/hal/kernels/matmul_arguments.hpp>

namespace {

using namespace systole::hal;

/// Room in VMEM for one tile.
struct Buffer {
  Matrix tile;
  Semaphore copied;  ///< By a DMA engine, in or out.
  Semaphore used;    ///< By the MXUs.
};

/// Two buffers, used in turn.
class DoubleBuffer {
 public:
  DoubleBuffer(Allocator& allocator, uint64_t bytes, uint64_t stride) {
    for (Buffer& buffer : buffers_) {
      buffer = {{allocator.vmem(bytes), stride}, allocator.semaphore(), allocator.semaphore()};
    }
  }

  Buffer& current() { return buffers_[turn_]; }
  Buffer& next() { return buffers_[turn_ ^= 1U]; }

 private:
  Buffer buffers_[2];
  unsigned turn_ = 1;
};

/// One tile product, and where its operands are.
struct Step {
  Extent m;
  Extent n;
  Extent k;
  Buffer* a = nullptr;
  Buffer* b = nullptr;
};

class Matmul {
 public:
  explicit Matmul(const MatmulArguments& plan)
      : plan_(plan),
        product_(plan.product),
        a_(allocator_, plan.a_bytes(), plan.tile_k * in_size_),
        b_(allocator_, plan.b_bytes(), (product_.transpose_b != 0 ? plan.tile_k : plan.tile_n) * in_size_),
        c_(allocator_, plan.c_bytes(), plan.tile_n * out_size_),
        partial_bytes_(plan.partial_bytes(mxus_, granules_)),
        partials_(allocator_.vmem(mxus_ * partial_bytes_)) {}

  void run() {
    Step step{block_of(product_.m, plan_.tile_m, 0), block_of(product_.n, plan_.tile_n, 0),
              block_of(product_.k, plan_.tile_k, 0)};
    fetch(step);
    while (step.m.size > 0) {
      Step next = after(step);
      if (plan_.overlap != 0) {
        fetch(next);
      }
      multiply(step);
      if (ends_tile(step)) {
        store(step);
      }
      if (plan_.overlap == 0) {
        wait(step.a->used.all());
        wait(c_.current().copied.all());
        fetch(next);
      }
      step = next;
    }
    wait(c_.current().copied.all());
  }

 private:
  static Extent following(Extent extent, uint64_t length, uint64_t tile) {
    const uint64_t start = extent.start + extent.size;
    return {start, smaller(tile, length - start)};
  }

  bool ends_tile(const Step& step) const { return step.k.start + step.k.size == product_.k; }

  /// k changes fastest, then n. An operand that does not change stays where it is. Past the end, m is empty.
  Step after(const Step& step) const {
    Step next = step;
    next.k = following(step.k, product_.k, plan_.tile_k);
    if (next.k.size == 0) {
      next.k = following({}, product_.k, plan_.tile_k);
      next.n = following(step.n, product_.n, plan_.tile_n);
    }
    if (next.n.size == 0) {
      next.n = following({}, product_.n, plan_.tile_n);
      next.m = following(step.m, product_.m, plan_.tile_m);
    }
    const bool same_k = next.k.start == step.k.start;
    next.a = same_k && next.m.start == step.m.start ? step.a : nullptr;
    next.b = same_k && next.n.start == step.n.start ? step.b : nullptr;
    return next;
  }

  void fetch(Step& step) {
    if (step.m.size == 0) {
      return;
    }
    if (step.a == nullptr) {
      step.a = &fetch_tile(0, product_.a, step.m, step.k, a_.next());
    }
    if (step.b == nullptr) {
      step.b = product_.transpose_b != 0 ? &fetch_tile(1, product_.b, step.n, step.k, b_.next())
                                         : &fetch_tile(1, product_.b, step.k, step.n, b_.next());
    }
  }

  Buffer& fetch_tile(uint64_t engine, Matrix from, Extent rows, Extent cols, Buffer& to) const {
    dma_at(engine % engines_)
        .submit(copy_rows(from.from(rows.start, cols.start * in_size_), to.tile, rows.size, cols.size * in_size_),
                {.wait = {to.used.all()}, .signal = {to.copied.signal()}});
    return to;
  }

  /// Each MXU takes one block of the tile of c.
  void multiply(const Step& step) {
    const uint64_t across = mxus_ / plan_.mxus_down;
    const uint64_t share_m = share_of(step.m.size, plan_.mxus_down, granules_.m);
    const uint64_t share_n = share_of(step.n.size, across, granules_.n);
    Buffer* c = ends_tile(step) ? &c_.next() : nullptr;
    for (uint64_t index = 0; index < mxus_; ++index) {
      const Extent m = block_of(step.m.size, share_m, index / across);
      const Extent n = block_of(step.n.size, share_n, index % across);
      if (m.size > 0 && n.size > 0) {
        multiply_block(index, step, m, n, c);
      }
    }
  }

  /// Sums stay unrounded in the MXU's own part of VMEM until the last tile of k, whose results go to `c`.
  void multiply_block(uint64_t index, const Step& step, Extent m, Extent n, Buffer* c) const {
    const DataType sums = sum_type(product_.type);
    const Matrix partial{partials_ + index * partial_bytes_, n.size * size_of(sums)};
    const MxuCommand command{
        .m = m.size,
        .n = n.size,
        .k = step.k.size,
        .a = step.a->tile.from(m.start, 0),
        .b = product_.transpose_b != 0 ? step.b->tile.from(n.start, 0) : step.b->tile.from(0, n.start * in_size_),
        .c = c != nullptr ? c->tile.from(m.start, n.start * out_size_) : partial,
        .addend = partial,
        .type = product_.type,
        .out_type = c != nullptr ? product_.out_type : sums,
        .transpose_b = product_.transpose_b,
        .add = static_cast<uint8_t>(step.k.start > 0),
    };
    Sync sync{.wait = {step.a->copied.all(), step.b->copied.all()},
              .signal = {step.a->used.signal(), step.b->used.signal()}};
    if (c != nullptr) {
      sync.wait[2] = c->copied.all();
      sync.signal[2] = c->used.signal();
    }
    mxu_at(index).submit(command, sync);
  }

  void store(const Step& step) {
    Buffer& c = c_.current();
    const Matrix to = product_.c.from(step.m.start, step.n.start * out_size_);
    dma_at(2 % engines_)
        .submit(copy_rows(c.tile, to, step.m.size, step.n.size * out_size_),
                {.wait = {c.used.all()}, .signal = {c.copied.signal()}});
  }

  const MatmulArguments& plan_;
  const MxuCommand& product_;
  const uint64_t in_size_ = size_of(product_.type);
  const uint64_t out_size_ = size_of(product_.out_type);
  const uint64_t mxus_ = read_control(control::kMxuCount);
  const uint64_t engines_ = read_control(control::kDmaCount);
  const Granules granules_ =
      Granules::of(mxu_at(0).read(mxu::kRows), mxu_at(0).read(mxu::kCols), mxu_at(0).read(mxu::kDataflow));
  Allocator allocator_;
  DoubleBuffer a_;
  DoubleBuffer b_;
  DoubleBuffer c_;
  const uint64_t partial_bytes_;
  const Address partials_;
};

}  // namespace

int kernel_main() {
  const auto plan = arguments<MatmulArguments>();
  if (plan.product.m > 0 && plan.product.n > 0) {
    Matmul(plan).run();
  }
  return 0;
}
