// Chooses the steps from the last node to the first, then gives them buffers from the first to the last.
#include <algorithm>
#include <map>
#include <systole/compiler/passes/lifetimes.hpp>
#include <systole/compiler/passes/rewrite.hpp>
#include <systole/compiler/passes/steps.hpp>
#include <systole/compiler/passes/variable_uses.hpp>
#include <systole/compiler/plan/step_buffers.hpp>

namespace systole::compiler {
namespace {

class PlanMaker {
 public:
  PlanMaker(const Graph& graph, const PlanOptions& options)
      : graph_(graph),
        facts_(graph, options),
        variable_uses_(graph),
        last_reader_(graph.nodes.size()),
        buffer_of_(graph.nodes.size()) {}

  Plan make() && {
    choose_steps();
    for (at_ = 0; at_ < graph_.nodes.size(); ++at_) {
      place(graph_.nodes[at_]);
    }
    for (const Port& port : graph_.outputs) {
      add_output(port);
    }
    find_lifetimes(plan_);
    find_control_buffers(plan_);
    return std::move(plan_);
  }

 private:
  /// What decides whether a buffer may be overwritten.
  struct Holding {
    std::size_t loop = 0;  ///< Its value is made anew in each pass of this one.
    std::size_t needed_until = 0;
    bool writable = true;
    bool is_output = false;
    std::optional<std::uint32_t> variable{};
  };

  /// A loop or a branch that has not ended.
  struct Opened {
    std::size_t loop;
    std::optional<std::uint32_t> start;  ///< A loop's first step.
    std::vector<std::size_t> exits;
  };

  static bool changes_operand(const Node& node) {
    return node.kind == NodeKind::kUpdate || node.kind == NodeKind::kScatter;
  }

  void note_read(BufferId node, std::size_t reader) { last_reader_[node] = std::max(last_reader_[node], reader); }

  void choose_steps() {
    for (const Port& port : graph_.outputs) {
      note_read(facts_.store(port.value), SIZE_MAX);
    }
    for (std::size_t index = graph_.nodes.size(); index-- > 0;) {
      const Node& node = graph_.nodes[index];
      const auto value = static_cast<Value>(index);
      if (node.kind >= NodeKind::kAssign) {
        std::ranges::for_each(node.operands, [&](Value operand) { note_read(facts_.store(operand), index); });
      } else if (facts_.is_stored(value) && node.kind > NodeKind::kTensor && node.kind != NodeKind::kRead &&
                 node.kind != NodeKind::kUndefined) {
        Step step = step_for(facts_, value);
        for_each_buffer(step, [&](BufferId id, BufferUse) { note_read(id, index); });
        if (changes_operand(node)) {
          note_read(facts_.store(node.operands[0]), index);
        }
        steps_.emplace(index, std::move(step));
      }
    }
  }

  std::size_t loop() const { return opened_.empty() ? 0 : opened_.back().loop; }
  BufferId holder_of(Value value) { return on_device(index_of(unreshaped(graph_, value))); }

  BufferId new_buffer(const Node& like) {
    plan_.buffers.push_back({like.type, element_count(like.shape)});
    holdings_.push_back({loop()});
    return static_cast<BufferId>(holdings_.size() - 1);
  }

  void hold(BufferId buffer) {
    buffer_of_[at_] = buffer;
    holdings_[buffer].needed_until = std::max(holdings_[buffer].needed_until, last_reader_[at_]);
  }

  void copy(const Node& node, BufferId from, BufferId to) {
    if (const PlanBuffer& buffer = plan_.buffers[from]; buffer.elements > 0 && from != to) {
      label(plan_.steps.emplace_back(copy_step(buffer.type, buffer.elements, from, to)), graph_, node, "copy");
    }
  }

  BufferId copy_of(const Node& like, BufferId from) {
    const BufferId to = new_buffer(like);
    copy(like, from, to);
    return to;
  }

  bool may_overwrite(BufferId buffer) const {
    const Holding& holding = holdings_[buffer];
    return holding.writable && holding.needed_until <= at_ && holding.loop == loop() &&
           !(holding.variable && variable_uses_.is_wanted_after(*holding.variable, at_));
  }

  /// A donated input of which an output's step reads each element for the last time just as it writes its own.
  std::optional<BufferId> donor_for(const Node& node, const Step& step) const {
    const auto* map = std::get_if<MapStep>(&step.work);
    if (map == nullptr || map->reduced > 0) {
      return std::nullopt;
    }
    for (const View& load : map->expression.loads) {
      const PlanBuffer& buffer = plan_.buffers[load.buffer];
      const auto elsewhere = [&](const View& other) {
        return other.buffer == load.buffer && (other.strides != map->out.strides || other.shift);
      };
      if (buffer.is_port && buffer.type == node.type && hal::is_float(buffer.type) &&
          buffer.elements == element_count(node.shape) && may_overwrite(load.buffer) &&
          std::ranges::none_of(map->expression.loads, elsewhere)) {
        return load.buffer;
      }
    }
    return std::nullopt;
  }

  /// Brings an input from the host, if this is its first use.
  BufferId on_device(std::size_t node) {
    if (plan_.buffers[buffer_of_[node]].on_host) {
      const BufferId host = buffer_of_[node];
      buffer_of_[node] = copy_of(graph_.nodes[node], host);
      holdings_.back().needed_until = last_reader_[node];
    }
    return buffer_of_[node];
  }

  void place_step(const Node& node, Step step) {
    std::vector<BufferId> read;
    for_each_buffer(step, [&](BufferId& id, BufferUse use) {
      if (use != BufferUse::kResult) {
        read.push_back(id = on_device(id));
      }
    });
    if (!changes_operand(node)) {
      const std::optional<BufferId> donor = last_reader_[at_] == SIZE_MAX ? donor_for(node, step) : std::nullopt;
      hold(donor ? *donor : new_buffer(node));
    } else if (const BufferId old = holder_of(node.operands[0]);
               may_overwrite(old) && std::ranges::count(read, old) == 0) {
      hold(old);
    } else {
      hold(copy_of(node, old));
    }
    for_each_buffer(step, [&](BufferId& id, BufferUse use) { id = use == BufferUse::kResult ? buffer_of_[at_] : id; });
    plan_.steps.push_back(std::move(step));
  }

  void assign(const Node& node) {
    std::vector<BufferId> sources;
    for (std::uint32_t i = 0; i < node.operands.size(); ++i) {
      const Node& value = graph_[node.operands[i]];
      BufferId source = holder_of(node.operands[i]);
      const std::optional<std::uint32_t> owner = holdings_[source].variable;
      if (!variables_.contains(node.index + i)) {
        source = !owner && may_overwrite(source) ? source : copy_of(value, source);
        holdings_[source].variable = node.index + i;
        variables_[node.index + i] = source;
      } else if (owner && *owner != node.index + i && *owner >= node.index &&
                 *owner < node.index + node.operands.size()) {
        source = copy_of(value, source);
      }
      sources.push_back(source);
    }
    for (std::uint32_t i = 0; i < sources.size(); ++i) {
      copy(graph_[node.operands[i]], sources[i], variables_[node.index + i]);
    }
  }

  void jump(const Node& node, std::uint32_t target) {
    const auto condition = node.operands.empty() ? std::nullopt : std::optional(Cell{holder_of(node.operands[0])});
    Step& step = plan_.steps.emplace_back();
    step.work = JumpStep{condition, target};
    label(step, graph_, node, "jump");
  }

  void place_control(const Node& node) {
    const auto next = static_cast<std::uint32_t>(plan_.steps.size());
    if (node.kind == NodeKind::kLoop) {
      opened_.push_back({at_ + 1, next, {}});
    } else if (node.kind == NodeKind::kIf) {
      opened_.push_back({loop(), std::nullopt, {next}});
      jump(node, 0);
    } else if (node.kind == NodeKind::kBreakUnless) {
      opened_.back().exits.push_back(next);
      jump(node, 0);
    } else {
      if (opened_.back().start) {
        jump(node, *opened_.back().start);
      }
      for (const std::size_t exit : opened_.back().exits) {
        std::get<JumpStep>(plan_.steps[exit].work).target = static_cast<std::uint32_t>(plan_.steps.size());
      }
      opened_.pop_back();
    }
  }

  void place_source(const Node& node) {
    const BufferId buffer = new_buffer(node);
    hold(buffer);
    if (node.kind == NodeKind::kInput) {
      plan_.buffers[buffer].is_port = true;
      plan_.buffers[buffer].on_host = graph_.inputs[node.index].on_host;
      holdings_[buffer].writable = graph_.inputs[node.index].donated;
      plan_.inputs.push_back({graph_.inputs[node.index], node.shape, buffer});
    } else if (node.kind == NodeKind::kTensor) {
      plan_.buffers[buffer].tensor = node.index;
      holdings_[buffer].writable = false;
    }
  }

  void place(const Node& node) {
    if (node.kind == NodeKind::kAssign) {
      assign(node);
    } else if (node.kind > NodeKind::kAssign) {
      place_control(node);
    } else if (const auto step = steps_.find(at_); step != steps_.end()) {
      place_step(node, std::move(step->second));
    } else if (node.kind == NodeKind::kRead) {
      hold(variables_.at(node.index));
      holdings_[buffer_of_[at_]].loop = loop();
    } else if (node.kind == NodeKind::kInput || facts_.is_stored(static_cast<Value>(at_))) {
      place_source(node);
    }
  }

  void add_output(const Port& port) {
    const Node& node = graph_[port.value];
    BufferId buffer = holder_of(port.value);
    if (!holdings_[buffer].writable || holdings_[buffer].is_output || port.on_host) {
      buffer = copy_of(node, buffer);
      plan_.buffers[buffer].on_host = port.on_host;
    }
    holdings_[buffer].is_output = plan_.buffers[buffer].is_port = true;
    plan_.outputs.push_back({port, node.shape, buffer});
  }

  const Graph& graph_;
  NodeFacts facts_;
  VariableUses variable_uses_;
  std::map<std::size_t, Step> steps_;     ///< By node.
  std::vector<std::size_t> last_reader_;  ///< Likewise.
  std::vector<BufferId> buffer_of_;       ///< Likewise.
  std::size_t at_ = 0;
  Plan plan_;
  std::vector<Holding> holdings_;
  std::map<std::uint32_t, BufferId> variables_;
  std::vector<Opened> opened_;
};

}  // namespace

Plan make_plan(Graph graph, const PlanOptions& options) {
  graph = rewrite(std::move(graph), options);
  Plan plan = PlanMaker(graph, options).make();
  plan.tensors = std::move(graph.tensors);
  return plan;
}

}  // namespace systole::compiler
