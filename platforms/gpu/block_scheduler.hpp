#pragma once

#include <deque>
#include <map>
#include <memory>
#include <systole/common/active_unit.hpp>
#include <systole/gpu/block_placer.hpp>
#include <systole/gpu/copy_engines.hpp>
#include <systole/gpu/gpu_config.hpp>
#include <systole/gpu/sampling/like_kernels.hpp>
#include <systole/gpu/stream_command.hpp>
#include <systole/sm/launch_registers.hpp>
#include <vector>

namespace systole {

class PeerCopier;

/// A GPU's front end. It starts each stream's commands in order, hands their blocks to SMs, and their copies to the
/// copy engines, whose registers it reaches through its memory socket. It is busy while any command runs.
class BlockScheduler : public ActiveUnit {
 public:
  BlockScheduler(const sc_core::sc_module_name& name, const GpuConfig& config, std::vector<Sm*> sms,
                 std::vector<Unit*> memories, DeviceMemory& device_memory, SharedClock clock);
  ~BlockScheduler() override;

  CopyEngines& copy_engines() { return copies_; }
  std::size_t add_kernel(std::shared_ptr<const ptx::Kernel> kernel) { return launch_.add_kernel(std::move(kernel)); }

  /// `links` are those to and from this GPU.
  void join_cluster(PeerCopier& copier, std::span<Unit* const> links);

  /// See GpuChip.
  std::size_t submit(StreamCommand command, Cycles at);
  const CommandOutcome& outcome(std::size_t command) const;
  void drop_profile(std::size_t command);
  void share_records(const BlockScheduler& other) { like_kernels_ = other.like_kernels_; }
  void signal(std::size_t command, Cycles at);

  std::optional<Diagnosis> unfinished() const override;

 private:
  struct Entry;

  State step(Cycles now) override;
  void clear() override;
  std::uint64_t status() const override;
  double load(const UnitRecord& /*record*/, Cycles /*end*/) const override { return 0; }

  /// Nothing if that is not known yet. `before` is the command before it in its stream, if that is unfinished.
  std::optional<Cycles> ready_time(const Entry& entry, const Entry* before) const;
  Cycles cost_of(const Entry& entry) const;
  void advance(std::deque<Entry*>& stream, Cycles now);
  void start(Entry& entry, bool follows_running_kernel, Cycles now);
  void start_copy(Entry& entry, const MemoryCopy& copy);
  void sample_if_long(Entry& entry, Cycles now);

  /// Gives the kernel the record of a like one, if it may have that; or else starts to make one.
  bool reuse(Entry& entry, Cycles now);
  sampling::LikeKernels& likes_of(const Entry& entry);

  /// The first of the workers whose records show what that kernel did.
  std::size_t first_own_worker(const Entry& entry) const;
  void keep_record(Entry& entry, Cycles now);

  /// Whether all its work is done.
  bool has_ended(Entry& entry, Cycles now);
  void dispatch(Cycles now);
  void finish(Entry& entry, Entry* next, Cycles now);

  GpuConfig config_;
  DeviceMemory& device_memory_;
  std::vector<Unit*> workers_;  ///< The units that a kernel keeps busy.
  std::size_t links_ = 0;       ///< How many of the last of those are links.
  PeerCopier* peer_copier_ = nullptr;
  BlockPlacer placer_;
  CopyEngines copies_;
  LaunchRegisters launch_;
  std::shared_ptr<sampling::LikeKernels> like_kernels_;
  sampling::LikeKernels like_collectives_;
  std::uint64_t stream_register_ = 0;
  std::vector<std::unique_ptr<Entry>> entries_;
  std::map<unsigned, std::deque<Entry*>> streams_;  ///< Their unfinished commands.
  std::vector<Entry*> running_;                     ///< In the order they started.
  std::uint64_t completed_ = 0;
  Cycles next_dispatch_;
  Probe& running_probe_;
  Probe* computing_probe_ = nullptr;      ///< In a cluster: whether a kernel runs that is no collective.
  Probe* communicating_probe_ = nullptr;  ///< Whether one runs that is, or is being launched.
};

}  // namespace systole
