#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <systole/cache/l2_config.hpp>
#include <systole/cache/line_path.hpp>
#include <systole/cache/sector_tags.hpp>
#include <systole/cache/throughput.hpp>
#include <vector>

namespace systole {

/// When the crossbar and the slices of a write-back L2 answer each request.
class L2Timing final : public LinePath {
 public:
  struct Backing {
    /// When a read has arrived, or a write has been accepted.
    std::function<Cycles(Cycles at, Direction, Address, Bytes)> access;
    Bytes burst = 64_B;  ///< A miss fetches whole ones.
  };

  struct Counters {
    std::uint64_t read_sectors = 0;
    std::uint64_t written_sectors = 0;
    std::uint64_t missed_sectors = 0;   ///< Of those read.
    std::uint64_t evicted_sectors = 0;  ///< Dirty ones.
    std::uint64_t merged_sectors = 0;   ///< Of those read.
  };

  /// Throws InputError if the config makes no sense.
  L2Timing(const L2Config& config, unsigned ports, Backing backing);

  Reply read(unsigned port, Cycles at, LineRequest request) override;
  Cycles write(unsigned port, Cycles at, LineRequest request) override;
  Cycles update(unsigned port, Cycles at, LineRequest request, unsigned repeats) override;
  Cycles deliver(unsigned port, Cycles at, unsigned bytes) override { return ports_[port].take(at, bytes); }
  void displace(Cycles at, Bytes size) override;
  void expect(std::uint64_t line) const override { tags_.expect(tags_.set_of(line)); }
  unsigned port_width() const override { return static_cast<unsigned>(config_.port_width.count()); }

  /// A request of another GPU's, which needs no SM's port. It is served as if it came `at`, since caches and DRAM
  /// cannot look as far ahead as a link's queue; what it writes can be read from `arrival` on.
  Cycles serve_peer(Cycles at, LineRequest request, bool reads, std::optional<Cycles> arrival);

  const Counters& counters() const { return counters_; }

  /// Told of each request's span, from being sent to being answered.
  void observe(std::function<void(Cycles from, Cycles to)> observer) { observer_ = std::move(observer); }

 private:
  struct Visit {
    SectorTags::Line& line;
    Cycles at;
  };

  /// It takes `bytes` of the slice's time, unless there are `mergeable` sectors and all are on their way.
  Visit visit(Cycles sent, std::uint64_t line, unsigned bytes, unsigned mergeable = 0);

  /// Fetches what the line lacks. The reply is due when the slice has all the sectors.
  Reply fill(const Visit& visit, unsigned sectors);
  Cycles move(Cycles at, Direction direction, std::uint64_t line, unsigned sectors) const;
  Cycles answer(Cycles sent, Cycles done) const;

  L2Config config_;
  Backing backing_;
  SectorTags tags_;
  std::vector<Throughput> slices_;
  std::vector<Throughput> ports_;
  std::deque<std::pair<Cycles, Bytes>> displacements_;  ///< The latest, as many as fill the cache.
  Bytes displaced_;
  Cycles horizon_;  ///< Lines fetched before this count as gone.
  Counters counters_;
  std::function<void(Cycles, Cycles)> observer_;
};

}  // namespace systole
