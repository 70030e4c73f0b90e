#pragma once

#include <systole/common/probe.hpp>
#include <systole/common/timeline.hpp>
#include <systole/link/link_config.hpp>

namespace systole {

/// The time of one direction of a link.
class Wires {
 public:
  struct Span {
    Cycles from;
    Cycles to;
  };

  /// Throws InputError, naming `owner`, for a config that makes no sense.
  Wires(const LinkConfig& config, const char* owner);

  const LinkConfig& config() const { return config_; }

  /// Takes the first free time from `at` on for this much data, in packets, and says when it has all been sent.
  /// No data is one empty packet.
  Span take(Cycles at, Bytes data);

  /// How long that takes on idle wires.
  Cycles time_for(Bytes data) const;

  /// Nothing will be asked about the cycles before `now` any more.
  void forget_before(Cycles now);

  /// When all that has been taken is over.
  Cycles free_at() const { return free_at_; }
  Cycles busy_before(Cycles end) const;
  Bytes data() const { return data_; }
  Bytes overhead() const { return overhead_; }

  /// From now on it reports its busy spans there.
  void show_on(const Probe& probe) { probe_ = &probe; }

 private:
  Bytes overhead_for(Bytes data) const;
  std::uint64_t byte_time(Cycles cycle) const;
  Cycles cycle_of(std::uint64_t byte_time) const;

  LinkConfig config_;
  Timeline taken_;  ///< In byte times since cycle 0.
  Timeline busy_;   ///< In cycles, of which a part counts as a whole.
  Cycles free_at_;
  Cycles forgotten_;
  Bytes data_;
  Bytes overhead_;
  const Probe* probe_ = nullptr;
};

}  // namespace systole
