#pragma once

#include <array>
#include <initializer_list>
#include <systole/common/probe.hpp>
#include <systole/common/state.hpp>
#include <utility>
#include <vector>

namespace systole {

/// Gives each of a unit's cycles one owner, and shows it in the probes `busy` and `state`. It starts idle.
class StateAccount {
 public:
  /// `stalls` are the states that the unit can be in besides busy, idle and fault.
  StateAccount(ProbeSet& probes, std::initializer_list<State> stalls);

  /// From cycle `now` on. Time does not go back: an earlier cycle than since() counts as that.
  void enter(State state, Cycles now);

  State state() const { return state_; }
  Cycles since() const { return since_; }
  std::vector<std::pair<State, Cycles>> before(Cycles end) const;

 private:
  std::vector<State> states_;
  std::array<Cycles, kStateNames.size()> spent_{};
  State state_ = State::kIdle;
  Cycles since_;
  Probe& busy_probe_;
  Probe& state_probe_;
};

}  // namespace systole
