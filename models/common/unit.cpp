#include <algorithm>
#include <systole/common/unit.hpp>

namespace systole {

Unit::Unit(const sc_core::sc_module_name& name, std::string_view kind, Frequency frequency, SharedClock clock)
    : sc_module(name),
      kind_(kind),
      clock_(shared_or_own(std::move(clock), frequency, this->name())),
      probes_(this->name()) {}

UnitRecord Unit::record(Cycles end) const {
  UnitRecord result{name(), std::string(kind_), cycles_before(end), {}};
  for (const Counter& counter : counters_) {
    result.counters.emplace_back(counter.name, counter.read());
  }
  const auto idle = std::ranges::find(result.cycles, State::kIdle, &std::pair<State, Cycles>::first);
  for (std::size_t i = 0; i < extrapolated_.cycles.size(); ++i) {
    const Cycles moved = std::min(extrapolated_.cycles[i].second, idle->second);
    idle->second -= moved;
    result.cycles[i].second += moved;
  }
  for (std::size_t i = 0; i < extrapolated_.counters.size(); ++i) {
    result.counters[i].second += extrapolated_.counters[i].second;
  }
  result.load = end == Cycles{} ? 0 : load(result, end);
  return result;
}

void Unit::extrapolate(const UnitRecord& from, const UnitRecord& to, double more_time, double more_work) {
  const auto growth = [](std::uint64_t before, std::uint64_t after, double times) {
    return static_cast<std::uint64_t>(static_cast<double>(after - std::min(before, after)) * times);
  };
  extrapolated_.cycles.resize(to.cycles.size());
  extrapolated_.counters.resize(to.counters.size());
  for (std::size_t i = 0; i < to.cycles.size(); ++i) {
    extrapolated_.cycles[i].second +=
        Cycles{growth(from.cycles[i].second.count(), to.cycles[i].second.count(), more_time)};
  }
  for (std::size_t i = 0; i < to.counters.size(); ++i) {
    extrapolated_.counters[i].second += growth(from.counters[i].second, to.counters[i].second, more_work);
  }
}

double Unit::load(const UnitRecord& record, Cycles end) const {
  return record.cycles_in(State::kBusy).real() / end.real();
}

void Unit::declare_counter(std::string_view counter_name, std::function<std::uint64_t()> read) {
  counters_.push_back({counter_name, std::move(read)});
}

void Unit::set_fault(Diagnosis diagnosis) {
  if (!fault_) {
    fault_ = std::move(diagnosis);
    for (const auto& handler : fault_handlers_) {
      handler();
    }
  }
}

}  // namespace systole
