#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace systole::compiler::cuda {

enum class Width : std::uint8_t { kPredicate, k16, k32, k64 };

struct Register {
  std::string name{};

  bool operator==(const Register&) const = default;
};

using Registers = std::vector<Register>;

/// A predicate; or nothing, for one that always holds.
using Guard = std::optional<Register>;

inline std::string operand_text(const Register& operand) { return operand.name; }
inline std::string operand_text(std::string text) { return text; }
std::string operand_text(const Registers& vector);
std::string operand_text(float number);
std::string operand_text(double number);

template <std::integral T>
std::string operand_text(T number) {
  return std::to_string(number);
}

/// The body of a kernel, as text. An instruction that only makes a value is written once: asking for it again gives the
/// same register. So whatever is worked out before a loop is not worked out in it.
class PtxWriter {
 public:
  Register fresh(Width width = Width::k32);
  Registers fresh(std::size_t count, Width width);

  /// These write a value. A variable among the operands must not change while the scope is open.
  template <class... Operands>
  Register value(Width width, std::string_view opcode, const Operands&... operands) {
    return values(1, width, opcode, {operand_text(operands)...}).front();
  }
  template <class... Operands>
  Register b32(std::string_view opcode, const Operands&... operands) {
    return value(Width::k32, opcode, operands...);
  }
  template <class... Operands>
  Register b64(std::string_view opcode, const Operands&... operands) {
    return value(Width::k64, opcode, operands...);
  }
  template <class... Operands>
  Register predicate(std::string_view opcode, const Operands&... operands) {
    return value(Width::kPredicate, opcode, operands...);
  }
  Registers values(std::size_t count, Width width, std::string_view opcode,
                   std::initializer_list<std::string> operands);

  Register constant(std::uint32_t bits) { return b32("mov.b32", bits); }

  /// A register that later instructions may change.
  Register variable(const Register& initial);

  /// These write the instruction as it is, every time.
  template <class... Operands>
  void emit(std::string_view opcode, const Operands&... operands) {
    write({}, opcode, {operand_text(operands)...});
  }
  template <class... Operands>
  void emit_if(const Guard& guard, std::string_view opcode, const Operands&... operands) {
    write(guard, opcode, {operand_text(operands)...});
  }

  Guard both(const Guard& one, const Guard& other);
  Register select(const Guard& guard, const Register& if_so, const Register& if_not);
  void barrier() { emit("bar.sync", 0); }

  void line(std::string_view text) { text_.append("  ").append(text).append("\n"); }
  std::string new_label();
  void place(const std::string& label);

  /// Notes that `registers` already hold what `key` describes.
  void remember(const std::string& key, const Registers& registers);
  const Registers* recall(const std::string& key) const;

  /// Around code that may run several times, or never. What it worked out is then forgotten.
  void open_scope() { scopes_.emplace_back(); }
  void close_scope();

  /// With the declarations of its registers.
  std::string body() const;

 private:
  void write(const Guard& guard, std::string_view opcode, std::initializer_list<std::string> operands);

  std::string text_;
  std::vector<unsigned> registers_ = std::vector<unsigned>(4);  ///< How many there are of each width.
  unsigned labels_ = 0;
  std::unordered_map<std::string, Registers> known_;
  std::vector<std::vector<std::string>> scopes_;
};

}  // namespace systole::compiler::cuda
