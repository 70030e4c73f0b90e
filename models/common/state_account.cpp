#include <algorithm>
#include <systole/common/state_account.hpp>

namespace systole {

StateAccount::StateAccount(ProbeSet& probes, std::initializer_list<State> stalls)
    : states_{State::kBusy, State::kIdle},
      busy_probe_(probes.declare({"busy", ProbeKind::kNumber, 1})),
      state_probe_(probes.declare({"state", ProbeKind::kState})) {
  states_.insert(states_.end(), stalls);
  states_.push_back(State::kFault);
}

void StateAccount::enter(State state, Cycles now) {
  if (state == state_) {
    return;
  }
  now = std::max(now, since_);
  spent_[static_cast<std::size_t>(state_)] += now - since_;
  state_ = state;
  since_ = now;
  busy_probe_.set(now, state == State::kBusy ? 1 : 0);
  state_probe_.set(now, static_cast<std::uint64_t>(state));
}

std::vector<std::pair<State, Cycles>> StateAccount::before(Cycles end) const {
  std::vector<std::pair<State, Cycles>> cycles;
  cycles.reserve(states_.size());
  // A unit that runs ahead has accounted for cycles past the end. They are taken from its busy ones first.
  Cycles ahead = since_ - std::min(since_, end);
  for (const State state : states_) {
    const Cycles spent =
        spent_[static_cast<std::size_t>(state)] + (state == state_ && end > since_ ? end - since_ : Cycles{});
    const Cycles excess = std::min(spent, ahead);
    ahead -= excess;
    cycles.emplace_back(state, spent - excess);
  }
  return cycles;
}

}  // namespace systole
