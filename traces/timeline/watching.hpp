#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <systole/common/command.hpp>
#include <systole/common/probe.hpp>

// What the observers of a whole platform share.
namespace systole {

class Unit;

/// Like "kernel.cpp:12"; empty if the line is not known.
using SiteNamer = std::function<std::string(hal::Site)>;

/// Hears what no one unit's probes or commands tell.
class LandingListener {
 public:
  virtual ~LandingListener() = default;

  /// A finished remote DMA is about to signal in the core of `peer`, which is any of that core's command units.
  /// `latency` is that of the links between them.
  virtual void on_landed(const Unit& queue, std::uint64_t command, const Unit& peer, Cycles latency, Cycles at) = 0;
};

std::string role_of(const Unit& unit);

/// The name of its outermost module, like "chip3".
std::string_view chip_of(std::string_view unit);

/// One of the basic probes, or null.
Probe* probe_named(Unit& unit, std::string_view name);

/// Reads 0 if the unit has no such counter.
const std::function<std::uint64_t()>& counter_named(const Unit& unit, std::string_view name);

/// What has so far been read from and written to the DRAMs among them.
Bytes device_traffic(std::span<Unit* const> units);

/// Like "matmul kernel.cpp:12", for a command of that kind of unit.
std::string command_name(std::string_view kind, hal::Site site, const SiteNamer& place);

}  // namespace systole
