#include <algorithm>
#include <span>
#include <systole/common/timeline.hpp>

namespace systole {

std::uint64_t Timeline::reserve(std::uint64_t from, std::uint64_t length) {
  std::uint64_t cursor = from;
  const auto first = std::ranges::partition_point(spans_, [&](const Span& span) { return span.to <= from; });
  for (const Span& span : std::span(first, spans_.end())) {
    const std::uint64_t gap = span.from > cursor ? span.from - cursor : 0;
    if (gap >= length) {
      break;
    }
    length -= gap;
    cursor = span.to;
  }
  cover(from, cursor + length);
  return cursor + length;
}

void Timeline::cover(std::uint64_t from, std::uint64_t to) {
  if (from >= to) {
    return;
  }
  end_ = std::max(end_, to);
  const auto first = std::ranges::partition_point(spans_, [&](const Span& span) { return span.to < from; });
  const auto last = std::find_if(first, spans_.end(), [&](const Span& span) { return span.from > to; });
  if (first == last) {
    spans_.insert(first, {from, to});
    return;
  }
  *first = {std::min(from, first->from), std::max(to, std::prev(last)->to)};
  spans_.erase(std::next(first), last);
}

void Timeline::forget_before(std::uint64_t now) {
  auto span = spans_.begin();
  for (; span != spans_.end() && span->to <= now; ++span) {
    forgotten_ += span->to - span->from;
  }
  spans_.erase(spans_.begin(), span);
}

std::uint64_t Timeline::taken_before(std::uint64_t end) const {
  std::uint64_t taken = forgotten_;
  for (const Span& span : spans_) {
    taken += std::min(span.to, end) - std::min(span.from, end);
  }
  return taken;
}

}  // namespace systole
