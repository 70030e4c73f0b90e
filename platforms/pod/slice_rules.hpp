#pragma once

#include <string>
#include <string_view>
#include <systole/pod/ici_config.hpp>
#include <systole/pod/slice.hpp>

// Which slices can be formed. A shape reads like "4x4x8"; InputError names the nearest that work.
namespace systole {

/// The shape may end in "-twisted".
Slice tpu_slice(const IciConfig& ici, std::string_view shape);

/// Of at most so many chips, for the end of a message: like "; the nearest that work: 4x4x8, 4x4x4", or nothing.
std::string nearest_slices(const IciConfig& ici, const Slice& slice, unsigned most);

/// For a platform on which only the count matters.
Slice counted_slice(std::string_view shape, unsigned most);

}  // namespace systole
