#include <algorithm>
#include <bit>
#include <cstring>
#include <systole/mxu/pe_datapath.hpp>
#include <utility>

namespace systole {
namespace {

/// The PEs [begin, end) along an edge that are between a wave's first and last steps.
struct Stretch {
  std::ptrdiff_t begin;
  std::ptrdiff_t end;
};

/// For an edge that starts on `diagonal`, and the steps that use `lane`: the last clock may not fill every lane.
Stretch stretch_of(const Wave& wave, std::ptrdiff_t diagonal, std::ptrdiff_t length, std::ptrdiff_t lane) {
  std::ptrdiff_t oldest = 0;
  if (wave.last.issued()) {
    const std::ptrdiff_t last_step = (wave.first.diagonal() - wave.last.diagonal()) * wave.rate + lane;
    oldest = wave.last.diagonal() + (last_step < wave.steps ? 0 : 1);
  }
  return {std::max<std::ptrdiff_t>(oldest - diagonal, 0), std::min(wave.first.diagonal() - diagonal + 1, length)};
}

/// Each PE along an edge is one clock behind its neighbour, which is the skew.
void feed_edge(const Wave& wave, const MatrixLayout& layout, std::ptrdiff_t length, std::ptrdiff_t lane, float* edge,
               std::ptrdiff_t stride) {
  const auto [begin, end] = stretch_of(wave, 0, length, lane);
  const float* operands = wave.operands.data();
  const std::ptrdiff_t head = layout(wave.first.diagonal() * wave.rate + lane, 0);
  const std::ptrdiff_t skew = layout.j_stride - wave.rate * layout.i_stride;
  if (const std::ptrdiff_t tail = wave.last.diagonal(); tail >= 0 && tail < std::min(begin, length)) {
    edge[tail * stride] = 0;
  }
  for (std::ptrdiff_t i = begin; i < end; ++i) {
    edge[i * stride] = operands[head + i * skew];
  }
}

void accumulate(std::byte* sums, std::ptrdiff_t index, std::uint32_t total, bool integer) {
  std::byte* element = sums + index * std::ptrdiff_t{sizeof total};
  std::uint32_t sum = 0;
  std::memcpy(&sum, element, sizeof sum);
  sum = integer ? sum + total : std::bit_cast<std::uint32_t>(std::bit_cast<float>(sum) + std::bit_cast<float>(total));
  std::memcpy(element, &sum, sizeof sum);
}

double value_of(std::uint32_t sum, bool integer) {
  return integer ? static_cast<double>(std::bit_cast<std::int32_t>(sum)) : double{std::bit_cast<float>(sum)};
}

}  // namespace

PeDatapath::PeDatapath(const ArrayConfig& config)
    : rows_(config.rows),
      cols_(config.cols),
      sums_stay_(config.dataflow == Dataflow::kOutputStationary),
      shadowed_(config.buffers == 2) {
  if (sums_stay_) {
    sums_.emplace_back(rows_, cols_);
    shadow_sums_ = shadowed_ ? SumPlane(rows_, cols_) : SumPlane();
  } else {
    weights_.emplace_back(rows_, cols_);
    shadow_weights_ = shadowed_ ? OperandPlane(rows_, cols_) : OperandPlane();
  }
  integer_diagonals_.resize(config.rows + config.cols + std::size_t{kWidestVector});
}

void PeDatapath::provide_lanes(std::size_t lanes) {
  while (activations_.size() < lanes) {
    activations_.emplace_back(rows_, cols_);
    if (sums_stay_) {
      weights_.emplace_back(rows_, cols_);
    } else {
      sums_.emplace_back(rows_, cols_);
    }
  }
}

template <class Action>
void PeDatapath::at_token(const Token& token, const Action& action) const {
  const std::ptrdiff_t diagonal = token.diagonal();
  const std::ptrdiff_t end = std::min(diagonal + 1, rows_);
  for (std::ptrdiff_t row = std::max<std::ptrdiff_t>(diagonal - cols_ + 1, 0); row < end; ++row) {
    action(row, diagonal - row);
  }
}

void PeDatapath::before_clock(const Wave& wave) {
  if (!sums_stay_) {
    swap_and_latch(wave);
  } else if (shadowed_) {
    SumPlane& sums = sums_.front();
    at_token(wave.capture, [&](auto row, auto col) { shadow_sums_(row, col) = std::exchange(sums(row, col), 0); });
  }
  if (wave.first.issued()) {
    if (wave.first.diagonal() < rows_ + cols_) {
      integer_diagonals_[static_cast<std::size_t>(wave.first.diagonal())] = wave.integer ? 1 : 0;
    }
    feed(wave);
  }
}

void PeDatapath::swap_and_latch(const Wave& wave) {
  OperandPlane& weights = weights_.front();
  if (shadowed_) {
    at_token(wave.first, [&](auto row, auto col) { weights(row, col) = shadow_weights_(row, col); });
  }
  OperandPlane& target = shadowed_ ? shadow_weights_ : weights;
  const float* operands = wave.operands.data();
  at_token(wave.latch, [&](auto row, auto col) {
    target(row, col) = row < wave.rows && col < wave.cols ? operands[wave.top(row, col)] : 0;
  });
}

void PeDatapath::feed(const Wave& wave) {
  for (std::ptrdiff_t lane = 0; lane < wave.rate; ++lane) {
    OperandPlane& activations = activations_[static_cast<std::size_t>(lane)];
    feed_edge(wave, wave.left, wave.rows, lane, &activations(0, -1), activations.stride());
    if (sums_stay_) {
      feed_edge(wave, wave.top, wave.cols, lane, &weights_[static_cast<std::size_t>(lane)](-1, 0), 1);
    }
  }
}

void PeDatapath::clock(std::size_t lanes, Arithmetic arithmetic) {
  for (std::size_t lane = 0; lane < lanes; ++lane) {
    clock_lane({rows_, cols_, sums_stay_, arithmetic, integer_diagonals_.data(), weights_[sums_stay_ ? lane : 0],
                activations_[lane], sums_[sums_stay_ ? 0 : lane]});
  }
}

void PeDatapath::after_clock(const Wave& wave) {
  if (wave.last.issued()) {
    stop_feeding(wave);
  }
  if (sums_stay_) {
    drain(wave);
  } else {
    collect(wave);
  }
}

void PeDatapath::stop_feeding(const Wave& wave) {
  const std::ptrdiff_t at = wave.last.diagonal();
  for (std::size_t lane = 0; std::cmp_less(lane, wave.rate); ++lane) {
    if (at < rows_) {
      activations_[lane](at, -1) = 0;
    }
    if (sums_stay_ && at < cols_) {
      weights_[lane](-1, at) = 0;
    }
  }
}

void PeDatapath::collect(const Wave& wave) {
  const std::ptrdiff_t row = rows_ - 1;
  const std::ptrdiff_t skew = wave.bottom.j_stride - wave.rate * wave.bottom.i_stride;
  std::byte* const sums = wave.sums;
  const bool integer = wave.integer;
  for (std::ptrdiff_t lane = 0; lane < wave.rate; ++lane) {
    const auto [begin, end] = stretch_of(wave, row, wave.cols, lane);
    const std::uint32_t* totals = &sums_[static_cast<std::size_t>(lane)](row, 0);
    const std::ptrdiff_t head = wave.bottom((wave.first.diagonal() - row) * wave.rate + lane, 0);
    for (std::ptrdiff_t col = begin; col < end; ++col) {
      accumulate(sums, head + col * skew, totals[col], integer);
    }
  }
}

void PeDatapath::drain(const Wave& wave) {
  SumPlane& source = shadowed_ ? shadow_sums_ : sums_.front();
  at_token(wave.drain, [&](auto row, auto col) {
    const std::uint32_t total = std::exchange(source(row, col), 0);
    if (row < wave.rows && col < wave.cols) {
      accumulate(wave.sums, wave.bottom(row, col), total, wave.integer);
    }
  });
}

void PeDatapath::read(const Wave& wave, std::ptrdiff_t row, std::ptrdiff_t col, PeRegisters& registers) const {
  const std::ptrdiff_t diagonal = row + col;
  const bool streaming = wave.first.reached(diagonal) && !wave.last.passed(diagonal);
  const bool loaded = wave.latch.reached(diagonal) && !wave.first.reached(diagonal);
  const bool summed = wave.capture.reached(diagonal) && !wave.drain.reached(diagonal);
  if (streaming) {
    registers.activation = activations_.front()(row, col);
  }
  if (streaming || (loaded && !shadowed_)) {
    registers.weight = weights_.front()(row, col);
  }
  // In the padding, a sum of Inf times 0 is nobody's.
  const bool has_sum = col < wave.cols && (!sums_stay_ || row < wave.rows);
  if (has_sum && (streaming || (summed && !shadowed_))) {
    registers.partial_sum = value_of(sums_.front()(row, col), wave.integer);
  }
  if (shadowed_ && loaded) {
    registers.shadow = shadow_weights_(row, col);
  }
  if (shadowed_ && summed && has_sum) {
    registers.shadow = value_of(shadow_sums_(row, col), wave.integer);
  }
}

}  // namespace systole
