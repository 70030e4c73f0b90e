#pragma once

#include <systole/hal/kernels/matmul_arguments.hpp>
#include <systole/hal/print.hpp>
#include <systole/hal/tile.hpp>
#include <systole/hal/vpu_driver.hpp>

namespace systole::hal {

struct ProductOptions {
  bool accumulate = false;  ///< Adds to what c holds, which must be of the sums' type.
  Tile addend{};            ///< Of the sums' type, and c's shape or one row of it.
};

struct VpuParameters {
  VpuParameter at[vpu::kParameters]{};
};

/// A TensorCore's units, behind commands that find their own waits and signals from the tiles that they name. Calls
/// only queue work; results are as if it ran in the order of the calls. A kernel makes one, and takes from its
/// allocator any VMEM and semaphores of its own.
class Core {
 public:
  /// Units beyond these are left alone.
  static constexpr unsigned kMostEngines = 3;
  static constexpr unsigned kMostMxus = Scheduler::kMostUnits - kMostEngines - 1;

  explicit Core(Site site = Site::here()) : scheduler_(allocator_, checked_units(site)) {}
  Core(const Core&) = delete;
  Core& operator=(const Core&) = delete;
  ~Core() { drain(); }

  Allocator& allocator() { return allocator_; }
  unsigned engines() const { return engines_; }
  unsigned mxus() const { return mxus_; }

  Address reserve(uint64_t bytes, Site site = Site::here()) {
    const Address address = allocator_.vmem(bytes);
    if (bytes > vmem_size_ || address - map::kVmem > vmem_size_ - bytes) {
      fail({"VMEM is full: %u more bytes do not fit, with %u of its %u in use; use smaller blocks", site}, bytes,
           address - map::kVmem, vmem_size_);
    }
    return address;
  }

  /// Copies from device memory, which the caller keeps from changing meanwhile.
  void fetch(const Tile& to, Matrix from, unsigned engine = 0, Site site = Site::here()) {
    require_by_rows(to, site);
    engine %= engines_;
    scheduler_.begin();
    before_write(to);
    dma_at(engine).submit(copy_rows(from, to.matrix, to.rows, to.cols * size_of(to.type)), scheduler_.sync(engine),
                          site);
    did_write(to, 1U << engine);
  }

  /// Copies to device memory, by the last engine. The bytes are there after drain().
  void store(Matrix to, const Tile& from, Site site = Site::here()) {
    require_by_rows(from, site);
    const unsigned engine = engines_ - 1;
    scheduler_.begin();
    scheduler_.after_writes(from.buffer->history);
    dma_at(engine).submit(copy_rows(from.matrix, to, from.rows, from.cols * size_of(from.type)),
                          scheduler_.sync(engine), site);
    scheduler_.did_read(from.buffer->history, engine);
  }

  /// c = a * b, with c shared among the MXUs.
  void matmul(const Tile& c, const Tile& a, const Tile& b, const ProductOptions& options = {},
              Site site = Site::here()) {
    const Tile& addend = options.accumulate ? c : options.addend;
    check_product(c, a, b, options, site);
    scheduler_.begin();
    scheduler_.after_writes(a.buffer->history);
    scheduler_.after_writes(b.buffer->history);
    if (addend.buffer != nullptr && !own_parts(addend, c)) {
      scheduler_.after_writes(addend.buffer->history);
    }
    if (!own_parts(c, c)) {
      scheduler_.after_writes(c.buffer->history);
    }
    scheduler_.after_reads(c.buffer->history);

    // Whole columns of the array go to each MXU if there are enough for all; otherwise they share the rows.
    const bool by_cols = blocks_in(c.cols, granules_.n) % mxus_ == 0 || c.rows < mxus_ * granules_.m;
    const uint64_t length = by_cols ? c.cols : c.rows;
    const uint64_t share = share_of(length, mxus_, by_cols ? granules_.n : granules_.m);
    const Matrix sums{addend.matrix.address, addend.rows == 1 ? 0 : addend.matrix.stride};
    const uint64_t b_step = b.by_columns ? b.matrix.stride : size_of(b.type);
    const uint64_t c_step = size_of(c.type);
    const uint64_t addend_step = size_of(addend.type);
    Scheduler::Units writers = 0;
    unsigned index = 0;
    for (uint64_t start = 0; start < length; start += share, ++index) {
      const uint64_t size = smaller(share, length - start);
      const uint64_t row = by_cols ? 0 : start;
      const uint64_t col = start - row;
      const unsigned unit = engines_ + index;
      mxu_at(index).submit({.m = by_cols ? c.rows : size,
                            .n = by_cols ? size : c.cols,
                            .k = a.cols,
                            .a = a.matrix.from(row, 0),
                            .b = b.matrix.from(0, col * b_step),
                            .c = c.matrix.from(row, col * c_step),
                            .addend = sums.from(row, col * addend_step),
                            .type = a.type,
                            .out_type = c.type,
                            .transpose_b = b.by_columns,
                            .add = addend.buffer != nullptr},
                           scheduler_.sync(unit), site);
      scheduler_.did_read(a.buffer->history, unit);
      scheduler_.did_read(b.buffer->history, unit);
      if (addend.buffer != nullptr) {
        scheduler_.did_read(addend.buffer->history, unit);
      }
      writers |= 1U << unit;
    }
    scheduler_.did_write(c.buffer->history, writers);
    c.buffer->product = c.matrix.address;
    c.buffer->product_rows = c.rows;
    c.buffer->product_cols = c.cols;
  }

  /// Gives the VPU a program, and returns its slot.
  template <class Code>
  unsigned load(const Code& code, Site site = Site::here()) {
    if (vpus_ == 0) {
      fail({"this platform has no VPU", site});
    }
    VpuDriver<CoreBus>({}, map::kVpu).load(programs_, code, site);
    return programs_++;
  }

  /// Runs a program on each row of the first output. Its operands are the inputs and then the outputs, which it may
  /// load as well. An input of one row serves every row.
  template <unsigned kInputs, unsigned kOutputs>
  void vector(unsigned program, const Tile (&inputs)[kInputs], const Tile (&outputs)[kOutputs],
              const VpuParameters& parameters = {}, Site site = Site::here()) {
    static_assert(kInputs + kOutputs <= vpu::kOperands, "a vector command has at most ten operands");
    run_vector(program, inputs, kInputs, outputs, kOutputs, parameters, site);
  }

  /// For a program with no inputs.
  void fill(unsigned program, const Tile& output, const VpuParameters& parameters = {}, Site site = Site::here()) {
    run_vector(program, nullptr, 0, &output, 1, parameters, site);
  }

  /// Sleeps until the scalar core itself may read and write the tile.
  void await(const Tile& tile) {
    scheduler_.begin();
    before_write(tile);
    scheduler_.wait_here();
  }

  /// Sleeps until all work has finished.
  void drain() const { scheduler_.drain(); }

 private:
  unsigned checked_units(Site site) const {
    const unsigned units = engines_ + mxus_ + vpus_;
    const uint64_t there = CoreBus::read(semaphores::kCount.at(map::kSemaphores));
    if (there < units) {
      fail({"a Core needs %u semaphores, one for each unit, but there are %u", site}, units, there);
    }
    return units;
  }

  /// Whether each MXU, for its part of c, touches only what it wrote itself last time.
  static bool own_parts(const Tile& tile, const Tile& c) {
    const TileBuffer& buffer = *tile.buffer;
    return buffer.product == tile.matrix.address && buffer.product_rows == c.rows && buffer.product_cols == c.cols &&
           tile.rows == c.rows;
  }

  static void require_by_rows(const Tile& tile, Site site) {
    if (tile.by_columns) {
      fail({"only a matmul's b and a vector program's inputs can be transposed", site});
    }
  }

  static void check_product(const Tile& c, const Tile& a, const Tile& b, const ProductOptions& options, Site site) {
    require_by_rows(c, site);
    require_by_rows(a, site);
    require_by_rows(options.addend, site);
    if (a.rows != c.rows || a.cols != b.rows || b.cols != c.cols || c.rows == 0 || c.cols == 0) {
      fail({"matmul: [%u, %u] times [%u, %u] does not give [%u, %u]", site}, a.rows, a.cols, b.rows, b.cols, c.rows,
           c.cols);
    }
    if (a.type != b.type) {
      fail({"matmul: a and b must have the same type", site});
    }
    if (options.accumulate && options.addend.buffer != nullptr) {
      fail({"matmul: give `accumulate` or `addend`, not both", site});
    }
    const Tile& addend = options.accumulate ? c : options.addend;
    if (addend.buffer != nullptr &&
        (addend.type != sum_type(a.type) || addend.cols != c.cols || (addend.rows != c.rows && addend.rows != 1))) {
      fail({"matmul: what it adds to must be f32 (i32 for i8), and [%u, %u] or one row", site}, c.rows, c.cols);
    }
  }

  void before_write(const Tile& tile) {
    scheduler_.after_writes(tile.buffer->history);
    scheduler_.after_reads(tile.buffer->history);
  }

  void did_write(const Tile& tile, Scheduler::Units units) const {
    scheduler_.did_write(tile.buffer->history, units);
    tile.buffer->product = 0;
  }

  void run_vector(unsigned program, const Tile* inputs, unsigned input_count, const Tile* outputs,
                  unsigned output_count, const VpuParameters& parameters, Site site) {
    const unsigned unit = engines_ + mxus_;
    VpuCommand command{.program = program, .rows = static_cast<uint32_t>(outputs[0].rows)};
    __builtin_memcpy(command.parameters, parameters.at, sizeof parameters.at);
    scheduler_.begin();
    for (unsigned i = 0; i < input_count + output_count; ++i) {
      const Tile& tile = i < input_count ? inputs[i] : outputs[i - input_count];
      const bool shared_row = i < input_count && tile.rows == 1 && !tile.by_columns;
      if (!shared_row && tile.rows != command.rows) {
        fail({"vector: operand %u has %u rows, but the first output has %u", site}, i, tile.rows, command.rows);
      }
      if (i >= input_count) {
        require_by_rows(tile, site);
      }
      command.operands[i] = {{tile.matrix.address, shared_row ? 0 : tile.matrix.stride}, tile.cols, tile.type};
      scheduler_.after_writes(tile.buffer->history);
      if (i >= input_count) {
        scheduler_.after_reads(tile.buffer->history);
      }
    }
    VpuDriver<CoreBus>({}, map::kVpu).submit(command, scheduler_.sync(unit), site);
    for (unsigned i = 0; i < input_count; ++i) {
      scheduler_.did_read(inputs[i].buffer->history, unit);
    }
    for (unsigned i = 0; i < output_count; ++i) {
      did_write(outputs[i], 1U << unit);
    }
  }

  // The scheduler's units are the engines, then the MXUs, then the VPU.
  unsigned engines_ = static_cast<unsigned>(smaller(read_control(control::kDmaCount), kMostEngines));
  unsigned mxus_ = static_cast<unsigned>(smaller(read_control(control::kMxuCount), kMostMxus));
  unsigned vpus_ = static_cast<unsigned>(read_control(control::kVpuCount));
  uint64_t vmem_size_ = read_control(control::kVmemSize);
  Granules granules_ =
      Granules::of(mxu_at(0).read(mxu::kRows), mxu_at(0).read(mxu::kCols), mxu_at(0).read(mxu::kDataflow));
  unsigned programs_ = 0;
  Allocator allocator_;
  Scheduler scheduler_;
};

/// VMEM for what a kernel keeps between commands. With two copies, one can be filled while the other is still read.
template <unsigned kCopies = 1>
class Scratch {
 public:
  Scratch(Core& core, uint64_t rows, uint64_t cols, DataType type, Site site = Site::here())
      : rows_(rows), cols_(cols), type_(type) {
    const uint64_t bytes = (rows | cols) >> 30U == 0 ? rows * cols * size_of(type) : ~uint64_t{0};
    for (TileBuffer& buffer : buffers_) {
      buffer.address = core.reserve(bytes, site);
    }
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  Tile tile() { return {&buffers_[turn_], {buffers_[turn_].address, cols_ * size_of(type_)}, rows_, cols_, type_}; }

  /// Moves on to the next copy.
  Tile next() {
    turn_ = turn_ + 1 == kCopies ? 0 : turn_ + 1;
    return tile();
  }

 private:
  TileBuffer buffers_[kCopies];
  uint64_t rows_;
  uint64_t cols_;
  DataType type_;
  unsigned turn_ = 0;
};

}  // namespace systole::hal
