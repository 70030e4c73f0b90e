#pragma once

#include <systole/ptx/load/statement_decoder.hpp>

namespace systole::ptx::load {

/// Decodes any statement but those that need the function's labels or its stack.
void decode_plain(StatementDecoder& decoder);

void decode_mov(StatementDecoder& decoder);
void decode_cvta(Decoder& decoder);
void decode_isspacep(Decoder& decoder);
void decode_mapa(Decoder& decoder);
void decode_getctarank(Decoder& decoder);

}  // namespace systole::ptx::load
