#include <algorithm>
#include <array>
#include <systole/ptx/types.hpp>

namespace systole::ptx {
namespace {

struct TypeRow {
  std::string_view name;
  unsigned bits;
};

constexpr std::array<TypeRow, 30> kTypes{{
    {"pred", 1},   {"b1", 1},    {"b8", 8},      {"b16", 16},    {"b32", 32},    {"b64", 64},
    {"b128", 128}, {"u4", 4},    {"u8", 8},      {"u16", 16},    {"u32", 32},    {"u64", 64},
    {"u16x2", 32}, {"s4", 4},    {"s8", 8},      {"s16", 16},    {"s32", 32},    {"s64", 64},
    {"s16x2", 32}, {"e4m3", 8},  {"e5m2", 8},    {"e4m3x2", 16}, {"e5m2x2", 16}, {"f16", 16},
    {"f16x2", 32}, {"bf16", 16}, {"bf16x2", 32}, {"tf32", 32},   {"f32", 32},    {"f64", 64},
}};
static_assert(kTypes.size() == static_cast<std::size_t>(Type::kF64) + 1);

}  // namespace

std::string_view name_of(Type type) { return kTypes[static_cast<std::size_t>(type)].name; }
unsigned bits_of(Type type) { return kTypes[static_cast<std::size_t>(type)].bits; }

std::optional<Type> type_named(std::string_view name) {
  const auto* row = std::ranges::find(kTypes, name, &TypeRow::name);
  return row == kTypes.end() ? std::nullopt : std::optional(static_cast<Type>(row - kTypes.begin()));
}

}  // namespace systole::ptx
