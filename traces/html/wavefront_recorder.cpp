#include <fmt/format.h>

#include <bit>
#include <map>
#include <systole/html/wavefront_recorder.hpp>
#include <systole/report/json_string.hpp>

namespace systole {
namespace {

constexpr unsigned kLongestSide = 16;
constexpr Cycles kMostFrames{1024};
constexpr std::size_t kMostFrameText = 2'000'000;
constexpr std::uint32_t kBusyTag = ~0U;

std::vector<unsigned> spread_over(unsigned count) {
  std::vector<unsigned> chosen;
  for (unsigned i = 0; i < count; i += static_cast<unsigned>(ceil_div(count, kLongestSide))) {
    chosen.push_back(i);
  }
  return chosen;
}

}  // namespace

WavefrontRecorder::WavefrontRecorder(ProbeSet& probes, unsigned rows, unsigned cols, CycleWindow window)
    : probes_(probes),
      array_rows_(rows),
      array_cols_(cols),
      rows_(spread_over(rows)),
      cols_(spread_over(cols)),
      window_(window) {
  // Each PE declares four registers, in the order that the player expects.
  std::map<std::string, std::uint32_t> next_tags;
  for (const unsigned row : rows_) {
    for (const unsigned col : cols_) {
      next_tags.emplace(fmt::format("pe_{}_{}", row, col), static_cast<std::uint32_t>(4 * next_tags.size()));
    }
  }
  for (Probe& probe : probes) {
    if (const auto tag = next_tags.find(probe.declaration().scope); tag != next_tags.end()) {
      probe.listen(*this, tag->second++);
    } else if (probe.declaration().name == "busy") {
      probe.listen(*this, kBusyTag);
    }
  }
  if (window.from > Cycles{}) {
    start(window.from);
  }
}

void WavefrontRecorder::start(Cycles at) {
  started_ = true;
  window_ = {at, std::min(window_.to, at + kMostFrames)};
  probes_.look_at(window_);
}

void WavefrontRecorder::on_value(std::uint32_t tag, Cycles at, std::uint64_t value) {
  if (!started_ && value != 0) {
    start(at);
  }
  if (!started_ || tag == kBusyTag || !window_.holds(at)) {
    return;
  }
  const std::size_t frame = (at - window_.from).count();
  if (frame >= frames_.size() && size_ > kMostFrameText) {
    window_.to = at;
    return;
  }
  frames_.resize(std::max(frames_.size(), frame + 1));
  const std::string change = fmt::format("{}={:.7g} ", tag, std::bit_cast<double>(value));
  frames_[frame] += change;
  size_ += change.size();
}

std::string WavefrontRecorder::json() const {
  if (frames_.empty()) {
    return "null";
  }
  return fmt::format(
      R"({{"unit":{},"array_rows":{},"array_cols":{},"rows":[{}],"cols":[{}],"first":{},"frames":["{}"]}})",
      json_string(probes_.scope()), array_rows_, array_cols_, fmt::join(rows_, ","), fmt::join(cols_, ","),
      window_.from.count(), fmt::join(frames_, R"(",")"));
}

}  // namespace systole
