#pragma once

#include <span>
#include <systole/hal/kernels/sharded_arguments.hpp>
#include <systole/host/job.hpp>
#include <systole/pod/slice.hpp>
#include <systole/tpu/tpu_config.hpp>
#include <vector>

// What the planners of sharded work on TPUs share.
namespace systole {

/// The order in which shards and sums pass through a slice's ranks.
class Tour {
 public:
  /// Each rank sends about as many messages as there are ranks. Throws InputError for more than this many.
  static constexpr unsigned kMostRanks = 1024;

  explicit Tour(const Slice& slice);

  bool is_closed() const { return closed_; }
  std::uint32_t rank_at(std::uint32_t position) const { return ranks_[position]; }

  /// For the kernel to read, at the address that place() is given.
  Buffer table() const;
  hal::TourPlace place(unsigned rank, Address table = 0) const;

 private:
  std::vector<std::uint32_t> ranks_;
  std::vector<std::uint32_t> positions_;
  bool closed_;
};

/// Room in device memory for a kernel's own use. It is never filled or read back.
Buffer scratch_buffer(std::string name, Bytes size);

/// A table of u32 that steers a kernel: the same on every rank, or with `ranks` an equal part of the words for each.
Buffer table_buffer(std::string name, std::span<const std::byte> words, unsigned ranks = 0);

/// Throws InputError if a core has fewer.
void require_semaphores_for(std::string_view kernel, const TpuConfig& tpu, unsigned needed);

}  // namespace systole
