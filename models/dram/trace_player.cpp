#include <fmt/core.h>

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
  bool sent = false;
  Cycles ready;
  while (next_ && (ready = next_->cycle > now ? next_->cycle : dram_.ready_for(now, next_->address)) <= now) {
    send(now);
    sent = true;
    next_ = fault() ? std::nullopt : source_();
  }
  // A cycle in which it sends is busy, and the wait starts with the next.
  if (sent) {
    account_.enter(State::kBusy, now);
    alarm_.wake_at(now + 1_cycles);
  } else {
    account_.enter(next_ && next_->cycle <= now ? State::kMemory : State::kIdle, now);
    alarm_.wake_at(next_ ? ready : Cycles::max());
  }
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
