// cp.async.bulk, with and without a tensor map.
#include <fmt/core.h>

#include <algorithm>
#include <systole/common/errors.hpp>
#include <systole/ptx/tensor_map.hpp>
#include <systole/sm/mbarriers.hpp>
#include <systole/sm/targets.hpp>

namespace systole::sm {
namespace {

using ptx::Route;

/// The shared-memory side of a copy, and the runs of global memory that it stands for.
struct Box {
  ptx::TensorMap map{};  ///< For its swizzle and filler.
  std::uint32_t start = 0;
  std::uint32_t size = 0;
  std::vector<ptx::BoxRun> runs{};
  ptx::Combine combine = nullptr;
  unsigned element_size = 1;

  /// The shared bytes from its start to its end, with the gaps after rows that are narrower than their swizzle.
  std::uint32_t reach() const { return map.swizzle == 0 ? size : size / map.row_bytes() * map.row_pitch(); }

  std::size_t covered() const {
    std::size_t total = 0;
    for (const ptx::BoxRun& run : runs) {
      total += run.size;
    }
    return total;
  }

  /// Calls visit(shared address, offset in the packed runs, size) for each piece that a swizzle keeps together.
  template <class Visit>
  void for_each_piece(Visit&& visit) const {
    std::size_t packed = 0;
    for (const ptx::BoxRun& run : runs) {
      for (std::uint32_t at = start + run.shared, end = at + run.size; at < end;) {
        const std::uint32_t length = std::min(end - at, 16 - at % 16);
        visit(map.swizzled(at), packed, length);
        at += length;
        packed += length;
      }
    }
  }

  void unpack(std::span<const std::byte> packed, Scratchpad& shared) const {
    for (std::uint32_t at = start; packed.size() < size && at < start + reach(); at += map.row_pitch()) {
      for (std::uint32_t i = 0, end = map.row_bytes(); i < end; i += 8) {
        store_bits(shared.at(map.swizzled(at + i)), 8, map.filler());
      }
    }
    for_each_piece([&](std::uint32_t at, std::size_t offset, std::uint32_t length) {
      std::memcpy(shared.at(at), &packed[offset], length);
      if (map.element >= ptx::TensorMap::Element::kTf32) {
        convert_loaded(map, {shared.at(at), length});
      }
    });
  }

  std::vector<std::byte> pack(const Scratchpad& shared) const {
    std::vector<std::byte> packed(covered());
    for_each_piece([&](std::uint32_t at, std::size_t offset, std::uint32_t length) {
      std::memcpy(&packed[offset], shared.at(at), length);
    });
    return packed;
  }
};

void merge(std::span<std::byte> into, std::span<const std::byte> from, ptx::Combine combine, unsigned size) {
  if (combine == nullptr) {
    std::memmove(into.data(), from.data(), into.size());
    return;
  }
  for (std::size_t i = 0; i + size <= into.size(); i += size) {
    store_bits(&into[i], size, combine(load_bits(&into[i], size), load_bits(&from[i], size), 0));
  }
}

/// One lane's copy.
class BulkTransfer {
 public:
  BulkTransfer(Issue& issue, unsigned lane, Box box) : issue_(issue), lane_(lane), box_(std::move(box)) {}

  void load(Address to, Address barrier, std::optional<std::uint64_t> multicast) {
    const std::vector<MbarrierUpdate> signals = signals_of(place_box(to), barrier, multicast);
    const std::optional<Target> source = survey(Direction::kRead);
    const Origin origin = source && !issue_.config().values ? source->unknown(0, 0, 0) : 0;
    for (const MbarrierUpdate& signal : signals) {
      signal.block->shared.mark(box_.start, box_.reach(), origin);
    }
    const auto deliver = [signals, box = origin == 0 ? box_ : Box{}](std::span<const std::byte> packed) {
      for (const MbarrierUpdate& signal : signals) {
        box.unpack(packed, signal.block->shared);
      }
    };
    ++issue_.block().transfers;
    const auto finish = [signals, &core = issue_.core, &block = issue_.block()](Tick /*last_sent*/, Tick done) {
      for (const MbarrierUpdate& signal : signals) {
        post_update(signal, core.clock().cycle_of(done));
      }
      core.end_transfer(block);
    };
    if (source && source->kind == Target::Kind::kOutside) {
      OutsideAccess outside = outside_runs(OutsideAccess::Kind::kRead);
      outside.done = [deliver, finish](Tick done, std::span<const std::byte> data) {
        deliver(data);
        finish(done, done);
      };
      issue_.core.shell().send(std::move(outside));
      return;
    }
    if (origin == 0) {
      deliver(read_runs());
    }
    std::vector<SmCore*> others;
    for (const MbarrierUpdate& signal : signals) {
      if (signal.block->core != &issue_.core) {
        others.push_back(signal.block->core);
      }
    }
    queue(Direction::kRead, std::move(others), finish);
  }

  void store(Address from) {
    const Scratchpad& shared = place_box(from).shared;
    const std::optional<Target> destination = survey(Direction::kWrite);
    const auto finish = promise_work(issue_, issue_.warp.groups_of(ptx::Queue::kBulkCopies));
    if (destination && destination->kind == Target::Kind::kOutside) {
      const bool reduces = box_.combine != nullptr;
      OutsideAccess outside = outside_runs(reduces ? OutsideAccess::Kind::kUpdate : OutsideAccess::Kind::kWrite);
      outside.data = box_.pack(shared);
      outside.modify = [packed = outside.data, combine = box_.combine, size = box_.element_size](auto data) {
        merge(data, packed, combine, size);
      };
      outside.done = [finish](Tick done, auto /*data*/) { finish(done, done); };
      issue_.core.shell().send(std::move(outside));
      return;
    }
    if (destination && destination->buffer->unknown == 0) {
      destination->mark(0, 0, 0, shared.unknown(box_.start, box_.reach()));
      write_runs(box_.pack(shared));
    }
    queue(Direction::kWrite, {}, finish);
  }

  void prefetch() {
    const DeviceMemory* memory = issue_.core.memory();
    std::erase_if(box_.runs, [&](const ptx::BoxRun& run) {
      return memory == nullptr || !memory->window().holds(run.global) || !memory->window().holds(run.global + run.size);
    });
    ++issue_.block().transfers;
    queue(Direction::kRead, {},
          [&core = issue_.core, &block = issue_.block()](Tick, Tick) { core.end_transfer(block); });
  }

  void copy_between_blocks(Address to, Address from, Address barrier) {
    const Target source = locate_shared(issue_, ptx::Space::kShared, from, box_.size, lane_);
    Block& receiver = place_box(to);
    merge({receiver.shared.at(box_.start), box_.size}, {source.at(from, 0), box_.size}, box_.combine,
          box_.element_size);
    const Origin kept = box_.combine != nullptr ? receiver.shared.unknown(box_.start, box_.size) : 0;
    receiver.shared.mark(box_.start, box_.size, std::max(kept, source.unknown(from, 0, box_.size)));
    // 32 bytes a cycle pass between SMs.
    const SmConfig& config = issue_.config();
    post_update(
        signals_of(receiver, barrier, std::nullopt).front(),
        issue_.core.clock().cycle_of(issue_.now + box_.size / 32) + config.tma_latency + config.cluster_latency);
  }

 private:
  Block& place_box(Address address) {
    const Target target = locate_shared(issue_, ptx::Space::kShared, address, box_.reach(), lane_);
    box_.start = static_cast<std::uint32_t>(address - target.zero);
    return *target.block;
  }

  std::vector<MbarrierUpdate> signals_of(Block& receiver, Address barrier, std::optional<std::uint64_t> multicast) {
    require_aligned(barrier, 8, lane_, "mbarrier");
    const Target target = locate_shared(issue_, ptx::Space::kShared, barrier, 8, lane_);
    auto& blocks = issue_.block().cluster.blocks;
    const std::uint64_t ranks = multicast ? *multicast & 0xffffU : 1ULL << receiver.rank;
    if (ranks == 0 || ranks >> blocks.size() != 0) {
      throw ptx::Fault(fmt::format("the multicast mask is {:#x}, but the cluster has {} blocks", ranks, blocks.size()));
    }
    std::vector<MbarrierUpdate> signals;
    for_each_lane(static_cast<LaneMask>(ranks), [&](unsigned rank) {
      signals.push_back({.block = blocks[rank].share(),
                         .address = static_cast<std::uint32_t>(barrier - target.zero),
                         .bytes = -std::int64_t{box_.size},
                         .warp = &issue_.warp,
                         .pc = issue_.warp.pc});
    });
    return signals;
  }

  /// Checks that the runs are in range. Gives the target of the last, if there is any.
  std::optional<Target> survey(Direction direction) {
    std::optional<Target> target;
    for (const ptx::BoxRun& run : box_.runs) {
      if (!target || target->buffer == nullptr || !target->buffer->holds(run.global - target->window, run.size)) {
        const Target its = locate(issue_, ptx::Space::kGlobal, run.global, run.size, direction, lane_);
        if (target && its.buffer != target->buffer) {
          throw ptx::Fault("out of range: the copy runs from one buffer into another");
        }
        target = its;
        memory_ = its.memory;
        window_ = its.window;
        peer_ = its.peer;
      }
    }
    return target;
  }

  std::vector<std::byte> read_runs() const {
    std::vector<std::byte> packed(box_.covered());
    std::span rest(packed);
    for (const ptx::BoxRun& run : box_.runs) {
      memory_->read(run.global - window_, rest.first(run.size));
      rest = rest.subspan(run.size);
    }
    return packed;
  }

  void write_runs(std::vector<std::byte> packed) const {
    if (box_.combine != nullptr) {
      std::vector<std::byte> old = read_runs();
      merge(old, packed, box_.combine, box_.element_size);
      packed = std::move(old);
    }
    std::span rest(packed);
    for (const ptx::BoxRun& run : box_.runs) {
      memory_->write(run.global - window_, rest.first(run.size));
      rest = rest.subspan(run.size);
    }
  }

  OutsideAccess outside_runs(OutsideAccess::Kind kind) const {
    OutsideAccess outside = outside_access(issue_, kind);
    outside.start += issue_.config().tma_latency;
    for (const ptx::BoxRun& run : box_.runs) {
      outside.add(run.global, run.size);
    }
    return outside;
  }

  void queue(Direction direction, std::vector<SmCore*> also_to, std::function<void(Tick, Tick)> finish) const {
    std::vector<LineRequest> lines;
    lines.reserve(box_.size / kLineSize);
    std::uint64_t sectors = 0;
    for (const ptx::BoxRun& run : box_.runs) {
      const Address offset = run.global - window_ - memory_->window().base;
      const std::uint64_t end = ceil_div(offset + run.size, kSectorSize);
      for (std::uint64_t sector = offset / kSectorSize; sector < end; sector = (sector | 3U) + 1) {
        if (lines.empty() || lines.back().line != sector / 4) {
          lines.push_back({sector / 4, 0});
        }
        const std::uint64_t count = std::min(end - sector, 4 - sector % 4);
        lines.back().sectors |= static_cast<std::uint8_t>(((1U << count) - 1) << (sector % 4));
        sectors += count;
      }
    }
    issue_.block().tally[direction == Direction::kRead ? kSectorsRead : kSectorsWritten] += sectors;
    issue_.core.copy_engine().add({&issue_.block(), direction, issue_.now + issue_.config().tma_latency.count(),
                                   std::move(lines), std::move(also_to), std::move(finish), peer_,
                                   box_.combine != nullptr});
  }

  Issue& issue_;
  unsigned lane_;
  Box box_;
  DeviceMemory* memory_ = issue_.core.memory();  ///< Of the runs, as in their Target.
  Address window_ = 0;
  std::optional<unsigned> peer_;
};

Box box_of(const Issue& issue, const ptx::TensorCopy& copy, unsigned lane) {
  constexpr std::size_t kFirstCoordinate = 4;
  Box box;
  const Address address = issue.known(1, lane);
  require_aligned(address, ptx::TensorMap::kAlignment, lane, "tensor map");
  read_now(issue, lane, address, std::as_writable_bytes(std::span(&box.map, 1)), "the tensor map");
  try {
    validate(box.map);
  } catch (const InputError& error) {
    throw ptx::Fault(fmt::format("the tensor map at {:#x} is not valid: {}", address, error.what()));
  }
  const std::size_t rank = issue.instruction.inputs.size() - kFirstCoordinate;
  if (rank != box.map.last_dimension + 1) {
    throw ptx::Fault(
        fmt::format("it has {} coordinates, but its tensor has {} dimensions", rank, box.map.last_dimension + 1));
  }
  std::array<std::int32_t, ptx::TensorMap::kMostDimensions> coordinates{};
  for (std::size_t i = 0; i < rank; ++i) {
    coordinates[i] = static_cast<std::int32_t>(issue.known(kFirstCoordinate + i, lane));
    if (coordinates[i] < 0 && copy.route == Route::kSharedToGlobal) {
      throw ptx::Fault(
          fmt::format("coordinate {} is {}, but only a load may start before its tensor", i, coordinates[i]));
    }
  }
  find_runs(box.map, std::span(coordinates).first(rank), box.runs);
  box.size = box.map.box_bytes();
  box.element_size = box.map.element_size();
  if (copy.reduction != ptx::Reduction::kNone) {
    box.combine = combine_of(box.map, copy.reduction);
    if (box.combine == nullptr) {
      throw ptx::Fault("that reduction does not apply to the type of the tensor map's elements");
    }
  }
  return box;
}

}  // namespace

void perform(Issue& issue, const ptx::BulkCopy& action) {
  for_each_lane(issue.lanes, [&](unsigned lane) {
    const Address to = issue.known(0, lane);
    const Address from = issue.known(1, lane);
    const auto size = static_cast<std::uint32_t>(issue.known(2, lane));
    require_aligned(to, 16, lane);
    require_aligned(from, 16, lane);
    require_aligned(size, 16, lane, "size");
    Box box{.size = size, .combine = action.combine, .element_size = action.element_size};
    if (size == 0) {
      return;
    }
    box.runs = {{action.route == Route::kSharedToGlobal ? to : from, 0, size}};
    BulkTransfer transfer(issue, lane, std::move(box));
    if (action.route == Route::kGlobalToShared) {
      transfer.load(to, issue.known(3, lane), action.multicast ? std::optional(issue.known(4, lane)) : std::nullopt);
    } else if (action.route == Route::kSharedToGlobal) {
      transfer.store(from);
    } else if (action.route == Route::kSharedToShared) {
      transfer.copy_between_blocks(to, from, issue.known(3, lane));
    } else {
      transfer.prefetch();
    }
  });
}

void perform(Issue& issue, const ptx::TensorCopy& action) {
  for_each_lane(issue.lanes, [&](unsigned lane) {
    const Address shared = issue.known(0, lane);
    require_aligned(shared, 128, lane, "shared address");
    BulkTransfer transfer(issue, lane, box_of(issue, action, lane));
    if (action.route == Route::kGlobalToShared) {
      transfer.load(shared, issue.known(2, lane),
                    action.multicast ? std::optional(issue.known(3, lane)) : std::nullopt);
    } else if (action.route == Route::kSharedToGlobal) {
      transfer.store(shared);
    } else {
      transfer.prefetch();
    }
  });
}

}  // namespace systole::sm
