#include <fmt/format.h>

#include <array>
#include <bit>
#include <systole/compiler/gpu/code/ptx_writer.hpp>

namespace systole::compiler::cuda {
namespace {

/// By Width.
constexpr std::array<std::string_view, 4> kRegisterPrefixes{"%p", "%h", "%r", "%d"};
constexpr std::array<std::string_view, 4> kRegisterTypes{"pred", "b16", "b32", "b64"};

}  // namespace

std::string operand_text(const Registers& vector) {
  if (vector.size() == 1) {
    return vector.front().name;
  }
  std::string text;
  for (const Register& element : vector) {
    text.append(text.empty() ? "{" : ", ").append(element.name);
  }
  return text + "}";
}

std::string operand_text(float number) { return fmt::format("0f{:08X}", std::bit_cast<std::uint32_t>(number)); }

std::string operand_text(double number) { return fmt::format("0d{:016X}", std::bit_cast<std::uint64_t>(number)); }

Register PtxWriter::fresh(Width width) {
  const auto kind = static_cast<std::size_t>(width);
  return {std::string(kRegisterPrefixes[kind]) + std::to_string(registers_[kind]++)};
}

Registers PtxWriter::fresh(std::size_t count, Width width) {
  Registers all(count);
  for (Register& one : all) {
    one = fresh(width);
  }
  return all;
}

Registers PtxWriter::values(std::size_t count, Width width, std::string_view opcode,
                            std::initializer_list<std::string> operands) {
  const std::string list = fmt::format("{}", fmt::join(operands, ", "));
  const std::string key = fmt::format("{} {}", opcode, list);
  if (const Registers* known = recall(key)) {
    return *known;
  }
  Registers results = fresh(count, width);
  write({}, opcode, {operand_text(results), list});
  remember(key, results);
  return results;
}

Register PtxWriter::variable(const Register& initial) {
  Register copy = fresh();
  emit("mov.b32", copy, initial);
  return copy;
}

Guard PtxWriter::both(const Guard& one, const Guard& other) {
  if (one && other) {
    return predicate("and.pred", *one, *other);
  }
  return one ? one : other;
}

Register PtxWriter::select(const Guard& guard, const Register& if_so, const Register& if_not) {
  return guard ? b32("selp.b32", if_so, if_not, *guard) : if_so;
}

std::string PtxWriter::new_label() { return fmt::format("L{}", labels_++); }

void PtxWriter::place(const std::string& label) { text_.append(label).append(":\n"); }

void PtxWriter::remember(const std::string& key, const Registers& registers) {
  if (known_.emplace(key, registers).second && !scopes_.empty()) {
    scopes_.back().push_back(key);
  }
}

const Registers* PtxWriter::recall(const std::string& key) const {
  const auto found = known_.find(key);
  return found == known_.end() ? nullptr : &found->second;
}

void PtxWriter::close_scope() {
  for (const std::string& key : scopes_.back()) {
    known_.erase(key);
  }
  scopes_.pop_back();
}

std::string PtxWriter::body() const {
  std::string declarations;
  for (std::size_t kind = 0; kind < registers_.size(); ++kind) {
    if (registers_[kind] != 0) {
      declarations +=
          fmt::format("  .reg .{} {}<{}>;\n", kRegisterTypes[kind], kRegisterPrefixes[kind], registers_[kind]);
    }
  }
  return declarations + text_;
}

void PtxWriter::write(const Guard& guard, std::string_view opcode, std::initializer_list<std::string> operands) {
  text_ += fmt::format("  {}{}{}{};\n", guard ? "@" + guard->name + " " : "", opcode, operands.size() == 0 ? "" : " ",
                       fmt::join(operands, ", "));
}

}  // namespace systole::compiler::cuda
