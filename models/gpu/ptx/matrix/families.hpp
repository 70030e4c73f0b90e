#pragma once

#include <systole/ptx/decoder.hpp>

namespace systole::ptx::matrix {

void decode_mma(Decoder& decoder);

/// The rest of an mma.m8n8k4 on f16, after its shape.
void decode_quad_pairs(Decoder& decoder);

void decode_wmma_load(Decoder& decoder);
void decode_wmma_store(Decoder& decoder);
void decode_wmma_mma(Decoder& decoder);

void decode_wgmma(Decoder& decoder);
void decode_wgmma_fence(Decoder& decoder);
void decode_wgmma_commit(Decoder& decoder);
void decode_wgmma_wait(Decoder& decoder);

void decode_ldmatrix(Decoder& decoder);
void decode_stmatrix(Decoder& decoder);
void decode_movmatrix(Decoder& decoder);

/// A movmatrix.
Instruction transposition(Operand to, Operand from);

void decode_tensor_copy(Decoder& decoder);
void decode_tensor_reduction(Decoder& decoder);
void decode_tensor_prefetch(Decoder& decoder);
void decode_map_replace(Decoder& decoder);
void decode_map_copy(Decoder& decoder);

}  // namespace systole::ptx::matrix
