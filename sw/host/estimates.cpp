#include <algorithm>
#include <bit>
#include <cmath>
#include <systole/hal/kernels/tiling.hpp>
#include <systole/host/estimates.hpp>
#include <systole/numerics/passes.hpp>

namespace systole {

Estimates::Estimates(const TpuConfig& tpu, unsigned cores) {
  const TensorCoreConfig& core = tpu.core;
  const double hertz = core.clock.real();
  const double hbm = tpu.hbm.bandwidth.real() * (1 - tpu.hbm.t_rfc.real() / tpu.hbm.t_refi.real()) /
                     (tpu.hbm_shared ? cores : tpu.cores);
  bytes_per_cycle_ = std::min(hbm, core.dma.port.bandwidth.value_or(Bandwidth::max()).real()) / hertz;
  burst_ = tpu.hbm.burst.real();
  row_size_ = tpu.hbm.row_size.real();
  channels_ = std::max(1U, tpu.hbm.channels / (tpu.hbm_shared ? 1 : tpu.cores));
  const double batch_seconds = burst_ * tpu.hbm.write_batch * tpu.hbm.channels / tpu.hbm.bandwidth.real();
  write_among_reads_ = 1 + tpu.hbm.turnaround.real() / kPicosecondsPerSecond / batch_seconds;
  copy_latency_ = (core.dma.startup + cycle_at(tpu.hbm.latency + tpu.hbm.t_rcd + tpu.hbm.t_cl, core.clock)).real();
  constexpr double kInstructions = 140;
  constexpr double kAccesses = 20;
  issue_ = kInstructions + kAccesses * core.bus_latency.real();
  vmem_read_ = core.vmem.read_width.value_or(Bytes::max()).real();
  vmem_write_ = core.vmem.write_width.value_or(Bytes::max()).real();
}

double Estimates::copy(std::uint64_t rows, std::uint64_t row_bytes, bool contiguous) const {
  // Short rows waste part of a burst, and open DRAM rows faster than the banks allow.
  const double waste = contiguous ? 0 : std::max(burst_ / 4, 8 * burst_ - real(row_bytes));
  return real(rows) * (real(row_bytes) + waste) / bytes_per_cycle_;
}

double Estimates::unevenness(std::uint64_t row_bytes, std::uint64_t stride) const {
  if (row_bytes == stride || (std::has_single_bit(stride) && std::has_single_bit(channels_))) {
    return 1;
  }
  // Each chunk waits for its fullest channel, which is the further above the mean the more channels there are.
  constexpr double kSpread = 0.075;
  return 1 + kSpread * (std::sqrt(channels_) - 1) * std::min(1.0, 2 * row_size_ / real(row_bytes));
}

double Estimates::vmem(double read_bytes, double write_bytes) const {
  return std::max(read_bytes / vmem_read_, write_bytes / vmem_write_);
}

ProductEstimate estimate_product(const MxuConfig& mxu, const ProductShape& shape, DataType type) {
  const ProductShape fold = fold_shape(mxu, shape);
  const double down = real(ceil_div(shape.m, fold.m));
  const double across = real(ceil_div(shape.n, fold.n));
  const double passes = passes_of(type);
  const double stream = real(ceil_div(streamed_steps(mxu.array.dataflow, fold), mxu.rate(type)));
  const double load = real(ceil_div(mxu.array.rows, mxu.array.load_rate));
  const double interval = std::max(stream / mxu.sustained, mxu.array.buffers == 1 ? stream + array_latency(mxu) : load);
  return {down * across * real(ceil_div(shape.k, fold.k)) * passes * interval,
          (real(shape.m) * across + real(shape.n) * down) * real(shape.k * hal::size_of(type)) * passes};
}

double array_latency(const MxuConfig& mxu) {
  return real(ceil_div(mxu.array.rows, mxu.array.load_rate) + mxu.array.rows + mxu.array.cols - 2);
}

std::vector<std::uint64_t> block_sizes(std::uint64_t length, std::uint64_t granule) {
  std::vector<std::uint64_t> sizes;
  for (std::uint64_t parts = 1; sizes.empty() || sizes.back() > granule; parts += ceil_div(parts, 3)) {
    sizes.push_back(hal::share_of(length, parts, granule));
  }
  for (std::uint64_t size = granule; size < length; size *= 2) {
    sizes.push_back(size);
  }
  std::ranges::sort(sizes, std::greater{});
  sizes.erase(std::unique(sizes.begin(), sizes.end()), sizes.end());
  return sizes;
}

}  // namespace systole
