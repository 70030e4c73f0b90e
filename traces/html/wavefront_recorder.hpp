#pragma once

#include <string>
#include <systole/common/probe.hpp>
#include <vector>

namespace systole {

/// Records the registers of one MXU's PEs for a page's player: all of a small array's, and an even spread of a large
/// one's. It starts with the window, or if that is open, with the MXU's first work.
class WavefrontRecorder : public ProbeListener {
 public:
  /// An MXU declares probes for all its PEs at once, and more than these would take gigabytes.
  static constexpr std::uint64_t kMostPes = 1U << 20U;

  /// `probes` are those of an MXU at pe fidelity, with values.
  WavefrontRecorder(ProbeSet& probes, unsigned rows, unsigned cols, CycleWindow window);

  /// What wavefront.js reads; null if no register changed.
  std::string json() const;

 private:
  void on_value(std::uint32_t tag, Cycles at, std::uint64_t value) override;
  void on_span(std::uint32_t /*tag*/, Cycles /*from*/, Cycles /*to*/) override {}
  void start(Cycles at);

  ProbeSet& probes_;
  unsigned array_rows_;
  unsigned array_cols_;
  std::vector<unsigned> rows_;
  std::vector<unsigned> cols_;
  CycleWindow window_;
  bool started_ = false;
  std::size_t size_ = 0;
  std::vector<std::string> frames_;
};

}  // namespace systole
