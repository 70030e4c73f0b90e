#pragma once

#include <cstddef>
#include <functional>
#include <iosfwd>
#include <map>
#include <nlohmann/json.hpp>
#include <string>

namespace systole::report {

/// An array whose items are made and written one at a time, since a pod's would take gigabytes together.
struct LongArray {
  std::size_t size;
  std::function<nlohmann::ordered_json(std::size_t)> item;
};

/// By the path of the member that each stands in for, like "/slice/links".
using LongArrays = std::map<std::string, LongArray>;

/// Indents by two spaces, and replaces bytes that are not UTF-8.
void write_json(std::ostream& out, const nlohmann::ordered_json& document, const LongArrays& arrays);

}  // namespace systole::report
