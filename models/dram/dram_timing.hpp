#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <systole/common/strided_range.hpp>
#include <systole/common/units.hpp>
#include <systole/dram/dram_config.hpp>

namespace systole {

struct DramCounters {
  Bytes read_bytes;  ///< As asked for.
  Bytes write_bytes;
  Bytes moved_read_bytes;  ///< In whole bursts.
  Bytes moved_write_bytes;
  std::uint64_t activates = 0;
  std::uint64_t row_hits = 0;   ///< Bursts that needed no activate of their own.
  std::uint64_t refreshes = 0;  ///< Of the whole memory, up to the end of its latest work.
  std::uint64_t turnarounds = 0;
  Picoseconds bus_time;  ///< Spent moving data, as a mean over the channels: moved bytes over the peak.
};

/// When a DRAM serves each request. It holds no data. See docs/dram.md.
class DramTiming {
 public:
  /// Told, during an access, of the span in which a channel works on it. `from` is never before the access's `at`.
  /// Spans of one channel may overlap or come out of order, since requests fill one another's gaps.
  using Observer = std::function<void(unsigned channel, Picoseconds from, Picoseconds to)>;

  /// Throws InputError if the config is not valid.
  explicit DramTiming(const DramConfig& config);
  DramTiming(DramTiming&& other) noexcept;
  DramTiming& operator=(DramTiming&& other) noexcept;
  ~DramTiming();

  /// When the last byte read has arrived, or the last byte written has been accepted. Calls need not be in time order.
  /// The range must be valid and end within the memory; InputError is thrown otherwise.
  Picoseconds access(Picoseconds at, Direction direction, const StridedRange& range);

  /// The same, burst by burst: the slow reference for the closed form that `access` uses on long requests.
  Picoseconds walk(Picoseconds at, Direction direction, const StridedRange& range);

  /// Back-pressure for a source of single bursts: the first time from `at` when the address's channel has room for one.
  Picoseconds ready_for(Picoseconds at, Address address) const;

  /// The first time from `at` when every write so far has reached its bank. Asking changes nothing.
  Picoseconds drain(Picoseconds at) const;

  void observe(Observer observer);
  const DramConfig& config() const;
  DramCounters counters() const;

 private:
  class Controller;
  std::unique_ptr<Controller> controller_;
};

}  // namespace systole
