#pragma once

#include <cstddef>
#include <cstdint>
#include <systole/mxu/array.hpp>
#include <systole/mxu/pe_grid.hpp>
#include <systole/mxu/wave.hpp>
#include <vector>

namespace systole {

/// The PEs' registers, and what each token does to them. It is given only waves that have values, oldest first.
class PeDatapath {
 public:
  explicit PeDatapath(const ArrayConfig& config);

  /// Makes sure that there are registers for this many steps a clock.
  void provide_lanes(std::size_t lanes);

  /// The three phases of a clock: swap, latch, capture and feed; shift, multiply and add; take the results out.
  void before_clock(const Wave& wave);
  void clock(std::size_t lanes, Arithmetic arithmetic);
  void after_clock(const Wave& wave);

  /// Fills in those of a PE's registers that belong to the wave.
  void read(const Wave& wave, std::ptrdiff_t row, std::ptrdiff_t col, PeRegisters& registers) const;

 private:
  void swap_and_latch(const Wave& wave);
  void feed(const Wave& wave);
  void stop_feeding(const Wave& wave);
  void collect(const Wave& wave);
  void drain(const Wave& wave);

  std::ptrdiff_t rows_;
  std::ptrdiff_t cols_;
  bool sums_stay_;
  bool shadowed_;

  // By lane. What stays in the PE has only one, which all lanes share.
  std::vector<OperandPlane> weights_;
  std::vector<OperandPlane> activations_;
  std::vector<SumPlane> sums_;

  OperandPlane shadow_weights_;
  SumPlane shadow_sums_;
  std::vector<std::uint32_t> integer_diagonals_;
};

}  // namespace systole
