#include <algorithm>
#include <systole/mxu/wave.hpp>
#include <systole/numerics/widen.hpp>

namespace systole {
namespace {

std::ptrdiff_t to_signed(std::size_t size) { return static_cast<std::ptrdiff_t>(size); }

/// Says whether the counter has run out.
bool count_down(std::size_t& counter, std::size_t amount) {
  counter -= std::min(counter, amount);
  return counter == 0;
}

}  // namespace

Wave::Wave(const Fold& fold, const ArrayConfig& config)
    : rows_left(config.rows),
      steps_left(shape_of(fold, config.dataflow).steps),
      rows(to_signed(shape_of(fold, config.dataflow).rows)),
      cols(to_signed(shape_of(fold, config.dataflow).cols)),
      steps(to_signed(steps_left)),
      rate(fold.rate),
      integer(!hal::is_float(fold.type)),
      sums(fold.sums.empty() ? nullptr : fold.sums.data()) {
  if (!has_values()) {
    return;
  }
  const std::size_t a_size = fold.m * fold.k;
  const std::size_t b_size = fold.k * fold.n;
  const TermPair terms = terms_of(fold.type, fold.pass);
  operands.resize(a_size + b_size);
  widen({fold.type, terms.a, fold.a.data(), a_size}, {.rows = 1, .cols = a_size}, operands.data(), a_size);
  widen({fold.type, terms.b, fold.b.data(), b_size}, {.rows = 1, .cols = b_size}, &operands[a_size], b_size);

  const MatrixLayout a{0, to_signed(fold.k), 1};
  const MatrixLayout b = fold.b_transposed ? MatrixLayout{to_signed(a_size), 1, to_signed(fold.k)}
                                           : MatrixLayout{to_signed(a_size), to_signed(fold.n), 1};
  const MatrixLayout c{0, to_signed(fold.n), 1};
  if (config.dataflow == Dataflow::kInputStationary) {
    left = b.transposed();
    top = a.transposed();
    bottom = c.transposed();
  } else {
    left = config.dataflow == Dataflow::kOutputStationary ? a.transposed() : a;
    top = b;
    bottom = c;
  }
}

void Wave::tick(const ArrayConfig& config) {
  latch.advance();
  first.advance();
  last.advance();
  capture.advance();
  drain.advance();
  if (config.dataflow != Dataflow::kOutputStationary && rows_left > 0) {
    latch.issue_once();
    count_down(rows_left, config.load_rate);
  } else if (steps_left > 0) {
    first.issue_once();
    if (count_down(steps_left, static_cast<std::size_t>(rate))) {
      last.issue_once();
    }
  } else if (rows_left > 0) {
    capture.issue_once();
    if (count_down(rows_left, config.load_rate)) {
      drain.issue_once();
    }
  }
}

}  // namespace systole
