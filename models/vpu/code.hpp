#pragma once

#include <boost/container/static_vector.hpp>
#include <span>
#include <string>
#include <systole/vpu/operations.hpp>
#include <variant>
#include <vector>

namespace systole::vpu {

/// One checked instruction.
struct Step {
  Op op{};
  std::uint8_t word = 0;  ///< Its place in the program, which also names its value.
  boost::container::static_vector<std::uint8_t, 3> sources{};
  std::uint32_t immediate = 0;  ///< A constant; the number of a parameter, operand or lane; an accumulator's operation.
  bool transposed = false;
};

/// A loop's body, or a run of code between loops.
struct Section {
  std::optional<unsigned> loop;  ///< The operand whose columns it covers.
  std::vector<Step> steps{};
};

struct OperandUse {
  std::vector<std::uint8_t> loads;  ///< The words that do.
  std::vector<std::uint8_t> stores;
  std::uint32_t loops = 0;  ///< A bit for each operand in whose loop it is used.
  bool outside = false;     ///< It is used outside any loop.
  bool bounds_loop = false;
  bool is_float = false;
  bool transposed = false;

  bool touched() const { return !loads.empty() || !stores.empty(); }

  /// Whether what it held before the command matters.
  bool input() const { return !loads.empty() && (stores.empty() || loads.front() < stores.front()); }
};

/// A program that makes sense.
struct Code {
  std::vector<Step> scalars;  ///< Constants and parameters. They ride in bundles, and need no slot or register.
  std::vector<Section> sections;
  std::array<OperandUse, kOperands> operands;
};

/// The program, or what is wrong with it.
std::variant<Code, std::string> check_code(std::span<const hal::vpu::Instruction> words, unsigned lanes);

}  // namespace systole::vpu
