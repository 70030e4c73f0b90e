#pragma once

#include <map>
#include <span>
#include <systole/compiler/gpu/code/memory_code.hpp>
#include <systole/compiler/plan/plan.hpp>
#include <systole/host/gpu/gpu_launch.hpp>

namespace systole::compiler::cuda {

/// Where the elements of a plan's buffer lie.
struct Stored {
  BufferArgument start;
  DataType type = DataType::kF32;
  std::uint64_t elements = 0;

  BufferArgument at(std::int64_t element) const;
};

/// A view, as one kernel reaches it.
struct BoundView {
  DataType type = DataType::kF32;
  Index start{};  ///< With its offset and any shift.
  std::vector<std::int64_t> steps{};

  Index moved(const Index& elements) const { return start.advanced(elements, hal::size_of(type)); }
  std::vector<Index> addresses(std::span<const Place> places) const;

  /// The most elements along the last of these axes that every access can take at once, if it starts at a multiple.
  std::uint64_t aligned_run(const Shape& shape, std::size_t axis) const;
};

/// A kernel with its launch. Addresses are its only parameters, so steps that differ only in those have the same text.
class KernelWriter : public PtxWriter {
 public:
  /// `buffers` are by BufferId. Throws InputError if no grid is so large.
  KernelWriter(std::span<const Stored> buffers, const Shape& grid, unsigned threads);

  unsigned threads() const { return threads_; }
  Index thread();
  Index block(std::size_t axis);
  Register rank();

  /// The address of so many more bytes of shared memory.
  Index shared(std::uint64_t bytes);

  /// Call these three outside loops.
  BoundView bind(const View& view);
  Index address_of(Cell cell);

  /// A shift that has been read, as a count of the view's elements.
  Index shift_of(const View& view, const Register& shift);

  void use_hopper() { needs_hopper_ = true; }
  KernelCall finish(const std::string& entry);

 private:
  Index pointer_to(BufferId buffer, std::int64_t element);

  std::span<const Stored> buffers_;
  ptx::Dim3 grid_;
  unsigned threads_;
  std::uint64_t shared_ = 0;
  bool needs_hopper_ = false;
  std::vector<GpuArgument> arguments_;
  std::vector<std::string> parameters_;
  std::map<std::pair<std::string, std::uint64_t>, std::size_t> pointers_;
};

}  // namespace systole::compiler::cuda
