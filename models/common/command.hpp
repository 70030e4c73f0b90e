#pragma once

#include <array>
#include <cstring>
#include <string_view>
#include <systole/common/strided_range.hpp>
#include <systole/hal/queue_registers.hpp>
#include <vector>

namespace systole {

/// One piece of work for a unit. Traces, the critical path and race detection rest on this record.
struct Command {
  std::uint64_t id = 0;  ///< Counts from 0 in each unit.
  hal::Site site{};
  hal::Sync sync{};
  std::array<std::uint64_t, hal::queue::kDescriptorWords> words{};
  std::vector<StridedRange> reads{};
  std::vector<StridedRange> writes{};
  Cycles submitted{};
  Cycles started{};
  Cycles startup{};   ///< From its start to its first request, if the unit has such a delay.
  Cycles least{};     ///< For a copy: what the unit's own bandwidth allows, with ideal memories.
  bool held = false;  ///< After its start, its work had to wait for the unit to get on with earlier work.

  template <class Descriptor>
  Descriptor as() const {
    static_assert(sizeof(Descriptor) <= sizeof(words));
    Descriptor descriptor;
    std::memcpy(static_cast<void*>(&descriptor), words.data(), sizeof descriptor);
    return descriptor;
  }
};

class CommandObserver {
 public:
  virtual ~CommandObserver() = default;
  virtual void on_submitted(std::string_view unit, const Command& command) = 0;
  virtual void on_started(std::string_view unit, const Command& command) = 0;
  virtual void on_finished(std::string_view unit, const Command& command, Cycles at) = 0;

  /// A register read has told someone how many of the unit's commands have finished.
  virtual void on_polled(std::string_view /*unit*/) {}
};

}  // namespace systole
