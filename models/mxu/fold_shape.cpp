#include <fmt/format.h>

#include <systole/common/errors.hpp>
#include <systole/mxu/fold_shape.hpp>
#include <systole/numerics/passes.hpp>

namespace systole {
namespace {

template <class... Args>
[[noreturn, gnu::cold, gnu::noinline]] void refuse(const Fold& fold, fmt::format_string<Args...> why, Args&&... args) {
  throw InputError(fmt::format("fold with m={}, n={}, k={}: {}", fold.m, fold.n, fold.k,
                               fmt::format(why, std::forward<Args>(args)...)));
}

void check_rate(const Fold& fold) {
  if (fold.rate == 0 || fold.rate > kMaxFoldRate) {
    refuse(fold, "the rate is {}; use 1 to {}", fold.rate, kMaxFoldRate);
  }
}

void check_buffers(const Fold& fold) {
  if (fold.a.empty() && fold.b.empty() && fold.sums.empty()) {
    return;
  }
  const Uint128 a = Uint128{fold.m} * fold.k * hal::size_of(fold.type);
  const Uint128 b = Uint128{fold.k} * fold.n * hal::size_of(fold.type);
  const Uint128 sums = Uint128{fold.m} * fold.n * hal::size_of(hal::sum_type(fold.type));
  if (fold.a.size() < a || fold.b.size() < b || fold.sums.size() < sums) {
    refuse(fold, "a, b and sums have {}, {} and {} bytes; they need {}, {} and {}, or must all be empty", fold.a.size(),
           fold.b.size(), fold.sums.size(), a, b, sums);
  }
}

}  // namespace

Cycles stream_cycles(const Fold& fold, Dataflow dataflow) {
  check_rate(fold);
  return Cycles{ceil_div(shape_of(fold, dataflow).steps, fold.rate)};
}

void check_start(const Fold& fold, const ArrayConfig& config, bool accepted) {
  const FoldShape shape = shape_of(fold, config.dataflow);
  if (fold.m == 0 || fold.n == 0 || fold.k == 0) {
    refuse(fold, "every size must be at least 1");
  }
  if (shape.rows > config.rows || shape.cols > config.cols) {
    refuse(fold, "it holds {}x{} elements; the array has room for {}x{}", shape.rows, shape.cols, config.rows,
           config.cols);
  }
  if (!is_operand_type(fold.type)) {
    refuse(fold, "the array cannot multiply {}; use a float type or i8", name_of(fold.type));
  }
  if (fold.pass >= passes_of(fold.type)) {
    refuse(fold, "there is no pass {}; {} has 0 to {}", fold.pass, name_of(fold.type), passes_of(fold.type) - 1);
  }
  check_rate(fold);
  check_buffers(fold);
  if (!accepted) {
    refuse(fold, "the array is busy; start a fold only once it is accepted");
  }
}

}  // namespace systole
