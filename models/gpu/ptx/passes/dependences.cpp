#include <systole/ptx/passes/dependences.hpp>
#include <utility>

namespace systole::ptx::passes {
namespace {

/// A kernel that waits for its products has put before the wait just what it means to overlap with them.
bool stops_everything(const Instruction& instruction) {
  const auto* wait = std::get_if<WaitGroups>(&instruction.action);
  return is<Branch, Jump, Exit, Trap, Lap, SampledBound, Sleep, SetRegisters>(instruction) ||
         reads_clock(instruction) || (wait != nullptr && wait->queue == Queue::kProducts);
}

}  // namespace

bool synchronises(const Instruction& instruction) {
  if (const auto* load = std::get_if<Load>(&instruction.action)) {
    return load->ordered;
  }
  if (const auto* store = std::get_if<Store>(&instruction.action)) {
    return store->ordered;
  }
  return instruction.company == Company::kActive ||
         !(is<Compute, ReadSpecial, Prefetch, LoadMatrix, StoreMatrix, AsyncCopy>(instruction) || forgets(instruction));
}

std::vector<bool> results_read(const std::vector<std::vector<Dependence>>& dependences) {
  std::vector<bool> read(dependences.size());
  for (const std::vector<Dependence>& of_one : dependences) {
    for (const auto& [on, for_result] : of_one) {
      read[on] = read[on] || for_result;
    }
  }
  return read;
}

DependenceFinder::DependenceFinder(const FlowGraph& graph)
    : graph_(graph), of_products_(product_registers(graph)), registers_(graph.registers()) {}

std::vector<std::vector<Dependence>> DependenceFinder::of(const Block& block) {
  for (const Instruction& instruction : block.code) {
    found_.emplace_back();
    follow_registers(instruction);
    follow_memory(instruction);
    if (stops_everything(instruction)) {
      write(everything_);
    } else {
      read(everything_);
    }
  }
  for (const Instruction& instruction : block.code) {
    for_each_register(instruction, [&](const Operand& reg) { registers_[reg.index] = {}; });
  }
  spaces_ = {};
  synchronisation_ = products_ = everything_ = {};
  return std::exchange(found_, {});
}

void DependenceFinder::read(Resource& resource, bool for_result) {
  if (resource.writer != kNowhere) {
    found_.back().push_back({resource.writer, for_result});
  }
  resource.readers.push_back(static_cast<std::uint32_t>(found_.size() - 1));
}

void DependenceFinder::write(Resource& resource) {
  const auto self = static_cast<std::uint32_t>(found_.size() - 1);
  for (const std::uint32_t reader : resource.readers) {
    if (reader != self) {
      found_.back().push_back({reader});
    }
  }
  if (resource.writer != kNowhere && resource.writer != self) {
    found_.back().push_back({resource.writer});
  }
  resource.writer = self;
  resource.readers.clear();
}

void DependenceFinder::access(Space space, bool writes) {
  constexpr std::array kWritable{Space::kGlobal, Space::kShared, Space::kLocal};
  for (std::size_t i = 0; i < kWritable.size(); ++i) {
    if (space != kWritable[i] && space != Space::kGeneric) {
      continue;
    }
    read(synchronisation_);
    if (writes) {
      write(spaces_[i]);
    } else {
      read(spaces_[i]);
    }
  }
}

void DependenceFinder::follow_registers(const Instruction& instruction) {
  for_each_read(instruction, [&](const Operand& reg) { read(registers_[reg.index], true); });
  for (const Operand& reg : instruction.outputs) {
    write(registers_[reg.index]);
  }
  bool of_product = false;
  for_each_register(instruction, [&](const Operand& reg) { of_product |= of_products_[reg.index]; });
  if (is<GroupProduct, Commit, WaitGroups, Nothing>(instruction) && !forgets(instruction)) {
    write(products_);
  } else if (of_product) {
    read(products_);
  }
}

bool DependenceFinder::names_whole_warp(const Instruction& instruction) const {
  return instruction.inputs.back().constant && graph_.bits_of(instruction.inputs.back()) == kAllLanes;
}

void DependenceFinder::follow_memory(const Instruction& instruction) {
  const Action& action = instruction.action;
  const bool meets_others = instruction.company == Company::kMembers;
  if (synchronises(instruction) || (meets_others && !names_whole_warp(instruction))) {
    write(synchronisation_);
  } else if (const auto* load = std::get_if<Load>(&action)) {
    access(load->place.space, false);
  } else if (const auto* store = std::get_if<Store>(&action)) {
    access(store->place.space, true);
  } else if (is<LoadMatrix, StoreMatrix>(instruction)) {
    access(Space::kShared, is<StoreMatrix>(instruction));
  } else if (is<AsyncCopy>(instruction)) {
    access(Space::kGlobal, false);
    access(Space::kShared, true);
  } else if (instruction.company != Company::kNone || is<Prefetch>(instruction)) {
    read(synchronisation_);
  }
}

}  // namespace systole::ptx::passes
