#pragma once

#include <string>
#include <systole/compiler/gpu/code/kernel_writer.hpp>
#include <systole/gpu/gpu_config.hpp>
#include <vector>

namespace systole::compiler::cuda {

/// The kernels of one step of a plan, which run one after another.
class Launches {
 public:
  static constexpr std::string_view kScratch = "scratch";

  /// `buffers` are by BufferId. It adds its scratch to them for as long as it lives.
  Launches(const GpuConfig& gpu, std::vector<Stored>& buffers, bool steers)
      : gpu_(gpu), buffers_(buffers), planned_(buffers.size()), steers_(steers) {}
  Launches(const Launches&) = delete;
  Launches& operator=(const Launches&) = delete;
  ~Launches() { buffers_.resize(planned_); }

  const GpuConfig& gpu() const { return gpu_; }
  bool on_hopper() const { return gpu_.sm.architecture >= 90; }

  /// Valid until the next call of scratch().
  std::span<const Stored> buffers() const { return buffers_; }
  DataType type_of(const View& view) const { return buffers_[view.buffer].type; }
  BufferArgument start_of(const View& view) const { return buffers_[view.buffer].at(view.strides.offset); }

  /// Whether its start is known beforehand, and is a multiple of 16 bytes.
  bool is_aligned(const View& view) const { return !view.shift && start_of(view).offset % kWidestAccess == 0; }

  /// If so, its result must be real in a timing-only run, and so cannot pass through scratch.
  bool steers() const { return steers_; }

  /// Dense room that lasts for this step.
  View scratch(DataType type, const Shape& shape) {
    const BufferArgument start{std::string(kScratch), scratch_.count()};
    buffers_.push_back({start, type, element_count(shape)});
    scratch_ += Bytes{round_up(dense_size(type, shape).count(), kScratchAlignment)};
    return {static_cast<BufferId>(buffers_.size() - 1), Strides::dense(shape)};
  }

  /// `how` is for --dump-plan.
  void add(KernelCall call, const std::string& how, LaunchMode mode = LaunchMode::kGraph) {
    text_ += (steps_.empty() ? "" : "; then ") + how;
    steps_.push_back({.name = {}, .work = std::move(call), .mode = mode});
  }

  GpuLaunch& steps() { return steps_; }
  const std::string& text() const { return text_; }
  Bytes scratch_size() const { return scratch_; }

 private:
  static constexpr std::uint64_t kScratchAlignment = 1024;

  const GpuConfig& gpu_;
  std::vector<Stored>& buffers_;
  std::size_t planned_;
  bool steers_;
  Bytes scratch_;
  GpuLaunch steps_;
  std::string text_;
};

void add_kernels(Launches& launches, const MapStep& map);
void add_kernels(Launches& launches, const ProductStep& product);
void add_kernels(Launches& launches, const AttentionStep& attention);
void add_kernels(Launches& launches, const GatherStep& gather);
void add_kernels(Launches& launches, const ScatterStep& scatter);

/// For a map with reduced axes.
void add_reduction(Launches& launches, const MapStep& map);

/// For a map with none. Its axes may be ones that could be joined.
void add_elementwise(Launches& launches, Shape shape, Expression expression, View result);

/// It converts between float types.
void add_copy(Launches& launches, const Shape& shape, const View& from, const View& to);

}  // namespace systole::compiler::cuda
