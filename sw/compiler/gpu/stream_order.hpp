#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <vector>

namespace systole::compiler::cuda {

enum class Stream : std::uint8_t { kKernels, kCollectives, kFromHost, kToHost };

/// Bytes of one of a job's buffers.
struct Touch {
  std::size_t buffer = 0;
  std::uint64_t from = 0;
  std::uint64_t to = 0;
  bool writes = false;
};

/// Finds what a step must wait for in other streams, so that results are as if all ran in order.
class StreamOrder {
 public:
  /// Gives the launch's steps that new work must come after.
  std::vector<std::size_t> waits_of(Stream stream, std::span<const Touch> touches);

  /// That work ends with this step.
  void add(Stream stream, std::size_t last_step, std::vector<Touch> touches);

  /// Whether the kernels have yet to wait for the latest collective.
  bool collective_may_run() const;

 private:
  static constexpr std::size_t kStreams = 4;

  struct Work {
    std::size_t last_step;
    std::vector<Touch> touches;
  };

  struct History {
    std::deque<Work> recent;
    std::optional<std::size_t> forgotten;  ///< All work up to this step counts as touching everything.
    std::array<std::optional<std::size_t>, kStreams> awaited;  ///< By each other stream, at the latest.
  };

  std::array<History, kStreams> histories_;
};

}  // namespace systole::compiler::cuda
