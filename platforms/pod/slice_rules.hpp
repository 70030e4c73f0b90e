#pragma once

#include <string_view>
#include <systole/pod/ici_config.hpp>
#include <systole/pod/slice.hpp>

// Which slices can be formed. Both read a shape like "4x4x8", and throw InputError with the nearest shapes that work.
namespace systole {

/// The shape may end in "-twisted".
Slice tpu_slice(const IciConfig& ici, std::string_view shape);

/// For a platform on which only the count matters.
Slice counted_slice(std::string_view shape, unsigned most);

}  // namespace systole
