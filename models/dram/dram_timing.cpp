#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <systole/common/errors.hpp>
#include <systole/dram/address_map.hpp>
#include <systole/dram/channel.hpp>
#include <systole/dram/dram_timing.hpp>
#include <utility>
#include <vector>

namespace systole {
namespace {

using dram::AddressMap;
using dram::Bank;
using dram::Span;
using std::max;
using std::min;

/// Requests of up to this many bursts are walked.
constexpr std::uint64_t kShortRequest = 4;

unsigned log2_of(std::uint64_t power_of_two) { return static_cast<unsigned>(std::countr_zero(power_of_two)); }

DramConfig validated(const DramConfig& config) {
  validate(config);
  return config;
}

/// One request, in working time.
struct Request {
  Picoseconds now;
  Picoseconds refreshed;
  Direction direction;
  Picoseconds recovery;  ///< From the end of a burst until its bank may close.

  bool finds_open(const Bank& bank) const { return bank.row != Bank::kClosed && bank.closable >= refreshed; }
  bool hits(const Bank& bank, std::uint64_t row) const { return bank.row == row && bank.closable >= refreshed; }
};

struct Outcome {
  std::uint64_t bursts = 0;
  Picoseconds accepted;
  Picoseconds end;
};

/// What a long request asks of one channel.
struct Load {
  std::uint64_t bursts = 0;
  Picoseconds first = Picoseconds::max();  ///< When some bank can start on it.
  Picoseconds last;                        ///< When every bank could have finished, given a bus of its own.
};

}  // namespace

/// A burst needs its bank, then perhaps an activate, then the bus. The walk takes each burst through the three in turn.
/// The closed form adds up what a request needs of each, reserves the sums, and ends when the slowest does.
class DramTiming::Controller {
 public:
  explicit Controller(const DramConfig& config)
      : config_(validated(config)),
        map_(config),
        refresh_(config),
        burst_time_(config),
        burst_bits_(log2_of(config.burst.count())),
        column_bits_(log2_of(config.row_size.count()) - burst_bits_),
        group_bits_(log2_of(config.banks)),
        rank_bits_(group_bits_ + log2_of(config.bank_groups)),
        bank_bits_(rank_bits_ + log2_of(config.ranks)),
        activate_spacing_(max(config.t_rrd_s, config.t_faw / 4)),
        channels_(config.channels),
        loads_(config.channels),
        ranks_(std::size_t{config.channels} * config.ranks),
        groups_(ranks_.size() * config.bank_groups),
        group_loads_(groups_.size()),
        banks_(groups_.size() * config.banks) {}

  Picoseconds access(Picoseconds at, Direction direction, const StridedRange& range, bool by_burst) {
    check(range);
    const bool write = direction == Direction::kWrite;
    const auto [now, refreshed] = refresh_.working(at);
    const Request request{now, refreshed, direction, write ? config_.t_wr : 0_ps};
    const bool is_short = range.runs() <= kShortRequest && range.size() <= config_.burst * kShortRequest;
    const Outcome outcome = by_burst || is_short ? walk(request, range) : solve(request, range);

    (write ? counters_.write_bytes : counters_.read_bytes) += range.size();
    (write ? counters_.moved_write_bytes : counters_.moved_read_bytes) += config_.burst * outcome.bursts;
    latest_ = max(latest_, outcome.end);
    if (write) {
      written_ = max(written_, outcome.end + config_.t_wr);
      return outcome.accepted > now ? refresh_.real_end(outcome.accepted) : at;
    }
    return real_span({now, outcome.end}).to + config_.t_cl + config_.latency;
  }

  Picoseconds ready_for(Picoseconds at, Address address) const {
    check(StridedRange::contiguous(address, 1_B));
    const unsigned channel = map_.place_of(address >> burst_bits_ >> column_bits_).channel;
    return queues_.empty() ? at : max(at, refresh_.real_end(queues_[queue_head(channel)]));
  }

  Picoseconds drain(Picoseconds at) const { return max(at, refresh_.real_end(written_)); }
  void observe(Observer observer) { observer_ = std::move(observer); }
  const DramConfig& config() const { return config_; }

  DramCounters counters() const {
    DramCounters counters = counters_;
    const std::uint64_t moved = (counters.moved_read_bytes + counters.moved_write_bytes).count();
    counters.row_hits = (moved >> burst_bits_) - counters.activates;
    counters.refreshes = refresh_.pauses_before(latest_);
    counters.bus_time = Picoseconds{scale_down(moved, kPicosecondsPerSecond, config_.bandwidth.count())};
    return counters;
  }

 private:
  void check(const StridedRange& range) const {
    if (!range.valid() || range.end() > config_.size.count()) {
      throw InputError(fmt::format("DRAM access to {}: it must hold a byte and end within the {} bytes of the memory",
                                   to_string(range), config_.size.count()));
    }
  }

  /// Banks, groups and ranks are stored with the channel changing fastest, as a stripe uses them.
  std::size_t index(unsigned unit, unsigned channel) const { return std::size_t{unit} * config_.channels + channel; }
  std::size_t queue_head(unsigned channel) const {
    return std::size_t{channel} * config_.queue_depth + channels_[channel].queue_head;
  }

  Span real_span(Span span) const {
    const Picoseconds from = refresh_.real_start(span.from);
    return {from, span.to > span.from ? refresh_.real_end(span.to) : from};
  }

  /// Calls visit(first, end) with the numbers of each run's bursts. A run that goes on in the burst where the one
  /// before it stopped shares that burst.
  template <class Visit>
  void for_each_run(const StridedRange& range, Visit visit) const {
    Address stopped = ~Address{0};
    range.for_each_run([&](Address run) {
      const bool shares = run >= stopped && run >> burst_bits_ == (stopped - 1) >> burst_bits_;
      stopped = run + range.width.count();
      visit((run >> burst_bits_) + (shares ? 1 : 0), ((stopped - 1) >> burst_bits_) + 1);
    });
  }

  Picoseconds earliest_activate(const Request& request, const Bank& bank) const {
    return request.finds_open(bank) ? max(request.now, bank.closable) + config_.t_rp : request.now;
  }

  /// These two return when the last of `count` activates goes. Those of a group keep their order of arrival.
  Picoseconds activate_group(Picoseconds now, std::size_t group, std::uint64_t count) {
    groups_[group] = max(groups_[group], now) + config_.t_rrd_l * count;
    return groups_[group] - config_.t_rrd_l;
  }
  Picoseconds activate_rank(Picoseconds from, std::size_t rank, std::uint64_t count) {
    counters_.activates += count;
    return ranks_[rank].reserve(from, activate_spacing_ * count).to - activate_spacing_;
  }

  Span use_bus(const Request& request, dram::Channel& channel, Picoseconds from, std::uint64_t bursts) {
    const std::uint64_t turns = channel.batches.add(request.now, request.direction, bursts, config_.write_batch);
    counters_.turnarounds += turns;
    return channel.bus.reserve(from, burst_time_.of(bursts, channel.carry) + config_.turnaround * turns);
  }

  void finish(const Request& request, unsigned channel, Span span, Outcome& outcome) {
    channels_[channel].batches.outstanding_until(request.direction, span.to);
    outcome.end = max(outcome.end, span.to);
    if (observer_) {
      const Span real = real_span(span);
      observer_(channel, real.from, real.to);
    }
  }

  Outcome walk(const Request& request, const StridedRange& range) {
    queues_.resize(std::size_t{config_.channels} * config_.queue_depth);
    Outcome outcome;
    for_each_run(range, [&](std::uint64_t first, std::uint64_t end) {
      for (std::uint64_t burst = first; burst < end; ++burst) {
        walk_burst(request, map_.place_of(burst >> column_bits_), outcome);
      }
    });
    return outcome;
  }

  void walk_burst(const Request& request, const AddressMap::Place& place, Outcome& outcome) {
    Bank& bank = banks_[index(place.bank, place.channel)];
    if (!request.hits(bank, place.stripe)) {
      const Picoseconds allowed = max(earliest_activate(request, bank),
                                      activate_group(request.now, index(place.bank >> group_bits_, place.channel), 1));
      const Picoseconds activated = activate_rank(allowed, index(place.bank >> rank_bits_, place.channel), 1);
      bank = {place.stripe, activated + config_.t_rcd, activated + config_.t_ras};
    }
    dram::Channel& channel = channels_[place.channel];
    const Span span = use_bus(request, channel, max(request.now, bank.ready), 1);
    bank.ready = span.to;
    bank.closable = max(bank.closable, span.to + request.recovery);

    outcome.accepted = max(outcome.accepted, std::exchange(queues_[queue_head(place.channel)], span.to));
    channel.queue_head = channel.queue_head + 1 < config_.queue_depth ? channel.queue_head + 1 : 0;
    ++outcome.bursts;
    finish(request, place.channel, span, outcome);
  }

  Outcome solve(const Request& request, const StridedRange& range) {
    for_each_run(range.simplified(), [&](std::uint64_t first, std::uint64_t end) { add_run(request, first, end); });
    Outcome outcome;
    for (unsigned channel = 0; channel < config_.channels; ++channel) {
      if (loads_[channel].bursts > 0) {
        serve(request, channel, std::exchange(loads_[channel], {}), outcome);
      }
    }
    return outcome;
  }

  void add_run(const Request& request, std::uint64_t first, std::uint64_t end) {
    const std::uint64_t stripe_bursts = std::uint64_t{config_.channels} << column_bits_;
    while (first < end) {
      const std::uint64_t block = first >> column_bits_;
      const AddressMap::Place place = map_.place_of(block);
      if (end - first >= stripe_bursts && first == place.stripe * stripe_bursts) {
        const std::uint64_t end_stripe = map_.stripe_of(end >> column_bits_);
        add_stripes(request, place.stripe, end_stripe);
        first = end_stripe * stripe_bursts;
      } else {
        const std::uint64_t bursts = min(end, (block + 1) << column_bits_) - first;
        add_row(request, place, bursts, burst_time_.of(bursts));
        first += bursts;
      }
    }
  }

  void add_row(const Request& request, const AddressMap::Place& place, std::uint64_t bursts, Picoseconds data) {
    Bank& bank = banks_[index(place.bank, place.channel)];
    Picoseconds ready = max(request.now, bank.ready);
    Picoseconds closable = bank.closable;
    if (!request.hits(bank, place.stripe)) {
      const Picoseconds activated = earliest_activate(request, bank);
      ready = activated + config_.t_rcd;
      closable = activated + config_.t_ras;
      ++group_loads_[index(place.bank >> group_bits_, place.channel)];
    }
    const Picoseconds done = ready + data;
    bank = {place.stripe, done, max(closable, done + request.recovery)};
    Load& load = loads_[place.channel];
    load = {load.bursts + bursts, min(load.first, ready), max(load.last, done)};
  }

  /// Whole stripes give each bank one row per tier, so their cost does not grow with their number.
  void add_stripes(const Request& request, std::uint64_t first, std::uint64_t end) {
    const std::uint64_t bursts = std::uint64_t{1} << column_bits_;
    const Picoseconds data = burst_time_.of(bursts);
    const Picoseconds held = max(config_.t_ras, config_.t_rcd + data + request.recovery);
    for (unsigned number = 0; number < 1U << bank_bits_; ++number) {
      const auto stripe_in = [&](std::uint64_t tier) {
        return tier << bank_bits_ | (number ^ map_.first_bank_of(tier));
      };
      const std::uint64_t first_tier = (first >> bank_bits_) + (stripe_in(first >> bank_bits_) < first ? 1 : 0);
      const std::uint64_t end_tier = (end >> bank_bits_) + (stripe_in(end >> bank_bits_) < end ? 1 : 0);
      if (first_tier >= end_tier) {
        continue;
      }
      const std::uint64_t first_row = stripe_in(first_tier);
      for (unsigned channel = 0; channel < config_.channels; ++channel) {
        add_row(request, {channel, number, first_row}, bursts, data);
      }
      const std::uint64_t more = end_tier - first_tier - 1;
      const std::uint64_t last_row = stripe_in(end_tier - 1);
      for (unsigned channel = 0; more > 0 && channel < config_.channels; ++channel) {
        Bank& bank = banks_[index(number, channel)];
        const Picoseconds activated = bank.closable + config_.t_rp + (held + config_.t_rp) * (more - 1);
        bank = {last_row, activated + config_.t_rcd + data, activated + held};
        group_loads_[index(number >> group_bits_, channel)] += more;
        loads_[channel].bursts += more * bursts;
        loads_[channel].last = max(loads_[channel].last, bank.ready);
      }
    }
  }

  void serve(const Request& request, unsigned channel, const Load& load, Outcome& outcome) {
    const Picoseconds first_activate = max(request.now + config_.t_rcd, load.first) - config_.t_rcd;
    Picoseconds last_activate;
    std::uint64_t activates = 0;
    for (unsigned rank = 0; rank < config_.ranks; ++rank) {
      std::uint64_t of_rank = 0;
      for (unsigned group = rank * config_.bank_groups; group < (rank + 1) * config_.bank_groups; ++group) {
        if (const std::uint64_t count = std::exchange(group_loads_[index(group, channel)], 0); count > 0) {
          last_activate = max(last_activate, activate_group(request.now, index(group, channel), count));
          of_rank += count;
        }
      }
      if (of_rank > 0) {
        last_activate = max(last_activate, activate_rank(first_activate, index(rank, channel), of_rank));
        activates += of_rank;
      }
    }

    const Span bus = use_bus(request, channels_[channel], load.first, load.bursts);
    Picoseconds end = max(bus.to, load.last);
    if (activates > 0) {
      end = max(end, last_activate + config_.t_rcd + burst_time_.of(1));
    }
    if (request.direction == Direction::kWrite) {
      // The last byte enters the queue one queue's worth of bursts before the end, at the pace these bursts go.
      const Picoseconds ahead =
          end > bus.to && load.bursts > config_.queue_depth
              ? Picoseconds{scale_down((end - bus.from).count(), config_.queue_depth, load.bursts)}
              : burst_time_.of(config_.queue_depth);
      outcome.accepted = max(outcome.accepted, end - min(end, ahead));
    }
    outcome.bursts += load.bursts;
    finish(request, channel, {bus.from, end}, outcome);
  }

  DramConfig config_;
  AddressMap map_;
  dram::Refresh refresh_;
  dram::BurstTime burst_time_;
  unsigned burst_bits_;
  unsigned column_bits_;
  unsigned group_bits_;  ///< Shifts that take a bank's number to its group, to its rank, and to nothing.
  unsigned rank_bits_;
  unsigned bank_bits_;
  Picoseconds activate_spacing_;

  std::vector<dram::Channel> channels_;
  std::vector<Load> loads_;
  std::vector<dram::Slots> ranks_;
  std::vector<Picoseconds> groups_;         ///< When each may next activate.
  std::vector<std::uint64_t> group_loads_;  ///< Activates of the request in hand.
  std::vector<Bank> banks_;
  std::vector<Picoseconds> queues_;  ///< Per channel, a ring of the ends of the bursts last walked.

  Picoseconds written_;
  Picoseconds latest_;
  DramCounters counters_;
  Observer observer_;
};

DramTiming::DramTiming(const DramConfig& config) : controller_(std::make_unique<Controller>(config)) {}
DramTiming::DramTiming(DramTiming&& other) noexcept = default;
DramTiming& DramTiming::operator=(DramTiming&& other) noexcept = default;
DramTiming::~DramTiming() = default;

Picoseconds DramTiming::access(Picoseconds at, Direction direction, const StridedRange& range) {
  return controller_->access(at, direction, range, false);
}

Picoseconds DramTiming::walk(Picoseconds at, Direction direction, const StridedRange& range) {
  return controller_->access(at, direction, range, true);
}

Picoseconds DramTiming::ready_for(Picoseconds at, Address address) const { return controller_->ready_for(at, address); }
Picoseconds DramTiming::drain(Picoseconds at) const { return controller_->drain(at); }
void DramTiming::observe(Observer observer) { controller_->observe(std::move(observer)); }
const DramConfig& DramTiming::config() const { return controller_->config(); }
DramCounters DramTiming::counters() const { return controller_->counters(); }

}  // namespace systole
