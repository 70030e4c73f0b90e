#pragma once

#include <algorithm>
#include <fstream>
#include <map>
#include <sstream>
#include <string>
#include <systole/ptx/arithmetic/form.hpp>
#include <systole/ptx/kernel.hpp>
#include <vector>

// Runs the forms of forms.txt, which says how they are written, on the operands that record.py would give a GPU.
namespace systole::ptx::form_bench {

inline constexpr std::size_t kRows = 2048;
inline constexpr std::string_view kInputs = "abcepl";
inline constexpr std::string_view kOutputs = "dqr";

using Values = std::vector<std::uint64_t>;

inline std::vector<std::string> lines_of(const std::string& name) {
  std::ifstream file(SYSTOLE_SOURCE_DIR "/tests/models/gpu/ptx/arithmetic/" + name);
  std::vector<std::string> lines;
  for (std::string line; std::getline(file, line);) {
    if (!line.empty() && line[0] != '#') {
      lines.push_back(line);
    }
  }
  return lines;
}

inline std::vector<std::string> split(const std::string& text, char separator) {
  std::istringstream stream(text + separator);
  std::vector<std::string> parts;
  for (std::string part; std::getline(stream, part, separator);) {
    parts.push_back(part);
  }
  return parts;
}

inline void expand(const std::string& pattern, std::vector<std::string>& forms) {
  const std::size_t open = pattern.find('<');
  if (open == std::string::npos) {
    forms.push_back(pattern);
    return;
  }
  const std::size_t close = pattern.find('>');
  for (const std::string& choice : split(pattern.substr(open + 1, close - open - 1), ',')) {
    expand(pattern.substr(0, open).append(choice).append(pattern.substr(close + 1)), forms);
  }
}

inline std::vector<std::string> all_forms() {
  std::vector<std::string> forms;
  for (const std::string& line : lines_of("forms.txt")) {
    if (line[0] != '=') {
      expand(line, forms);
    }
  }
  return forms;
}

inline unsigned register_bits(Type type) { return type == Type::kPred ? 32 : std::max(bits_of(type), 16U); }

inline std::uint64_t mix(std::uint64_t x) {
  x = (x + 1) * 0x9e37'79b9'7f4a'7c15;
  x = (x ^ x >> 30U) * 0xbf58'476d'1ce4'e5b9;
  return x ^ x >> 27U;
}

inline std::map<std::string, Values, std::less<>> read_pools() {
  std::map<std::string, Values, std::less<>> pools;
  for (const std::string& line : lines_of("forms.txt")) {
    const std::vector<std::string> words = split(line, ' ');
    for (std::size_t i = 2; line[0] == '=' && i < words.size(); ++i) {
      pools[words[1]].push_back(std::stoull(words[i], nullptr, 16));
    }
  }
  return pools;
}

inline std::uint64_t drawn(const Values& pool, unsigned bits, std::size_t slot, std::size_t row) {
  const std::uint64_t draw = mix(row * 8 + slot);
  if (row < 1024) {
    return pool[std::array<std::uint64_t, 3>{row % 32, row / 32, draw % 32}[std::min<std::size_t>(slot, 2)]];
  }
  const unsigned flipped = std::array{0U, 2U, static_cast<unsigned>(draw >> 32U) % 64, 64U}[draw >> 62U];
  return (pool[draw % pool.size()] ^ (mix(draw) & arithmetic::low_bits(flipped))) & arithmetic::low_bits(bits);
}

inline const Values& usual_operands(Type type, std::size_t slot) {
  static const auto pools = read_pools();
  static std::map<std::pair<Type, std::size_t>, Values> made;
  Values& values = made[{type, slot}];
  const Type element = arithmetic::element_of(type);
  const bool is_real = pools.contains(name_of(element));
  const Values& pool = pools.at(is_real ? std::string(name_of(element)) : std::to_string(register_bits(type)));
  for (std::size_t row = values.size(); row < kRows; ++row) {
    std::uint64_t value = drawn(pool, register_bits(is_real ? element : type), slot, row);
    if (is_real && element != type) {
      value |= drawn(pool, 16, slot, row ^ kRows / 2) << 16U;
    }
    values.push_back(kInputs[slot] == 'l' ? row % 32 : value);
  }
  return values;
}

/// A kernel that loads a form's inputs and stores its outputs, each at an offset that says which it is.
class FormBench {
 public:
  explicit FormBench(const std::string& form, Architecture architecture = 90) {
    const std::string statements = note_registers(form.substr(form[0] == '~' ? 1 : 0));
    std::ostringstream before;
    std::ostringstream after;
    for (const auto& [name, type] : types_) {
      move_register(name, type, before, after);
    }
    std::ostringstream text;
    text << ".version 8.7 .target sm_" << architecture << " .address_size 64\n"
         << ".entry form() { .reg .b32 %t; .reg .b64 %at; mov.b64 %at, 0; " << before.str() << "\n"
         << statements << ";\n"
         << after.str() << "ret; }\n";
    code_ = load_kernel(text.str(), {.file = "form.ptx", .architecture = architecture, .optimise = false})->code;
  }

  Type type_of(char name) const { return types_.at(name); }

  /// The form's last.
  Instruction& instruction() {
    return *std::find_if(code_.instructions.rbegin(), code_.instructions.rend(),
                         [](const Instruction& instruction) { return instruction.line == 3; });
  }

  void give(char name, Values values) { given_[name] = std::move(values); }

  /// All rows of each output in turn. Each instruction runs once for each of the masks.
  Values run(std::initializer_list<LaneMask> masks = {kAllLanes}) {
    Values outputs(kOutputs.size() * kRows);
    AlignedVector<std::byte> registers(code_.register_file.count() + 64);
    Lanes lanes{.files = {registers.data(), code_.constants.data()}};
    for (std::size_t row = 0; row < kRows; row += kLanes) {
      for (const Instruction& instruction : code_.instructions) {
        if (const auto* load = std::get_if<Load>(&instruction.action)) {
          load_rows(*load, instruction.outputs[0], lanes, row);
        } else if (const auto* store = std::get_if<Store>(&instruction.action)) {
          store_rows(*store, instruction.inputs[1], lanes,
                     &outputs[static_cast<std::size_t>(store->place.offset) / 8 * kRows + row]);
        } else if (instruction.execute != nullptr) {
          for (const LaneMask mask : masks) {
            lanes.active = mask;
            instruction.execute(instruction, lanes);
          }
        }
      }
    }
    return outputs;
  }

 private:
  static std::vector<Type> types_in(const std::string& form) {
    std::istringstream statement(form.substr(form.rfind(';', form.find("%d")) + 1));
    std::string opcode;
    statement >> opcode;
    std::vector<Type> types;
    for (const std::string& word : split(opcode, '.')) {
      if (const std::optional<Type> type = type_named(word)) {
        types.push_back(*type);
      }
    }
    return types.empty() ? std::vector{Type::kB32} : types;
  }

  /// Gives the form without its registers' suffixes.
  std::string note_registers(std::string form) {
    const std::vector<Type> named = types_in(form);
    const std::map<char, Type> usual{
        {'d', named.front()}, {'p', Type::kPred}, {'q', Type::kPred}, {'r', Type::kB32}, {'l', Type::kB32}};
    for (std::size_t at = form.find('%'); at != std::string::npos; at = form.find('%', at + 1)) {
      const char name = form[at + 1];
      types_[name] = usual.contains(name) ? usual.at(name) : named.back();
      if (form[at + 2] == '_') {
        const std::size_t length = form.find_first_of(",;| ", at) - (at + 3);
        const std::string suffix = form.substr(at + 3, length);
        types_[name] = type_named(suffix).value();
        form.erase(at + 2, suffix.size() + 1);
      }
    }
    return form;
  }

  static void move_register(char name, Type type, std::ostream& before, std::ostream& after) {
    const bool is_input = kInputs.find(name) != std::string_view::npos;
    const std::size_t offset = 8 * (is_input ? kInputs : kOutputs).find(name);
    const unsigned bits = register_bits(type);
    if (type == Type::kPred) {
      before << ".reg .pred %" << name << "; ";
      if (is_input) {
        before << "ld.global.b32 %t, [%at+" << offset << "]; and.b32 %t, %t, 1; setp.ne.b32 %" << name << ", %t, 0; ";
      } else {
        after << "selp.b32 %t, 1, 0, %" << name << "; st.global.b32 [%at+" << offset << "], %t; ";
      }
      return;
    }
    before << ".reg .b" << bits << " %" << name << "; ";
    if (is_input) {
      before << "ld.global.b" << bits << " %" << name << ", [%at+" << offset << "]; ";
    } else {
      after << "st.global.b" << bits << " [%at+" << offset << "], %" << name << "; ";
    }
  }

  /// The rest of a 16-bit register's lane gets rubbish, which readers must ignore.
  void load_rows(const Load& load, const Operand& output, const Lanes& lanes, std::size_t row) {
    const auto slot = static_cast<std::size_t>(load.place.offset / 8);
    const char name = kInputs[slot];
    const Values& values = given_.contains(name) ? given_[name] : usual_operands(types_[name], slot);
    for (unsigned lane = 0; lane < kLanes; ++lane) {
      const std::uint64_t rubbish = load.element_size == 2 ? mix(row + lane + slot) << 16U : 0;
      arithmetic::write_lane(lanes, output, lane, values[row + lane] | rubbish);
    }
  }

  static void store_rows(const Store& store, const Operand& input, const Lanes& lanes, std::uint64_t* to) {
    for (unsigned lane = 0; lane < kLanes; ++lane) {
      to[lane] = arithmetic::read_lane(lanes, input, lane) & arithmetic::low_bits(8U * store.element_size);
    }
  }

  std::map<char, Type> types_;
  std::map<char, Values> given_;
  Code code_;
};

}  // namespace systole::ptx::form_bench
