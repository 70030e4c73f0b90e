#include <algorithm>
#include <systole/common/errors.hpp>
#include <systole/sram/sram.hpp>

namespace systole {

Sram::Sram(const sc_core::sc_module_name& name, const Config& config, SharedClock clock)
    : Memory(name, "sram", config.clock, std::move(clock), config.size), config_(config) {
  for (const auto& limit : {config.read_width, config.write_width}) {
    require(!limit || (*limit >= 1_B && *limit <= 16_MiB), this->name(), "a width must be from 1 byte to 16 MiB");
  }
  require(config.latency <= kLongestDelay, this->name(), "latency must be at most 2^40 cycles");
}

Cycles Sram::serve(Cycles at, Direction direction, const StridedRange& range) {
  if (!width(direction)) {
    return at + config_.latency;
  }
  const std::uint64_t per_cycle = width(direction)->count();
  Timeline& ports = ports_[static_cast<std::size_t>(direction)];
  ports.forget_before(clock().now().count() * per_cycle);
  return Cycles{ceil_div(ports.reserve(at.count() * per_cycle, range.size().count()), per_cycle)} + config_.latency;
}

double Sram::load(const UnitRecord& /*record*/, Cycles end) const {
  double most = 0;
  for (const Direction direction : {Direction::kRead, Direction::kWrite}) {
    if (width(direction)) {
      most = std::max(most, moved(direction).real() / width(direction)->real() / end.real());
    }
  }
  return most;
}

}  // namespace systole
