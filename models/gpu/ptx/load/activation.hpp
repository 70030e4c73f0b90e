#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <systole/ptx/load/arguments.hpp>
#include <systole/ptx/load/builder.hpp>
#include <systole/ptx/load/call_graph.hpp>
#include <systole/ptx/load/memory_map.hpp>
#include <unordered_map>

namespace systole::ptx::load {

/// CUDA's limit for a thread.
inline constexpr std::uint64_t kMostLocalBytes = 512U << 10U;

/// What every statement of one kernel is decoded against.
struct Context {
  const syntax::Module& module;
  const CallGraph& graph;
  const MemoryMap& memory;
  Architecture architecture;
  Builder& builder;
};

/// The local memory of a function that is not inlined, and of those that are inlined into it.
struct Frame {
  std::optional<Operand> pointer{};  ///< For a frame on the stack. Any other has a fixed address.
  Address used = 0;
  Address end = 0;  ///< The most that was ever used.
  std::uint32_t alignment = 16;
};

/// The registers, labels and local variables of one copy of a function.
class Activation {
 public:
  Activation(const Context& context, const syntax::Function& function, Frame& frame);
  Activation(const Activation&) = delete;
  Activation& operator=(const Activation&) = delete;
  ~Activation() { frame_.used = frame_start_; }

  const syntax::Function& function() const { return function_; }
  Frame& frame() const { return frame_; }
  Builder::Label label(const syntax::Label& label) const;

  /// Where a return goes.
  Builder::Label end() const { return first_label_ + static_cast<Builder::Label>(function_.labels.size()); }

  /// A register, or a .param variable that is not the kernel's own.
  const Argument& holder(const syntax::Variable& variable, std::uint32_t number = 0);

  /// Nothing for what has no address.
  std::optional<Location> location(const syntax::Variable& variable) const;

  /// Whether a .param address in a register leads to local memory, and not to the kernel's parameters.
  bool has_parameters_in_memory() const;

  /// The bound that the last mark of that level gave.
  std::optional<Operand>& sampled_bound(unsigned level) { return sampled_bounds_.at(level); }

 private:
  void place(const syntax::Variable& variable);

  const Context& context_;
  const syntax::Function& function_;
  Frame& frame_;
  Address frame_start_;
  Builder::Label first_label_;
  std::unordered_map<std::uint64_t, Argument> holders_;
  std::unordered_map<const syntax::Variable*, Location> locals_;
  std::array<std::optional<Operand>, 2> sampled_bounds_;
};

}  // namespace systole::ptx::load
