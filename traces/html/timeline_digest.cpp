#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <span>
#include <systole/html/timeline_digest.hpp>
#include <systole/report/json_string.hpp>

namespace systole {
namespace {

// Together about 4 MB of the page at most.
constexpr std::size_t kMostSlices = 150'000;
constexpr std::size_t kSlicesOfAnyTrack = 200;
constexpr std::size_t kMostBinsInAll = 1U << 18U;
constexpr std::size_t kMostLabels = 10'000;
constexpr std::size_t kLongestLabel = 120;

/// From "0" for 0 to "o" for 63.
char letter_for(double level) { return static_cast<char>('0' + std::clamp(std::lround(level), 0L, 63L)); }

}  // namespace

TimelineDigest::TimelineDigest(Cycles from, std::size_t tracks)
    : from_(from), most_bins_(std::min<std::size_t>(kMostBinsInAll / (tracks + 1), 16384)) {}

void TimelineDigest::on_track(const std::string& name) { tracks_.push_back({name}); }

void TimelineDigest::spread(Track& track, Cycles from, Cycles to, State state, double per_cycle) {
  for (; to - from_ > bin_ * most_bins_; bin_ += bin_) {
    for (Track& each : tracks_) {
      std::vector<Bin> wider(ceil_div(each.bins.size(), 2));
      for (std::size_t i = 0; i < each.bins.size(); ++i) {
        std::ranges::transform(wider[i / 2], each.bins[i], wider[i / 2].begin(), std::plus{});
      }
      each.bins = std::move(wider);
    }
  }
  track.bins.resize(std::max<std::size_t>(track.bins.size(), ceil_div((to - from_).count(), bin_.count())));
  for (std::size_t i = (from - from_).count() / bin_.count(); from < to; ++i) {
    const Cycles next = std::min(to, from_ + bin_ * (i + 1));
    track.bins[i][static_cast<std::size_t>(state)] += static_cast<float>((next - from).real() * per_cycle);
    from = next;
  }
}

void TimelineDigest::on_slice(const Slice& slice) {
  if (slice.from == slice.to) {
    return;
  }
  Track& track = tracks_[slice.track];
  spread(track, slice.from, slice.to, slice.state, 1);
  auto& numbers = label_numbers_[static_cast<std::size_t>(slice.state)];
  const std::string_view command = labels_.size() < kMostLabels || numbers.contains(slice.command) ? slice.command : "";
  auto label = numbers.find(command);
  if (label == numbers.end()) {
    label = numbers.emplace(command, labels_.size()).first;
    const bool named = !command.empty() && slice.state == State::kBusy;
    const std::string text = fmt::format("{}{}{}", named ? "" : name_of(slice.state),
                                         named || command.empty() ? "" : ": ", command.substr(0, kLongestLabel));
    labels_.push_back(fmt::format(R"({{"text":{},"state":{}}})", json_string(text), static_cast<int>(slice.state)));
  }
  // Steps come last, and have room of their own, as has a quiet track.
  const bool of_steps = track.name.find('.') == std::string::npos;
  if (!track.cut_short &&
      (slices_ < kMostSlices + (of_steps ? kMostLabels : 0) || track.slices.size() < 3 * kSlicesOfAnyTrack)) {
    ++slices_;
    track.slices.insert(track.slices.end(),
                        {(slice.from - track.exact_to).count(), (slice.to - slice.from).count(), label->second});
    track.exact_to = slice.to;
  } else if (!track.cut_short) {
    track.cut_short = true;
    track.exact_to = slice.from;
  }
}

void TimelineDigest::on_traffic(const Traffic& traffic) {
  Track& track = tracks_[traffic.track];
  track.has_traffic = true;
  spread(track, traffic.from, traffic.to, State::kIdle, traffic.bytes / (traffic.to - traffic.from).real());
}

std::string TimelineDigest::json_of(const Track& track, Cycles end) const {
  std::string busy;
  std::string stalled;
  std::string cause;
  for (const Bin& bin : std::span(track.bins).first(track.cut_short ? track.bins.size() : 0)) {
    const auto stalls = std::span(bin).subspan(2);
    busy += letter_for(63 * static_cast<double>(bin[1]) / bin_.real());
    stalled += letter_for(63 * std::accumulate(stalls.begin(), stalls.end(), 0.0) / bin_.real());
    cause += static_cast<char>('2' + (std::ranges::max_element(stalls) - stalls.begin()));
  }
  return fmt::format(R"({{"name":{},"exact_to":{},"slices":[{}],"busy":{},"stalled":{},"cause":{}}})",
                     json_string(track.name), (track.cut_short ? track.exact_to : end).count(),
                     fmt::join(track.slices, ","), json_string(busy), json_string(stalled), json_string(cause));
}

std::string TimelineDigest::json(Cycles end, std::size_t units_left_out) const {
  constexpr std::size_t kMostRates = 12;
  std::vector<std::string> tracks;
  std::vector<std::string> rates;
  for (const Track& track : tracks_) {
    if (!track.bins.empty()) {
      tracks.insert(track.name.find('.') == std::string::npos ? tracks.begin() : tracks.end(), json_of(track, end));
    }
    if (track.has_traffic && rates.size() < kMostRates) {
      std::vector<float> bytes(track.bins.size());
      std::ranges::transform(track.bins, bytes.begin(), [](const Bin& bin) { return bin[0]; });
      rates.push_back(fmt::format(R"({{"name":{},"bytes":[{:.4g}]}})", json_string(track.name), fmt::join(bytes, ",")));
    }
  }
  return fmt::format(
      R"({{"from":{},"to":{},"bin":{},"left_out":{},"states":["{}"],"labels":[{}],"tracks":[{}],"rates":[{}]}})",
      from_.count(), end.count(), bin_.count(), units_left_out, fmt::join(kStateNames, R"(",")"),
      fmt::join(labels_, ","), fmt::join(tracks, ","), fmt::join(rates, ","));
}

}  // namespace systole
