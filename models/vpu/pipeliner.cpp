#include <algorithm>
#include <map>
#include <numeric>
#include <systole/vpu/pipeliner.hpp>

namespace systole::vpu {
namespace {

constexpr unsigned kNone = Graph::kNone;

unsigned latency(const VpuConfig& config, Slot slot) {
  return static_cast<unsigned>(slots_of(config, slot).latency.count());
}

/// Gives each node the first cycle in which its inputs are ready and a slot is free in every overlapping iteration.
class Placer {
 public:
  /// With interval 0, iterations do not overlap.
  Placer(const Graph& graph, const VpuConfig& config, Pace pace, unsigned interval)
      : graph_(graph),
        config_(config),
        pace_(pace),
        interval_(interval),
        times_(graph.nodes.size(), kNone),
        taken_(interval) {}

  std::vector<unsigned> run() {
    for (unsigned i = 0; i < graph_.nodes.size(); ++i) {
      if (graph_.nodes[i].loop == starts_.size()) {
        open(graph_.loops[starts_.size()]);
      }
      if (!lazy(i)) {
        place(i, pace_ == Pace::kInOrder && i > 0 ? times_[i - 1] : 0);
      }
    }
    for (unsigned i = 0; i < graph_.nodes.size(); ++i) {
      if (times_[i] == kNone) {
        place(i, 0);
      }
    }
    return std::move(times_);
  }

 private:
  /// A load or an index waits for no value, so it is placed just in time for its first user.
  bool lazy(unsigned i) const { return pace_ != Pace::kInOrder && graph_.nodes[i].makers.empty(); }

  unsigned done(unsigned i) const { return times_[i] + latency(config_, graph_.nodes[i].slot); }

  void open(const Graph::Loop& loop) {
    double start = pace_ == Pace::kDense && !starts_.empty() ? starts_.back() + spans_.back() : 0;
    for (const unsigned input : loop.inputs) {
      start = times_[input] == kNone ? start : std::max<double>(start, done(input));
    }
    double span = pace_ == Pace::kSpread ? interval_ : 0;
    for (const Slot slot : kSlots) {
      span = std::max(span, static_cast<double>(loop.operations[index_of(slot)]) / slots_of(config_, slot).count);
    }
    starts_.push_back(start);
    spans_.push_back(loop.accumulates ? std::max<double>(span, loop.trips * latency(config_, Slot::kAlu)) : span);
  }

  unsigned release(const Graph::Node& node) const {
    if (node.loop == kNone) {
      return 0;
    }
    const unsigned position = node.operation.column * graph_.jam + node.operation.group;
    return static_cast<unsigned>(starts_[node.loop] +
                                 spans_[node.loop] * position / (graph_.loops[node.loop].trips * graph_.jam));
  }

  /// When node `i` lets a user, or a later access to the same bytes, issue.
  unsigned clear_of(unsigned i, bool uses_value) const {
    return uses_value || graph_.nodes[i].slot == Slot::kStore ? done(i) : times_[i] + 1;
  }

  void place(unsigned i, unsigned time) {
    const Graph::Node& node = graph_.nodes[i];
    time = std::max(time, release(node));
    const auto wait_for = [&](unsigned other, bool uses_value, bool place_lazy) {
      if (other == kNone) {
        return;
      }
      if (times_[other] == kNone && place_lazy) {
        place(other, time - std::min(time, latency(config_, graph_.nodes[other].slot)));
      }
      if (times_[other] != kNone) {
        time = std::max(time, clear_of(other, uses_value));
      }
    };
    for (const bool place_lazy : {false, true}) {
      std::ranges::for_each(node.makers, [&](unsigned other) { wait_for(other, true, place_lazy); });
      std::ranges::for_each(node.after, [&](unsigned other) { wait_for(other, false, place_lazy); });
    }
    while (taken(time, node.slot) == slots_of(config_, node.slot).count) {
      ++time;
    }
    ++taken(time, node.slot);
    times_[i] = time;
  }

  unsigned& taken(unsigned time, Slot slot) {
    if (interval_ == 0 && time >= taken_.size()) {
      taken_.resize(time + 1);
    }
    return taken_[interval_ == 0 ? time : time % interval_][index_of(slot)];
  }

  const Graph& graph_;
  const VpuConfig& config_;
  Pace pace_;
  unsigned interval_;
  std::vector<unsigned> times_;
  std::vector<PerSlot<unsigned>> taken_;
  std::vector<double> starts_;
  std::vector<double> spans_;
};

/// The cycles of a rotating register file, seen from one iteration, form a circle of registers * interval. A value
/// in register r holds an arc of it, which starts r intervals after the cycle in which the value arrives.
class Circle {
 public:
  explicit Circle(std::uint64_t size) : size_(size) {}

  bool claim(std::uint64_t start, std::uint64_t length) {
    start %= size_;
    const std::uint64_t end = start + length;
    if (length > size_ || !free(start, std::min(end, size_)) || (end > size_ && !free(0, end - size_))) {
      return false;
    }
    arcs_[start] = std::min(end, size_);
    if (end > size_) {
      arcs_[0] = end - size_;
    }
    return true;
  }

 private:
  bool free(std::uint64_t start, std::uint64_t end) const {
    const auto next = arcs_.lower_bound(end);
    return next == arcs_.begin() || std::prev(next)->second <= start;
  }

  std::uint64_t size_;
  std::map<std::uint64_t, std::uint64_t> arcs_;
};

/// A value holds its register from the cycle it arrives in to that of its last use.
struct Life {
  unsigned node;
  unsigned start;
  unsigned cycles;
};

std::vector<Life> lives_of(const Graph& graph, const VpuConfig& config, const std::vector<unsigned>& times) {
  std::vector<unsigned> last_use(times.size());
  for (unsigned i = 0; i < times.size(); ++i) {
    for (const unsigned maker : graph.nodes[i].makers) {
      if (maker != kNone) {
        last_use[maker] = std::max(last_use[maker], times[i]);
      }
    }
  }
  std::vector<Life> lives;
  for (unsigned i = 0; i < times.size(); ++i) {
    if (graph.nodes[i].operation.result.kind == Register::Kind::kRotating) {
      const unsigned start = times[i] + latency(config, graph.nodes[i].slot);
      lives.push_back({i, start, std::max(start, last_use[i]) + 1 - start});
    }
  }
  return lives;
}

/// The number of each node's rotating register, by first fit, longest lives first.
std::optional<std::vector<unsigned>> allocate(std::vector<Life> lives, std::size_t nodes, std::uint64_t interval,
                                              unsigned registers) {
  const auto add = [](std::uint64_t sum, const Life& life) { return sum + life.cycles; };
  if (std::accumulate(lives.begin(), lives.end(), std::uint64_t{0}, add) > interval * registers) {
    return std::nullopt;
  }
  std::ranges::sort(
      lives, [](const Life& a, const Life& b) { return std::pair{b.cycles, a.node} < std::pair{a.cycles, b.node}; });
  std::vector<unsigned> numbers(nodes);
  Circle circle(interval * registers);
  for (const Life& life : lives) {
    unsigned tried = 0;
    while (tried < registers && !circle.claim(life.start % interval + tried * interval, life.cycles)) {
      ++tried;
    }
    if (tried == registers) {
      return std::nullopt;
    }
    numbers[life.node] = static_cast<unsigned>((tried + registers - life.start / interval % registers) % registers);
  }
  return numbers;
}

std::optional<Stage> attempt(const Graph& graph, const VpuConfig& config, unsigned registers, Pace pace,
                             unsigned interval) {
  const std::vector<unsigned> times = Placer(graph, config, pace, interval).run();
  Stage stage;
  for (unsigned i = 0; i < times.size(); ++i) {
    stage.length = std::max(stage.length, times[i] + latency(config, graph.nodes[i].slot));
  }
  stage.interval = interval == 0 ? stage.length : interval;
  const auto numbers = allocate(lives_of(graph, config, times), times.size(), stage.interval, registers);
  if (!numbers) {
    return std::nullopt;
  }
  const auto number = [&](Register& which, unsigned maker) {
    which.number = which.kind == Register::Kind::kRotating ? (*numbers)[maker] : which.number;
  };
  for (unsigned i = 0; i < times.size(); ++i) {
    Operation& operation = stage.operations.emplace_back(graph.nodes[i].operation);
    operation.time = times[i];
    number(operation.result, i);
    for (std::size_t source = 0; source < operation.sources.size(); ++source) {
      number(operation.sources[source], graph.nodes[i].makers[source]);
    }
  }
  return stage;
}

}  // namespace

std::optional<Stage> sequence(const Graph& graph, const VpuConfig& config, unsigned registers, Pace pace) {
  return attempt(graph, config, registers, pace, 0);
}

std::optional<Stage> pipeline(const Graph& graph, const VpuConfig& config, unsigned registers, Pace pace) {
  unsigned bound = graph.carries ? latency(config, Slot::kAlu) : 1;
  for (const Slot slot : kSlots) {
    const auto count = static_cast<std::uint64_t>(std::ranges::count(graph.nodes, slot, &Graph::Node::slot));
    bound = std::max(bound, static_cast<unsigned>(ceil_div(count, slots_of(config, slot).count)));
  }
  // The steps widen, so that a hopeless search ends soon.
  for (unsigned interval = bound; interval <= 8 * bound + 64; interval += 1 + bound / 64 + (interval - bound) / 4) {
    if (std::optional<Stage> stage = attempt(graph, config, registers, pace, interval)) {
      return stage;
    }
  }
  return std::nullopt;
}

}  // namespace systole::vpu
