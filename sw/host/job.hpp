#pragma once

#include <cstring>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <systole/dram/dram_request.hpp>
#include <systole/hal/mxu_registers.hpp>
#include <systole/host/gpu/gpu_launch.hpp>
#include <systole/host/tensor.hpp>
#include <variant>
#include <vector>

namespace systole {

class Program;
struct CompiledSteps;

/// A tensor in device memory. On a slice every chip has it, with the same shape and at the same address.
struct Buffer {
  enum class Role : std::uint8_t {
    kInput,    ///< Seeded random, unless a file fills it.
    kOutput,   ///< Zeros.
    kControl,  ///< Integers that steer the kernel, such as a page table. They stay real in a timing-only run.
  };

  enum class Place : std::uint8_t {
    kHbm,
    kCmem,
    kVmem,  ///< The first core's. The planner gives the address, and keeps the kernel out of it.
    kHost,  ///< It stays in the host's memory, across PCIe. For timing-only runs.
  };

  /// For a tensor that device memory does not hold densely. Bytes that no run covers read as zeros.
  struct Layout {
    using Visit = std::function<void(std::uint64_t in_tensor, std::uint64_t in_memory, Bytes size)>;

    Bytes size;
    std::function<void(const Visit&)> before;  ///< Lists the runs of bytes, as the kernel finds them.
    std::function<void(const Visit&)> after;   ///< As it leaves them.
  };

  /// What a GPU's steps do with its copy in the host's memory.
  struct Copies {
    bool first_to_device = false;
    bool to_host = false;
  };

  /// How the whole tensor, which files, checks and `contents` hold, lies over the ranks of a slice.
  struct Spread {
    /// In the whole's axes. It may be empty, or overlap another rank's; of those the lowest rank's is read back.
    struct Block {
      Shape start;
      Shape size;
    };

    Shape whole;

    /// A rank's block lies in the first corner of its buffer, and the rest of that starts as zeros. Axes of the whole
    /// before those that the buffer has are of size 1 in each block.
    std::function<Block(unsigned rank)> block;

    /// [ranks, ...each], with one rank's tensor in each row.
    static Spread stacked(unsigned ranks, const Shape& each);

    /// Cut along one axis into blocks of `length`, in the order of the ranks. The last may be short or empty.
    static Spread split(const Shape& whole, std::size_t axis, std::uint64_t length);
  };

  std::string name;
  DataType type;
  Shape shape;  ///< On one chip.
  Role role;
  Address address = 0;
  std::optional<Tensor> contents{};  ///< If the planner has settled them, whatever the role.
  Place place = Place::kHbm;
  std::optional<Address> host_address{};  ///< If it starts or ends in the host's memory.
  std::optional<Layout> layout{};
  std::optional<Copies> copies{};  ///< Without it, the role says whether it ends in the host's memory.
  std::optional<Spread> spread{};  ///< Without it, every chip starts with the same, and rank 0's is read back.
  std::optional<std::size_t>
      same_as{};  ///< For an output that overwrites an earlier buffer of the job, that one's index.

  const Shape& whole_shape() const { return spread ? spread->whole : shape; }
  bool starts_on_host() const { return host_address && (!copies || copies->first_to_device); }
  bool ends_on_host() const { return host_address && (copies ? copies->to_host : role == Role::kOutput); }
  bool starts_as_zeros() const { return role == Role::kOutput && !contents; }

  Bytes size() const { return layout ? layout->size : dense_size(type, shape); }
};

/// Gives each buffer an address in its place, at least `gap` after the one before. Throws InputError if they exceed the
/// HBM's or the CMEM's size.
void place_buffers(std::vector<Buffer>& buffers, Bytes hbm, Bytes cmem = {}, Bytes gap = {});

/// Every core runs the kernel, each with its own arguments.
struct FirmwareLaunch {
  std::string kernel;  ///< The name of a shipped kernel.
  std::vector<std::vector<std::uint64_t>> arguments;
  std::shared_ptr<const Program> program{};  ///< A user's own kernel, in place of a shipped one.

  /// On a slice. Off: every chip's cores get the same `arguments`. On: they list rank 0's cores, then rank 1's, and so
  /// on.
  bool by_rank = false;

  template <class T>
  void add_core(const T& its_arguments) {
    std::vector<std::uint64_t>& words = arguments.emplace_back(sizeof(T) / 8);
    std::memcpy(words.data(), &its_arguments, sizeof(T));
  }
};

/// With no scalar core, the host gives each MXU its command.
using CommandLaunch = std::vector<hal::MxuCommand>;

struct TraceLaunch {
  DramRequestSource requests;  ///< It throws InputError for a bad line.
};

using Tensors = std::map<std::string, Tensor, std::less<>>;

/// A workload, planned for one platform.
struct Job {
  std::string name;
  std::string summary;             ///< Like "m 64, n 64, k 64, bf16 -> bf16".
  std::vector<std::string> notes;  ///< How it is run, where a reader might assume otherwise.
  std::vector<Buffer> buffers;
  std::variant<FirmwareLaunch, CommandLaunch, TraceLaunch, GpuLaunch> launch;

  std::uint64_t flops = 0;  ///< Of all chips.
  DataType flop_type = DataType::kBf16;

  /// Compares the outputs with a plain reference, given every buffer, and says what is wrong.
  std::function<std::optional<std::string>(const Tensors&)> check;

  /// A textbook's least time for a slice's communication, which reports show beside the result.
  struct LowerBound {
    Picoseconds time;
    std::string formula;  ///< Like "2(n-1)/n x 1 GiB / 600 GB/s".
  };
  std::optional<LowerBound> lower_bound{};

  std::shared_ptr<const CompiledSteps> compiled{};  ///< Of a graph, on a TPU or a bare array.

  /// A result in the workload's own terms, such as tokens a second.
  struct Figure {
    std::string key;  ///< For the JSON report, with its unit.
    double value;
    std::string text;  ///< The same, for a reader.
  };

  /// Given how long the run took, and the flops that the chips could have done in that time.
  std::function<std::vector<Figure>(double seconds, double peak_work)> figures{};

  /// The name of a step whose addresses or branches depend on floats. Its time cannot be known without values.
  std::optional<std::string> steered_by_floats{};

  /// Nothing is then known of it beforehand, not even its flops.
  bool is_users_kernel() const;

  /// Whether a buffer has values even in a timing-only run.
  bool keeps_values(const Buffer& buffer) const;
};

}  // namespace systole
