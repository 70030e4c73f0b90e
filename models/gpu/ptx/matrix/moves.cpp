#include <algorithm>
#include <cstring>
#include <systole/ptx/matrix/families.hpp>
#include <systole/ptx/matrix/forms.hpp>

namespace systole::ptx::matrix {
namespace {

void take_square(Decoder& decoder, Architecture least) {
  refuse_later_forms(decoder);
  decoder.needs(least);
  take_aligned(decoder);
  if (!decoder.take("m8n8")) {
    decoder.refuse("up to sm_90a, the only shape is .m8n8");
  }
  decoder.take_type({Type::kB16});
}

std::size_t take_matrix_count(Decoder& decoder) {
  const auto which = decoder.take_one_of({"x1", "x2", "x4"});
  if (!which) {
    decoder.refuse("it needs .x1, .x2 or .x4");
  }
  return std::size_t{1} << *which;
}

Decoder::AddressOperand row_address(Decoder& decoder, std::size_t operand) {
  return decoder.address(operand, decoder.take_one_of({"shared", "shared::cta"}) ? Space::kShared : Space::kGeneric);
}

void run_transposition(const Instruction& instruction, const Lanes& lanes) {
  require_whole_warp(lanes);
  const Tile result = transposed(lanes.at<std::byte>(instruction.inputs[0]));
  std::memcpy(lanes.at<std::byte>(instruction.outputs[0]), &result, sizeof result);
}

}  // namespace

void decode_ldmatrix(Decoder& decoder) {
  take_square(decoder, 75);
  const auto address = row_address(decoder, 1);
  decoder.emit({.action = LoadMatrix{.place = {address.space, address.offset}, .transposed = decoder.take("trans")},
                .outputs = decoder.outputs(0, Type::kB32, take_matrix_count(decoder)),
                .inputs = {address.base},
                .cost = {.pipe = Pipe::kLoadStore},
                .company = Company::kWarp});
}

void decode_stmatrix(Decoder& decoder) {
  take_square(decoder, 90);
  const auto address = row_address(decoder, 0);
  std::vector inputs{address.base};
  append(inputs, decoder.inputs(1, Type::kB32, take_matrix_count(decoder)));
  decoder.emit({.action = StoreMatrix{.place = {address.space, address.offset}, .transposed = decoder.take("trans")},
                .inputs = std::move(inputs),
                .cost = {.pipe = Pipe::kLoadStore},
                .company = Company::kWarp});
}

Instruction transposition(Operand to, Operand from) {
  return {.execute = run_transposition,
          .outputs = {to},
          .inputs = {from},
          .cost = {.pipe = Pipe::kLoadStore},
          .company = Company::kWarp};
}

void decode_movmatrix(Decoder& decoder) {
  take_square(decoder, 75);
  expect(decoder, "trans");
  const Operand from = decoder.input(1, Type::kB32);
  decoder.emit(transposition(decoder.output(0, Type::kB32), from));
}

}  // namespace systole::ptx::matrix
