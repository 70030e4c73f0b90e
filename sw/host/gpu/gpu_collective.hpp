#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <systole/gpu/gpu_config.hpp>
#include <systole/host/job.hpp>
#include <utility>
#include <vector>

namespace systole {

/// One collective among the GPUs of a cluster, on bytes that lie together in their buffers, at any alignment.
struct GpuCollective {
  /// The data is cut into as many pieces as a group has members, each of `elements` over that number, rounded up.
  enum class Kind : std::uint8_t {
    kAllReduce,      ///< `out` may be `in`. In all others they must not overlap.
    kAllGather,      ///< `in` is one piece, and `out` has every member's.
    kReduceScatter,  ///< The reverse.
    kAllToAll,       ///< Piece j of member i becomes piece i of member j. The pieces must be equal.
    kPermute,        ///< All of `in` goes to another rank's `out`. A rank to which nothing goes gets zeros.
  };

  /// On bool, a sum and a maximum are an or, and a product and a minimum an and. Integers wrap.
  enum class Operation : std::uint8_t { kSum, kMax, kMin, kProduct, kAnd, kOr };

  enum class Kernel : std::uint8_t { kRingLowLatency, kRingBulk, kInSwitch, kHierarchical, kDirect };
  static constexpr std::array<std::string_view, 5> kKernelNames{"low-latency", "ring", "in-switch", "hierarchical",
                                                                "direct"};

  /// Bytes that go from one rank's `in` to another's `out`.
  struct Route {
    unsigned from_rank;
    unsigned to_rank;
    std::uint64_t from_offset;
    std::uint64_t to_offset;
    Bytes size;
  };

  std::string name;  ///< Of its steps.
  Kind kind = Kind::kAllReduce;
  Operation operation = Operation::kSum;
  DataType type = DataType::kBf16;
  BufferArgument in{};
  BufferArgument out{};
  std::uint64_t elements = 0;  ///< Of one GPU's input or output, whichever is larger.

  /// Ranks, in the order of their pieces. The groups have one size, and hold every rank once. Without any, all ranks
  /// form one.
  std::vector<std::vector<unsigned>> groups{};
  std::vector<std::pair<unsigned, unsigned>> pairs{};  ///< Of a permute: a source and its target.
  std::vector<Route> routes{};  ///< For an uneven all-to-all, in place of its pieces: at most one for a pair of ranks.

  unsigned stream = 0;
  std::vector<std::size_t> after{};  ///< Earlier steps, besides those of its stream.
  std::optional<Kernel> kernel{};    ///< By default, the one that should be fastest.
};

struct GpuCollectivePlan {
  GpuCollective::Kernel kernel;
  std::size_t last_step;  ///< Once that has ended on a GPU, `out` is whole there, and `in` is free.
  std::string note;       ///< How it runs, for the job's notes.
};

/// Adds its steps to the job's GpuLaunch, and buffers whose names start with "collective." for its flags and for what
/// is on its way; the collectives of one stream share the latter. The cluster is `gpu.cluster`, and may be one GPU.
/// Throws InputError if the groups make no sense, or the kernel asked for cannot run it.
GpuCollectivePlan append_gpu_collective(const GpuConfig& gpu, const GpuCollective& collective, Job& job);

}  // namespace systole
