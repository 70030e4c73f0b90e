#include <algorithm>
#include <stdexcept>
#include <systole/mxu/fold_shape.hpp>
#include <systole/mxu/pe_array.hpp>

namespace systole {

PeArray::PeArray(const ArrayConfig& config) : config_(config) {}

bool PeArray::finished(const Wave& wave) const {
  const Token& closing = config_.dataflow == Dataflow::kOutputStationary ? wave.drain : wave.last;
  return closing.reached(config_.rows - 1 + config_.cols - 1);
}

void PeArray::run_to(Cycles now) {
  while (now_ < now) {
    if (!waves_.empty() && finished(waves_.front())) {
      waves_.pop_front();
    }
    if (waves_.empty()) {
      now_ = now;
      return;
    }
    clock();
    now_ += 1_cycles;
  }
}

void PeArray::clock() {
  std::ptrdiff_t lanes = 0;
  Arithmetic arithmetic = Arithmetic::kFloat;
  for (Wave& wave : waves_) {
    wave.tick(config_);
    if (wave.has_values()) {
      datapath_->before_clock(wave);
      const Arithmetic own = wave.integer ? Arithmetic::kInteger : Arithmetic::kFloat;
      arithmetic = lanes == 0 || arithmetic == own ? own : Arithmetic::kMixed;
      lanes = std::max(lanes, wave.rate);
    }
  }
  if (lanes > 0) {
    datapath_->clock(static_cast<std::size_t>(lanes), arithmetic);
    for (const Wave& wave : waves_) {
      if (wave.has_values()) {
        datapath_->after_clock(wave);
      }
    }
  }
  if (finished(waves_.front())) {
    ++unretired_;
  }
}

bool PeArray::accepts(const Fold& fold) const {
  if (idle()) {
    return true;
  }
  if (config_.buffers == 1) {
    return false;
  }
  const Wave& ahead = waves_.back();
  if (config_.dataflow == Dataflow::kOutputStationary) {
    // The edges must be free now, and the shadow drained by the time this fold has a sum to put there.
    return ahead.last.issued() &&
           Cycles{ceil_div(ahead.rows_left, config_.load_rate)} <= stream_cycles(fold, config_.dataflow);
  }
  // The column buses must be free now, and the edge by the time this fold is loaded.
  return ahead.rows_left == 0 &&
         ahead.steps_left <= ceil_div(config_.rows, config_.load_rate) * static_cast<std::size_t>(ahead.rate);
}

void PeArray::start(const Fold& fold) {
  check_start(fold, config_, accepts(fold));
  if (!fold.sums.empty()) {
    if (!datapath_) {
      datapath_.emplace(config_);
    }
    datapath_->provide_lanes(fold.rate);
  }
  if (waves_.full()) {
    waves_.set_capacity(2 * waves_.capacity());
  }
  waves_.push_back(Wave(fold, config_));
}

bool PeArray::retire() {
  if (unretired_ == 0) {
    return false;
  }
  --unretired_;
  return true;
}

Cycles PeArray::next_change(const Fold* /*waiting*/) const { return idle() ? Cycles::max() : now_ + 1_cycles; }

PeRegisters PeArray::pe(unsigned row, unsigned col) const {
  if (row >= config_.rows || col >= config_.cols) {
    throw std::out_of_range("the array has no PE at that row and column");
  }
  PeRegisters registers;
  for (const Wave& wave : waves_) {
    if (wave.has_values()) {
      datapath_->read(wave, row, col, registers);
    }
  }
  return registers;
}

}  // namespace systole
