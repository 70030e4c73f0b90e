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
  result.load = end == Cycles{} ? 0 : load(result, end);
  return result;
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
