#include <algorithm>
#include <nlohmann/json.hpp>
#include <systole/report/json_string.hpp>

namespace systole {

std::string json_string(std::string_view text) {
  const auto plain = [](char letter) { return letter >= ' ' && letter <= '~' && letter != '"' && letter != '\\'; };
  if (std::ranges::all_of(text, plain)) {
    return std::string("\"").append(text).append("\"");
  }
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace systole
