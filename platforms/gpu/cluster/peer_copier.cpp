#include <algorithm>
#include <systole/common/errors.hpp>
#include <systole/common/memory.hpp>
#include <systole/gpu/cluster/peer_copier.hpp>
#include <systole/hal/gpu_peers.hpp>
#include <systole/hal/memory_map.hpp>
#include <systole/sm/device_memory.hpp>

namespace systole {
namespace {

constexpr Bytes kPeerChunk = 64_KiB;

/// Enough to fill NVLink, or InfiniBand, for a round trip.
constexpr std::size_t kPeerChunksUnderWay = 32;

DeviceMemory::Buffer* buffer_over(DeviceMemory& memory, const StridedRange& range) {
  return memory.find(hal::map::kHbm + range.base, range.end() - range.base);
}

}  // namespace

PeerCopier::PeerCopier(const sc_core::sc_module_name& name, GpuFabric::Port& port, const SharedClock& clock)
    : Unit(name, "dma", clock->frequency(), clock),
      port_(port),
      alarm_(*clock, [this](Cycles now) { step(now); }),
      account_(probes(), {}) {
  declare_counter("read_bytes", [this] { return moved_.count(); });
  declare_counter("write_bytes", [this] { return moved_.count(); });
}

PeerCopier::End PeerCopier::end_at(Address address, const MemoryCopy& copy, Bytes pitch) const {
  const std::uint64_t window = hal::peers::window_of(address);
  require(window <= port_.ranks(), "a copy", "it names a rank that the cluster does not have");
  return {window == 0 ? &port_ : &port_.fabric().port(static_cast<unsigned>(window - 1)),
          StridedRange::rows(hal::peers::own(address) - hal::map::kHbm, copy.size, copy.rows, pitch.count())};
}

void PeerCopier::check(const MemoryCopy& copy) const {
  const End from = end_at(copy.from, copy, copy.from_pitch);
  const End to = end_at(copy.to, copy, copy.to_pitch);
  require(from.port == &port_ || to.port == &port_, "a copy", "one of its ends must be this GPU's own memory");
  for (const End& end : {from, to}) {
    require(end.range.valid() && end.range.end() <= end.port->memory->window().size.count() &&
                buffer_over(*end.port->memory, end.range) != nullptr,
            "a copy", "each of its ends must lie within one buffer in device memory");
  }
}

void PeerCopier::add(const MemoryCopy& copy, Done done) {
  transfers_.push_back(
      {end_at(copy.from, copy, copy.from_pitch), end_at(copy.to, copy, copy.to_pitch), std::move(done), clock().now()});
  alarm_.wake_now();
}

void PeerCopier::clear() {
  transfers_.clear();
  account_.enter(State::kIdle, clock().now());
}

/// Both memories are asked now, since DRAM cannot look as far ahead as a link's queue.
void PeerCopier::send_chunk(Transfer& transfer, Cycles now) {
  const auto& [from, to] = std::tie(transfer.from, transfer.to);
  const StridedRange source = from.range.piece(transfer.sent, kPeerChunk);
  const StridedRange destination = to.range.piece(transfer.sent, kPeerChunk);
  GpuFabric& fabric = port_.fabric();
  const Cycles asked = fabric.latency(port_.rank(), from.port->rank());
  const Cycles read = from.port->hbm->time_request(now, Direction::kRead, source) + asked;
  const Cycles arrival = fabric.carry(from.port->rank(), to.port->rank(), source.size(), read);
  const Cycles writing = to.port->hbm->time_request(now, Direction::kWrite, destination) - now;
  const Cycles done = arrival + writing + fabric.latency(to.port->rank(), port_.rank());
  transfer.arrivals.push_back(std::max(done, transfer.arrivals.empty() ? done : transfer.arrivals.back()));
  transfer.sent += source.size();
  moved_ += source.size();
}

void PeerCopier::move_bytes(const Transfer& transfer) {
  const auto& [from, to] = std::tie(transfer.from, transfer.to);
  DeviceMemory::Buffer& destination = *buffer_over(*to.port->memory, to.range);
  destination.known_words.clear();
  if (destination.unknown == 0) {
    destination.unknown = buffer_over(*from.port->memory, from.range)->unknown;
  }
  std::vector<std::byte> bytes;
  for (Bytes done; done < from.range.size() && destination.unknown == 0; done += Bytes{bytes.size()}) {
    const StridedRange part = from.range.piece(done, 1_MiB);
    bytes.resize(part.size().count());
    from.port->hbm->bytes().gather(part, bytes.data());
    to.port->hbm->bytes().scatter(to.range.piece(done, 1_MiB), bytes.data());
  }
}

void PeerCopier::step(Cycles now) {
  for (auto transfer = transfers_.begin(); transfer != transfers_.end();) {
    while (!transfer->arrivals.empty() && transfer->arrivals.front() <= now) {
      transfer->arrivals.pop_front();
    }
    while (transfer->arrivals.size() < kPeerChunksUnderWay && transfer->sent < transfer->from.range.size()) {
      send_chunk(*transfer, now);
    }
    if (transfer->arrivals.empty()) {
      move_bytes(*transfer);
      transfer->done(transfer->began, now);
      transfer = transfers_.erase(transfer);
    } else {
      alarm_.wake_at(transfer++->arrivals.front());
    }
  }
  account_.enter(transfers_.empty() ? State::kIdle : State::kBusy, now);
}

}  // namespace systole
