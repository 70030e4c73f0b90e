#include <fmt/core.h>

#include <algorithm>
#include <systole/dram/trace_player.hpp>

namespace systole {

TracePlayer::TracePlayer(const sc_core::sc_module_name& name, const Dram& dram, SharedClock clock)
    : Unit(name, "player", dram.clock().frequency(), std::move(clock)),
      memory("memory"),
      dram_(dram),
      alarm_(this->clock(), [this](Cycles now) { step(now); }),
      account_(Unit::probes(), {State::kMemory}) {
  auto* no_data = new ChunkExtension;  // The payload owns it.
  no_data->shape = StridedRange::contiguous(0, DramRequest::kSize);
  payload_.set_extension(no_data);
  declare_counter("reads", [this] { return reads_; });
  declare_counter("writes", [this] { return writes_; });
  declare_counter("read_latency_cycles", [this] { return read_latency_.count(); });
}

void TracePlayer::play(DramRequestSource source) {
  source_ = std::move(source);
  next_ = source_();
  alarm_.wake_now();
}

void TracePlayer::step(Cycles now) {
  Cycles waits_from = now;
  while (next_ && next_->cycle <= now) {
    // No one else fills the queues, so room that was promised need not be asked for again.
    room_at_ = room_at_ ? *room_at_ : dram_.ready_for(now, next_->address);
    if (*room_at_ > now) {
      break;
    }
    send(now);
    account_.enter(State::kBusy, now);
    waits_from = now + 1_cycles;
    room_at_.reset();
    next_ = fault() ? std::nullopt : source_();
  }
  account_.enter(room_at_ ? State::kMemory : State::kIdle, waits_from);
  alarm_.wake_at(room_at_.value_or(next_ ? next_->cycle : Cycles::max()));
}

std::vector<std::pair<State, Cycles>> TracePlayer::cycles_before(Cycles end) const {
  // A busy cycle is booked whole as it begins, which spares an event.
  const Cycles booked = std::max(end, account_.since());
  auto cycles = account_.before(booked);
  cycles.front().second -= booked - end;
  return cycles;
}

void TracePlayer::send(Cycles now) {
  prepare(payload_, next_->direction, next_->address, nullptr, DramRequest::kSize);
  sc_core::sc_time delay = sc_core::SC_ZERO_TIME;
  memory->b_transport(payload_, delay);
  if (!payload_.is_response_ok()) {
    set_fault({fmt::format("the request for {:#x} got {}", next_->address, payload_.get_response_string())});
  } else if (next_->direction == Direction::kRead) {
    ++reads_;
    read_latency_ += clock().now(delay) - now;
  } else {
    ++writes_;
  }
}

std::optional<Diagnosis> TracePlayer::unfinished() const {
  if (!next_) {
    return std::nullopt;
  }
  return Diagnosis{fmt::format("has sent {} requests, and has more", reads_ + writes_)};
}

}  // namespace systole
