#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <systole/common/errors.hpp>
#include <systole/common/text.hpp>
#include <systole/hal/kernels/gpu_vector_tiles.hpp>
#include <systole/host/gpu/arguments.hpp>
#include <systole/host/vector/gpu_vector.hpp>

namespace systole {
namespace {

unsigned countable(std::uint64_t count, std::string_view what) {
  if (count > INT32_MAX) {
    throw InputError(fmt::format("this takes {} {}, but the GPU's kernel counts only to {}; use smaller sizes", count,
                                 what, INT32_MAX));
  }
  return static_cast<unsigned>(count);
}

/// The threads along x share a row, and each should have one batch of its packs.
ptx::Dim3 block_for_rows(std::uint64_t packs, unsigned batch) {
  constexpr unsigned kOfShortRows = 128;
  const auto wanted = static_cast<unsigned>(std::min<std::uint64_t>(ceil_div(packs, batch), hal::kMostRowThreads));
  if (wanted > ptx::kLanes) {
    return {static_cast<unsigned>(round_up(wanted, ptx::kLanes))};
  }
  return {std::bit_ceil(wanted), kOfShortRows / std::bit_ceil(wanted)};
}

void launch_elementwise(Job& job, std::string entry, std::vector<GpuArgument> arguments) {
  constexpr unsigned kBlockBytes = hal::kElementwiseThreads * hal::kElementwisePacks * hal::kPackBytes;
  const KernelCall call{.shipped = "elementwise",
                        .entry = std::move(entry),
                        .grid = {countable(ceil_div(job.buffers[0].size().count(), kBlockBytes), "blocks")},
                        .block = {hal::kElementwiseThreads},
                        .arguments = std::move(arguments)};
  job.launch = GpuLaunch{{job.name, call}};
  job.notes.push_back(
      fmt::format("blocks of {}, in accesses of {} bytes a thread", approximate_size(kBlockBytes), hal::kPackBytes));
}

}  // namespace

RowRoundings launch_rows_on_gpu(const GpuConfig& gpu, bool two_pass, Job& job) {
  const Buffer& x = job.buffers[0];
  const Bytes row = dense_size(x.type, {x.shape[1]});
  const bool aligned = row.count() % hal::kPackBytes == 0;
  const auto width = static_cast<unsigned>(aligned ? hal::kPackBytes / hal::size_of(x.type) : 1);
  const unsigned packs = countable(x.shape[1] / width, "accesses for a row");
  const unsigned batch = hal::row_batch(width);
  const ptx::Dim3 block = block_for_rows(packs, batch);
  const Bytes meeting{hal::kRowMeetingBytes};
  const bool keep = !two_pass && Bytes{ptx::kSharedStart} + meeting + row * block.y <= gpu.sm.most_shared;
  const KernelCall call{
      .shipped = "rowwise",
      .entry = fmt::format("{}_{}{}", job.name, aligned ? "" : "unaligned_", name_of(x.type)),
      .grid = {countable(ceil_div(x.shape[0], block.y), "blocks")},
      .block = block,
      .shared = keep ? meeting + row * block.y : meeting,
      .arguments = {buffer_argument("x"), job.buffers.size() > 2 ? buffer_argument("w") : u64_argument(0),
                    buffer_argument("y"), u64_argument(x.shape[0]), u32_argument(packs), u32_argument(keep ? 1 : 0)}};
  job.launch = GpuLaunch{{job.name, call}};
  job.notes.push_back(fmt::format("blocks of rows {}, threads a row {}, in {} over x", block.y, block.x,
                                  keep ? "one pass" : "two passes"));
  if (!keep && !two_pass) {
    job.notes.push_back(fmt::format("rows of {} are too long for shared memory, so they took two passes",
                                    approximate_size(row.real())));
  }
  if (!aligned) {
    job.notes.push_back(
        fmt::format("rows are no multiple of {} bytes, so each access takes one element a thread", hal::kPackBytes));
  }
  // Each batch rescales by an exponential of two ulps. Then come the sum across threads, and softmax's own
  // exponentials.
  constexpr std::uint64_t kOfRescaling = 5;
  constexpr std::uint64_t kOthers = 24;
  return {
      .sum = ceil_div(packs, std::uint64_t{batch} * block.x) * (std::uint64_t{batch} * width + kOfRescaling) + kOthers,
      .exponent = 3};
}

void launch_add_on_gpu(Job& job) {
  const Buffer& x = job.buffers[0];
  // Integers wrap, so their sign does not matter.
  const std::string type =
      hal::is_float(x.type) ? std::string(name_of(x.type)) : fmt::format("u{}", 8 * hal::size_of(x.type));
  launch_elementwise(
      job, "add_" + type,
      {buffer_argument("x"), buffer_argument("w"), buffer_argument("y"), u64_argument(element_count(x.shape))});
}

void launch_copy_on_gpu(Job& job) {
  launch_elementwise(job, "copy",
                     {buffer_argument("x"), buffer_argument("y"), u64_argument(job.buffers[0].size().count())});
}

}  // namespace systole
