#include <algorithm>
#include <systole/sm/sm_core.hpp>
#include <utility>

namespace systole::sm {
namespace {

/// From one copy's last line to the next one's first.
constexpr Tick kCopyGap = 8;

}  // namespace

void CopyEngine::add(Copy copy) {
  if (copies_.empty()) {
    core_.post(std::max(free_, copy.start), [this] { pump(); });
  }
  copies_.push_back(std::move(copy));
}

void CopyEngine::pump() {
  MemoryPipe& pipe = core_.pipe();
  for (; !copies_.empty(); copies_.pop_front()) {
    const Copy& copy = copies_.front();
    for (free_ = std::max(free_, copy.start); sent_ < copy.lines.size(); ++sent_) {
      if (free_ >= core_.slice_end()) {
        core_.post(free_, [this] { pump(); });
        return;
      }
      pipe.expect(copy.lines[std::min(sent_ + 4, copy.lines.size() - 1)]);
      const LineRequest line = copy.lines[sent_];
      const std::uint64_t missed = copy.block->grid.profile.l2_misses;
      const Tick arrival = copy.direction == Direction::kRead ? pipe.fetch(free_, line, copy.block->grid.profile)
                                                              : pipe.send(free_, line);
      copy.block->tally[kSectorsMissed] += copy.block->grid.profile.l2_misses - missed;
      done_ = std::max(done_, arrival);
      for (SmCore* other : copy.also_to) {
        const Cycles there =
            other->pipe().receive(core_.clock().cycle_of(arrival), count_sectors(line.sectors) * kSectorSize);
        done_ = std::max(done_, core_.clock().tick_of(there));
      }
    }
    copy.finish(free_, std::max(free_, std::exchange(done_, 0)) + core_.config().l1_latency.count());
    sent_ = 0;
    free_ += kCopyGap;
  }
}

}  // namespace systole::sm
