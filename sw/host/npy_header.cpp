#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <set>
#include <systole/common/errors.hpp>
#include <systole/config/text_file.hpp>
#include <systole/host/npy_header.hpp>

namespace systole {
namespace {

constexpr std::size_t kMostDimensions = 64;  ///< NumPy's own limit.

struct TypeCode {
  std::string_view code;
  DataType type;
  std::size_t size;
};

/// The first entry for a type is the one written.
constexpr auto kTypeCodes = std::to_array<TypeCode>({
    {"f4", DataType::kF32, 4},
    {"f8", DataType::kF32, 8},
    {"f2", DataType::kF16, 2},
    {"V2", DataType::kBf16, 2},
    {"i1", DataType::kI8, 1},
    {"u1", DataType::kU8, 1},
    {"i4", DataType::kI32, 4},
    {"u4", DataType::kU32, 4},
    {"i2", DataType::kI32, 2},
    {"u2", DataType::kU32, 2},
    {"i8", DataType::kI64, 8},
    {"u8", DataType::kU64, 8},
    {"b1", DataType::kBool, 1},
});

std::string_view contents_of(std::string_view code) {
  switch (code.empty() ? ' ' : code[0]) {
    case 'c':
      return "complex numbers";
    case 'O':
      return "Python objects";
    case 'S':
    case 'U':
      return "strings";
    case 'M':
    case 'm':
      return "dates or times";
    case 'V':
      return "raw bytes, whose number format is not recorded";
    default:
      return "numbers of an unsupported format";
  }
}

void set_type(NpyHeader& header, std::string_view descr) {
  const std::string_view code = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
  const auto* found = std::ranges::find(kTypeCodes, code, &TypeCode::code);
  if (found == kTypeCodes.end()) {
    throw InputError{fmt::format("holds {} (dtype {}); save real numbers, as with array.astype(numpy.float32)",
                                 contents_of(code), in_quotes(descr))};
  }
  header.type = found->type;
  header.element_size = found->size;
  header.big_endian = descr.starts_with('>');
}

/// Reads the few forms of Python literal that a header holds.
class Cursor {
 public:
  explicit Cursor(std::string_view text) : rest_(trimmed(text)) {}

  bool at_end() const { return rest_.empty(); }

  bool take(std::string_view token) {
    const bool found = rest_.starts_with(token);
    skip(found ? token.size() : 0);
    return found;
  }

  void expect(std::string_view token) {
    if (!take(token)) {
      fail(in_quotes(token));
    }
  }

  /// Calls `item` for each of the comma-separated items between the brackets.
  void items(std::string_view open, std::string_view close, const auto& item) {
    expect(open);
    while (!take(close)) {
      item();
      if (!take(",")) {
        expect(close);
        return;
      }
    }
  }

  std::string_view string() {
    const bool opens = rest_.starts_with('\'') || rest_.starts_with('"');
    const std::size_t end = opens ? rest_.find(rest_[0], 1) : std::string_view::npos;
    if (end == std::string_view::npos) {
      fail("a quoted word");
    }
    const std::string_view text = rest_.substr(1, end - 1);
    skip(end + 1);
    return text;
  }

  bool boolean() {
    if (take("True")) {
      return true;
    }
    expect("False");
    return false;
  }

  std::uint64_t size() {
    std::uint64_t value = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    if (error != std::errc{}) {
      fail("a size");
    }
    skip(static_cast<std::size_t>(end - rest_.data()));
    take("L");  // Python 2's long integers.
    return value;
  }

  [[noreturn]] void fail(std::string_view wanted) const {
    throw InputError{fmt::format("damaged header: expected {} at {}; save it again with numpy.save", wanted,
                                 at_end() ? "its end" : in_quotes(rest_))};
  }

 private:
  void skip(std::size_t count) { rest_ = trimmed(rest_.substr(count)); }

  std::string_view rest_;
};

}  // namespace

NpyHeader parse_npy_header(std::string_view dictionary) {
  constexpr std::string_view kKeys = "descr, fortran_order and shape, once each,";
  NpyHeader header;
  Cursor cursor{dictionary};
  std::set<std::string_view> missing{"descr", "fortran_order", "shape"};
  cursor.items("{", "}", [&] {
    const Cursor before = cursor;
    const std::string_view key = cursor.string();
    if (missing.erase(key) == 0) {
      before.fail(kKeys);
    }
    cursor.expect(":");
    if (key == "shape") {
      cursor.items("(", ")", [&] { header.shape.push_back(cursor.size()); });
    } else if (key == "fortran_order") {
      header.fortran_order = cursor.boolean();
    } else if (cursor.take("[")) {
      throw InputError{"holds records with named fields; save one field as a plain array"};
    } else {
      set_type(header, cursor.string());
    }
  });
  if (!missing.empty() || !cursor.at_end()) {
    cursor.fail(kKeys);
  }
  if (header.shape.size() > kMostDimensions) {
    throw InputError{fmt::format("has {} dimensions; the limit is {}", header.shape.size(), kMostDimensions)};
  }
  return header;
}

std::string npy_preamble(DataType type, const Shape& shape) {
  constexpr std::size_t kAlignment = 64;
  constexpr std::size_t kDigitsOfRoom = 21;  // NumPy lets the first size grow in place.
  constexpr std::size_t kFixedPart = kNpyMagic.size() + 4;
  if (shape.size() > kMostDimensions) {
    throw InputError{fmt::format("cannot save {} dimensions as .npy; the limit is {}", shape.size(), kMostDimensions)};
  }
  const std::string sizes = to_text(shape);
  const TypeCode& code = *std::ranges::find(kTypeCodes, type, &TypeCode::type);
  std::string text =
      fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}", code.size == 1 ? '|' : '<',
                  code.code, sizes.substr(1, sizes.size() - 2), shape.size() == 1 ? "," : "");
  if (!shape.empty()) {
    text.append(kDigitsOfRoom - std::to_string(shape[0]).size(), ' ');
  }
  text.append(kAlignment - (kFixedPart + text.size() + 1) % kAlignment, ' ');
  text += '\n';
  return std::string{kNpyMagic} + '\1' + '\0' + static_cast<char>(text.size() & 0xFFU) +
         static_cast<char>(text.size() >> 8U) + text;
}

}  // namespace systole
