#pragma once

#include <systole/ptx/arithmetic/form.hpp>

// Each decodes one statement. Opcodes that share a function differ in the operation.
namespace systole::ptx::arithmetic {

using enum Type;

using Decode = Instruction(Decoder&, Operation);

// integers.cpp
Decode decode_integer_sum, decode_integer_product, decode_product24, decode_integer_division, decode_integer_sign,
    decode_integer_extremum, decode_distance, decode_sum_with_carry, decode_product_with_carry, decode_dp2a,
    decode_dp4a;

// logic.cpp
Decode decode_logic, decode_cnot, decode_lop3, decode_shift, decode_funnel_shift, decode_permute;

// bit_fields.cpp
Decode decode_popc, decode_clz, decode_bfind, decode_fns, decode_brev, decode_bfe, decode_bfi, decode_szext,
    decode_bmsk;

// comparisons.cpp
Decode decode_set, decode_setp, decode_selp, decode_slct, decode_testp;

/// Takes a relation that the type allows, as a set of Outcomes.
std::uint8_t take_relation(Decoder& decoder, Type type);

// floats.cpp
Decode decode_float_arithmetic, decode_float_mad, decode_float_division, decode_float_sign, decode_float_extremum,
    decode_copysign;

// approximations.cpp
Decode decode_approximation;

// conversions.cpp
Decode decode_cvt, decode_cvt_pack;

// video.cpp
Decode decode_video, decode_vmad, decode_video2, decode_video4;

// warp.cpp
Decode decode_shuffle, decode_vote, decode_match, decode_redux, decode_activemask, decode_elect;

}  // namespace systole::ptx::arithmetic
