#pragma once

#include <array>
#include <cstdint>
#include <systole/ptx/passes/flow_graph.hpp>
#include <vector>

namespace systole::ptx::passes {

/// On an earlier instruction of the same block.
struct Dependence {
  std::uint32_t on = 0;
  bool for_result = false;  ///< Otherwise it need only issue later.
};

/// Whether other threads or units may see it, or it them, so that no access to memory may cross it.
bool synchronises(const Instruction& instruction);

/// For each instruction, whether another of its block needs its result.
std::vector<bool> results_read(const std::vector<std::vector<Dependence>>& dependences);

/// Works out which instructions of a block must stay in order.
class DependenceFinder {
 public:
  explicit DependenceFinder(const FlowGraph& graph);

  /// For each instruction. There are about as many as there are operands.
  std::vector<std::vector<Dependence>> of(const Block& block);

 private:
  /// Anything whose readers may pass each other, but not a writer.
  struct Resource {
    std::uint32_t writer = kNowhere;
    std::vector<std::uint32_t> readers;
  };

  void read(Resource& resource, bool for_result = false);
  void write(Resource& resource);
  void access(Space space, bool writes);
  void follow_registers(const Instruction& instruction);
  void follow_memory(const Instruction& instruction);
  bool names_whole_warp(const Instruction& instruction) const;

  const FlowGraph& graph_;
  std::vector<bool> of_products_;
  std::vector<Resource> registers_;
  std::array<Resource, 3> spaces_;  ///< Global, shared and local.
  Resource synchronisation_;
  Resource products_;
  Resource everything_;
  std::vector<std::vector<Dependence>> found_;
};

}  // namespace systole::ptx::passes
