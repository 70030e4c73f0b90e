#include <fmt/core.h>

#include <algorithm>
#include <systole/ptx/load/memory_map.hpp>

namespace systole::ptx::load {
namespace {

using syntax::Storage;
using syntax::Variable;

constexpr Address kMostParameterBytes = 32764;
constexpr Address kConstantBankSize = 64U << 10U;
constexpr Address kMostSharedBytes = 1U << 20U;
constexpr Address kMostInitialisedBytes = 1U << 30U;
constexpr Address kMostGlobalBytes = 1ULL << 36U;
constexpr Address kDynamicSharedAlignment = 1024;

}  // namespace

Address window_of(Space space) {
  switch (space) {
    case Space::kShared:
      return window::kShared;
    case Space::kLocal:
      return window::kLocal;
    case Space::kConstant:
      return window::kConstant;
    case Space::kParameter:
      return window::kParameter;
    default:
      return 0;
  }
}

MemoryMap::MemoryMap(const syntax::Module& module, const CallGraph& graph, Address globals_at, Kernel& kernel)
    : module_(module), graph_(graph), globals_at_(globals_at), kernel_(kernel) {
  for (const Variable& variable : module.variables) {
    variables_.push_back({&variable, nullptr});
  }
  for (const syntax::Function& function : module.functions) {
    for (const Variable& variable : function.variables) {
      if (variable.storage > Storage::kLocal) {
        variables_.push_back({&variable, &function});
      }
    }
  }
  place_parameters(*graph.functions().back());
  place_shared();
  place_constants();
  place_globals();
  for (const Owned& owned : variables_) {
    if (!owned.variable->initial.empty()) {
      const bool is_global = owned.variable->storage == Storage::kGlobal;
      fill(owned, locations_.at(owned.variable).address - (is_global ? globals_at : 0),
           is_global ? kernel.global_image : kernel.constant_bank);
    }
  }
}

std::optional<Location> MemoryMap::find(const Variable& variable) const {
  const auto found = locations_.find(&variable);
  return found == locations_.end() ? std::nullopt : std::optional(found->second);
}

Address MemoryMap::append(const Variable& variable, Address& end, Address limit, std::string_view rule) const {
  if (variable.elements == 0) {
    syntax::refuse_at(module_.file, variable.line, fmt::format("{} needs a size", syntax::cited(variable.name)));
  }
  const Address start = round_up(end, variable.alignment);
  end = start + variable.size();
  if (end > limit) {
    syntax::refuse_at(module_.file, variable.line,
                      fmt::format("{} does not fit: {}", syntax::cited(variable.name), rule));
  }
  return start;
}

void MemoryMap::place_parameters(const syntax::Function& entry) {
  Address end = 0;
  for (const Variable& parameter : std::span(entry.variables).first(entry.parameters)) {
    if (parameter.storage != Storage::kParameter) {
      syntax::refuse_at(module_.file, parameter.line, "a kernel's parameter must be a .param of a plain type");
    }
    const Address offset = append(parameter, end, kMostParameterBytes, "parameters may take 32764 bytes in all");
    locations_[&parameter] = {Space::kParameter, offset};
    kernel_.parameters.push_back({.name = std::string(parameter.name),
                                  .type = parameter.type,
                                  .is_array = parameter.is_array || parameter.vector > 1,
                                  .offset = static_cast<std::uint32_t>(offset),
                                  .size = static_cast<std::uint32_t>(parameter.size()),
                                  .alignment = parameter.alignment,
                                  .line = parameter.line});
  }
  kernel_.parameter_size = Bytes{end};
}

void MemoryMap::place_shared() {
  Address end = kSharedStart;
  Address dynamic_alignment = kDynamicSharedAlignment;
  std::vector<const Variable*> dynamic;
  for (const auto& [variable, function] : variables_) {
    if (!graph_.shared_variables().contains(variable)) {
      continue;
    }
    if (!variable->is_external) {
      locations_[variable] = {Space::kShared, append(*variable, end, kMostSharedBytes, "no SM has 1 MiB to share")};
    } else if (variable->elements == 0) {
      dynamic.push_back(variable);
      dynamic_alignment = std::max<Address>(dynamic_alignment, variable->alignment);
    }
  }
  kernel_.static_shared = Bytes{end - kSharedStart};
  kernel_.dynamic_shared_start = static_cast<std::uint32_t>(round_up(end, dynamic_alignment));
  for (const Variable* variable : dynamic) {
    locations_[variable] = {Space::kShared, kernel_.dynamic_shared_start};
  }
}

void MemoryMap::place_constants() {
  Address end = 0;
  for (const auto& [variable, function] : variables_) {
    if (variable->storage == Storage::kConstant && !variable->is_external) {
      locations_[variable] = {Space::kConstant,
                              append(*variable, end, kConstantBankSize, "constants may take 64 KiB in all")};
    }
  }
  kernel_.constant_bank.resize(end);
}

/// Those with initial values come first, which keeps the image short.
void MemoryMap::place_globals() {
  Address end = globals_at_;
  for (const bool initialised : {true, false}) {
    for (const auto& [variable, function] : variables_) {
      if (variable->storage != Storage::kGlobal || variable->is_external || variable->initial.empty() == initialised) {
        continue;
      }
      const Address address =
          initialised ? append(*variable, end, globals_at_ + kMostInitialisedBytes,
                               "variables with initial values may take 1 GiB in all")
                      : append(*variable, end, globals_at_ + kMostGlobalBytes, "variables may take 64 GiB in all");
      locations_[variable] = {Space::kGlobal, address};
      kernel_.globals.push_back({std::string(variable->name), address, Bytes{variable->size()}});
    }
  }
  kernel_.global_size = Bytes{end - globals_at_};
}

void MemoryMap::fill(const Owned& owned, Address start, std::vector<std::byte>& image) const {
  const Variable& variable = *owned.variable;
  image.resize(std::max<std::size_t>(image.size(), start + variable.initial.size()));
  std::ranges::copy(variable.initial, image.data() + start);
  for (const syntax::Relocation& relocation : variable.relocations) {
    const Address value = address_in_initialiser(owned, relocation) + static_cast<Address>(relocation.addend);
    for (unsigned byte = 0; byte < variable.scalar_size(); ++byte) {
      image[start + relocation.at + byte] = static_cast<std::byte>(value >> (relocation.shift + 8 * byte));
    }
  }
}

Address MemoryMap::address_in_initialiser(const Owned& owned, const syntax::Relocation& relocation) const {
  syntax::Meaning meaning = module_.find(relocation.name);
  if (owned.function != nullptr) {
    const auto& outermost = owned.function->scopes[1].names;
    if (const auto found = outermost.find(relocation.name); found != outermost.end() && !found->second.is_label) {
      meaning = {.variable = &owned.function->variables[found->second.index]};
    }
  }
  if (meaning.function != nullptr) {
    return Address{graph_.number_of(*meaning.function)} << CallGraph::kAddressShift;
  }
  const std::optional<Location> location = meaning.variable != nullptr ? find(*meaning.variable) : std::nullopt;
  if (!location || (location->space != Space::kGlobal && location->space != Space::kConstant)) {
    syntax::refuse_at(module_.file, owned.variable->line,
                      fmt::format("{} is no function, .global or .const variable that this module defines",
                                  syntax::cited(relocation.name)));
  }
  return location->address + (relocation.generic ? window_of(location->space) : 0);
}

}  // namespace systole::ptx::load
