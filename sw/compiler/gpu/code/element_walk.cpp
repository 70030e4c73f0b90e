#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <systole/compiler/gpu/code/element_walk.hpp>

namespace systole::compiler::cuda {
namespace {

constexpr std::uint64_t kWalkThreads = 256;
constexpr std::uint64_t kLongestRun = 8;

/// Instructions of one thread, beyond which it takes no further elements.
constexpr std::uint64_t kEnoughCode = 256;

std::optional<std::size_t> cross_axis(const Shape& shape, std::span<const Reach> reaches) {
  for (const Reach& reach : reaches) {
    for (std::size_t axis = 0; axis + 1 < shape.size(); ++axis) {
      if (std::abs(reach.steps.back()) > 1 && reach.steps[axis] == 1 && shape[axis] > 1) {
        return axis;
      }
    }
  }
  return std::nullopt;
}

}  // namespace

std::vector<Reach> reaches_of(std::span<const Stored> buffers, const Expression& expression, const View& result) {
  std::vector<Reach> reaches{{result.strides.steps, hal::size_of(buffers[result.buffer].type)}};
  for (const View& view : expression.loads) {
    reaches.push_back({view.strides.steps, hal::size_of(buffers[view.buffer].type)});
  }
  return reaches;
}

std::uint64_t run_along(std::size_t axis, std::uint64_t size, std::span<const Reach> reaches) {
  std::uint64_t widest = 0;
  for (const Reach& reach : reaches) {
    widest = std::max(widest, std::abs(reach.steps[axis]) == 1 ? reach.element_size : 0);
  }
  return widest == 0 ? 1 : std::gcd(size, std::min(kLongestRun, kWidestAccess / widest));
}

ElementWalk::ElementWalk(Shape shape, std::span<const Reach> reaches, std::uint64_t code, unsigned sms)
    : shape_(std::move(shape)), run_(run_along(shape_.size() - 1, shape_.back(), reaches)) {
  const std::uint64_t busy = sms * kWalkThreads;
  while (run_ > 1 && run_ * code > (pieces() < busy ? kEnoughCode / 4 : 4 * kEnoughCode)) {
    run_ /= 2;
  }
  if (const auto cross = cross_axis(shape_, reaches)) {
    cross_ = *cross;
    depth_ = run_along(cross_, shape_[cross_], reaches);
    while (depth_ > 1 && (run_ * depth_ * code > kEnoughCode || pieces() < kWalkThreads)) {
      depth_ /= 2;
    }
    lanes_ = std::gcd(shape_[cross_] / depth_, std::uint64_t{4});
  }
  while (2 * turns_ * run_ * depth_ <= 2 * kLongestRun && 2 * turns_ * run_ * depth_ * code <= kEnoughCode &&
         pieces() / turns_ >= 8 * busy) {
    turns_ *= 2;
  }
  threads_ = static_cast<unsigned>(std::min(pieces() < busy ? kWalkThreads / 2 : kWalkThreads, round_up(pieces(), 32)));
}

Place ElementWalk::corner_of(const Index& piece) const {
  Shape grid = shape_;
  grid.back() /= run_;
  grid[cross_] /= depth_ * lanes_;
  grid.push_back(lanes_);
  Place corner = coordinates_of(piece, grid);
  corner[cross_] = (corner[cross_] * lanes_ + corner.back()) * depth_;
  corner.pop_back();
  corner.back() = corner.back() * run_;
  return corner;
}

OwnPlaces ElementWalk::own_places(KernelWriter& out) const {
  OwnPlaces own;
  const Index first = out.block(0) * (threads_ * turns_) + out.thread();
  for (std::uint64_t turn = 0; turn < turns_; ++turn) {
    const Index piece = first + turn * threads_;
    const Guard exists = piece.below(out, pieces());
    const Place corner = corner_of(piece.at_most(pieces() - 1));
    for (std::uint64_t i = 0; i < depth_ * run_; ++i) {
      Place& place = own.places.emplace_back(corner);
      place[cross_] = place[cross_] + i / run_;
      place.back() = place.back() + i % run_;
      own.guards.push_back(exists);
    }
  }
  return own;
}

std::string ElementWalk::text() const {
  return fmt::format("{} blocks of {} threads, each with {}x{} elements", blocks(), threads_, turns_ * depth_, run_);
}

}  // namespace systole::compiler::cuda
