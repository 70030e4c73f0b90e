#pragma once

#include <optional>
#include <string_view>
#include <systole/hal/data_type.hpp>

namespace systole {

using hal::DataType;

/// Like "bf16".
std::string_view name_of(DataType type);
std::optional<DataType> data_type_named(std::string_view name);

}  // namespace systole
