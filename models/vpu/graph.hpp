#pragma once

#include <systole/vpu/schedule.hpp>

namespace systole::vpu {

/// One iteration of a stage before it has times and rotating registers: operations in program order, and what each
/// waits for.
struct Graph {
  static constexpr unsigned kNone = ~0U;

  struct Node {
    Operation operation;
    Slot slot;
    boost::container::static_vector<unsigned, 3> makers{};  ///< Of each source; kNone if it comes from outside.
    std::vector<unsigned> after{};                          ///< Loads and stores that may touch the same bytes.
    unsigned loop = kNone;
  };

  /// A column loop's share of the nodes.
  struct Loop {
    unsigned trips;
    bool accumulates = false;
    PerSlot<unsigned> operations{};
    std::vector<unsigned> inputs{};  ///< Nodes before it whose values it uses.
  };

  unsigned jam = 1;
  std::vector<Node> nodes{};
  std::vector<Loop> loops{};
  bool carries = false;  ///< An accumulator passes from each iteration to the next.
};

/// The whole program, with every trip of its loops written out.
Graph unrolled_graph(const Code& code, unsigned jam, const Trips& trips);

struct SectionGraphs {
  std::vector<Graph> graphs;
  unsigned fixed_registers = 0;
};

/// One trip of each section, with fixed registers for the values that pass between them.
SectionGraphs section_graphs(const Code& code, unsigned jam);

}  // namespace systole::vpu
