#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <systole/sm/grid.hpp>
#include <vector>

namespace systole::sampling {

/// What one block will do, as far as one of its threads tells.
struct Outlook {
  std::array<std::uint32_t, sm::kLoopLevels> steps{};  ///< Of its marked loops.
  std::uint64_t path = 0;                              ///< The thread's instructions, if the kernel has no marks.
  std::uint64_t bytes = 0;                             ///< What it moves in global memory, likewise.

  bool operator==(const Outlook&) const = default;
};

/// What a thread reads or writes in global memory with a plain load or store.
std::size_t global_bytes(const ptx::Instruction& instruction);

/// Follows one thread of a block, running only the instructions that steer it, until it has seen its loops' bounds or,
/// in a kernel that marks none, to its end. It takes no simulated time and changes nothing.
class Scout {
 public:
  Scout(const sm::Grid& grid, DeviceMemory& memory);

  bool marks(std::size_t level) const { return marks_[level]; }

  /// Nothing if the way depends on other threads or on unknown values, or the scout has worked for too long in all.
  std::optional<Outlook> explore(const ptx::Dim3& block);

 private:
  void find_steering();
  std::optional<Outlook> follow(const ptx::Dim3& block, unsigned warp);
  bool evaluate(const ptx::Instruction& instruction, const ptx::Dim3& block, unsigned warp);
  bool load(const ptx::Instruction& instruction, const ptx::Load& action);
  std::uint64_t get(const ptx::Operand& operand) const;
  void set(const ptx::Operand& operand, std::uint64_t bits) const;

  const sm::Grid& grid_;
  const ptx::Code& code_;
  DeviceMemory& memory_;
  std::array<bool, sm::kLoopLevels> marks_{};
  std::vector<std::uint32_t> next_steering_;    ///< From each instruction on.
  std::vector<std::uint64_t> bytes_before_{0};  ///< The global bytes of all earlier instructions.
  AlignedVector<std::byte> file_;
  ptx::Lanes lanes_;
  std::uint64_t effort_ = 0;
};

}  // namespace systole::sampling
