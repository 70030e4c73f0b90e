#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cstdio>
#include <string_view>
#include <systole/scalar/print_format.hpp>

namespace systole {
namespace {

using Kind = hal::PrintRecord::Kind;

constexpr int kLongestText = 4096;

/// One conversion, like "%-8.3f".
struct Conversion {
  std::string flags;
  int width = 0;
  int precision = -1;
  unsigned bits = 64;  ///< Fewer after "h" or "hh".
  char letter = 0;
};

class Formatter {
 public:
  Formatter(Address record, const FirmwareReader& read) : read_(read), next_value_(record + sizeof record_) {
    fetch(record, record_);
    message_.site = record_.site;
  }

  FirmwareMessage format() {
    const std::string text = string_at(record_.format, kLongestText);
    for (rest_ = text; !rest_.empty() && !message_.problem;) {
      const char letter = pop();
      message_.text += letter == '%' && !take("%") ? convert(parse()) : std::string(1, letter);
    }
    if (record_.kinds != 0) {
      fail("it has more values than its format has conversions");
    }
    return message_;
  }

 private:
  struct Value {
    Kind kind = Kind::kEnd;
    std::uint64_t word = 0;

    bool is_integer() const { return kind >= Kind::kI32 && kind <= Kind::kU64; }
  };

  void fail(std::string problem) {
    if (!message_.problem) {
      message_.problem = std::move(problem);
    }
  }

  template <class T>
  void fetch(Address address, T& into) {
    if (!read_(address, std::as_writable_bytes(std::span(&into, 1)))) {
      fail(fmt::format("it cannot read {:#x}: that is outside the core's own memory, or has no value", address));
    }
  }

  std::string string_at(Address address, int most) {
    std::string text;
    while (std::ssize(text) < most) {
      char letter = 0;
      fetch(address + text.size(), letter);
      if (letter == 0) {
        break;
      }
      text += letter;
    }
    return text;
  }

  bool take(std::string_view prefix) {
    const bool found = rest_.starts_with(prefix);
    rest_.remove_prefix(found ? prefix.size() : 0);
    return found;
  }

  bool next_is(std::string_view letters) const {
    return !rest_.empty() && letters.find(rest_.front()) != std::string_view::npos;
  }

  char pop() {
    const char letter = rest_.empty() ? '\0' : rest_.front();
    rest_.remove_prefix(rest_.empty() ? 0 : 1);
    return letter;
  }

  Value next_value() {
    Value value{static_cast<Kind>(record_.kinds % (1U << hal::PrintRecord::kKindBits))};
    record_.kinds >>= hal::PrintRecord::kKindBits;
    if (value.kind == Kind::kEnd) {
      fail("its format has more conversions than it has values");
    } else {
      fetch(next_value_, value.word);
      next_value_ += sizeof value.word;
    }
    return value;
  }

  int number() {
    std::int64_t value = 0;
    if (take("*")) {
      const Value given = next_value();
      if (!given.is_integer()) {
        fail("a * needs an integer");
      }
      value = static_cast<std::int64_t>(given.word);
    } else {
      while (next_is("0123456789")) {
        value = std::min<std::int64_t>(value * 10 + (pop() - '0'), kLongestText);
      }
    }
    return static_cast<int>(std::clamp<std::int64_t>(value, -kLongestText, kLongestText));
  }

  Conversion parse() {
    Conversion conversion;
    while (next_is("-+ #0")) {
      conversion.flags += pop();
    }
    conversion.width = number();
    conversion.precision = take(".") ? number() : -1;
    if (take("h")) {
      conversion.bits = take("h") ? 8 : 16;
    }
    while (next_is("ljzt")) {
      pop();
    }
    conversion.letter = pop();
    return conversion;
  }

  /// The C library's own digits, from a format that is built here.
  template <class T>
  static std::string by_c(const Conversion& conversion, std::string_view length, T value) {
    const std::string format = fmt::format("%{}*.*{}{}", conversion.flags, length, conversion.letter);
    std::string text(std::size_t{2} * kLongestText, '\0');
    const int size =
        std::snprintf(text.data(), text.size(), format.c_str(), conversion.width, conversion.precision, value);
    text.resize(static_cast<std::size_t>(std::max(size, 0)));
    return text;
  }

  static std::string padded(const Conversion& conversion, const std::string& text) {
    const bool left = conversion.width < 0 || conversion.flags.find('-') != std::string::npos;
    const std::string spaces(std::max(static_cast<std::size_t>(std::abs(conversion.width)), text.size()) - text.size(),
                             ' ');
    return left ? text + spaces : spaces + text;
  }

  static std::string integer(const Conversion& conversion, const Value& value) {
    const bool narrow = value.kind == Kind::kI32 || value.kind == Kind::kU32;
    const unsigned unused = 64 - std::min(conversion.bits, narrow ? 32U : 64U);
    if (conversion.letter == 'd' || conversion.letter == 'i') {
      return by_c(conversion, "ll", static_cast<long long>(value.word << unused) >> unused);
    }
    return by_c(conversion, "ll", static_cast<unsigned long long>(value.word << unused >> unused));
  }

  std::string convert(const Conversion& conversion) {
    const auto is = [&](std::string_view letters) { return letters.find(conversion.letter) != std::string_view::npos; };
    if (!is("diuoxXcfFeEgGaAsp")) {
      fail("its format has an unknown conversion; there are %d %i %u %o %x %c %f %e %g %a %s %p and %%");
      return {};
    }
    const Value value = next_value();
    if (is("diuoxX") && value.is_integer()) {
      return integer(conversion, value);
    }
    if (is("fFeEgGaA") && (value.kind == Kind::kF32 || value.kind == Kind::kF64)) {
      return by_c(conversion, "",
                  value.kind == Kind::kF64 ? std::bit_cast<double>(value.word)
                                           : std::bit_cast<float>(static_cast<std::uint32_t>(value.word)));
    }
    if (is("c") && value.is_integer()) {
      return padded(conversion, std::string(1, static_cast<char>(value.word)));
    }
    if (is("s") && value.kind == Kind::kPointer) {
      return padded(conversion, string_at(value.word, conversion.precision < 0 ? kLongestText : conversion.precision));
    }
    if (is("p") && (value.kind == Kind::kPointer || value.kind == Kind::kU64)) {
      return padded(conversion, fmt::format("{:#x}", value.word));
    }
    const char* given = value.kind == Kind::kPointer ? "a pointer" : "a float";
    fail(fmt::format("%{} cannot print {}", conversion.letter, value.is_integer() ? "an integer" : given));
    return {};
  }

  const FirmwareReader& read_;
  hal::PrintRecord record_;
  Address next_value_;
  std::string_view rest_;
  FirmwareMessage message_;
};

}  // namespace

FirmwareMessage read_message(Address record, const FirmwareReader& read) { return Formatter(record, read).format(); }

}  // namespace systole
