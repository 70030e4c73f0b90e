#include <algorithm>
#include <systole/sm/sm_core.hpp>
#include <utility>

namespace systole::sm {
namespace {

/// From one copy's last line to the next one's first.
constexpr Tick kCopyGap = 8;

/// As many as a warp's widest access has.
constexpr std::size_t kPeerLinesTogether = 4;

}  // namespace

void CopyEngine::add(Copy copy) {
  if (copies_.empty()) {
    core_.post(std::max(free_, copy.start), [this] { pump(); });
  }
  copies_.push_back(std::move(copy));
}

Tick CopyEngine::send_next(const Copy& copy) {
  MemoryPipe& pipe = core_.pipe();
  const bool reads = copy.direction == Direction::kRead;
  if (copy.peer) {
    using enum PeerRequest::Kind;
    const auto lines = std::span(copy.lines).subspan(sent_, std::min(kPeerLinesTogether, copy.lines.size() - sent_));
    const PeerRequest::Kind writing = copy.reduces ? kReduce : kWrite;
    sent_ += lines.size();
    return pipe.cross(free_, *core_.memory()->peers(), {reads ? kRead : writing, *copy.peer, lines});
  }
  pipe.expect(copy.lines[std::min(sent_ + 4, copy.lines.size() - 1)]);
  const LineRequest line = copy.lines[sent_++];
  KernelProfile& profile = copy.block->grid.profile;
  const std::uint64_t missed = profile.l2_misses;
  const Tick arrival = reads ? pipe.fetch(free_, line, profile) : pipe.send(free_, line);
  copy.block->tally[kSectorsMissed] += profile.l2_misses - missed;
  return arrival;
}

void CopyEngine::pump() {
  for (; !copies_.empty(); copies_.pop_front()) {
    const Copy& copy = copies_.front();
    for (free_ = std::max(free_, copy.start); sent_ < copy.lines.size();) {
      if (free_ >= core_.slice_end()) {
        core_.post(free_, [this] { pump(); });
        return;
      }
      std::size_t line = sent_;
      const Tick arrival = send_next(copy);
      done_ = std::max(done_, arrival);
      for (; line < sent_; ++line) {
        for (SmCore* other : copy.also_to) {
          const Cycles there = other->pipe().receive(core_.clock().cycle_of(arrival),
                                                     count_sectors(copy.lines[line].sectors) * kSectorSize);
          done_ = std::max(done_, core_.clock().tick_of(there));
        }
      }
    }
    copy.finish(free_, std::max(free_, std::exchange(done_, 0)) + core_.config().l1_latency.count());
    sent_ = 0;
    free_ += kCopyGap;
  }
}

}  // namespace systole::sm
