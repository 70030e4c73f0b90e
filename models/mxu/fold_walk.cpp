#include <fmt/core.h>

#include <algorithm>
#include <systole/mxu/fold_walk.hpp>
#include <systole/numerics/passes.hpp>
#include <systole/numerics/sums.hpp>

namespace systole {
namespace {

constexpr std::uint64_t kLongestSide = 1ULL << 32U;

struct Block {
  std::uint64_t row;
  std::uint64_t col;
  std::uint64_t rows;
  std::uint64_t cols;
};

StridedRange range_of(const hal::Matrix& matrix, DataType type, const Block& block) {
  const std::uint64_t element = hal::size_of(type);
  return StridedRange::rows(matrix.from(block.row, block.col * element).address, Bytes{block.cols * element},
                            block.rows, matrix.stride);
}

StridedRange a_range(const hal::MxuCommand& command, const ProductShape& at, const ProductShape& size) {
  return range_of(command.a, command.type, {at.m, at.k, size.m, size.k});
}

StridedRange b_range(const hal::MxuCommand& command, const ProductShape& at, const ProductShape& size) {
  return range_of(command.b, command.type,
                  command.transpose_b != 0 ? Block{at.n, at.k, size.n, size.k} : Block{at.k, at.n, size.k, size.n});
}

std::optional<std::string> check_format(const hal::MxuCommand& command) {
  for (const DataType type : {command.type, command.out_type}) {
    if (static_cast<unsigned>(type) >= hal::kDataTypes) {
      return fmt::format("{} is not the code of a type", static_cast<unsigned>(type));
    }
  }
  if (!is_operand_type(command.type)) {
    return fmt::format("an MXU multiplies floats or i8, not {}", name_of(command.type));
  }
  if (!can_store_sums(hal::sum_type(command.type), command.out_type)) {
    return fmt::format("products of {} cannot be stored as {}", name_of(command.type), name_of(command.out_type));
  }
  if (command.transpose_b > 1 || command.add > 1 || command.reserved != 0) {
    return "`format` has bits set that mean nothing";
  }
  return std::nullopt;
}

/// Equal segments of at most `most`, so that the last is not left short.
std::uint64_t segment(std::uint64_t length, std::uint64_t most) { return ceil_div(length, ceil_div(length, most)); }

}  // namespace

std::optional<std::string> decode_product(Command& command) {
  const auto product = command.as<hal::MxuCommand>();
  if (auto problem = check_format(product)) {
    return problem;
  }
  const ProductShape size{product.m, product.n, product.k};
  if (std::min({size.m, size.n, size.k}) == 0 || std::max({size.m, size.n, size.k}) > kLongestSide) {
    return fmt::format("m, n and k are {}, {} and {}; each must be from 1 to 2^32", size.m, size.n, size.k);
  }
  const Block whole{0, 0, size.m, size.n};
  const StridedRange c = range_of(product.c, product.out_type, whole);
  command.reads = {a_range(product, {}, size), b_range(product, {}, size)};
  if (product.add != 0) {
    command.reads.push_back(range_of(product.addend, hal::sum_type(product.type), whole));
  }
  command.writes = {c};
  if (!c.valid() || !std::ranges::all_of(command.reads, &StridedRange::valid)) {
    return "an operand runs past the end of the address space";
  }
  if (size.m > 1 && product.c.stride < c.width.count()) {
    return fmt::format("c's rows of {} bytes overlap at a stride of {}", c.width.count(), product.c.stride);
  }
  for (std::size_t i = 0; i < command.reads.size(); ++i) {
    const bool in_place = i == 2 && command.reads[i].simplified() == c.simplified();
    if (const auto shared = in_place ? std::nullopt : shared_address(command.reads[i], c)) {
      return fmt::format("c overlaps {} at {:#x}",
                         i == 0   ? "a"
                         : i == 1 ? "b"
                                  : "the addend, but not exactly",
                         *shared);
    }
  }
  return std::nullopt;
}

ProductShape fold_shape(const MxuConfig& config, const ProductShape& product) {
  const std::uint64_t rows = config.array.rows;
  const std::uint64_t cols = config.array.cols;
  switch (config.array.dataflow) {
    case Dataflow::kWeightStationary:
      return {segment(product.m, config.accumulator_rows), cols, rows};
    case Dataflow::kInputStationary:
      return {cols, segment(product.n, config.accumulator_rows), rows};
    default:
      return {rows, cols, product.k};
  }
}

std::uint64_t streamed_steps(Dataflow dataflow, const ProductShape& fold) {
  if (dataflow == Dataflow::kOutputStationary) {
    return fold.k;
  }
  return dataflow == Dataflow::kWeightStationary ? fold.m : fold.n;
}

FoldWalk::FoldWalk(const MxuConfig& config, const hal::MxuCommand& command)
    : command_(command),
      block_(fold_shape(config, {command.m, command.n, command.k})),
      rate_(config.rate(command.type)) {}

ProductShape FoldWalk::size() const {
  return {std::min(block_.m, command_.m - at_.m), std::min(block_.n, command_.n - at_.n),
          std::min(block_.k, command_.k - at_.k)};
}

FoldWalk::Step FoldWalk::step() const {
  const ProductShape part = size();
  return {
      .fold = {part.m, part.n, part.k, command_.type, pass_, rate_, command_.transpose_b != 0},
      .a = a_range(command_, at_, part),
      .b = b_range(command_, at_, part),
      .opens_strip = at_.k == 0 && pass_ == 0,
      .closes_strip = at_.k + part.k == command_.k && pass_ + 1 == passes_of(command_.type),
  };
}

FoldWalk::Strip FoldWalk::strip() const {
  const ProductShape part = size();
  const Block block{at_.m, at_.n, part.m, part.n};
  const StridedRange addend = range_of(command_.addend, hal::sum_type(command_.type), block);
  return {
      .c = range_of(command_.c, command_.out_type, block),
      .addend = command_.add != 0 ? std::optional(addend) : std::nullopt,
      .sums = addend.size(),
      .ends_command = at_.m + part.m == command_.m && at_.n + part.n == command_.n,
  };
}

void FoldWalk::advance() {
  if (++pass_ < passes_of(command_.type)) {
    return;
  }
  pass_ = 0;
  at_.k += block_.k;
  if (at_.k < command_.k) {
    return;
  }
  at_.k = 0;
  at_.n += block_.n;
  if (at_.n >= command_.n) {
    at_.n = 0;
    at_.m += block_.m;
  }
}

}  // namespace systole
