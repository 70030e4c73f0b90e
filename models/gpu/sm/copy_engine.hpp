#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <systole/cache/line_path.hpp>
#include <systole/sm/sm_clock.hpp>
#include <vector>

namespace systole::sm {

class SmCore;
struct Block;

/// The timing of an SM's tensor memory accelerator. It takes copies in order, and sends a line a tick at most.
class CopyEngine {
 public:
  struct Copy {
    Block* block;  ///< It must stay until `finish` is called.
    Direction direction;
    Tick start;
    std::vector<LineRequest> lines;
    std::vector<SmCore*> also_to;  ///< Other SMs that receive the lines.
    std::function<void(Tick last_sent, Tick done)> finish;
    std::optional<unsigned> peer{};  ///< The rank whose lines they are, if not this GPU's.
    bool reduces = false;
  };

  explicit CopyEngine(SmCore& core) : core_(core) {}

  void add(Copy copy);

 private:
  /// It keeps within the SM's slice of time, so that all SMs' lines reach L2 about in order.
  void pump();

  /// Sends the next line of a copy, or the next few if they are a peer's, and says when they have arrived.
  Tick send_next(const Copy& copy);

  SmCore& core_;
  std::deque<Copy> copies_;
  std::size_t sent_ = 0;  ///< Of the first.
  Tick done_ = 0;
  Tick free_ = 0;
};

}  // namespace systole::sm
