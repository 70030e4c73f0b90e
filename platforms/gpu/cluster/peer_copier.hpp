#pragma once

#include <deque>
#include <functional>
#include <list>
#include <systole/common/state_account.hpp>
#include <systole/common/unit.hpp>
#include <systole/gpu/cluster/gpu_fabric.hpp>
#include <systole/gpu/stream_command.hpp>

namespace systole {

/// The copy engines that reach other GPUs. They go from DRAM to DRAM, past L2, and use no SM. Each copy keeps a window
/// of chunks on their way; its bytes all move when it ends.
class PeerCopier : public Unit {
 public:
  using Done = std::function<void(Cycles began, Cycles ended)>;

  PeerCopier(const sc_core::sc_module_name& name, GpuFabric::Port& port, const SharedClock& clock);

  /// Throws InputError unless one end is this GPU's, and each lies in one buffer.
  void check(const MemoryCopy& copy) const;
  void add(const MemoryCopy& copy, Done done);
  void clear();

  Cycles last_active() const override { return account_.since(); }

 private:
  struct End {
    GpuFabric::Port* port;
    StridedRange range;  ///< From the start of its device memory.
  };

  struct Transfer {
    End from;
    End to;
    Done done;
    Cycles began;
    Bytes sent{};
    std::deque<Cycles> arrivals{};
  };

  std::vector<std::pair<State, Cycles>> cycles_before(Cycles end) const override { return account_.before(end); }

  End end_at(Address address, const MemoryCopy& copy, Bytes pitch) const;
  void step(Cycles now);
  void send_chunk(Transfer& transfer, Cycles now);
  static void move_bytes(const Transfer& transfer);

  GpuFabric::Port& port_;
  Alarm alarm_;
  StateAccount account_;
  std::list<Transfer> transfers_;
  Bytes moved_;
};

}  // namespace systole
