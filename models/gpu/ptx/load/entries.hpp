#pragma once

#include <string_view>
#include <systole/ptx/syntax/module.hpp>

namespace systole::ptx::load {

/// The entry of that name, whether mangled, qualified or plain; with no name, the only one. Throws InputError.
const syntax::Function& find_entry(const syntax::Module& module, std::string_view name);

}  // namespace systole::ptx::load
