#pragma once

#include <systole/mxu/fold_walk.hpp>
#include <systole/tpu/tpu_config.hpp>
#include <vector>

// What planners go by when they choose tiles. These are rough, in cycles, and never reported as a result.
namespace systole {

constexpr double real(std::uint64_t value) { return static_cast<double>(value); }

class Estimates {
 public:
  /// For one core, while `cores` of them share the HBM.
  Estimates(const TpuConfig& tpu, unsigned cores);

  /// Copying a block of a wider matrix between HBM and VMEM, without the latency.
  double copy(std::uint64_t rows, std::uint64_t row_bytes, bool contiguous) const;

  /// How much longer such a copy takes because rows `stride` apart fall unevenly on the channels.
  double unevenness(std::uint64_t row_bytes, std::uint64_t stride) const;

  /// How much longer a write takes amid reads, for the bus's turnarounds.
  double write_among_reads() const { return write_among_reads_; }

  /// From a DMA being free to start until its first bytes arrive.
  double copy_latency() const { return copy_latency_; }

  /// The scalar core's work to queue one command.
  double issue() const { return issue_; }

  /// VMEM's ports' time for this traffic.
  double vmem(double read_bytes, double write_bytes) const;

 private:
  double bytes_per_cycle_;
  double burst_;
  double row_size_;
  unsigned channels_;
  double write_among_reads_;
  double copy_latency_;
  double issue_;
  double vmem_read_;
  double vmem_write_;
};

struct ProductEstimate {
  double cycles;      ///< In a stream of commands, so without the last fold's way out.
  double read_bytes;  ///< Operands.
};

ProductEstimate estimate_product(const MxuConfig& mxu, const ProductShape& shape, DataType type);

/// From a command's last operand entering the array until its last sum leaves.
double array_latency(const MxuConfig& mxu);

/// Block sizes worth trying for a dimension: whole granules, in blocks of nearly equal size, largest first.
std::vector<std::uint64_t> block_sizes(std::uint64_t length, std::uint64_t granule);

}  // namespace systole
