#pragma once

#include <optional>
#include <systole/ptx/load/statement_decoder.hpp>

namespace systole::ptx::load {

Instruction read_special(Operand to, Special which);

/// The value of %tid.x or the like. Nothing if the term names no special register.
std::optional<Operand> special_register(StatementDecoder& decoder, const syntax::Term& term, Type type);

}  // namespace systole::ptx::load
