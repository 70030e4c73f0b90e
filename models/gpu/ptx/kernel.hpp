#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <systole/numerics/aligned_vector.hpp>
#include <systole/ptx/instruction.hpp>
#include <vector>

namespace systole::ptx {

/// Instructions that are ready to run, from index 0. They are laid out so that a warp which always runs its lanes with
/// the lowest index reconverges as early as it can: loops are contiguous, and all other branches lead forward.
struct Code {
  std::vector<Instruction> instructions;
  std::vector<std::vector<std::uint32_t>> jump_tables;
  AlignedVector<std::byte> constants;
  std::uint32_t registers = 0;     ///< Every register's index is below this.
  Bytes register_file;             ///< Of one warp, on the host.
  unsigned machine_registers = 0;  ///< An estimate of what ptxas would give each thread.
  unsigned wanted_registers = 0;   ///< The same with no budget. No spill is simulated.
};

/// One entry of a PTX module, for one architecture.
struct Kernel {
  struct Parameter {
    std::string name;
    Type type = Type::kB8;  ///< Of an array, its element's.
    bool is_array = false;
    std::uint32_t offset = 0;
    std::uint32_t size = 0;
    std::uint32_t alignment = 1;
    std::uint32_t line = 0;
  };

  struct Variable {
    std::string name;
    Address address = 0;
    Bytes size;
  };

  std::string file;  ///< For messages.
  std::string name;
  std::uint32_t line = 0;
  Architecture architecture = 0;
  Code code;

  std::vector<Parameter> parameters;
  Bytes parameter_size;

  Bytes static_shared;
  std::uint32_t dynamic_shared_start = kSharedStart;  ///< A multiple of 1024, after the static variables.
  Bytes local_size;                                   ///< Of one thread, with its stack. Local addresses start at 0.
  std::vector<std::byte> constant_bank;

  /// The module's .global variables, which the host must place: their first bytes, and zeros after those.
  std::vector<Variable> globals;
  std::vector<std::byte> global_image;
  Bytes global_size;

  std::optional<Dim3> required_block;  ///< .reqntid
  std::optional<Dim3> largest_block;   ///< .maxntid
  std::optional<Dim3> required_cluster;
  std::optional<unsigned> largest_cluster;  ///< .maxclusterrank
  bool needs_cluster = false;               ///< .explicitcluster
  std::optional<unsigned> most_registers;
  std::optional<unsigned> least_blocks;  ///< .minnctapersm

  /// For each line that holds an instruction, in order: its text, and the place that .loc gave it, if any.
  struct SourceLine {
    std::uint32_t line = 0;
    std::string text;
    std::string origin;  ///< Like "matmul.cu:42".
  };
  std::vector<SourceLine> source;
};

struct LoadOptions {
  std::string file;
  std::string entry{};  ///< May be empty if there is only one. A C++ function may go by its plain name.
  Architecture architecture = 90;
  Address globals_at = 0;  ///< A multiple of 256.
  bool optimise = true;    ///< Whether to do what ptxas would. Values do not depend on it.
};

/// Throws InputError, naming the line, for malformed PTX and for whatever the architecture or the model lacks.
std::shared_ptr<const Kernel> load_kernel(std::string_view text, const LoadOptions& options);

}  // namespace systole::ptx
