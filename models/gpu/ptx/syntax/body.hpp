#pragma once

#include <systole/ptx/syntax/declarations.hpp>
#include <systole/ptx/syntax/module.hpp>

namespace systole::ptx::syntax {

/// Reads a function's braces. The function already has its results and parameters.
void parse_body(Tokens& tokens, Declarations& declarations, Function& function);

/// Takes a .pragma, if one is next. They are hints to ptxas, and change no value.
bool skip_pragma(Tokens& tokens);

/// Takes .noreturn and the .abi_preserve directives, which mean nothing without an ABI.
bool skip_call_hint(Tokens& tokens);

}  // namespace systole::ptx::syntax
