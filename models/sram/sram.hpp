#pragma once

#include <array>
#include <systole/common/memory.hpp>
#include <systole/common/timeline.hpp>
#include <systole/sram/sram_config.hpp>

namespace systole {

/// On-chip memory, such as VMEM. All initiators share its read bandwidth, and its write bandwidth, in order of arrival.
/// With neither limited and no latency it is an ideal memory.
class Sram : public Memory {
 public:
  using Config = SramConfig;

  Sram(const sc_core::sc_module_name& name, const Config& config, SharedClock clock = {});

 private:
  Cycles serve(Cycles at, Direction direction, const StridedRange& range) override;
  Cycles unloaded_latency() const override { return config_.latency; }
  double load(const UnitRecord& record, Cycles end) const override;

  const std::optional<Bytes>& width(Direction direction) const {
    return direction == Direction::kRead ? config_.read_width : config_.write_width;
  }

  Config config_;
  std::array<Timeline, 2> ports_;  ///< For each direction, in byte times: a cycle has `width` of them.
};

}  // namespace systole
