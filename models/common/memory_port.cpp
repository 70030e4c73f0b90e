#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <systole/common/errors.hpp>
#include <systole/common/memory_port.hpp>
#include <utility>

namespace systole {
namespace {

std::string_view meaning_of(tlm::tlm_response_status status) {
  switch (status) {
    case tlm::TLM_ADDRESS_ERROR_RESPONSE:
      return "no one memory or register holds all of it";
    case tlm::TLM_COMMAND_ERROR_RESPONSE:
      return "the target does not allow that";
    case tlm::TLM_BURST_ERROR_RESPONSE:
      return "the target takes no burst of that shape";
    case tlm::TLM_INCOMPLETE_RESPONSE:
      return "the target gave no response";
    default:
      return "the target answered with an error";
  }
}

}  // namespace

/// A thread that carries one plain burst at a time, through a buffer of its own.
class MemoryPort::Burster {
 public:
  struct Job {
    Direction direction;
    StridedRange range;
    std::byte* data;
    std::uint64_t command;
    std::optional<std::uint64_t> flight;  ///< Its number; none once the port has been cleared.
  };

  explicit Burster(MemoryPort& port) : port_(port), bytes_(port.config_.burst.count()) {
    sc_core::sc_spawn([this] { run(); }, sc_core::sc_gen_unique_name("burst"));
  }

  bool free() const { return !job_; }

  void start(const Job& job) {
    job_ = job;
    if (job.direction == Direction::kWrite && job.data != nullptr) {
      std::memcpy(bytes_.data(), job.data, job.range.width.count());
    }
    started_.notify();
  }

  void abandon() {
    if (job_) {
      job_->flight.reset();
    }
  }

 private:
  [[noreturn]] void run() {
    tlm::tlm_generic_payload payload;
    for (;;) {
      while (!job_) {
        sc_core::wait(started_);
      }
      prepare(payload, job_->direction, job_->range.base, bytes_.data(), job_->range.width);
      sc_core::sc_time delay = sc_core::SC_ZERO_TIME;
      port_.socket_->b_transport(payload, delay);
      if (delay != sc_core::SC_ZERO_TIME) {
        sc_core::wait(delay);
      }
      if (job_->flight) {
        port_.check(payload, job_->range, job_->command);
        if (job_->direction == Direction::kRead && job_->data != nullptr) {
          std::memcpy(job_->data, bytes_.data(), job_->range.width.count());
        }
        Lane& lane = port_.lane(job_->direction);
        lane.flights[*job_->flight - lane.landed].answered = true;
      }
      job_.reset();
      port_.owner_.wake_now();
    }
  }

  MemoryPort& port_;
  std::vector<std::byte> bytes_;
  std::optional<Job> job_;
  sc_core::sc_event started_;
};

MemoryPort::MemoryPort(InitiatorSocket& socket, const CycleClock& clock, Alarm& owner, PortConfig config)
    : socket_(socket), clock_(clock), owner_(owner), config_(std::move(config)), chunk_(new ChunkExtension) {
  chunk_payload_.set_extension(chunk_);
  require(config_.burst >= 1_B && config_.burst <= 1_MiB, socket.name(), "burst must be from 1 byte to 1 MiB");
  require(config_.outstanding >= 1 && config_.outstanding <= 4096, socket.name(), "outstanding must be from 1 to 4096");
  require(config_.chunk >= 8_B && config_.chunk <= 1_GiB, socket.name(), "chunk must be from 8 bytes to 1 GiB");
  require(config_.bandwidth != Bandwidth{}, socket.name(), "bandwidth must be above 0, or absent");
}

MemoryPort::~MemoryPort() = default;

MemoryPort::Ticket MemoryPort::begin(Direction direction, const StridedRange& range, std::span<std::byte> data,
                                     std::uint64_t command, RealBytes* real, bool awaited) {
  Lane& its = lane(direction);
  its.waiting.push_back({range.simplified(), data.empty() ? nullptr : data.data(), command, {}, real, awaited});
  const Ticket ticket{direction, ++its.begun};
  pump(direction);
  return ticket;
}

void MemoryPort::move_on(Direction direction) {
  Lane& its = lane(direction);
  const Cycles now = clock_.now();
  while (!error_) {
    if (!its.flights.empty() && its.flights.front().answered && its.flights.front().done <= now) {
      its.in_flight -= its.flights.front().size;
      its.finished += its.flights.front().ends_transfer ? 1U : 0U;
      its.flights.pop_front();
      ++its.landed;
    } else if (its.waiting.empty() ||
               !(goes_direct(its.waiting.front()) ? send_chunk(direction, now) : send_burst(direction, now))) {
      break;
    }
  }
  if (!error_) {
    wake_for_flights(its);
  }
}

/// A landing matters if it makes room for a transfer that waits, or ends one that is awaited. An answer wakes the owner
/// by itself.
void MemoryPort::wake_for_flights(Lane& lane) {
  Cycles landed;
  for (std::size_t i = 0; i < lane.flights.size() && lane.flights[i].answered; ++i) {
    landed = std::max(landed, lane.flights[i].done);
    if (lane.flights[i].awaited || !lane.waiting.empty()) {
      owner_.wake_at(landed);
      return;
    }
  }
}

bool MemoryPort::goes_direct(const Transfer& transfer) const {
  // Asked for each piece, since a transfer may run on from a direct window into a foreign one.
  const Address next = transfer.sent == Bytes{} ? transfer.range.base : transfer.range.piece(transfer.sent, 1_B).base;
  return std::ranges::any_of(config_.direct, [&](const AddressRange& window) { return window.holds(next); });
}

bool MemoryPort::send_chunk(Direction direction, Cycles now) {
  Lane& its = lane(direction);
  if (its.flights.size() > 1 && its.in_flight - its.flights.back().size >= config_.window()) {
    return false;
  }
  const Transfer& transfer = its.waiting.front();
  const StridedRange piece = transfer.range.piece(transfer.sent, config_.chunk);
  chunk_->shape = piece;
  chunk_->command = transfer.command;
  chunk_->real = transfer.real;
  chunk_->offset = transfer.sent.count();
  prepare(chunk_payload_, direction, piece.base,
          transfer.data == nullptr ? nullptr : transfer.data + transfer.sent.count(), piece.size());
  sc_core::sc_time delay = sc_core::SC_ZERO_TIME;
  socket_->b_transport(chunk_payload_, delay);
  check(chunk_payload_, piece, chunk_->command);
  Flight& flight = depart(its, piece.size(), now);
  flight.done = std::max(flight.done, clock_.now(delay));
  flight.answered = true;
  return true;
}

bool MemoryPort::send_burst(Direction direction, Cycles now) {
  Lane& its = lane(direction);
  if (its.flights.size() >= config_.outstanding) {
    return false;
  }
  auto burster = std::ranges::find_if(its.bursters, &Burster::free);
  if (burster == its.bursters.end()) {
    if (its.bursters.size() >= config_.outstanding) {
      return false;
    }
    burster = its.bursters.insert(burster, std::make_unique<Burster>(*this));
  }
  const Transfer transfer = its.waiting.front();
  const StridedRange piece = transfer.range.piece(transfer.sent, config_.burst);
  const Bytes size = std::min(piece.width, config_.burst - Bytes{piece.base % config_.burst.count()});
  (*burster)->start({direction, StridedRange::contiguous(piece.base, size),
                     transfer.data == nullptr ? nullptr : transfer.data + transfer.sent.count(), transfer.command,
                     its.landed + its.flights.size()});
  depart(its, size, now);
  return true;
}

MemoryPort::Flight& MemoryPort::depart(Lane& lane, Bytes size, Cycles now) {
  Transfer& transfer = lane.waiting.front();
  transfer.sent += size;
  const bool last = transfer.sent == transfer.range.size();
  const bool awaited = last && transfer.awaited;
  if (last) {
    lane.waiting.pop_front();
  }
  Cycles done = now;
  if (config_.bandwidth) {
    const std::uint64_t rate = config_.bandwidth->count();
    const std::uint64_t hertz = clock_.frequency().count();
    lane.port_free = std::max(lane.port_free, scale_up(now.count(), rate, hertz)) + size.count();
    done = Cycles{scale_up(lane.port_free, hertz, rate)};
  }
  lane.in_flight += size;
  lane.moved += size;
  return lane.flights.push_back({done, size, false, last, awaited});
}

void MemoryPort::check(const tlm::tlm_generic_payload& payload, const StridedRange& range, std::uint64_t command) {
  if (!payload.is_response_ok() && !error_) {
    error_ = {command,
              fmt::format("{} of {}: {}", payload.is_read() ? "read" : "write", to_string(range),
                          meaning_of(payload.get_response_status())),
              range, std::exchange(chunk_->unknown, false)};
  }
}

void MemoryPort::clear() {
  for (Lane& its : lanes_) {
    std::ranges::for_each(its.bursters, &Burster::abandon);
    its.waiting.clear();
    its.flights.clear();
    its.in_flight = {};
    its.finished = its.begun;
    its.port_free = 0;
  }
  error_.reset();
}

}  // namespace systole
