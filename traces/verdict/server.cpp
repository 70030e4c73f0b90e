#include <algorithm>
#include <systole/verdict/server.hpp>

namespace systole::verdict {

Cycles Server::served_before(Cycles now) const { return served_ - (done_ - std::clamp(now, serving_from_, done_)); }

void Server::withdraw(const Departure& departure) {
  std::erase_if(expected_, [&](const Expected& transfer) { return transfer.departure == &departure; });
}

void Server::on_span(std::uint32_t /*tag*/, Cycles from, Cycles to) {
  const Cycles serves = std::min(from + latency_, to);
  const bool backlog = serves < done_;
  if (serves > done_) {
    serving_from_ = done_ = serves;
  }
  if (to > done_) {
    served_ += to - done_;
    done_ = to;
  }
  admit(from, backlog);
}

void Server::admit(Cycles now, bool backlog) {
  bool opened = backlog && opener_.chain;
  const Departure* running = nullptr;
  for (Expected& transfer : expected_) {
    if (transfer.begun) {
      running = transfer.departure;
    } else if (transfer.begins <= now) {
      transfer.begun = true;
      if (opened) {
        *transfer.departure = opener_;
      } else {
        opener_ = *transfer.departure;
        opened = true;
      }
    }
  }
  if (!opened) {
    opener_ = running != nullptr ? *running : Departure{};
  }
}

}  // namespace systole::verdict
