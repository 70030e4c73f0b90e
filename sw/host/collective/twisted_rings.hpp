#pragma once

#include <array>
#include <systole/hal/kernels/collective_arguments.hpp>
#include <vector>

namespace systole {

/// Lets an all-reduce among all chips of a twisted torus use every link, one hop at a time.
///
/// There a walk along any axis closes after 2k steps, and the rings of different axes meet twice, so they make no grid.
/// But a ring of 2k chips can run the steps of a ring of k: two opposite chips then end with the same block, each
/// summed over its half, and a later axis adds those. So each share takes k x k x 2k or k x 2k x 2k, whichever axis is
/// first.
class TwistedRings {
 public:
  explicit TwistedRings(const hal::Torus& shape);

  /// Sets the neighbours and places of a plan whose axes are the slice's, last first.
  void apply(hal::CollectiveArguments& plan) const;

 private:
  hal::Torus shape_;
  std::array<std::uint16_t, hal::kAxes> sizes_;                                           ///< By level.
  std::array<std::array<std::vector<std::uint16_t>, hal::kAxes>, hal::kAxes> positions_;  ///< By share, level and rank.
};

}  // namespace systole
