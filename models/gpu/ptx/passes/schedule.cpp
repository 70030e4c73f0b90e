#include <algorithm>
#include <array>
#include <systole/ptx/passes/dependences.hpp>
#include <systole/ptx/passes/headroom.hpp>
#include <systole/ptx/passes/optimisations.hpp>
#include <systole/ptx/passes/pressure.hpp>
#include <tuple>
#include <utility>

namespace systole::ptx::passes {
namespace {

/// How many instructions one may pass. It keeps the time linear.
constexpr std::uint32_t kWindow = 256;

// Rough cycles, for every GPU. They only choose an order; the SM has its own.
constexpr int kPlainLatency = 4;
constexpr int kGlobalLatency = 400;
constexpr int kMultiplyAddsPerCycle = 256;

struct PipeGuess {
  int latency;
  int interval;
};

/// In the order of Pipe.
constexpr std::array<PipeGuess, kPipes> kPipeGuesses{
    {{0, 0}, {4, 1}, {4, 2}, {4, 2}, {6, 2}, {8, 2}, {18, 8}, {33, 4}, {30, 4}, {12, 1}}};

const PipeGuess& guess_for(const Instruction& instruction) {
  return kPipeGuesses[static_cast<std::size_t>(instruction.cost.pipe)];
}

int latency_guess(const Instruction& instruction) {
  if (is_free(instruction)) {
    return 0;
  }
  return reads_global_memory(instruction)
             ? kGlobalLatency
             : guess_for(instruction).latency + kPlainLatency * (instruction.cost.depth - 1);
}

int interval_guess(const Instruction& instruction) {
  return std::max(
      guess_for(instruction).interval * instruction.cost.count,
      is<Compute>(instruction) ? static_cast<int>(instruction.product.multiply_adds) / kMultiplyAddsPerCycle : 0);
}

/// For nobody knows how long, so there is no gain in starting early.
bool may_block(const Instruction& instruction) {
  return is<Barrier, WarpBarrier, ClusterBarrier, WaitGroups, Fence, GridDependency>(instruction) ||
         (is<Mbarrier>(instruction) && !instruction.outputs.empty());
}

/// A list scheduler. Free instructions are not chosen: each goes just ahead of the first that needs it.
class BlockScheduler {
 public:
  BlockScheduler(Block& block, std::vector<std::vector<Dependence>> dependences, Headroom headroom, int most_live)
      : code_(block.code),
        dependences_(std::move(dependences)),
        headroom_(std::move(headroom)),
        most_live_(most_live),
        nodes_(code_.size()) {
    for (auto index = static_cast<std::uint32_t>(code_.size()); index-- > 0;) {
      Node& node = nodes_[index];
      const Instruction& instruction = code_[index];
      node.pipe = static_cast<std::size_t>(instruction.cost.pipe);
      node.latency = latency_guess(instruction);
      node.height = std::max(node.height, node.latency);
      node.urgent = synchronises(instruction);
      node.blocks = may_block(instruction);
      node.waits = static_cast<std::uint32_t>(dependences_[index].size());
      for (const auto& [on, for_result] : dependences_[index]) {
        nodes_[on].later.push_back({index, for_result});
        nodes_[on].height = std::max(nodes_[on].height, node.height + (for_result ? latency_guess(code_[on]) : 0));
      }
    }
  }

  /// A value that an earlier block loads may still be on its way, so what reads it is not brought forward.
  void allow_for_loads(const std::vector<bool>& loaded, const std::vector<std::uint32_t>& live_in) {
    int issued = 0;
    for (std::size_t index = 0; index < code_.size(); ++index) {
      for_each_read(code_[index], [&](const Operand& reg) {
        if (loaded[reg.index] && std::ranges::binary_search(live_in, reg.index)) {
          nodes_[index].ready = std::min(issued, kGlobalLatency);
        }
      });
      issued += is_free(code_[index]) ? 0 : 1;
    }
  }

  void run() {
    for (std::uint32_t index = 0; index < nodes_.size(); ++index) {
      if (dependences_[index].empty() && is_free(code_[index])) {
        release(index, nodes_[index].ready);
      }
    }
    const std::vector<bool> read = results_read(dependences_);
    for (; first_ < nodes_.size(); ++first_) {
      while (!nodes_[first_].released) {
        issue(choose());
      }
      if (!read[first_]) {
        place(first_);
      }
    }
    code_ = in_order(std::move(code_), order_);
  }

 private:
  struct Node {
    std::vector<Dependence> later;
    std::size_t pipe = 0;
    int latency = 0;
    int height = 0;  ///< Of the longest chain from here on.
    int ready = 0;
    std::uint32_t waits = 0;
    bool urgent = false;
    bool blocks = false;
    bool released = false;  ///< Those that depend on it have been told when.
    bool placed = false;
  };

  int start_of(const Node& node) const { return std::max({now_, node.ready, pipe_free_[node.pipe]}); }

  /// The first in the given order can always go. A later one goes if it can start sooner, or has more hanging on it.
  std::uint32_t choose() const {
    const auto rank = [&](const Node& node) { return std::tuple(-start_of(node), node.urgent, node.height); };
    std::uint32_t best = first_;
    auto best_rank = rank(nodes_[best]);
    int peak = headroom_.pressure_at(first_);
    const std::uint32_t end = std::min(first_ + kWindow, static_cast<std::uint32_t>(nodes_.size()));
    for (std::uint32_t index = first_ + 1; index < end; ++index) {
      const Node& node = nodes_[index];
      if (node.released) {
        continue;
      }
      if (node.waits == 0 && !node.blocks && rank(node) > best_rank &&
          headroom_.growth(index) <= std::max(most_live_ - peak, 0)) {
        best = index;
        best_rank = rank(node);
      }
      peak = std::max(peak, headroom_.pressure_at(index));
    }
    return best;
  }

  void issue(std::uint32_t index) {
    const Instruction& instruction = code_[index];
    const int start = start_of(nodes_[index]);
    now_ = start + instruction.cost.count + instruction.cost.others;
    pipe_free_[nodes_[index].pipe] = start + interval_guess(instruction);
    headroom_.issue(index, first_);
    place(index);
    release(index, start);
  }

  void release(std::uint32_t first, int start) {
    nodes_[first].ready = start;
    for (work_ = {first}; !work_.empty();) {
      Node& node = nodes_[work_.back()];
      work_.pop_back();
      node.released = true;
      for (const auto& [index, for_result] : node.later) {
        Node& later = nodes_[index];
        later.ready = std::max(later.ready, for_result ? node.ready + node.latency : 0);
        if (--later.waits == 0 && is_free(code_[index])) {
          work_.push_back(index);
        }
      }
    }
  }

  /// With the free instructions that it depends on ahead of it.
  void place(std::uint32_t last) {
    const auto start = std::ssize(order_);
    for (work_ = {last}; !work_.empty();) {
      const std::uint32_t index = work_.back();
      work_.pop_back();
      if (!std::exchange(nodes_[index].placed, true)) {
        order_.push_back(index);
        for (const Dependence& dependence : dependences_[index]) {
          work_.push_back(dependence.on);
        }
      }
    }
    std::sort(order_.begin() + start, order_.end());
  }

  std::vector<Instruction>& code_;
  std::vector<std::vector<Dependence>> dependences_;
  Headroom headroom_;
  int most_live_;
  std::vector<Node> nodes_;
  std::vector<std::uint32_t> order_;
  std::vector<std::uint32_t> work_;
  std::array<int, kPipes> pipe_free_{};
  std::uint32_t first_ = 0;  ///< All before it have been released.
  int now_ = 0;
};

}  // namespace

void schedule(FlowGraph& graph, const Pressure& pressure, unsigned most_live) {
  std::vector<bool> loaded(graph.registers());
  for_each_instruction(graph, [&](const Instruction& instruction) {
    for (const Operand& reg : instruction.outputs) {
      loaded[reg.index] = loaded[reg.index] || reads_global_memory(instruction);
    }
  });
  DependenceFinder finder(graph);
  for (Label label = 0; label < graph.blocks.size(); ++label) {
    Block& block = graph.blocks[label];
    if (block.code.size() < 3) {
      continue;
    }
    BlockScheduler scheduler(block, finder.of(block), pressure.along(block, label), static_cast<int>(most_live));
    scheduler.allow_for_loads(loaded, pressure.live_in(label));
    scheduler.run();
  }
}

}  // namespace systole::ptx::passes
