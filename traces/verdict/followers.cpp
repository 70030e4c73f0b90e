#include <algorithm>
#include <systole/common/command_unit.hpp>
#include <systole/hal/memory_map.hpp>
#include <systole/hal/remote_registers.hpp>
#include <systole/verdict/followers.hpp>
#include <utility>

namespace systole::verdict {
namespace {

/// More than one turn of a loop that polls a register takes.
constexpr Cycles kPollingTurn{12};

Cycles served_by(const Server* server, Cycles now) { return server == nullptr ? Cycles{} : server->served_before(now); }
Cycles latency_of(const Server* server) { return server == nullptr ? Cycles{} : server->latency(); }
Cycles excess(Cycles more, Cycles less) { return more - std::min(more, less); }

}  // namespace

Server* CoreFollower::server_at(Address address) const {
  if (address < hal::map::kHbm) {
    return vmem;
  }
  if (address < hal::map::kCmem) {
    return hbm;
  }
  return address < hal::map::kHostMemory ? cmem : pcie;
}

void CoreFollower::on_signalled(unsigned semaphore, const SharedChain& chain) {
  if (!signals_.empty() && signals_.back().second->end != chain->end) {
    signals_.clear();
  }
  signals_.emplace_back(semaphore, chain);
}

void CoreFollower::on_polled(const SharedChain& chain, Cycles now) {
  if (chain && chain->end + kPollingTurn >= now) {
    resume_after(chain);
  }
}

void CoreFollower::resume_after(const SharedChain& chain) {
  if (chain && resumed_ && chain->end >= resumed_->end) {
    resumed_ = chain;
  }
}

SharedChain CoreFollower::signal_for(const Command& command) const {
  SharedChain found;
  for (const auto& [semaphore, chain] : signals_) {
    for (const hal::SemaphoreCount goal : command.sync.wait) {
      if (chain->end == command.started && goal.count() != 0 && goal.semaphore() == semaphore) {
        found = chain;
      }
    }
  }
  return found;
}

SharedChain CoreFollower::submitter(Cycles now) {
  if (!resumed_) {
    return books_.from_host(now);
  }
  return Ledger::Extension(books_.ledger, *resumed_, now).give_rest(role_, Cause::kBusy);
}

void CoreFollower::on_value(std::uint32_t /*tag*/, Cycles at, std::uint64_t value) {
  const State before = std::exchange(state_, static_cast<State>(value));
  if (before == State::kIdle) {
    resumed_ = books_.from_host(at);
  } else if (before == State::kStartup) {
    resumed_ = Ledger::Extension(books_.ledger, *resumed_, at).give_rest(books_.host, Cause::kLaunch);
  } else if (before == State::kSemaphore && !signals_.empty()) {
    resume_after(signals_.back().second);
  } else if (before == State::kQueue) {
    resume_after(finished_);
  }
  if (state_ == State::kIdle) {
    books_.reach(submitter(at));
  }
}

UnitFollower::UnitFollower(Books& books, CoreFollower& core, CommandUnit& unit)
    : books_(books), core_(core), unit_(unit), role_(books.ledger.role(role_of(unit))) {
  unit.observe(*this);
}

SharedChain UnitFollower::trigger_of(const Command& command, bool alone) {
  if (SharedChain signal = core_.signal_for(command)) {
    return signal;
  }
  // If nothing of its own unit held it up, then firmware did, by submitting it or by signalling.
  const bool free = alone && (!last_ || last_->end < command.started);
  return free || command.submitted == command.started ? core_.submitter(command.started) : nullptr;
}

Ledger::Extension UnitFollower::extend(const Chain& from, const Command& command, Cycles to) const {
  Ledger::Extension extension(books_.ledger, from, to);
  extension.credit(unit_.unit_kind(), command.site);
  return extension;
}

void UnitFollower::publish(const Command& command, SharedChain chain) {
  last_ = std::move(chain);
  books_.reach(last_);
  core_.on_finished(last_);
  for (const hal::SemaphoreCount amount : command.sync.signal) {
    if (amount.count() != 0) {
      core_.on_signalled(amount.semaphore(), last_);
    }
  }
}

void UnitFollower::on_polled(std::string_view /*unit*/) { core_.on_polled(last_, unit_.clock().now()); }

ComputeFollower::ComputeFollower(Books& books, CoreFollower& core, CommandUnit& unit)
    : UnitFollower(books, core, unit),
      counters_{&counter_named(unit, "stream_cycles"), &counter_named(unit, "multiply_adds"),
                &counter_named(unit, "padded_multiply_adds")} {
  probe_named(unit, "state")->listen(*this, 0);
}

ComputeFollower::Stalls ComputeFollower::stalls_before(Cycles now) const {
  const auto open = [&](State state) { return state_ == state ? excess(now, since_) : Cycles{}; };
  return {stalls_.memory + open(State::kMemory), stalls_.throttle + open(State::kThrottle),
          stalls_.hazard + open(State::kHazard)};
}

void ComputeFollower::on_value(std::uint32_t /*tag*/, Cycles at, std::uint64_t value) {
  stalls_ = stalls_before(at);
  state_ = static_cast<State>(value);
  since_ = at;
}

void ComputeFollower::on_started(std::string_view /*unit*/, const Command& command) {
  running_.push_back({trigger_of(command, running_.empty()), stalls_before(command.started), folds()});
}

void ComputeFollower::on_finished(std::string_view /*unit*/, const Command& command, Cycles at) {
  const Running own = std::move(running_.front());
  running_.erase(running_.begin());
  const bool behind = !own.trigger || (command.held && last());
  const Stalls from = behind ? at_last_finish_ : own.stalls;
  at_last_finish_ = stalls_before(at);

  Ledger::Extension extension = extend(*(behind ? last_or_host(command.started) : own.trigger), command, at);
  const auto farthest = std::ranges::max_element(command.reads, {}, &StridedRange::base);
  const Server* memory = core().server_at(farthest == command.reads.end() ? 0 : farthest->base);
  extension.give(memory != nullptr ? memory->role() : role(), Cause::kBandwidth, at_last_finish_.memory - from.memory);
  extension.give(role(), Cause::kThrottle, at_last_finish_.throttle - from.throttle);
  extension.give(role(), Cause::kHazard, at_last_finish_.hazard - from.hazard);

  const Folds until = running_.empty() ? folds() : running_.front().folds;
  if (until.padded == own.folds.padded) {
    publish(command, extension.give_rest(role(), Cause::kBusy));
    return;
  }
  const Cycles stream{until.stream - own.folds.stream};
  const Cycles useful{scale_up(stream.count(), until.useful - own.folds.useful, until.padded - own.folds.padded)};
  extension.give(role(), Cause::kBusy, useful);
  extension.give(role(), Cause::kPadding, excess(stream, useful));
  publish(command, extension.give_rest(role(), Cause::kFill));
}

TransferFollower::TransferFollower(Books& books, CoreFollower& core, CommandUnit& unit)
    : UnitFollower(books, core, unit), remote_(unit.unit_kind() == "remote_dma") {}

TransferFollower::Start TransferFollower::start_of(const Running& transfer, SharedChain chain, bool starts_up,
                                                   Cycles now) {
  return {{std::move(chain), served_by(transfer.far, now), starts_up}, served_by(transfer.near, now)};
}

void TransferFollower::on_started(std::string_view /*unit*/, const Command& command) {
  SharedChain chain = trigger_of(command, running_.empty());
  if (!chain) {
    // It waited either for a hazard, or in line behind a command that has only now started.
    const bool in_line = !running_.empty() && running_.back().begins == command.started + command.startup;
    chain = in_line ? running_.back().start.departure.chain : last_or_host(command.started);
  }
  const Address source = command.reads.empty() ? 0 : command.reads[0].base;
  const Address destination = command.writes.empty() ? source : command.writes[0].base;
  Running& transfer = running_.emplace_back(Running{
      command.started + command.startup, remote_ ? core().links : core().server_at(std::max(source, destination)),
      core().server_at(std::min(source, destination))});
  transfer.start = start_of(transfer, std::move(chain), true, command.started);
  // A backlog on one link says nothing of the others, nor one at VMEM of its other direction.
  if (transfer.far != nullptr && !remote_ && transfer.far != core().vmem) {
    transfer.far->expect(transfer.begins, transfer.start.departure);
  }
}

std::array<TransferFollower::Service, 3> TransferFollower::services(const Running& transfer, const Start& start,
                                                                    const Command& command, Cycles now) const {
  const auto service = [&](const Server* server, Cycles before) {
    return server == nullptr ? Service{role(), {}}
                             : Service{server->role(), excess(server->served_before(now), before)};
  };
  std::array all{service(transfer.far, start.departure.served),
                 service(transfer.near == transfer.far ? nullptr : transfer.near, start.near_served),
                 Service{role(), command.least}};
  std::ranges::sort(
      all, [](const Service& a, const Service& b) { return std::tie(b.cycles, a.role) < std::tie(a.cycles, b.role); });
  return all;
}

SharedChain TransferFollower::chain_of(const Running& transfer, const Command& command, Cycles at) const {
  const Cycles latency = latency_of(transfer.far) + latency_of(transfer.near);
  const auto kept_pace = [&](const Start& from) {
    return at - from.departure.chain->end <= services(transfer, from, command, at)[0].cycles + latency;
  };
  const Start& start = transfer.behind && kept_pace(*transfer.behind) ? *transfer.behind : transfer.start;
  const std::array ranked = services(transfer, start, command, at);
  const Ledger::Role far = transfer.far != nullptr ? transfer.far->role() : role();

  Ledger::Extension extension = extend(*start.departure.chain, command, at);
  extension.give(role(), Cause::kStartup, start.departure.starts_up ? command.startup : Cycles{});
  extension.give(ranked[0].role, Cause::kBandwidth, ranked[0].cycles);
  extension.give(far, Cause::kLatency, latency);
  // The last chunk is written only once it has been read, and nothing overlaps that.
  if (start.departure.starts_up) {
    const Service& writing = ranked[ranked[0].role == role() ? 0 : 1];
    extension.give(writing.role, Cause::kBandwidth, writing.cycles);
  }
  return extension.give_rest(far, Cause::kLatency);
}

void TransferFollower::on_finished(std::string_view /*unit*/, const Command& command, Cycles at) {
  const Running& own = running_.front();
  publish(command, chain_of(own, command, at));
  if (remote_) {
    const auto& remote = command.as<hal::RemoteCommand>();
    sent_.push_back({command.id, command.site, std::to_array(remote.arrival),
                     remote.copy.width > 0 ? std::optional<Address>(remote.copy.destination) : std::nullopt, last()});
  } else if (own.far != nullptr) {
    own.far->withdraw(own.start.departure);
  }
  running_.pop_front();
  if (running_.empty()) {
    return;
  }
  // The next was held up if its first bytes could have come before this one's last. But a unit that is slow itself may
  // have read them meanwhile, as it wrote those.
  Running& next = running_.front();
  const Cycles first_bytes = next.begins + latency_of(next.far) + latency_of(remote_ ? next.near : nullptr);
  if (at > first_bytes + command.least) {
    next.start = start_of(next, last(), false, at);
  } else if (at > first_bytes) {
    next.behind = start_of(next, last(), false, at);
  }
}

void TransferFollower::on_landed(std::uint64_t command, CoreFollower& peer, Cycles latency, Cycles at) {
  const auto sent = std::ranges::find(sent_, command, &Sent::command);
  Ledger::Extension flight(books().ledger, *sent->chain, at);
  flight.credit(unit().unit_kind(), sent->site);
  const Ledger::Role links = core().links != nullptr ? core().links->role() : role();
  flight.give(links, Cause::kLatency, latency);
  if (const Server* memory = sent->destination ? peer.server_at(*sent->destination) : nullptr) {
    flight.give(memory->role(), Cause::kLatency, memory->latency());
    flight.give(memory->role(), Cause::kBandwidth,
                excess(memory->served_before(at), memory->served_before(sent->chain->end)));
  }
  // It queued for links further on.
  const SharedChain chain = flight.give_rest(links, Cause::kBandwidth);
  books().reach(chain);
  for (const hal::SemaphoreCount arrival : sent->arrivals) {
    if (arrival.count() != 0) {
      peer.on_signalled(arrival.semaphore(), chain);
    }
  }
  sent_.erase(sent);
}

}  // namespace systole::verdict
