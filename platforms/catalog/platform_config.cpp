#include <fmt/core.h>

#include <systole/array/bare_array.hpp>
#include <systole/catalog/platform_config.hpp>
#include <systole/common/errors.hpp>
#include <systole/gpu/cluster/cluster_settings.hpp>
#include <systole/gpu/cluster/gpu_cluster.hpp>
#include <systole/memory/bare_dram.hpp>
#include <systole/pod/slice_rules.hpp>
#include <systole/pod/tpu_pod.hpp>
#include <systole/tpu/tpu_chip.hpp>

namespace systole {
namespace {

TpuConfig with_values(TpuConfig chip, bool values) {
  chip.core.mxu.values = values;
  chip.core.dma.values = values;
  if (chip.core.vpu) {
    chip.core.vpu->values = values;
  }
  return chip;
}

}  // namespace

std::span<const Schema> platform_schemas() {
  static const std::array schemas{tpu_schema(), bare_array_schema(), bare_dram_schema(), gpu_schema()};
  return schemas;
}

PlatformConfig platform_config(const Description& description, std::optional<std::uint64_t> cores) {
  if (description.kind == "gpu") {
    require(!cores, "--cores", "a GPU has no TensorCores to choose among; try --set sm.count=N");
    return gpu_config(description);
  }
  const std::uint64_t most = description.has("cores") ? description.count("cores") : 1;
  if (cores && (*cores == 0 || *cores > most)) {
    throw InputError(fmt::format("--cores is {}, but {} has {}", *cores, description.name, most));
  }
  if (description.kind == "tpu") {
    return with_cores(tpu_config(description), static_cast<unsigned>(cores.value_or(most)));
  }
  if (description.kind == "dram") {
    return bare_dram_config(description);
  }
  return bare_array_config(description);
}

Frequency clock_of(const PlatformConfig& config) {
  if (const auto* gpu = std::get_if<GpuConfig>(&config)) {
    return gpu->sm.clock;
  }
  const auto* dram = std::get_if<BareDramConfig>(&config);
  return dram != nullptr ? dram->clock : mxu_of(config).clock;
}

const MxuConfig& mxu_of(const PlatformConfig& config) {
  if (std::holds_alternative<BareDramConfig>(config)) {
    throw InputError("this platform is a memory alone, which runs only traces (FILE.trace); try -p tpu-v5e");
  }
  if (std::holds_alternative<GpuConfig>(config)) {
    throw InputError("this platform is a GPU, which has no MXU; try -p tpu-v5e");
  }
  const auto* tpu = std::get_if<TpuConfig>(&config);
  return tpu != nullptr ? tpu->core.mxu : std::get<BareArrayConfig>(config).mxu;
}

Bytes device_memory_of(const PlatformConfig& config) {
  if (const auto* gpu = std::get_if<GpuConfig>(&config)) {
    return gpu->hbm.size;
  }
  if (const auto* dram = std::get_if<BareDramConfig>(&config)) {
    return dram->hbm.size;
  }
  const auto* tpu = std::get_if<TpuConfig>(&config);
  return tpu != nullptr ? tpu->hbm.size : BareArrayConfig::kMemory;
}

Bytes cmem_of(const PlatformConfig& config) {
  const auto* tpu = std::get_if<TpuConfig>(&config);
  return tpu != nullptr && tpu->cmem ? tpu->cmem->size : Bytes{};
}

double pe_count(const PlatformConfig& config) {
  if (std::holds_alternative<BareDramConfig>(config) || std::holds_alternative<GpuConfig>(config)) {
    return 0;
  }
  const auto* tpu = std::get_if<TpuConfig>(&config);
  const unsigned mxus = tpu != nullptr ? tpu->cores * tpu->core.mxu_count : std::get<BareArrayConfig>(config).mxu_count;
  return static_cast<double>(mxus) * mxu_of(config).array.rows * mxu_of(config).array.cols;
}

double nominal_peak(const PlatformConfig& config, DataType type) {
  if (const auto* gpu = std::get_if<GpuConfig>(&config)) {
    return nominal_peak(*gpu, type);
  }
  return pe_count(config) == 0 ? 0 : 2 * pe_count(config) * mxu_of(config).rate(type) * mxu_of(config).clock.real();
}

std::unique_ptr<Platform> make_platform(const PlatformConfig& config, bool values) {
  if (const auto* tpu = std::get_if<TpuConfig>(&config)) {
    return std::make_unique<TpuChip>("chip0", with_values(*tpu, values));
  }
  if (const auto* gpu = std::get_if<GpuConfig>(&config)) {
    GpuConfig chip = *gpu;
    chip.sm.values = values;
    return std::make_unique<GpuChip>("chip0", chip);
  }
  if (const auto* dram = std::get_if<BareDramConfig>(&config)) {
    return std::make_unique<BareDram>("dram", *dram);
  }
  auto array = std::get<BareArrayConfig>(config);
  array.mxu.values = values;
  return std::make_unique<BareArray>("array", array);
}

Slice slice_of(const PlatformConfig& config, std::string_view shape) {
  if (const auto* tpu = std::get_if<TpuConfig>(&config)) {
    return tpu_slice(tpu->ici, shape);
  }
  const auto* gpu = std::get_if<GpuConfig>(&config);
  Slice slice = counted_slice(shape, gpu != nullptr ? ClusterConfig::kMostGpus : 1);
  if (gpu != nullptr) {
    require_cluster(gpu->cluster, slice.chips());
  }
  return slice;
}

std::unique_ptr<Platform> make_platform(const PlatformConfig& config, const Slice& slice, bool values) {
  if (const auto* gpu = std::get_if<GpuConfig>(&config)) {
    GpuConfig chips = on_slice(*gpu, slice);
    chips.sm.values = values;
    return GpuCluster::make("cluster", chips);
  }
  const auto* tpu = std::get_if<TpuConfig>(&config);
  require(tpu != nullptr, "slice", "this platform's chips do not join");
  return make_tpu_pod(with_values(*tpu, values), slice);
}

}  // namespace systole
