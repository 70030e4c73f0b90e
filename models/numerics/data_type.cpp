#include <algorithm>
#include <array>
#include <systole/numerics/data_type.hpp>

namespace systole {
namespace {

constexpr std::array<std::string_view, hal::kDataTypes> kNames{"f32", "bf16", "f16", "f8e4m3", "f8e5m2", "i8",
                                                               "u8",  "i32",  "u32", "i64",    "u64",    "bool"};

}  // namespace

std::string_view name_of(DataType type) { return kNames.at(static_cast<std::size_t>(type)); }

std::optional<DataType> data_type_named(std::string_view name) {
  const auto* found = std::ranges::find(kNames, name);
  if (found == kNames.end()) {
    return std::nullopt;
  }
  return static_cast<DataType>(found - kNames.begin());
}

}  // namespace systole
