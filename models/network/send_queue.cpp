#include <fmt/core.h>

#include <algorithm>
#include <systole/common/errors.hpp>
#include <systole/dma/dma_ranges.hpp>
#include <systole/hal/memory_map.hpp>
#include <systole/network/send_queue.hpp>
#include <utility>

namespace systole {
namespace {

bool same_core(hal::Peer one, hal::Peer other) { return one.rank == other.rank && one.core == other.core; }

}  // namespace

SendQueue::SendQueue(const sc_core::sc_module_name& name, const Config& config, RemoteCores& cores, SharedClock clock)
    : CommandUnit(name, "remote_dma", config.clock, std::move(clock), config.port,
                  {config.queue_depth, hal::remote::kFields}, {State::kSemaphore, State::kStartup, State::kHazard}),
      cores_(cores),
      self_(config.self),
      startup_(config.startup),
      message_(config.message),
      window_(config.window) {
  require(config.startup <= kLongestDelay, this->name(), "startup must be at most 2^40 cycles");
  require(config.message >= 8_B && config.message <= 1_GiB, this->name(), "message must be from 8 bytes to 1 GiB");
  require(config.window > Bytes{}, this->name(), "window must be above 0");
}

std::optional<StridedRange> SendQueue::destination_of(const Command& command) {
  const hal::DmaCommand copy = command.as<hal::RemoteCommand>().copy;
  return copy.width == 0 ? std::nullopt : std::optional(DmaRanges(copy).destination);
}

std::optional<std::string> SendQueue::check_peer(const hal::RemoteCommand& remote) const {
  if (remote.to.rank >= cores_.nodes.size() || remote.to.core >= cores_.cores) {
    return fmt::format("it is for core {} of rank {}, but the slice has ranks 0 to {}, with cores 0 to {}",
                       remote.to.core, remote.to.rank, cores_.nodes.size() - 1, cores_.cores - 1);
  }
  const unsigned count = cores_.port_of(remote.to)->semaphores->count();
  for (const hal::SemaphoreCount arrival : remote.arrival) {
    if (arrival.count() != 0 && arrival.semaphore() >= count) {
      return fmt::format("it names the peer's semaphore {}, but that has {}", arrival.semaphore(), count);
    }
  }
  return std::nullopt;
}

std::optional<std::string> SendQueue::decode(Command& command) const {
  const auto remote = command.as<hal::RemoteCommand>();
  command.startup = startup_;
  if (auto problem = check_peer(remote); problem || remote.copy.width == 0) {
    return problem;
  }
  const DmaRanges ranges(remote.copy);
  const bool same_memory =
      remote.to.rank == self_.rank && (remote.to.core == self_.core || ranges.source.base >= hal::map::kHbm);
  if (auto problem = ranges.problem(same_memory)) {
    return problem;
  }
  if (ranges.destination.base < hal::map::kVmem) {
    return fmt::format("the destination, {}, is not in the peer's VMEM, CMEM or HBM", to_string(ranges.destination));
  }
  command.reads = {ranges.source};
  return std::nullopt;
}

State SendQueue::work(Cycles now) {
  do {
    while (retire_chunk(now) || send_chunk() || read_chunk(now) || accept_command(now)) {
    }
  } while (land(now));
  communicating_probe_->set(now, flights_.empty() ? 0 : 1);
  if (leaving_ < next_number()) {
    alarm().wake_at(chunk(leaving_).left);
  }
  const bool starting = reading_ != flights_.end() && reading_->begins > now;
  if (starting) {
    alarm().wake_at(reading_->begins);
  }
  if (leaving_ < next_number()) {
    return State::kBusy;
  }
  if (reading_ == flights_.end()) {
    return blocked();
  }
  return starting ? State::kStartup : State::kHazard;
}

bool SendQueue::accept_command(Cycles now) {
  const Command* command = take(now);
  if (command == nullptr) {
    return false;
  }
  const auto remote = command->as<hal::RemoteCommand>();
  const DmaRanges ranges(remote.copy.width == 0 ? hal::DmaCommand{} : remote.copy);
  flights_.push_back({command->id, command->site, remote.to, std::to_array(remote.arrival), ranges.source,
                      ranges.destination, now + startup_});
  if (reading_ == flights_.end()) {
    reading_ = std::prev(flights_.end());
  }
  return true;
}

/// Messages take different routes, so a command must not start while an earlier one may still write what it touches.
bool SendQueue::overtakes(std::list<Flight>::const_iterator flight) const {
  const auto writes = [](const Flight& earlier, hal::Peer peer, const StridedRange& range) {
    return earlier.peer.rank == peer.rank && (earlier.peer.core == peer.core || range.base >= hal::map::kHbm) &&
           earlier.destination.width > Bytes{} && shared_address(earlier.destination, range);
  };
  return flight->source.width > Bytes{} && std::any_of(flights_.begin(), flight, [&](const Flight& earlier) {
           return writes(earlier, flight->peer, flight->destination) || writes(earlier, self_, flight->source);
         });
}

bool SendQueue::read_chunk(Cycles now) {
  if (reading_ == flights_.end() || reading_->begins > now) {
    return false;
  }
  Flight& flight = *reading_;
  if (held_ >= window_ || (flight.asked == Bytes{} && overtakes(reading_))) {
    return false;
  }
  if (flight.asked == Bytes{} && flight.begins < now) {
    hold(flight.command);
  }
  Chunk& next = chunks_.emplace_back(Chunk{&flight, {}});
  ++flight.under_way;
  if (flight.source.width > Bytes{}) {
    const StridedRange source = flight.source.piece(flight.asked, message_);
    next.destination = flight.destination.piece(flight.asked, message_);
    next.data = cores_.staging.take(source.size());
    next.real.source = source.base;
    next.ticket = port().read(source, next.data.bytes(), flight.command, &next.real);
    flight.asked += source.size();
    held_ += source.size();
  }
  if (flight.asked == flight.source.size()) {
    next.ends = &flight;
    ++reading_;
  }
  return true;
}

bool SendQueue::send_chunk() {
  if (unread_ == next_number() || !port().done(chunk(unread_).ticket)) {
    return false;
  }
  const std::uint64_t number = unread_++;
  const Chunk& next = chunk(number);
  cores_.fabric.send(cores_.nodes[self_.rank], cores_.nodes[next.flight->peer.rank], next.destination.size(), *this,
                     number);
  return true;
}

void SendQueue::on_sent(std::uint64_t tag, Cycles at) {
  if (tag >= leaving_) {
    chunk(tag).left = at;
  }
  if (tag == leaving_) {
    alarm().wake_at(at);
  }
}

bool SendQueue::retire_chunk(Cycles now) {
  if (leaving_ == unread_ || chunk(leaving_).left > now) {
    return false;
  }
  const Chunk& gone = chunk(leaving_++);
  held_ -= gone.destination.size();
  if (gone.ends != nullptr) {
    gone.ends->finished = true;
    finish(now);
  }
  return true;
}

Cycles SendQueue::on_arrived(std::uint64_t tag, Cycles now) {
  if (tag < first_ || stopped()) {
    return now;
  }
  Chunk& arrived = chunk(tag);
  Flight& flight = *std::exchange(arrived.flight, nullptr);
  const std::optional<Cycles> written =
      arrived.destination.width == Bytes{}
          ? now
          : cores_.port_of(flight.peer)->write(arrived.destination, arrived.data.bytes(), arrived.real);
  if (!written) {
    fail({fmt::format("command {}: write of {} on rank {}: no one memory holds all of it", flight.command,
                      to_string(arrived.destination), flight.peer.rank),
          flight.site, arrived.destination});
    return now;
  }
  cores_.staging.give_back(arrived.data);
  flight.written = std::max(flight.written, *written);
  if (--flight.under_way == 0 && flight.asked == flight.source.size()) {
    alarm().wake_at(flight.written);
  }
  return *written;
}

bool SendQueue::land(Cycles now) {
  for (; first_ < leaving_ && chunks_.front().flight == nullptr; ++first_) {
    chunks_.pop_front();
  }
  const std::size_t before = flights_.size();
  for (auto flight = flights_.begin(); flight != flights_.end() && flight->finished;) {
    if (flight->under_way == 0 && flight->written > now) {
      alarm().wake_at(flight->written);
    }
    const auto same_peer = [&](const Flight& earlier) { return same_core(earlier.peer, flight->peer); };
    if (flight->under_way > 0 || flight->written > now || std::any_of(flights_.begin(), flight, same_peer)) {
      ++flight;
      continue;
    }
    for (RemoteObserver* observer : landing_observers_) {
      observer->on_landed(*this, flight->command, flight->peer, now);
    }
    for (const hal::SemaphoreCount arrival : flight->arrivals) {
      if (arrival.count() != 0) {
        cores_.port_of(flight->peer)->semaphores->signal(arrival);
      }
    }
    last_landing_ = now;
    flight = flights_.erase(flight);
  }
  return flights_.size() < before;
}

void SendQueue::drop_work() {
  first_ = leaving_ = unread_ = next_number();
  chunks_.clear();
  flights_.clear();
  reading_ = flights_.end();
  held_ = {};
  communicating_probe_->set(clock().now(), 0);
}

}  // namespace systole
