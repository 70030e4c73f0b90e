#include <algorithm>
#include <array>
#include <systole/ptx/load/driver_variables.hpp>

namespace systole::ptx::load {
namespace {

struct DriverVariable {
  std::string_view asked_through;  ///< A special register.
  std::string_view name;
  syntax::Storage storage;
  unsigned bytes;
};

constexpr auto kDriverVariables = std::to_array<DriverVariable>({
    {"%envreg1", kGridBarriers, syntax::Storage::kGlobal, kGridBarrierBytes* kGridBarrierSlots},
    // The scratch of tiles of several warps. It goes by the register's name, so that reading that gives its address.
    {"%reserved_smem_offset_1", "%reserved_smem_offset_1", syntax::Storage::kShared, 288},
});

const syntax::Statement* first_to_name(const syntax::Module& module, std::string_view name) {
  for (const syntax::Function& function : module.functions) {
    for (const syntax::Statement& statement : function.statements) {
      if (std::ranges::count(statement.operands, name, &syntax::Term::name) != 0) {
        return &statement;
      }
    }
  }
  return nullptr;
}

}  // namespace

void declare_driver_variables(syntax::Module& module) {
  for (const DriverVariable& variable : kDriverVariables) {
    const syntax::Statement* user = first_to_name(module, variable.asked_through);
    if (user != nullptr && module.variable_indices.emplace(variable.name, module.variables.size()).second) {
      module.variables.push_back({.name = variable.name,
                                  .line = user->line,
                                  .storage = variable.storage,
                                  .alignment = 8,
                                  .elements = variable.bytes,
                                  .is_array = true});
    }
  }
}

}  // namespace systole::ptx::load
