#pragma once

#include <boost/circular_buffer.hpp>
#include <cstddef>
#include <optional>
#include <systole/mxu/array.hpp>
#include <systole/mxu/pe_datapath.hpp>
#include <systole/mxu/wave.hpp>

namespace systole {

/// Clocks every PE. A fold enters when the counters at the first PE allow it, and has finished when its closing token
/// reaches the last PE.
class PeArray final : public Array, public PeView {
 public:
  explicit PeArray(const ArrayConfig& config);

  void run_to(Cycles now) override;
  bool accepts(const Fold& fold) const override;
  void start(const Fold& fold) override;
  bool retire() override;
  Cycles next_change(const Fold* waiting) const override;
  const PeView* pe_view() const override { return this; }

  /// Throws std::out_of_range outside the grid.
  PeRegisters pe(unsigned row, unsigned col) const override;

 private:
  void clock();
  bool finished(const Wave& wave) const;
  bool idle() const { return waves_.empty() || finished(waves_.back()); }

  ArrayConfig config_;
  Cycles now_;
  boost::circular_buffer<Wave> waves_{8};  ///< Oldest first. A finished one stays, for pe(), until the next clock.
  std::size_t unretired_ = 0;
  std::optional<PeDatapath> datapath_;  ///< Made for the first fold that has values.
};

}  // namespace systole
