#include <fmt/core.h>

#include <systole/conformance/phase_initiator.hpp>

namespace systole::conformance {

using sc_core::sc_time;
using sc_core::sc_time_stamp;

void PhaseInitiator::transport(Access& access) {
  while (requesting_) {
    sc_core::wait(request_ended_);
  }
  requesting_ = true;
  Flight& flight = flights_[&access];
  flight.access = &access;
  request(flight);
  await_beyond(flight, Stage::kRequested);
  requesting_ = false;
  request_ended_.notify();

  await_beyond(flight, Stage::kAccepted);
  if (flight.stage == Stage::kResponding) {
    // Long enough for most targets to have the next response ready.
    sc_core::wait(pause(400));
    responding_ = responding_ == &flight ? nullptr : responding_;
    flight.stage = Stage::kEnded;
    tlm::tlm_phase phase = tlm::END_RESP;
    sc_time delay;
    if (forward(flight, phase, delay) == tlm::TLM_UPDATED) {
      report(flight, "answered END_RESP with TLM_UPDATED");
    }
  }
  flights_.erase(&access);
}

void PhaseInitiator::request(Flight& flight) {
  tlm::tlm_phase phase = tlm::BEGIN_REQ;
  const sc_time given = pause(10);
  sc_time delay = given;
  flight.at = sc_time_stamp() + given;
  const tlm::tlm_sync_enum sync = forward(flight, phase, delay);
  if (sync == tlm::TLM_COMPLETED) {
    move(flight, Stage::kEnded, delay);
  } else if (sync == tlm::TLM_UPDATED) {
    hear(flight, phase, delay);
  } else if (phase != tlm::BEGIN_REQ || delay != given) {
    report(flight, "returned TLM_ACCEPTED, yet changed the phase or the delay");
  }
}

tlm::tlm_sync_enum PhaseInitiator::forward(Flight& flight, tlm::tlm_phase& phase, sc_time& delay) {
  const auto before = sc_core::sc_delta_count();
  in_forward_call_ = true;
  const tlm::tlm_sync_enum sync = socket_->nb_transport_fw(*flight.access, phase, delay);
  in_forward_call_ = false;
  if (sc_core::sc_delta_count() != before) {
    report(flight, "waited in nb_transport_fw");
  }
  return sync;
}

tlm::tlm_sync_enum PhaseInitiator::backward(tlm::tlm_generic_payload& payload, tlm::tlm_phase& phase, sc_time& delay) {
  if (phase > tlm::END_RESP) {
    return tlm::TLM_ACCEPTED;  // An ignorable phase.
  }
  const auto found = flights_.find(&payload);
  if (found == flights_.end()) {
    add(findings_, Rule::kPhases, fmt::format("sent {} for a transaction that is not under way", phase.get_name()));
    return tlm::TLM_COMPLETED;
  }
  Flight& flight = found->second;
  if (in_forward_call_) {
    report(flight, "called nb_transport_bw from within nb_transport_fw");
  }
  hear(flight, phase, delay);
  const std::uint64_t way = random_() % 4;
  if (phase != tlm::BEGIN_RESP || way > 1) {
    return tlm::TLM_ACCEPTED;
  }
  responding_ = responding_ == &flight ? nullptr : responding_;
  delay += pause(10);
  move(flight, Stage::kEnded, delay);
  if (way == 0) {
    return tlm::TLM_COMPLETED;
  }
  phase = tlm::END_RESP;
  return tlm::TLM_UPDATED;
}

void PhaseInitiator::hear(Flight& flight, const tlm::tlm_phase& phase, const sc_time& delay) {
  if (phase == tlm::END_REQ && flight.stage == Stage::kRequested) {
    move(flight, Stage::kAccepted, delay);
  } else if (phase == tlm::BEGIN_RESP && flight.stage <= Stage::kAccepted) {
    if (responding_ != nullptr) {
      report(flight, "sent BEGIN_RESP before the previous response's END_RESP");
    }
    if (flight.access->get_response_status() == tlm::TLM_INCOMPLETE_RESPONSE) {
      report(flight, "sent BEGIN_RESP before it set the response status");
    }
    responding_ = &flight;
    move(flight, Stage::kResponding, delay);
  } else {
    report(flight, fmt::format("sent {} out of turn", phase.get_name()));
  }
}

void PhaseInitiator::move(Flight& flight, Stage stage, const sc_time& delay) {
  if (sc_time_stamp() + delay < flight.at) {
    report(flight, "timed a phase earlier than the one before it");
  }
  flight.stage = stage;
  flight.at = sc_time_stamp() + delay;
  flight.moved.notify(sc_core::SC_ZERO_TIME);
}

void PhaseInitiator::await_beyond(Flight& flight, Stage stage) {
  while (flight.stage <= stage) {
    sc_core::wait(flight.moved);
  }
  if (flight.at > sc_time_stamp()) {
    sc_core::wait(flight.at - sc_time_stamp());
  }
}

void PhaseInitiator::report(const Flight& flight, std::string_view what) {
  add(findings_, Rule::kPhases, fmt::format("{}: {}", flight.access->describe(), what));
}

sc_time PhaseInitiator::pause(std::uint64_t most_ns) {
  return random_() % 4 == 0 ? sc_core::SC_ZERO_TIME : to_time(1_ns * (random_() % most_ns));
}

}  // namespace systole::conformance
