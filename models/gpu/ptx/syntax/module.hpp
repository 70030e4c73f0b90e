#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <systole/ptx/syntax/numbers.hpp>
#include <systole/ptx/types.hpp>
#include <vector>

// A PTX file as written. Names are views of its text.
namespace systole::ptx::syntax {

/// An operand, or a part of one.
struct Term {
  enum class Kind : std::uint8_t {
    kNumber,
    kName,
    kSink,
    kBraces,
    kBrackets,
    kList,  ///< A call's results or arguments.
    kPair,  ///< d|p
  };

  Kind kind = Kind::kNumber;
  bool inverted = false;  ///< !name
  bool negative = false;  ///< -name
  bool indexed = false;   ///< name[number]
  std::string_view name{};
  std::string_view selector{};  ///< The x of name.x
  Number number{};              ///< After a name, what is added to it.
  std::vector<Term> parts{};

  bool is_plain_name() const { return kind == Kind::kName && !inverted && !negative && !is_displaced(); }
  bool is_displaced() const { return indexed || number.bits != 0; }
};

enum class Storage : std::uint8_t { kRegister, kParameter, kLocal, kShared, kGlobal, kConstant, kTexture };

/// An address in an initialiser.
struct Relocation {
  std::uint64_t at = 0;
  std::string_view name{};
  std::int64_t addend = 0;
  bool generic = false;
  unsigned shift = 0;  ///< Of the byte that a mask picks.
};

struct Variable {
  std::string_view name{};
  std::uint32_t line = 0;
  Storage storage = Storage::kRegister;
  Type type = Type::kB8;
  unsigned vector = 1;
  std::uint32_t alignment = 1;
  std::uint64_t elements = 1;  ///< Over all dimensions; 0 for name[].
  bool is_array = false;
  bool is_external = false;
  std::optional<std::uint32_t> range{};  ///< The N of name<N>.
  std::vector<std::byte> initial{};      ///< Zeros follow.
  std::vector<Relocation> relocations{};

  unsigned scalar_size() const { return (bits_of(type) + 7) / 8; }
  std::uint64_t size() const { return elements * vector * scalar_size(); }
};

struct Statement {
  std::uint32_t line = 0;
  std::uint32_t scope = 0;
  std::string_view text{};
  std::vector<std::string_view> words{};  ///< The opcode, then its modifiers without their dots.
  std::optional<Term> guard{};
  std::vector<Term> operands{};
  std::uint32_t origin_file = 0;  ///< From .loc. Line 0 means none.
  std::uint32_t origin_line = 0;

  /// Like "ld.global.f32".
  std::string mnemonic() const;
};

struct Label {
  enum class Kind : std::uint8_t { kPlace, kBranchTargets, kCallTargets, kPrototype };

  Kind kind = Kind::kPlace;
  std::uint32_t position = 0;  ///< The index of the statement that follows.
  std::vector<std::string_view> targets{};
};

/// What a pair of braces declares.
struct Scope {
  struct Entry {
    bool is_label = false;
    std::uint32_t index = 0;     ///< Among the function's labels, or its variables.
    std::uint32_t position = 0;  ///< The first statement that sees it.
  };

  std::optional<std::uint32_t> parent{};
  std::map<std::string_view, Entry> names{};
  std::map<std::string_view, Entry> ranges{};
};

struct Tuning {
  std::optional<Dim3> required_block;
  std::optional<Dim3> largest_block;
  std::optional<Dim3> required_cluster;
  std::optional<unsigned> largest_cluster;
  bool needs_cluster = false;
  bool blocks_are_clusters = false;
  std::optional<unsigned> most_registers;
  std::optional<unsigned> least_blocks;
};

struct Function {
  std::string_view name;
  std::uint32_t line = 0;
  std::uint32_t last_line = 0;
  bool is_entry = false;
  bool is_defined = false;
  Tuning tuning;

  /// Its results, then its parameters, then all that its body declares.
  std::vector<Variable> variables;
  std::uint32_t results = 0;
  std::uint32_t parameters = 0;

  std::vector<Scope> scopes;  ///< The first holds the results and parameters, and the second is the body.
  std::vector<Label> labels;  ///< In order of position.
  std::vector<Statement> statements;
};

/// What a name stands for. At most one of the pointers is set.
struct Meaning {
  const Variable* variable = nullptr;
  std::uint32_t number = 0;  ///< The 5 of %r5, if that was declared in a range.
  const Label* label = nullptr;
  const Function* function = nullptr;
};

struct Module {
  std::string_view file;
  std::string_view target;  ///< Like "sm_90a".
  Architecture architecture = 0;
  std::uint32_t target_line = 0;

  std::vector<Variable> variables;
  std::vector<Function> functions;
  std::map<std::string_view, std::size_t> variable_indices;
  std::map<std::string_view, std::size_t> function_indices;  ///< Aliases too.
  std::map<std::uint32_t, std::string_view> source_files;

  Meaning find(std::string_view name) const;

  /// As one of the function's statements sees it.
  Meaning find(std::string_view name, const Function& function, const Statement& statement) const;
};

/// Throws InputError, naming the line, if the text breaks the grammar. Both views must outlive the module.
Module parse_module(std::string_view text, std::string_view file);

}  // namespace systole::ptx::syntax
