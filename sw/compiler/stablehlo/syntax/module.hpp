#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <systole/host/tensor.hpp>
#include <unordered_map>
#include <vector>

// A module as it is written. Every string_view points into its text.
namespace systole::compiler::stablehlo {

/// An element type. A width that DataType lacks is held in another: i16 in i32, i4 in i8, and f64 in f32.
struct Element {
  DataType type = DataType::kF32;
  unsigned bits = 32;

  static Element of(DataType type);
  static Element integer(unsigned bits, bool is_signed);

  bool is_float() const { return hal::is_float(type); }
  bool is_signed() const { return type == DataType::kI8 || type == DataType::kI32 || type == DataType::kI64; }
  bool is_long() const { return type == DataType::kI64 || type == DataType::kU64; }
  bool is_native() const { return !is_long() && *this == of(type); }

  bool operator==(const Element&) const = default;
};

struct Type {
  enum class Flaw : std::uint8_t { kNone, kDynamic, kUnsupported };

  Element element{};
  Shape shape{};
  std::string_view text{};
  Flaw flaw = Flaw::kNone;
};

using Integers = std::vector<std::int64_t>;

/// Accessors throw InputError for what is missing or of another kind.
struct Attribute {
  enum class Kind : std::uint8_t {
    kWord,  ///< Numbers too.
    kString,
    kSymbol,
    kGroup,  ///< In any brackets. `text` is the word before them.
    kDense,  ///< `text` is the literal.
  };

  Kind kind = Kind::kGroup;
  std::string_view name{};
  std::string_view text{};
  std::vector<Attribute> items{};
  Type type{};  ///< Of a kDense.

  /// Among the items, or theirs. The alias is the pretty form's name.
  const Attribute* find(std::string_view key, std::string_view alias = {}) const;
  const Attribute& at(std::string_view key, std::string_view alias = {}) const;

  /// Whether it is there, and not false.
  bool flag(std::string_view key) const;

  /// Whether it, or anything in it, is that word or string.
  bool mentions(std::string_view word) const;

  /// The first item of a kind that has no name.
  const Attribute* unnamed(Kind wanted) const;

  /// Flattened. True is 1.
  Integers integers() const;
  Shape sizes() const;
  std::uint64_t size() const;

  /// Those of an item, or else `otherwise`.
  Shape sizes_or(const Shape& otherwise, std::string_view key, std::string_view alias = {}) const;

  /// A kDense's elements, in the type that holds them. If one is written for all, the shape is [].
  Tensor literal() const;
};

/// Numbers the values of one function.
using Slot = std::uint32_t;

struct Operation;

struct Region {
  std::vector<Slot> arguments{};
  std::vector<Type> types{};
  std::vector<Operation> operations;  ///< The last returns.
};

struct Location {
  std::string_view name{};
  std::string_view alias{};  ///< Like "#loc7".
};

struct Operation {
  std::string_view name{};
  std::uint32_t line = 0;
  std::vector<Slot> operands{};
  Slot first_result = 0;
  std::vector<Type> results{};
  Attribute attributes{};
  std::vector<Region> regions{};
  Location location{};

  /// The function that it calls, or its custom call's target. Empty if it names none.
  std::string_view callee() const;

  bool returns() const { return name == "func.return" || name == "stablehlo.return" || name == "sdy.return"; }
};

struct Function {
  Operation definition{};
  Slot slots = 0;
};

struct Module {
  std::string path{};
  Attribute attributes{};
  std::map<std::string_view, Function> functions{};
  std::map<std::string_view, Attribute> meshes{};
  std::unordered_map<std::string_view, Location> locations{};
  std::vector<Operation> strays{};  ///< Whatever else is outside functions.

  /// Throws InputError if it has no body.
  const Function& function(std::string_view name) const;
  const Function& entry() const;

  /// Like "jit(f)/mlp/add"; empty if the operation has no named location.
  std::string name_of(const Operation& operation) const;
};

/// Of an operation in pretty form that is not `known`, only the name is read. Throws InputError, with the line.
Module parse_module(std::string_view text, std::string path, bool (*known)(std::string_view operation));

}  // namespace systole::compiler::stablehlo
