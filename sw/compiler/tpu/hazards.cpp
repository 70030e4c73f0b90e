#include <algorithm>
#include <systole/compiler/tpu/hazards.hpp>

namespace systole::compiler::tpu {
namespace {

void keep_all(Stamps& stamps, const Stamps& more) {
  for (const Stamp stamp : more) {
    keep_latest(stamps, stamp);
  }
}

}  // namespace

void keep_latest(Stamps& stamps, Stamp stamp) {
  for (Stamp& kept : stamps) {
    if (kept.lane == stamp.lane) {
      kept.command = std::max(kept.command, stamp.command);
      return;
    }
  }
  stamps.push_back(stamp);
}

void Hazards::collect(const Touch& touch, Stamps& needs) const {
  if (touch.low == touch.high) {
    return;
  }
  auto next = segments_.upper_bound(touch.low);
  if (next != segments_.begin() && std::prev(next)->second.end > touch.low) {
    --next;
  }
  for (; next != segments_.end() && next->first < touch.high; ++next) {
    const Segment& segment = next->second;
    const bool joins = touch.writer != 0 && touch.writer == segment.writer;
    keep_all(needs, joins ? segment.before : segment.writers);
    if (touch.writer != 0 && !joins) {
      keep_all(needs, segment.readers);
    }
  }
}

Hazards::Segments::iterator Hazards::split(Address address) {
  const auto next = segments_.lower_bound(address);
  if (next == segments_.begin() || std::prev(next)->second.end <= address) {
    return next;
  }
  Segment& holder = std::prev(next)->second;
  const auto rest = segments_.emplace_hint(next, address, holder);
  holder.end = address;
  return rest;
}

void Hazards::record(const Touch& touch, Stamp stamp) {
  if (touch.low == touch.high) {
    return;
  }
  const auto end = split(touch.high);
  auto next = split(touch.low);
  if (touch.writer == 0) {
    for (Address from = touch.low; from < touch.high; from = (next++)->second.end) {
      if (next == end || next->first > from) {
        next = segments_.emplace_hint(next, from, Segment{next == end ? touch.high : next->first});
      }
      keep_latest(next->second.readers, stamp);
    }
    return;
  }
  Segment written{touch.high, touch.writer, {stamp}};
  for (; next != end; next = segments_.erase(next)) {
    const Segment& old = next->second;
    const bool joins = old.writer == touch.writer;
    keep_all(joins ? written.writers : written.before, old.writers);
    keep_all(joins ? written.readers : written.before, old.readers);
    if (joins) {
      keep_all(written.before, old.before);
    }
  }
  segments_.emplace_hint(end, touch.low, std::move(written));
}

}  // namespace systole::compiler::tpu
