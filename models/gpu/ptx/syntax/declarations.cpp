#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <systole/ptx/syntax/declarations.hpp>

namespace systole::ptx::syntax {
namespace {

constexpr std::uint64_t kMostElements = 1ULL << 36U;
constexpr std::uint64_t kMostInitialBytes = 256U << 20U;
constexpr std::uint64_t kLongestRange = 100'000'000;
constexpr std::uint64_t kLargestAlignment = 1U << 20U;

std::optional<Storage> storage_named(std::string_view directive) {
  constexpr std::array<std::string_view, 7> kNames{".reg", ".param", ".local", ".shared", ".global", ".const", ".tex"};
  const auto* found = std::ranges::find(kNames, directive);
  return found == kNames.end() ? std::nullopt : std::optional(static_cast<Storage>(found - kNames.begin()));
}

}  // namespace

bool Declarations::parse_linkage() {
  bool is_external = false;
  while (tokens_.at(".extern") || tokens_.at(".visible") || tokens_.at(".weak") || tokens_.at(".common")) {
    is_external |= tokens_.take().text == ".extern";
  }
  return is_external;
}

bool Declarations::at_variables() const { return storage_named(tokens_.peek().text).has_value(); }

bool Declarations::skip_attribute() {
  if (!tokens_.accept(".attribute")) {
    return false;
  }
  tokens_.expect("(");
  do {
    if (tokens_.accept(".unified")) {
      tokens_.expect("(");
      parse_integer(tokens_);
      tokens_.expect(",");
      parse_integer(tokens_);
      tokens_.expect(")");
    } else {
      tokens_.expect(".managed");
    }
  } while (tokens_.accept(","));
  tokens_.expect(")");
  return true;
}

std::uint32_t Declarations::parse_alignment() {
  const std::uint64_t alignment = parse_count(tokens_, "an alignment", 1, kLargestAlignment);
  if (!std::has_single_bit(alignment)) {
    tokens_.refuse(fmt::format("the alignment {} is not a power of two", alignment));
  }
  return static_cast<std::uint32_t>(alignment);
}

Variable Declarations::parse_kind() {
  Variable variable{.storage = *storage_named(tokens_.take().text)};
  std::optional<Type> type;
  while (tokens_.at(Token::Kind::kDotted)) {
    if (tokens_.accept(".align")) {
      variable.alignment = parse_alignment();
    } else if (tokens_.at(".v2") || tokens_.at(".v4") || tokens_.at(".v8")) {
      variable.vector = static_cast<unsigned>(tokens_.take().text[2] - '0');
    } else if (tokens_.accept(".texref") || tokens_.accept(".samplerref") || tokens_.accept(".surfref")) {
      variable.storage = Storage::kTexture;
      type = Type::kB64;
    } else if (tokens_.accept(".ptr")) {
      // The space and the alignment that follow are those of what it points to.
      if (at_variables()) {
        tokens_.take();
      }
      if (tokens_.accept(".align")) {
        parse_alignment();
      }
    } else if (!skip_attribute()) {
      const std::optional<Type> named = type_named(tokens_.peek().text.substr(1));
      if (type || !named || (bits_of(*named) < 8 && named != Type::kPred)) {
        break;
      }
      type = named;
      tokens_.take();
    }
  }
  if (!type) {
    tokens_.expected("a type, like .b32");
  }
  variable.type = *type;
  variable.alignment = std::max(variable.alignment, variable.scalar_size() * variable.vector);
  return variable;
}

std::vector<std::uint64_t> Declarations::parse_declarator(Variable& variable) {
  variable.line = tokens_.peek().line;
  variable.name = tokens_.expect(Token::Kind::kName, "a name");
  if (tokens_.accept("<")) {
    variable.range = static_cast<std::uint32_t>(parse_count(tokens_, "a count of registers", 0, kLongestRange));
    tokens_.expect(">");
  }
  std::vector<std::uint64_t> extents;
  while (tokens_.accept("[")) {
    tokens_.check_depth(static_cast<unsigned>(extents.size()));
    const auto extent = tokens_.at("]") ? 0 : static_cast<std::uint64_t>(parse_integer(tokens_));
    if ((extent == 0 && !extents.empty()) || extent > kMostElements / variable.elements) {
      tokens_.refuse(fmt::format("{} must have from 1 to 2^36 elements", cited(variable.name)));
    }
    tokens_.expect("]");
    extents.push_back(extent);
    variable.elements *= std::max<std::uint64_t>(extent, 1);
  }
  variable.is_array = !extents.empty();
  if (variable.is_array && extents[0] == 0) {
    variable.elements = 0;
  }
  if (variable.storage == Storage::kRegister ? variable.is_array : (variable.range || variable.type == Type::kPred)) {
    refuse_at(tokens_.file(), variable.line,
              variable.is_array && variable.storage == Storage::kRegister
                  ? "registers cannot form an array; declare them as name<N>"
                  : "only registers can be predicates, or be declared as name<N>");
  }
  return extents;
}

std::vector<Variable> Declarations::parse_variables(bool is_external) {
  Variable kind = parse_kind();
  kind.is_external = is_external;
  std::vector<Variable> variables;
  do {
    Variable& variable = variables.emplace_back(kind);
    std::vector<std::uint64_t> extents = parse_declarator(variable);
    if (tokens_.accept("=")) {
      parse_initialiser(variable, std::move(extents));
    }
  } while (tokens_.accept(","));
  tokens_.expect(";");
  return variables;
}

std::vector<Variable> Declarations::parse_parameters() {
  std::vector<Variable> parameters;
  if (!tokens_.accept("(") || tokens_.accept(")")) {
    return parameters;
  }
  do {
    if (!tokens_.at(".param") && !tokens_.at(".reg")) {
      tokens_.expected(".param");
    }
    parse_declarator(parameters.emplace_back(parse_kind()));
    if (parameters.back().range) {
      tokens_.refuse("a parameter cannot be declared as name<N>");
    }
  } while (tokens_.accept(","));
  tokens_.expect(")");
  return parameters;
}

void Declarations::parse_initialiser(Variable& variable, std::vector<std::uint64_t> extents) {
  if (variable.storage == Storage::kTexture) {
    // Its fields are of no use: an instruction that names a texture is refused.
    while (!tokens_.at(";") && !tokens_.at(Token::Kind::kEnd)) {
      tokens_.take();
    }
    return;
  }
  if (variable.is_external || (variable.storage != Storage::kGlobal && variable.storage != Storage::kConstant)) {
    tokens_.refuse("only .global and .const variables that are not .extern can have initial values");
  }
  if (variable.vector > 1) {
    extents.push_back(variable.vector);
  }
  const std::uint64_t scalars = parse_values(variable, extents, 0, 0);
  if (variable.elements == 0) {
    variable.elements = scalars / variable.vector;
  }
}

/// Returns how many scalars the values span, with the zeros that complete inner lists.
std::uint64_t Declarations::parse_values(Variable& variable, const std::vector<std::uint64_t>& extents, unsigned depth,
                                         std::uint64_t first) {
  if (depth == extents.size()) {
    parse_value(variable, first);
    return 1;
  }
  std::uint64_t stride = 1;
  for (std::size_t inner = depth + 1; inner < extents.size(); ++inner) {
    stride *= extents[inner];
  }
  tokens_.expect("{");
  if (tokens_.accept("}")) {
    return 0;
  }
  const std::uint64_t most = extents[depth] != 0 ? extents[depth] : kMostElements / stride;
  std::uint64_t count = 0;
  do {
    if (count == most) {
      tokens_.refuse(fmt::format("{} has more initial values than elements", cited(variable.name)));
    }
    parse_values(variable, extents, depth + 1, first + count++ * stride);
  } while (tokens_.accept(","));
  tokens_.expect("}");
  return count * stride;
}

Relocation Declarations::parse_address() {
  Relocation address;
  address.generic = tokens_.at("generic") && tokens_.peek_second().text == "(";
  if (address.generic) {
    tokens_.take();
    tokens_.take();
  }
  address.name = tokens_.expect(Token::Kind::kName, "a name");
  if (address.generic) {
    tokens_.expect(")");
  }
  if (tokens_.at("+") || tokens_.at("-")) {
    address.addend = parse_integer(tokens_);
  }
  return address;
}

void Declarations::parse_value(Variable& variable, std::uint64_t index) {
  const unsigned size = variable.scalar_size();
  const std::uint64_t at = index * size;
  initial_bytes_ += at + size - variable.initial.size();
  if (initial_bytes_ > kMostInitialBytes) {
    tokens_.refuse("a module's initial values may take at most 256 MiB");
  }
  variable.initial.resize(at + size);

  unsigned shift = 0;
  const bool masked = tokens_.at(Token::Kind::kNumber) && tokens_.peek_second().text == "(";
  if (masked) {
    const std::uint64_t mask = parse_count(tokens_, "a mask", 1, ~0ULL);
    shift = static_cast<unsigned>(std::countr_zero(mask));
    if (shift % 8 != 0 || mask >> shift != 0xff || size != 1) {
      tokens_.refuse("a mask must pick one byte, like 0xff00, for a variable of 8-bit elements");
    }
    tokens_.expect("(");
  }
  if (tokens_.at(Token::Kind::kName) && !tokens_.at("WARP_SZ")) {
    if (!masked && size != 4 && size != 8) {
      tokens_.refuse("an address needs an element of 32 or 64 bits, or a mask");
    }
    Relocation& address = variable.relocations.emplace_back(parse_address());
    address.at = at;
    address.shift = shift;
  } else {
    const Number number = parse_expression(tokens_);
    const std::optional<std::uint64_t> bits = number.as(variable.type);
    if (!bits) {
      tokens_.refuse(number.why_not(variable.type));
    }
    for (unsigned byte = 0; byte < std::min(size, 8U); ++byte) {
      variable.initial[at + byte] = static_cast<std::byte>(*bits >> (shift + 8 * byte));
    }
  }
  if (masked) {
    tokens_.expect(")");
  }
}

}  // namespace systole::ptx::syntax
