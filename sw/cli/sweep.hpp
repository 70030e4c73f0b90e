#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "repeated_run.hpp"

namespace systole::cli {

/// A run for every mix of some keys' values. Points are numbered from 0, and the first key changes slowest.
class Sweep {
 public:
  struct Axis {
    enum class Kind : std::uint8_t { kSetting, kOption, kSwitch };

    std::string key;
    Kind kind = Kind::kOption;
    std::vector<std::string> values{};
  };

  static constexpr std::size_t kFingerprintDigits = 12;

  /// Each of `varied` is KEY=VALUES, and takes that key out of `run`. Throws InputError for an unknown key, and for
  /// whatever else would spoil every point.
  Sweep(RepeatedRun& run, std::span<const std::string> varied);

  const std::vector<Axis>& axes() const { return axes_; }
  std::size_t size() const { return size_; }
  const std::string& workload() const { return run_.workload(); }

  /// Empty if it is varied.
  const std::string& platform() const { return platform_; }

  /// Hexadecimal. It covers all that decides the results: the version, options, settings and files' contents.
  const std::string& fingerprint() const { return fingerprint_; }

  std::vector<std::string> values_at(std::size_t point) const;
  ChildRun run_at(std::size_t point) const;

 private:
  const RepeatedRun& run_;
  std::vector<Axis> axes_;
  std::size_t size_ = 1;
  std::string platform_;
  std::string fingerprint_;
};

}  // namespace systole::cli
