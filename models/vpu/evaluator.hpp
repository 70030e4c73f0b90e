#pragma once

#include <systole/hal/vpu_registers.hpp>
#include <systole/numerics/aligned_vector.hpp>
#include <systole/vpu/code.hpp>
#include <systole/vpu/lanes.hpp>

namespace systole::vpu {

/// Some rows of a command, with each operand packed densely: one row if its stride is 0, [cols, rows] if transposed.
struct Rows {
  static constexpr Bytes kSpare{4 * kPadding};  ///< What may be read past the end of each operand.

  std::uint64_t first = 0;
  std::uint64_t count = 0;
  std::array<std::byte*, kOperands> data{};
};

/// Computes a program's values. They do not depend on how it is packed, so this runs each step over many registers'
/// worth at a time. Only the order of an accumulator's sums shows the machine: lane by lane, then a tree.
class Evaluator {
 public:
  /// The code must outlive the evaluator.
  Evaluator(const Code& code, unsigned lanes);

  /// The command's operands must suit the code.
  void run(const hal::VpuCommand& command, const Rows& rows);

 private:
  using Word = std::uint32_t;

  /// Part of one row, or of the one column that code outside loops works on.
  struct Span {
    std::size_t row;
    std::size_t column;
    std::size_t count;
  };

  struct Value {
    Kernel kernel = nullptr;
    Word identity = 0;
    Word* wide = nullptr;     ///< Along a row.
    Word* per_row = nullptr;  ///< Down a batch of rows; for an accumulator, one such run for each lane left.
    Source view{};
  };

  void bind_kernels();
  void run_straight(const Section& section, std::size_t row, std::size_t count);
  void run_loop(const Section& section, std::size_t row, std::size_t batch_row);
  void run_step(const Step& step, Span span);
  void apply(const Step& step, Word* out, std::size_t count);
  void load(const Step& step, Span span);
  void accumulate(const Step& step, std::size_t count);

  // The tree's last levels are narrower than the host's vectors, so they are taken for a batch of rows at once.
  void reduce_row(const Value& accumulator, std::size_t batch_row) const;
  void reduce_batch(const Section& section, std::size_t count) const;

  void permute(const Step& step, std::size_t count);
  const std::byte* bytes_of(Source source, std::size_t count);
  std::byte* element(unsigned operand, std::size_t row, std::size_t column) const;

  const Code& code_;
  std::size_t lanes_;
  std::size_t width_;  ///< Columns worked on at a time: whole registers.
  AlignedVector<Word> storage_;
  Word* scratch_ = nullptr;
  std::array<Value, hal::vpu::kMostWords> values_{};
  std::vector<std::vector<std::uint8_t>> inputs_;  ///< For each section, the values that it takes from earlier ones.
  const hal::VpuCommand* command_ = nullptr;
  Rows rows_;
};

}  // namespace systole::vpu
