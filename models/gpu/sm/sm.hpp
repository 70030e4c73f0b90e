#pragma once

#include <functional>
#include <memory>
#include <systole/common/active_unit.hpp>
#include <systole/sm/launch_registers.hpp>
#include <systole/sm/sm_config.hpp>

namespace systole {

class DeviceMemory;
class LinePath;

namespace sm {
class OutsidePort;
class PowerDomain;
class SmCore;
struct Grid;
}  // namespace sm

/// A streaming multiprocessor, which runs PTX. Alone, it runs all the blocks of a launch that its registers describe,
/// and reaches global memory through its socket, uncached. In a chip it gets blocks from a scheduler, and has an L2.
class Sm : public ActiveUnit {
 public:
  using Config = SmConfig;

  Sm(const sc_core::sc_module_name& name, const Config& config, SharedClock clock = {});
  ~Sm() override;

  /// Makes a kernel available to the launch registers, under the number returned.
  std::size_t add_kernel(std::shared_ptr<const ptx::Kernel> kernel) { return launch_.add_kernel(std::move(kernel)); }
  void on_print(std::function<void(std::string_view)> print) { print_ = std::move(print); }

  /// As one of `count` SMs, it reaches this memory through L1 and that path from now on.
  void attach(DeviceMemory& device_memory, LinePath& path, unsigned index, unsigned count);

  /// From now on its clock follows the power of all the domain's SMs. It has the index given to attach().
  void share_power(sm::PowerDomain& domain);

  /// It runs ahead of the simulation, but not past this cycle.
  void stop_at(Cycles cycle) { stop_ = cycle; }

  /// For a block scheduler. A reset replaces it.
  sm::SmCore& core() { return *core_; }
  bool takes_blocks() const { return !stopped() && !failure_; }
  std::uint64_t instructions() const;

  ProbeSet& probes() override;
  std::optional<Diagnosis> unfinished() const override;

 private:
  class Edges;

  State step(Cycles now) override;
  void clear() override;
  std::uint64_t status() const override;
  double load(const UnitRecord& record, Cycles end) const override;

  void build_core();
  void submit(Cycles at);
  void start_own_blocks(Cycles at);
  Cycles slice_end(Cycles now) const;

  Config config_;
  LaunchRegisters launch_;
  std::unique_ptr<Edges> edges_;
  std::unique_ptr<sm::SmCore> core_;
  std::unique_ptr<sm::OutsidePort> outside_;
  std::function<void(sm::SmCore&)> attach_;
  sm::PowerDomain* power_ = nullptr;
  std::function<void(std::string_view)> print_;
  std::vector<const Probe*> warp_probes_;
  Cycles stop_ = Cycles::max();
  std::vector<std::uint64_t> counted_before_reset_;

  /// A fault is found ahead of the simulation, and takes effect when that has caught up.
  std::optional<std::pair<Cycles, std::string>> failure_;

  std::shared_ptr<sm::Grid> own_grid_;
  std::uint64_t own_clusters_started_ = 0;
  Cycles own_end_;
  std::uint64_t launches_ = 0;
  std::uint64_t completed_ = 0;
};

/// Throws InputError, with a message that starts with the name of the member at fault.
void validate(const SmConfig& config);

}  // namespace systole
