#pragma once

#include <array>
#include <map>
#include <string>
#include <systole/common/probe.hpp>
#include <systole/timeline/activity.hpp>
#include <vector>

namespace systole {

/// As much of a timeline as a page can hold: the first slices one by one, and the whole run in bins, which widen as it
/// goes on.
class TimelineDigest : public ActivityListener {
 public:
  static constexpr std::size_t kMostUnits = 256;

  /// For about so many tracks.
  TimelineDigest(Cycles from, std::size_t tracks);

  bool wants_details() const override { return false; }
  void on_track(const std::string& name) override;
  void on_slice(const Slice& slice) override;
  void on_arrow(const Arrow& /*arrow*/) override {}
  void on_traffic(const Traffic& traffic) override;

  /// What timeline.js reads. Tracks on which nothing happened are left out.
  std::string json(Cycles end, std::size_t units_left_out) const;

 private:
  /// Cycles in each state. Bytes take the place of idle ones.
  using Bin = std::array<float, kStateNames.size()>;

  struct Track {
    std::string name;
    std::vector<std::uint64_t> slices{};  ///< The gap before each, its length and its label.
    Cycles exact_to{};
    bool cut_short = false;
    bool has_traffic = false;
    std::vector<Bin> bins{};
  };

  void spread(Track& track, Cycles from, Cycles to, State state, double per_cycle);
  std::string json_of(const Track& track, Cycles end) const;

  Cycles from_;
  std::size_t most_bins_;
  Cycles bin_{1};
  std::size_t slices_ = 0;
  std::vector<Track> tracks_;
  std::array<std::map<std::string, std::size_t, std::less<>>, kStateNames.size()> label_numbers_;
  std::vector<std::string> labels_;  ///< As JSON.
};

}  // namespace systole
