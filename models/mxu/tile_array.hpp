#pragma once

#include <boost/circular_buffer.hpp>
#include <systole/mxu/array.hpp>
#include <systole/numerics/aligned_vector.hpp>

namespace systole {

/// Multiplies a whole fold as it enters, and works out when its wavefronts would pass.
class TileArray final : public Array {
 public:
  explicit TileArray(const ArrayConfig& config);

  void run_to(Cycles now) override;
  bool accepts(const Fold& fold) const override;
  void start(const Fold& fold) override;
  bool retire() override;
  Cycles next_change(const Fold* waiting) const override;

 private:
  struct Finish {
    Cycles at;
    bool awaited;
  };

  Cycles earliest_start(const Fold& fold) const;

  ArrayConfig config_;
  Cycles load_;  ///< To load, or drain, every row.
  Cycles now_;
  Cycles corner_free_;  ///< From when the first PE can take another fold.
  Cycles drained_;      ///< In os, when the first PE's shadow register is free for another sum.
  boost::circular_buffer<Finish> finishes_{16};
  AlignedVector<float> scratch_;
};

}  // namespace systole
