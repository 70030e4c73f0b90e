#include <algorithm>
#include <array>
#include <systole/sm/memory_pipe.hpp>

namespace systole::sm {
namespace {

constexpr unsigned kL1Ways = 8;

/// The sizes that shared memory can be given, in KiB, from the CUDA programming guide.
constexpr std::array<std::uint64_t, 9> kCarveOuts{8, 16, 32, 64, 100, 132, 164, 196, 228};

}  // namespace

MemoryPipe::MemoryPipe(const SmConfig& config, const SmClock& clock)
    : config_(config), clock_(clock), arrivals_(config.requests) {}

void MemoryPipe::attach(LinePath& path, unsigned port) {
  path_ = &path;
  port_ = port;
  port_width_ = path.port_width();
}

void MemoryPipe::carve_out(Bytes shared) {
  const auto* size = std::ranges::lower_bound(kCarveOuts, ceil_div(shared.count(), 1024));
  const Bytes taken = std::min(size == kCarveOuts.end() ? shared : 1_KiB * *size, config_.most_shared);
  l1_.reset(std::max<std::uint64_t>(1, (config_.l1_size - taken).count() / kLineSize / kL1Ways), kL1Ways);
}

Tick& MemoryPipe::claim(Tick& at) {
  Tick& arrival = arrivals_[oldest_];
  oldest_ = oldest_ + 1 == arrivals_.size() ? 0 : oldest_ + 1;
  at = std::max(at, arrival);
  return arrival;
}

Tick MemoryPipe::ticks_on_port(LineRequest request) const {
  return (count_sectors(request.sectors) * kSectorSize + port_width_ - 1) / port_width_;
}

Tick MemoryPipe::fetch(Tick& at, LineRequest request, KernelProfile& profile) {
  Tick& arrival = claim(at);
  const LinePath::Reply reply = path_->read(port_, clock_.cycle_of(at), request);
  profile.l2_misses += reply.missed;
  profile.l2_hits += count_sectors(request.sectors) - reply.missed;
  ++at;
  return arrival = clock_.tick_of(reply.done);
}

Tick MemoryPipe::send(Tick& at, LineRequest request) {
  Tick& arrival = claim(at);
  arrival = clock_.tick_of(path_->write(port_, clock_.cycle_of(at), request));
  at += ticks_on_port(request);
  return arrival;
}

Tick MemoryPipe::cross(Tick& at, PeerPath& peers, const PeerRequest& request) {
  const std::size_t first = oldest_;
  for (const LineRequest& line : request.lines) {
    claim(at);
    at += request.kind == PeerRequest::Kind::kRead ? 1 : ticks_on_port(line);
  }
  const Tick arrival = clock_.tick_of(peers.request(clock_.cycle_of(at), request));
  for (std::size_t i = 0; i < request.lines.size(); ++i) {
    arrivals_[(first + i) % arrivals_.size()] = arrival;
  }
  return arrival;
}

Tick MemoryPipe::access_peer(Tick now, PeerPath& peers, const PeerRequest& request) {
  path_free_ = std::max(path_free_, pass(now, static_cast<unsigned>(request.lines.size())));
  return cross(path_free_, peers, request) + config_.l1_latency.count();
}

Tick MemoryPipe::read(Tick now, std::span<const LineRequest> lines, bool through_l1, KernelProfile& profile) {
  Tick done = now;
  if (!through_l1 && path_ != nullptr) {
    std::ranges::for_each(lines, [this](LineRequest request) { expect(request); });
  }
  for (const LineRequest& request : lines) {
    const Tick at = pass(now, 1);
    const auto miss = [&](unsigned sectors) {
      path_free_ = std::max(path_free_, at);
      return path_ == nullptr ? at : fetch(path_free_, {request.line, static_cast<std::uint8_t>(sectors)}, profile);
    };
    if (!through_l1) {
      done = std::max(done, miss(request.sectors));
      continue;
    }
    SectorTags::Line evicted;
    SectorTags::Line& line = l1_.touch(l1_.set_of(request.line), request.line, evicted);
    const unsigned missing = request.sectors & ~static_cast<unsigned>(line.valid);
    if (missing != 0) {
      line.ready = std::max(line.ready, miss(missing));
      line.valid = (line.valid | missing) & 0xFU;
    }
    profile.l1_misses += count_sectors(missing);
    profile.l1_hits += count_sectors(request.sectors & ~missing);
    done = std::max({done, at, line.ready});
  }
  return done + config_.l1_latency.count();
}

Tick MemoryPipe::write(Tick now, std::span<const LineRequest> lines, bool allocates) {
  Tick done = now;
  for (const LineRequest& request : lines) {
    path_free_ = std::max(path_free_, pass(now, 1));
    done = std::max(done, path_ == nullptr ? path_free_ : send(path_free_, request));
    if (allocates) {
      SectorTags::Line evicted;
      SectorTags::Line& line = l1_.touch(l1_.set_of(request.line), request.line, evicted);
      line.valid = (line.valid | request.sectors) & 0xFU;
    }
  }
  return done + config_.l1_latency.count();
}

Tick MemoryPipe::update(Tick now, LineRequest request, unsigned repeats) {
  path_free_ = std::max(path_free_, pass(now, 1));
  Tick& arrival = claim(path_free_);
  arrival = clock_.tick_of(path_->update(port_, clock_.cycle_of(path_free_), request, repeats));
  path_free_ += ticks_on_port(request);
  return arrival + config_.l1_latency.count();
}

}  // namespace systole::sm
