#include <algorithm>
#include <systole/timeline/traffic_meter.hpp>

namespace systole {
namespace {

/// Flows are joined up to this length, so that a request is not an event.
constexpr Cycles kShortestFlow{256};

/// Earlier requests may have been served sooner than they were spread, so a flow can displace theirs this far back.
constexpr std::uint64_t kSpansBack = 2;

}  // namespace

void TrafficMeter::add(const Flow& request, Cycles now) {
  longest_ = std::max(longest_, request.to - request.from);
  requests_.push(request);
  settle_until(now, now - std::min(now, longest_ * (1 + kSpansBack)));
}

void TrafficMeter::finish() {
  settle_until(Cycles::max(), Cycles::max());
  if (joined_.bytes > 0) {
    sink_(joined_);
    joined_.bytes = 0;
  }
}

void TrafficMeter::settle_until(Cycles ended, Cycles final) {
  for (; !requests_.empty() && requests_.top().to <= ended; requests_.pop()) {
    level(requests_.top());
  }
  for (; !levelled_.empty() && levelled_.front().to <= final; levelled_.pop_front()) {
    join(levelled_.front());
  }
}

void TrafficMeter::level(const Flow& request) {
  const Cycles arrival = std::max(request.from, joined_.to);
  const Cycles earliest = arrival - std::min(arrival, (request.to - request.from) * kSpansBack);
  const Cycles end = std::max({request.to, arrival + 1_cycles, levelled_.empty() ? Cycles{} : levelled_.back().to});
  Flow flow{end, end, request.bytes};
  while (flow.from > earliest) {
    if (levelled_.empty() || levelled_.back().to < flow.from) {
      if (flow.from <= arrival) {
        break;
      }
      flow.from = std::max(arrival, levelled_.empty() ? Cycles{} : levelled_.back().to);
      continue;
    }
    Flow& before = levelled_.back();
    if (flow.from < flow.to && before.bytes * flow.length() >= flow.bytes * before.length()) {
      break;
    }
    flow.from = std::max(earliest, before.from);
    const double shared = before.bytes * (before.to - flow.from).real() / before.length();
    flow.bytes += shared;
    before.bytes -= shared;
    before.to = flow.from;
    if (before.from == before.to) {
      levelled_.pop_back();
    }
  }
  levelled_.push_back(flow);
}

void TrafficMeter::join(const Flow& flow) {
  if (joined_.bytes > 0 && flow.from - joined_.from < kShortestFlow) {
    joined_ = {joined_.from, flow.to, joined_.bytes + flow.bytes};
    return;
  }
  if (joined_.bytes > 0) {
    sink_(joined_);
  }
  joined_ = flow;
}

}  // namespace systole
