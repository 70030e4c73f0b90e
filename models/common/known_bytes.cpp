#include <algorithm>
#include <boost/icl/interval_set.hpp>
#include <boost/icl/right_open_interval.hpp>
#include <systole/common/known_bytes.hpp>

namespace systole {
namespace {

using Interval = boost::icl::right_open_interval<Address>;

constexpr std::size_t kLossesKept = 256;

}  // namespace

struct KnownBytes::Intervals {
  boost::icl::interval_set<Address, std::less, Interval> set;
};

KnownBytes::KnownBytes() : known_(std::make_unique<Intervals>()) {}
KnownBytes::~KnownBytes() = default;

bool KnownBytes::knows_any_within(const StridedRange& range) const {
  const auto& set = known_->set;
  return set.begin() != set.end() && set.find(Interval(range.base, range.end())) != set.end();
}

bool KnownBytes::knows(const StridedRange& range) const {
  bool all = true;
  range.for_each_run(
      [&](Address run) { all = all && boost::icl::contains(known_->set, Interval(run, run + range.width.count())); });
  return all;
}

void KnownBytes::learn(const StridedRange& range) {
  range.for_each_run([&](Address run) { known_->set.add(Interval(run, run + range.width.count())); });
}

void KnownBytes::collect(const StridedRange& range, std::uint64_t offset, RealBytes& into, const Reader& read) const {
  if (!knows_any_within(range)) {
    return;
  }
  range.for_each_run([&](Address run) {
    const Address end = run + range.width.count();
    for (auto [part, last] = known_->set.equal_range(Interval(run, end)); part != last; ++part) {
      const Address first = std::max(part->lower(), run);
      into.runs.push_back({offset + (first - run), std::vector<std::byte>(std::min(part->upper(), end) - first)});
      read(first, into.runs.back().bytes);
    }
    offset += range.width.count();
  });
}

void KnownBytes::deposit(const StridedRange& range, std::uint64_t offset, const RealBytes* from, const Writer& write) {
  losses_.resize(std::min(next_loss_ + 1, kLossesKept));
  losses_[next_loss_++ % kLossesKept] = {range, from != nullptr ? std::optional(from->source) : std::nullopt};
  const std::uint64_t width = range.width.count();
  if (knows_any_within(range)) {
    range.for_each_run([&](Address run) { known_->set.subtract(Interval(run, run + width)); });
  }
  if (from == nullptr || from->runs.empty()) {
    return;
  }
  const auto end_of = [](const RealBytes::Run& real) { return real.offset + real.bytes.size(); };
  range.for_each_run([&](Address run) {
    for (auto real = std::ranges::upper_bound(from->runs, offset, {}, end_of);
         real != from->runs.end() && real->offset < offset + width; ++real) {
      const std::uint64_t first = std::max(real->offset, offset);
      const std::uint64_t size = std::min(end_of(*real), offset + width) - first;
      const Address address = run + (first - offset);
      write(address, std::span(real->bytes).subspan(first - real->offset, size));
      known_->set.add(Interval(address, address + size));
    }
    offset += width;
  });
}

std::optional<KnownBytes::Loss> KnownBytes::last_loss(const StridedRange& range) const {
  for (std::size_t age = 1; age <= std::min(next_loss_, kLossesKept); ++age) {
    if (const Loss& loss = losses_[(next_loss_ - age) % kLossesKept]; shared_address(loss.range, range)) {
      return loss;
    }
  }
  return std::nullopt;
}

}  // namespace systole
