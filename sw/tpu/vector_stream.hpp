#pragma once

#include <systole/hal/firmware.hpp>

namespace systole::hal {

/// Room in VMEM for two tiles, used in turn.
class TwoBuffers {
 public:
  TwoBuffers(Allocator& allocator, uint64_t bytes) : next_(allocator.vmem(bytes)), last_(allocator.vmem(bytes)) {}

  Address next() {
    const Address address = next_;
    next_ = last_;
    return last_ = address;
  }

 private:
  Address next_;
  Address last_;
};

/// Orders a kernel that, at each step, fetches the next step's inputs, computes this one's, and may store a result, all
/// through TwoBuffers. That fixed pattern needs none of hal::Core's bookkeeping, which would outlast a short step.
/// Tiles are dense in VMEM.
class VectorStream {
 public:
  explicit VectorStream(Allocator& allocator)
      : fetched_(allocator.semaphore()), computed_(allocator.semaphore()), stored_(allocator.semaphore()) {}

  /// Begins a step, whose inputs are all that has been fetched so far.
  void begin() { inputs_ = fetched_.all(); }

  /// The buffer was last read a step ago, or earlier.
  [[gnu::always_inline]] void fetch(Address to, Matrix from, uint64_t rows, uint64_t width, Site site = Site::here()) {
    dma_at(0).submit(copy_rows(from, {to, width}, rows, width),
                     {.wait = {computed_.all()}, .signal = {fetched_.signal()}}, site);
  }

  [[gnu::always_inline]] void compute(const VpuCommand& command, Site site = Site::here()) {
    vpu_at().submit(command, {.wait = {inputs_, older_store_}, .signal = {computed_.signal()}}, site);
  }

  /// By the last engine, so that its wait holds up no fetch.
  [[gnu::always_inline]] void store(Matrix to, Address from, uint64_t rows, uint64_t width, Site site = Site::here()) {
    older_store_ = stored_.all();
    dma_at(last_engine_)
        .submit(copy_rows({from, width}, to, rows, width), {.wait = {computed_.all()}, .signal = {stored_.signal()}},
                site);
  }

  void drain() const { wait(stored_.all()); }

 private:
  uint64_t last_engine_ = read_control(control::kDmaCount) - 1;
  Semaphore fetched_;
  Semaphore computed_;
  Semaphore stored_;
  SemaphoreCount inputs_;
  SemaphoreCount older_store_;  ///< From the buffer that the next result goes to.
};

}  // namespace systole::hal
