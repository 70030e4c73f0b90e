#include <algorithm>
#include <map>
#include <queue>
#include <systole/gpu/sampling/extrapolation.hpp>

namespace systole::sampling {
namespace {

using Lap = sm::LoopRecord::Lap;

Amounts amounts_of(const sm::Tally& tally) {
  Amounts amounts{};
  std::ranges::transform(tally, amounts.begin(), [](std::uint64_t count) { return static_cast<double>(count); });
  return amounts;
}

void add(Amounts& to, const Amounts& what, double times = 1) {
  for (std::size_t i = 0; i < to.size(); ++i) {
    to[i] += what[i] * times;
  }
}

/// The mean of some laps.
struct Pace {
  Amounts sum{};
  double laps = 0;

  void include(const Lap& from, const Lap& to, std::size_t count) {
    add(sum, amounts_of(to.tally));
    add(sum, amounts_of(from.tally), -1);
    laps += static_cast<double>(count);
  }
  void add_to(Amounts& amounts, double count) const { add(amounts, sum, laps == 0 ? 0 : count / laps); }
};

/// One block's laps are noisy, so those of blocks that ran in like conditions are pooled.
class Paces {
 public:
  struct Conditions {
    std::size_t wave;
    unsigned neighbours;
    auto operator<=>(const Conditions&) const = default;
  };

  void include(Conditions conditions, bool warm, const Lap& from, const Lap& to, std::size_t count) {
    any_.include(from, to, count);
    if (warm) {
      warm_[conditions.neighbours].include(from, to, count);
      pooled_[conditions].include(from, to, count);
    }
  }

  const Pace& under(Conditions conditions) const {
    if (const auto found = pooled_.find(conditions); found != pooled_.end()) {
      return found->second;
    }
    const auto found = warm_.find(conditions.neighbours);
    return found != warm_.end() ? found->second : any_;
  }

  const Pace& overall() const { return any_; }

 private:
  std::map<Conditions, Pace> pooled_;
  std::map<unsigned, Pace> warm_;
  Pace any_;
};

/// Calls visit(laps) for each time that the inner loop ran.
template <class Visit>
void for_each_pass(const sm::LoopRecord& loops, Visit&& visit) {
  for (auto first = loops.laps.begin(); first != loops.laps.end();) {
    first = std::find_if(first, loops.laps.end(), [](const Lap& lap) { return lap.level == 0; });
    const auto last = std::find_if(first, loops.laps.end(), [](const Lap& lap) { return lap.level != 0; });
    if (first != last) {
      visit(std::span(first, last));
    }
    first = last;
  }
}

/// Gives each simulated block the laps that it left out.
class LoopFiller {
 public:
  LoopFiller(const Sample& sample, const std::vector<BlockHistory>& histories) : wave_size_(sample.wave_size) {
    for (std::size_t place = 0; place < histories.size(); ++place) {
      if (sample.limits_at(place) == sample.steady_limits) {
        learn(place, histories[place]);
      }
    }
  }

  const Pace& inner_pace() const { return inner_.overall(); }

  Amounts whole(std::size_t place, const BlockHistory& history) const {
    Amounts amounts = amounts_of(history.total);
    const auto inner = static_cast<double>(history.loops.omitted[0]);
    const auto outer = static_cast<double>(history.loops.omitted[1]);
    std::optional<Paces::Conditions> first;
    for_each_pass(history.loops, [&](std::span<const Lap> laps) {
      inner_.under(conditions_of(place, laps)).add_to(amounts, inner);
      first = first.value_or(conditions_of(place, laps));
    });
    outer_.under({0, 0}).add_to(amounts, outer);
    if (first) {
      inner_.under(*first).add_to(amounts, outer * inner);
    }
    return amounts;
  }

 private:
  Paces::Conditions conditions_of(std::size_t place, std::span<const Lap> laps) const {
    return {place / wave_size_, laps[laps.size() / 2].neighbours};
  }

  void learn(std::size_t place, const BlockHistory& history) {
    const auto warm = [&](const Lap& lap) { return lap.tally[sm::kTime] >= history.warm_from; };
    // A pipeline fills in a loop's first laps and drains in its last, so only the middle is steady.
    for_each_pass(history.loops, [&](std::span<const Lap> laps) {
      const std::size_t from = laps.size() / 3;
      const std::size_t to = laps.size() - 1 - laps.size() / 5;
      if (laps.size() >= 8) {
        inner_.include(conditions_of(place, laps), warm(laps[from]), laps[from], laps[to], to - from);
      }
    });
    const Lap* before = nullptr;
    for (const Lap& lap : history.loops.laps) {
      if (lap.level == 1 && before != nullptr) {
        outer_.include({0, 0}, warm(*before) && before != history.loops.laps.data(), *before, lap, 1);
      }
      before = lap.level == 1 ? &lap : before;
    }
  }

  std::uint64_t wave_size_;
  Paces inner_;
  Paces outer_;
};

/// The same for a block that keeps step with others, and does the same work in each step. Its pace is pooled with those
/// of the blocks that took about as long, since the slowest of many noisy paces would be too slow, while blocks on
/// slower links do lag. The first step fills the pipeline and the last drains it, so they count only among few.
Amounts whole_in_step(const Sample& sample, const BlockHistory& history, const std::vector<BlockHistory>& all) {
  constexpr double kAlike = 1.3;
  const Amounts own = amounts_of(history.total);
  Pace pace;
  for (const BlockHistory& other : all) {
    const std::vector<Lap>& laps = other.loops.laps;
    const auto time = static_cast<double>(other.total[sm::kTime]);
    if (laps.size() >= 2 && time <= own[sm::kTime] * kAlike && own[sm::kTime] <= time * kAlike) {
      const std::size_t first = laps.size() > 2 ? 1 : 0;
      const std::size_t last = laps.size() - (laps.size() > 4 ? 2 : 1);
      pace.include(laps[first], laps[last], last - first);
    }
  }
  const auto omitted = static_cast<double>(history.loops.omitted[0]);
  Amounts paced = own;
  pace.add_to(paced, omitted);
  Amounts amounts = own;
  add(amounts, own, omitted / sample.other_limits[0]);
  amounts[sm::kTime] = paced[sm::kTime];
  return amounts;
}

/// Predicts a block that was left out from its steps, by a line through the steady ones.
class BlockFiller {
 public:
  BlockFiller(const Sample& sample, const std::vector<Amounts>& blocks, const Pace& pace) {
    const auto count = static_cast<double>(sample.steady_to - sample.steady_from);
    for (std::size_t place = sample.steady_from; place < sample.steady_to; ++place) {
      add(mean_, blocks[place], 1 / count);
      mean_steps_ += sample.steps[sample.kept[place]] / count;
    }
    Pace fitted;
    for (std::size_t place = sample.steady_from; place < sample.steady_to; ++place) {
      const double excess = sample.steps[sample.kept[place]] - mean_steps_;
      add(fitted.sum, blocks[place], excess);
      fitted.laps += excess * excess;
    }
    (fitted.laps > count / 16 ? fitted : pace).add_to(slope_, 1);
  }

  Amounts predict(std::uint32_t steps) const {
    Amounts amounts = mean_;
    add(amounts, slope_, steps - mean_steps_);
    return amounts;
  }

 private:
  Amounts mean_{};
  double mean_steps_ = 0;
  Amounts slope_{};
};

/// Gives each block to the place that is free first, as the block scheduler does.
class Schedule {
 public:
  explicit Schedule(std::uint64_t places) : free_(std::greater{}, std::vector<double>(places)) {}

  void run(const Amounts& block) {
    add(total_, block);
    const double ends = free_.top() + std::max(0.0, block[sm::kTime]);
    end_ = std::max(end_, ends);
    free_.pop();
    free_.push(ends);
  }

  double end() const { return end_; }
  const Amounts& total() const { return total_; }

 private:
  std::priority_queue<double, std::vector<double>, std::greater<>> free_;
  double end_ = 0;
  Amounts total_{};
};

}  // namespace

Estimate extrapolate(const Sample& sample, const std::vector<BlockHistory>& histories) {
  const LoopFiller loops(sample, histories);
  Schedule simulated(sample.wave_size);
  std::vector<Amounts> blocks;
  for (const BlockHistory& history : histories) {
    simulated.run(amounts_of(history.total));
    blocks.push_back(sample.in_step ? whole_in_step(sample, history, histories) : loops.whole(blocks.size(), history));
  }
  const BlockFiller others(sample, blocks, loops.inner_pace());
  Schedule whole(sample.wave_size);
  for (std::uint64_t cluster = 0, place = 0; cluster < sample.steps.size(); ++cluster) {
    const bool kept = place < blocks.size() && sample.kept[place] == cluster;
    whole.run(kept ? blocks[place++] : others.predict(sample.steps[cluster]));
  }
  Estimate estimate{std::max(0.0, whole.end() - simulated.end())};
  for (std::size_t i = 0; i < sm::kMeasures; ++i) {
    estimate.ratios[i] = simulated.total()[i] == 0 ? 1 : std::max(1.0, whole.total()[i] / simulated.total()[i]);
  }
  return estimate;
}

}  // namespace systole::sampling
