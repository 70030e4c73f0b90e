#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <systole/gpu/stream_command.hpp>
#include <systole/host/tensor.hpp>
#include <variant>
#include <vector>

// Work for a GPU, in terms of a job's buffers: what a launch file says, and what the planners make. Each `origin` is
// like "launch.yaml:7", and empty for a planner's. Buffers get their addresses only when the launch is bound, so an
// address reaches a kernel only as a BufferArgument or a TensorMapArgument. In a cluster, every GPU has all the
// buffers and takes all the steps.
namespace systole {

/// Which GPU's copy of a buffer is meant.
struct Peer {
  enum class Kind : std::uint8_t {
    kOwn,
    kRank,       ///< That of rank `number`.
    kShift,      ///< That of the rank `number` places on, round the cluster.
    kEach,       ///< An array with the address of each rank's.
    kMulticast,  ///< Those of the whole NVLink domain at once, for `multimem`.
  };

  Kind kind = Kind::kOwn;
  std::int64_t number = 0;
};

struct BufferArgument {
  std::string buffer;
  std::uint64_t offset = 0;  ///< Bytes.
  Peer peer{};
};

/// Types that a parameter may have, but no buffer.
enum class ScalarType : std::uint8_t { kF64, kI16, kU16 };
inline constexpr std::array<std::string_view, 3> kScalarTypeNames{"f64", "i16", "u16"};

struct NumberArgument {
  /// The GPU's rank, or the count of ranks, can take the place of `bits`.
  enum class Source : std::uint8_t { kBits, kRank, kRanks };

  std::variant<DataType, ScalarType> type = DataType::kU64;
  std::uint64_t bits = 0;
  Source source = Source::kBits;

  std::string_view type_name() const;
  std::uint64_t size() const;
  bool is_float() const;
};

/// Its lists are in NumPy's order, outermost first. It fills with zeros.
struct TensorMapArgument {
  std::string buffer;
  Shape box;
  unsigned swizzle = 0;      ///< Bytes.
  Shape shape{};             ///< The buffer's, if empty.
  Shape strides{};           ///< Bytes, of all but the innermost dimension. Dense, if empty.
  std::uint64_t offset = 0;  ///< Bytes.
  Peer peer{};
  std::optional<DataType> type{};  ///< The buffer's, if there is none.
};

struct GpuArgument;

/// A struct or an array passed by value. Its members are laid out as C lays them out.
struct StructArgument {
  std::vector<GpuArgument> members;
};

struct GpuArgument {
  std::variant<BufferArgument, NumberArgument, TensorMapArgument, StructArgument> value;
  std::string origin{};
};

struct KernelCall {
  std::filesystem::path ptx{};  ///< A user's file; if empty, `shipped` names one of ours, without its extension.
  std::string shipped{};
  std::string entry{};
  ptx::Dim3 grid{};
  ptx::Dim3 block{};
  std::optional<ptx::Dim3> cluster{};
  Bytes shared{};  ///< Dynamic.
  std::optional<unsigned> registers{};
  std::vector<GpuArgument> arguments{};
  std::map<std::string, std::string, std::less<>> origins{};  ///< By the launch file's keys.
  std::uint32_t sampled_steps = 0;                            ///< See KernelLaunch.
  std::shared_ptr<const std::string> generated{};  ///< The text of a module, which `shipped` then only names.
};

/// A whole buffer, between its copy on the host and the device.
struct BufferCopy {
  enum class Way : std::uint8_t { kToDevice, kToHost };

  std::string buffer;
  Way way = Way::kToDevice;

  std::string default_name() const { return buffer + (way == Way::kToDevice ? "-to-device" : "-to-host"); }
};

/// By a copy engine, between a GPU's own memory and a peer's, or within its own.
struct PeerCopy {
  BufferArgument from;
  BufferArgument to;
  Bytes size;  ///< Of a row.
  std::uint64_t rows = 1;
  Bytes from_pitch{};
  Bytes to_pitch{};
};

using GpuWork = std::variant<KernelCall, BufferCopy, PeerCopy, NoWork>;

struct GpuStep {
  /// An earlier step on another GPU: of one rank, of a shifted one, or of each.
  struct OnPeer {
    std::size_t step;
    Peer peer;
  };

  /// As a conditional node of a CUDA graph. Once all steps before it have ended, the GPU goes on at `target`, which may
  /// be one past the last, unless there is a `condition`, a bool, and it holds.
  struct Jump {
    std::size_t target = 0;
    std::optional<BufferArgument> condition{};
  };

  std::string name;
  GpuWork work;
  unsigned stream = 0;
  LaunchMode mode = LaunchMode::kGraph;
  std::vector<std::size_t> after{};  ///< Earlier steps.
  std::uint64_t flops = 0;           ///< A planner's count, of all GPUs. A user's kernel is counted as it runs.
  std::string origin{};
  std::vector<GpuWork> by_rank{};  ///< Where ranks differ: what each does in place of `work`.
  std::vector<OnPeer> after_peers{};
  std::optional<Jump> jump{};  ///< After its work.
  Shortcuts shortcuts = Shortcuts::kSample;
  bool shares_row = false;   ///< The report counts it with the step before.
  std::size_t likeness = 0;  ///< See StreamCommand.
  Cycles setup{};            ///< Likewise.

  const GpuWork& work_of(unsigned rank) const { return by_rank.empty() ? work : by_rank[rank]; }
};

using GpuLaunch = std::vector<GpuStep>;

}  // namespace systole
