#pragma once

#include <optional>
#include <string>
#include <systole/host/gpu/gpu_collective.hpp>
#include <vector>

// The launches of which GPU collectives are made.
namespace systole {

/// A reduce-scatter, an all-gather or both, in one launch. See hal::gpu_collective::Pieces.
struct CollectivePhase {
  std::string name;
  bool reduces = false;
  bool gathers = false;
  BufferArgument in;
  BufferArgument out;
  std::vector<std::vector<unsigned>> groups;
  std::vector<Bytes> totals;  ///< Of each group.
  Bytes piece;
  std::uint64_t segments = 1;

  unsigned members() const { return static_cast<unsigned>(groups.front().size()); }
  unsigned hops() const { return (members() - 1) * (reduces && gathers ? 2 : 1); }
};

/// How a kernel's warps share a phase.
struct CollectiveLayout {
  unsigned blocks;
  std::uint64_t chunk;   ///< Bytes.
  std::uint64_t chunks;  ///< In a piece.
  std::uint64_t rounds;
};

CollectiveLayout layout_of(const GpuConfig& gpu, const CollectivePhase& phase, GpuCollective::Kernel kernel);

/// Adds the steps and buffers of one collective to a job. Each launch gives a few words on how it runs.
class CollectiveSteps {
 public:
  CollectiveSteps(const GpuConfig& gpu, const GpuCollective& collective, Job& job);

  /// With a ring's kernel, or the switch's.
  std::string launch(const CollectivePhase& phase, GpuCollective::Kernel kernel);

  /// Each rank sends along one route of a set at a time, and receives along one. With `zeros`, a rank that receives
  /// nothing fills so many bytes.
  std::string launch(const std::vector<std::vector<GpuCollective::Route>>& sets, std::optional<Bytes> zeros);

  void launch_nothing() { append(collective_.name, {NoWork{}}); }

  /// A buffer that the stream's collectives share, of at least that size.
  BufferArgument scratch(std::string_view purpose, Bytes size);

 private:
  GpuLaunch& steps() { return std::get<GpuLaunch>(job_.launch); }

  /// Zeros, for the next launch alone.
  std::string fresh(std::string_view purpose, Bytes size);
  std::string reduction_name(bool reduces) const;
  void append(std::string name, std::vector<GpuWork> by_rank);

  /// `bytes` are what all GPUs move in a round.
  std::uint32_t sampled_rounds(std::uint64_t rounds, std::uint64_t fewest, double bytes) const;

  const GpuConfig& gpu_;
  const GpuCollective& collective_;
  Job& job_;
  bool first_ = true;
};

}  // namespace systole
