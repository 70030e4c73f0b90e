#pragma once

#include <functional>
#include <list>
#include <optional>
#include <systole/common/memory_port.hpp>
#include <systole/sm/outside_access.hpp>

namespace systole::sm {

/// Carries an SM's outside accesses through its memory port. They start in order, and one waits for any earlier one
/// that touches the same bytes unless both only read.
class OutsidePort {
 public:
  OutsidePort(MemoryPort& port, bool values) : port_(port), values_(values) {}

  void add(OutsideAccess access);

  /// Hands over those that have finished, and starts what can start. Returns when the next is due, if that is later.
  std::optional<Cycles> advance(Cycles now, const std::function<void(OutsideAccess)>& finished);

  /// Of the access with this number, which the port gives as an error's command.
  std::string place_of(std::uint64_t number) const;

 private:
  struct Job {
    OutsideAccess access;
    std::uint64_t number;
    Address from = ~Address{0};
    Address to = 0;
    std::optional<MemoryPort::Ticket> last{};
  };

  void start(Job& job, Direction direction);

  MemoryPort& port_;
  bool values_;
  std::list<Job> waiting_;
  std::list<Job> running_;
  std::uint64_t added_ = 0;
};

}  // namespace systole::sm
