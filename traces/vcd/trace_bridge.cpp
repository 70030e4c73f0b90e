#include <algorithm>
#include <bit>
#include <systole/common/errors.hpp>
#include <systole/common/unit.hpp>
#include <systole/vcd/trace_bridge.hpp>
#include <systole/vcd/vcd_writer.hpp>

namespace systole {
namespace {

/// SystemC warns of brackets, which viewers take for a range of bits.
std::string traced_name(const TracedProbe& traced) {
  std::string leaf = traced.probe->declaration().name;
  std::ranges::replace(leaf, '.', '_');
  std::string name = traced.scope + "." + leaf;
  std::ranges::replace(name, '[', '_');
  std::erase(name, ']');
  return name;
}

void spell(sc_dt::sc_bv_base& letters, std::string_view word) {
  const auto count = static_cast<std::size_t>(letters.length() / 8);
  for (std::size_t i = 0; i < count; ++i) {
    const auto lowest = static_cast<int>(8 * (count - 1 - i));
    letters.range(lowest + 7, lowest) = static_cast<unsigned>(i < word.size() ? word[i] : ' ');
  }
}

}  // namespace

std::vector<ProbeSet*> probes_under(sc_core::sc_object& root) {
  std::vector<ProbeSet*> sets;
  if (auto* unit = dynamic_cast<Unit*>(&root)) {
    sets.push_back(&unit->probes());
  }
  for (sc_core::sc_object* child : root.get_child_objects()) {
    std::ranges::copy(probes_under(*child), std::back_inserter(sets));
  }
  return sets;
}

TraceBridge::TraceBridge(const sc_core::sc_module_name& name, sc_core::sc_trace_file* file,
                         std::span<const TracedProbe> probes)
    : sc_module(name) {
  require(file != nullptr, this->name(), "the trace file is null; make one with sc_create_vcd_trace_file");
  std::vector<const Unit*> units;
  for (const TracedProbe& traced : probes) {
    units.push_back(dynamic_cast<const Unit*>(sc_core::sc_find_object(traced.owner->scope().c_str())));
    require(units.back() != nullptr, this->name(), traced.owner->scope() + " is no unit, so its probes have no clock");
  }
  for (const TracedProbe& traced : probes) {
    const Probe::Declaration& declaration = traced.probe->declaration();
    const auto tag = static_cast<std::uint32_t>(signals_.size());
    Signal& signal = signals_.emplace_back(Signal{declaration, units[tag]->clock()});
    const auto bits = static_cast<int>(VcdWriter::width_of(declaration));
    if (declaration.kind == ProbeKind::kReal) {
      sc_core::sc_trace(file, signal.real, traced_name(traced));
    } else if (declaration.kind == ProbeKind::kState) {
      signal.letters = std::make_unique<sc_dt::sc_bv_base>(bits);
      sc_core::sc_trace(file, *signal.letters, traced_name(traced));
    } else if (bits == 1) {
      sc_core::sc_trace(file, signal.flag, traced_name(traced));
    } else {
      sc_core::sc_trace(file, signal.number, traced_name(traced), bits);
    }
    show(signal, 0);
    traced.probe->listen(*this, tag);
    traced.owner->look_at({});
  }
  SC_METHOD(catch_up);
  sensitive << wake_;
  dont_initialize();
}

void TraceBridge::on_value(std::uint32_t tag, Cycles at, std::uint64_t value) {
  const sc_core::sc_time wait = signals_[tag].clock.until(at);
  ahead_.push({sc_core::sc_time_stamp().value() + wait.value(), changes_++, tag, value});
  wake_.notify(wait);
}

void TraceBridge::on_span(std::uint32_t tag, Cycles from, Cycles to) {
  if (from < to) {
    on_value(tag, from, 1);
    on_value(tag, to, ~0ULL);  // -1, as spans are counted modulo 2^64.
  }
}

void TraceBridge::show(Signal& signal, std::uint64_t value) {
  switch (signal.declaration.kind) {
    case ProbeKind::kReal:
      signal.real = std::bit_cast<double>(value);
      break;
    case ProbeKind::kState:
      spell(*signal.letters, name_of(static_cast<State>(value)));
      break;
    case ProbeKind::kSpans:
      signal.number += value;
      break;
    case ProbeKind::kNumber:
    case ProbeKind::kAddress:
      // SystemC would show a value that does not fit as unknown.
      signal.number = signal.declaration.bits < 64 ? value & ((1ULL << signal.declaration.bits) - 1) : value;
      break;
  }
  signal.flag = signal.number != 0;
}

void TraceBridge::catch_up() {
  wake_.cancel();  // One that is pending for the next delta cycle would swallow those below.
  const std::uint64_t now = sc_core::sc_time_stamp().value();
  const CycleClock* changed = nullptr;
  for (; !ahead_.empty() && ahead_.top().tick <= now; ahead_.pop()) {
    Signal& signal = signals_[ahead_.top().signal];
    show(signal, ahead_.top().value);
    changed = &signal.clock;
  }
  if (!ahead_.empty()) {
    wake_.notify(sc_core::sc_time::from_value(ahead_.top().tick - now));
  } else if (changed != nullptr) {
    wake_.notify(changed->until(changed->now() + 1_cycles));
  }
}

}  // namespace systole
