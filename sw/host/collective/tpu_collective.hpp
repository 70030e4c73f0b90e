#pragma once

#include <array>
#include <optional>
#include <string>
#include <systole/host/collective/collective.hpp>
#include <systole/host/collective/twisted_rings.hpp>
#include <systole/pod/slice.hpp>
#include <systole/tpu/tpu_config.hpp>
#include <vector>

namespace systole {

/// Numbers the ways in which one kernel's collectives divide the slice. See hal::CollectiveEngine.
class CollectiveChannels {
 public:
  /// Throws InputError if there are more than an engine can tell apart.
  unsigned of(const Collective& collective);

  /// What the kernel's engine needs, for the collectives seen so far.
  unsigned semaphores() const { return hal::CollectiveArguments::kSemaphores + static_cast<unsigned>(seen_.size()); }

 private:
  std::vector<Collective> seen_;
};

/// A collective, planned for a slice of TPUs. Firmware runs it with a hal::CollectiveEngine.
class TpuCollective {
 public:
  enum class Kernel : std::uint8_t { kRing, kLowLatency };

  struct Options {
    Bytes vmem{};                    ///< The most that a core can spare. A few MiB keep the links busy.
    unsigned cores = 1;              ///< So many of each chip's cores share the bytes. One is as fast as two.
    std::optional<Kernel> kernel{};  ///< By default the faster. An all-to-all or a permute has only one.
  };

  /// The same on every rank.
  struct Places {
    Address in = 0;
    Address out = 0;
    Address scratch = 0;  ///< In device memory, for all of a chip's cores.
    Address vmem = hal::map::kVmem;
    unsigned channel = 0;  ///< From the kernel's CollectiveChannels.
  };

  /// Throws InputError if the collective makes no sense, or the chips cannot run it.
  TpuCollective(const TpuConfig& tpu, const Slice& slice, const Collective& collective, const Options& options);

  /// What it needs from `Places::scratch` and `Places::vmem` on. Either may be 0.
  Bytes scratch() const { return scratch_; }
  Bytes vmem() const { return vmem_; }

  /// For any core of the chip, even one that has no part.
  hal::CollectiveArguments arguments(unsigned rank, unsigned core, const Places& places) const;

  /// How it runs, for a job's notes.
  std::string note() const;

  /// The most times that one term is rounded on its way into a result.
  unsigned roundings() const;

  /// Rough, for choosing among plans.
  double estimated_cycles() const { return estimated_cycles_; }

 private:
  struct GroupPlan {
    Collective::Group ranks;
    hal::CollectiveArguments common;
  };

  struct Membership {
    std::uint32_t group = 0;
    std::uint32_t member = 0;
    std::uint32_t source = hal::Torus::kNobody;  ///< In a permute.
    std::uint32_t target = hal::Torus::kNobody;
  };

  std::vector<GroupPlan> groups_;
  std::vector<Membership> ranks_;
  std::optional<TwistedRings> twisted_rings_;
  bool misses_twisted_links_ = false;
  Bytes scratch_;
  Bytes vmem_;
  double estimated_cycles_ = 0;
};

}  // namespace systole
