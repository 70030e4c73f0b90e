#include <fmt/core.h>

#include <algorithm>
#include <systole/hal/gpu_peers.hpp>
#include <systole/sm/targets.hpp>

namespace systole::sm {
namespace {

using Kind = Target::Kind;
using ptx::Space;

struct Request {
  Address address;
  std::uint64_t size;
  Direction direction;
  unsigned lane;

  [[noreturn]] void refuse(std::string_view space, Address shown, std::string_view why) const {
    throw ptx::Fault(fmt::format("out of range: lane {} {} {} bytes of {} memory at {:#x}, {}", lane,
                                 direction == Direction::kRead ? "reads" : "writes", size, space, shown, why));
  }

  bool within(const Target& target) const {
    return address >= target.from && address <= target.to && size <= target.to - address;
  }
};

Target shared_target(const Issue& issue, const Request& request, Address window) {
  const Address address = request.address - window;
  const Address rank = address >> ptx::kRankShift;
  auto& blocks = issue.block().cluster.blocks;
  if (rank > blocks.size()) {
    request.refuse("shared", address, fmt::format("which is in none of the cluster's {} blocks", blocks.size()));
  }
  Block& block = rank == 0 ? issue.block() : blocks[rank - 1];
  const Address zero = window + (rank << ptx::kRankShift);
  const Target target{Kind::kShared, zero + ptx::kSharedStart, zero + block.shared.size(),
                      zero,          block.shared.at(0),       &block,
                      &block.shared};
  if (!request.within(target)) {
    request.refuse("shared", request.address - zero,
                   fmt::format("but the block's runs from {:#x} to {:#x}, with {} dynamic bytes (shared_bytes)",
                               ptx::kSharedStart, block.shared.size(), block.grid.launch.dynamic_shared.count()));
  }
  return target;
}

Target local_target(const Issue& issue, const Request& request, Address window) {
  const std::size_t stride = issue.block().grid.local_stride();
  Scratchpad& local = issue.warp.local;
  const Target target{Kind::kLocal, window, window + stride, window, local.at(0), nullptr, &local, nullptr, stride};
  if (!request.within(target)) {
    request.refuse("local", request.address - window,
                   fmt::format("but a thread has {} bytes, its stack included", stride));
  }
  return target;
}

Target constant_target(const Request& request, Address window, std::string_view name,
                       const std::vector<std::byte>& bytes) {
  // Writes are refused below.
  const Target target{Kind::kConstant, window, window + bytes.size(), window, const_cast<std::byte*>(bytes.data())};
  if (request.direction == Direction::kWrite) {
    request.refuse(name, request.address - window, "which is read-only");
  }
  if (!request.within(target)) {
    request.refuse(name, request.address - window, fmt::format("but there are {} bytes", bytes.size()));
  }
  return target;
}

/// Finds the GPU whose memory an address is in.
void choose_memory(const Request& request, Target& target) {
  const std::uint64_t window = hal::peers::window_of(request.address);
  PeerPath* peers = target.memory->peers();
  if (window == hal::peers::kMulticastWindow) {
    request.refuse("global", request.address, "a multicast address, which only multimem instructions can use");
  }
  if (window > (peers != nullptr ? peers->ranks() : 1)) {
    return;
  }
  target.window = window << hal::peers::kWindowShift;
  if (peers != nullptr && window - 1 != peers->rank()) {
    target.peer = static_cast<unsigned>(window - 1);
    target.memory = &peers->memory_of(*target.peer);
  }
}

/// In a timing-only run, drops the values that a write makes untrue.
void forget_values(const Issue& issue, DeviceMemory::Buffer& buffer) {
  const auto* store = std::get_if<ptx::Store>(&issue.instruction.action);
  const bool ordered = store != nullptr && store->ordered;
  if (!ordered || store->element_size < 4) {
    buffer.known_words.clear();
  }
  // A sampled kernel writes only some of what it should. Blocks that keep step all cut their loops alike, though, so
  // their flags hold.
  const bool flag = issue.block().grid.launch.sampled_steps != 0 &&
                    (ordered || std::holds_alternative<ptx::Atomic>(issue.instruction.action));
  if (issue.block().cluster.loop_limits && !flag) {
    buffer.unknown = buffer.unknown == 0 ? kSomeBuffer : buffer.unknown;
    buffer.known_words.clear();
  }
}

Target global_target(const Issue& issue, const Request& request) {
  Target target{Kind::kOutside, request.address, request.address + request.size, 0};
  target.memory = issue.core.memory();
  if (target.memory == nullptr) {
    return target;
  }
  if (hal::peers::window_of(request.address) != 0) {
    choose_memory(request, target);
  }
  DeviceMemory& memory = *target.memory;
  const Address address = request.address - target.window;
  DeviceMemory::Buffer* buffer = memory.find(address, request.size);
  const bool inside = memory.window().holds(address);
  if ((buffer == nullptr && (memory.has_buffers() || inside)) || (target.peer && !inside)) {
    request.refuse("global", request.address,
                   memory.whereabouts(address) + (target.peer ? fmt::format(", on rank {}", *target.peer) : ""));
  }
  if (buffer == nullptr || !inside) {
    return target;
  }
  if (request.direction == Direction::kWrite && !issue.config().values) {
    forget_values(issue, *buffer);
  }
  const Address page = address - (address - memory.window().base) % SparseStorage::kPage.count();
  const Address from = std::max(page, buffer->range.base);
  const Address to = std::min(page + SparseStorage::kPage.count(), buffer->range.base + buffer->range.size.count());
  target.kind = Kind::kGlobal;
  target.from = target.zero = target.window + from;
  target.to = target.window + to;
  target.bytes = buffer->unknown == 0 ? memory.at(from) : nullptr;
  target.buffer = buffer;
  return target;
}

}  // namespace

Target locate(const Issue& issue, Space space, Address address, std::uint64_t size, Direction direction,
              unsigned lane) {
  namespace window = ptx::window;
  Address start = 0;
  if (space == Space::kGeneric && address - window::kShared < 4 * window::kSpan) {
    constexpr std::array kSpaces{Space::kShared, Space::kLocal, Space::kConstant, Space::kParameter};
    space = kSpaces[(address - window::kShared) / window::kSpan];
    start = address / window::kSpan * window::kSpan;
  }
  const Request request{address, size, direction, lane};
  switch (space) {
    case Space::kShared:
      return shared_target(issue, request, start);
    case Space::kLocal:
      return local_target(issue, request, start);
    case Space::kConstant:
      return constant_target(request, start, "constant", issue.block().grid.kernel().constant_bank);
    case Space::kParameter:
      return constant_target(request, start, "parameter", issue.block().grid.launch.parameters);
    default:
      return global_target(issue, request);
  }
}

Target locate_shared(const Issue& issue, Space space, Address address, std::uint64_t size, unsigned lane) {
  if (space != Space::kShared && address - ptx::window::kShared >= ptx::window::kSpan) {
    throw ptx::Fault(fmt::format("lane {} gives the address {:#x}, which is not in shared memory", lane, address));
  }
  return locate(issue, space, address, size, Direction::kWrite, lane);
}

void require_aligned(Address address, unsigned alignment, unsigned lane, std::string_view what) {
  if (address % alignment != 0) {
    throw ptx::Fault(fmt::format("misaligned: lane {} gives the {} {:#x}, which is no multiple of {}", lane, what,
                                 address, alignment));
  }
}

Access addresses_of(const Issue& issue, const ptx::Operand& base, std::int64_t offset, unsigned size, LaneMask lanes) {
  if (const Unknown unknown = issue.warp.unknown_of(base); (unknown.lanes & lanes) != 0) {
    issue.refuse_unknown(unknown.origin, "an address");
  }
  Access access;  // Every member is set below.
  access.lanes = lanes;
  access.size = size;
  Address low_bits = 0;
  const auto fill = [&]<class Word>(const Word* words) {
    for (unsigned lane = 0; lane < ptx::kLanes; ++lane) {
      low_bits |= access.address[lane] = static_cast<Word>(words[lane] + static_cast<Word>(offset));
    }
  };
  if (base.width == ptx::Width::kWide) {
    fill(issue.warp.lanes.at<std::uint64_t>(base));
  } else {
    fill(issue.warp.lanes.at<std::uint32_t>(base));
  }
  if ((low_bits & (size - 1)) != 0) {
    for_each_lane(lanes, [&](unsigned lane) { require_aligned(access.address[lane], size, lane); });
  }
  return access;
}

Tick time_shared(const Issue& issue, const Target& target, const Access& access, BankUse use) {
  const BankPasses banks = bank_passes(access, use);
  KernelProfile& profile = issue.profile();
  ++profile.shared_requests;
  profile.shared_passes += banks.passes;
  profile.bank_conflicts += banks.conflicts;
  // An atomic reads and writes. Between SMs, a pass's 128 bytes take four cycles.
  const bool remote = target.block != &issue.block();
  const unsigned passes = banks.passes * (remote ? 4 : (use == BankUse::kAtomic ? 2 : 1));
  return issue.core.pipe().pass(issue.now, passes) +
         (remote ? issue.config().cluster_latency : issue.config().shared_latency).count();
}

Coalesced coalesce(const Issue& issue, const Target& target, const Access& access, Direction direction) {
  const DeviceMemory* memory = issue.core.memory();
  if (target.kind == Kind::kGlobal) {
    const Coalesced lines(access, target.window + memory->window().base);
    issue.profile().global_sectors += lines.sectors();
    issue.block().tally[direction == Direction::kRead ? kSectorsRead : kSectorsWritten] += lines.sectors();
    return lines;
  }
  // The lanes' local memories are interleaved, an access at a time. They wrap round the top of device memory.
  const std::uint64_t size = memory != nullptr ? memory->window().size.count() / 512 * 512 : 1ULL << 40U;
  const std::uint64_t warp = std::uint64_t{issue.core.index()} * issue.config().warps + issue.warp.slot;
  const Address start = size - (warp + 1) * target.lane_stride * ptx::kLanes % size;
  const unsigned unit = std::max(access.size, 4U);
  Access placed = access;
  for_each_lane(access.lanes, [&](unsigned lane) {
    placed.address[lane] = (start + ((access.address[lane] - target.zero) / unit * ptx::kLanes + lane) * unit) % size;
  });
  return {placed, 0};
}

void read_now(const Issue& issue, unsigned lane, Address address, std::span<std::byte> into, std::string_view what) {
  const Target target = locate(issue, Space::kGeneric, address, into.size(), Direction::kRead, lane);
  if (target.kind == Kind::kOutside) {
    throw ptx::Fault(fmt::format("{} is at {:#x}, but must be in the memory behind the SM's L2", what, address));
  }
  if (const Origin origin = target.unknown(address, lane, into.size()); origin != 0) {
    issue.refuse_unknown(origin, what);
  }
  if (target.kind == Kind::kGlobal) {
    target.memory->read(address - target.window, into);
  } else {
    std::memcpy(into.data(), target.at(address, lane), into.size());
  }
}

OutsideAccess outside_access(const Issue& issue, OutsideAccess::Kind kind) {
  const Tick start = issue.core.pipe().pass(issue.now, 1) + issue.config().l1_latency.count();
  return {
      .kind = kind, .start = issue.core.clock().cycle_of(start), .place = SmCore::place_of(issue.warp, issue.warp.pc)};
}

std::function<void(Tick)> promise_outputs(Issue& issue) {
  issue.result = {kNever, Stall::kMemory};
  issue.unknown.add(issue.config().values ? 0 : issue.lanes, kSomeBuffer);
  ++issue.warp.loads_out;
  ++issue.block().transfers;
  return [&core = issue.core, &warp = issue.warp, &step = issue.step](Tick done) {
    for (const std::uint32_t index : step.written()) {
      warp.scoreboard[index].ready = {done, Stall::kMemory};
    }
    --warp.loads_out;
    warp.release(Wait::kLanes, 0);  // An exchange across paths waits for all loads.
    core.resume(warp, warp.held);
    core.end_transfer(warp.block);
  };
}

}  // namespace systole::sm
