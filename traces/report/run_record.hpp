#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <systole/common/cost_record.hpp>
#include <systole/common/unit_record.hpp>
#include <systole/common/units.hpp>
#include <systole/report/kernel_record.hpp>
#include <systole/report/slice_record.hpp>
#include <systole/report/verdict.hpp>
#include <utility>
#include <variant>
#include <vector>

namespace systole {

/// All that reports know of a run.
struct RunRecord {
  using SettingValue = std::variant<std::uint64_t, double, bool, std::string>;
  enum class Check : std::uint8_t { kSkipped, kPass, kFail };

  /// When a GPU's step did its work, after its launch cost. Steps may overlap.
  struct InStream {
    unsigned stream = 0;
    Cycles start;
    Cycles end;
  };

  /// One kernel or copy on a GPU. A step has several if it stands for several, or lies in a loop.
  struct Pass {
    Cycles ready;  ///< Its launch cost lies between this and its start.
    Cycles start;
    Cycles end;
    bool kernel = false;
  };

  struct Step {
    std::string name;
    Cycles cycles;
    std::uint64_t flops;
    std::optional<InStream> in_stream{};
    std::optional<KernelRecord> kernel{};
    std::optional<Bytes> memory_bytes{};  ///< Read from and written to device memory, if that is known.
    std::vector<Pass> passes{};
  };

  /// Where a setting's value comes from.
  struct Source {
    std::string mark;  ///< Like "published".
    std::string note;
  };

  struct Traffic {
    std::string level;
    Bytes read;
    Bytes written;
  };

  /// A result in the workload's own terms, such as tokens a second.
  struct Figure {
    std::string key;
    double value;
    std::string text;
  };

  std::string platform;
  std::vector<std::pair<std::string, SettingValue>> settings;  ///< By dotted key.
  std::vector<std::pair<std::string, Source>> sources;         ///< By dotted key.
  Frequency clock;
  double peak_flops = 0;      ///< A second, of the cores in use, at the workload's type.
  double peak_bandwidth = 0;  ///< Bytes a second, of all the chips' device memory; 0 if there is none.

  std::string workload;
  std::string summary;
  std::vector<std::string> notes;
  bool values = true;

  Cycles cycles;
  std::vector<Step> steps;  ///< Those that finished.
  std::vector<Figure> figures;
  std::vector<UnitRecord> units;
  Verdict verdict;
  EnergyRecord energy;
  AreaRecord area;
  Check check = Check::kSkipped;
  std::vector<std::string> failures;  ///< Why the simulated program failed, if it did.
  double host_seconds = 0;
  std::optional<std::uint64_t> host_instructions;  ///< Those really simulated, if the units' counters do not tell.
  std::optional<SliceRecord> slice;                ///< Of a run on several chips.

  double microseconds(Cycles span) const { return span.real() / clock.real() * 1e6; }
  std::uint64_t flops() const;
  double utilization() const;
  bool sampled() const;

  /// The notes, then one for each step that was sampled.
  std::vector<std::string> all_notes() const;

  /// Of a GPU's kernels, the one that took longest; else null.
  const KernelRecord* longest_kernel() const;

  /// For each name that memories have in the module tree, such as hbm and vmem.
  std::vector<Traffic> traffic() const;

  /// The unit that was closest to its limit. There is at least one unit.
  const UnitRecord& most_loaded() const;

  /// Like "mxu" or "hbm": that unit, if it was near its limit for most of the run; else "latency".
  std::string bound() const;
};

std::string_view name_of(RunRecord::Check check);

/// The last part of a unit's name, without its number: "mxu" for "chip0.core0.mxu1".
std::string role_of(const UnitRecord& unit);

}  // namespace systole
