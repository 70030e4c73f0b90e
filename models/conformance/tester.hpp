#pragma once

#include <deque>
#include <initializer_list>
#include <map>
#include <random>
#include <span>
#include <systole/conformance/phase_initiator.hpp>
#include <systole/conformance/target_config.hpp>

namespace systole::conformance {

/// Addresses from `first` to `last`, both included.
struct Span {
  Address first;
  Address last;

  bool meets(const Span& other) const { return first <= other.last && other.first <= last; }
  bool meets_any(std::span<const AddressRange> ranges) const;
};

/// A stretch of a mapped range on which the checks work: all of a short range, or the ends and a middle of a long one.
struct Place : AddressRange {
  bool writable;
};

/// What the checks share: the way to the target, a model of what it should hold, and the findings.
class Tester : private tlm::tlm_bw_transport_if<> {
 public:
  using Statuses = std::initializer_list<tlm::tlm_response_status>;

  /// How long the target may take to release a payload or a DMI pointer.
  static constexpr Picoseconds kGrace = 10_us;

  Tester(tlm::tlm_initiator_socket<>& socket, TargetConfig config);

  const TargetConfig& config() const { return config_; }
  const std::vector<Place>& places() const { return places_; }
  tlm::tlm_fw_transport_if<>& target() { return *socket_.operator->(); }

  /// Findings fall under this rule from here on, unless they name another.
  void begin(Rule rule) { rule_ = rule; }
  void report(std::string text) { add(findings_, rule_, std::move(text)); }
  void report(const Access& access, std::string_view what, std::optional<Rule> rule = {});
  const Findings& findings() const { return findings_; }
  std::string progress() const;

  /// An exception from the target, SystemC's errors among them, becomes a finding.
  void guarded(const std::function<void()>& action);

  std::uint64_t random_below(std::uint64_t limit) { return random_() % limit; }

  /// Whole granules within a range, at most `longest` in all.
  AddressRange random_part(const AddressRange& range);

  /// With random data. It lives as long as the tester does, since a faulty target may keep a pointer to it.
  Access& make(tlm::tlm_command command, const AddressRange& range);
  const std::deque<Access>& accesses() const { return accesses_; }

  /// Sends an access by b_transport, waits out its delay, and judges it: its status must be one of `allowed`.
  void send(Access& access, Statuses allowed = {tlm::TLM_OK_RESPONSE}, Picoseconds ahead = {});
  void send_in_phases(Access& access);

  /// Holds the first `count` bytes of an access that succeeded against the model, or enters them into it.
  void follow(const Access& access, std::size_t count);
  void expect_byte(Address address, std::uint8_t value, std::string_view source);
  void note_byte(Address address, std::uint8_t value) { model_[address] = value; }

  /// Reads every place, so that a side effect shows.
  void audit();

  /// The DMI regions that are granted, and not yet invalidated.
  std::vector<Span>& grants() { return grants_; }

 private:
  tlm::tlm_sync_enum nb_transport_bw(tlm::tlm_generic_payload& payload, tlm::tlm_phase& phase,
                                     sc_core::sc_time& delay) override {
    return phases_.backward(payload, phase, delay);
  }
  void invalidate_direct_mem_ptr(sc_dt::uint64 first, sc_dt::uint64 last) override;

  void add_places(const AddressRange& range, bool writable);
  void judge(Access& access, Statuses allowed);

  tlm::tlm_initiator_socket<>& socket_;
  TargetConfig config_;
  std::mt19937_64 random_;
  Findings findings_;
  PhaseInitiator phases_;
  std::vector<Place> places_;
  std::map<Address, std::uint8_t> model_;
  std::deque<Access> accesses_;
  std::vector<const Access*> unanswered_;
  std::vector<Span> grants_;
  Rule rule_ = Rule::kDebug;
};

}  // namespace systole::conformance
