#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <systole/common/state.hpp>
#include <systole/common/units.hpp>

namespace systole {

/// Hears a run as a timeline. Tracks are numbered from 0, in the order they are announced. A track's slices come in
/// order, and never overlap.
class ActivityListener {
 public:
  /// Cycles in one state, other than idle, with one command the oldest that runs.
  struct Slice {
    std::uint32_t track;
    Cycles from;
    Cycles to;  ///< The same, to mark a command that was never the oldest in a busy cycle.
    State state;
    std::string_view command{};  ///< Like "matmul kernel.cpp:12"; empty if none runs.
    std::string_view detail{};   ///< Like "command 3: m 8, n 128, k 128".
  };

  /// From a signal to what waited for it, each named by one of its busy slices.
  struct Arrow {
    std::uint32_t from_track;
    Cycles from_start;
    Cycles from_end;
    std::uint32_t to_track;
    Cycles to_start;
    unsigned semaphore;
  };

  /// Bytes through a memory or a link. A track's spans come in order too.
  struct Traffic {
    std::uint32_t track;
    Cycles from;
    Cycles to;
    double bytes;
  };

  virtual ~ActivityListener() = default;
  virtual bool wants_details() const = 0;
  virtual void on_track(const std::string& name) = 0;
  virtual void on_slice(const Slice& slice) = 0;
  virtual void on_arrow(const Arrow& arrow) = 0;
  virtual void on_traffic(const Traffic& traffic) = 0;
};

}  // namespace systole
