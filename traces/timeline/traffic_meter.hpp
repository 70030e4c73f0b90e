#pragma once

#include <deque>
#include <functional>
#include <queue>
#include <systole/common/units.hpp>
#include <vector>

namespace systole {

/// Turns the requests that a memory or a link serves into its rate over time.
///
/// Only a request's arrival and its end are known. Taken in the order of their ends, each one's bytes level out the
/// rate before its end, so that waiting in a queue does not look like a burst.
class TrafficMeter {
 public:
  struct Flow {
    Cycles from{};
    Cycles to{};
    double bytes = 0;

    double length() const { return (to - from).real(); }
  };

  /// It gets flows in order, none empty and none overlapping. Short neighbours come joined.
  explicit TrafficMeter(std::function<void(const Flow&)> sink) : sink_(std::move(sink)) {}

  /// The request ends after it arrives, and no later one arrives before `now`.
  void add(const Flow& request, Cycles now);
  void finish();

 private:
  struct EndsLater {
    bool operator()(const Flow& a, const Flow& b) const { return a.to > b.to; }
  };

  void settle_until(Cycles ended, Cycles final);
  void level(const Flow& request);
  void join(const Flow& flow);

  std::function<void(const Flow&)> sink_;
  std::priority_queue<Flow, std::vector<Flow>, EndsLater> requests_;
  std::deque<Flow> levelled_;  ///< Requests that have yet to end may still change these.
  Flow joined_;                ///< The latest that is final, and not yet given out.
  Cycles longest_;
};

}  // namespace systole
