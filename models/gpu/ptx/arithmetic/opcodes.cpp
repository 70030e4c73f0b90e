#include <algorithm>
#include <string>
#include <systole/ptx/arithmetic/families.hpp>
#include <systole/ptx/arithmetic/opcodes.hpp>
#include <systole/ptx/arithmetic/vector_forms.hpp>
#include <utility>

namespace systole::ptx {
namespace arithmetic {
namespace {

struct Row {
  std::string_view name;
  Decode* decode;
  Operation operation = Operation::kNone;
  Decode* decode_float = nullptr;  ///< Where the opcode has both integer and float forms.
};

constexpr auto kRows = std::to_array<Row>({
    {"add", decode_integer_sum, Operation::kAdd, decode_float_arithmetic},
    {"sub", decode_integer_sum, Operation::kSubtract, decode_float_arithmetic},
    {"mul", decode_integer_product, Operation::kMultiply, decode_float_arithmetic},
    {"mad", decode_integer_product, Operation::kMultiplyAdd, decode_float_mad},
    {"div", decode_integer_division, Operation::kDivide, decode_float_division},
    {"abs", decode_integer_sign, Operation::kAbsolute, decode_float_sign},
    {"neg", decode_integer_sign, Operation::kNegate, decode_float_sign},
    {"min", decode_integer_extremum, Operation::kMinimum, decode_float_extremum},
    {"max", decode_integer_extremum, Operation::kMaximum, decode_float_extremum},

    {"rem", decode_integer_division, Operation::kRemainder},
    {"mul24", decode_product24, Operation::kMultiply},
    {"mad24", decode_product24, Operation::kMultiplyAdd},
    {"sad", decode_distance, Operation::kDistance},
    {"addc", decode_sum_with_carry, Operation::kAdd},
    {"subc", decode_sum_with_carry, Operation::kSubtract},
    {"madc", decode_product_with_carry},
    {"dp2a", decode_dp2a},
    {"dp4a", decode_dp4a},

    {"and", decode_logic, Operation::kAnd},
    {"or", decode_logic, Operation::kOr},
    {"xor", decode_logic, Operation::kXor},
    {"not", decode_logic, Operation::kNot},
    {"cnot", decode_cnot},
    {"lop3", decode_lop3},
    {"shl", decode_shift, Operation::kShiftLeft},
    {"shr", decode_shift, Operation::kShiftRight},
    {"shf", decode_funnel_shift},
    {"prmt", decode_permute},

    {"popc", decode_popc},
    {"clz", decode_clz},
    {"bfind", decode_bfind},
    {"fns", decode_fns},
    {"brev", decode_brev},
    {"bfe", decode_bfe},
    {"bfi", decode_bfi},
    {"szext", decode_szext},
    {"bmsk", decode_bmsk},

    {"set", decode_set},
    {"setp", decode_setp},
    {"selp", decode_selp},
    {"slct", decode_slct},
    {"testp", decode_testp},

    {"fma", decode_float_arithmetic, Operation::kMultiplyAdd},
    {"rcp", decode_float_division, Operation::kReciprocal},
    {"sqrt", decode_float_division, Operation::kRoot},
    {"copysign", decode_copysign},
    {"rsqrt", decode_approximation, Operation::kReciprocalRoot},
    {"sin", decode_approximation, Operation::kSine},
    {"cos", decode_approximation, Operation::kCosine},
    {"lg2", decode_approximation, Operation::kLogarithm},
    {"ex2", decode_approximation, Operation::kPower},
    {"tanh", decode_approximation, Operation::kTanh},

    {"cvt", decode_cvt},
    {"cvt.pack", decode_cvt_pack},

    {"vadd", decode_video, Operation::kAdd},
    {"vsub", decode_video, Operation::kSubtract},
    {"vabsdiff", decode_video, Operation::kDistance},
    {"vmin", decode_video, Operation::kMinimum},
    {"vmax", decode_video, Operation::kMaximum},
    {"vset", decode_video, Operation::kCompare},
    {"vshl", decode_video, Operation::kShiftLeft},
    {"vshr", decode_video, Operation::kShiftRight},
    {"vmad", decode_vmad},
    {"vadd2", decode_video2, Operation::kAdd},
    {"vsub2", decode_video2, Operation::kSubtract},
    {"vabsdiff2", decode_video2, Operation::kDistance},
    {"vmin2", decode_video2, Operation::kMinimum},
    {"vmax2", decode_video2, Operation::kMaximum},
    {"vset2", decode_video2, Operation::kCompare},
    {"vavrg2", decode_video2, Operation::kAverage},
    {"vadd4", decode_video4, Operation::kAdd},
    {"vsub4", decode_video4, Operation::kSubtract},
    {"vabsdiff4", decode_video4, Operation::kDistance},
    {"vmin4", decode_video4, Operation::kMinimum},
    {"vmax4", decode_video4, Operation::kMaximum},
    {"vset4", decode_video4, Operation::kCompare},
    {"vavrg4", decode_video4, Operation::kAverage},

    {"shfl", decode_shuffle},
    {"vote", decode_vote},
    {"match", decode_match},
    {"redux", decode_redux},
    {"activemask", decode_activemask},
    {"elect", decode_elect},
});

constexpr auto kLaterModifiers =
    std::to_array<std::string_view>({"f32x2", "rs", "e2m1x2", "e2m3x2", "e3m2x2", "e2m1x4", "e2m3x4", "e3m2x4",
                                     "e4m3x4", "e5m2x4", "ue8m0x2", "s2f6x2"});

void decode_statement(const Row& row, Decoder& decoder) {
  bool on_floats = false;
  std::string spelling(row.name);
  for (const std::string_view modifier : decoder.modifiers()) {
    if (std::ranges::find(kLaterModifiers, modifier) != kLaterModifiers.end()) {
      refuse_as_later(decoder, std::string(".").append(modifier));
    }
    spelling.append(".").append(modifier);
    on_floats = on_floats || is_float(type_named(modifier).value_or(Type::kB32));
  }
  Decode* const decode = on_floats && row.decode_float != nullptr ? row.decode_float : row.decode;
  Instruction instruction = decode(decoder, row.operation);
  const Execute faster = vector_form(spelling);
  if (faster != nullptr && instruction.outputs.size() == 1) {
    instruction.execute = faster;
  }
  decoder.emit(std::move(instruction));
}

template <std::size_t... kIndices>
constexpr std::array<Opcode, kRows.size()> opcodes_of_rows(std::index_sequence<kIndices...> /*indices*/) {
  return {Opcode{kRows[kIndices].name, [](Decoder& decoder) { decode_statement(kRows[kIndices], decoder); }}...};
}

constexpr std::array kArithmeticOpcodes = opcodes_of_rows(std::make_index_sequence<kRows.size()>{});

}  // namespace
}  // namespace arithmetic

std::span<const Opcode> arithmetic_opcodes() { return arithmetic::kArithmeticOpcodes; }

}  // namespace systole::ptx
