#include <algorithm>
#include <map>
#include <systole/vpu/graph.hpp>

namespace systole::vpu {
namespace {

using hal::vpu::kMostWords;

/// Where each word's value is kept, for row group 0; the other groups take the next numbers.
using Homes = std::array<Register, kMostWords>;

Homes scalar_homes(const Code& code) {
  Homes homes;
  homes.fill({Register::Kind::kRotating});
  for (const Step& step : code.scalars) {
    homes[step.word] = {Register::Kind::kScalar, step.word};
  }
  return homes;
}

class GraphWriter {
 public:
  GraphWriter(const Homes& homes, unsigned jam)
      : homes_(homes), makers_(std::size_t{jam} * kMostWords, Graph::kNone), graph_{jam} {}

  void add(const Section& section, unsigned trips) {
    first_ = static_cast<unsigned>(graph_.nodes.size());
    loop_ = Graph::kNone;
    if (section.loop) {
      loop_ = static_cast<unsigned>(graph_.loops.size());
      graph_.loops.push_back({trips});
    }
    for (unsigned column = 0; column < trips; ++column) {
      for (unsigned group = 0; group < graph_.jam; ++group) {
        for (const Step& step : section.steps) {
          add(step, group, column);
        }
      }
    }
  }

  Graph finish() { return std::move(graph_); }

 private:
  struct Access {
    unsigned node;
    unsigned operand;
    bool store;
  };

  unsigned& maker(unsigned word, unsigned group) { return makers_[group * kMostWords + word]; }

  Register home(unsigned word, unsigned group) const {
    const Register its = homes_[word];
    return {its.kind, its.number + (its.kind == Register::Kind::kFixed ? group : 0)};
  }

  void use(Graph::Node& node, unsigned word) {
    const unsigned from = maker(word, node.operation.group);
    node.operation.sources.push_back(home(word, node.operation.group));
    node.makers.push_back(from);
    if (loop_ != Graph::kNone && from < first_ && node.operation.column == 0) {
      graph_.loops.back().inputs.push_back(from);
    }
  }

  void add(const Step& step, unsigned group, unsigned column) {
    Graph::Node node{{step.op, step.word, group, column}, info_of(step.op)->slot};
    for (const std::uint8_t source : step.sources) {
      use(node, source);
    }
    if (step.op == Op::kAccumulate) {
      const bool carried = homes_[step.word].kind == Register::Kind::kFixed;
      graph_.loops.back().accumulates = true;
      graph_.carries = graph_.carries || carried;
      if (carried || column > 0) {
        use(node, step.word);
      }
    }
    if (step.op == Op::kLoad || step.op == Op::kStore) {
      order(node, step);
    }
    push(std::move(node));
    if (step.transposed) {
      Graph::Node transpose{{Op::kTranspose, step.word, group, column}, Slot::kCrossLane};
      use(transpose, step.word);
      push(std::move(transpose));
    }
  }

  /// Any two operands may turn out to be the same tile, so a store stays behind every earlier load of its place.
  void order(Graph::Node& node, const Step& step) {
    const bool store = step.op == Op::kStore;
    std::vector<Access>& earlier =
        accesses_[{node.operation.group, loop_ == Graph::kNone ? Graph::kNone : node.operation.column}];
    for (const Access& access : earlier) {
      if (access.store ? access.operand == step.immediate : store) {
        node.after.push_back(access.node);
      }
    }
    earlier.push_back({static_cast<unsigned>(graph_.nodes.size()), step.immediate, store});
  }

  void push(Graph::Node node) {
    Operation& operation = node.operation;
    if (operation.op != Op::kStore) {
      operation.result = home(operation.word, operation.group);
    }
    node.loop = loop_;
    if (loop_ != Graph::kNone) {
      ++graph_.loops.back().operations[index_of(node.slot)];
    }
    maker(operation.word, operation.group) = static_cast<unsigned>(graph_.nodes.size());
    graph_.nodes.push_back(std::move(node));
  }

  const Homes& homes_;
  std::vector<unsigned> makers_;
  std::map<std::pair<unsigned, unsigned>, std::vector<Access>> accesses_;
  Graph graph_;
  unsigned first_ = 0;
  unsigned loop_ = Graph::kNone;
};

}  // namespace

Graph unrolled_graph(const Code& code, unsigned jam, const Trips& trips) {
  const Homes homes = scalar_homes(code);
  GraphWriter writer(homes, jam);
  for (const Section& section : code.sections) {
    writer.add(section, section.loop ? static_cast<unsigned>(trips[*section.loop]) : 1);
  }
  return writer.finish();
}

SectionGraphs section_graphs(const Code& code, unsigned jam) {
  std::array<std::size_t, kMostWords> last_use{};
  for (std::size_t i = 0; i < code.sections.size(); ++i) {
    for (const Step& step : code.sections[i].steps) {
      last_use[step.word] = i;
      std::ranges::for_each(step.sources, [&](std::uint8_t source) { last_use[source] = i; });
    }
  }
  SectionGraphs result;
  Homes homes = scalar_homes(code);
  std::vector<std::size_t> held_until;
  for (std::size_t i = 0; i < code.sections.size(); ++i) {
    for (const Step& step : code.sections[i].steps) {
      if (last_use[step.word] > i || step.op == Op::kAccumulate) {
        auto free = std::ranges::find_if(held_until, [&](std::size_t until) { return until < i; });
        free = free == held_until.end() ? held_until.insert(free, 0) : free;
        *free = last_use[step.word];
        homes[step.word] = {Register::Kind::kFixed, static_cast<unsigned>(free - held_until.begin()) * jam};
      }
    }
    GraphWriter writer(homes, jam);
    writer.add(code.sections[i], 1);
    result.graphs.push_back(writer.finish());
  }
  result.fixed_registers = static_cast<unsigned>(held_until.size()) * jam;
  return result;
}

}  // namespace systole::vpu
