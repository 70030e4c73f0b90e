#include <cctype>
#include <systole/common/errors.hpp>
#include <systole/config/quantity.hpp>
#include <systole/host/bytes_option.hpp>

namespace systole {

std::optional<Bytes> bytes_asked(const WorkloadRequest& request) {
  const auto given = request.options.find("bytes");
  if (given == request.options.end()) {
    return std::nullopt;
  }
  const std::string& text = given->second;
  const bool plain = !text.empty() && std::isdigit(static_cast<unsigned char>(text.back())) != 0;
  return in_context("--bytes", [&] { return plain ? Bytes{parse_count(text)} : parse_quantity<Bytes>(text); });
}

}  // namespace systole
