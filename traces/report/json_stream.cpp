#include <algorithm>
#include <ostream>
#include <string_view>
#include <systole/report/json_stream.hpp>
#include <utility>

namespace systole::report {
namespace {

class JsonStream {
 public:
  using Json = nlohmann::ordered_json;

  JsonStream(std::ostream& out, const LongArrays& arrays) : out_(out), arrays_(arrays) {}

  /// `newline` ends with the indentation of the line on which the value starts.
  void write(const Json& value, const std::string& path, const std::string& newline) {
    const auto lies_within = [&](const auto& array) { return array.first.starts_with(path + "/"); };
    if (const auto array = arrays_.find(path); array != arrays_.end()) {
      write_array(array->second, newline);
    } else if (value.is_object() && !value.empty() && std::ranges::any_of(arrays_, lies_within)) {
      write_members(value, path, newline);
    } else {
      write_whole(value, newline);
    }
  }

 private:
  void write_array(const LongArray& array, const std::string& newline) {
    const std::string deeper = newline + "  ";
    out_ << '[';
    for (std::size_t i = 0; i < array.size; ++i) {
      out_ << (i == 0 ? "" : ",") << deeper;
      write_whole(array.item(i), deeper);
    }
    out_ << (array.size == 0 ? "" : newline) << ']';
  }

  void write_members(const Json& object, const std::string& path, const std::string& newline) {
    const std::string deeper = newline + "  ";
    char before = '{';
    for (const auto& [key, member] : object.items()) {
      out_ << std::exchange(before, ',') << deeper << Json(key) << ": ";
      write(member, std::string(path).append("/").append(key), deeper);
    }
    out_ << newline << '}';
  }

  void write_whole(const Json& value, const std::string& newline) {
    const std::string text = value.dump(2, ' ', false, Json::error_handler_t::replace);
    std::string_view rest = text;
    std::string indented;
    for (std::size_t end = rest.find('\n'); end != std::string_view::npos; end = rest.find('\n')) {
      indented.append(rest.substr(0, end)).append(newline);
      rest.remove_prefix(end + 1);
    }
    out_ << indented << rest;
  }

  std::ostream& out_;
  const LongArrays& arrays_;
};

}  // namespace

void write_json(std::ostream& out, const nlohmann::ordered_json& document, const LongArrays& arrays) {
  JsonStream(out, arrays).write(document, "", "\n");
  out << '\n';
}

}  // namespace systole::report
