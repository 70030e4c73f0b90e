#pragma once

#include <memory>
#include <systole/common/cycle_clock.hpp>
#include <systole/common/port_config.hpp>
#include <systole/common/sockets.hpp>
#include <vector>

namespace systole {

/// Sends each access to the target whose window holds it, at its offset within that window. It adds latency but has no
/// bandwidth of its own: contention arises at the memories and the ports.
class Router : public sc_core::sc_module {
 public:
  struct Config {
    Frequency clock = 1_GHz;
    std::vector<Address> inputs;        ///< One for each initiator: what is added to its addresses, usually 0.
    std::vector<AddressRange> outputs;  ///< One window for each target. They may not overlap.
    Cycles latency{};                   ///< There and back.
  };

  Router(const sc_core::sc_module_name& name, const Config& config, SharedClock clock = {});
  ~Router() override;

  TargetSocket& input(std::size_t index);
  InitiatorSocket& output(std::size_t index);

 private:
  class Input;
  class Output;

  Output* decode(Address address) const;

  SharedClock clock_;
  Cycles latency_;
  std::vector<std::unique_ptr<Input>> inputs_;
  std::vector<std::unique_ptr<Output>> outputs_;
  std::vector<Output*> by_address_;
  std::vector<Address> bases_;  ///< Of those, side by side for the search.
};

}  // namespace systole
