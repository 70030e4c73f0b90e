#include <algorithm>
#include <systole/report/overlap.hpp>
#include <utility>

namespace systole {

void Overlap::watch(ProbeSet& unit, unsigned chip, Activity activity, std::string_view probe_name) {
  for (Probe& probe : unit) {
    if (probe.declaration().name == probe_name && probe.declaration().scope.empty()) {
      probe.listen(*this, static_cast<std::uint32_t>(sources_.size()));
      sources_.push_back({chip, activity});
    }
  }
}

void Overlap::on_value(std::uint32_t tag, Cycles at, std::uint64_t value) {
  Source& source = sources_[tag];
  std::vector<Cycles>& rises = chips_[source.chip].rises;
  if (value != 0 && source.rise == Cycles::max()) {
    source.rise = at;
    rises.push_back(at);
  } else if (value == 0 && source.rise != Cycles::max()) {
    add(source.chip, source.activity, source.rise, at);
    rises.erase(std::ranges::find(rises, std::exchange(source.rise, Cycles::max())));
  }
}

void Overlap::on_span(std::uint32_t tag, Cycles from, Cycles to) {
  add(sources_[tag].chip, sources_[tag].activity, from, to);
}

void Overlap::add(unsigned chip, Activity activity, Cycles from, Cycles to) {
  Chip& its = chips_[chip];
  Cycles settled = std::min(now_(), from);
  for (const Cycles rise : its.rises) {
    settled = std::min(settled, rise);
  }
  for (Timeline* timeline : {activity == Activity::kCompute ? &its.compute : &its.communication, &its.either}) {
    timeline->forget_before(settled.count());
    timeline->cover(from.count(), to.count());
  }
}

Overlap::Totals Overlap::mean_before(Cycles end) const {
  Totals sums;
  for (const Chip& chip : chips_) {
    sums.communication += Cycles{chip.communication.taken_before(end.count())};
    sums.exposed += Cycles{chip.either.taken_before(end.count()) - chip.compute.taken_before(end.count())};
  }
  return {sums.communication / chips_.size(), sums.exposed / chips_.size()};
}

}  // namespace systole
