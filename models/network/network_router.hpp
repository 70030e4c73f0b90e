#pragma once

#include <memory>
#include <systole/common/port_config.hpp>
#include <systole/common/sockets.hpp>
#include <systole/network/fabric.hpp>
#include <systole/network/network_link.hpp>
#include <vector>

namespace systole {

/// A network of routers and links between TLM initiators and targets. An access crosses it to the node whose window
/// holds the address, and the answer crosses back. Data travels one way, and the other way only an empty packet.
///
/// An access waits, for the links and for room in their buffers, so it must come from a thread. DMI is refused.
class NetworkRouter : public sc_core::sc_module {
 public:
  struct Target {
    Network::Node node;
    AddressRange window;  ///< It sees offsets within this. Windows may not overlap.
  };

  struct Config {
    Frequency clock = 1_GHz;  ///< That of every link.
    Network network{};
    std::vector<Network::Node> initiators{};  ///< Where each is attached.
    std::vector<Target> targets{};
    Bytes message = 4_KiB;  ///< Longer data is cut into messages of this size, which may take different routes.
  };

  NetworkRouter(const sc_core::sc_module_name& name, const Config& config, SharedClock clock = {});
  ~NetworkRouter() override;

  TargetSocket& input(std::size_t index);
  InitiatorSocket& output(std::size_t index) { return *outputs_.at(index); }

  /// Its children, "link0" and so on.
  NetworkLink& link(Network::LinkId id) { return *links_.at(id); }

 private:
  class Input;

  void check(const Config& config);
  const Target* decode(Address address) const;

  /// Waits until all of it has arrived.
  void cross(Network::Node from, Network::Node to, Bytes size);

  SharedClock clock_;
  Fabric fabric_;
  std::vector<Target> targets_;
  Bytes message_;
  std::vector<std::unique_ptr<Input>> inputs_;
  std::vector<std::unique_ptr<InitiatorSocket>> outputs_;
  std::vector<std::unique_ptr<NetworkLink>> links_;
};

}  // namespace systole
