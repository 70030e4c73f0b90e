#pragma once

#include <cstdint>
#include <span>
#include <systole/cache/line_path.hpp>
#include <systole/cache/sector_tags.hpp>
#include <systole/sm/kernel_profile.hpp>
#include <systole/sm/peer_path.hpp>
#include <systole/sm/sm_clock.hpp>
#include <systole/sm/sm_config.hpp>
#include <vector>

namespace systole::sm {

/// The timing of an SM's load-store unit: one array that serves shared memory and L1 a pass a tick, L1's tags, and the
/// way to L2, on which only so many lines may be at once. L1 writes through, and allocates only on reads.
class MemoryPipe {
 public:
  MemoryPipe(const SmConfig& config, const SmClock& clock);

  void attach(LinePath& path, unsigned port);

  /// Empties L1, which from now on has what this much shared memory leaves.
  void carve_out(Bytes shared);

  /// The tick of the last of these passes.
  Tick pass(Tick now, unsigned passes) {
    passes_ += passes;
    array_free_ = std::max(array_free_, now) + passes;
    return array_free_ - 1;
  }

  std::uint64_t passes() const { return passes_; }

  /// These return when all the data is there, or the write is acknowledged.
  Tick read(Tick now, std::span<const LineRequest> lines, bool through_l1, KernelProfile& profile);
  Tick write(Tick now, std::span<const LineRequest> lines, bool allocates);
  Tick update(Tick now, LineRequest request, unsigned repeats);
  Tick access_peer(Tick now, PeerPath& peers, const PeerRequest& request);

  /// One line to or from L2, past the array. `at` moves on to when the next may follow.
  Tick fetch(Tick& at, LineRequest request, KernelProfile& profile);
  Tick send(Tick& at, LineRequest request);

  /// Likewise, some lines to or from another GPU.
  Tick cross(Tick& at, PeerPath& peers, const PeerRequest& request);

  void displace(Tick now, std::uint64_t sectors) {
    if (sectors != 0) {
      path_->displace(clock_.cycle_of(now), Bytes{sectors * kSectorSize});
    }
  }
  void expect(LineRequest request) const { path_->expect(request.line); }

  /// A copy of what another SM has fetched.
  Cycles receive(Cycles at, unsigned bytes) { return path_->deliver(port_, at, bytes); }

  /// From when its queue has room for a shared, or for a global access.
  Tick shared_gate() const { return array_free_ - std::min(array_free_, kQueue); }
  Tick global_gate() const { return std::max(shared_gate(), path_free_ - std::min(path_free_, kQueue)); }

 private:
  /// The ticks of work that may wait in it: some sixteen wide accesses from each scheduler.
  static constexpr Tick kQueue = 256;

  /// Waits for the oldest line on its way to have arrived, and gives its place.
  Tick& claim(Tick& at);
  Tick ticks_on_port(LineRequest request) const;

  const SmConfig& config_;
  const SmClock& clock_;
  LinePath* path_ = nullptr;
  unsigned port_ = 0;
  unsigned port_width_ = 1;
  SectorTags l1_;
  Tick array_free_ = 0;
  std::uint64_t passes_ = 0;
  Tick path_free_ = 0;
  std::vector<Tick> arrivals_;
  std::size_t oldest_ = 0;
};

}  // namespace systole::sm
