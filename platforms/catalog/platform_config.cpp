#include <systole/array/bare_array.hpp>
#include <systole/catalog/platform_config.hpp>
#include <systole/tpu/tpu_chip.hpp>

namespace systole {

std::span<const Schema> platform_schemas() {
  static const std::array schemas{tpu_schema(), bare_array_schema()};
  return schemas;
}

PlatformConfig platform_config(const Description& description) {
  if (description.kind == "tpu") {
    return tpu_config(description);
  }
  return bare_array_config(description);
}

const MxuConfig& mxu_of(const PlatformConfig& config) {
  const auto* tpu = std::get_if<TpuConfig>(&config);
  return tpu != nullptr ? tpu->core.mxu : std::get<BareArrayConfig>(config).mxu;
}

Bytes device_memory_of(const PlatformConfig& config) {
  const auto* tpu = std::get_if<TpuConfig>(&config);
  return tpu != nullptr ? tpu->hbm.size : BareArrayConfig::kMemory;
}

double nominal_peak(const PlatformConfig& config, DataType type) {
  const auto* tpu = std::get_if<TpuConfig>(&config);
  const unsigned mxus = tpu != nullptr ? tpu->cores * tpu->core.mxu_count : std::get<BareArrayConfig>(config).mxu_count;
  const MxuConfig& mxu = mxu_of(config);
  return 2.0 * mxus * mxu.array.rows * mxu.array.cols * mxu.rate(type) * mxu.clock.real();
}

std::unique_ptr<Platform> make_platform(const PlatformConfig& config, bool values) {
  if (const auto* tpu = std::get_if<TpuConfig>(&config)) {
    TpuConfig chip = *tpu;
    chip.core.mxu.values = values;
    chip.core.dma.values = values;
    return std::make_unique<TpuChip>("chip0", chip);
  }
  auto array = std::get<BareArrayConfig>(config);
  array.mxu.values = values;
  return std::make_unique<BareArray>("array", array);
}

}  // namespace systole
