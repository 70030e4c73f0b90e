#include <algorithm>
#include <systole/ptx/passes/liveness.hpp>

namespace systole::ptx::passes {
namespace {

/// For each block, the first that can run after it, or itself.
std::vector<Label> earliest_reachable(const FlowGraph& graph) {
  std::vector<Label> earliest(graph.blocks.size());
  Label loop_start = kNowhere;
  for (auto label = static_cast<Label>(graph.blocks.size()); label-- > 0;) {
    loop_start = std::min(loop_start, label);
    for_each_edge(graph, label, [&](Label to) { loop_start = std::min(loop_start, to); });
    earliest[label] = loop_start;
  }
  return earliest;
}

struct Mentions {
  std::vector<Label> reads;  ///< The blocks that read it before any unguarded write.
  std::vector<Label> kills;  ///< Those with an unguarded write.
  Label earliest = kNowhere;
};

std::vector<Mentions> mentions_of(const FlowGraph& graph) {
  const std::vector<Label> earliest = earliest_reachable(graph);
  std::vector<Mentions> mentions(graph.registers());
  for (Label label = 0; label < graph.blocks.size(); ++label) {
    const auto has = [&](const std::vector<Label>& labels) { return !labels.empty() && labels.back() == label; };
    for (const Instruction& instruction : graph.blocks[label].code) {
      for_each_read(instruction, [&](const Operand& reg) {
        Mentions& of = mentions[reg.index];
        if (!has(of.kills) && !has(of.reads)) {
          of.reads.push_back(label);
        }
      });
      for (const Operand& reg : instruction.outputs) {
        Mentions& of = mentions[reg.index];
        of.earliest = std::min(of.earliest, earliest[label]);
        if (!instruction.guard && !has(of.kills)) {
          of.kills.push_back(label);
        }
      }
    }
  }
  return mentions;
}

void extend(Life& life, Span span) {
  if (!life.empty() && life.back().end >= span.start) {
    life.back().end = std::max(life.back().end, span.end);
  } else {
    life.push_back(span);
  }
}

}  // namespace

Liveness liveness_of(const FlowGraph& graph) {
  const auto before = predecessors(graph);
  std::vector<Mentions> mentions = mentions_of(graph);
  Liveness live;
  live.in.resize(graph.blocks.size());
  live.out.resize(graph.blocks.size());
  std::vector<std::uint32_t> killed(graph.blocks.size(), kNowhere);
  for (std::uint32_t reg = 0; reg < mentions.size(); ++reg) {
    const auto add = [&](std::vector<std::uint32_t>& set) {
      const bool added = set.empty() || set.back() != reg;
      if (added) {
        set.push_back(reg);
      }
      return added;
    };
    for (const Label label : mentions[reg].kills) {
      killed[label] = reg;
    }
    for (std::vector<Label>& work = mentions[reg].reads; !work.empty();) {
      const Label label = work.back();
      work.pop_back();
      for (const Label from : before[label]) {
        if (from < mentions[reg].earliest) {
          continue;
        }
        add(live.in[label]);
        if (add(live.out[from]) && killed[from] != reg) {
          work.push_back(from);
        }
      }
    }
  }
  return live;
}

std::vector<Life> lives_of(const FlowGraph& graph) {
  const Liveness live = liveness_of(graph);
  std::vector<Life> lives(graph.registers());
  std::vector<Label> open_in(graph.registers(), kNowhere);
  std::uint32_t now = 0;
  for (Label label = 0; label < graph.blocks.size(); ++label) {
    const auto start = [&](std::uint32_t reg, std::uint32_t moment) {
      extend(lives[reg], {moment, moment + 1});
      open_in[reg] = label;
    };
    const auto keep = [&](std::uint32_t reg, std::uint32_t moment) {
      if (open_in[reg] != label) {
        start(reg, moment);
      }
      lives[reg].back().end = moment + 1;
    };
    for (const std::uint32_t reg : live.in[label]) {
      start(reg, now);
    }
    for (const Instruction& instruction : graph.blocks[label].code) {
      for_each_read(instruction, [&](const Operand& reg) { keep(reg.index, now); });
      for (const Operand& reg : instruction.outputs) {
        if (instruction.guard) {
          keep(reg.index, now + 1);
        } else {
          start(reg.index, now + 1);
        }
      }
      now += 2;
    }
    for (const std::uint32_t reg : live.out[label]) {
      keep(reg, now + 1);
    }
    now += 2;
  }
  return lives;
}

}  // namespace systole::ptx::passes
