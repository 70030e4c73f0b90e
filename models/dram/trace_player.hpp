#pragma once

#include <optional>
#include <systole/common/state_account.hpp>
#include <systole/common/unit.hpp>
#include <systole/dram/dram.hpp>
#include <systole/dram/dram_request.hpp>

namespace systole {

/// Offers a stream of requests to a DRAM, in order: each in its cycle, or as soon after as its channel has room.
/// It moves no data.
class TracePlayer : public Unit {
 public:
  InitiatorSocket memory;  ///< It must lead to the DRAM that was given, through Systole's modules alone.

  TracePlayer(const sc_core::sc_module_name& name, const Dram& dram, SharedClock clock);

  /// Starts in the present cycle.
  void play(DramRequestSource source);

  Cycles last_active() const override { return account_.since(); }
  std::optional<Diagnosis> unfinished() const override;

 private:
  std::vector<std::pair<State, Cycles>> cycles_before(Cycles end) const override;
  double load(const UnitRecord& /*record*/, Cycles /*end*/) const override { return 0; }
  void step(Cycles now);
  void send(Cycles now);

  const Dram& dram_;
  Alarm alarm_;
  StateAccount account_;
  DramRequestSource source_;
  std::optional<DramRequest> next_;
  std::optional<Cycles> room_at_;  ///< When the next request's queue has room, once that has been asked.
  tlm::tlm_generic_payload payload_;
  std::uint64_t reads_ = 0;
  std::uint64_t writes_ = 0;
  Cycles read_latency_;
};

}  // namespace systole
