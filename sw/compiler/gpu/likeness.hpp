#pragma once

#include <string>
#include <systole/compiler/plan/plan.hpp>
#include <systole/host/gpu/gpu_launch.hpp>
#include <unordered_map>

namespace systole::compiler::cuda {

/// Numbers launches, so that those with one number should take the same time: they differ only in their addresses, and
/// find the same operands in L2.
class Likenesses {
 public:
  Likenesses(const Plan& plan, Bytes l2) : plan_(plan), l2_(l2), touched_at_(plan.buffers.size()) {}

  /// Call it for each of the plan's steps in turn.
  void enter(const Step& step, bool beside_collective);

  /// For the next launch of that step. It is never 0.
  std::size_t number_of(const GpuStep& launch);

 private:
  const Plan& plan_;
  Bytes l2_;
  double traffic_ = 0;                             ///< Bytes of all the steps' buffers so far.
  std::vector<std::optional<double>> touched_at_;  ///< What that was just before each buffer's latest use.
  std::string circumstances_;
  std::unordered_map<std::string, std::size_t> numbers_;
};

}  // namespace systole::compiler::cuda
