#include <algorithm>
#include <systole/ptx/load/arguments.hpp>
#include <systole/ptx/load/glue.hpp>

namespace systole::ptx::load {
namespace {

constexpr Field kUpperHalf{.shift = 32, .bits = 32};

Operand base_of(Builder& builder, const Location& location) {
  return location.frame ? *location.frame : builder.constant(Width::kNarrow, 0);
}

std::vector<Operand> units_of(Builder& builder, const Argument& argument) {
  std::vector<Operand> units;
  for (std::uint64_t unit = 0; argument.memory && unit < argument.units(); ++unit) {
    units.push_back(builder.value(load_local(builder.temporary(Width::kNarrow), base_of(builder, *argument.memory),
                                             argument.memory->address + 4 * unit)));
  }
  for (const Operand& word : argument.words) {
    if (word.width == Width::kNarrow) {
      units.push_back(word);
      continue;
    }
    units.push_back(builder.value(copy(builder.temporary(Width::kNarrow), word, kFree)));
    if (word.width == Width::kWide) {
      units.push_back(builder.value(extract(builder.temporary(Width::kNarrow), word, kUpperHalf, false, kFree)));
    }
  }
  return units;
}

/// One element of an access. It lies in one word, or fills two.
struct Element {
  const Operand* word;
  Field field;
  bool is_whole;
  bool is_pair;
};

std::optional<Element> element_at(const Argument& argument, std::uint64_t offset, unsigned size) {
  const unsigned word_size = size_of(argument.words.front().width);
  const std::uint64_t end = argument.words.size() * word_size;
  if (offset >= end || offset + size > end || offset % std::min(size, word_size) != 0) {
    return std::nullopt;
  }
  return Element{.word = &argument.words[offset / word_size],
                 .field = {.shift = static_cast<unsigned>(8 * (offset % word_size)), .bits = 8 * size},
                 .is_whole = size == word_size,
                 .is_pair = size > word_size};
}

Instruction read_element(const Element& element, Operand to, bool sign_extends) {
  if (element.is_pair) {
    return insert(to, element.word[0], element.word[1], kUpperHalf, kFree);
  }
  return element.is_whole ? copy(to, *element.word, kFree)
                          : extract(to, *element.word, element.field, sign_extends, kOneInteger);
}

void write_element(const Element& element, Operand from, bool is_all, std::vector<Instruction>& moves) {
  if (element.is_whole || element.is_pair || is_all) {
    moves.push_back(copy(*element.word, from, kFree));
  } else {
    moves.push_back(insert(*element.word, *element.word, from, element.field, kOneInteger));
  }
  if (element.is_pair) {
    moves.push_back(extract(element.word[1], from, kUpperHalf, false, kFree));
  }
}

}  // namespace

std::uint64_t Argument::units() const {
  std::uint64_t count = memory ? ceil_div(size, 4) : 0;
  for (const Operand& word : words) {
    count += size_of(word.width) / 4;
  }
  return count;
}

Argument argument_in_registers(Builder& builder, const syntax::Variable& variable) {
  const Width width = width_of(variable.type);
  const std::uint64_t words = variable.storage == syntax::Storage::kRegister
                                  ? variable.vector * ceil_div(variable.scalar_size(), 8)
                                  : ceil_div(variable.size(), size_of(width));
  builder.charge(words - 1);
  Argument argument{.size = variable.size()};
  for (std::uint64_t word = 0; word < words; ++word) {
    argument.words.push_back(builder.temporary(width));
  }
  return argument;
}

void pass(Builder& builder, const Argument& to, const Argument& from) {
  if (!to.memory && std::ranges::equal(to.words, from.words, {}, &Operand::width, &Operand::width)) {
    for (std::size_t word = 0; word < to.words.size(); ++word) {
      builder.add(copy(to.words[word], from.words[word]));
    }
    return;
  }
  const std::vector<Operand> units = units_of(builder, from);
  for (std::size_t unit = 0; to.memory && unit < units.size(); ++unit) {
    builder.add(store_local(units[unit], base_of(builder, *to.memory), to.memory->address + 4 * unit));
  }
  const Operand* next = units.data();
  for (const Operand& word : to.words) {
    builder.add(word.width == Width::kWide ? insert(word, next[0], next[1], kUpperHalf, kFree) : copy(word, *next));
    next += size_of(word.width) / 4;
  }
}

std::optional<std::vector<Instruction>> access_in_registers(const Argument& argument, const Instruction& access) {
  const auto* load = std::get_if<Load>(&access.action);
  const auto* store = std::get_if<Store>(&access.action);
  if (load == nullptr && store == nullptr) {
    return std::nullopt;
  }
  const std::span values = load != nullptr ? std::span(access.outputs) : std::span(access.inputs).subspan(1);
  const unsigned size = load != nullptr ? load->element_size : store->element_size;
  auto offset = static_cast<std::uint64_t>(load != nullptr ? load->place.offset : store->place.offset);
  std::vector<Instruction> moves;
  for (const Operand& value : values) {
    const std::optional<Element> element = element_at(argument, offset, size);
    if (!element) {
      return std::nullopt;
    }
    if (load != nullptr) {
      moves.push_back(read_element(*element, value, load->sign_extends));
    } else {
      write_element(*element, value, offset == 0 && size == argument.size, moves);
    }
    offset += size;
  }
  return moves;
}

}  // namespace systole::ptx::load
