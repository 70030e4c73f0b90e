#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <systole/sm/sm_clock.hpp>
#include <vector>

namespace systole::sm {

/// A warp's asynchronous work of one kind, in the groups that it has committed.
class WorkGroups {
 public:
  /// Work of the open group whose end is known.
  void add(Tick done) { finish(open_, done, done); }

  /// Work whose end resolve() will tell. Returns its group's number.
  std::uint64_t promise() {
    ++open_.promised;
    return first_ + closed_.size();
  }

  void resolve(std::uint64_t number, Tick source_read, Tick done) {
    Group& group = number - first_ < closed_.size() ? closed_[number - first_] : open_;
    --group.promised;
    finish(group, source_read, done);
  }

  void commit() {
    closed_.push_back(open_);
    open_ = {};
  }

  /// When all but the newest `pending` groups are done, or nothing if that is not known yet.
  std::optional<Tick> wait(std::size_t pending, bool reads_only) {
    const auto end = closed_.end() - static_cast<std::ptrdiff_t>(std::min(pending, closed_.size()));
    if (std::any_of(closed_.begin(), end, [](const Group& group) { return group.promised != 0; })) {
      return std::nullopt;
    }
    std::for_each(closed_.begin(), end, [this](const Group& group) { finish(past_, group.source_read, group.done); });
    first_ += static_cast<std::uint64_t>(end - closed_.begin());
    closed_.erase(closed_.begin(), end);
    return reads_only ? past_.source_read : past_.done;
  }

  /// The same for all work so far, committed or not.
  std::optional<Tick> all_done() const {
    Group all = open_;
    for (const Group& group : closed_) {
      finish(all, 0, group.done);
      all.promised += group.promised;
    }
    return all.promised != 0 ? std::nullopt : std::optional(std::max(all.done, past_.done));
  }

 private:
  struct Group {
    Tick source_read = 0;
    Tick done = 0;
    unsigned promised = 0;
  };

  static void finish(Group& group, Tick source_read, Tick done) {
    group.source_read = std::max(group.source_read, source_read);
    group.done = std::max(group.done, done);
  }

  Group past_;
  std::vector<Group> closed_;
  Group open_;
  std::uint64_t first_ = 0;
};

}  // namespace systole::sm
