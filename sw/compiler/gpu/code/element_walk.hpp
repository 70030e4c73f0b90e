#pragma once

#include <systole/compiler/gpu/code/kernel_writer.hpp>

namespace systole::compiler::cuda {

/// The places that a thread takes, and whether each exists. One that does not still lies inside the shape.
struct OwnPlaces {
  std::vector<Place> places{};
  std::vector<Guard> guards{};
};

/// How a kernel reads or writes one tensor.
struct Reach {
  std::vector<std::int64_t> steps;
  std::uint64_t element_size;
};

std::vector<Reach> reaches_of(std::span<const Stored> buffers, const Expression& expression, const View& result);

/// How many neighbours along an axis of that size a thread should take, so that its widest access is as wide as can be.
std::uint64_t run_along(std::size_t axis, std::uint64_t size, std::span<const Reach> reaches);

/// Shares the elements of a shape among a grid's threads. Each takes a few runs along the last axis; or a small square,
/// if a tensor lies along another axis.
class ElementWalk {
 public:
  /// `code` is about how many instructions an element takes.
  ElementWalk(Shape shape, std::span<const Reach> reaches, std::uint64_t code, unsigned sms);

  std::uint64_t blocks() const { return ceil_div(pieces(), threads_ * turns_); }
  unsigned threads() const { return threads_; }
  OwnPlaces own_places(KernelWriter& out) const;

  /// For --dump-plan.
  std::string text() const;

 private:
  std::uint64_t pieces() const { return element_count(shape_) / (run_ * depth_); }
  Place corner_of(const Index& piece) const;

  Shape shape_;
  std::uint64_t run_ = 1;
  std::size_t cross_ = 0;    ///< The square's other axis.
  std::uint64_t depth_ = 1;  ///< Its side along that.
  std::uint64_t lanes_ = 1;  ///< Neighbouring threads that go along that.
  std::uint64_t turns_ = 1;
  unsigned threads_ = 0;
};

}  // namespace systole::compiler::cuda
