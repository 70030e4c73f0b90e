#pragma once

#include <functional>
#include <iosfwd>
#include <queue>
#include <span>
#include <string>
#include <systole/common/probe.hpp>
#include <systole/vcd/trace_selection.hpp>
#include <vector>

namespace systole {

/// Streams probes to a value change dump (IEEE 1364), in picoseconds. States are written as ASCII vectors.
///
/// It is not built on sc_trace, which samples every signal at every time step, and has no windows, no timestamps ahead
/// of the simulation, and no way to report a full disk.
class VcdWriter : private ProbeListener {
 public:
  struct Config {
    Frequency clock;
    CycleWindow window{};
    bool show_clock = false;  ///< As `clock`, in the outermost scope of the first probe.
  };

  /// `now` gives the simulation's present cycle: no probe will report an earlier one.
  VcdWriter(std::ostream& out, const Config& config, std::span<const TracedProbe> probes, std::function<Cycles()> now);

  /// Writes all that happened up to and including cycle `end`.
  void finish(Cycles end);

  static unsigned width_of(const Probe::Declaration& declaration);

 private:
  struct Signal {
    std::string code;
    ProbeKind kind;
    unsigned bits;
    std::uint64_t value = 0;  ///< For spans, how many are open.
    std::uint64_t written = 0;
    bool touched = false;

    std::uint64_t shown() const { return kind == ProbeKind::kSpans ? static_cast<std::uint64_t>(value != 0) : value; }
  };

  struct Change {
    Cycles at;
    std::uint64_t order;
    std::uint32_t signal;
    std::uint64_t value;
    auto operator<=>(const Change&) const = default;
  };

  void on_value(std::uint32_t tag, Cycles at, std::uint64_t value) override;
  void on_span(std::uint32_t tag, Cycles from, Cycles to) override;

  void write_header(std::span<const TracedProbe> probes);
  void apply(std::uint32_t index, std::uint64_t value);
  void advance_to(Cycles cycle);
  void close_cycle(bool whole);
  void write_time(Picoseconds time);
  void write_value(Signal& signal);
  void flush();

  std::ostream& out_;
  Config config_;
  std::function<Cycles()> now_;
  std::vector<Signal> signals_;
  std::vector<std::uint32_t> touched_;
  std::priority_queue<Change, std::vector<Change>, std::greater<>> ahead_;
  std::uint64_t changes_ = 0;
  Cycles cycle_;  ///< The one whose changes are being gathered.
  Picoseconds last_time_ = Picoseconds::max();
  std::string text_;
};

}  // namespace systole
