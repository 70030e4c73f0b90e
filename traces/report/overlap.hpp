#pragma once

#include <functional>
#include <string_view>
#include <systole/common/probe.hpp>
#include <systole/common/timeline.hpp>
#include <vector>

namespace systole {

/// Measures how much of each chip's communication its compute hides, from their units' `busy` probes.
class Overlap : private ProbeListener {
 public:
  enum class Activity : std::uint8_t { kCommunication, kCompute };

  struct Totals {
    Cycles communication;
    Cycles exposed;  ///< Those of its cycles in which the chip computed nothing.
  };

  /// It must outlive the simulation, whose present cycle `now` gives.
  Overlap(unsigned chips, std::function<Cycles()> now) : chips_(chips), now_(std::move(now)) {}

  void watch(ProbeSet& unit, unsigned chip, Activity activity, std::string_view probe_name = "busy");
  void add(unsigned chip, Activity activity, Cycles from, Cycles to);

  /// For the mean chip.
  Totals mean_before(Cycles end) const;

 private:
  struct Chip {
    Timeline communication;
    Timeline compute;
    Timeline either;
    std::vector<Cycles> rises;  ///< Of the probes that are high.
  };

  struct Source {
    unsigned chip;
    Activity activity;
    Cycles rise = Cycles::max();
  };

  void on_value(std::uint32_t tag, Cycles at, std::uint64_t value) override;
  void on_span(std::uint32_t tag, Cycles from, Cycles to) override;

  std::vector<Chip> chips_;
  std::vector<Source> sources_;
  std::function<Cycles()> now_;
};

}  // namespace systole
