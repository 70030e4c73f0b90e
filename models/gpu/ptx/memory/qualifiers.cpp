#include <algorithm>
#include <string>
#include <systole/ptx/memory/qualifiers.hpp>

namespace systole::ptx::memory {

void require(Decoder& decoder, std::string_view modifier) {
  if (!decoder.take(modifier)) {
    decoder.refuse("it needs ." + std::string(modifier));
  }
}

void refuse_as_later(const Decoder& decoder, std::string_view what) {
  decoder.refuse(std::string(what) + " needs sm_100, and the model goes up to sm_90");
}

bool take_own_shared(Decoder& decoder) { return decoder.take_one_of({"shared", "shared::cta"}).has_value(); }

bool take_any_shared(Decoder& decoder) {
  if (decoder.take("shared::cluster")) {
    decoder.needs(90);
    return true;
  }
  return take_own_shared(decoder);
}

Space take_global_or_shared(Decoder& decoder) {
  if (decoder.take("global")) {
    return Space::kGlobal;
  }
  return take_any_shared(decoder) ? Space::kShared : Space::kGeneric;
}

std::optional<Scope> take_scope(Decoder& decoder) {
  const auto index = decoder.take_one_of({"cta", "cluster", "gpu", "sys"});
  if (!index) {
    return std::nullopt;
  }
  const auto scope = static_cast<Scope>(*index);
  decoder.needs(scope == Scope::kCluster ? 90 : 60);
  return scope;
}

std::size_t take_vector(Decoder& decoder) {
  const auto index = decoder.take_one_of({"v2", "v4", "v8"});
  return index ? std::size_t{2} << *index : 1;
}

Reduction take_reduction(Decoder& decoder) {
  const auto index = decoder.take_one_of({"add", "min", "max", "inc", "dec", "and", "or", "xor"});
  if (!index) {
    decoder.refuse("it needs an operation, such as .add, .min, .max, .inc, .dec, .and, .or or .xor");
  }
  return static_cast<Reduction>(*index + 1);
}

Type take_reduced_type(Decoder& decoder, Reduction reduction) {
  using enum Type;
  switch (reduction) {
    case Reduction::kAdd: {
      const Type type = decoder.take_type({kU32, kS32, kU64, kF16, kF16x2, kBf16, kBf16x2, kF32, kF64});
      if (is_float(type) && type != kF32 && type != kF64) {
        require(decoder, "noftz");
      }
      return type;
    }
    case Reduction::kMin:
    case Reduction::kMax: {
      const Type type = decoder.take_type({kU32, kS32, kU64, kS64, kF16, kF16x2, kBf16, kBf16x2});
      if (is_float(type)) {
        decoder.take("noftz");
      }
      return type;
    }
    case Reduction::kIncrement:
    case Reduction::kDecrement:
      return decoder.take_type({kU32});
    default:
      return decoder.take_type({kB32, kB64});
  }
}

void check_remote_reduction(const Decoder& decoder, Reduction reduction, Type type) {
  if (is_float(type) || (bits_of(type) == 64 && reduction != Reduction::kAdd)) {
    decoder.refuse("an asynchronous reduction into shared memory takes 32-bit integers, or .add.u64");
  }
}

bool take_prefetch_size(Decoder& decoder) {
  const auto index = decoder.take_one_of({"L2::64B", "L2::128B", "L2::256B"});
  if (index) {
    decoder.needs(*index == 2 ? 80 : 75);
  }
  return index.has_value();
}

bool take_cache_policy(Decoder& decoder) {
  if (!decoder.take("L2::cache_hint")) {
    return false;
  }
  decoder.needs(80);
  if (decoder.operands() < 3) {
    decoder.refuse(".L2::cache_hint needs a cache policy as the last operand");
  }
  decoder.input(decoder.operands() - 1, Type::kB64);
  return true;
}

std::uint8_t element_size_of(Type type) { return static_cast<std::uint8_t>(std::min(bits_of(type), 64U) / 8); }

Place place_of(const Decoder::AddressOperand& address) { return {.space = address.space, .offset = address.offset}; }

void emit_fence(Decoder& decoder, Scope scope) {
  decoder.emit({.action = Fence{.beyond_block = scope >= Scope::kGpu}, .cost = kControlCost});
}

void emit_completion(Decoder& decoder, std::size_t operand, Space space, std::size_t bytes) {
  const auto address = decoder.address(operand, space);
  decoder.emit({.action = Mbarrier{.place = place_of(address), .step = Mbarrier::Step::kComplete},
                .inputs = {address.base, decoder.constant(Width::kNarrow, bytes)},
                .cost = kAccessCost});
}

Space take_remote_space(Decoder& decoder) {
  decoder.needs(90);
  if (decoder.take_one_of({"release", "global", "mmio", "gpu", "sys"})) {
    refuse_as_later(decoder, "the form for global memory");
  }
  require(decoder, "mbarrier::complete_tx::bytes");
  return take_any_shared(decoder) ? Space::kShared : Space::kGeneric;
}

}  // namespace systole::ptx::memory
