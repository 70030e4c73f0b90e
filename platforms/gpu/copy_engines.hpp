#pragma once

#include <array>
#include <deque>
#include <functional>
#include <systole/common/command.hpp>
#include <systole/common/sockets.hpp>
#include <systole/gpu/stream_command.hpp>
#include <systole/hal/memory_map.hpp>

namespace systole {

class DeviceMemory;

/// Drives a GPU's DMA engines: one for copies to the device, one for those to the host, and one for those within.
class CopyEngines {
 public:
  static constexpr std::size_t kCount = 3;
  using Done = std::function<void(Cycles began, Cycles ended)>;

  static constexpr Address registers_of(std::size_t engine) { return hal::map::dma(engine); }

  CopyEngines(InitiatorSocket& bus, DeviceMemory& memory, bool values);

  /// It must be told what that engine does.
  CommandObserver& observer(std::size_t engine) { return engines_[engine]; }

  void add(const MemoryCopy& copy, Done done);

  /// Gives each idle engine its next copy.
  void advance();
  void clear();

 private:
  struct Engine : CommandObserver {
    void on_submitted(std::string_view /*unit*/, const Command& /*command*/) override {}
    void on_started(std::string_view /*unit*/, const Command& /*command*/) override {}
    void on_finished(std::string_view unit, const Command& command, Cycles at) override;

    std::deque<std::pair<MemoryCopy, Done>> copies;
    bool busy = false;
  };

  void write(Address address, std::uint64_t value);
  void carry_known_bytes(const MemoryCopy& copy);

  InitiatorSocket& bus_;
  DeviceMemory& memory_;
  bool values_;
  std::array<Engine, kCount> engines_;
};

}  // namespace systole
