#include <algorithm>
#include <systole/compiler/gpu/stream_order.hpp>

namespace systole::compiler::cuda {
namespace {

/// Of each stream. It keeps the time linear in a plan's length.
constexpr std::size_t kWorkRemembered = 128;

bool conflict(std::span<const Touch> some, std::span<const Touch> others) {
  return std::ranges::any_of(some, [&](const Touch& one) {
    return std::ranges::any_of(others, [&](const Touch& other) {
      return one.buffer == other.buffer && one.from < other.to && other.from < one.to && (one.writes || other.writes);
    });
  });
}

}  // namespace

std::vector<std::size_t> StreamOrder::waits_of(Stream stream, std::span<const Touch> touches) {
  const auto own = static_cast<std::size_t>(stream);
  std::vector<std::size_t> waits;
  for (std::size_t other = 0; other < kStreams; ++other) {
    if (other == own) {
      continue;
    }
    History& history = histories_[other];
    std::optional<std::size_t>& awaited = history.awaited[own];
    const auto found = std::find_if(history.recent.rbegin(), history.recent.rend(), [&](const Work& work) {
      return work.last_step <= awaited || conflict(work.touches, touches);
    });
    const std::optional<std::size_t> latest = found == history.recent.rend() ? history.forgotten : found->last_step;
    if (latest > awaited) {
      awaited = latest;
      waits.push_back(*latest);
    }
  }
  return waits;
}

void StreamOrder::add(Stream stream, std::size_t last_step, std::vector<Touch> touches) {
  History& history = histories_[static_cast<std::size_t>(stream)];
  history.recent.push_back({last_step, std::move(touches)});
  if (history.recent.size() > kWorkRemembered) {
    history.forgotten = history.recent.front().last_step;
    history.recent.pop_front();
  }
}

bool StreamOrder::collective_may_run() const {
  const History& history = histories_[static_cast<std::size_t>(Stream::kCollectives)];
  return !history.recent.empty() &&
         history.recent.back().last_step > history.awaited[static_cast<std::size_t>(Stream::kKernels)];
}

}  // namespace systole::compiler::cuda
