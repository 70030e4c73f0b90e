#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <systole/bus/router.hpp>
#include <systole/common/errors.hpp>

namespace systole {

class Router::Output : public InitiatorHandler {
 public:
  Output(Router& router, const std::string& name, AddressRange its_window)
      : socket(name.c_str()), window(its_window), router_(router) {
    socket.register_invalidate_direct_mem_ptr(this, &InitiatorHandler::invalidate);
  }

  Address last() const { return window.base + window.size.count() - 1; }
  void invalidate(sc_dt::uint64 first, sc_dt::uint64 last) override;

  InitiatorSocket socket;
  AddressRange window;

 private:
  Router& router_;
};

class Router::Input : public TargetHandler {
 public:
  Input(Router& router, const std::string& name, Address offset)
      : offset_(offset), router_(router), socket_(name.c_str(), *this) {}

  TargetSocket& socket() { return socket_; }

  void transport(tlm::tlm_generic_payload& payload, sc_core::sc_time& delay) override {
    const Address address = payload.get_address();
    const Shortcut way = way_to(address, shortcuts_[payload.is_write() ? 1 : 0]);
    const Address within = address + offset_ - way.window.base;
    const StridedRange range = footprint(payload);
    if (way.target == nullptr || !range.valid() || range.end() - address > way.window.size.count() - within) {
      payload.set_response_status(tlm::TLM_ADDRESS_ERROR_RESPONSE);
      return;
    }
    payload.set_address(within);
    way.target->b_transport(payload, delay);
    if (delays_) {
      delay = router_.clock_->until(router_.clock_->now(delay) + router_.latency_);
    }
  }

  unsigned debug(tlm::tlm_generic_payload& payload) override {
    const Address address = payload.get_address();
    const unsigned length = payload.get_data_length();
    Output* output = route(address);
    if (output == nullptr) {
      return 0;
    }
    const Address within = address + offset_ - output->window.base;
    payload.set_address(within);
    payload.set_data_length(static_cast<unsigned>(std::min<Address>(length, output->window.size.count() - within)));
    const unsigned moved = output->socket->transport_dbg(payload);
    payload.set_address(address);
    payload.set_data_length(length);
    return moved;
  }

  bool direct_memory(tlm::tlm_generic_payload& payload, tlm::tlm_dmi& dmi) override {
    const Address address = payload.get_address();
    Output* output = route(address);
    if (output == nullptr) {
      TargetHandler::direct_memory(payload, dmi);
      dmi.set_start_address(address);
      dmi.set_end_address(address);
      return false;
    }
    payload.set_address(address + offset_ - output->window.base);
    const bool granted = output->socket->get_direct_mem_ptr(payload, dmi);
    const auto [first, last] = seen_from_here(*output, dmi.get_start_address(), dmi.get_end_address());
    if (granted) {
      const CycleClock& clock = *router_.clock_;
      dmi.set_dmi_ptr(dmi.get_dmi_ptr() + (first + offset_ - output->window.base - dmi.get_start_address()));
      dmi.set_read_latency(dmi.get_read_latency() + clock.duration(router_.latency_));
      dmi.set_write_latency(dmi.get_write_latency() + clock.duration(router_.latency_));
    }
    dmi.set_start_address(first);
    dmi.set_end_address(last);
    return granted;
  }

  void invalidate(const Output& output, Address first, Address last) {
    last = std::min(last, output.window.size.count() - 1);
    if (first <= last && output.window.base + last >= offset_) {
      const auto [from, to] = seen_from_here(output, first, last);
      socket_->invalidate_direct_mem_ptr(from, to);
    }
  }

 private:
  /// Where the last read, or write, went. In a pod each router is out of the host's cache, and decoding is slow.
  struct Shortcut {
    AddressRange window{};
    tlm::tlm_fw_transport_if<>* target = nullptr;
  };

  Shortcut way_to(Address address, Shortcut& last) {
    if (address + offset_ < address || !last.window.holds(address + offset_)) {
      Output* output = route(address);
      last = output == nullptr ? Shortcut{} : Shortcut{output->window, output->socket.operator->()};
    }
    return last;
  }

  Output* route(Address address) const {
    return address + offset_ < address ? nullptr : router_.decode(address + offset_);
  }

  /// A target's inclusive range, clipped to its window and to what this initiator can reach.
  std::pair<Address, Address> seen_from_here(const Output& output, Address first, Address last) const {
    const Address base = output.window.base;
    return {std::max(base + first, offset_) - offset_, base + std::min(last, output.window.size.count() - 1) - offset_};
  }

  std::array<Shortcut, 2> shortcuts_{};
  Address offset_;
  Router& router_;
  bool delays_ = router_.latency_ > Cycles{};
  TargetSocket socket_;
};

void Router::Output::invalidate(sc_dt::uint64 first, sc_dt::uint64 last) {
  for (const auto& input : router_.inputs_) {
    input->invalidate(*this, first, last);
  }
}

Router::Router(const sc_core::sc_module_name& name, const Config& config, SharedClock clock)
    : sc_module(name), clock_(shared_or_own(std::move(clock), config.clock, this->name())), latency_(config.latency) {
  require(config.latency <= kLongestDelay, this->name(), "latency must be at most 2^40 cycles");
  for (const Address offset : config.inputs) {
    inputs_.push_back(std::make_unique<Input>(*this, fmt::format("input{}", inputs_.size()), offset));
  }
  for (const AddressRange& window : config.outputs) {
    require(window.size > Bytes{} && window.size.count() - 1 <= ~window.base, this->name(),
            fmt::format("the window at {:#x} is empty, or runs past the end of the address space", window.base));
    outputs_.push_back(std::make_unique<Output>(*this, fmt::format("output{}", outputs_.size()), window));
    by_address_.push_back(outputs_.back().get());
  }
  std::ranges::sort(by_address_, {}, [](const Output* output) { return output->window.base; });
  std::ranges::transform(by_address_, std::back_inserter(bases_),
                         [](const Output* output) { return output->window.base; });
  for (std::size_t i = 1; i < by_address_.size(); ++i) {
    require(by_address_[i - 1]->last() < by_address_[i]->window.base, this->name(),
            fmt::format("two windows overlap at {:#x}", by_address_[i]->window.base));
  }
}

Router::~Router() = default;

TargetSocket& Router::input(std::size_t index) { return inputs_.at(index)->socket(); }
InitiatorSocket& Router::output(std::size_t index) { return outputs_.at(index)->socket; }

Router::Output* Router::decode(Address address) const {
  const auto after = static_cast<std::size_t>(std::ranges::upper_bound(bases_, address) - bases_.begin());
  return after > 0 && by_address_[after - 1]->window.holds(address) ? by_address_[after - 1] : nullptr;
}

}  // namespace systole
