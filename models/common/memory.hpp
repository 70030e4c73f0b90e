#pragma once

#include <memory>
#include <systole/common/known_bytes.hpp>
#include <systole/common/sockets.hpp>
#include <systole/common/sparse_storage.hpp>
#include <systole/common/timeline.hpp>
#include <systole/common/unit.hpp>

namespace systole {

/// Storage behind a target socket, with the base protocol's corners solved once. Subclasses add time.
/// It is busy while it has a request in hand.
class Memory : public Unit, private TargetHandler {
 public:
  TargetSocket socket;

  Bytes size() const { return size_; }

  /// DMI skips contention and the counters, so it is off until asked for. Turning it off takes back what was granted.
  void allow_dmi(bool allowed);

  /// From now on it holds the same bytes as `other`, with its own timing and counters. Call it before any access.
  void share_bytes_of(const Memory& other) {
    storage_ = other.storage_;
    known_ = other.known_;
  }

  /// For a timing-only run. From here on a byte has a value only if a write gave it one, and to read others is an
  /// error.
  void track_known_bytes() { tracks_known_ = true; }
  const KnownBytes* known_bytes() const { return tracks_known_ ? known_.get() : nullptr; }

  /// For a cache in front of it, which times requests and moves bytes apart. The range lies within the memory.
  Cycles time_request(Cycles at, Direction direction, const StridedRange& range);
  SparseStorage& bytes() { return *storage_; }

  /// The least that a request takes, which is what one access through DMI is charged.
  virtual Cycles unloaded_latency() const = 0;

  Cycles last_active() const override { return Cycles{busy_.end()}; }

 protected:
  Memory(const sc_core::sc_module_name& name, std::string_view kind, Frequency frequency, SharedClock clock,
         Bytes size);

  /// The cycle in which a request made in cycle `at` is answered.
  virtual Cycles serve(Cycles at, Direction direction, const StridedRange& range) = 0;

  void mark_busy(Cycles from, Cycles to);
  Bytes moved(Direction direction) const { return direction == Direction::kRead ? read_ : written_; }
  std::vector<std::pair<State, Cycles>> cycles_before(Cycles end) const override;

 private:
  void transport(tlm::tlm_generic_payload& payload, sc_core::sc_time& delay) override;
  unsigned debug(tlm::tlm_generic_payload& payload) override;
  bool direct_memory(tlm::tlm_generic_payload& payload, tlm::tlm_dmi& dmi) override;

  tlm::tlm_response_status check(const tlm::tlm_generic_payload& payload, const StridedRange& range) const;
  void move_data(const tlm::tlm_generic_payload& payload, const StridedRange& range);
  bool follow_known(tlm::tlm_generic_payload& payload, const StridedRange& range);

  Bytes size_;
  std::shared_ptr<SparseStorage> storage_ = std::make_shared<SparseStorage>();
  std::shared_ptr<KnownBytes> known_ = std::make_shared<KnownBytes>();
  bool tracks_known_ = false;
  bool dmi_allowed_ = false;
  bool dmi_granted_ = false;
  Bytes read_;
  Bytes written_;
  Timeline busy_;
  Probe& busy_probe_;
};

}  // namespace systole
