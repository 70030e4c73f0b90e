// The part of StatementDecoder that reads addresses.
#include <fmt/core.h>

#include <array>
#include <systole/ptx/load/special_registers.hpp>
#include <systole/ptx/load/statement_decoder.hpp>

namespace systole::ptx::load {
namespace {

std::string_view directive_of(Space space) {
  constexpr std::array<std::string_view, 6> kNames{"generic", ".global", ".shared", ".local", ".const", ".param"};
  return kNames[static_cast<std::size_t>(space)];
}

std::uint64_t offset_into(const syntax::Variable& variable, const syntax::Term& term) {
  return term.number.bits * (term.indexed ? variable.scalar_size() * variable.vector : 1);
}

}  // namespace

Location StatementDecoder::locate(const syntax::Variable& variable) const {
  if (variable.storage == syntax::Storage::kTexture) {
    refuse(fmt::format("{} is a texture or a surface, and those are not supported", syntax::cited(variable.name)));
  }
  const std::optional<Location> location = activation_.location(variable);
  if (!location) {
    refuse(
        fmt::format("{} is .extern, and modules are not linked; define it in this file", syntax::cited(variable.name)));
  }
  return *location;
}

Operand StatementDecoder::value_of_name(const syntax::Term& term, Type type) {
  const syntax::Meaning meaning = find(term.name);
  if (meaning.variable == nullptr && meaning.function == nullptr) {
    const std::optional<Operand> value = special_register(*this, term, type);
    if (!value) {
      refuse(fmt::format("{} is not a declared register or variable", syntax::cited(term.name)));
    }
    return *value;
  }
  if (is_float(type) || bits_of(type) < 32 || term.inverted || term.negative || !term.selector.empty()) {
    refuse(fmt::format("the address of {} is a plain integer of 32 or 64 bits", syntax::cited(term.name)));
  }
  const Width width = width_of(type);
  if (meaning.function != nullptr) {
    const std::uint64_t number = context_.graph.number_of(*meaning.function);
    if (number == 0 || term.is_displaced()) {
      refuse(fmt::format("only a plain mov can take the address of the function {}", syntax::cited(term.name)));
    }
    return constant(width, number << CallGraph::kAddressShift);
  }
  const Location location = locate(*meaning.variable);
  if (location.space == Space::kGlobal && width != Width::kWide) {
    refuse(fmt::format("the address of {} needs 64 bits", syntax::cited(term.name)));
  }
  const Address address = location.address + offset_into(*meaning.variable, term);
  return location.frame ? displaced(*location.frame, address, width) : constant(width, address);
}

Decoder::AddressOperand StatementDecoder::address_of_variable(const syntax::Variable& variable,
                                                              const syntax::Term& term, Space space) {
  const std::uint64_t offset = offset_into(variable, term);
  const bool is_argument = variable.storage == syntax::Storage::kParameter && !context_.memory.find(variable);
  if (is_argument && !activation_.location(variable)) {
    accessed_ = &activation_.holder(variable);
  }
  const Location location = accessed_ != nullptr ? Location{.space = Space::kLocal} : locate(variable);
  if (space != Space::kGeneric && space != location.space && (!is_argument || space != Space::kParameter)) {
    refuse(fmt::format("{} is in {} memory, not {}", syntax::cited(term.name),
                       directive_of(is_argument ? Space::kParameter : location.space), directive_of(space)));
  }
  const Width width = location.space == Space::kGlobal ? Width::kWide : Width::kNarrow;
  return {.base = location.frame ? *location.frame : constant(width, location.address),
          .offset = static_cast<std::int64_t>(offset + (location.frame ? location.address : 0)),
          .space = location.space,
          .is_argument = is_argument};
}

Decoder::AddressOperand StatementDecoder::address(std::size_t operand, Space space) {
  using Kind = syntax::Term::Kind;
  const syntax::Term& whole = term(operand);
  const syntax::Term& inner = whole.kind == Kind::kBrackets ? whole.parts[0] : whole;
  if ((whole.kind != Kind::kBrackets && !whole.indexed) || inner.kind > Kind::kName || !inner.number.is_integer() ||
      inner.negative || inner.inverted) {
    refuse(fmt::format("operand {} must be an address, like [a] or [a+4]", operand + 1));
  }
  if (inner.kind == Kind::kNumber) {
    return {.base = constant(Width::kWide, inner.number.bits), .space = space};
  }
  const syntax::Variable* variable = find(inner.name).variable;
  if (variable == nullptr) {
    refuse(fmt::format("{} is not a declared register or variable", syntax::cited(inner.name)));
  }
  if (variable->storage != syntax::Storage::kRegister) {
    return address_of_variable(*variable, inner, space);
  }
  const bool needs_wide = space == Space::kGeneric || space == Space::kGlobal;
  const Type type = needs_wide || bits_of(variable->type) > 32 ? Type::kB64 : Type::kB32;
  const bool is_argument = space == Space::kParameter && activation_.has_parameters_in_memory();
  return {.base = words_of(inner, type, Fit::kExact).front(),
          .offset = static_cast<std::int64_t>(inner.number.bits),
          .space = is_argument ? Space::kLocal : space,
          .is_argument = is_argument};
}

Operand StatementDecoder::whole_address(std::size_t operand, Space space) {
  const AddressOperand parts = address(operand, space);
  const auto offset = static_cast<std::uint64_t>(parts.offset);
  return space == Space::kGeneric ? displaced(parts.base, offset + window_of(parts.space), Width::kWide)
                                  : displaced(parts.base, offset, parts.base.width);
}

std::vector<Operand> StatementDecoder::coordinates(std::size_t operand) {
  const syntax::Term& whole = term(operand);
  if (whole.kind != syntax::Term::Kind::kBrackets || whole.parts.size() != 2) {
    refuse(fmt::format("operand {} must be a tensor map and coordinates, like [map, {{x, y}}]", operand + 1));
  }
  second_part_read_ |= 1U << operand;
  const syntax::Term& list = whole.parts[1];
  const syntax::Variable* vector = list.selector.empty() ? find_register(list) : nullptr;
  std::vector<Operand> values;
  for (const syntax::Term& part :
       split(list, vector != nullptr ? vector->vector : std::max<std::size_t>(list.parts.size(), 1))) {
    values.push_back(input(part, Type::kS32));
  }
  return values;
}

}  // namespace systole::ptx::load
