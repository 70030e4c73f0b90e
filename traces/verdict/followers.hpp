#pragma once

#include <array>
#include <list>
#include <optional>
#include <systole/common/command.hpp>
#include <systole/common/state.hpp>
#include <systole/verdict/server.hpp>

namespace systole {
class CommandUnit;
}

// Each unit has a follower. It gives every command the chain of what it waited for last, and extends that to its end.
namespace systole::verdict {

/// What all followers share.
struct Books {
  Ledger ledger;
  Ledger::Role host = ledger.role("host");
  SharedChain latest = std::make_shared<Chain>();

  /// The host begins each step once all before it has ended.
  SharedChain from_host(Cycles now) { return Ledger::Extension(ledger, *latest, now).give_rest(host, Cause::kLaunch); }
  void reach(const SharedChain& chain) { latest = chain->end >= latest->end ? chain : latest; }
};

/// A core's scalar core and semaphores. Without the former, the host submits its commands.
class CoreFollower : public ProbeListener {
 public:
  explicit CoreFollower(Books& books) : books_(books), role_(books.ledger.role("scalar")) {}

  // Null for those that the core cannot reach.
  Server* vmem = nullptr;
  Server* hbm = nullptr;
  Server* cmem = nullptr;
  Server* pcie = nullptr;
  Server* links = nullptr;

  Server* server_at(Address address) const;

  void on_finished(const SharedChain& chain) { finished_ = chain; }
  void on_signalled(unsigned semaphore, const SharedChain& chain);

  /// Firmware has read that a command had finished. If that was just now, it has been polling.
  void on_polled(const SharedChain& chain, Cycles now);

  /// That of a signal in this cycle which the command waits for, or null.
  SharedChain signal_for(const Command& command) const;
  SharedChain submitter(Cycles now);

  /// The scalar core's state.
  void on_value(std::uint32_t tag, Cycles at, std::uint64_t value) override;
  void on_span(std::uint32_t /*tag*/, Cycles /*from*/, Cycles /*to*/) override {}

 private:
  void resume_after(const SharedChain& chain);

  Books& books_;
  Ledger::Role role_;
  State state_ = State::kIdle;
  SharedChain resumed_;  ///< The scalar core has been at work since its end.
  SharedChain finished_;
  std::vector<std::pair<unsigned, SharedChain>> signals_;  ///< Those of the latest cycle that had any.
};

class UnitFollower : public CommandObserver {
 public:
  UnitFollower(Books& books, CoreFollower& core, CommandUnit& unit);

  CoreFollower& core() const { return core_; }

 protected:
  /// The chain of what let a command start just now; null if that was its own unit. `alone`: no other is running there.
  SharedChain trigger_of(const Command& command, bool alone);

  /// The chain of the unit's last command, or else the host's.
  SharedChain last_or_host(Cycles now) { return last_ ? last_ : books_.from_host(now); }

  void publish(const Command& command, SharedChain chain);
  Ledger::Extension extend(const Chain& from, const Command& command, Cycles to) const;

  Books& books() const { return books_; }
  Ledger::Role role() const { return role_; }
  const CommandUnit& unit() const { return unit_; }
  const SharedChain& last() const { return last_; }

 private:
  void on_submitted(std::string_view /*unit*/, const Command& /*command*/) override {}
  void on_polled(std::string_view unit) override;

  Books& books_;
  CoreFollower& core_;
  const CommandUnit& unit_;
  Ledger::Role role_;
  SharedChain last_;
};

/// An MXU or a VPU, whose own states and counters tell what it did.
class ComputeFollower : public UnitFollower, private ProbeListener {
 public:
  ComputeFollower(Books& books, CoreFollower& core, CommandUnit& unit);

 private:
  struct Stalls {
    Cycles memory{};
    Cycles throttle{};
    Cycles hazard{};
  };

  struct Folds {
    std::uint64_t stream = 0;
    std::uint64_t useful = 0;
    std::uint64_t padded = 0;
  };

  struct Running {
    SharedChain trigger;
    Stalls stalls;  ///< At its start.
    Folds folds;    ///< Likewise. Those of earlier commands have all begun by then, and none of its own.
  };

  void on_started(std::string_view unit, const Command& command) override;
  void on_finished(std::string_view unit, const Command& command, Cycles at) override;
  void on_value(std::uint32_t tag, Cycles at, std::uint64_t value) override;
  void on_span(std::uint32_t /*tag*/, Cycles /*from*/, Cycles /*to*/) override {}

  Stalls stalls_before(Cycles now) const;
  Folds folds() const { return {(*counters_[0])(), (*counters_[1])(), (*counters_[2])()}; }

  std::array<const std::function<std::uint64_t()>*, 3> counters_;
  std::vector<Running> running_;
  State state_ = State::kIdle;
  Cycles since_;
  Stalls stalls_;
  Stalls at_last_finish_;
};

/// A DMA engine or a send queue, whose time goes to whatever served it longest.
class TransferFollower : public UnitFollower {
 public:
  TransferFollower(Books& books, CoreFollower& core, CommandUnit& unit);

  void on_landed(std::uint64_t command, CoreFollower& peer, Cycles latency, Cycles at);

 private:
  /// Where a transfer's part of a chain begins.
  struct Start {
    Departure departure{};
    Cycles near_served{};
  };

  struct Running {
    Cycles begins;
    Server* far;   ///< The links, or else the memory that lies further out.
    Server* near;  ///< Either may be null.
    Start start{};
    std::optional<Start>
        behind{};  ///< The end of the one before, if only its own end can tell whether that held it up.
  };

  /// How long one resource worked, since a transfer's start.
  struct Service {
    Ledger::Role role;
    Cycles cycles;
  };

  struct Sent {
    std::uint64_t command;
    hal::Site site;
    std::array<hal::SemaphoreCount, 2> arrivals;
    std::optional<Address> destination;  ///< None for a signal.
    SharedChain chain;
  };

  void on_started(std::string_view unit, const Command& command) override;
  void on_finished(std::string_view unit, const Command& command, Cycles at) override;
  static Start start_of(const Running& transfer, SharedChain chain, bool starts_up, Cycles now);

  /// Of the unit itself and the transfer's two servers, the longest first.
  std::array<Service, 3> services(const Running& transfer, const Start& start, const Command& command,
                                  Cycles now) const;
  SharedChain chain_of(const Running& transfer, const Command& command, Cycles at) const;

  bool remote_;
  std::list<Running> running_;  ///< Servers point into it.
  std::vector<Sent> sent_;
};

}  // namespace systole::verdict
