#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <systole/common/errors.hpp>
#include <systole/common/text.hpp>
#include <systole/hal/kernels/gpu_collective.hpp>
#include <systole/host/estimates.hpp>
#include <systole/host/gpu/arguments.hpp>
#include <systole/host/gpu/collective_steps.hpp>
#include <utility>

namespace systole {
namespace {

namespace channels = hal::gpu_collective;
using CollectiveKernel = GpuCollective::Kernel;

/// A block for so much of NVLink's rate, in bytes a second: 21 on an A100 and 32 on an H100. That leaves most SMs to
/// other streams.
constexpr double kRateOfBlock = 14e9;
constexpr double kFewestBlocks = 8;

// With so many blocks, these cover the time from one of a channel's chunks to its next.
constexpr std::uint64_t kBulkChunk = 24576;
constexpr std::uint64_t kLowLatencyChunk = 2048;
constexpr std::uint64_t kStagedChunks = 12288;  ///< Of all members together.

constexpr std::uint64_t kChunkGranule = 128;

/// To send so many bytes takes the host about as long as a warp instruction.
constexpr double kSentBytesOfBudget = 20;
constexpr std::uint64_t kSettlingHops = 6;

/// The switch's kernel also copies all its data into the staging buffer and out of it, so it gets twice as many.
unsigned collective_blocks(const GpuConfig& gpu, bool stages = false) {
  const double wanted = std::max(kFewestBlocks, std::round(gpu.cluster.nvlink.bandwidth.real() / kRateOfBlock));
  return static_cast<unsigned>(std::min(wanted * (stages ? 2 : 1), real(gpu.sm_count)));
}

std::uint64_t even_chunk(std::uint64_t bytes, std::uint64_t chunks) {
  return round_up(ceil_div(bytes, chunks), kChunkGranule);
}

std::uint64_t countable_rounds(std::uint64_t rounds, std::uint64_t each) {
  require(rounds <= INT32_MAX / each, "a collective", "it has more chunks than its kernel can count; make it smaller");
  return rounds;
}

GpuArgument multicast_argument(std::string buffer) {
  return {BufferArgument{std::move(buffer), 0, {Peer::Kind::kMulticast}}};
}

GpuArgument pieces_argument(const CollectivePhase& phase, const CollectiveLayout& layout, std::size_t group,
                            unsigned position) {
  return {StructArgument{{u64_argument(phase.piece.count()), u64_argument(phase.totals[group].count()),
                          u32_argument(layout.chunk), u32_argument(layout.chunks), u32_argument(layout.rounds),
                          u32_argument(phase.members()), u32_argument(position), u32_argument(phase.reduces ? 1 : 0),
                          u32_argument(phase.gathers ? 1 : 0)}}};
}

/// A bool is a byte of 0 or 1.
channels::Operation operation_of(const GpuCollective& collective) {
  using enum GpuCollective::Operation;
  if (collective.type != DataType::kBool) {
    return static_cast<channels::Operation>(collective.operation);
  }
  const bool any = collective.operation == kSum || collective.operation == kMax || collective.operation == kOr;
  return any ? channels::Operation::kOr : channels::Operation::kAnd;
}

std::string sharing_note(unsigned blocks, std::uint64_t rounds, std::uint64_t chunk) {
  return fmt::format("blocks {}, rounds {}, chunks of {}", blocks, rounds, approximate_size(real(chunk)));
}

}  // namespace

CollectiveLayout layout_of(const GpuConfig& gpu, const CollectivePhase& phase, CollectiveKernel kernel) {
  std::uint64_t largest = kernel == CollectiveKernel::kRingLowLatency ? kLowLatencyChunk : kBulkChunk;
  const bool stages = kernel == CollectiveKernel::kInSwitch;
  if (stages) {
    largest = round_up(ceil_div(kStagedChunks, phase.members()), channels::kStride);
  }
  const std::uint64_t warps = std::uint64_t{collective_blocks(gpu, stages)} * channels::kWarps;
  const std::uint64_t piece = phase.piece.count();
  const std::uint64_t rounds = ceil_div(ceil_div(piece, largest) * phase.segments, warps);
  const std::uint64_t chunk = std::max<std::uint64_t>(even_chunk(piece, rounds * warps / phase.segments),
                                                      std::min<std::uint64_t>(channels::kStride, even_chunk(piece, 1)));
  const std::uint64_t chunks = ceil_div(piece, chunk);
  const std::uint64_t needed = ceil_div(chunks * phase.segments, warps);
  return {static_cast<unsigned>(ceil_div(chunks * phase.segments, needed * channels::kWarps)), chunk, chunks,
          countable_rounds(needed, std::max<std::uint64_t>(warps, phase.hops()))};
}

CollectiveSteps::CollectiveSteps(const GpuConfig& gpu, const GpuCollective& collective, Job& job)
    : gpu_(gpu), collective_(collective), job_(job) {
  if (!std::holds_alternative<GpuLaunch>(job.launch)) {
    job.launch = GpuLaunch{};
  }
}

BufferArgument CollectiveSteps::scratch(std::string_view purpose, Bytes size) {
  const std::string name = fmt::format("collective.{}{}", purpose, collective_.stream);
  const auto found = std::ranges::find(job_.buffers, name, &Buffer::name);
  Buffer& buffer = found != job_.buffers.end()
                       ? *found
                       : job_.buffers.emplace_back(Buffer{name, DataType::kU8, {1}, Buffer::Role::kOutput});
  buffer.shape[0] = std::max(buffer.shape[0], size.count());
  return {name};
}

std::string CollectiveSteps::fresh(std::string_view purpose, Bytes size) {
  Buffer buffer{fmt::format("collective.{}{}", purpose, steps().size()),
                DataType::kU32,
                {ceil_div(size.count(), 4)},
                Buffer::Role::kControl};
  buffer.contents = Tensor::zeros(buffer.type, buffer.shape);
  return job_.buffers.emplace_back(std::move(buffer)).name;
}

std::string CollectiveSteps::reduction_name(bool reduces) const {
  const DataType type = collective_.type;
  if (!reduces) {
    return "f32";
  }
  if (collective_.operation != GpuCollective::Operation::kSum) {
    return "any";
  }
  if (type == DataType::kI32 || type == DataType::kU32) {
    return "u32";
  }
  return type <= DataType::kF16 ? std::string(name_of(type)) : "any";
}

std::uint32_t CollectiveSteps::sampled_rounds(std::uint64_t rounds, std::uint64_t fewest, double bytes) const {
  const double affordable =
      std::min(real(gpu_.sampling_budget) * kSentBytesOfBudget / std::max(bytes, 1.0), real(rounds));
  const std::uint64_t kept = std::max(fewest, static_cast<std::uint64_t>(affordable));
  return rounds > kept + kept / 4 ? static_cast<std::uint32_t>(kept) : 0;
}

void CollectiveSteps::append(std::string name, std::vector<GpuWork> by_rank) {
  GpuStep step{std::move(name), by_rank.front(), collective_.stream, LaunchMode::kCollective};
  if (std::exchange(first_, false)) {
    step.after = collective_.after;
  }
  if (by_rank.size() > 1) {
    step.by_rank = std::move(by_rank);
  }
  steps().push_back(std::move(step));
}

std::string CollectiveSteps::launch(const CollectivePhase& phase, CollectiveKernel kernel) {
  const CollectiveLayout layout = layout_of(gpu_, phase, kernel);
  const std::uint64_t warps = std::uint64_t{layout.blocks} * channels::kWarps;
  const unsigned members = phase.members();
  const bool in_switch = kernel == CollectiveKernel::kInSwitch;
  const bool low_latency = kernel == CollectiveKernel::kRingLowLatency;
  const std::string flags = fresh("flags", Bytes{warps * channels::kChannelFlagBytes});
  const std::uint64_t slots_each = in_switch ? 4 * members : channels::kSlots;
  const std::string slots = low_latency
                                ? fresh("lines", Bytes{warps * slots_each * channels::low_latency_slot(layout.chunk)})
                                : scratch("slots", Bytes{warps * slots_each * layout.chunk}).buffer;
  const std::string_view protocol = low_latency ? "low_latency" : "ring";
  // The switch's pipeline needs three rounds to fill, and a ring's pace settles after a few hops.
  const std::uint64_t fewest = in_switch ? 4 : ceil_div(kSettlingHops, std::max<std::uint64_t>(phase.hops(), 1));
  // A low-latency chunk takes the host about four times as long.
  const double sent = real(gpu_.cluster.gpus() * warps * layout.chunk * (phase.hops() + 1) * (low_latency ? 4 : 1));
  KernelCall call{.shipped = in_switch ? "collective_switch_sm90" : "collective_ring",
                  .entry = fmt::format("{}_{}", in_switch ? "in_switch" : protocol, reduction_name(phase.reduces)),
                  .grid = {layout.blocks},
                  .block = {channels::kThreads},
                  .sampled_steps = sampled_rounds(layout.rounds, fewest, sent)};
  std::vector<GpuWork> by_rank(gpu_.cluster.gpus());
  for (std::size_t group = 0; group < phase.groups.size(); ++group) {
    const std::vector<unsigned>& ranks = phase.groups[group];
    for (unsigned position = 0; position < members; ++position) {
      call.arguments = {{phase.in}, {phase.out}, pieces_argument(phase, layout, group, position)};
      if (in_switch) {
        call.arguments.push_back({StructArgument{
            {buffer_argument(slots), multicast_argument(slots), buffer_argument(flags), multicast_argument(flags)}}});
      } else {
        call.arguments.push_back({StructArgument{{buffer_argument(slots), buffer_argument(flags),
                                                  u32_argument(ranks[(position + 1) % members]),
                                                  u32_argument(ranks[(position + members - 1) % members])}}});
        call.arguments.push_back(u32_argument(static_cast<unsigned>(collective_.type)));
        call.arguments.push_back(u32_argument(static_cast<unsigned>(operation_of(collective_))));
      }
      by_rank[ranks[position]] = call;
    }
  }
  append(phase.name, std::move(by_rank));
  steps().back().setup = low_latency ? Cycles{} : gpu_.launch.bulk_setup;
  return sharing_note(layout.blocks, layout.rounds, layout.chunk);
}

std::string CollectiveSteps::launch(const std::vector<std::vector<GpuCollective::Route>>& sets,
                                    std::optional<Bytes> zeros) {
  const unsigned gpus = gpu_.cluster.gpus();
  std::uint64_t largest = std::max<std::uint64_t>(zeros.value_or(Bytes{}).count(), 1);
  for (const auto& routes : sets) {
    for (const GpuCollective::Route& route : routes) {
      largest = std::max(largest, route.size.count());
    }
  }
  // One set of an all-to-all stays on its GPU. Many sets get shorter chunks, so that no more is on its way.
  const std::uint64_t remote_sets = std::max<std::uint64_t>(sets.size() - 1, 1);
  const std::uint64_t blocks_each = std::min(ceil_div(collective_blocks(gpu_), remote_sets),
                                             ceil_div(largest, std::uint64_t{channels::kWarps} * channels::kStride));
  const std::uint64_t warps_each = blocks_each * channels::kWarps;
  const std::uint64_t longest =
      std::clamp<std::uint64_t>(kBulkChunk * collective_blocks(gpu_) / remote_sets, channels::kStride, kBulkChunk);
  const std::uint64_t rounds = countable_rounds(ceil_div(largest, warps_each * longest), 2);
  const std::uint64_t slot = even_chunk(largest, rounds * warps_each);
  const auto leg = [&](std::uint64_t rank, std::uint64_t offset, Bytes size) {
    return channels::Leg{rank, offset, size.count(), even_chunk(size.count(), rounds * warps_each)};
  };
  std::vector<channels::Exchange> exchanges(
      gpus * sets.size(), {leg(channels::kNobody, 0, {}), leg(channels::kNobody, 0, zeros.value_or(Bytes{}))});
  double sent = 0;
  for (std::size_t set = 0; set < sets.size(); ++set) {
    for (const GpuCollective::Route& route : sets[set]) {
      exchanges[route.from_rank * sets.size() + set].out = leg(route.to_rank, route.from_offset, route.size);
      exchanges[route.to_rank * sets.size() + set].in = leg(route.from_rank, route.to_offset, route.size);
      sent += 2 * route.size.real() / real(rounds);
    }
  }
  Buffer table{fmt::format("collective.routes{}", steps().size()),
               DataType::kU64,
               {sets.size(), sizeof(channels::Exchange) / sizeof(std::uint64_t)},
               Buffer::Role::kControl};
  table.spread = Buffer::Spread::stacked(gpus, table.shape);
  table.contents = Tensor::zeros(table.type, table.whole_shape());
  std::memcpy(table.contents->bytes.data(), exchanges.data(), table.contents->bytes.size());
  job_.buffers.push_back(table);

  const std::uint64_t warps = warps_each * sets.size();
  const auto blocks = static_cast<unsigned>(blocks_each * sets.size());
  const BufferArgument slots = scratch("slots", Bytes{warps * channels::kSlots * slot});
  const std::string flags = fresh("flags", Bytes{warps * channels::kChannelFlagBytes});
  append(collective_.name, {KernelCall{.shipped = "collective_direct",
                                       .entry = "direct",
                                       .grid = {blocks},
                                       .block = {channels::kThreads},
                                       .arguments = {{collective_.in},
                                                     {collective_.out},
                                                     buffer_argument(table.name),
                                                     u32_argument(blocks_each),
                                                     u32_argument(rounds),
                                                     u32_argument(slot),
                                                     {slots},
                                                     buffer_argument(flags)},
                                       .sampled_steps = sampled_rounds(rounds, 6, sent)}});
  return sharing_note(blocks, rounds, slot);
}

}  // namespace systole
