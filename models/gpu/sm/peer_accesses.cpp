#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <systole/hal/gpu_peers.hpp>
#include <systole/numerics/convert.hpp>
#include <systole/ptx/memory/combine.hpp>
#include <systole/sm/peer_accesses.hpp>

namespace systole::sm {
namespace {

Access moved_to_rank(const Access& access, unsigned rank) {
  Access moved = access;
  for (Address& address : moved.address) {
    address = hal::peers::on_rank(address, rank);
  }
  return moved;
}

/// One lane's result, as a switch builds it from what each GPU holds.
class SwitchSum {
 public:
  void add(const ptx::Load& load, std::span<const std::byte> bytes) {
    const ptx::SwitchReduction& how = load.multimem;
    if (how.in_singles) {
      for (std::size_t i = 0; i < bytes.size() / 2; ++i) {
        const auto value = static_cast<float>(load_element(halves_of(how.type), &bytes[2 * i]));
        singles_.at(i) = empty_ ? value : singles_.at(i) + value;
      }
    } else if (empty_) {
      std::ranges::copy(bytes, bytes_.begin());
    } else {
      const ptx::Combine combine = ptx::combine_in_shared_for(how.reduction, how.type);
      for (std::size_t at = 0, size = load.element_size; at < bytes.size(); at += size) {
        store_bits(&bytes_.at(at), size, combine(load_bits(&bytes_.at(at), size), load_bits(&bytes[at], size), 0));
      }
    }
    empty_ = false;
  }

  std::uint64_t element(const ptx::Load& load, std::size_t index) {
    const std::size_t first = index * load.element_size;
    for (std::size_t at = first; load.multimem.in_singles && at < first + load.element_size; at += 2) {
      // Hosts differ in the NaN that a sum makes.
      const float sum = singles_.at(at / 2);
      store_element(halves_of(load.multimem.type), std::isnan(sum) ? std::fabs(sum) : sum, &bytes_.at(at));
    }
    return load_bits(&bytes_.at(first), load.element_size);
  }

 private:
  static DataType halves_of(ptx::Type type) {
    return type == ptx::Type::kF16 || type == ptx::Type::kF16x2 ? DataType::kF16 : DataType::kBf16;
  }

  bool empty_ = true;
  std::array<std::byte, 16> bytes_{};
  std::array<float, 8> singles_{};
};

}  // namespace

Tick time_peer(const Issue& issue, const Target& target, const Access& access, PeerRequest::Kind kind) {
  const bool reads = kind == PeerRequest::Kind::kRead;
  const Coalesced lines = coalesce(issue, target, access, reads ? Direction::kRead : Direction::kWrite);
  PeerPath& peers = *issue.core.memory()->peers();
  const Tick done = issue.core.pipe().access_peer(issue.now, peers, {kind, *target.peer, lines.lines()});
  if (!reads) {
    issue.warp.stores.add(done);
    issue.block().peer_stores_done =
        std::max(issue.block().peer_stores_done, done + peers.flush_time(*target.peer).count());
  }
  return done;
}

void for_each_copy(Issue& issue, const Access& access, PeerRequest::Kind kind,
                   const std::function<void(const Target&, const Access&)>& visit) {
  for_each_lane(access.lanes, [&](unsigned lane) {
    if (hal::peers::window_of(access.address[lane]) != hal::peers::kMulticastWindow) {
      throw ptx::Fault(
          fmt::format("lane {} gives the address {:#x}, which is no multicast address; a launch file "
                      "passes one as {{multicast: BUFFER}}",
                      lane, access.address[lane]));
    }
  });
  const DeviceMemory* memory = issue.core.memory();
  const PeerPath* peers = memory != nullptr ? memory->peers() : nullptr;
  if (peers == nullptr || peers->multicast_ranks().empty()) {
    throw ptx::Fault("multimem needs several GPUs, on a switch that reduces (nvlink.switch_reduces)");
  }
  const Direction direction = kind == PeerRequest::Kind::kRead ? Direction::kRead : Direction::kWrite;
  for (const unsigned rank : peers->multicast_ranks()) {
    Access copy = moved_to_rank(access, rank);
    if (for_each_target(issue, ptx::Space::kGlobal, copy, direction, visit) != 0) {
      throw ptx::Fault("a multicast address must lie in device memory");
    }
  }
  Target all{Target::Kind::kGlobal, 0, 0, 0};
  all.window = hal::peers::multicast(0);
  all.peer = PeerRequest::kMulticast;
  issue.result = std::max(issue.result, Readiness(time_peer(issue, all, access, kind), Stall::kMemory));
  ++issue.profile().global_requests;
}

void load_reduced(Issue& issue, const ptx::Load& action, const Access& access) {
  std::optional<std::array<SwitchSum, ptx::kLanes>> sums;
  for_each_copy(issue, access, PeerRequest::Kind::kRead, [&](const Target& target, const Access& part) {
    issue.unknown.add(part.lanes, target.buffer->unknown);
    for_each_lane(part.lanes & ~issue.unknown.lanes, [&](unsigned lane) {
      (sums ? *sums : sums.emplace())[lane].add(action, {target.at(part.address[lane], lane), part.size});
    });
  });
  for_each_lane(access.lanes & ~issue.unknown.lanes, [&](unsigned lane) {
    for (std::size_t i = 0; i < issue.instruction.outputs.size(); ++i) {
      issue.warp.set(issue.instruction.outputs[i], lane, (*sums)[lane].element(action, i));
    }
  });
}

}  // namespace systole::sm
