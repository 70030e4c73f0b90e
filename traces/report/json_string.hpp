#pragma once

#include <string>
#include <string_view>

namespace systole {

/// In quotes and escaped, for JSON that is streamed. Bytes that are not UTF-8 are replaced.
std::string json_string(std::string_view text);

}  // namespace systole
