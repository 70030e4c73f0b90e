#include <systole/ptx/matrix/families.hpp>
#include <systole/ptx/matrix/forms.hpp>

namespace systole::ptx::matrix {
namespace {

/// The operands of a TensorCopy. Those that it lacks stay 0.
struct CopyOperands {
  std::optional<Operand> shared{};
  std::size_t map = 0;  ///< Which of the statement's.
  std::optional<Operand> barrier{};
  std::optional<Operand> mask{};
  std::size_t count = 0;  ///< How many the statement has, without a cache policy.
};

void take_tile_mode(Decoder& decoder) {
  refuse_later_forms(decoder);
  decoder.needs(90);
  if (decoder.take_one_of({"im2col", "im2col_no_offs"})) {
    decoder.refuse("the im2col mode is not modelled; the .tile mode is");
  }
  decoder.take("tile");
}

void emit_copy(Decoder& decoder, const TensorCopy& copy, const CopyOperands& operands) {
  const auto last_dimension = decoder.take_one_of({"1d", "2d", "3d", "4d", "5d"});
  if (!last_dimension) {
    decoder.refuse("it needs a rank, from .1d to .5d");
  }
  const auto coordinates = decoder.coordinates(operands.map);
  if (coordinates.size() != *last_dimension + 1) {
    decoder.refuse("it needs one coordinate for each dimension: " + std::to_string(*last_dimension + 1) + ", not " +
                   std::to_string(coordinates.size()));
  }
  if (decoder.take("L2::cache_hint")) {
    decoder.input(operands.count, Type::kB64);
  }
  const Operand zero = decoder.constant(Width::kNarrow, 0);
  std::vector inputs{operands.shared.value_or(zero), decoder.whole_address(operands.map, Space::kGeneric),
                     operands.barrier.value_or(zero), operands.mask.value_or(zero)};
  append(inputs, coordinates);
  decoder.emit({.action = copy, .inputs = std::move(inputs), .cost = {.pipe = Pipe::kLoadStore}});
}

void emit_copy_out(Decoder& decoder, Reduction reduction) {
  expect(decoder, "shared::cta");
  expect(decoder, "bulk_group");
  emit_copy(decoder, {.route = Route::kSharedToGlobal, .reduction = reduction},
            {.shared = decoder.whole_address(1, Space::kShared), .map = 0, .count = 2});
}

}  // namespace

void decode_tensor_copy(Decoder& decoder) {
  take_tile_mode(decoder);
  const auto to = decoder.take_one_of({"global", "shared::cta", "shared::cluster"});
  if (!to) {
    decoder.refuse("it needs the spaces that it copies to and from, like .shared::cluster.global");
  }
  if (*to == 0) {
    emit_copy_out(decoder, Reduction::kNone);
    return;
  }
  expect(decoder, "global");
  expect(decoder, "mbarrier::complete_tx::bytes");
  const bool multicast = *to == 2 && decoder.take("multicast::cluster");
  emit_copy(decoder, {.route = Route::kGlobalToShared, .multicast = multicast},
            {.shared = decoder.whole_address(0, Space::kShared),
             .map = 1,
             .barrier = decoder.whole_address(2, Space::kShared),
             .mask = multicast ? std::optional(decoder.input(3, Type::kB16)) : std::nullopt,
             .count = multicast ? 4U : 3U});
}

void decode_tensor_reduction(Decoder& decoder) {
  take_tile_mode(decoder);
  expect(decoder, "global");
  const auto operation = decoder.take_one_of({"add", "min", "max", "inc", "dec", "and", "or", "xor"});
  if (!operation) {
    decoder.refuse("it needs one of .add, .min, .max, .inc, .dec, .and, .or and .xor");
  }
  emit_copy_out(decoder, static_cast<Reduction>(static_cast<std::size_t>(Reduction::kAdd) + *operation));
}

void decode_tensor_prefetch(Decoder& decoder) {
  take_tile_mode(decoder);
  expect(decoder, "L2");
  expect(decoder, "global");
  emit_copy(decoder, {.route = Route::kGlobalToL2}, {.map = 0, .count = 1});
}

}  // namespace systole::ptx::matrix
