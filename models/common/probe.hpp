#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <string>
#include <systole/common/units.hpp>
#include <utility>
#include <vector>

namespace systole {

enum class ProbeKind : std::uint8_t {
  kNumber,   ///< An unsigned count or flag.
  kAddress,  ///< The same, but best read in hexadecimal.
  kReal,     ///< The bits of a double.
  kState,    ///< A State.
  kSpans,    ///< One bit, high within any of the spans reported.
};

/// Timestamps may lie ahead of the simulation, and come in any order, but never lie behind it.
class ProbeListener {
 public:
  virtual ~ProbeListener() = default;
  virtual void on_value(std::uint32_t tag, Cycles at, std::uint64_t value) = 0;
  virtual void on_span(std::uint32_t tag, Cycles from, Cycles to) = 0;
};

/// Something a unit shows to observers. It starts at 0.
class Probe {
 public:
  struct Declaration {
    std::string name;
    ProbeKind kind = ProbeKind::kNumber;
    unsigned bits = 64;
    std::string scope{};  ///< Below the unit's own, if not empty.
  };

  explicit Probe(Declaration declaration) : declaration_(std::move(declaration)) {}

  const Declaration& declaration() const { return declaration_; }
  bool watched() const { return !taps_.empty(); }

  /// The listener must outlive the simulation. `tag` comes back with every report.
  void listen(ProbeListener& listener, std::uint32_t tag) { taps_.push_back({&listener, tag}); }

  void set(Cycles at, std::uint64_t value) const {
    for (const Tap& tap : taps_) {
      tap.listener->on_value(tap.tag, at, value);
    }
  }

  void span(Cycles from, Cycles to) const {
    for (const Tap& tap : taps_) {
      tap.listener->on_span(tap.tag, from, to);
    }
  }

 private:
  struct Tap {
    ProbeListener* listener;
    std::uint32_t tag;
  };

  Declaration declaration_;
  std::vector<Tap> taps_;
};

/// Cycles from `from` up to, but not including, `to`.
struct CycleWindow {
  Cycles from{};
  Cycles to = Cycles::max();

  bool holds(Cycles cycle) const { return from <= cycle && cycle < to; }
};

/// One unit's probes.
class ProbeSet {
 public:
  explicit ProbeSet(std::string scope) : scope_(std::move(scope)) {}

  /// Like "chip0.core0.mxu1".
  const std::string& scope() const { return scope_; }

  Probe& declare(Probe::Declaration declaration) { return probes_.emplace_back(std::move(declaration)); }
  auto begin() { return probes_.begin(); }
  auto end() { return probes_.end(); }

  /// Listeners say which cycles they look at, so that probes sampled on every clock can rest outside them.
  void look_at(CycleWindow window) { seen_ = {std::min(seen_.from, window.from), std::max(seen_.to, window.to)}; }
  const CycleWindow& seen() const { return seen_; }

 private:
  std::string scope_;
  std::deque<Probe> probes_;
  CycleWindow seen_{Cycles::max(), Cycles{}};
};

}  // namespace systole
