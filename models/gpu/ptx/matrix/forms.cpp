#include <algorithm>
#include <charconv>
#include <systole/ptx/matrix/forms.hpp>

namespace systole::ptx::matrix {
namespace {

/// Cuts a letter and a number off the front.
bool cut_size(std::string_view& text, char letter, unsigned& size) {
  if (!text.starts_with(letter)) {
    return false;
  }
  const auto [end, error] = std::from_chars(text.data() + 1, text.data() + text.size(), size);
  text.remove_prefix(static_cast<std::size_t>(end - text.data()));
  return error == std::errc{};
}

std::string dotted(Type type) { return std::string(".").append(ptx::name_of(type)); }

bool sums_as(Type factor, Type sum) {
  if (!is_float(factor)) {
    return sum == Type::kS32;
  }
  if (factor == Type::kF64) {
    return sum == Type::kF64;
  }
  return sum == Type::kF32 || (sum == Type::kF16 && factor != Type::kBf16 && factor != Type::kTf32);
}

}  // namespace

std::string name_of(const Shape& shape) {
  return ".m" + std::to_string(shape.m) + "n" + std::to_string(shape.n) + "k" + std::to_string(shape.k);
}

void expect(Decoder& decoder, std::string_view modifier) {
  if (!decoder.take(modifier)) {
    decoder.refuse(std::string("it needs .").append(modifier));
  }
}

void refuse_later_forms(const Decoder& decoder) {
  static constexpr auto kLater =
      std::to_array<std::string_view>({"kind::", "block_scale", "scale_vec", "e2m1", "e2m3", "e3m2", "b8x16",
                                       "cta_group", "tile::", "im2col::", "swizzle_atomicity"});
  for (const std::string_view modifier : decoder.modifiers()) {
    if (std::ranges::any_of(kLater, [&](std::string_view start) { return modifier.starts_with(start); })) {
      decoder.refuse(std::string(".").append(modifier).append(" came after sm_90a, the latest that is modelled"));
    }
  }
}

void take_aligned(Decoder& decoder) {
  expect(decoder, "sync");
  // Before PTX 6.3 it was implied.
  decoder.take("aligned");
}

Shape take_shape(Decoder& decoder) {
  Shape shape;
  const auto modifiers = decoder.modifiers();
  const auto found = std::ranges::find_if(modifiers, [&](std::string_view rest) {
    return cut_size(rest, 'm', shape.m) && cut_size(rest, 'n', shape.n) && cut_size(rest, 'k', shape.k) && rest.empty();
  });
  if (found == modifiers.end()) {
    decoder.refuse("it needs a shape, written .mMnNkK");
  }
  decoder.take(*found);
  return shape;
}

bool take_layout(Decoder& decoder) {
  const auto layout = decoder.take_one_of({"row", "col"});
  if (!layout) {
    decoder.refuse("it needs a layout, .row or .col, for each matrix");
  }
  return *layout == 0;
}

Type take_factor_type(Decoder& decoder) {
  using enum Type;
  return decoder.take_type({kF16, kBf16, kTf32, kF64, kE4m3, kE5m2, kS8, kU8, kS4, kU4, kB1});
}

Type take_sum_type(Decoder& decoder) { return decoder.take_type({Type::kF16, Type::kF32, Type::kF64, Type::kS32}); }

Manner take_manner(Decoder& decoder, Type a) {
  if (a == Type::kB1) {
    const auto operation = decoder.take_one_of({"and", "xor"});
    if (!operation || !decoder.take("popc")) {
      decoder.refuse(".b1 needs .and.popc or .xor.popc");
    }
    decoder.needs(*operation == 0 ? 80 : 75);
    return *operation == 0 ? Manner::kAnd : Manner::kXor;
  }
  if (a == Type::kF64) {
    constexpr std::array kRoundings{Manner::kPlain, Manner::kTowardZero, Manner::kDown, Manner::kUp};
    return kRoundings[decoder.take_one_of({"rn", "rz", "rm", "rp"}).value_or(0)];
  }
  return !is_float(a) && decoder.take("satfinite") ? Manner::kSaturate : Manner::kPlain;
}

void check_types(const Decoder& decoder, const Form& form) {
  const bool may_differ = bits_of(form.a) <= 8 && bits_of(form.a) == bits_of(form.b);
  if (form.a != form.b && (!may_differ || is_float(form.a) != is_float(form.b))) {
    decoder.refuse(dotted(form.a) + " cannot be multiplied by " + dotted(form.b));
  }
  for (const Type sum : {form.c, form.d}) {
    if (!sums_as(form.a, sum)) {
      decoder.refuse("products of " + dotted(form.a) + " cannot be summed as " + dotted(sum));
    }
  }
}

Type register_type(Type element) {
  return element == Type::kF32 || element == Type::kF64 || element == Type::kS32 ? element : Type::kB32;
}

void add_sparsity(Decoder& decoder, std::size_t operand, Type a, std::size_t depth, std::vector<Operand>& inputs) {
  const auto choices = static_cast<std::int64_t>((bits_of(a) >= 16 ? 4 : 2) / depth);
  const std::int64_t selector = decoder.immediate(operand + 1);
  if (selector < 0 || selector >= choices) {
    decoder.refuse("the sparsity selector of this shape must be from 0 to " + std::to_string(choices - 1));
  }
  inputs.push_back(decoder.input(operand, Type::kB32));
  inputs.push_back(decoder.constant(Width::kNarrow, static_cast<std::uint64_t>(selector)));
}

void append(std::vector<Operand>& to, const std::vector<Operand>& more) {
  to.insert(to.end(), more.begin(), more.end());
}

void require_whole_warp(const Lanes& lanes) {
  if (lanes.active != kAllLanes) {
    throw Fault("a matrix instruction needs all 32 lanes of its warp, but " +
                std::to_string(std::popcount(lanes.active)) + " run it");
  }
}

}  // namespace systole::ptx::matrix
