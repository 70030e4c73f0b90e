#pragma once

#include <map>
#include <optional>
#include <systole/ptx/kernel.hpp>
#include <systole/ptx/load/call_graph.hpp>
#include <systole/ptx/syntax/module.hpp>
#include <vector>

namespace systole::ptx::load {

struct Location {
  Space space = Space::kGlobal;
  Address address = 0;
  std::optional<Operand> frame{};  ///< A wide register that the address counts from.
};

/// What turns an address in that space into a generic one.
Address window_of(Space space);

/// Places the kernel's parameters and every variable that is not a thread's own, and records the result in the Kernel.
class MemoryMap {
 public:
  MemoryMap(const syntax::Module& module, const CallGraph& graph, Address globals_at, Kernel& kernel);

  /// Nothing for a variable that has no place here.
  std::optional<Location> find(const syntax::Variable& variable) const;

 private:
  struct Owned {
    const syntax::Variable* variable;
    const syntax::Function* function;  ///< Null for the module's own.
  };

  Address append(const syntax::Variable& variable, Address& end, Address limit, std::string_view rule) const;
  void place_parameters(const syntax::Function& entry);
  void place_shared();
  void place_constants();
  void place_globals();
  void fill(const Owned& owned, Address start, std::vector<std::byte>& image) const;
  Address address_in_initialiser(const Owned& owned, const syntax::Relocation& relocation) const;

  const syntax::Module& module_;
  const CallGraph& graph_;
  Address globals_at_;
  Kernel& kernel_;
  std::vector<Owned> variables_;
  std::map<const syntax::Variable*, Location> locations_;
};

}  // namespace systole::ptx::load
