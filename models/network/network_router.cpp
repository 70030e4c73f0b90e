#include <fmt/core.h>

#include <algorithm>
#include <systole/common/errors.hpp>
#include <systole/network/network_router.hpp>

namespace systole {
namespace {

struct AwaitedMessages : PacketSwitch::Client {
  void on_sent(std::uint64_t /*tag*/, Cycles /*at*/) override {}

  Cycles on_arrived(std::uint64_t /*tag*/, Cycles now) override {
    if (--left == 0) {
      arrived.notify(sc_core::SC_ZERO_TIME);
    }
    return now;
  }

  std::uint64_t left = 0;
  sc_core::sc_event arrived;
};

}  // namespace

class NetworkRouter::Input : public TargetHandler {
 public:
  Input(NetworkRouter& router, const std::string& name, Network::Node node)
      : socket(name.c_str(), *this), router_(router), node_(node) {}

  void transport(tlm::tlm_generic_payload& payload, sc_core::sc_time& delay) override {
    const Target* target = router_.decode(payload.get_address());
    const StridedRange range = footprint(payload);
    if (target == nullptr || !range.valid() || !target->window.holds(range.end() - 1)) {
      payload.set_response_status(tlm::TLM_ADDRESS_ERROR_RESPONSE);
      return;
    }
    const Bytes size{payload.get_data_length()};
    catch_up(delay);
    router_.cross(node_, target->node, payload.is_write() ? size : Bytes{});
    payload.set_address(payload.get_address() - target->window.base);
    socket_of(*target)->b_transport(payload, delay);
    payload.set_dmi_allowed(false);
    catch_up(delay);
    router_.cross(target->node, node_, payload.is_read() && payload.is_response_ok() ? size : Bytes{});
  }

  unsigned debug(tlm::tlm_generic_payload& payload) override {
    const Address address = payload.get_address();
    const unsigned length = payload.get_data_length();
    const Target* target = router_.decode(address);
    if (target == nullptr) {
      return 0;
    }
    const Address offset = address - target->window.base;
    payload.set_address(offset);
    payload.set_data_length(static_cast<unsigned>(std::min<Address>(length, target->window.size.count() - offset)));
    const unsigned moved = socket_of(*target)->transport_dbg(payload);
    payload.set_address(address);
    payload.set_data_length(length);
    return moved;
  }

  TargetSocket socket;

 private:
  static void catch_up(sc_core::sc_time& delay) {
    sc_core::wait(delay);
    delay = sc_core::SC_ZERO_TIME;
  }

  InitiatorSocket& socket_of(const Target& target) const {
    return router_.output(static_cast<std::size_t>(&target - router_.targets_.data()));
  }

  NetworkRouter& router_;
  Network::Node node_;
};

NetworkRouter::NetworkRouter(const sc_core::sc_module_name& name, const Config& config, SharedClock clock)
    : sc_module(name),
      clock_(shared_or_own(std::move(clock), config.clock, this->name())),
      fabric_(config.network, clock_),
      targets_(config.targets),
      message_(config.message) {
  check(config);
  for (const Network::Node node : config.initiators) {
    inputs_.push_back(std::make_unique<Input>(*this, fmt::format("input{}", inputs_.size()), node));
  }
  while (outputs_.size() < targets_.size()) {
    outputs_.push_back(std::make_unique<InitiatorSocket>(fmt::format("output{}", outputs_.size()).c_str()));
  }
  for (Network::LinkId id = 0; id < fabric_.network().link_count(); ++id) {
    links_.push_back(std::make_unique<NetworkLink>(fmt::format("link{}", id).c_str(), fabric_.network(), id, clock_));
  }
}

NetworkRouter::~NetworkRouter() = default;

TargetSocket& NetworkRouter::input(std::size_t index) { return inputs_.at(index)->socket; }

void NetworkRouter::check(const Config& config) {
  const Network& network = fabric_.network();
  require(config.message > Bytes{}, name(), "message must be above 0");
  for (const Target& target : targets_) {
    const AddressRange& window = target.window;
    require(window.size > Bytes{} && window.size.count() - 1 <= ~window.base, name(),
            fmt::format("the window at {:#x} is empty, or runs past the end of the address space", window.base));
    require(std::ranges::count_if(targets_, [&](const Target& other) { return other.window.holds(window.base); }) == 1,
            name(), fmt::format("two windows overlap at {:#x}", window.base));
    for (const Network::Node node : config.initiators) {
      require(std::max(node, target.node) < network.node_count(), name(),
              fmt::format("the network has no node {}", std::max(node, target.node)));
      require(
          std::max(network.hops(node, target.node), network.hops(target.node, node)) != Network::kNoRoute, name(),
          fmt::format("no route leads from {} to {} and back", network.name_of(node), network.name_of(target.node)));
    }
  }
}

const NetworkRouter::Target* NetworkRouter::decode(Address address) const {
  const auto found = std::ranges::find_if(targets_, [&](const Target& target) { return target.window.holds(address); });
  return found == targets_.end() ? nullptr : &*found;
}

void NetworkRouter::cross(Network::Node from, Network::Node to, Bytes size) {
  AwaitedMessages messages;
  do {
    const Bytes piece = std::min(size, message_);
    ++messages.left;
    fabric_.send(from, to, piece, messages, 0);
    size -= piece;
  } while (size > Bytes{});
  sc_core::wait(messages.arrived);
}

}  // namespace systole
