#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <systemc>
#include <systole/common/cycle_clock.hpp>
#include <systole/common/probe.hpp>
#include <systole/common/strided_range.hpp>
#include <systole/common/unit_record.hpp>
#include <systole/hal/queue_registers.hpp>
#include <vector>

namespace systole {

/// What stopped a unit, or what it still waits for.
struct Diagnosis {
  std::string text;
  hal::Site site{};  ///< Where the command concerned was issued; line 0 if that is not known.

  /// The addresses at fault, as the unit sees them, for whoever knows what lies there.
  std::optional<StridedRange> range{};
  bool unknown_value = false;  ///< They exist, but a timing-only run has no values for them.
};

/// What every block of hardware has: a clock, probes, counters, and an account of its cycles.
class Unit : public sc_core::sc_module {
 public:
  struct Counter {
    std::string_view name;
    std::function<std::uint64_t()> read;
  };

  CycleClock& clock() const { return *clock_; }

  /// Like "mxu". SystemC has taken the name kind().
  std::string_view unit_kind() const { return kind_; }
  const std::vector<Counter>& counters() const { return counters_; }

  /// Listen before the simulation starts.
  virtual ProbeSet& probes() { return probes_; }

  /// The same set, without declaring those that cost time or memory, such as each PE's. It holds `busy` and any
  /// `state`.
  ProbeSet& basic_probes() { return probes_; }

  /// The unit's account of the cycles before `end`, which is not before the present one.
  UnitRecord record(Cycles end) const;

  /// For a sampled run. Later records hold what it did between two earlier ones some more times over, in place of idle
  /// cycles, of which it must by then have had as many.
  void extrapolate(const UnitRecord& from, const UnitRecord& to, double more_time, double more_work);

  /// The cycle in which it last had work in hand, once the simulation has run dry.
  virtual Cycles last_active() const = 0;

  /// A guest's mistake stops the unit, never the simulation.
  const std::optional<Diagnosis>& fault() const { return fault_; }

  /// The handler added last is called first.
  void on_fault(std::function<void()> handler) { fault_handlers_.insert(fault_handlers_.begin(), std::move(handler)); }

  /// What the unit waits for, if it has unfinished work.
  virtual std::optional<Diagnosis> unfinished() const { return std::nullopt; }

 protected:
  Unit(const sc_core::sc_module_name& name, std::string_view kind, Frequency frequency, SharedClock clock);

  virtual std::vector<std::pair<State, Cycles>> cycles_before(Cycles end) const = 0;

  /// See UnitRecord::load. By default, the share of busy cycles.
  virtual double load(const UnitRecord& record, Cycles end) const;

  void declare_counter(std::string_view counter_name, std::function<std::uint64_t()> read);
  Probe& declare_probe(Probe::Declaration declaration) { return probes_.declare(std::move(declaration)); }
  const CycleWindow& seen() const { return probes_.seen(); }

  /// Only the first fault counts.
  void set_fault(Diagnosis diagnosis);
  void clear_fault() { fault_.reset(); }

 private:
  std::string_view kind_;
  SharedClock clock_;
  ProbeSet probes_;
  std::vector<Counter> counters_;
  UnitRecord extrapolated_;
  std::optional<Diagnosis> fault_;
  std::vector<std::function<void()>> fault_handlers_;
};

}  // namespace systole
