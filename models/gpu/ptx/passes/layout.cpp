#include <algorithm>
#include <functional>
#include <numeric>
#include <queue>
#include <systole/ptx/passes/layout.hpp>
#include <utility>

namespace systole::ptx::passes {
namespace {

using Region = std::vector<Label>;

bool may_wait_for_another_thread(const Instruction& instruction) {
  if (const auto* load = std::get_if<Load>(&instruction.action)) {
    return load->ordered;
  }
  if (const auto* barrier = std::get_if<Mbarrier>(&instruction.action)) {
    return barrier->step == Mbarrier::Step::kTestState || barrier->step == Mbarrier::Step::kTestParity;
  }
  return (is<Atomic>(instruction) && !instruction.outputs.empty()) || is<Sleep>(instruction) ||
         reads_clock(instruction);
}

/// Sorts a region's strongly connected parts topologically, and then each part's inside without the edges to its
/// header: Bourdoncle's weak topological order (1993), which needs no reducible graph.
class Orderer {
 public:
  explicit Orderer(FlowGraph& graph)
      : graph_(graph), after_(graph.blocks.size()), before_(predecessors(graph)), part_(graph.blocks.size(), kOutside) {
    for (Label from = 0; from < graph.blocks.size(); ++from) {
      for_each_edge(graph, from, [&](Label to) { after_[from].push_back(to); });
    }
  }

  std::vector<Label> run() {
    Region all(graph_.blocks.size());
    std::iota(all.begin(), all.end(), 0);
    push_parts(all, 0);
    while (!tasks_.empty()) {
      Task task = std::move(tasks_.back());
      tasks_.pop_back();
      if (task.header != kNowhere) {
        close_loop(task);
      } else if (task.region.size() > 1 || std::ranges::count(after_[task.region[0]], task.region[0]) > 0) {
        open_loop(task);
      } else {
        place(task.region[0], task.depth);
      }
    }
    return std::move(order_);
  }

 private:
  static constexpr std::uint32_t kOutside = kNowhere;
  static constexpr std::uint32_t kUnseen = kNowhere - 1;
  static constexpr std::uint32_t kSeen = kNowhere - 2;

  struct Task {
    Region region;  ///< Sorted.
    unsigned depth = 0;
    Label header = kNowhere;  ///< If set, the region has been placed and only needs its latch.
  };

  void place(Label label, unsigned depth) {
    graph_.blocks[label].depth = depth;
    graph_.blocks[label].polls = false;
    order_.push_back(label);
  }

  Region postorder(const Region& region) {
    Region finished;
    std::vector<std::pair<Label, std::size_t>> path;
    const auto enter = [&](Label label) {
      if (part_[label] == kUnseen) {
        part_[label] = kSeen;
        path.emplace_back(label, 0);
      }
    };
    for (const Label root : region) {
      enter(root);
      while (!path.empty()) {
        auto& [label, edge] = path.back();
        if (edge < after_[label].size()) {
          enter(after_[label][edge++]);
        } else {
          finished.push_back(label);
          path.pop_back();
        }
      }
    }
    return finished;
  }

  /// Kosaraju's algorithm. Leaves each block's part in part_.
  std::vector<Region> parts_of(const Region& region) {
    for (const Label label : region) {
      part_[label] = kUnseen;
    }
    std::vector<Region> parts;
    for (Region roots = postorder(region); !roots.empty(); roots.pop_back()) {
      Region part;
      const auto take = [&](Label label) {
        if (part_[label] == kSeen) {
          part_[label] = static_cast<std::uint32_t>(parts.size());
          part.push_back(label);
        }
      };
      take(roots.back());
      for (std::size_t done = 0; done < part.size();) {
        std::ranges::for_each(before_[part[done++]], take);
      }
      if (!part.empty()) {
        std::ranges::sort(part);
        parts.push_back(std::move(part));
      }
    }
    return parts;
  }

  template <class Visit>
  void for_each_later_part(const Region& part, Visit visit) const {
    for (const Label from : part) {
      for (const Label to : after_[from]) {
        if (part_[to] != kOutside && part_[to] != part_[from]) {
          visit(part_[to]);
        }
      }
    }
  }

  /// Where the edges leave a choice, the compiler's order stands, and with it its fall-throughs.
  void push_parts(const Region& region, unsigned depth) {
    std::vector<Region> parts = parts_of(region);
    std::vector<unsigned> waits(parts.size());
    for_each_later_part(region, [&](std::uint32_t part) { ++waits[part]; });
    std::priority_queue<Label, Region, std::greater<>> ready;
    for (std::size_t part = 0; part < parts.size(); ++part) {
      if (waits[part] == 0) {
        ready.push(parts[part][0]);
      }
    }
    std::vector<Task> sorted;
    while (!ready.empty()) {
      sorted.push_back({.region = std::move(parts[part_[ready.top()]]), .depth = depth});
      ready.pop();
      for_each_later_part(sorted.back().region, [&](std::uint32_t part) {
        if (--waits[part] == 0) {
          ready.push(parts[part][0]);
        }
      });
    }
    for (const Label label : region) {
      part_[label] = kOutside;
    }
    std::move(sorted.rbegin(), sorted.rend(), std::back_inserter(tasks_));
  }

  void open_loop(Task& task) {
    const auto outside = [&](Label label) { return !std::ranges::binary_search(task.region, label); };
    const Label header = *std::ranges::find_if(
        task.region, [&](Label label) { return label == 0 || std::ranges::any_of(before_[label], outside); });
    place(header, task.depth + 1);
    tasks_.push_back({.region = task.region, .depth = task.depth + 1, .header = header});
    std::erase(task.region, header);
    push_parts(task.region, task.depth + 1);
  }

  /// Lanes meet once an iteration only if all go back from one block, which comes after the inner loops too.
  void close_loop(const Task& loop) {
    const auto inside = [&](Label label) { return std::ranges::binary_search(loop.region, label); };
    Region sources;
    std::ranges::copy_if(before_[loop.header], std::back_inserter(sources), inside);
    const Label last = order_.back();
    const std::vector<Instruction>& code = graph_.blocks[last].code;
    const bool serves =
        sources == Region{last} && graph_.blocks[last].depth == loop.depth && (code.empty() || !is<Jump>(code.back()));
    if (!serves) {
      const auto latch = static_cast<Label>(graph_.blocks.size());
      graph_.blocks.push_back({.code = {}, .next = loop.header, .line = graph_.blocks[sources.back()].line});
      for (const Label source : sources) {
        for_each_edge(graph_, source, [&](Label& to) { to = to == loop.header ? latch : to; });
      }
      place(latch, loop.depth);
    }
    graph_.blocks[order_.back()].polls = std::ranges::any_of(loop.region, [&](Label label) {
      return std::ranges::any_of(graph_.blocks[label].code, may_wait_for_another_thread);
    });
  }

  FlowGraph& graph_;
  std::vector<Region> after_;
  std::vector<Region> before_;
  std::vector<std::uint32_t> part_;
  std::vector<Task> tasks_;
  std::vector<Label> order_;
};

/// A wait at the very top of a loop shares its label. An empty block in front makes two loops of them again, so that
/// lanes do not go round the outer one to try again.
void separate_waits(FlowGraph& graph) {
  const auto before = predecessors(graph);
  for (Label label = 1; label < before.size(); ++label) {
    if (before[label].size() < 3 || std::ranges::count(before[label], label) == 0 ||
        std::ranges::none_of(graph.blocks[label].code, may_wait_for_another_thread)) {
      continue;
    }
    const auto front = static_cast<Label>(graph.blocks.size());
    graph.blocks.push_back({.code = {}, .next = label, .line = graph.blocks[label].line});
    for (const Label from : before[label]) {
      if (from != label) {
        for_each_edge(graph, from, [&](Label& to) { to = to == label ? front : to; });
      }
    }
  }
}

}  // namespace

void lay_out(FlowGraph& graph) {
  tidy(graph);
  separate_waits(graph);
  reorder(graph, Orderer(graph).run());
}

}  // namespace systole::ptx::passes
