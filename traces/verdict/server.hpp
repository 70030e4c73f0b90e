#pragma once

#include <systole/common/probe.hpp>
#include <systole/verdict/ledger.hpp>
#include <vector>

namespace systole::verdict {

/// Where a transfer's share of a chain begins.
struct Departure {
  SharedChain chain{};
  Cycles served{};        ///< What the transfer's farthest server had served by then.
  bool starts_up = true;  ///< A command's start-up follows.
};

/// A memory, or a chip's links, as transfers meet it: it counts the cycles in which it serves, latency apart.
///
/// While it has a backlog, it ends that no sooner for a transfer that joins earlier. So such a transfer takes on the
/// departure of the one that began the backlog.
class Server : public ProbeListener {
 public:
  Server(Ledger::Role role, Cycles latency) : role_(role), latency_(latency) {}

  Ledger::Role role() const { return role_; }
  Cycles latency() const { return latency_; }
  Cycles done() const { return done_; }
  Cycles served_before(Cycles now) const;

  /// A transfer will make its first request in cycle `begins`. Its departure stays in place until it is withdrawn.
  void expect(Cycles begins, Departure& departure) { expected_.push_back({begins, &departure}); }
  void withdraw(const Departure& departure);

  void on_value(std::uint32_t /*tag*/, Cycles /*at*/, std::uint64_t /*value*/) override {}
  void on_span(std::uint32_t tag, Cycles from, Cycles to) override;

 private:
  struct Expected {
    Cycles begins;
    Departure* departure;
    bool begun = false;
  };

  void admit(Cycles now, bool backlog);

  Ledger::Role role_;
  Cycles latency_;
  Cycles served_;
  Cycles serving_from_;  ///< It serves without a gap from here to `done_`.
  Cycles done_;
  std::vector<Expected> expected_;
  Departure opener_;
};

}  // namespace systole::verdict
