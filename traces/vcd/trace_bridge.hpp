#pragma once

#include <deque>
#include <memory>
#include <queue>
#include <span>
#include <systemc>
#include <systole/common/cycle_clock.hpp>
#include <systole/vcd/trace_selection.hpp>
#include <vector>

namespace systole {

/// The probes of every unit in a module's tree, its own included, for select_probes.
std::vector<ProbeSet*> probes_under(sc_core::sc_object& root);

/// Shows probes in the host's own trace file, beside the host's signals. Each follows its own unit's clock.
///
/// SystemC writes a time step only once time moves on, so the bridge wakes once more, a cycle after the last change:
/// a simulation that runs dry ends that much later. A host that calls sc_stop must let time advance first.
class TraceBridge : public sc_core::sc_module, private ProbeListener {
 public:
  /// Build it before the simulation starts, and keep it until the file is closed. Dots in a probe's scope nest, and
  /// "core[0]" becomes "core_0". States are ASCII vectors.
  TraceBridge(const sc_core::sc_module_name& name, sc_core::sc_trace_file* file, std::span<const TracedProbe> probes);

 private:
  using SC_CURRENT_USER_MODULE = TraceBridge;

  /// The trace file samples whichever of the last four suits the probe.
  struct Signal {
    const Probe::Declaration& declaration;
    const CycleClock& clock;
    sc_dt::uint64 number = 0;  ///< For spans, how many are open.
    bool flag = false;
    double real = 0;
    std::unique_ptr<sc_dt::sc_bv_base> letters{};
  };

  struct Change {
    std::uint64_t tick;  ///< In units of SystemC's time resolution.
    std::uint64_t order;
    std::uint32_t signal;
    std::uint64_t value;
    auto operator<=>(const Change&) const = default;
  };

  void on_value(std::uint32_t tag, Cycles at, std::uint64_t value) override;
  void on_span(std::uint32_t tag, Cycles from, Cycles to) override;

  static void show(Signal& signal, std::uint64_t value);
  void catch_up();

  std::deque<Signal> signals_;
  std::priority_queue<Change, std::vector<Change>, std::greater<>> ahead_;
  std::uint64_t changes_ = 0;
  sc_core::sc_event wake_;
};

}  // namespace systole
