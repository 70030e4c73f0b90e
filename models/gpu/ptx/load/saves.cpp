#include <algorithm>
#include <map>
#include <systole/ptx/load/glue.hpp>
#include <systole/ptx/load/saves.hpp>

namespace systole::ptx::load {
namespace {

using BlockList = std::vector<std::uint32_t>;

/// Which of a body's registers are live where its calls return. Blocks and registers count from the body's first.
class LiveAtReturns {
 public:
  LiveAtReturns(Builder& builder, const Body& body)
      : builder_(builder),
        body_(body),
        routine_(builder.routine()),
        predecessors_(routine_.blocks.size() - body.first_block),
        readers_(routine_.registers.size() - body.first_register),
        writers_(readers_.size()) {
    for (const CallSite& call : body.calls) {
      returns_[call.block] = call.return_block;
      if (call.may_reenter) {
        live_[call.return_block];
      }
    }
    for (std::uint32_t block = 0; block < predecessors_.size(); ++block) {
      scan(block);
      // The last block returns.
      if (block + 1 < predecessors_.size()) {
        link(block);
      }
    }
    marks_.resize(predecessors_.size());
    for (std::uint32_t index = 0; index < readers_.size(); ++index) {
      trace(index);
    }
  }

  const std::vector<Operand>& after(const CallSite& call) const { return live_.at(call.return_block); }

 private:
  /// The last register, counting from 1, that was found to be live at a block's start, and to be set in it.
  struct Mark {
    std::uint32_t live = 0;
    std::uint32_t written = 0;
  };

  bool is_own(const Operand& operand) const { return !operand.constant && operand.index >= body_.first_register; }

  void scan(std::uint32_t block) {
    const auto read = [&](const Operand& operand) {
      if (!is_own(operand)) {
        return;
      }
      const BlockList& written = writers_[operand.index - body_.first_register];
      if (written.empty() || written.back() != block) {
        readers_[operand.index - body_.first_register].push_back(block);
      }
    };
    for (const Instruction& instruction : routine_.blocks[body_.first_block + block].code) {
      std::ranges::for_each(instruction.inputs, read);
      if (instruction.guard) {
        read(*instruction.guard);
        continue;
      }
      for (const Operand& output : instruction.outputs) {
        if (is_own(output)) {
          writers_[output.index - body_.first_register].push_back(block);
        }
      }
    }
  }

  void link(std::uint32_t block) {
    const auto lead_to = [&](std::uint32_t target) { predecessors_[target - body_.first_block].push_back(block); };
    const std::uint32_t whole = body_.first_block + block;
    if (const auto call = returns_.find(whole); call != returns_.end()) {
      lead_to(call->second);
      return;
    }
    if (routine_.blocks[whole].code.empty()) {
      lead_to(whole + 1);
      return;
    }
    const Instruction& last = routine_.blocks[whole].code.back();
    if (const auto* branch = std::get_if<Branch>(&last.action)) {
      lead_to(builder_.block_of(branch->target));
    } else if (const auto* jump = std::get_if<Jump>(&last.action)) {
      for (const Builder::Label label : routine_.jump_tables[jump->table]) {
        lead_to(builder_.block_of(label));
      }
    }
    if (last.guard || !ends_block(last.action)) {
      lead_to(whole + 1);
    }
  }

  void trace(std::uint32_t index) {
    // Each of this many steps counts as one instruction, which bounds the time that a huge function can take.
    constexpr std::size_t kStepsPerPart = 1024;
    const std::uint32_t stamp = index + 1;
    for (const std::uint32_t block : writers_[index]) {
      marks_[block].written = stamp;
    }
    std::size_t steps = 0;
    for (BlockList& pending = readers_[index]; !pending.empty(); ++steps) {
      const std::uint32_t block = pending.back();
      pending.pop_back();
      if (std::exchange(marks_[block].live, stamp) == stamp) {
        continue;
      }
      if (const auto found = live_.find(body_.first_block + block); found != live_.end()) {
        const std::uint32_t whole = body_.first_register + index;
        found->second.push_back({.index = whole, .width = routine_.registers[whole]});
        builder_.charge(1);
      }
      std::ranges::copy_if(predecessors_[block], std::back_inserter(pending),
                           [&](std::uint32_t before) { return marks_[before].written != stamp; });
    }
    builder_.charge(steps / kStepsPerPart);
  }

  Builder& builder_;
  const Body& body_;
  const Routine& routine_;
  std::vector<BlockList> predecessors_;
  std::vector<BlockList> readers_;  ///< The blocks that read a register before they set it.
  std::vector<BlockList> writers_;
  std::vector<Mark> marks_;
  std::map<std::uint32_t, std::uint32_t> returns_;
  std::map<std::uint32_t, std::vector<Operand>> live_;
};

std::uint64_t save_around(Builder& builder, const CallSite& call, std::vector<Operand> saved, Operand stack_pointer) {
  // The wide ones come first, so that each is aligned.
  std::ranges::sort(saved, std::ranges::greater{},
                    [](const Operand& value) { return std::pair(value.width, value.index); });
  std::vector<Instruction> push;
  std::vector<Instruction> pop;
  std::uint64_t size = 0;
  for (const Operand& value : saved) {
    const bool is_predicate = value.width == Width::kPredicate;
    const Operand word = is_predicate ? builder.temporary(Width::kNarrow) : value;
    pop.push_back(load_local(word, stack_pointer, size));
    if (is_predicate) {
      push.push_back(copy(word, value));
      pop.push_back(copy(value, word));
    }
    push.push_back(store_local(word, stack_pointer, size));
    size += size_of(word.width);
  }
  size = round_up(size, kStackAlignment);
  push.push_back(sum(stack_pointer, stack_pointer, builder.constant(Width::kWide, size), kOneInteger));
  pop.insert(pop.begin(), sum(stack_pointer, stack_pointer, builder.constant(Width::kWide, 0 - size), kOneInteger));
  builder.set_line(call.line);
  builder.splice(call.block, builder.routine().blocks[call.block].code.size() - 1, std::move(push));
  builder.splice(call.return_block, 0, std::move(pop));
  return size;
}

}  // namespace

std::uint64_t save_registers(Builder& builder, const Body& body, Operand stack_pointer) {
  const LiveAtReturns live(builder, body);
  std::uint64_t most = 0;
  for (const CallSite& call : body.calls) {
    if (!call.may_reenter) {
      continue;
    }
    // With the link always among them, even a recursion that never returns overflows the stack.
    std::vector<Operand> saved = live.after(call);
    if (std::ranges::find(saved, body.link) == saved.end()) {
      saved.push_back(body.link);
    }
    most = std::max(most, save_around(builder, call, std::move(saved), stack_pointer));
  }
  return most;
}

}  // namespace systole::ptx::load
