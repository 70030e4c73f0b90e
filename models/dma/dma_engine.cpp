#include <algorithm>
#include <systole/common/errors.hpp>
#include <systole/dma/dma_engine.hpp>
#include <systole/dma/dma_ranges.hpp>

namespace systole {

DmaEngine::DmaEngine(const sc_core::sc_module_name& name, const Config& config, SharedClock clock)
    : CommandUnit(name, "dma", config.clock, std::move(clock), config.port, {config.queue_depth, hal::dma::kFields},
                  {State::kSemaphore, State::kStartup, State::kHazard}),
      startup_(config.startup),
      pool_(config.values),
      source_probe_(declare_probe({"source", ProbeKind::kAddress})),
      destination_probe_(declare_probe({"destination", ProbeKind::kAddress})) {
  require(config.startup <= kLongestDelay, this->name(), "startup must be at most 2^40 cycles");
}

std::optional<std::string> DmaEngine::decode(Command& command) const {
  const DmaRanges ranges(command.as<hal::DmaCommand>());
  if (auto problem = ranges.problem(true)) {
    return problem;
  }
  command.reads = {ranges.source};
  command.writes = {ranges.destination};
  command.startup = startup_;
  if (const auto& bandwidth = port().config().bandwidth) {
    command.least = Cycles{scale_up(ranges.source.size().count(), clock().frequency().count(), bandwidth->count())};
  }
  return std::nullopt;
}

double DmaEngine::load(const UnitRecord& /*record*/, Cycles end) const {
  const auto& bandwidth = port().config().bandwidth;
  const double seconds = end.real() / clock().frequency().real();
  return bandwidth ? port().moved(Direction::kRead).real() / bandwidth->real() / seconds : 0;
}

State DmaEngine::work(Cycles now) {
  while (retire_chunk(now) || write_chunk(now) || read_chunk(now) || accept_command(now)) {
  }
  if (!copies_.empty() && copies_.front().begins > now) {
    alarm().wake_at(copies_.front().begins);
  }
  if (!chunks_.empty()) {
    // With nothing left to read, it would have gone on to the next command.
    const bool read_all = copies_.empty() && writing_ == chunks_.size();
    return read_all && blocked() == State::kHazard ? State::kHazard : State::kBusy;
  }
  return copies_.empty() ? blocked() : State::kStartup;
}

bool DmaEngine::accept_command(Cycles now) {
  const Command* command = take(now);
  if (command != nullptr) {
    copies_.push_back({command->id, command->reads[0], command->writes[0], now + startup_});
  }
  return command != nullptr;
}

bool DmaEngine::read_chunk(Cycles now) {
  // Enough to keep the port's window full in both directions.
  const Bytes buffer = (port().config().window() + port().config().chunk) * 2;
  if (copies_.empty() || copies_.front().begins > now || held_ >= buffer) {
    return false;
  }
  Copy& copy = copies_.front();
  const StridedRange source = copy.source.piece(copy.asked, port().config().chunk);
  const StridedRange destination = copy.destination.piece(copy.asked, port().config().chunk);
  copy.asked += source.size();
  held_ += source.size();
  const bool last = copy.asked == copy.source.size();
  Chunk& chunk = chunks_.emplace_back(Chunk{copy.command, destination, pool_.take(source.size()), {}, last});
  chunk.real.source = source.base;
  chunk.ticket = port().read(source, chunk.data.bytes(), copy.command, &chunk.real);
  source_probe_.set(now, source.base);
  if (last) {
    copies_.pop_front();
  }
  return true;
}

bool DmaEngine::write_chunk(Cycles now) {
  if (writing_ == chunks_.size() || !port().done(chunks_[writing_].ticket)) {
    return false;
  }
  Chunk& chunk = chunks_[writing_++];
  chunk.ticket = port().write(chunk.destination, chunk.data.bytes(), chunk.command, &chunk.real);
  destination_probe_.set(now, chunk.destination.base);
  return true;
}

bool DmaEngine::retire_chunk(Cycles now) {
  if (writing_ == 0 || !port().done(chunks_.front().ticket)) {
    return false;
  }
  Chunk& chunk = chunks_.front();
  held_ -= chunk.destination.size();
  pool_.give_back(chunk.data);
  if (chunk.ends_command) {
    finish(now);
  }
  chunks_.pop_front();
  --writing_;
  return true;
}

void DmaEngine::drop_work() {
  copies_.clear();
  chunks_.clear();
  writing_ = 0;
  held_ = {};
}

}  // namespace systole
