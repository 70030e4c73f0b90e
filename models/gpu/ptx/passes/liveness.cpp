#include <algorithm>
#include <boost/container/small_vector.hpp>
#include <systole/ptx/passes/liveness.hpp>
#include <utility>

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

using Labels = boost::container::small_vector<Label, 4>;

struct Mentions {
  Labels reads;  ///< The blocks that read it before any unguarded write.
  Labels kills;  ///< Those with an unguarded write.
  Label earliest = kNowhere;
};

std::vector<Mentions> mentions_of(const FlowGraph& graph) {
  const std::vector<Label> earliest = earliest_reachable(graph);
  std::vector<Mentions> mentions(graph.registers());
  for (Label label = 0; label < graph.blocks.size(); ++label) {
    const auto has = [&](const Labels& labels) { return !labels.empty() && labels.back() == label; };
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

/// A set of registers for each block, filled one register at a time. Each is sized once, at the end.
class Sets {
 public:
  explicit Sets(std::size_t blocks) : last_(blocks, kNowhere), sizes_(blocks) {}

  bool add(Label label, std::uint32_t reg) {
    if (std::exchange(last_[label], reg) == reg) {
      return false;
    }
    ++sizes_[label];
    members_.emplace_back(label, reg);
    return true;
  }

  std::vector<std::vector<std::uint32_t>> by_block() const {
    std::vector<std::vector<std::uint32_t>> sets(sizes_.size());
    for (std::size_t label = 0; label < sets.size(); ++label) {
      sets[label].reserve(sizes_[label]);
    }
    for (const auto& [label, reg] : members_) {
      sets[label].push_back(reg);
    }
    return sets;
  }

 private:
  std::vector<std::uint32_t> last_;
  std::vector<std::uint32_t> sizes_;
  std::vector<std::pair<Label, std::uint32_t>> members_;
};

class LifeRecorder {
 public:
  explicit LifeRecorder(std::size_t registers) : lives_(registers), started_(registers, kNowhere) {}

  void start_block(const std::vector<std::uint32_t>& live) {
    block_start_ = now_;
    for (const std::uint32_t reg : live) {
      start(reg, now_);
    }
  }

  void record(const Instruction& instruction, bool lingers) {
    for_each_read(instruction, [&](const Operand& reg) { keep(reg.index, now_, now_ + (lingers ? 2 : 1)); });
    for (const Operand& reg : instruction.outputs) {
      if (instruction.guard) {
        keep(reg.index, now_ + 1, now_ + 2);
      } else {
        start(reg.index, now_ + 1);
      }
    }
    now_ += 2;
  }

  void end_block(const std::vector<std::uint32_t>& live) {
    for (const std::uint32_t reg : live) {
      keep(reg, now_, now_ + 2);
    }
    now_ += 2;
  }

  std::vector<Life> take() { return std::move(lives_); }

 private:
  void start(std::uint32_t reg, std::uint32_t moment) {
    extend(lives_[reg], {moment, moment + 1});
    started_[reg] = block_start_;
  }

  void keep(std::uint32_t reg, std::uint32_t moment, std::uint32_t end) {
    if (started_[reg] != block_start_) {
      start(reg, moment);
    }
    lives_[reg].back().end = end;
  }

  std::vector<Life> lives_;
  std::vector<std::uint32_t> started_;  ///< The first moment of the last block in which each was in use.
  std::uint32_t block_start_ = 0;
  std::uint32_t now_ = 0;
};

}  // namespace

Liveness liveness_of(const FlowGraph& graph) {
  const auto before = predecessors(graph);
  std::vector<Mentions> mentions = mentions_of(graph);
  Sets in(graph.blocks.size());
  Sets out(graph.blocks.size());
  std::vector<bool> unwritten(mentions.size());
  std::vector<std::uint32_t> killed(graph.blocks.size(), kNowhere);
  for (std::uint32_t reg = 0; reg < mentions.size(); ++reg) {
    for (const Label label : mentions[reg].kills) {
      killed[label] = reg;
    }
    for (Labels& work = mentions[reg].reads; !work.empty();) {
      const Label label = work.back();
      work.pop_back();
      unwritten[reg] = unwritten[reg] || label == 0;
      for (const Label from : before[label]) {
        if (from < mentions[reg].earliest) {
          unwritten[reg] = true;
          continue;
        }
        in.add(label, reg);
        if (out.add(from, reg) && killed[from] != reg) {
          work.push_back(from);
        }
      }
    }
  }
  return {.in = in.by_block(), .out = out.by_block(), .unwritten = std::move(unwritten)};
}

std::vector<Life> lives_of(const FlowGraph& graph, bool (*lingers)(const Instruction&)) {
  const Liveness live = liveness_of(graph);
  LifeRecorder recorder(graph.registers());
  for (Label label = 0; label < graph.blocks.size(); ++label) {
    recorder.start_block(live.in[label]);
    for (const Instruction& instruction : graph.blocks[label].code) {
      recorder.record(instruction, lingers != nullptr && lingers(instruction));
    }
    recorder.end_block(live.out[label]);
  }
  return recorder.take();
}

std::vector<bool> written_once(const FlowGraph& graph, const Liveness& live) {
  std::vector<unsigned> writes(graph.registers());
  for_each_instruction(graph, [&](const Instruction& instruction) {
    for (const Operand& reg : instruction.outputs) {
      writes[reg.index] += instruction.guard ? 2 : 1;
    }
  });
  std::vector<bool> once = live.unwritten;
  for (std::size_t reg = 0; reg < once.size(); ++reg) {
    once[reg] = !once[reg] && writes[reg] == 1;
  }
  return once;
}

}  // namespace systole::ptx::passes
