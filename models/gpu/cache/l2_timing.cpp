#include <bit>
#include <systole/cache/l2_timing.hpp>
#include <systole/common/errors.hpp>

namespace systole {
namespace {

L2Config checked(const L2Config& config) {
  require(config.slices >= 1 && config.slices <= 4096, "L2", "slices must be from 1 to 4096");
  require(config.ways >= 1 && config.ways <= 64, "L2", "ways must be from 1 to 64");
  require(config.size.count() >= std::uint64_t{kLineSize} * config.ways && config.size <= 16_GiB, "L2",
          "size must be from one set of 128-byte lines to 16 GiB");
  require(config.bandwidth > Bandwidth{} && config.port_width > Bytes{} && config.port_width <= 1_MiB, "L2",
          "bandwidth must be above 0, and port_width from 1 byte to 1 MiB");
  return config;
}

}  // namespace

L2Timing::L2Timing(const L2Config& config, unsigned ports, Backing backing)
    : config_(checked(config)),
      backing_(std::move(backing)),
      slices_(config.slices, Throughput(config.bandwidth.real() / config.clock.real() / config.slices)),
      ports_(ports, Throughput(config.port_width.real())) {
  tags_.reset(config.size.count() / kLineSize / config.ways, config.ways);
}

L2Timing::Visit L2Timing::visit(Cycles sent, std::uint64_t line, unsigned bytes, unsigned mergeable) {
  Cycles at = sent + config_.latency / 2;
  SectorTags::Line evicted;
  SectorTags::Line& found = tags_.touch(tags_.set_of(line), line, evicted);
  if (mergeable != 0 && Cycles{found.ready} > at && (mergeable & ~static_cast<unsigned>(found.valid)) == 0) {
    counters_.merged_sectors += count_sectors(mergeable);
    return {found, at};
  }
  at = slices_[scatter(line, config_.slices)].take(at, bytes);
  if (evicted.dirty != 0) {
    counters_.evicted_sectors += count_sectors(evicted.dirty);
    at = move(at, Direction::kWrite, evicted.number, evicted.dirty);
  }
  if (found.ready < horizon_.count()) {
    found.valid = found.dirty;
  }
  return {found, at};
}

void L2Timing::displace(Cycles at, Bytes size) {
  displacements_.emplace_back(at, size);
  for (displaced_ += size; displaced_ >= config_.size; displacements_.pop_front()) {
    horizon_ = std::max(horizon_, displacements_.front().first);
    displaced_ -= displacements_.front().second;
  }
}

Cycles L2Timing::move(Cycles at, Direction direction, std::uint64_t line, unsigned sectors) const {
  Cycles done = at;
  while (sectors != 0) {
    const auto first = static_cast<unsigned>(std::countr_zero(sectors));
    const auto count = static_cast<unsigned>(std::countr_one(sectors >> first));
    const Address address = line * kLineSize + std::uint64_t{first} * kSectorSize;
    done = std::max(done, backing_.access(at, direction, address, Bytes{std::uint64_t{count} * kSectorSize}));
    sectors &= ~0U << (first + count);
  }
  return done;
}

LinePath::Reply L2Timing::fill(const Visit& visit, unsigned sectors) {
  SectorTags::Line& line = visit.line;
  const unsigned missing = sectors & ~static_cast<unsigned>(line.valid);
  if (missing != 0) {
    unsigned fetched = missing;
    if (backing_.burst.count() >= kLineSize) {
      fetched = 0xF;
    } else if (backing_.burst.count() > kSectorSize) {
      fetched |= (missing & 0b0101U) << 1U | (missing & 0b1010U) >> 1U;
    }
    line.ready = std::max(line.ready, move(visit.at, Direction::kRead, line.number, fetched).count());
    line.valid = (line.valid | fetched) & 0xFU;
  }
  counters_.read_sectors += count_sectors(sectors);
  counters_.missed_sectors += count_sectors(missing);
  return {std::max(visit.at, Cycles{line.ready}), count_sectors(missing)};
}

Cycles L2Timing::answer(Cycles sent, Cycles done) const {
  done += config_.latency - config_.latency / 2;
  if (observer_) {
    observer_(sent, done);
  }
  return done;
}

LinePath::Reply L2Timing::read(unsigned port, Cycles at, LineRequest request) {
  const unsigned bytes = count_sectors(request.sectors) * kSectorSize;
  const Reply reply = fill(visit(at, request.line, bytes, config_.merges_reads ? request.sectors : 0), request.sectors);
  return {answer(at, ports_[port].take(reply.done, bytes)), reply.missed};
}

Cycles L2Timing::write(unsigned /*port*/, Cycles at, LineRequest request) {
  const Visit its = visit(at, request.line, count_sectors(request.sectors) * kSectorSize);
  its.line.valid = (its.line.valid | request.sectors) & 0xFU;
  its.line.dirty = (its.line.dirty | request.sectors) & 0xFU;
  counters_.written_sectors += count_sectors(request.sectors);
  return answer(at, its.at);
}

Cycles L2Timing::serve_peer(Cycles at, LineRequest request, bool reads, std::optional<Cycles> arrival) {
  const unsigned sectors = count_sectors(request.sectors);
  const Visit its = visit(at, request.line, (reads && arrival ? 2 : 1) * sectors * kSectorSize);
  // An atomic does not wait for those that are on their way with it.
  const Reply filled = reads ? fill(its, request.sectors) : Reply{its.at};
  const Cycles done = arrival && filled.missed == 0 ? its.at : filled.done;
  if (arrival) {
    its.line.valid = (its.line.valid | request.sectors) & 0xFU;
    its.line.dirty = (its.line.dirty | request.sectors) & 0xFU;
    its.line.ready = std::max(its.line.ready, (*arrival + (done - at)).count());
    counters_.written_sectors += sectors;
  }
  return answer(at, done);
}

Cycles L2Timing::update(unsigned port, Cycles at, LineRequest request, unsigned repeats) {
  // A slice's atomic unit reads and writes a sector in turn, and takes operations on one word one after another.
  const unsigned sectors = count_sectors(request.sectors);
  const Visit its = visit(at, request.line, 2 * std::max(sectors, repeats) * kSectorSize);
  const Cycles filled = fill(its, request.sectors).done;
  its.line.dirty = (its.line.dirty | request.sectors) & 0xFU;
  counters_.written_sectors += sectors;
  return answer(at, ports_[port].take(filled + Cycles{2 * std::uint64_t{repeats - 1}}, sectors * kSectorSize));
}

}  // namespace systole
