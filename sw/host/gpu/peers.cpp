#include <fmt/core.h>

#include <numeric>
#include <systole/common/errors.hpp>
#include <systole/hal/gpu_peers.hpp>
#include <systole/host/gpu/peers.hpp>

namespace systole {

std::vector<unsigned> GpuRank::ranks_of(const Peer& peer) const {
  const std::int64_t count = ranks;
  if (peer.kind == Peer::Kind::kOwn || peer.kind == Peer::Kind::kShift) {
    return {static_cast<unsigned>((rank + count + peer.number % count) % count)};
  }
  if (peer.kind != Peer::Kind::kRank) {
    std::vector<unsigned> all(ranks);
    std::iota(all.begin(), all.end(), 0U);
    return all;
  }
  if (peer.number < 0 || peer.number >= count) {
    throw InputError(
        fmt::format("it names rank {}, but the ranks run from 0 to {}; use a larger --slice", peer.number, ranks - 1));
  }
  return {static_cast<unsigned>(peer.number)};
}

Address GpuRank::address_on(const Peer& peer, Address own) const {
  if (peer.kind == Peer::Kind::kMulticast) {
    if (ranks == 1 || !multicasts) {
      throw InputError(
          "a multicast address needs several GPUs, on a switch that reduces (nvlink.switch_reduces); try "
          "-p h100 --slice 2");
    }
    return hal::peers::multicast(own);
  }
  const std::vector<unsigned> owners = ranks_of(peer);
  if (owners.size() != 1) {
    throw InputError("it can name only one GPU's buffer");
  }
  return owners.front() == rank ? own : hal::peers::on_rank(own, owners.front());
}

}  // namespace systole
