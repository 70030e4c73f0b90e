#include <algorithm>
#include <systole/mxu/fold_shape.hpp>
#include <systole/mxu/tile_array.hpp>
#include <systole/numerics/tile_product.hpp>

namespace systole {

TileArray::TileArray(const ArrayConfig& config) : config_(config), load_(ceil_div(config.rows, config.load_rate)) {}

void TileArray::run_to(Cycles now) { now_ = std::max(now_, now); }

Cycles TileArray::earliest_start(const Fold& fold) const {
  if (drained_ <= corner_free_) {
    return corner_free_;
  }
  return drained_ - std::min(stream_cycles(fold, config_.dataflow), drained_ - corner_free_);
}

bool TileArray::accepts(const Fold& fold) const { return now_ >= corner_free_ && now_ >= earliest_start(fold); }

void TileArray::start(const Fold& fold) {
  check_start(fold, config_, accepts(fold));
  const Cycles stream = stream_cycles(fold, config_.dataflow);
  const Cycles finish = now_ + load_ + stream + Cycles{config_.rows + config_.cols - 2};
  if (config_.buffers == 1) {
    corner_free_ = finish;
  } else if (config_.dataflow == Dataflow::kOutputStationary) {
    corner_free_ = now_ + stream;
    drained_ = corner_free_ + load_;
  } else {
    corner_free_ = now_ + std::max(stream, load_);
  }
  if (finishes_.full()) {
    finishes_.set_capacity(2 * finishes_.capacity());
  }
  finishes_.push_back({finish, fold.awaited});
  if (!fold.sums.empty()) {
    multiply_add({fold.m, fold.n, fold.k, fold.type, fold.pass, fold.b_transposed, fold.a.data(), fold.b.data(),
                  fold.sums.data()},
                 scratch_);
  }
}

bool TileArray::retire() {
  if (finishes_.empty() || finishes_.front().at > now_) {
    return false;
  }
  finishes_.pop_front();
  return true;
}

Cycles TileArray::next_change(const Fold* waiting) const {
  const auto finish = std::find_if(finishes_.begin(), finishes_.end(), [&](const Finish& its) {
    return its.at > now_ && (its.awaited || &its == &finishes_.back());
  });
  const Cycles next = finish == finishes_.end() ? Cycles::max() : finish->at;
  const Cycles opening = waiting == nullptr ? now_ : earliest_start(*waiting);
  return opening > now_ ? std::min(next, opening) : next;
}

}  // namespace systole
