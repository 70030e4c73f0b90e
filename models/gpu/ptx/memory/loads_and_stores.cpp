#include <array>
#include <systole/ptx/memory/families.hpp>
#include <systole/ptx/memory/qualifiers.hpp>
#include <utility>

namespace systole::ptx::memory {
namespace {

/// What one access moves.
struct Shape {
  Type type;
  std::size_t count;

  std::size_t bytes() const { return count * bits_of(type) / 8; }
  Decoder::Fit fit() const { return type == Type::kB128 ? Decoder::Fit::kExact : Decoder::Fit::kOrWider; }
};

struct Ordering {
  bool ordered = false;
  std::optional<Scope> synchronises{};  ///< Of an acquire or a release.
};

Shape take_shape(Decoder& decoder) {
  using enum Type;
  const std::size_t count = take_vector(decoder);
  const Shape shape{
      decoder.take_type({kB8, kB16, kB32, kB64, kB128, kU8, kU16, kU32, kU64, kS8, kS16, kS32, kS64, kF32, kF64}),
      count};
  if (shape.bytes() > 16) {
    refuse_as_later(decoder, "an access of over 128 bits");
  }
  if (shape.type == kB128) {
    decoder.needs(70);
  }
  return shape;
}

Space take_any_space(Decoder& decoder) {
  if (decoder.take("local")) {
    return Space::kLocal;
  }
  if (decoder.take("const")) {
    return Space::kConstant;
  }
  if (decoder.take_one_of({"param", "param::entry", "param::func"})) {
    return Space::kParameter;
  }
  return take_global_or_shared(decoder);
}

bool may_be_global(Space space) { return space == Space::kGlobal || space == Space::kGeneric; }

/// `synchronising` is "acquire" or "release".
Ordering take_ordering(Decoder& decoder, Space space, std::string_view synchronising) {
  if (decoder.take("volatile")) {
    if (space == Space::kConstant || space == Space::kParameter) {
      decoder.refuse(".volatile is for global, shared and local memory");
    }
    return {.ordered = true};
  }
  const auto semantics = decoder.take_one_of({"relaxed", synchronising});
  if (!semantics) {
    decoder.take("weak");
    return {};
  }
  decoder.needs(70);
  const auto scope = take_scope(decoder);
  if (!scope) {
    decoder.refuse("it needs a scope: .cta, .cluster, .gpu or .sys");
  }
  if (!may_be_global(space) && space != Space::kShared) {
    decoder.refuse("a scope is for global and shared memory");
  }
  if (decoder.take("mmio") && (*semantics != 0 || scope != Scope::kSystem || !may_be_global(space))) {
    decoder.refuse(".mmio goes with .relaxed.sys, on global memory");
  }
  return {.ordered = true, .synchronises = *semantics == 0 ? std::nullopt : scope};
}

/// Takes the hints for L1 and L2, and says whether they keep the data out of L1.
bool take_eviction_hints(Decoder& decoder, Space space) {
  if (decoder.take_one_of({"L2::evict_normal", "L2::evict_first", "L2::evict_last"})) {
    refuse_as_later(decoder, "an L2 eviction priority without a cache policy");
  }
  const auto priority = decoder.take_one_of(
      {"L1::no_allocate", "L1::evict_normal", "L1::evict_unchanged", "L1::evict_first", "L1::evict_last"});
  if (priority) {
    decoder.needs(70);
  }
  if (take_cache_policy(decoder) && !may_be_global(space)) {
    decoder.refuse(".L2::cache_hint is for global memory");
  }
  return priority == 0;
}

void emit_load(Decoder& decoder, Space space, Load load) {
  const Shape shape = take_shape(decoder);
  const auto address = decoder.address(1, space);
  load.place = place_of(address);
  load.element_size = element_size_of(shape.type);
  load.sign_extends = is_signed(shape.type) && load.element_size < 4;
  decoder.emit({.action = load,
                .outputs = decoder.outputs(0, shape.type, shape.count, shape.fit()),
                .inputs = {address.base},
                .cost = address.is_argument || address.space == Space::kParameter ? kNoCost : kAccessCost});
}

void emit_store(Decoder& decoder, Space space, const Shape& shape, const Ordering& ordering) {
  const auto address = decoder.address(0, space);
  if (address.space == Space::kConstant || address.space == Space::kParameter) {
    decoder.refuse("constant memory and a kernel's parameters cannot be written");
  }
  auto inputs = decoder.inputs(1, shape.type, shape.count, shape.fit());
  inputs.insert(inputs.begin(), address.base);
  if (ordering.synchronises) {
    emit_fence(decoder, *ordering.synchronises);
  }
  const Store store{
      .place = place_of(address), .element_size = element_size_of(shape.type), .ordered = ordering.ordered};
  decoder.emit({.action = store, .inputs = std::move(inputs), .cost = address.is_argument ? kNoCost : kAccessCost});
}

void decode_ld(Decoder& decoder) {
  const Space space = take_any_space(decoder);
  const Ordering ordering = take_ordering(decoder, space, "acquire");
  if (decoder.take("nc") && (space != Space::kGlobal || ordering.ordered)) {
    decoder.refuse(".nc goes with .global, and with no ordering");
  }
  const auto cache_operator = decoder.take_one_of({"cg", "cv", "ca", "cs", "lu"});
  if (cache_operator && ordering.ordered) {
    decoder.refuse("an ordered load takes no cache operator");
  }
  if (take_prefetch_size(decoder) && !may_be_global(space)) {
    decoder.refuse("a prefetch size is for global memory");
  }
  const bool allocates = !take_eviction_hints(decoder, space);
  const bool skips_l1 = !allocates || (cache_operator && *cache_operator < 2);
  emit_load(decoder, space, {.place = {}, .skips_l1 = skips_l1, .ordered = ordering.ordered});
}

void decode_ldu(Decoder& decoder) { emit_load(decoder, decoder.take("global") ? Space::kGlobal : Space::kGeneric, {}); }

void decode_st(Decoder& decoder) {
  const Space space = take_any_space(decoder);
  const Ordering ordering = take_ordering(decoder, space, "release");
  if (decoder.take_one_of({"wb", "cg", "cs", "wt"}) && ordering.ordered) {
    decoder.refuse("an ordered store takes no cache operator");
  }
  take_eviction_hints(decoder, space);
  emit_store(decoder, space, take_shape(decoder), ordering);
}

void decode_st_async(Decoder& decoder) {
  const Space space = take_remote_space(decoder);
  decoder.take_one_of({"weak", "cluster"});
  const Shape shape = take_shape(decoder);
  if (bits_of(shape.type) != 32 && bits_of(shape.type) != 64) {
    decoder.refuse("it stores elements of 32 or 64 bits");
  }
  emit_store(decoder, space, shape, {.ordered = true});
  emit_completion(decoder, 2, space, shape.bytes());
}

}  // namespace

std::span<const Opcode> load_and_store_opcodes() {
  static constexpr auto kOpcodes = std::to_array<Opcode>({
      {"ld", decode_ld},
      {"ldu", decode_ldu},
      {"st", decode_st},
      {"st.async", decode_st_async},
  });
  return kOpcodes;
}

}  // namespace systole::ptx::memory
