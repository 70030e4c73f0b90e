#include <algorithm>
#include <bit>
#include <cstring>
#include <systole/mxu/pe_datapath.hpp>
#include <utility>

namespace systole {
namespace {

/// The PEs [begin, end) along an edge or a diagonal; none unless begin < end.
struct Stretch {
  std::ptrdiff_t begin;
  std::ptrdiff_t end;
};

/// Those between a wave's first and last steps, on an edge that starts at `diagonal`. The last clock may not fill every
/// lane.
Stretch stretch_of(const Wave& wave, std::ptrdiff_t diagonal, std::ptrdiff_t length, std::ptrdiff_t lane) {
  std::ptrdiff_t oldest = 0;
  if (wave.last.issued()) {
    const std::ptrdiff_t last_step = (wave.first.diagonal() - wave.last.diagonal()) * wave.rate + lane;
    oldest = wave.last.diagonal() + (last_step < wave.steps ? 0 : 1);
  }
  return {std::max<std::ptrdiff_t>(oldest - diagonal, 0), std::min(wave.first.diagonal() - diagonal + 1, length)};
}

/// The rows in which a token is within the top-left `rows` x `cols` PEs.
Stretch rows_at(const Token& token, std::ptrdiff_t rows, std::ptrdiff_t cols) {
  return {std::max<std::ptrdiff_t>(token.diagonal() - cols + 1, 0), std::min(token.diagonal() + 1, rows)};
}

template <class T>
void copy_strided(const T* from, std::ptrdiff_t from_stride, T* to, std::ptrdiff_t to_stride, std::ptrdiff_t count) {
#pragma GCC unroll 4
  for (std::ptrdiff_t i = 0; i < count; ++i) {
    to[i * to_stride] = from[i * from_stride];
  }
}

template <class T>
void copy_diagonal(RegisterPlane<T>& from, RegisterPlane<T>& to, const Token& token, Stretch rows) {
  if (const std::ptrdiff_t col = token.diagonal() - rows.begin; rows.begin < rows.end) {
    copy_strided(&from(rows.begin, col), to.stride() - 1, &to(rows.begin, col), to.stride() - 1, rows.end - rows.begin);
  }
}

template <class T>
void clear_diagonal(RegisterPlane<T>& plane, const Token& token, Stretch rows) {
  for (std::ptrdiff_t row = rows.begin; row < rows.end; ++row) {
    plane(row, token.diagonal() - row) = 0;
  }
}

/// Each PE along an edge is one clock behind its neighbour, which is the skew.
void feed_edge(const Wave& wave, const MatrixLayout& layout, std::ptrdiff_t length, std::ptrdiff_t lane, float* edge,
               std::ptrdiff_t stride) {
  const auto [begin, end] = stretch_of(wave, 0, length, lane);
  if (const std::ptrdiff_t tail = wave.last.diagonal(); tail >= 0 && tail < std::min(begin, length)) {
    edge[tail * stride] = 0;
  }
  if (begin < end) {
    const std::ptrdiff_t step = (wave.first.diagonal() - begin) * wave.rate + lane;
    copy_strided(wave.operands.data() + layout(step, begin), layout.j_stride - wave.rate * layout.i_stride,
                 edge + begin * stride, stride, end - begin);
  }
}

template <class T>
void accumulate_as(const std::uint32_t* totals, std::ptrdiff_t totals_stride, std::byte* sums,
                   std::ptrdiff_t sums_stride, std::ptrdiff_t count) {
#pragma GCC unroll 4
  for (std::ptrdiff_t i = 0; i < count; ++i) {
    std::byte* element = sums + i * sums_stride * std::ptrdiff_t{sizeof(T)};
    T sum;
    std::memcpy(&sum, element, sizeof sum);
    sum += std::bit_cast<T>(totals[i * totals_stride]);
    std::memcpy(element, &sum, sizeof sum);
  }
}

/// Adds totals to the wave's sums, from element `first` on.
void accumulate(const Wave& wave, const std::uint32_t* totals, std::ptrdiff_t totals_stride, std::ptrdiff_t first,
                std::ptrdiff_t sums_stride, std::ptrdiff_t count) {
  std::byte* sums = wave.sums + first * std::ptrdiff_t{sizeof *totals};
  if (wave.integer) {
    accumulate_as<std::uint32_t>(totals, totals_stride, sums, sums_stride, count);
  } else {
    accumulate_as<float>(totals, totals_stride, sums, sums_stride, count);
  }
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

void PeDatapath::before_clock(const Wave& wave) {
  if (!sums_stay_) {
    swap_and_latch(wave);
  } else if (shadowed_) {
    const Stretch rows = rows_at(wave.capture, rows_, cols_);
    copy_diagonal(sums_.front(), shadow_sums_, wave.capture, rows);
    clear_diagonal(sums_.front(), wave.capture, rows);
  }
  if (wave.first.issued()) {
    if (wave.first.diagonal() < rows_ + cols_) {
      integer_diagonals_[static_cast<std::size_t>(wave.first.diagonal())] = wave.integer ? 1 : 0;
    }
    feed(wave);
  }
}

void PeDatapath::swap_and_latch(const Wave& wave) {
  if (shadowed_) {
    copy_diagonal(shadow_weights_, weights_.front(), wave.first, rows_at(wave.first, rows_, cols_));
  }
  OperandPlane& target = shadowed_ ? shadow_weights_ : weights_.front();
  if (wave.rows < rows_ || wave.cols < cols_) {
    clear_diagonal(target, wave.latch, rows_at(wave.latch, rows_, cols_));
  }
  const auto [begin, end] = rows_at(wave.latch, wave.rows, wave.cols);
  if (const std::ptrdiff_t col = wave.latch.diagonal() - begin; begin < end) {
    copy_strided(wave.operands.data() + wave.top(begin, col), wave.top.i_stride - wave.top.j_stride,
                 &target(begin, col), target.stride() - 1, end - begin);
  }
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
  for (std::ptrdiff_t lane = 0; lane < wave.rate; ++lane) {
    const auto [begin, end] = stretch_of(wave, row, wave.cols, lane);
    if (begin < end) {
      const std::ptrdiff_t step = (wave.first.diagonal() - row - begin) * wave.rate + lane;
      accumulate(wave, &sums_[static_cast<std::size_t>(lane)](row, begin), 1, wave.bottom(step, begin), skew,
                 end - begin);
    }
  }
}

void PeDatapath::drain(const Wave& wave) {
  SumPlane& source = shadowed_ ? shadow_sums_ : sums_.front();
  const std::ptrdiff_t diagonal = wave.drain.diagonal();
  const auto [begin, end] = rows_at(wave.drain, wave.rows, wave.cols);
  if (begin < end) {
    accumulate(wave, &source(begin, diagonal - begin), source.stride() - 1, wave.bottom(begin, diagonal - begin),
               wave.bottom.i_stride - wave.bottom.j_stride, end - begin);
  }
  clear_diagonal(source, wave.drain, rows_at(wave.drain, rows_, cols_));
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
