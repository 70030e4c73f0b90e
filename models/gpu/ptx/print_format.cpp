#include <fmt/core.h>

#include <array>
#include <bit>
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <systole/ptx/instruction.hpp>
#include <systole/ptx/print_format.hpp>

namespace systole::ptx {
namespace {

constexpr std::size_t kLongestString = 64U << 10U;
constexpr int kWidestField = 4096;

std::string read_at_most(Address address, std::size_t most, const ReadGeneric& read) {
  std::string text;
  for (std::byte byte{}; text.size() < most; text += static_cast<char>(byte)) {
    read(address + text.size(), {&byte, 1});
    if (byte == std::byte{0}) {
      break;
    }
  }
  return text;
}

/// %[flags][width][.precision][size]type
struct Conversion {
  std::string flags;
  int width = 0;
  int precision = -1;
  unsigned bits = 32;
  char type = '\0';

  template <class T>
  std::string print(std::string_view ending, T value) const {
    const std::string format = fmt::format("%{}*.*{}", flags, ending);
    std::string text(static_cast<std::size_t>(std::snprintf(nullptr, 0, format.c_str(), width, precision, value)), ' ');
    std::snprintf(text.data(), text.size() + 1, format.c_str(), width, precision, value);
    return text;
  }

  std::string padded(const std::string& text) const {
    const bool to_left = width < 0 || flags.find('-') != std::string::npos;
    return to_left ? fmt::format("{:<{}}", text, std::abs(width)) : fmt::format("{:>{}}", text, width);
  }
};

class Printer {
 public:
  Printer(std::string_view format, Address arguments, const ReadGeneric& read)
      : rest_(format), arguments_(arguments), read_(read) {}

  Printed print() && {
    while (!rest_.empty()) {
      if (accept("%%")) {
        printed_.text += '%';
      } else if (accept("%")) {
        printed_.text += convert(parse());
      } else {
        printed_.text += take();
      }
    }
    return std::move(printed_);
  }

 private:
  bool accept(std::string_view text) {
    const bool found = rest_.starts_with(text);
    rest_.remove_prefix(found ? text.size() : 0);
    return found;
  }

  bool at_one_of(std::string_view characters) const { return rest_.find_first_of(characters) == 0; }

  char take() {
    if (rest_.empty()) {
      throw Fault("printf's format ends inside a conversion");
    }
    const char first = rest_.front();
    rest_.remove_prefix(1);
    return first;
  }

  /// Each argument lies at a multiple of its size.
  template <class T>
  T next() {
    std::array<std::byte, sizeof(T)> bytes{};
    used_ = round_up(used_, sizeof(T)) + sizeof(T);
    read_(arguments_ + used_ - sizeof(T), bytes);
    ++printed_.arguments;
    return std::bit_cast<T>(bytes);
  }

  int parse_size() {
    int size = 0;
    if (accept("*")) {
      size = next<int>();
    } else {
      while (at_one_of("0123456789") && size <= kWidestField) {
        size = 10 * size + (take() - '0');
      }
    }
    if (size > kWidestField || size < -kWidestField) {
      throw Fault(fmt::format("printf's widths and precisions may be at most {}", kWidestField));
    }
    return size;
  }

  Conversion parse() {
    Conversion conversion;
    while (at_one_of("#0-+ ")) {
      conversion.flags += take();
    }
    conversion.width = parse_size();
    if (accept(".")) {
      conversion.precision = parse_size();
    }
    if (accept("h")) {
      conversion.bits = accept("h") ? 8 : 16;
    } else if (accept("ll") || accept("l") || accept("z") || accept("j") || accept("t")) {
      conversion.bits = 64;
    }
    conversion.type = take();
    return conversion;
  }

  std::string convert_integer(const Conversion& conversion) {
    const unsigned unused = 64 - conversion.bits;
    const std::uint64_t top = (conversion.bits == 64 ? next<std::uint64_t>() : next<std::uint32_t>()) << unused;
    const std::string ending{'l', 'l', conversion.type};
    return conversion.type == 'd' || conversion.type == 'i'
               ? conversion.print(ending, static_cast<long long>(top) >> unused)
               : conversion.print(ending, static_cast<unsigned long long>(top) >> unused);
  }

  std::string convert_string(const Conversion& conversion) {
    const auto address = next<Address>();
    if (address == 0) {
      return "(null)";
    }
    return conversion.precision < 0 ? read_string(address, read_)
                                    : read_at_most(address, static_cast<std::size_t>(conversion.precision), read_);
  }

  std::string convert(const Conversion& conversion) {
    const char type = conversion.type;
    if (std::string_view("diouxX").find(type) != std::string_view::npos) {
      return convert_integer(conversion);
    }
    if (std::string_view("eEfFgGaA").find(type) != std::string_view::npos) {
      return conversion.print({&type, 1}, next<double>());
    }
    if (type == 'c') {
      return conversion.padded({static_cast<char>(next<int>())});
    }
    if (type == 's') {
      return conversion.padded(convert_string(conversion));
    }
    if (type == 'p') {
      const auto address = next<Address>();
      return conversion.padded(address == 0 ? "(nil)" : fmt::format("{:#x}", address));
    }
    throw Fault(fmt::format(
        "printf has no conversion %{}; its types are c, d, i, o, u, x, X, p, e, E, f, g, G, a, A and s", type));
  }

  std::string_view rest_;
  Address arguments_;
  const ReadGeneric& read_;
  std::uint64_t used_ = 0;
  Printed printed_;
};

}  // namespace

std::string read_string(Address address, const ReadGeneric& read) {
  std::string text = read_at_most(address, kLongestString + 1, read);
  if (text.size() > kLongestString) {
    throw Fault(fmt::format("the string at {:#x} does not end within 64 KiB", address));
  }
  return text;
}

Printed format_print(Address format, Address arguments, const ReadGeneric& read) {
  const std::string text = read_string(format, read);
  return Printer(text, arguments, read).print();
}

}  // namespace systole::ptx
