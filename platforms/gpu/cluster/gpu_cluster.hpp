#pragma once

#include <memory>
#include <systole/gpu/cluster/gpu_fabric.hpp>
#include <systole/gpu/gpu_chip.hpp>
#include <systole/pod/pod.hpp>

namespace systole {

/// The GPUs of `config.cluster`, two or more, with their switches.
class GpuCluster : public Pod {
 public:
  GpuCluster(const sc_core::sc_module_name& name, Parts parts, const SharedClock& clock);

  /// Its chips are built beside it, as "chip0" and so on. Throws InputError if they cannot form a cluster.
  static std::unique_ptr<GpuCluster> make(const char* name, const GpuConfig& config, SharedClock clock = {});

  GpuFabric& fabric() const { return *fabric_; }
  GpuChip& gpu(unsigned rank) const { return static_cast<GpuChip&>(chip(chip_of_rank_.at(rank))); }

 private:
  GpuFabric* fabric_ = nullptr;
  std::vector<unsigned> chip_of_rank_;
};

}  // namespace systole
